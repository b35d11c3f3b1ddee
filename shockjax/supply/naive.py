"""The two simple policies: the naive rule, which scores 0, and sending the maximum."""

from collections import defaultdict
from typing import ClassVar

import numpy as np

from shockjax.core.arithmetic import Groups
from shockjax.core.tables import Tables
from shockjax.core.types import Array, Float, Int
from shockjax.supply.graph import Route
from shockjax.supply.kernel import SupplyKernel
from shockjax.supply.network import Network
from shockjax.supply.sites import flags, ints

SHUT = 0.6  # a strait that is open no more than this counts as closed
DEAREST_DETOUR = 2.0  # times the usual freight
RULE_PARTS = {"action": "quantities", "observation": "levels"}


def planned_demand(net: Network, flows: Float[Array, " slots"]) -> Float[Array, " slots"]:
    """What each slot of the normal plan should bring a week: all of the fuel, and a set share of the rest."""
    stocks, destination = net.stocks, net.routes.destination.of[net.routes.slots]
    use = net.file.params.upsilon
    inflow = np.bincount(destination, flows, len(stocks.names))
    factor = np.where([net.graph.nodes[node].type in ("sink", "osat") for node, _ in stocks.names], use, 1.0)
    factor[stocks.wafers] = use * net.lines.fab_capacity / np.maximum(inflow[stocks.wafers], 1e-300)
    return flows * np.where(flows > 0, factor[destination], 0)


def _alternatives(net: Network) -> Int[Array, " slots"]:
    """For each slot, the slot of the first edge, or else lane, that is listed as its alternative; or -1."""
    listed: dict[tuple, list[tuple[str, str | None]]] = defaultdict(list)
    for edge in net.graph.edges.values():
        listed[tuple((edge.alt_of or {}).items())].append((edge.id, None))
    for lane in net.file.lanes:
        listed[tuple((lane.alt_of or {}).items())].append((lane.edges[0], lane.id))

    def alternative(slot: Route) -> int:
        own = ("edge", slot.edge) if slot.lane is None else ("lane", slot.lane)
        found = (net.routes.index.get(Route(edge, slot.good, lane), -1) for edge, lane in listed[(own,)])
        return next((route for route in found if 0 <= route < len(net.slots)), -1)

    return ints(map(alternative, net.slots))


def _cover_limit(net: Network, alternative: Int[Array, " slots"]) -> Float[Array, " slots"]:
    """No slot is covered for longer than another way to the same place would take."""
    routes, destination = net.routes, net.routes.destination.of[net.routes.slots]
    blocked = np.append(net.edges.always_banned | (net.edges.capacity == 0)[net.edges.trade_edge.of], False)
    weeks = np.where(blocked[routes.path_trade].any(axis=1), np.inf, routes.path_weeks)
    other = np.full(len(weeks), np.inf)
    for slot in range(len(weeks)):
        rivals = np.flatnonzero(destination == destination[slot])
        other[slot] = weeks[rivals[rivals != slot]].min(initial=np.inf)
    return np.maximum(routes.path_weeks, np.where(alternative < 0, other, routes.path_weeks[alternative]))


def _last_useful_week(net: Network, planned: Array) -> Float[Array, " slots"]:
    """The last week in which a slot's cargo can still reach a market or a grid along the plan."""
    stocks, routes, lines = net.stocks, net.routes, net.lines
    count, destination = len(stocks.names), routes.destination.of[routes.slots]
    becomes, delay = np.arange(count), np.ones(count)
    becomes[lines.inputs], delay[lines.inputs] = lines.products.of, lines.belt.leads + 1
    final = np.zeros(count, bool)
    final[stocks.markets] = final[stocks.fuel] = True
    arrive_by, before = np.full(count, -np.inf), np.zeros(count)
    while not np.array_equal(arrive_by, before):
        leave_by = np.full(count, -np.inf)
        np.maximum.at(leave_by, routes.slot_stock.of[planned], (arrive_by[destination] - routes.path_weeks)[planned])
        arrive_by, before = np.where(final, net.weeks, leave_by[becomes] - delay), arrive_by
    return arrive_by[destination] - routes.path_weeks


