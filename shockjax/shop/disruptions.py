"""What one event does to a shop.

Each effect is written to change nothing unless its event is the one at hand, so a batch applies all kinds at once.
"""

from typing import NamedTuple

import numpy as np

from shockjax.core.arithmetic import Arithmetic
from shockjax.core.types import Array, Bool, Float, Int
from shockjax.shop.scenario import Events, Jobs, Kind, Routes, Scenario, routes_of
from shockjax.shop.tables import at, greatest, numbers, put, put_each
from shockjax.shop.world import Bookings, Disruption, Load, Upcoming, World, with_upcoming

MACHINE_KINDS = (Kind.REPAIR, Kind.MAINTENANCE, Kind.BREAKDOWN)


class Withdrawal(NamedTuple):
    """A machine's bookings as they are undone, last first, and what they had stood in front of."""

    bookings: Bookings
    upcoming: Upcoming
    last_job: Int[Array, ""]
    worked_until: Float[Array, ""]
    down_until: Float[Array, ""]  # not after now, if the machine is up
    maintenance_before: Float[Array, ""]
    maintenance_from: Float[Array, ""]  # the planned start of the maintenance behind them
    interrupted: Int[Array, ""]  # the job that had begun, or -1
    planned_end: Float[Array, ""]  # of its booking


def _withdraw(ar: Arithmetic, world: World, past: Disruption, machine: Array, since: Float[Array, ""]) -> Withdrawal:
    """Undo the machine's unfinished bookings that start from `since` on. Their jobs are free for the same operation."""
    xp, now = ar.xp, world.now

    def any_left(undone: Withdrawal) -> Bool[Array, ""]:
        last = Bookings(*(at(ar, column, xp.maximum(undone.last_job, 0)) for column in undone.bookings))
        return (undone.last_job >= 0) & (last.machine == machine) & (last.end > now) & (last.start >= since)

    def undo_last(undone: Withdrawal) -> Withdrawal:
        on, job, book = any_left(undone), xp.maximum(undone.last_job, 0), undone.bookings
        operation, _, start, end = (at(ar, column, job) for column in book)
        before, begun = Load(*(at(ar, column, job) for column in past.load_before)), start < now
        operation = operation - on
        book = book._replace(
            operation=put(ar, book.operation, job, operation, on),
            machine=put(ar, book.machine, job, -1, on & ~begun),
            end=put(ar, book.end, job, now, on),
        )
        owed_from = xp.where(before.maintenance < undone.maintenance_before, end, undone.maintenance_from)
        worked_until, interrupted = xp.where(begun, now, before.worked_until), xp.where(begun, job, -1)
        figures = before.last_job, worked_until, start, before.maintenance, owed_from, interrupted, end
        upcoming = with_upcoming(ar, undone.upcoming, past.jobs.routes, job, operation, on)
        return Withdrawal(book, upcoming, *(xp.where(on, *pair) for pair in zip(figures, undone[2:], strict=True)))

    last_job, worked_until, maintenance = (at(ar, column, machine) for column in past.load)
    figures = last_job, worked_until, at(ar, world.free, machine), maintenance, now, xp.full((), -1, np.int32), now
    return ar.repeat(any_left, undo_last, Withdrawal(world.bookings, world.upcoming, *figures))


def _upset(
    ar: Arithmetic, world: World, past: Disruption, event: Events, job: Int[Array, ""], happens: dict
) -> tuple[World, Disruption, Int[Array, ""], Float[Array, ""]]:
    """The event's effect on a machine and its bookings. Also returns the job that it interrupts, and its end."""
    xp, now = ar.xp, world.now
    own = Bookings(*(at(ar, column, job) for column in world.bookings))
    retimed = happens[Kind.TIME_CHANGE] & (event.step == own.operation - 1)
    unbooked = (retimed | happens[Kind.CANCELLATION]) & (own.machine >= 0) & (own.start >= now) & (own.end > now)
    breaks, serviced = happens[Kind.BREAKDOWN], happens[Kind.MAINTENANCE]
    machine = xp.where(breaks | serviced | happens[Kind.REPAIR], event.target, xp.maximum(own.machine, 0))
    broken, in_service = at(ar, past.broken_until, machine), at(ar, past.serviced_until, machine)
    repaired = happens[Kind.REPAIR] & (now < broken)
    on = breaks | serviced | repaired | unbooked

    undone = _withdraw(ar, world, past, machine, xp.where(breaks | repaired, 0, xp.where(unbooked, own.start, np.inf)))
    down_until, ordered = undone.down_until, at(ar, past.load.maintenance, machine)
    owed = ordered - undone.maintenance_before
    # Waiting maintenance moves up to the end of a breakdown, and merges with one that reaches past its start.
    mended = xp.maximum(now + event.value, down_until)
    after_breakdown = xp.maximum(mended, xp.minimum(undone.maintenance_from, mended) + owed)
    # An early repair brings back what had merged, but never delays the machine.
    waiting = ordered - at(ar, past.maintenance_begun, machine)
    after_repair = xp.minimum(xp.maximum(now, in_service) + waiting, down_until + owed)
    free = xp.where(serviced, xp.maximum(down_until, now) + event.value, down_until + owed)
    free = xp.where(breaks, after_breakdown, xp.where(repaired, after_repair, free))
    fails = breaks & (now >= broken)
    broken = xp.where(breaks, xp.maximum(broken, now + event.value), xp.where(repaired, now, broken))

    record, load = world.record, (undone.last_job, undone.worked_until, ordered + xp.where(serviced, event.value, 0))
    if record is not None:
        cut = Bookings(*(at(ar, column, xp.maximum(undone.interrupted, 0)) for column in undone.bookings))
        row = machine, free, broken, undone.interrupted, cut.operation, cut.start
        record = record._replace(aftermath=put_each(ar, record.aftermath, past.cursor, row, on))
    past = past._replace(
        broken_until=put(ar, past.broken_until, machine, broken, on),
        serviced_until=put(ar, past.serviced_until, machine, down_until, fails),
        maintenance_begun=put(ar, past.maintenance_begun, machine, undone.maintenance_before, fails),
        load=put_each(ar, past.load, machine, load, on),
    )
    world = world._replace(
        bookings=undone.bookings,
        upcoming=undone.upcoming,
        free=put(ar, world.free, machine, free, on),
        makespan=greatest(ar, past.load.worked_until),
        record=record,
    )
    return world, past, undone.interrupted, undone.planned_end


