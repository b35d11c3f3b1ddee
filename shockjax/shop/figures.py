"""The usual figures of a schedule."""

from typing import NamedTuple

import numpy as np

from shockjax.core.types import Array, Float
from shockjax.shop.instance import Instance
from shockjax.shop.scenario import Scenario
from shockjax.shop.schedule import Schedule


class Metrics(NamedTuple):
    """Flow time and tardiness are those of completed jobs, so cancelled ones do not count."""

    makespan: float
    completed_jobs: int
    cancelled_jobs: int
    tardy_jobs: int
    total_flow_time: float
    mean_flow_time: float
    total_tardiness: float
    mean_tardiness: float
    utilisation: float  # the mean over machines
    utilisation_by_machine: list[float]


def utilisation(schedule: Schedule, machines: int, until: float) -> Float[Array, " machines"]:
    """The share of the time from 0 to `until` in which each machine worked."""
    work = schedule.work
    spent = np.minimum(work.end.astype(float), until) - np.minimum(work.start.astype(float), until)
    return np.minimum(np.bincount(work.machine, spent, machines) / (until or 1), 1)


def metrics(shop: Scenario | Instance, schedule: Schedule) -> Metrics:
    """Utilisation runs to the makespan, or to the present if the episode is not over."""
    scenario = shop.scenario if isinstance(shop, Instance) else shop
    done, exists = np.isfinite(schedule.completion), np.asarray(scenario.machine_exists)
    completion, count = schedule.completion[done].astype(float), int(done.sum())
    flow, late = completion - np.asarray(scenario.arrival)[done], np.maximum(completion - schedule.due[done], 0)
    shares = utilisation(schedule, len(exists), min(schedule.makespan, schedule.now))[exists]
    return Metrics(
        makespan=schedule.makespan,
        completed_jobs=count,
        cancelled_jobs=int(np.isfinite(schedule.cancelled_at).sum()),
        tardy_jobs=int((late > 0).sum()),
        total_flow_time=float(flow.sum()),
        mean_flow_time=float(flow.sum() / max(count, 1)),
        total_tardiness=float(late.sum()),
        mean_tardiness=float(late.sum() / max(count, 1)),
        utilisation=float(shares.mean()),
        utilisation_by_machine=shares.tolist(),
    )
