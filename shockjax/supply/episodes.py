"""Numbered episodes: the benchmark's own, and those of our generator.

On root 0, a number below 2^31 always means shockbench-flow's episode. Everything else comes from our generator.
"""

from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from typing import Any

import numpy as np

from shockjax.core.arithmetic import Arithmetic
from shockjax.core.errors import BufferFullError, InputError
from shockjax.core.files import Archive
from shockjax.core.process import check_not_forked, shared
from shockjax.core.roots import key_words, keys_of
from shockjax.core.trees import tree_map
from shockjax.supply.definition import Task
from shockjax.supply.events import CHUNK, Events, padded
from shockjax.supply.impact import total_impact
from shockjax.supply.scenario import Scenario, build_scenario
from shockjax.supply.scenario_files import PRECISE, load_scenario, original_scenario

DEV_ROOT = 0
FIRST_OWN_EPISODE = 2**31
SHOCKBENCH, SHOCKJAX = SOURCES = ("shockbench", "shockjax")


def _drawer(task: Task) -> Any:
    import jax

    check_not_forked()
    return shared(("drawer", task.digest), lambda: jax.jit(lambda words: task.generator.draw(keys_of(words))))


def draws(task: Task, root: int, numbers: Sequence[int]) -> Iterator[Any]:
    """Our generator's draws for these episodes, in NumPy. Each is drawn alone, so no other can change its rounding."""
    import jax

    for number in numbers:
        with jax.enable_x64(False):
            draw = _drawer(task)(key_words(root, number))
        draw = tree_map(np.asarray, draw)
        if draw.overflow:
            raise BufferFullError(f"episode {number} on root {root} has more events than its buffer holds")
        yield draw


def drawn_scenario(ar: Arithmetic, task: Task, draw: Any) -> Scenario:
    return build_scenario(
        ar,
        task.atlas,
        task.settings.effects,
        draw.events,
        draw.demand,
        task.start_stock,
        draw.overflow,
        draw.information,
    )


def precise_scenario(task: Task, draw: Any) -> Scenario:
    """In NumPy float64."""
    information = draw.information._replace(threads=padded(draw.information.threads, CHUNK))
    return drawn_scenario(PRECISE, task, draw._replace(events=padded(draw.events, CHUNK), information=information))


def own_episodes(task: Task, root: int, numbers: Sequence[int]) -> Iterator[Scenario]:
    """Our generator's scenarios, in NumPy float64."""
    return (precise_scenario(task, draw) for draw in draws(task, root, numbers))


def harm_of(task: Task, events: Events) -> float:
    return float(total_impact(PRECISE, task.atlas, task.settings.effects, PRECISE.put(padded(events, CHUNK))).harm)


def benchmark_episode(task: Task, root: int, number: int) -> Scenario:
    """shockbench-flow's scenario, in NumPy float64: a shipped one, or else drawn by that package."""
    ways_on = f"use our generator's episodes, which on root {DEV_ROOT} have numbers from {FIRST_OWN_EPISODE}"
    if not (task.folder and task.shipped):
        raise InputError(f"shockbench-flow has no episodes for this network, generator and intensity: {ways_on}")
    path = task.folder / "episodes" / f"{number}.npz"
    if root == DEV_ROOT and "dev" in task.shipped and path.is_file():
        return load_scenario(path, task)
    if not find_spec("shockbench_flow"):
        raise InputError(
            f"episode {number} of {task.name} at intensity {task.intensity} does not ship with shockjax: install the"
            f" extra `shockjax[shockbench]` (Python 3.12 or 3.13), load its .npz file with env.load,"
            f" or {ways_on}"
        )
    from shockbench_flow.hosting.tasks import scenario

    drawn = scenario(task.folder.name, number, entropy=root, gamma=task.intensity)
    return original_scenario(Archive(f"episode {number}", dict(drawn.arrays)), task)


def episode(task: Task, number: int, root: int = DEV_ROOT, source: str | None = None) -> Scenario:
    if not all(np.issubdtype(type(value), np.integer) and value >= 0 for value in (number, root)):
        raise InputError(f"an episode's number and root are whole numbers from 0, not {number!r} and {root!r}")
    if source not in (None, *SOURCES):
        raise InputError(f"unknown source {source!r}: choose from {', '.join(SOURCES)}")
    reserved = root == DEV_ROOT and number < FIRST_OWN_EPISODE
    if reserved and source == SHOCKJAX:
        raise InputError(f"on root {DEV_ROOT}, numbers below {FIRST_OWN_EPISODE} are shockbench-flow's episodes")
    if reserved or source == SHOCKBENCH:
        return benchmark_episode(task, int(root), int(number))
    return next(own_episodes(task, root, [number]))
