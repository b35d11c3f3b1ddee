"""Small agents that misbehave on cue, and one episode of the tiny network to play them on."""

import textwrap
from dataclasses import replace
from functools import cache

from shockjax import LIMITS
from shockjax.contract.game import Game
from shockjax.kit.playing import open_agent, play
from shockjax.supply.episodes import episode
from tests.helpers import made

AGENT = """\
import os, sys, time
import numpy as np
{top}
class Agent:
    def __init__(self, config):
        self.config, self.week, self.rng = config, 0, np.random.default_rng(config["policy_seed"])
{init}
    def act(self, observation):
        self.week += 1
        flows = self.rng.random(self.config["spaces"]["action"]["flows"]["shape"]) * observation["stock.qty"].mean()
        if self.week == 3:
{third}
        return {{"flows": flows}}
"""
THIRD_LINE = 12  # where the code for week 3 starts, if the other two parts have one line each


def agent_folder(parent, third="pass", init="pass", top="", **files):
    folder = parent / "mine"
    folder.mkdir(parents=True, exist_ok=True)
    parts = {"top": top, "init": textwrap.indent(init, " " * 8), "third": textwrap.indent(third, " " * 12)}
    for name, text in {"agent": AGENT.format(**parts), **files}.items():
        (folder / f"{name}.py").write_text(text)
    return folder


def limits(memory="4g", pids=128, **changes):
    return replace(LIMITS, container=replace(LIMITS.container, memory=memory, pids=pids), **changes)


@cache
def tiny():
    task = made("tiny").task
    return Game(task), episode(task, 0)


def played(agent, isolated=None, cpu_budget=None, **changes):
    with open_agent(agent, isolated, limits(**changes)) as entrant:
        return play(entrant, *tiny(), 7, cpu_budget)


def weeks_from(first):
    return tuple(range(first, made("tiny").horizon + 1))
