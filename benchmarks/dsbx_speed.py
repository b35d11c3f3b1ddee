"""Decisions a CPU-second beside dsbx, with its logging off, on runs with disruptions from its generator. Everyone
starts the shortest ready operation. `step_action` includes the snapshot, and the whole loop adds finding ready
operations and advancing time. dsbx is timed on evenly spaced decisions, and we on all.
"""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from time import process_time
from typing import Any
from unittest.mock import patch

import jax
import numpy as np

import shockjax
from benchmarks.timing import row, timed
from shockjax import shop

NEEDS = ("dsbx",)
SAMPLES = 100  # of dsbx's decisions, at least; fewer miss its rare, long garbage collections
BATCHES = {100: 64, 1000: 16}  # by the number of jobs


@contextmanager
def untimed(sim: Any) -> Iterator[None]:
    """dsbx without its snapshots and self-checks, which do not affect the schedule."""
    with patch.multiple(sim, export_snapshot=lambda: None, _log_job_invariants=lambda context: None):
        yield
    sim._prev_snapshot = sim.export_snapshot()


def decide(sim: Any) -> tuple[float, float] | None:
    """One turn of a user's loop. The seconds in `step_action` and in all, or None if the episode is over."""
    began, clock = process_time(), None
    while not (ready := sim.get_ready_operations()):
        snapshot = sim.advance_to_next_decision_point()
        if clock == (clock := snapshot.time if snapshot else sim.state.time):
            return None
    operation = min(ready, key=lambda operation: operation.proc_time_realized)
    chosen = process_time()
    sim.step_action({"job_id": operation.job_id, "machine_group": operation.machine_group})
    return process_time() - chosen, process_time() - began


def rates(sim: Any, stride: int = 1) -> tuple[float, float, int]:
    """Decisions a second in `step_action` alone and in the whole loop, and the number timed."""
    sim.reset()
    times, skipped = [], stride // 2
    while True:
        with untimed(sim) if skipped else nullcontext():
            for _ in range(skipped):
                decide(sim)
        if (spent := decide(sim)) is None:
            return *(1 / np.mean(times, axis=0)), len(times)
        times.append(spent)
        skipped = stride - 1


def measure() -> None:
    import dsbx.Sim

    from benchmarks.dsbx_runs import generated

    for jobs, size in BATCHES.items():
        runs = [generated(jobs, seed) for seed in range(size)]  # copies of one would meet their events together
        env, name = shop.ShopEnv([shop.Instance.of_model(*run) for run in runs]), f"{jobs:,} jobs"
        stride = max(int(env.source.scenarios.jobs.routes.length[0].sum()) // SAMPLES, 1)
        theirs, ours = rates(dsbx.Sim.DynaSchedSim(*runs[0]), stride), rates(shop.DynaSchedSim(*runs[0]))
        row(name, "dsbx, `step_action`", theirs[0], theirs[0])
        row(name, "`DynaSchedSim.step_action`", ours[0], theirs[0])
        row(name, "The whole loop, beside dsbx's", ours[1], theirs[1])
        play = partial(shockjax.rollout, env, shop.rule("spt"), jax.device_put(env.source.scenarios))
        decisions = int(np.sum(play().played))
        row(name, f"`rollout` of {size} runs, beside its `step_action`", timed(play, decisions)[0], theirs[0])
