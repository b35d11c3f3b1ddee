"""How everything is timed and printed. A part is a module whose docstring is its caption, with a function `measure`."""

import os
import platform
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from types import ModuleType
from typing import Any

import jax
import numpy as np

from shockjax.core.compile_cache import keep_compiled_code
from shockjax.core.devices import use_cores

use_cores()
ON_CPU = jax.default_backend() == "cpu"
LEAST_SECONDS = 0.6  # of repeats
RATES = ("Input", "Timed", "A second", "Times the peer", "First call, s")
COMMANDS = ("Input", "Timed", "Seconds", "CPU seconds")
clock = time.process_time if ON_CPU else time.perf_counter
_missing: set[str] = set()


def installed(*modules: str) -> bool:
    """Whether a peer is there. One that is not is named below the table."""
    absent = {module for module in modules if not find_spec(module)}
    _missing.update(absent)
    return not absent


def seconds(work: Callable[[], Any]) -> float:
    began = clock()
    jax.block_until_ready(work())
    return clock() - began


def peak_megabytes() -> float:
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def cells(*values: object) -> None:
    print(f"| {' | '.join(map(str, values))} |", flush=True)


def row(name: str, what: str, rate: float, peer: float | None = None, first: float | None = None) -> float:
    def figure(value: float) -> str:
        return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"

    cells(name, what, figure(rate), figure(rate / peer) if peer else "", "" if first is None else f"{first:.1f}")
    return rate


def timed(work: Callable[[], Any], count: float) -> tuple[float, float]:
    """The rate of a call that does `count` things, from the median of its repeats; and the first call's seconds."""
    first, repeats = seconds(work), [seconds(work)]
    while sum(repeats) < LEAST_SECONDS or (len(repeats) < 3 and sum(repeats) < 3):
        repeats.append(seconds(work))
    return count / float(np.median(repeats)), first


def timed_row(name: str, what: str, work: Callable[[], Any], count: float, peer: float | None = None) -> float:
    rate, first = timed(work, count)
    return row(name, what, rate, peer, first)


def process_seconds(arguments: Sequence[str], **options: Any) -> tuple[float, float]:
    """Seconds on the clock and of CPU for a new Python process with these arguments."""
    began, cpu = time.perf_counter(), sum(os.times()[2:4])
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **options)
    if done.returncode:
        raise RuntimeError(f"{' '.join(arguments)} failed: {done.stderr}")
    return time.perf_counter() - began, sum(os.times()[2:4]) - cpu


def command_row(name: str, what: str, arguments: Sequence[str], repeats: int = 1, **options: Any) -> None:
    spent = np.median([process_seconds(arguments, **options) for _ in range(repeats)], axis=0)
    cells(name, what, *(f"{part:.2f}" for part in spent))


def run(part: ModuleType) -> None:
    keep_compiled_code()
    versions = f"{jax.devices()[0].device_kind}, Python {platform.python_version()}, jax {jax.__version__}"
    caption = part.__doc__.strip().split("\n\n")[0]
    print(f"{caption}\n({versions})\n")
    if installed(*getattr(part, "NEEDS", ())):
        cells(*(columns := getattr(part, "COLUMNS", RATES)))
        print("|---|---|" + "--:|" * (len(columns) - 2))
        part.measure()
    if _missing:
        print(f"\nSkipped, because it is not installed: {', '.join(sorted(_missing))}.")