class Naive(Tables):
    """Order each stock up to a fixed level along the normal plan, and take a listed detour around a closed way.

    The level covers the lead time and, against short closures, a quantile of the queue at each strait on the way.
    Orders stop once they can no longer arrive in time. `quantiles` has one entry per queue.
    """

    parts: ClassVar[dict[str, str]] = RULE_PARTS

    def __init__(self, kernel: SupplyKernel, flows: Float[Array, " slots"], quantiles: Float[Array, " queues"]) -> None:
        self.arithmetic, self.network = kernel.arithmetic, kernel.network
        net, routes = self.network, self.network.routes
        demand, self.destination = planned_demand(net, flows), routes.destination.of[routes.slots]
        alternative = _alternatives(net)
        cheap = routes.path_freight[alternative] <= DEAREST_DETOUR * routes.path_freight
        self.detour = Groups(np.where((alternative >= 0) & cheap, alternative, np.arange(len(demand))), len(demand))
        self.split = demand / np.maximum(np.bincount(self.destination, demand)[self.destination], 1e-300)
        self.last_week = _last_useful_week(net, flows > 0)
        self.levels = self._levels(demand, quantiles, _cover_limit(net, alternative))

    def _levels(self, demand: Array, quantiles: Array, cover_limit: Array) -> Float[Array, "weeks stocks"]:
        net, routes, stocks = self.network, self.network.routes, self.network.stocks
        node_types = [net.graph.nodes[stocks.names[stock][0]].type for stock in self.destination]
        handling = 1 + flags(kind == "terminal" for kind in node_types)
        buffered = flags(kind not in ("fab", "osat") for kind in node_types)
        slot, leg = np.nonzero(routes.path[:, 1:] >= 0)
        queue = routes.path[slot, leg + 1] - routes.onward.start
        gate = net.queues.queue_gate.of[queue]

        season = np.ones((net.weeks, len(stocks.names)))
        season[:, stocks.markets] = net.markets.season
        weekly = demand * season[:, self.destination]
        ordered = np.vstack([0 * demand, weekly.cumsum(axis=0)])
        levels = np.zeros_like(season)
        levels[:, stocks.fuel] = net.grids.reserve
        for week, wanted in enumerate(weekly):
            traffic = np.maximum(np.bincount(gate, wanted[slot])[gate], 1e-300)
            queueing = np.bincount(slot, np.where(wanted[slot] > 0, quantiles[queue], 0) / traffic, len(demand))
            cover = np.minimum(routes.path_weeks + buffered * queueing, cover_limit) + handling
            # What would be under way had orders not stopped is not made up for.
            stopped = np.clip(np.maximum(self.last_week, week - routes.path_weeks), 0, week).astype(int)
            unsent = ordered[week] - ordered[stopped, np.arange(len(demand))]
            levels[week] += np.bincount(self.destination, wanted * cover - unsent, len(stocks.names))
        return levels

    def __call__(self, obs: dict[str, Array]) -> dict[str, Array]:
        ar, stocks = self.arithmetic, self.network.stocks
        xp, week, dtype = ar.xp, obs["week"], obs["stock"].dtype
        owed = xp.pad(obs["backlog"], (stocks.markets.start, len(stocks.names) - stocks.markets.stop))
        level = xp.asarray(self.levels, dtype)[xp.minimum(week, len(self.levels)) - 1]
        orders = ar.positive(level - obs["stock"] - obs["inbound"] + owed)[self.destination] * self.split.astype(dtype)

        shut = ~obs["path_allowed"] | (obs["path_open"] <= SHUT) | (obs["path_capacity"] <= 0)
        diverted = shut & ~shut[self.detour.of]
        flows = xp.where(diverted, 0, orders) + ar.total(xp.where(diverted, orders, 0), self.detour)
        return {"flows": xp.where(obs["slot_allowed"] & (week <= self.last_week.astype(dtype)), flows, 0)}


class SendMaximum:
    """Ask for each edge's whole nominal capacity, on every slot whose lane has no ban."""

    parts: ClassVar[dict[str, str]] = RULE_PARTS

    def __init__(self, kernel: SupplyKernel) -> None:
        self.capacity = kernel.network.edges.capacity[kernel.network.routes.slot_edge.of]

    def __call__(self, obs: dict[str, Array]) -> dict[str, Array]:
        return {"flows": obs["path_allowed"] * self.capacity.astype(obs["stock"].dtype)}
