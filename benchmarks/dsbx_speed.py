"""Time `DynaSchedSim` and the batched JAX step beside dsbx, per CPU-second, on runs from dsbx's generator.

    taskset -c 0 python benchmarks/dsbx_speed.py [JOBS ...]

Everyone starts the ready operation with the shortest time. dsbx has its logging off. In a long episode it is timed
on evenly spaced decisions, and plays on without snapshots between them. Ours is timed on every decision.
"""

import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from time import process_time
from typing import Any
from unittest.mock import patch

import dsbx.Sim
import jax
import numpy as np
from dsbx_runs import generated

import shockjax
from shockjax import shop

SAMPLES = 200  # of dsbx's decisions, at least; fewer miss its rare, long garbage collections
BATCHES = {100: (64, 256), 1500: (16,)}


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


def batched_rate(jobs: int, size: int) -> float:
    """Decisions a second in `rollout`, with the default observation, after compiling.

    Each run has its own seed: copies of one run would meet their events together, which is quicker.
    """
    env = shop.ShopEnv([shop.Instance.of_model(*generated(jobs, seed)) for seed in range(size)])
    scenarios = jax.device_put(env.source.scenarios)

    def play() -> int:
        return int(np.sum(jax.block_until_ready(shockjax.rollout(env, shop.rule("spt"), scenarios)).played))

    play()
    began, decisions = process_time(), 0
    while (spent := process_time() - began) < 1:
        decisions += play()
    return decisions / spent


def measure(jobs: int) -> None:
    model, events = generated(jobs)
    instance = shop.Instance.of_model(model, events)
    decisions = int(instance.scenario.jobs.routes.length.sum())
    their_step, their_loop, _ = rates(dsbx.Sim.DynaSchedSim(model, events), max(decisions // SAMPLES, 1))

    def report(what: str, ours: float, theirs: float) -> None:
        print(
            f"| {len(instance.job_ids):,} | {what} | {theirs:,.1f} | {ours:,.0f} | {ours / theirs:,.0f} |", flush=True
        )

    step, loop, _ = rates(shop.DynaSchedSim(model, events))
    report("`step_action`", step, their_step)
    report("The whole loop", loop, their_loop)
    for size in BATCHES.get(jobs, (16,)):
        report(f"JAX, batch of {size}, against `step_action`", batched_rate(jobs, size), their_step)


if __name__ == "__main__":
    print(f"{jax.devices()[0].device_kind}, Python {platform.python_version()}, jax {jax.__version__}\n")
    print("| Jobs | Timed | dsbx, decisions a second | shockjax | Ratio |")
    print("|--:|---|--:|--:|--:|")
    for count in sys.argv[1:] or BATCHES:
        measure(int(count))
