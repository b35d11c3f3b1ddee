"""The clairvoyant plan, which scores 1: the cheapest way through an episode for a planner who knows all of it.

It is a relaxation. The planner also chooses what fabs start, whom grids serve and what leaves a strait, so no agent
can cost less, and its plan cannot be replayed.
"""

import numpy as np

from shockjax.core.linear import Program
from shockjax.core.types import Array, Float, Int
from shockjax.supply.conditions import Conditions
from shockjax.supply.network import Network
from shockjax.supply.sites import grouped, ints, numbered

METHODS = ("simplex", "ipm")


class _Plan:
    """Blocks of columns and rows are (weeks, items). A place is a stock or a queue."""

    def __init__(self, net: Network, week: Conditions, start_stock: Float[Array, " stocks"]) -> None:
        self.net, self.week, self.program = net, week, Program()
        stocks, queues, routes, lines = net.stocks, net.queues, net.routes, net.lines
        self.stocks, self.time = len(stocks.names), np.arange(net.weeks)[:, None]

        # Overrides let tanker cargo change lanes at a strait, so its lanes share one place there.
        def place(node: str, good: str, lane: str | None) -> tuple[str | None, ...]:
            if node not in net.graph.straits:
                return node, good
            return node, good, None if net.graph.goods[good].override else lane

        queued = [place(*queue) for queue in queues.names]
        places = numbered([*stocks.names, *queued])
        queue_place = grouped(queued, places).of
        edges = [net.graph.edges[route.edge] for route in routes.names]
        self.tail = ints(places.get(place(e.tail, *r[1:]), -1) for e, r in zip(edges, routes.names, strict=True))
        self.head = ints(places[place(e.head, *r[1:])] for e, r in zip(edges, routes.names, strict=True))

        holding, self.salvage = np.zeros((net.weeks, len(places))), np.zeros(len(places))
        holding[:, : self.stocks], self.salvage[: self.stocks] = stocks.holding, stocks.salvage
        holding[:, queue_place] = queues.holding[week.war_risk[:, queues.strait], np.arange(len(queued))]
        self.salvage[queue_place] = queues.salvage
        holding[-1] -= self.salvage
        storage = np.pad(stocks.storage, (0, len(places) - self.stocks), constant_values=np.inf)
        self.level = self.program.columns(holding, storage)

        # What is there at the start turns up by itself; the extra last week collects what comes too late.
        given = np.zeros((net.weeks + 1, len(places)))
        given[0, : self.stocks] = self.start_stock = start_stock
        np.add.at(given[0], queue_place, net.start_book[:, -1])
        cargo, batch = routes.belt.cells.of, lines.belt.cells.of
        np.add.at(given, (np.minimum(routes.belt.wait, net.weeks), self.head[cargo]), net.start_transit)
        late = lines.belt.wait >= net.weeks
        batches = net.start_batches * self._survival(lines.belt.wait - lines.belt.leads[batch], batch)
        np.add.at(given, (lines.belt.wait[~late], lines.products.of[batch[~late]]), batches[~late])
        self.credit = given[-1] @ self.salvage + batches[late] @ stocks.salvage[lines.inputs][batch[late]]

        self.balance = self.program.equal(given[:-1])
        self.program.add(self.balance, self.level)
        self.program.add(self.balance[1:], self.level[:-1], -1)

    def _survival(self, started: Int[Array, " *batches"], line: Int[Array, " *batches"]) -> Float[Array, " *batches"]:
        """The share of a batch that outlasts its fragile weeks."""
        lines, weeks = self.net.lines, self.net.weeks
        weekly = np.ones((weeks + 1, len(lines.names)))
        weekly[:-1, : len(lines.fab_names)] = self.week.fab_survival
        share = np.ones(np.broadcast_shapes(started.shape, line.shape))
        for age in range(1, lines.fragile_weeks.max(initial=0) + 1):
            share *= np.where(age <= lines.fragile_weeks[line], weekly[np.clip(started + age, -1, weeks), line], 1)
        return share

    def _deliver(self, columns: Array, place: Array, lead: Array, amount: Array = 1.0) -> None:
        """Columns add to their places some weeks later, if that is within the episode."""
        start, item = np.nonzero(self.time + lead < self.net.weeks)
        weight = np.broadcast_to(amount, columns.shape)[start, item]
        self.program.add(self.balance[start + lead[item], place[item]], columns[start, item], -weight)

    def _within_opening_stock(self, stock: Array, factor: Array) -> Int[Array, "weeks stocks"]:
        """Rows that hold whatever is added to them to a multiple of the stock with which the week opens."""
        factor = np.broadcast_to(factor, (self.net.weeks, len(stock)))
        rows = self.program.at_most(factor * self.start_stock[stock] * (self.time == 0))
        self.program.add(rows[1:], self.level[:-1, stock], -factor[1:])
        return rows

    def ship(self) -> None:
        net, week, program, routes, queues = self.net, self.week, self.program, self.net.routes, self.net.queues
        usable = np.union1d(np.arange(routes.onward.stop), net.overrides.route.of)
        usable = usable[self.tail[usable] >= 0]
        alike = np.stack([routes.trade, self.tail, self.head], axis=1)[usable]
        used = np.sort(usable[np.unique(alike, axis=0, return_index=True)[1]])
        edge, trade, tail, head, lead = (
            t[used] for t in (routes.edge, routes.trade, self.tail, self.head, routes.belt.leads)
        )

        premium = routes.war_premium[np.pad(week.war_risk, ((0, 0), (0, 1)))[:, routes.strait[used]], used]
        price = (
            week.freight[:, edge]
            + week.tariff[:, trade]
            + premium
            - self.salvage[head] * (self.time + lead >= net.weeks)
        )
        sent = program.columns(price, np.where(week.banned[:, used], 0, week.capacity[:, edge]))
        program.add(self.balance[:, tail], sent)
        self._deliver(sent, head, lead)
        program.add(program.at_most(week.capacity)[:, edge], sent)

        from_stock = tail < self.stocks
        program.add(self._within_opening_stock(np.arange(self.stocks), 1.0)[:, tail[from_stock]], sent[:, from_stock])
        gate = queues.gates.of[np.searchsorted(queues.exit_edge, edge[~from_stock])]
        gates = program.at_most(week.strait_open[:, queues.gate_strait] * queues.throughput)
        program.add(gates[:, gate], sent[:, ~from_stock])
        extra = np.zeros(len(routes.names))
        extra[routes.detours] = routes.detour_weeks
        program.add(program.at_most(routes.spare_fleet + 0 * self.time)[:, routes.fleet[used]], sent, extra[used])

    def produce(self) -> None:
        net, week, program = self.net, self.week, self.program
        stocks, lines, grids, fabs = net.stocks, net.lines, net.grids, len(net.lines.fab_names)
        program.add(self.balance[:, stocks.supply], program.columns(0, week.supply), -1)
        others = slice(stocks.supply.stop, self.stocks)
        program.add(self.balance[:, others], program.columns(stocks.disposal[others] + 0 * self.time))

        # A fab that draws next to no wafers still draws its power; counting in shares of capacity keeps both finite.
        unit = np.pad(np.minimum(week.fab_capacity, 1), ((0, 0), (0, len(lines.names) - fabs)), constant_values=1)
        span = np.maximum(week.fab_capacity, 1)
        good = unit * self._survival(self.time, np.arange(len(lines.names)))
        unfinished = stocks.salvage[lines.inputs] * (self.time + lines.belt.leads >= net.weeks)
        started = program.columns(-good * unfinished, np.hstack([span, week.plant_capacity[:, lines.plants.of]]))
        program.add(self.balance[:, lines.inputs], started, unit)
        self._deliver(started, lines.products.of, lines.belt.leads, good)
        program.add(program.at_most(week.plant_capacity)[:, lines.plants.of], started[:, fabs:])

        burnable = week.generation[:, grids.fuels.of] * grids.fuel_share
        burnt = program.columns(0, burnable)
        program.add(self.balance[:, stocks.fuel], burnt)
        rationed = np.flatnonzero(grids.ration_below)
        rations = self._within_opening_stock(
            stocks.fuel.start + rationed, burnable[:, rationed] / grids.ration_below[rationed]
        )
        program.add(rations, burnt[:, rationed])
        power = program.at_most(week.generation * grids.unfuelled_share - grids.base_load)
        program.add(power[:, grids.fuels.of], burnt, -1)
        program.add(power, program.columns(grids.shed_price + 0 * self.time, grids.base_load), -1)
        program.add(
            power[:, lines.powered_grid.of], started[:, lines.powered], (week.fab_power / span)[:, lines.powered]
        )

    def sell(self) -> None:
        program, markets, demand = self.program, self.net.markets, self.week.demand
        served, unmet = program.columns(0 * demand), program.columns(markets.penalty + 0 * demand)
        program.add(self.balance[:, self.net.stocks.markets], served)
        wanted = program.equal(demand)
        program.add(wanted, served)
        program.add(wanted, unmet)
        program.add(wanted[1:, markets.backlogs], unmet[:-1, markets.backlogs], -1)


def clairvoyant_cents(net: Network, conditions: Conditions, start_stock: Float[Array, " stocks"]) -> int:
    """The least cost of one episode, from its conditions in NumPy float64."""
    plan = _Plan(net, conditions, start_stock)
    plan.ship()
    plan.produce()
    plan.sell()
    return round(100 * (plan.program.solve("the clairvoyant plan", METHODS).cost - plan.credit))
