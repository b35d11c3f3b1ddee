"""The state of a shop.

A job holds one booking at most. A machine has no gap between now and `free`: what no booking covers is downtime. So
any amount of waiting maintenance needs no list of windows.
"""

from typing import NamedTuple

from shockjax.core.arithmetic import Arithmetic
from shockjax.core.types import Array, Bool, Float, Int, Tree
from shockjax.shop.scenario import Jobs, Routes, Scenario
from shockjax.shop.tables import at, put_each


class Bookings(NamedTuple):
    """Each job's latest booking. The job is free from `end`, which at first is its arrival."""

    operation: Int[Array, " jobs"]  # the next one to book
    machine: Int[Array, " jobs"]  # -1 without a booking
    start: Float[Array, " jobs"]
    end: Float[Array, " jobs"]


class Upcoming(NamedTuple):
    """Each job's next operation, read from its route when that or the job moves on."""

    group: Int[Array, " jobs"]
    work: Float[Array, " jobs"]
    work_left: Float[Array, " jobs"]


class Load(NamedTuple):
    """What a machine has been given. Each job remembers it from before its booking, so bookings can be undone."""

    last_job: Int[Array, " rows"]  # -1 at first
    worked_until: Float[Array, " rows"]
    maintenance: Float[Array, " rows"]  # all that was ever ordered


class Disruption(NamedTuple):
    """What only a shop with events has to track."""

    cursor: Int[Array, ""]  # the next event
    jobs: Jobs
    broken_until: Float[Array, " machines"]
    serviced_until: Float[Array, " machines"]  # the maintenance that was under way when it broke
    maintenance_begun: Float[Array, " machines"]  # of all that was ordered, when it broke
    load: Load  # by machine
    load_before: Load  # by job: its machine's, when it was booked


class Aftermath(NamedTuple):
    """What each event did to a machine."""

    machine: Int[Array, " events"]  # -1 if nothing
    free: Float[Array, " events"]
    broken_until: Float[Array, " events"]
    job: Int[Array, " events"]  # whose operation it interrupted, or -1
    operation: Int[Array, " events"]
    start: Float[Array, " events"]


class Record(NamedTuple):
    """The history that a schedule needs: the times of each booked operation, and the aftermath."""

    start: Float[Array, "jobs places"]
    end: Float[Array, "jobs places"]
    aftermath: Aftermath


class Turn(NamedTuple):
    """The middleware's memory. The kernel only carries it along."""

    begun: Bool[Array, ""]  # a step has been played
    first_offer: Int[Array, ""]  # the jobs before it were declined
    declines: Int[Array, ""]  # in a row
    accepted: Bool[Array, ""]  # anything since the last wait
    jokers_used: Int[Array, ""]
    notes: Tree = None  # for rules that remember more


class World(NamedTuple):
    now: Float[Array, ""]
    halted: Bool[Array, ""]  # nothing is booked and no event comes
    bookings: Bookings
    upcoming: Upcoming
    free: Float[Array, " machines"]  # the end of all that is booked on a machine, downtime included
    ready_at: Float[Array, " jobs"]  # when a job and a machine for it are free; infinite if it needs none
    makespan: Float[Array, ""]  # of the work booked so far
    machines_used: Int[Array, "jobs places"] | None  # by booked operations; None if no group has a choice
    turn: Turn
    disruption: Disruption | None
    record: Record | None


def jobs_now(scenario: Scenario, world: World) -> Jobs:
    """The jobs as events have left them, those still to arrive included."""
    return scenario.jobs if world.disruption is None else world.disruption.jobs


def with_upcoming(ar: Arithmetic, old: Upcoming, routes: Routes, job: Array, operation: Array, on: Array) -> Upcoming:
    """With this operation as the job's next, if `on`."""
    return put_each(ar, old, job, [at(ar, table, (job, operation)) for table in routes[:3]], on)
