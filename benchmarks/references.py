"""References a CPU-second. One is a fresh episode's scenario, naive cost and clairvoyant cost. shockbench-flow is
handed its queue quantiles, and the second plan that it solves, on the episode without events, is left out of its time.
"""

import time
from typing import Any
from unittest.mock import patch

from benchmarks.timing import installed, row
from shockjax import EpisodeSet
from shockjax.supply.definition import shared_task
from shockjax.supply.episodes import draws

NEEDS = ("highspy",)
ROOT = 20_000  # not the dev episodes'
EPISODES = {"small": (10, 3), "full": (3, 0)}  # ours, and the original's, which needs most of a minute on full


def ours(name: str, count: int) -> float:
    next(draws(shared_task(name), ROOT, [count]))  # compiles the generator
    began = time.process_time()
    EpisodeSet.build(name, count, entropy=ROOT, cache_dir=False, n_jobs=1)
    return count / (time.process_time() - began)


def theirs(name: str, count: int) -> float:
    from shockbench_flow.hosting.tasks import scenario
    from shockbench_flow.oracle import lp
    from shockbench_flow_agent import scoring

    from tests.original_kit import calibrated

    scenario(name, count, entropy=ROOT)  # builds its generator
    solve, solving = lp.solve_oracle, []

    def timed_solve(*arguments: Any, **options: Any) -> Any:
        began = time.process_time()
        result = solve(*arguments, **options)
        solving.append(time.process_time() - began)
        return result

    with calibrated(name), patch.object(lp, "solve_oracle", timed_solve):
        began = time.process_time()
        scoring.EpisodeSet.build(name, count, entropy=ROOT, cache_dir=False, n_jobs=1)
        return count / (time.process_time() - began - sum(solving[1::2]))


def measure() -> None:
    for name, (own, other) in EPISODES.items():
        if peer := theirs(name, other) if other and installed("shockbench_flow") else None:
            row(name, "shockbench-flow", peer, peer)
        row(name, "`EpisodeSet.build`", ours(name, own), peer)
