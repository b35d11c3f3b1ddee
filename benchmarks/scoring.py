"""Whole processes, with Python's start. A repeated score finds its compiled code and references in the cache."""

import os
import tempfile
from pathlib import Path

import shockjax
from benchmarks.timing import COMMANDS, command_row, installed, process_seconds

COLUMNS = COMMANDS
FRESH = 200  # episodes
AGENT = """
import numpy as np


class Agent:
    def __init__(self, config):
        static = config["static"]
        self.capacity = np.array(static["edges"]["u0"], float)[static["action_slots"]["edge"]]

    def act(self, observation):
        return {"flows": self.capacity * observation["action_mask"]}
"""
SCORE = "from shockjax import EpisodeSet; {}; assert EpisodeSet.build('small').score({}).fallback_weeks == 0"
WAYS = {"a class": ("from agent import Agent", "Agent"), "a zip, isolated": ("pass", "'agent.zip'")}


def measure() -> None:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "agent.py").write_text(AGENT)
        shockjax.build_submission(folder, Path(folder, "agent.zip"))
        empty = os.environ | {"SHOCKJAX_CACHE": str(Path(folder, "cache"))}
        for way, parts in WAYS.items():
            command_row("small, dev", f"A simple agent as {way}", ["-c", SCORE.format(*parts)], cwd=folder, env=empty)
        score = ["-m", "shockjax", "score", "agents/gradient-small"]
        command_row("small, dev", "`shockjax score agents/gradient-small`, empty cache", score, env=empty)
        command_row("small, dev", "The same, repeated", score, env=empty)
    if installed("highspy"):
        process_seconds(score := [*score, "--episodes", str(FRESH)])
        command_row(f"small, {FRESH} fresh", "The same, repeated", score)
