"""Whole updates with the default settings, by the wall clock, fresh scenarios included. Memory is the peak so far."""

import time

from benchmarks.networks import made
from benchmarks.timing import cells, peak_megabytes
from shockjax.learn.loop import Training
from shockjax.learn.training import METHODS, SupplyDomain

COLUMNS = ("Input", "Method", "Weeks a second", "Cores busy", "Until the first update, s", "Memory, MB")
SECONDS = 4


def measure() -> None:
    for method in ("ppo", "gradient"):
        started, (learner, model) = time.perf_counter(), METHODS[method]
        config = model(steps=10**10, checkpoints=10**10)  # it reports after every update
        domain = SupplyDomain(made("small"), config, None)
        domain.measure = lambda policy, scenarios: {}  # a run validates only now and then
        points = iter(Training(domain, learner(domain.env, config)))
        next(point for point in points if point.steps)
        ready, first = time.perf_counter() - started, next(points)
        began, cpu = time.perf_counter(), time.process_time()
        last = next(point for point in points if time.perf_counter() - began > SECONDS)
        taken = time.perf_counter() - began
        rate, busy = (last.steps - first.steps) / taken, (time.process_time() - cpu) / taken
        cells("small", method, f"{rate:,.0f}", f"{busy:.2f}", f"{ready:.0f}", f"{peak_megabytes():,.0f}")