def _changed_route(
    ar: Arithmetic, scenario: Scenario, route: Routes, book: Bookings, event: Events, happens: dict
) -> Routes:
    """One job's route after the event. `book` has its next operation, and the times of a booking that was cut."""
    xp, places = ar.xp, numbers(len(route.work))
    group, work, _, length = route
    start, end = (xp.where(happens[Kind.BREAKDOWN], time, event.time) for time in (book.start, book.end))
    rest = ar.divide(at(ar, work, book.operation) * (end - event.time), end - start)
    retimed = happens[Kind.TIME_CHANGE] & (event.step >= book.operation)
    place = xp.where(happens[Kind.BREAKDOWN], book.operation, xp.where(retimed, event.step, -1))
    work = xp.where(places == place, xp.where(retimed, event.value, rest), work)
    if len(scenario.reroutes.length):
        new = Routes(*(at(ar, table, event.route) for table in scenario.reroutes))
        kept = xp.minimum(xp.maximum(event.step, book.operation), length)
        replaced, source = happens[Kind.ROUTE_CHANGE] & (places >= kept), xp.maximum(places - kept, 0)
        group = xp.where(replaced, at(ar, new.group, source), group)
        work = xp.where(replaced, at(ar, new.work, source), work)
        length = xp.where(happens[Kind.ROUTE_CHANGE], kept + new.length, length)
    return routes_of(xp, group, work, xp.asarray(length))


def apply_next(ar: Arithmetic, scenario: Scenario, world: World, past: Disruption, on: Bool[Array, ""]) -> World:
    """The world at the time of the next event, and after it, if `on`. `ready_at` is left to the caller."""
    xp, jobs, book = ar.xp, past.jobs, world.bookings
    event = Events(*(at(ar, column, past.cursor) for column in scenario.events))
    event = event._replace(time=xp.where(on, event.time, world.now))
    for_machine = (event.kind == Kind.REPAIR.value) | (event.kind >= Kind.MAINTENANCE.value)
    job = xp.where(for_machine, 0, event.target)
    unfinished = (at(ar, book.operation, job) < at(ar, jobs.routes.length, job)) | (at(ar, book.end, job) > event.time)
    in_shop = (at(ar, scenario.arrival, job) <= event.time) & unfinished & (at(ar, jobs.cancelled_at, job) == np.inf)
    happens = {kind: on & (event.kind == kind.value) & (kind in MACHINE_KINDS or in_shop) for kind in Kind}

    world, past, interrupted, planned_end = _upset(ar, world._replace(now=event.time), past, event, job, happens)
    changed = xp.where(interrupted < 0, job, interrupted)
    rerouted = happens[Kind.TIME_CHANGE] | happens[Kind.ROUTE_CHANGE] | (interrupted >= 0)
    routes, upcoming = jobs.routes, world.upcoming
    if ar.jax or rerouted:
        booking = Bookings(*(at(ar, column, changed) for column in world.bookings))._replace(end=planned_end)
        route = Routes(*(at(ar, table, changed) for table in routes))
        route = ar.when(rerouted, lambda old: _changed_route(ar, scenario, old, booking, event, happens), route)
        routes = put_each(ar, routes, changed, route, rerouted)
        upcoming = with_upcoming(ar, upcoming, routes, changed, booking.operation, rerouted)
    jobs = Jobs(
        routes,
        put(ar, jobs.due, job, event.value, happens[Kind.DUE_DATE]),
        put(ar, jobs.priority, job, event.value, happens[Kind.PRIORITY_CHANGE]),
        put(ar, jobs.cancelled_at, job, event.time, happens[Kind.CANCELLATION]),
    )
    return world._replace(upcoming=upcoming, disruption=past._replace(cursor=past.cursor + on, jobs=jobs))
