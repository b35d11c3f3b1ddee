"""A schedule: what each machine did, read from a world's record."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from shockjax.core.arithmetic import Arithmetic
from shockjax.core.types import Array, Bool, Float, Int
from shockjax.shop.scenario import Scenario
from shockjax.shop.view import View
from shockjax.shop.world import Aftermath, World, jobs_now


class Work(NamedTuple):
    """Stretches of work, by start and then machine. An operation has one more for each breakdown that cut it."""

    job: Int[Array, " segments"]
    operation: Int[Array, " segments"]
    machine: Int[Array, " segments"]
    start: Float[Array, " segments"]
    end: Float[Array, " segments"]
    interrupted: Bool[Array, " segments"]


class Downtime(NamedTuple):
    """By machine and then start. Windows of one kind that touch are one."""

    machine: Int[Array, " windows"]
    start: Float[Array, " windows"]
    end: Float[Array, " windows"]
    breakdown: Bool[Array, " windows"]  # or else maintenance


class Schedule(NamedTuple):
    """In NumPy. Jobs and machines are numbered as in the scenario. What is booked beyond `now` is included."""

    now: float
    makespan: float
    work: Work
    downtime: Downtime
    completion: Float[Array, " jobs"]  # infinite unless it is complete
    due: Float[Array, " jobs"]
    cancelled_at: Float[Array, " jobs"]  # infinite unless it is cancelled


def _work(scenario: Scenario, world: World, view: View) -> Work:
    assert world.record is not None
    (start, end, after), machine = world.record, view.machines_used
    booked = job, operation = np.nonzero(machine >= 0)
    whole = Work(job, operation, machine[booked], start[booked], end[booked], np.zeros(len(job), bool))
    cut = Work(after.job, after.operation, after.machine, after.start, scenario.events.time, after.job >= 0)
    work = Work(*(np.concatenate([ours, theirs[cut.interrupted]]) for ours, theirs in zip(whole, cut, strict=True)))
    order = np.lexsort((work.end, work.machine, work.start))
    return Work(*(column[order] for column in work))


def _windows(time: Array, after: Aftermath, starts: Array, ends: Array) -> Iterator[tuple[float, float, bool]]:
    """One machine's downtime: all that each event left it committed to, until the next, except for its work."""
    for begin, until, free, broken in zip(time, [*time[1:], np.inf], after.free, after.broken_until, strict=False):
        until = min(until, free)
        yield begin, min(broken, until), True
        begin = max(begin, broken)
        for segment in range(np.searchsorted(ends, begin, "right"), np.searchsorted(starts, until)):
            yield begin, starts[segment], False
            begin = ends[segment]
        yield begin, until, False


def _downtime(scenario: Scenario, after: Aftermath, work: Work) -> Downtime:
    rows: list[list] = []
    for machine in np.unique(after.machine[after.machine >= 0]):
        events, segments = after.machine == machine, work.machine == machine
        own = Aftermath(*(column[events] for column in after))
        for start, end, broken in _windows(scenario.events.time[events], own, work.start[segments], work.end[segments]):
            if end > start and rows and (rows[-1][0], *rows[-1][2:]) == (machine, start, broken):
                rows[-1][2] = end
            elif end > start:
                rows.append([machine, start, end, broken])
    dtypes = (np.int32, after.free.dtype, after.free.dtype, bool)
    return Downtime(*(np.array([row[place] for row in rows], dtype) for place, dtype in enumerate(dtypes)))


def schedule_of(scenario: Scenario, world: World) -> Schedule:
    """From one scenario and a world with a record, both in NumPy."""
    assert world.record is not None
    view = View(Arithmetic("numpy"), scenario, world, 0)
    work, completion = _work(scenario, world, view), np.where(view.completed, view.free_at, np.inf)
    downtime, cancelled_at = _downtime(scenario, world.record.aftermath, work), jobs_now(scenario, world).cancelled_at
    return Schedule(float(world.now), float(world.makespan), work, downtime, completion, view.due, cancelled_at)
