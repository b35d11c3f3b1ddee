"""The shop's physics: book an operation, and let time run to the next decision."""

from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from shockjax.core.arithmetic import Arithmetic
from shockjax.core.errors import InputError
from shockjax.core.middleware import Info
from shockjax.core.trees import tree_map
from shockjax.core.types import Array, Bool, Float, Int
from shockjax.shop.disruptions import apply_next
from shockjax.shop.scenario import Groups, Scenario, Sizes
from shockjax.shop.tables import at, first, least, once, put, put_each, row_least
from shockjax.shop.view import View, by_job
from shockjax.shop.world import (
    Aftermath,
    Bookings,
    Disruption,
    Load,
    Record,
    Turn,
    Upcoming,
    World,
    jobs_now,
    with_upcoming,
)

MOST_STEPS_PER_START = 32


class Order(NamedTuple):
    """Start a job's next operation, decline it, or wait until something changes."""

    job: Int[Array, ""]
    machine: Int[Array, ""] | int = -1  # -1 takes the one that can start first; a busy one starts it later
    decline: Bool[Array, ""] | bool = False
    wait: Bool[Array, ""] | bool = False


class Booking(NamedTuple):
    """Where and when a job's next operation would run."""

    possible: Bool[Array, ""]  # the job is ready, and the machine can do the operation
    job: Int[Array, ""]
    operation: Int[Array, ""]
    machine: Int[Array, ""]
    start: Float[Array, ""]
    end: Float[Array, ""]


