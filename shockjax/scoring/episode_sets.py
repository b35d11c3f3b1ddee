"""The episodes that a score is taken on."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from shockjax.core.errors import InputError
from shockjax.core.files import cached
from shockjax.scoring.statistics import LEVEL_WEIGHTS, harm_level
from shockjax.supply import episodes as ep
from shockjax.supply.calibration import HARM_DRAWS, cut_points
from shockjax.supply.definition import Task
from shockjax.supply.scenario import Scenario

DEV_PER_LEVEL = 5
MAX_EPISODES = 100_000


class Episodes(NamedTuple):
    task: Task
    source: str
    root: int
    numbers: list[int]

    def scenarios(self) -> Iterator[Scenario]:
        if self.source == ep.SHOCKBENCH:
            return (ep.benchmark_episode(self.task, self.root, number) for number in self.numbers)
        return ep.own_episodes(self.task, self.root, self.numbers)


def _own_dev_split(task: Task) -> list[int]:
    """The first five of our episodes on each harm level, or as many as there are among a fixed number of draws."""
    cuts, chosen, found = cut_points(task), [], Counter[int]()
    numbers = range(ep.FIRST_OWN_EPISODE, ep.FIRST_OWN_EPISODE + HARM_DRAWS)
    for number, draw in zip(numbers, ep.draws(task, ep.DEV_ROOT, numbers), strict=True):
        found[level := harm_level(ep.harm_of(task, draw.events), cuts)] += 1
        chosen += [number] if found[level] <= DEV_PER_LEVEL else []
        if len(chosen) == DEV_PER_LEVEL * len(LEVEL_WEIGHTS):
            break
    return chosen


def check_episodes(which: str | int) -> None:
    if which != "dev" and not (str(which).isdecimal() and 1 <= int(which) <= MAX_EPISODES):
        raise InputError(f"episodes must be 'dev' or a count from 1 to {MAX_EPISODES:,}, not {which!r}")


def choose_episodes(task: Task, which: str | int) -> Episodes:
    """`"dev"`, or a number of fresh episodes on the evaluation root, which training and validation never use."""
    if which == "dev" and "dev" in task.shipped:
        return Episodes(task, ep.SHOCKBENCH, ep.DEV_ROOT, [row["episode"] for row in task.shipped["dev"]])
    if which == "dev":
        return Episodes(task, ep.SHOCKJAX, ep.DEV_ROOT, cached("dev-split", task.digest, lambda: _own_dev_split(task)))
    check_episodes(which)
    return Episodes(task, ep.SHOCKJAX, ep.EVALUATION_ROOT, list(range(int(which))))
