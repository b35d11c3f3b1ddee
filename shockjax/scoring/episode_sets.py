"""The episodes that a score is taken on."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from numbers import Integral
from typing import Any

import numpy as np

from shockjax.core.errors import InputError
from shockjax.core.files import cached
from shockjax.core.roots import EVALUATION_ROOT
from shockjax.core.trees import leaves
from shockjax.scoring.kept_draws import kept_draws
from shockjax.scoring.statistics import LEVEL_WEIGHTS, harm_level
from shockjax.supply import episodes as ep
from shockjax.supply.calibration import HARM_DRAWS, cut_points
from shockjax.supply.definition import Task
from shockjax.supply.scenario import Scenario

DEV_PER_LEVEL = 5
MAX_EPISODES = 100_000
KEPT_BYTES = 256 << 20
ROOT_BITS = 119  # larger roots are those of the leaderboard's hidden episodes


def bytes_of(scenario: Scenario) -> int:
    return sum(np.asarray(leaf).nbytes for leaf in leaves(scenario))


class Episodes:
    """Numbered episodes of one root and source. The first few hundred megabytes of scenarios stay in memory."""

    def __init__(self, task: Task, source: str, root: int, numbers: Sequence[int]) -> None:
        self.task, self.source, self.root, self.numbers = task, source, root, list(numbers)
        self._kept: list[Scenario] = []

    def scenarios(self) -> Iterator[Scenario]:
        kept = list(self._kept)
        yield from kept
        rest = self.numbers[len(kept) :]
        if self.source == ep.SHOCKBENCH:
            drawn: Iterator[Scenario] = (ep.benchmark_episode(self.task, self.root, number) for number in rest)
        else:
            draws = kept_draws(self.task, self.root, self.numbers, len(kept))
            drawn = (ep.precise_scenario(self.task, draw) for draw in draws)
        for place, scenario in enumerate(drawn, len(kept)):
            if place == len(self._kept) and place * bytes_of(scenario) < KEPT_BYTES:
                self._kept.append(scenario)
            yield scenario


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
    return Episodes(task, ep.SHOCKJAX, EVALUATION_ROOT, list(range(int(which))))


def is_whole(value: Any, least: int = 0) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= least


def _numbers(which: int | Iterable[int], first: int) -> list[int]:
    if isinstance(which, Integral) and is_whole(which, 1):
        which = range(first, first + int(which))
    listed = list(islice(which, MAX_EPISODES + 1)) if isinstance(which, Iterable) else []
    if not (listed and all(map(is_whole, listed)) and len(set(listed)) == len(listed) <= MAX_EPISODES):
        raise InputError(
            f"episodes must be 'dev', a count from 1 to {MAX_EPISODES:,} or a list of at most so many distinct episode"
            f" numbers, not {which!r:.80}"
        )
    return [int(number) for number in listed]


def numbered_episodes(task: Task, which: Any, root: int = ep.DEV_ROOT, source: str | None = None) -> Episodes:
    """`"dev"`, the first so many episodes of a root, or a list of their numbers, as `episodes.episode` reads them.

    Where the dev root cannot give the benchmark's episodes, a count starts at the first of ours.
    """
    if not is_whole(root) or int(root) >> ROOT_BITS:
        raise InputError(f"a root (`entropy`) is a whole number from 0 and below 2^{ROOT_BITS}, not {root!r}")
    if source not in (None, *ep.SOURCES):
        raise InputError(f"unknown source {source!r}: choose from {', '.join(ep.SOURCES)}")
    if isinstance(which, str) and which == "dev":
        if root != ep.DEV_ROOT:
            raise InputError(f"the dev split is on root {ep.DEV_ROOT}: on another, ask for a count or a list")
        chosen = choose_episodes(task, which)
    else:
        ours = source == ep.SHOCKJAX or not (source or task.shipped)
        numbers = _numbers(which, ep.FIRST_OWN_EPISODE if root == ep.DEV_ROOT and ours else 0)
        reserved = {root == ep.DEV_ROOT and number < ep.FIRST_OWN_EPISODE for number in numbers}
        theirs = source == ep.SHOCKBENCH or True in reserved
        if len(reserved) > 1 and source is None:
            raise InputError(
                f"one set cannot mix the benchmark's episodes with ours, which start at {ep.FIRST_OWN_EPISODE}"
            )
        chosen = Episodes(task, ep.SHOCKBENCH if theirs else ep.SHOCKJAX, int(root), numbers)
    if source not in (None, chosen.source):
        raise InputError(f"these episodes of {task.name} come from {chosen.source}, not from {source}")
    return chosen
