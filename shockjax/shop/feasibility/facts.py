"""A scenario and a schedule's rows as plain Python values."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from shockjax.core.errors import InputError
from shockjax.core.trees import tree_map
from shockjax.core.types import Array
from shockjax.shop.instance import Instance
from shockjax.shop.scenario import Kind, Routes, Scenario
from shockjax.shop.schedule import Schedule

ROUNDINGS = 4  # allowed in one comparison of times


class Stretch(NamedTuple):
    job: int
    operation: int
    machine: int
    start: float
    end: float
    interrupted: bool


class Window(NamedTuple):
    machine: int
    start: float
    end: float
    breakdown: bool


class Event(NamedTuple):
    time: float
    kind: int
    target: int
    value: float
    step: int
    route: int
    row: int


class Operation(NamedTuple):
    group: int
    work: float
    error: float = 0.0  # what rounding may have done to the work that interruptions left


class Plan(NamedTuple):
    """What a job's history says of one stretch of work."""

    end: float  # had nothing interrupted it
    booked_from: float  # the earliest that it can have been booked ahead, on a busy machine; infinite if it cannot


Row = TypeVar("Row", Stretch, Window)


class Facts:
    """The scenario, rounded to the schedule's precision as an environment rounds it."""

    def __init__(self, shop: Scenario | Instance, schedule: Schedule) -> None:
        self.real = np.float32 if np.asarray(schedule.work.end).dtype == np.float32 else np.float64
        self.precision = ROUNDINGS * float(np.finfo(self.real).eps)
        scenario = tree_map(self._rounded, shop.scenario if isinstance(shop, Instance) else shop)
        if scenario.arrival.ndim != 1:
            raise InputError("check_schedule takes one scenario, not a batch")
        self.arrival, self.due = scenario.arrival.tolist(), scenario.jobs.due.tolist()
        self.routes, self.reroutes = _routes(scenario.jobs.routes), _routes(scenario.reroutes)

        jobs, machines = (
            np.flatnonzero(real).tolist() for real in (scenario.arrival < np.inf, scenario.machine_exists)
        )
        if min(map(len, (schedule.completion, schedule.due, schedule.cancelled_at))) <= max(jobs, default=-1):
            raise InputError(f"the schedule has {len(schedule.completion)} jobs, and the scenario {len(jobs)}")
        named = shop if isinstance(shop, Instance) and not shop.numbered else None
        self.jobs = {n: f"job {named.job_ids[n] if named else n}" for n in jobs}
        self.machines = {n: f"machine {named.machine_ids[n] if named else n}" for n in machines}

        # For each group, the time that a unit of work takes on each of its machines.
        members, factor, speed = scenario.groups
        rows = zip(members.tolist(), (factor.astype(float) / speed).tolist(), strict=True)
        self.paces: list[dict[int, float]] = [dict(zip(*row, strict=True)) for row in rows]
        columns = [column.tolist() for column in scenario.events]
        events = map(Event._make, zip(*columns, range(len(columns[0])), strict=True))
        self.events = [event for event in events if event.time < math.inf]
        self.breakdown_row = {(e.target, e.time): e.row for e in reversed(self.events) if e.kind == Kind.BREAKDOWN}

    def _rounded(self, array: Array) -> Array:
        array = np.asarray(array)
        return array.astype(self.real) if array.dtype.kind == "f" else array

    def tolerance(self, time: float) -> float:
        return self.precision * abs(time)

    def same(self, claimed: float, true: float) -> bool:
        return claimed == true or abs(claimed - true) <= self.tolerance(true) < math.inf

    def overlaps(self, rows: Sequence[Row]) -> Iterator[tuple[Row, Row]]:
        """Each row that starts before an earlier one ends, with that one. The rows are in order of time."""
        latest = None
        for row in rows:
            if latest is not None and row.start < latest.end - self.tolerance(latest.end):
                yield row, latest
            if latest is None or row.end > latest.end:
                latest = row


def _routes(routes: Routes) -> list[tuple[Operation, ...]]:
    rows = zip(routes.group, routes.work, routes.length.tolist(), strict=True)
    return [tuple(map(Operation, group[:length].tolist(), work[:length].tolist())) for group, work, length in rows]


def span(row: Stretch | Window) -> str:
    return f"from {row.start:.10g} to {row.end:.10g}"
