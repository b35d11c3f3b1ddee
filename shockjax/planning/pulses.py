"""Plans that obey the grids: base load comes first, and fuel that is at a grid gets burnt.

So a grid's fabs run only in a week in which it sheds nothing, and scarce fuel must wait at the terminal until there is
enough for a whole week. A grid is `on` in such a week. The program holds the convex hull of on and off, and
`Schedule` rounds its first weeks.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from .window import LAST_USEFUL_START, Window

if TYPE_CHECKING:
    from shockjax.core.types import Array, Bool, Float

    from ..core.linear import Solver
    from ..supply.plan import Held

INSISTENCE = 3.0  # the fine for a week that was to be on, in weeks of the fabs' power; it triples with each week nearer
WORTH_A_WEEK = 0.1  # of a fab's capacity
BUSY, BUSY_WEEKS = 0.85, 12  # a fab that uses this much of its capacity while its grid is on, over so many weeks
WAFER_WEEKS, WAFER_REWARD = 3.0, 50.0  # a busy fab's reserve, and the dollars that a wafer in it earns in a week
WHOLE, NOTHING = 0.999, 1e-3
PER_MILLE = 1000.0
GRID_HOLDING, WAFER_HOLDING = 100.0, 20.0  # dollars a week, for what a node would use up by itself
PLANT_HOLDING, QUEUE_HOLDING = 0.5, 0.01  # a week, of their worth, for raw chips at a plant and containers at a strait
SOUND = 0.9  # a plant with this much of its capacity packages all that it gets


class PulsedWindow(Window):
    def __init__(self, net: Any, week: Any, held: Held, weeks: int, settings: Any, busy: Bool[Array, " fabs"]) -> None:
        super().__init__(net, week, held, weeks, settings)
        program, grids = self.program, net.grids
        self.spare = np.maximum(week.generation - grids.base_load, 0)
        self.on = program.columns(0, self._most_weeks_on() * (week.generation >= grids.base_load))
        self._keep_nothing_idle()
        self._serve_base_load_first()
        self._burn_what_is_there()
        self._reserve_wafers(busy)

        # A week can be asked to be on. If there is no way, the program pays a fine and stays feasible.
        nearness = 1 + np.maximum(settings.whole_weeks - 1 - self.time, 0)
        fine = INSISTENCE**nearness * grids.shed_price * np.maximum(grids.generation - grids.base_load, 1)
        self.asked, rows = program.columns(0 * fine, 0), program.rows(0 * fine, np.inf)
        program.add(rows, self.on)
        program.add(rows, program.columns(fine, 1.0))
        program.add(rows, self.asked, -1)

    def _most_weeks_on(self) -> Float[Array, "periods grids"]:
        """Fuel without a terminal cannot be gathered. Once it runs short at the fullest supply, its grid stays off."""
        net, places, grid = self.net, self.places, self.net.grids.fuels.of
        coming = np.vstack([self.given, np.zeros(places.size)])
        arrival = self._arrival(self.time + net.routes.belt.leads[places.used])
        np.add.at(coming, (arrival, places.head[places.used]), self.program.upper[self.sent])
        most, stock = self.span * np.ones_like(self.spare), np.zeros(len(grid))
        for period, span in enumerate(self.span[:, 0]):
            stock = stock + coming[period, net.stocks.fuel]
            needed = span * np.maximum(self.burnable[period] - self.spare[period, grid], 0)
            weeks = np.floor(np.divide(span * stock, needed, out=np.full(len(grid), span, float), where=needed > 0))
            np.minimum.at(most[period], grid, np.where(net.energy.by_tanker, span, weeks))
            stock = np.maximum(stock - needed, 0)
        return most

    def _keep_nothing_idle(self) -> None:
        """Grids, fabs, plants and straits pass on all that they can, so the plan must not use them as stores."""
        net, cost, single = self.net, self.program.cost, self.single
        stocks, cargo = net.stocks, net.cargo
        sound = (self.week.plant_capacity >= SOUND * net.lines.plant_capacity)[:, net.lines.plants.of]
        cost[self.level[:, stocks.fuel]] += GRID_HOLDING * single * net.energy.by_tanker
        cost[self.level[:, stocks.wafers]] += WAFER_HOLDING * single
        cost[self.level[:, stocks.chips]] += PLANT_HOLDING * single * sound * cargo.worth[stocks.chips]
        cost[self.level[:, cargo.containers]] += QUEUE_HOLDING * single * cargo.worth[cargo.containers]

    def _serve_base_load_first(self) -> None:
        """While a grid is on, its fabs and the fuel that it lacks share what it can make beyond the base load."""
        program, lines, grid = self.program, self.net.lines, self.net.grids.fuels.of
        started, fab_grid = self.started[:, lines.powered], lines.powered_grid.of
        running = program.at_most(0 * self.draw)
        program.add(running, started, PER_MILLE / self.pace[:, lines.powered])
        program.add(running, self.on[:, fab_grid], -PER_MILLE)
        lacking, fuelled = program.columns(0 * self.burnable), program.at_most(0 * self.burnable)
        program.add(fuelled, self.on[:, grid], self.burnable)
        program.add(fuelled, self.burnt, -1)
        program.add(fuelled, lacking, -1)
        shared = program.at_most(0 * self.spare)
        program.add(shared[:, grid], lacking)
        program.add(shared[:, fab_grid], started, self.draw)
        program.add(shared, self.on, -self.spare)

    def _unsupplied(self) -> Float[Array, "periods+1 fuels"]:
        """The stock with which each week would open if no more fuel came."""
        below, opening = self.net.grids.ration_below, [self.held.stock[self.net.stocks.fuel]]
        for burnable in self.burnable:
            ration = np.divide(opening[-1], below, out=np.ones_like(below), where=opening[-1] < below)
            opening.append(np.maximum(opening[-1] - ration * burnable, 0))
        return np.array(opening)

    def _burn_what_is_there(self) -> None:
        """While a grid is off it burns all that it may, and gets no more than it needs to come on."""
        program, stocks, grids, single = self.program, self.net.stocks, self.net.grids, self.single
        level, storage, below = self.level[:, stocks.fuel], stocks.storage[stocks.fuel], grids.ration_below
        on, spare, opening = self.on[:, grids.fuels.of], self.spare[:, grids.fuels.of], self._unsupplied()
        least = -np.diff(opening, axis=0)
        rows = program.rows(least * single, np.inf)
        program.add(rows, self.burnt)
        program.add(rows, on, spare)

        # Each further unit of a rationed fuel in the opening stock raises the burn.
        rationed, later = np.flatnonzero(below), self.time > 0
        slope = self.burnable[:, rationed] / below[rationed]
        floor = least[:, rationed] - slope * opening[:-1, rationed]
        rows = program.rows(np.where(single, floor * later, -np.inf), np.inf)
        program.add(rows, self.burnt[:, rationed])
        program.add(rows[1:], level[:-1, rationed], -slope[1:])
        program.add(rows, on[:, rationed], spare[:, rationed] + slope * (storage - below)[rationed] * later)
        if single[1:2].any():  # to be on next week takes a delivery, from which this week burns its whole ration
            program.add(rows[0], on[1, rationed], -slope[0] * np.minimum(opening[0], below)[rationed])

        others = np.flatnonzero((below == 0) & self.net.energy.by_tanker)
        rows = program.at_most(np.where(single, opening[1:, others], np.inf))
        program.add(rows, level[:, others])
        program.add(rows, on[:, others], -storage[others])

    def _reserve_wafers(self, busy: Bool[Array, " fabs"]) -> None:
        """A fab starts all that it can, so only a busy one keeps a reserve."""
        most = busy * self.week.fab_capacity * np.clip(self.weeks_after - LAST_USEFUL_START, 0, WAFER_WEEKS)
        rows = self.program.at_most(0 * most)
        self.program.add(rows, self.level[:, self.net.stocks.wafers], -1)
        self._reward(rows, WAFER_REWARD, most)

    def busy(self, values: Float[Array, " columns"]) -> Bool[Array, " fabs"]:
        lines, near = self.net.lines, slice(1, min(BUSY_WEEKS + 1, self.periods - 1))
        on = np.pad(values[self.on[near]], ((0, 0), (0, 1)), constant_values=1)[:, lines.fab_grid]
        used = (values[self.started[near]] / np.maximum(self.pace[near], 1))[:, : len(lines.fab_grid)]
        return used.sum(axis=0) > BUSY * on.sum(axis=0) + NOTHING

    def wanted_on(self, values: Float[Array, " columns"], week: int) -> Bool[Array, " grids"]:
        """The grids that this solution uses for fabs, or that shed nothing anyway."""
        lines = self.net.lines
        busy = (values[self.started[week]] > WORTH_A_WEEK * self.pace[week])[lines.powered]
        used = np.bincount(lines.powered_grid.of, busy, lines.powered_grid.size) > 0
        return used | (values[self.shed[week]] < NOTHING)


class Schedule:
    """Which grids are on in each of the next weeks. A week is settled when it comes into view, and then kept."""

    def __init__(self, plan: PulsedWindow, solver: Solver, earlier: list[Bool[Array, " grids"]]) -> None:
        self.plan, self.solver = plan, solver
        self.weeks: list[Bool[Array, " grids"]] = []
        for on in earlier:
            self._add(on)

    def _add(self, on: Bool[Array, " grids"]) -> None:
        self.weeks.append(on)
        self._impose(len(self.weeks) - 1)

    def _impose(self, week: int) -> None:
        plan, on = self.plan, self.weeks[week]
        self.solver.limit(plan.on[week], 0, plan.program.upper[plan.on[week]] * on)
        self.solver.limit(plan.asked[week], on, on)

    def settle(self) -> Float[Array, " columns"]:
        """Solve until the first weeks are whole. A grid's first week that cannot be on is turned off."""
        plan, values = self.plan, self.solver.solve()
        singles = int(plan.single.sum())
        while True:
            reached = values[plan.on[: len(self.weeks)]]
            failed = np.array(self.weeks, bool).reshape(reached.shape) & (reached < WHOLE)
            first = failed & (failed.cumsum(axis=0) == 1)
            for week in np.flatnonzero(first.any(axis=1)).tolist():
                self.weeks[week] = self.weeks[week] & ~first[week]
                self._impose(week)
            if not failed.any():
                if len(self.weeks) >= min(plan.settings.whole_weeks, singles):
                    break
                self._add(plan.wanted_on(values, len(self.weeks)))
            values = self.solver.solve()
        if len(self.weeks) < singles:
            self.weeks.append(plan.wanted_on(values, len(self.weeks)))
        return values
