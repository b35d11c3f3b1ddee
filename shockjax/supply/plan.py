"""The supply network as a linear program, for the clairvoyant plan and for planners.

Exported planners carry this file, so at run time it imports only NumPy and, relatively, the solver. `net` is a
network, or any object with its tables.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..core.linear import Program

if TYPE_CHECKING:
    from shockjax.core.types import Array, Float, Int


class Held(NamedTuple):
    """What there is when a plan begins."""

    stock: Float[Array, " stocks"]
    backlog: Float[Array, " markets"]
    transit: Float[Array, " route_cells"]
    batches: Float[Array, " line_cells"]
    queued: Float[Array, " queues"]


class Plan:
    """Blocks of columns and rows are (periods, items). A place is a stock or a queue.

    `week` has the conditions of each period. If more `weeks` are left than it has rows, the last period stands for
    all the rest: its limits are multiplied, and whatever is on its way in it arrives at once.
    """

    def __init__(self, net: Any, places: Any, week: Any, held: Held, weeks: int) -> None:
        self.net, self.places, self.week, self.held, self.weeks = net, places, week, held, weeks
        self.program, self.periods, self.stocks = Program(), len(week.demand), len(held.stock)
        self.time = np.arange(self.periods)[:, None]
        self.span = np.diff(self.time, axis=0, append=weeks)
        self._hold()
        self._ship()
        self._produce()
        self._power()
        self._sell()

    def _arrival(self, week: Int[Array, " *any"]) -> Int[Array, " *any"]:
        """The period of a week; one more than there are, if the episode is over by then."""
        return np.where(week < self.weeks, np.minimum(week, self.periods - 1), self.periods)

    def _useful(self, lead: Array) -> Float[Array, "periods items"]:
        """The weeks of each period. In a long one, only those count that leave time for this lead."""
        return np.where(self.span > 1, np.maximum(self.span - lead, 0), 1)

    def _hold(self) -> None:
        net, held, queue_place, size = self.net, self.held, self.places.of_queue, self.places.size
        stocks, queues, routes, lines = net.stocks, net.queues, net.routes, net.lines
        holding, self.salvage = np.zeros((self.periods, size)), np.zeros(size)
        holding[:, : self.stocks], self.salvage[: self.stocks] = stocks.holding, stocks.salvage
        holding[:, queue_place] = queues.holding[self.week.war_risk[:, queues.strait], np.arange(len(queue_place))]
        self.salvage[queue_place] = queues.salvage
        holding *= self.span
        holding[-1] -= self.salvage
        storage = np.pad(stocks.storage, (0, size - self.stocks), constant_values=np.inf)
        self.level = self.program.columns(holding, storage)

        # What is there at the start turns up by itself; the extra last period collects what comes too late.
        given = np.zeros((self.periods + 1, size))
        given[0, : self.stocks] = held.stock
        np.add.at(given[0], queue_place, held.queued)
        cargo, batch = routes.belt.cells.of, lines.belt.cells.of
        np.add.at(given, (self._arrival(routes.belt.wait), self.places.head[cargo]), held.transit)
        late = lines.belt.wait >= self.weeks
        batches = held.batches * self._survival(lines.belt.wait - lines.belt.leads[batch], batch)
        np.add.at(given, (self._arrival(lines.belt.wait[~late]), lines.products.of[batch[~late]]), batches[~late])
        self.credit = given[-1] @ self.salvage + batches[late] @ stocks.salvage[lines.inputs][batch[late]]

        self.given = given[:-1]
        self.balance = self.program.equal(self.given)
        self.program.add(self.balance, self.level)
        self.program.add(self.balance[1:], self.level[:-1], -1)

    def _survival(self, started: Int[Array, " *batches"], line: Int[Array, " *batches"]) -> Float[Array, " *batches"]:
        """The share of a batch that outlasts its fragile weeks."""
        lines, periods = self.net.lines, self.periods
        weekly = np.ones((periods + 1, len(lines.fragile_weeks)))
        weekly[:-1, : len(lines.fab_capacity)] = self.week.fab_survival
        share = np.ones(np.broadcast_shapes(started.shape, line.shape))
        for age in range(1, lines.fragile_weeks.max(initial=0) + 1):
            share *= np.where(age <= lines.fragile_weeks[line], weekly[np.clip(started + age, -1, periods), line], 1)
        return share

    def _deliver(self, columns: Array, place: Array, lead: Array, amount: Array = 1.0) -> None:
        """Columns add to their places some weeks later, if that is within the episode."""
        arrival = self._arrival(self.time + lead)
        start, item = np.nonzero(arrival < self.periods)
        weight = np.broadcast_to(amount, columns.shape)[start, item]
        self.program.add(self.balance[arrival[start, item], place[item]], columns[start, item], -weight)

    def _within_opening_stock(self, stock: Array, factor: Array) -> Int[Array, "periods stocks"]:
        """Rows that hold whatever is added to them to a multiple of the stock with which a single week opens."""
        factor = np.broadcast_to(factor, (self.periods, len(stock)))
        rows = self.program.at_most(np.where(self.span > 1, np.inf, factor * self.held.stock[stock] * (self.time == 0)))
        self.program.add(rows[1:], self.level[:-1, stock], -factor[1:])
        return rows

    def _ship(self) -> None:
        week, program, places, routes, queues = self.week, self.program, self.places, self.net.routes, self.net.queues
        used = places.used
        edge, trade, tail, head, lead = (
            table[used] for table in (routes.edge, routes.trade, places.tail, places.head, routes.belt.leads)
        )
        premium = routes.war_premium[np.pad(week.war_risk, ((0, 0), (0, 1)))[:, routes.strait[used]], used]
        late = self.time + lead >= self.weeks
        price = week.freight[:, edge] + week.tariff[:, trade] + premium - self.salvage[head] * late
        room = np.where(week.banned[:, used], 0, week.capacity[:, edge] * self._useful(lead))
        self.sent = sent = program.columns(price, room)
        program.add(self.balance[:, tail], sent)
        self._deliver(sent, head, lead)

        shares = np.bincount(edge)[edge] > 1
        shared, which = np.unique(edge[shares], return_inverse=True)
        program.add(program.at_most(week.capacity[:, shared] * self.span)[:, which], sent[:, shares])
        from_stock = tail < self.stocks
        senders, which = np.unique(tail[from_stock], return_inverse=True)
        program.add(self._within_opening_stock(senders, 1.0)[:, which], sent[:, from_stock])
        gate = queues.gates.of[np.searchsorted(queues.exit_edge, edge[~from_stock])]
        gates = program.at_most(week.strait_open[:, queues.gate_strait] * queues.throughput * self.span)
        program.add(gates[:, gate], sent[:, ~from_stock])
        extra = np.zeros(len(routes.edge))
        extra[routes.detours] = routes.detour_weeks
        program.add(program.at_most(routes.spare_fleet * self.span)[:, routes.fleet[used]], sent, extra[used])

    def _produce(self) -> None:
        week, program, stocks, lines = self.week, self.program, self.net.stocks, self.net.lines
        fabs, leads = len(lines.fab_capacity), lines.belt.leads
        program.add(self.balance[:, stocks.supply], program.columns(0, week.supply * self.span), -1)
        others = slice(stocks.supply.stop, self.stocks)
        self.disposed = program.columns(stocks.disposal[others] + 0 * self.time)
        program.add(self.balance[:, others], self.disposed)

        # A fab that draws next to no wafers still draws its power; counting in shares of capacity keeps both finite.
        unit = np.pad(np.minimum(week.fab_capacity, 1), ((0, 0), (0, len(leads) - fabs)), constant_values=1)
        self.pace = np.hstack([np.maximum(week.fab_capacity, 1), week.plant_capacity[:, lines.plants.of]])
        good = unit * self._survival(self.time, np.arange(len(leads)))
        unfinished = stocks.salvage[lines.inputs] * (self.time + leads >= self.weeks)
        self.started = program.columns(-good * unfinished, self.pace * self._useful(leads + self.places.to_market))
        program.add(self.balance[:, lines.inputs], self.started, unit)
        self._deliver(self.started, lines.products.of, leads, good)
        program.add(program.at_most(week.plant_capacity * self.span)[:, lines.plants.of], self.started[:, fabs:])

    def _power(self) -> None:
        week, program, stocks, lines, grids = self.week, self.program, self.net.stocks, self.net.lines, self.net.grids
        self.burnable = week.generation[:, grids.fuels.of] * grids.fuel_share
        self.burnt = program.columns(0, self.burnable * self.span)
        program.add(self.balance[:, stocks.fuel], self.burnt)
        rationed = np.flatnonzero(grids.ration_below)
        factor = self.burnable[:, rationed] / grids.ration_below[rationed]
        program.add(self._within_opening_stock(stocks.fuel.start + rationed, factor), self.burnt[:, rationed])
        power = program.at_most((week.generation * grids.unfuelled_share - grids.base_load) * self.span)
        self.shed = program.columns(grids.shed_price + 0 * self.time, grids.base_load * self.span)
        program.add(power[:, grids.fuels.of], self.burnt, -1)
        program.add(power, self.shed, -1)
        self.draw = week.fab_power[:, lines.powered] / self.pace[:, lines.powered]
        program.add(power[:, lines.powered_grid.of], self.started[:, lines.powered], self.draw)

    def _sell(self) -> None:
        program, markets = self.program, self.net.markets
        demand = self.week.demand * self.span + self.held.backlog * (self.time == 0)
        served, self.unmet = program.columns(0 * demand), program.columns(markets.penalty + 0 * demand)
        program.add(self.balance[:, self.net.stocks.markets], served)
        wanted = program.equal(demand)
        program.add(wanted, served)
        program.add(wanted, self.unmet)
        program.add(wanted[1:, markets.backlogs], self.unmet[:-1, markets.backlogs], -1)
