"""What one event does to a shop.

Each effect is written to change nothing unless its event is the one at hand, so a batch applies all kinds at once.
"""

from typing import NamedTuple

import numpy as np

from shockjax.core.arithmetic import Arithmetic
from shockjax.core.types import Array, Bool, Float, Int
from shockjax.shop.scenario import Events, Jobs, Kind, Routes, Scenario, routes_of
from shockjax.shop.tables import at, first, greatest, least, numbers, put
from shockjax.shop.world import Aftermath, Bookings, Disruption, World

MACHINE_KINDS = (Kind.REPAIR, Kind.MAINTENANCE, Kind.BREAKDOWN)


class Upset(NamedTuple):
    """An event's effect on one machine."""

    on: Bool[Array, ""]
    machine: Int[Array, ""]
    free: Float[Array, ""]
    broken_until: Float[Array, ""]
    serviced_until: Float[Array, ""]
    maintenance: Float[Array, ""]
    maintenance_begun: Float[Array, ""]
    withdrawn: Bool[Array, " jobs"]  # the bookings that it undoes


def _upset(ar: Arithmetic, world: World, past: Disruption, event: Events, job: Int[Array, ""], happens: dict) -> Upset:
    xp, now, book = ar.xp, event.time, world.bookings
    operation, own_machine, own_start, own_end = (at(ar, part, job) for part in book)
    retimed = happens[Kind.TIME_CHANGE] & (event.step == operation - 1)
    unbooked = (retimed | happens[Kind.CANCELLATION]) & (own_machine >= 0) & (own_start >= now) & (own_end > now)
    breaks, serviced = happens[Kind.BREAKDOWN], happens[Kind.MAINTENANCE]
    machine = xp.where(breaks | serviced | happens[Kind.REPAIR], event.target, xp.maximum(own_machine, 0))
    free, broken, in_service, ordered = (
        at(ar, part, machine) for part in (world.free, past.broken_until, past.serviced_until, past.maintenance)
    )
    begun = at(ar, past.maintenance_begun, machine)
    repaired = happens[Kind.REPAIR] & (now < broken)

    booked = (book.machine == machine) & (book.end > now)
    down_until = xp.minimum(least(ar, book.start, booked), free)  # not after now, if it is up
    ahead = least(ar, past.maintenance_before, booked, ordered)
    owed = ordered - ahead  # maintenance that waits behind a booking
    owed_from = greatest(ar, book.end, booked & (past.maintenance_before == ahead))

    # Waiting maintenance moves up to the end of a breakdown, and merges with one that reaches past its start.
    mended = xp.maximum(now + event.value, down_until)
    after_breakdown = xp.maximum(mended, xp.minimum(owed_from, mended) + owed)
    # An early repair brings back what had merged, but never delays the machine.
    after_repair = xp.minimum(xp.maximum(now, in_service) + (ordered - begun), down_until + owed)
    after_unbooking = own_start + (ordered - at(ar, past.maintenance_before, job))
    free = xp.where(serviced, xp.maximum(free, now) + event.value, free)
    free = xp.where(
        breaks, after_breakdown, xp.where(repaired, after_repair, xp.where(unbooked, after_unbooking, free))
    )
    return Upset(
        on=breaks | serviced | repaired | unbooked,
        machine=machine,
        free=free,
        broken_until=xp.where(breaks, xp.maximum(broken, now + event.value), xp.where(repaired, now, broken)),
        serviced_until=xp.where(breaks & (now >= broken), down_until, in_service),
        maintenance=xp.where(serviced, ordered + event.value, ordered),
        maintenance_begun=xp.where(breaks & (now >= broken), ahead, begun),
        withdrawn=booked & (breaks | repaired | (unbooked & (book.start >= own_start))),
    )


def _withdraw(ar: Arithmetic, book: Bookings, withdrawn: Bool[Array, " jobs"], now: Float[Array, ""]) -> Bookings:
    """These jobs are free again, for the same operation. One that had begun keeps its booking, cut short."""
    return Bookings(
        operation=book.operation - withdrawn,
        machine=ar.xp.where(withdrawn & (book.start >= now), -1, book.machine),
        start=book.start,
        end=ar.xp.where(withdrawn, now, book.end),
    )


def _changed_route(
    ar: Arithmetic, scenario: Scenario, route: Routes, book: Bookings, event: Events, happens: dict
) -> Routes:
    """One job's route after the event, from its booking before."""
    xp, places = ar.xp, numbers(len(route.work))
    group, work, _, length = route
    unbegun = (book.machine >= 0) & (book.start >= event.time) & (book.end > event.time)
    retimed = happens[Kind.TIME_CHANGE] & (places == event.step) & (places >= book.operation - unbegun)
    interrupted = happens[Kind.BREAKDOWN] & (places == book.operation - 1)
    start, end = (xp.where(happens[Kind.BREAKDOWN], time, event.time) for time in (book.start, book.end))
    work = xp.where(
        interrupted, ar.divide(work * (end - event.time), end - start), xp.where(retimed, event.value, work)
    )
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

    upset = _upset(ar, world, past, event, job, happens)
    interrupted = first(ar, upset.withdrawn & (book.start < event.time))
    changed = xp.where(interrupted < 0, job, interrupted)
    booking = Bookings(*(at(ar, part, changed) for part in book))
    rerouted = happens[Kind.TIME_CHANGE] | happens[Kind.ROUTE_CHANGE] | (interrupted >= 0)
    routes = jobs.routes
    if ar.jax or rerouted:
        route = Routes(*(at(ar, table, changed) for table in routes))
        route = _changed_route(ar, scenario, route, booking, event, happens)
        routes = Routes(*(put(ar, table, changed, row, rerouted) for table, row in zip(routes, route, strict=True)))

    record, book = world.record, _withdraw(ar, book, upset.withdrawn, event.time)
    if record is not None:
        row = (upset.machine, upset.free, upset.broken_until, interrupted, booking.operation - 1, booking.start)
        columns = zip(record.aftermath, row, strict=True)
        record = record._replace(
            aftermath=Aftermath(*(put(ar, old, past.cursor, new, upset.on) for old, new in columns))
        )
    past = past._replace(
        cursor=past.cursor + on,
        jobs=Jobs(
            routes,
            put(ar, jobs.due, job, event.value, happens[Kind.DUE_DATE]),
            put(ar, jobs.priority, job, event.value, happens[Kind.PRIORITY_CHANGE]),
            put(ar, jobs.cancelled_at, job, event.time, happens[Kind.CANCELLATION]),
        ),
        broken_until=put(ar, past.broken_until, upset.machine, upset.broken_until, upset.on),
        serviced_until=put(ar, past.serviced_until, upset.machine, upset.serviced_until, upset.on),
        maintenance=put(ar, past.maintenance, upset.machine, upset.maintenance, upset.on),
        maintenance_begun=put(ar, past.maintenance_begun, upset.machine, upset.maintenance_begun, upset.on),
    )
    return world._replace(
        now=event.time,
        bookings=book,
        free=put(ar, world.free, upset.machine, upset.free, upset.on),
        makespan=xp.maximum(past.worked_until, greatest(ar, book.end, book.machine >= 0)),
        disruption=past,
        record=record,
    )