class ShopKernel:
    """With `record`, the world also keeps the history that a schedule needs. `lookahead` is for `view`."""

    def __init__(
        self, sizes: Sizes, backend: str = "jax", exact: bool = False, record: bool = False, lookahead: float = 0.0
    ) -> None:
        if isinstance(lookahead, str) or not lookahead >= 0:
            raise InputError(f"the lookahead must be at least 0, not {lookahead!r}")
        self.sizes, self.record, self.lookahead = sizes, record, float(lookahead)
        self.arithmetic, self.horizon = Arithmetic(backend, exact=exact), sizes.starts * MOST_STEPS_PER_START

    def view(self, scenario: Scenario, world: World) -> View:
        """What an agent may know."""
        return View(self.arithmetic, scenario, world, self.lookahead)

    def opening(self, scenario: Scenario) -> World:
        """The world at time 0, before any event."""
        ar, xp, arrival = self.arithmetic, self.arithmetic.xp, self.arithmetic.real(scenario.arrival)
        machines, events, places = (
            len(scenario.machine_exists),
            len(scenario.events.time),
            scenario.jobs.routes.work.shape,
        )

        def zeros(*shape: int) -> Array:
            return xp.zeros(shape, ar.dtype)

        def whole(value: int, *shape: int) -> Array:
            return xp.full(shape, value, np.int32)

        disruption = record = None
        if events:
            loads = (Load(whole(-1, rows), zeros(rows), zeros(rows)) for rows in (machines, len(arrival)))
            jobs = tree_map(xp.asarray, scenario.jobs)
            disruption = Disruption(whole(0), jobs, zeros(machines), zeros(machines), zeros(machines), *loads)
        if self.record:
            none, zero = whole(-1, events), zeros(events)
            aftermath = Aftermath(none, zero, zero, none, none, zero)
            record = Record(zeros(*places), zeros(*places), aftermath)
        bookings = Bookings(whole(0, len(arrival)), whole(-1, len(arrival)), zeros(len(arrival)), arrival)
        turn = Turn(xp.zeros((), bool), whole(0), whole(0), xp.zeros((), bool), whole(0))
        used = whole(0, *places) if scenario.groups.machine.shape[1] > 1 else None
        upcoming = Upcoming(*(xp.asarray(table[:, 0]) for table in scenario.jobs.routes[:3]))
        halted = xp.zeros((), bool)
        world = World(
            zeros(), halted, bookings, upcoming, zeros(machines), arrival, zeros(), used, turn, disruption, record
        )
        return self._refreshed(scenario, world)

    def _refreshed(self, scenario: Scenario, world: World) -> World:
        ar, xp, jobs, book = self.arithmetic, self.arithmetic.xp, jobs_now(scenario, world), world.bookings
        free = by_job(ar, scenario, world, lambda members: row_least(ar, at(ar, world.free, members)))
        pending = book.operation < jobs.routes.length
        if world.disruption is not None:
            pending = pending & (jobs.cancelled_at == np.inf)
        return world._replace(ready_at=once(ar, xp.where(pending, xp.maximum(book.end, free), np.inf)))

    def booking(self, scenario: Scenario, world: World, job: Int[Array, ""], machine: Any = -1) -> Booking:
        """The earliest run of the job's next operation. Ties between machines go to the first in the plant."""
        ar, xp = self.arithmetic, self.arithmetic.xp
        known = (job >= 0) & (job < len(world.ready_at))
        job = xp.where(known, job, 0).astype(np.int32)
        operation = at(ar, world.bookings.operation, job)
        choices = Groups(*(at(ar, table, at(ar, world.upcoming.group, job)) for table in scenario.groups))
        starts = xp.maximum(at(ar, world.free, choices.machine), world.now)
        choice = first(ar, xp.where(machine == -1, starts == least(ar, starts), choices.machine == machine))
        possible = known & (choice >= 0) & (at(ar, world.ready_at, job) <= world.now) & ~world.halted
        *chosen, start = (at(ar, row, xp.maximum(choice, 0)) for row in (*choices, starts))
        machine, end = chosen[0], start + Groups(*chosen).time_for(ar, at(ar, world.upcoming.work, job))
        return once(ar, Booking(possible, job, operation, machine, start, end))

    def book(self, scenario: Scenario, world: World, booking: Booking) -> World:
        """Make the booking if it is possible. The clock stays."""
        ar, xp, (on, job, operation, machine, start, end) = self.arithmetic, self.arithmetic.xp, booking
        past, record, used = world.disruption, world.record, world.machines_used
        if past is not None:
            before = Load(*(at(ar, column, machine) for column in past.load))
            past = past._replace(
                load=put_each(ar, past.load, machine, (job, end, before.maintenance), on),
                load_before=put_each(ar, past.load_before, job, before, on),
            )
        if record is not None:
            starts, ends = (
                put(ar, record.start, (job, operation), start, on),
                put(ar, record.end, (job, operation), end, on),
            )
            record = record._replace(start=starts, end=ends)
        world = world._replace(
            bookings=put_each(ar, world.bookings, job, (operation + 1, machine, start, end), on),
            upcoming=with_upcoming(ar, world.upcoming, jobs_now(scenario, world).routes, job, operation + on, on),
            free=put(ar, world.free, machine, end, on),
            makespan=xp.maximum(world.makespan, xp.where(on, end, 0)),
            machines_used=None if used is None else put(ar, used, (job, operation), machine, on),
            disruption=past,
            record=record,
        )
        return self._refreshed(scenario, world)

    def next_change(self, scenario: Scenario, world: World) -> Float[Array, ""]:
        """When a job or machine next becomes free, or an event comes. With every machine idle, one unit at most."""
        ar, xp, now = self.arithmetic, self.arithmetic.xp, world.now
        machine = least(ar, world.free, world.free > now)
        times = [xp.where(machine < np.inf, machine, now + 1), least(ar, world.bookings.end, world.bookings.end > now)]
        if world.disruption is not None:
            times.append(at(ar, scenario.events.time, world.disruption.cursor))
        return reduce(xp.minimum, times)

    def _decision_time(self, world: World, earliest: Float[Array, ""], tick: float | None) -> Float[Array, ""]:
        """When an operation is ready or, if none is left, the work ends; unless an event comes first."""
        ar, xp, ready = self.arithmetic, self.arithmetic.xp, least(self.arithmetic, world.ready_at)
        time = xp.maximum(xp.where(ready < np.inf, xp.maximum(ready, earliest), world.makespan), world.now)
        if tick is None:
            return time
        ticks = xp.rint(time * ar.real(1 / tick))
        return xp.where(ticks * ar.real(tick) < time, ticks + 1, ticks) * ar.real(tick)

    def run(
        self, scenario: Scenario, world: World, earliest: Any = 0, latest: Any = np.inf, tick: float | None = None
    ) -> World:
        """Run to the first decision from `earliest` on, or to `latest`. A `tick` allows only its multiples."""
        ar = self.arithmetic

        def goal(world: World) -> Float[Array, ""]:
            return ar.xp.minimum(self._decision_time(world, earliest, tick), latest)

        def event_comes(world: Any) -> Bool[Array, ""]:
            return (at(ar, scenario.events.time, world.disruption.cursor) <= goal(world)) & ~world.halted

        def after_event(carry: tuple[Any, Array]) -> tuple[World, Array]:
            world = self._refreshed(scenario, apply_next(ar, scenario, carry[0], carry[0].disruption, carry[1]))
            return world, event_comes(world)

        if world.disruption is not None:
            world, _ = ar.repeat(lambda carry: carry[1], after_event, (world, event_comes(world)))
        return world._replace(now=goal(world))

    def start(self, scenario: Scenario, tick: float | None = None) -> World:
        return self.run(scenario, self.opening(scenario), tick=tick)

    def advance(self, scenario: Scenario, world: World, orders: Order, tick: float | None = None) -> tuple[World, Info]:
        """Carry out the order and run to the next decision. An illegal order, or a decline, changes nothing."""
        xp, booking = self.arithmetic.xp, self.booking(scenario, world, orders.job, orders.machine)
        passes = xp.logical_or(orders.decline, orders.wait)
        started, illegal = booking.possible & ~passes, ~booking.possible & ~xp.asarray(orders.wait)
        resumes = self.next_change(scenario, world) if tick is None else world.now + tick / 2
        earliest = xp.where(orders.wait, resumes, 0)
        started, earliest = once(self.arithmetic, (started, earliest))
        booking = booking._replace(possible=started)
        world = self.run(scenario, self.book(scenario, world, booking), earliest, tick=tick)
        return world, self.report(scenario, world, booking, illegal)

    def report(self, scenario: Scenario, world: World, booking: Booking, illegal: Bool[Array, ""]) -> Info:
        """A step's `info`. The booking's entries are -1 if it was not made."""
        xp, (made, *entries) = self.arithmetic.xp, booking
        if world.disruption is not None:  # cancellations can leave nothing to do from the start, and no legal order
            illegal = illegal & ~self.finished(scenario, world)
        booked = {name: xp.where(made, value, -1) for name, value in zip(Booking._fields[1:], entries, strict=True)}
        return booked | {"illegal": illegal, "time": world.now, "makespan": world.makespan}

    def finished(self, scenario: Scenario, world: World) -> Bool[Array, ""]:
        return (least(self.arithmetic, world.ready_at) == np.inf) & (world.now >= world.makespan)
