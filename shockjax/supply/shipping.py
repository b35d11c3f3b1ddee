"""From orders to cargo on its way: what is allowed, and what fits the edges, stocks, straits and fleets."""

from typing import NamedTuple

import numpy as np

from shockjax.core.arithmetic import Arithmetic, Groups
from shockjax.core.types import Array, Bool, Float, Int
from shockjax.supply.book import Book, Offer, Waiting, depart
from shockjax.supply.conditions import Conditions
from shockjax.supply.network import Network
from shockjax.supply.straits import draw_overrides, release

DEFAULT, OVERRIDE, HOLD = range(3)


class Orders(NamedTuple):
    """One week's requests, in the goods' own units. Without the last two, every strait releases by itself."""

    flows: Float[Array, " slots"]
    override_qty: Float[Array, " override_slots"] | None = None
    release_mode: Int[Array, " cargoes"] | None = None


class Departures(NamedTuple):
    sent: Float[Array, " routes"]
    book: Book
    invalid: Int[Array, ""]


class Steering(NamedTuple):
    """What overrides and holds do to the straits."""

    sent: Float[Array, " override_slots"]
    stopped: Bool[Array, " queues"]
    invalid: Int[Array, ""]


def screen(ar: Arithmetic, requests: Array, banned: Array) -> tuple[Array, Array]:
    """Which requests are finite, not negative and not banned; and which are not zero.

    A subnormal number counts as zero, because XLA reads it so and NumPy does not.
    """
    zero = abs(requests) < np.finfo(ar.dtype).tiny
    return (zero | ((requests > 0) & (requests < np.inf))) & ~banned, ~zero


def _granted(ar: Arithmetic, requests: Array, allowed: Array, nonzero: Array) -> Array:
    """The requests that count. In float32 a zero stays in, so that it has the derivative of asking for a little."""
    return ar.xp.where(allowed & nonzero, requests, 0) if ar.exact else ar.positive(ar.xp.where(allowed, requests, 0))


def _fit_edges(ar: Arithmetic, net: Network, requests: Array, edges: Groups, capacity: Array) -> Array:
    """Cut requests of any size pro rata to their edges. Huge ones shrink together first, which keeps their ratios."""
    if not ar.exact:  # float32 has no grid to stay on, and only needs sums that cannot overflow
        return ar.fit(ar.xp.minimum(requests, 2.0**100), edges, capacity)
    peak = ar.peak(requests, edges)[edges.of]
    huge = peak > net.request_ceiling
    shrunk = ar.divide(requests * 2.0**-8, ar.xp.where(huge, peak * 2.0**-8, 0))  # 1 / peak alone may be subnormal
    return ar.fit(ar.snap(ar.xp.where(huge, ar.xp.minimum(shrunk, 1) * net.request_ceiling, requests)), edges, capacity)


def _steer(
    ar: Arithmetic, net: Network, orders: Orders, waiting: Waiting, banned: Array, exit_room: Array, gate_room: Array
) -> Steering:
    xp, overrides = ar.xp, net.overrides
    mode, requests = xp.asarray(orders.release_mode), ar.real(orders.override_qty)
    asked = (mode == OVERRIDE)[overrides.cargo.of]
    allowed, nonzero = screen(ar, requests, banned[overrides.route.of])
    valid = asked & allowed

    queued = ar.total((waiting.book.queued + waiting.arrivals)[overrides.tanker_queues], overrides.tanker_cargo)
    sent = _fit_edges(ar, net, _granted(ar, requests, valid, nonzero), overrides.exit, exit_room)
    sent = ar.fit(ar.fit(sent, overrides.cargo, queued), overrides.gate, gate_room)

    # An override with no valid slot leaves the default release on.
    stopped = (mode == HOLD) | (ar.total(ar.real(valid), overrides.cargo) > 0)
    unknown = (mode != DEFAULT) & (mode != OVERRIDE) & (mode != HOLD)
    invalid = (asked & ~allowed).sum(dtype=np.int32) + unknown.sum(dtype=np.int32)
    return Steering(sent, ar.pick(stopped, overrides.queue_cargo), invalid)


def _fleet_share(ar: Arithmetic, net: Network, sent: Float[Array, " routes"]) -> Float[Array, " pools"]:
    """The share of each pool's detours for which there are spare ships."""
    routes = net.routes
    needed = ar.total(ar.scale(sent[routes.detours], routes.detour_weeks), routes.detour_fleet)
    return ar.xp.where(needed > 0, ar.share(ar.quantity(routes.spare_fleet), needed), 1)


def ship(
    ar: Arithmetic, net: Network, week: Conditions, stock: Float[Array, " stocks"], waiting: Waiting, orders: Orders
) -> Departures:
    """Overrides leave first, the default release takes the room that is left, and nodes send from last week's stock."""
    xp, routes, queues, overrides = ar.xp, net.routes, net.queues, net.overrides
    capacity, banned = ar.quantity(week.capacity), week.banned

    requests = ar.real(orders.flows)
    allowed, nonzero = screen(ar, requests, banned[routes.slots])
    invalid = (nonzero & ~allowed).sum(dtype=np.int32)
    flows = _fit_edges(ar, net, _granted(ar, requests, allowed, nonzero), routes.slot_edge, capacity)
    flows = ar.fit(flows, routes.slot_stock, stock)

    free, exit_room = ~banned[routes.onward], capacity[queues.exit_edge]
    gate_room = ar.scale(ar.real(week.strait_open)[queues.gate_strait], queues.throughput)
    steering = None
    if orders.release_mode is not None:
        steering = _steer(ar, net, orders, waiting, banned, exit_room, gate_room)
        free, invalid = free & ~steering.stopped, invalid + steering.invalid
        exit_room = ar.positive(exit_room - ar.total(steering.sent, overrides.exit))
        gate_room = ar.positive(gate_room - ar.total(steering.sent, overrides.gate))
    released = release(ar, queues, waiting, free, exit_room, gate_room)

    sent = xp.concatenate([flows, released, xp.zeros(len(routes.names) - routes.onward.stop, ar.dtype)])
    if steering:
        sent = sent + ar.total(steering.sent, overrides.route)
    fleet = _fleet_share(ar, net, sent)

    def share_on(pool: Int[Array, " ways"]) -> Float[Array, " ways"]:
        return xp.where(pool < 0, 1, xp.where(pool == 0, fleet[0], fleet[1]))

    taken = share_on(routes.fleet)
    offers = [Offer(released, taken[routes.onward])]
    if steering:
        depths = draw_overrides(ar, queues, overrides, waiting, steering.sent)
        offers += map(Offer, depths, map(share_on, overrides.round_fleet))
    return Departures(ar.scale(sent, taken), depart(ar, queues, waiting, offers), invalid)
