"""A shop and all that will happen to it, as padded arrays. Classic and flexible shops have no events."""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from shockjax.core.arithmetic import Arithmetic
from shockjax.core.errors import InputError
from shockjax.core.types import Array, Bool, Float, Int


class Kind(IntEnum):
    """Events at one instant apply in this order. Arrivals need no event: a job is simply not free before its own."""

    REPAIR = 0
    TIME_CHANGE = 1
    ROUTE_CHANGE = 2
    PRIORITY_CHANGE = 3
    DUE_DATE = 4
    CANCELLATION = 5
    MAINTENANCE = 6
    BREAKDOWN = 7


class Groups(NamedTuple):
    """The machines that can do an operation, in plant order. A short row repeats its first entry.

    The factor is 1 unless each machine has a time of its own.
    """

    machine: Int[Array, "groups choices"]
    factor: Float[Array, "groups choices"]
    speed: Float[Array, "groups choices"]

    def time_for(self, ar: Arithmetic, work: Array) -> Array:
        """How long each machine takes over this work."""
        return ar.divide(work * self.factor, self.speed)


class Routes(NamedTuple):
    """Operations in order. Every row ends in at least one empty place, with group 0 and no work."""

    group: Int[Array, "routes places"]
    work: Float[Array, "routes places"]
    work_left: Float[Array, "routes places"]  # from this operation on
    length: Int[Array, " routes"]


class Jobs(NamedTuple):
    """What events can change about the jobs."""

    routes: Routes
    due: Float[Array, " jobs"]
    priority: Float[Array, " jobs"]  # lower is more urgent
    cancelled_at: Float[Array, " jobs"]  # infinite until then


class Events(NamedTuple):
    """Sorted by time, then kind. A table that is not empty ends in at least one row of padding, at infinite time."""

    time: Float[Array, " events"]
    kind: Int[Array, " events"]
    target: Int[Array, " events"]  # a job or a machine
    value: Float[Array, " events"]  # a duration, or the new time, priority or due date
    step: Int[Array, " events"]  # the operation whose time changes, or from which the route does
    route: Int[Array, " events"]  # a row of `Scenario.reroutes`


class Scenario(NamedTuple):
    """Jobs are in order of arrival. Padding jobs never arrive."""

    groups: Groups
    machine_exists: Bool[Array, " machines"]
    arrival: Float[Array, " jobs"]
    jobs: Jobs  # as they arrive
    events: Events
    reroutes: Routes
    overflow: Bool[Array, ""]


class Sizes(NamedTuple):
    """The padded sizes of a scenario."""

    jobs: int
    operations: int  # of one job, with all that route changes may append
    machines: int
    groups: int
    choices: int  # machines in one group
    events: int  # without arrivals
    reroutes: int
    starts: int  # operations of all jobs and new routes, and one more for each breakdown

    def covering(self, *others: "Sizes") -> "Sizes":
        return Sizes(*map(max, zip(self, *others, strict=True)))


def routes_of(xp: Any, group: Int[Array, "... places"], work: Float[Array, "... places"], length: Array) -> Routes:
    """Routes from rows that may hold anything past their length. The sums run in one order on every backend."""
    places = work.shape[-1]
    used = np.arange(places, dtype=np.int32) < length[..., None]
    work = left = xp.where(used, work, 0)
    for stride in (2**power for power in range((places - 1).bit_length())):
        left = left + xp.concatenate([left[..., stride:], xp.zeros_like(left[..., :stride])], axis=-1)
    return Routes(xp.where(used, group, 0), work, left, length)


def sizes_of(scenario: Scenario) -> Sizes:
    """The shapes of a scenario or a batch, and the most starts that any needs."""
    *_, jobs, places = scenario.jobs.routes.work.shape
    *_, groups, choices = scenario.groups.machine.shape
    events = scenario.events
    breakdowns = (np.asarray(events.kind) == Kind.BREAKDOWN) & np.isfinite(np.asarray(events.time))
    starts = sum(
        np.asarray(rows).sum(-1) for rows in (scenario.jobs.routes.length, scenario.reroutes.length, breakdowns)
    )
    return Sizes(
        jobs=jobs,
        operations=places - 1,
        machines=scenario.machine_exists.shape[-1],
        groups=groups,
        choices=choices,
        events=max(events.time.shape[-1] - 1, 0),
        reroutes=scenario.reroutes.length.shape[-1],
        starts=int(np.max(starts)),
    )


def check_fit(needed: Sizes, room: Sizes) -> None:
    if short := [f"{n} {name} (room for {m})" for name, n, m in zip(Sizes._fields, needed, room, strict=True) if n > m]:
        raise InputError(f"this shop has {', '.join(short)}: make an environment of it, alone or in a list")


def padded(scenario: Scenario, sizes: Sizes) -> Scenario:
    """A scenario or a batch, in NumPy, at larger sizes. It plays as before."""
    check_fit(sizes_of(scenario), sizes)
    return enlarged(np, scenario, sizes)


def enlarged(xp: Any, scenario: Scenario, sizes: Sizes) -> Scenario:
    """`padded` without its check, on either backend."""

    def grown(array: Array, *shape: int, fill: float = 0) -> Array:
        shape = (*array.shape[: -len(shape)], *shape)
        return xp.pad(array, [(0, n - m) for n, m in zip(shape, array.shape, strict=True)], constant_values=fill)

    def routes(old: Routes, count: int) -> Routes:
        group, work, left = (grown(table, count, sizes.operations + 1) for table in old[:3])
        return Routes(group, work, left, grown(old.length, count))

    def first_repeated(table: Array) -> Array:
        rows, columns = (
            np.where(np.arange(n) < m, np.arange(n), 0) for n, m in zip(sizes[3:5], table.shape[-2:], strict=True)
        )
        return xp.asarray(table)[..., rows[:, None], columns]

    jobs, rows = scenario.jobs, sizes.events and sizes.events + 1
    time, *details = (column[..., :rows] for column in scenario.events)
    return Scenario(
        groups=Groups(*map(first_repeated, scenario.groups)),
        machine_exists=grown(scenario.machine_exists, sizes.machines),
        arrival=grown(scenario.arrival, sizes.jobs, fill=np.inf),
        jobs=Jobs(
            routes(jobs.routes, sizes.jobs),
            grown(jobs.due, sizes.jobs),
            grown(jobs.priority, sizes.jobs),
            grown(jobs.cancelled_at, sizes.jobs, fill=np.inf),
        ),
        events=Events(grown(time, rows, fill=np.inf), *(grown(column, rows) for column in details)),
        reroutes=routes(scenario.reroutes, sizes.reroutes),
        overflow=xp.asarray(scenario.overflow),
    )
