"""What an agent may know of a shop. Parts that read only this cannot leak the future."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from shockjax.core.arithmetic import Arithmetic
from shockjax.core.types import Array, Bool, Float, Int
from shockjax.shop.scenario import Groups, Kind, Routes, Scenario
from shockjax.shop.tables import at, first, greatest, least, numbers, once, row_least, spread, total
from shockjax.shop.world import World, jobs_now


def by_job(ar: Arithmetic, scenario: Scenario, world: World, of_groups: Callable[[Array], Array]) -> Array:
    """A figure of each job's next group, from rows of machines. It is computed for the groups if they are fewer."""
    group, members = world.upcoming.group, scenario.groups.machine
    if len(members) > len(group):
        return of_groups(at(ar, members, group))
    return at(ar, once(ar, of_groups(members)), group)


class View:
    """Each field is computed when it is read. Entries are zero for jobs beyond the lookahead, and for padding."""

    def __init__(self, ar: Arithmetic, scenario: Scenario, world: World, lookahead: float) -> None:
        self._ar, self._xp, self._scenario, self._world, self._lookahead = ar, ar.xp, scenario, world, lookahead
        self._jobs, self._book = jobs_now(scenario, world), world.bookings
        self.now: Float[Array, ""] = world.now
        self.machine_exists: Bool[Array, " machines"] = scenario.machine_exists

    def _shown(self, values: Array, among: Array) -> Array:
        return self._xp.where(among, values, self._xp.zeros((), values.dtype))

    @cached_property
    def now_by_job(self) -> Float[Array, " #jobs"]:
        """`now`, in the form that is quickest beside vectors."""
        return spread(self._ar, self.now, len(self._book.end))

    @cached_property
    def now_by_machine(self) -> Float[Array, " #machines"]:
        return spread(self._ar, self.now, len(self.machine_exists))

    @cached_property
    def known(self) -> Bool[Array, " jobs"]:
        """It has arrived, or will within the lookahead."""
        arrival = self._scenario.arrival
        return (arrival <= self.now_by_job + self._lookahead) & (arrival < np.inf)

    @cached_property
    def arrived(self) -> Bool[Array, " jobs"]:
        return self._scenario.arrival <= self.now_by_job

    @cached_property
    def pending(self) -> Bool[Array, " jobs"]:
        """It has an operation left to start."""
        return self.known & (self._world.ready_at < np.inf)

    @cached_property
    def ready(self) -> Bool[Array, " jobs"]:
        """Its next operation can start now."""
        return self._world.ready_at <= self.now_by_job

    @cached_property
    def running(self) -> Bool[Array, " jobs"]:
        """It has a booking that has not ended."""
        return (self._book.machine >= 0) & (self._book.end > self.now_by_job)

    @cached_property
    def cancelled(self) -> Bool[Array, " jobs"]:
        return self._jobs.cancelled_at < np.inf

    @cached_property
    def completed(self) -> Bool[Array, " jobs"]:
        return self.arrived & ~(self.pending | self.running | self.cancelled)

    @cached_property
    def offer(self) -> Int[Array, ""]:
        """The first ready job that has not been declined, or -1."""
        return first(self._ar, self.ready & (numbers(len(self.ready)) >= self._world.turn.first_offer))

    @cached_property
    def arrival(self) -> Float[Array, " jobs"]:
        return self._shown(self._scenario.arrival, self.known)

    @cached_property
    def free_at(self) -> Float[Array, " jobs"]:
        """The end of its latest booking, or its arrival."""
        return self._shown(self._book.end, self.known)

    @cached_property
    def ready_at(self) -> Float[Array, " jobs"]:
        """When its next operation can start, as things stand."""
        return self._shown(self._xp.maximum(self._world.ready_at, self.now_by_job), self.pending)

    @cached_property
    def due(self) -> Float[Array, " jobs"]:
        return self._shown(self._jobs.due, self.known)

    @property
    def priority(self) -> Float[Array, " jobs"]:
        return self._jobs.priority

    @cached_property
    def tardiness(self) -> Float[Array, " jobs"]:
        """So far. A cancelled job has none."""
        until = self._xp.where(self.completed, self.free_at, self.now_by_job)
        return self._shown(self._xp.maximum(until - self.due, 0), self.arrived & ~self.cancelled)

    @property
    def operation(self) -> Int[Array, " jobs"]:
        """The number of its next operation, from 0."""
        return self._book.operation

    @cached_property
    def operations_left(self) -> Int[Array, " jobs"]:
        return self._shown(self._jobs.routes.length - self._book.operation, self.pending)

    @cached_property
    def work(self) -> Float[Array, " jobs"]:
        """The time of its next operation, at speed 1."""
        return self._shown(self._world.upcoming.work, self.pending)

    @cached_property
    def work_left(self) -> Float[Array, " jobs"]:
        """The time of all the operations that it has yet to start."""
        return self._shown(self._world.upcoming.work_left, self.pending)

    @cached_property
    def group(self) -> Int[Array, " jobs"]:
        """Of its next operation. The numbering is the scenario's; `choices` gives the machines."""
        return self._shown(self._world.upcoming.group, self.pending)

    @cached_property
    def choices(self) -> Groups:
        """A row for each job: the machines that can do its next operation."""
        return Groups(*(self._shown(at(self._ar, table, self.group), self.pending[:, None]) for table in self.groups))

    @cached_property
    def can_use(self) -> Bool[Array, "jobs machines"]:
        machines = numbers(len(self.machine_exists))
        return (self.choices.machine[:, :, None] == machines).any(axis=1) & self.pending[:, None]

    @cached_property
    def machine(self) -> Int[Array, " jobs"]:
        """The first to be free of those that can do its next operation."""
        ar, beyond = self._ar, len(self.machine_exists)

        def soonest(members: Int[Array, "rows choices"]) -> Int[Array, " rows"]:
            if members.shape[1] == 1:
                return members[:, 0]
            start = at(ar, self.machine_free_at, members)
            return row_least(ar, self._xp.where(start == row_least(ar, start)[:, None], members, beyond))

        return self._shown(by_job(ar, self._scenario, self._world, soonest), self.pending)

    @property
    def groups(self) -> Groups:
        return self._scenario.groups

    @cached_property
    def routes(self) -> Routes:
        """Whole routes, done operations included."""
        *tables, length = self._jobs.routes
        group, work, left = (self._shown(table, self.known[:, None]) for table in tables)
        return Routes(group, work, left, self._shown(length, self.known))

    @cached_property
    def machines_used(self) -> Int[Array, "jobs places"]:
        """The machine of each booked operation, and -1 for the others."""
        used = self._world.machines_used
        if used is None:
            used = at(self._ar, self.groups.machine[:, 0], self._jobs.routes.group)
        return self._xp.where(numbers(used.shape[1]) < self.operation[:, None], used, -1)

    @cached_property
    def serial_time(self) -> Float[Array, ""]:
        """The last arrival so far, plus the times of all the operations of the jobs that have arrived."""
        work = self._shown(self._jobs.routes.work_left[:, 0], self.arrived)
        return self._shown(self._scenario.arrival, self.arrived).max() + total(self._ar, work)

    @cached_property
    def machine_free_at(self) -> Float[Array, " machines"]:
        """Now, or the announced end of its work and downtime."""
        return self._xp.maximum(self._world.free, self.now_by_machine)

    @cached_property
    def idle(self) -> Bool[Array, " machines"]:
        return (self._world.free <= self.now_by_machine) & self.machine_exists

    @cached_property
    def working(self) -> Bool[Array, " machines"]:
        if self._world.disruption is None and self.groups.machine.shape[1] == 1:
            return self._world.free > self.now_by_machine
        # One bit a machine, so that the jobs are passed over once for every 32 machines.
        machine, machines, one = self._book.machine, numbers(len(self.machine_exists)), np.uint32(1)
        at_work = self.running & (self._book.start <= self.now_by_job) & (machine >> 5 == machines[::32, None] >> 5)
        words = self._shown(one << (machine & 31).astype(np.uint32), at_work).sum(axis=1, dtype=np.uint32)
        return words[machines >> 5] & one << (machines & 31).astype(np.uint32) > 0

    @cached_property
    def down(self) -> Bool[Array, " machines"]:
        return (self._world.free > self.now_by_machine) & ~self.working

    @cached_property
    def busy(self) -> Bool[Array, ""]:
        """Some machine is working or down, so there is something to wait for."""
        return greatest(self._ar, self._world.free) > self.now

    @cached_property
    def next_downtime(self) -> Float[Array, " machines"]:
        """The time of its next breakdown or maintenance within the lookahead, or infinity."""
        events, machines = self._scenario.events, numbers(len(self.machine_exists))
        if not len(events.time):
            return self._xp.full(len(machines), np.inf, self._ar.dtype)
        seen = (events.time > self.now) & (events.time <= self.now + self._lookahead)
        stops = seen & (events.kind >= Kind.MAINTENANCE.value) & (events.target == machines[:, None])
        return least(self._ar, events.time, stops)
