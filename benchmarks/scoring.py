"""Time the references of fresh episodes beside shockbench-flow's, and a first score on an empty cache.

    python benchmarks/scoring.py [NETWORK ...]

A reference is an episode's scenario, harm, naive cost and clairvoyant cost. Each side draws its own scenarios, from the
same law. The original is handed its naive rule's quantiles, and solves a second plan on the episode without events;
the column "one plan" leaves that out. Without the `shockbench` extra, only our side is timed.
"""

import os
import platform
import subprocess
import sys
import tempfile
import time
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from unittest.mock import patch

import shockjax
from shockjax import EpisodeSet

ROOT = 20_000  # not the dev episodes'
EPISODES = {"tiny": (100, 12), "small": (20, 4), "full": (4, 2)}  # ours, the original's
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


def ours(name: str, count: int) -> tuple[float, float]:
    """CPU seconds an episode, and those spent once on compiling the generator."""

    def spent(numbers: range) -> float:
        began = time.process_time()
        EpisodeSet.build(name, numbers, entropy=ROOT, cache_dir=False, n_jobs=1)
        return time.process_time() - began

    first, each = spent(range(count, count + 1)), spent(range(count)) / count
    return each, first - each


def theirs(name: str, count: int) -> tuple[float, float]:
    """CPU seconds an episode, with both plans and with one."""
    from shockbench_flow.hosting.tasks import scenario
    from shockbench_flow.oracle import lp
    from shockbench_flow_agent import scoring

    sys.path.append(str(Path(__file__).parents[1]))
    from tests.original_kit import calibrated

    scenario(name, count, entropy=ROOT)  # compiles its generator
    solve, solving = lp.solve_oracle, []

    def timed_solve(*arguments: Any, **options: Any) -> Any:
        began = time.process_time()
        result = solve(*arguments, **options)
        solving.append(time.process_time() - began)
        return result

    with calibrated(name), patch.object(lp, "solve_oracle", timed_solve):
        began = time.process_time()
        scoring.EpisodeSet.build(name, count, entropy=ROOT, cache_dir=False, n_jobs=1)
        spent = time.process_time() - began
    return spent / count, (spent - sum(solving[1::2])) / count


def first_score(code: str) -> tuple[float, float]:
    """Seconds on the clock and of CPU for a new process with an empty cache."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "agent.py").write_text(AGENT)
        shockjax.build_submission(folder, Path(folder, "agent.zip"))
        variables = os.environ | {"SHOCKJAX_CACHE": str(Path(folder, "cache"))}
        began, cpu = time.perf_counter(), sum(os.times()[2:4])
        subprocess.run([sys.executable, "-c", code], cwd=folder, env=variables, check=True)
        return time.perf_counter() - began, sum(os.times()[2:4]) - cpu


if __name__ == "__main__":
    print(f"Python {platform.python_version()}, jax {version('jax')}, highspy {version('highspy')}\n")
    print("| Scoring a simple agent on small dev, empty cache | Seconds | CPU seconds |\n|---|--:|--:|")
    for way, parts in WAYS.items():
        print("| as {} | {:.1f} | {:.1f} |".format(way, *first_score(SCORE.format(*parts))), flush=True)

    print("\n| CPU seconds a reference | Ours | The original | Times faster | With one plan | Compiling, once |")
    print("|---|--:|--:|--:|--:|--:|")
    for network in sys.argv[1:] or EPISODES:
        own, compiling = ours(network, EPISODES[network][0])
        both, one = theirs(network, EPISODES[network][1]) if find_spec("shockbench_flow") else [float("nan")] * 2
        ratios = f"{both / own:.1f} | {one / own:.1f}"
        print(f"| {network} | {own:.3f} | {both:.2f} | {ratios} | {compiling:.1f} |", flush=True)
