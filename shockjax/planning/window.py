"""The clairvoyant's linear program over the coming weeks, made fit for a future that is only expected."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ..supply.plan import Held, Plan

if TYPE_CHECKING:
    from shockjax.core.types import Array

TIE_BREAK = 1.0  # dollars a unit, at most
SPARE_CHIP_WEEKS = 3.5
UNPACKAGED = 0.7  # of the reward for a spare chip, while it waits at its fab
LAST_USEFUL_RELEASE = 3  # weeks before the end, of fuel at a strait
LAST_USEFUL_START = 13  # weeks before the end; later wafers reach no market


class Window(Plan):
    """The last period stands for the rest of the episode, which gives a value to what the single weeks leave.

    A plan for one future keeps nothing in hand against another. So reserves of fuel and chips earn a weekly reward,
    as a share of what their lack would cost.
    """

    def __init__(self, net: Any, week: Any, held: Held, weeks: int, settings: Any) -> None:
        super().__init__(net, net.places, week, held, weeks)
        self.settings, self.single, self.weeks_after = settings, self.span == 1, weeks - 1 - self.time
        cost, played = self.program.cost, net.weeks - weeks
        for columns in (self.shed, self.unmet):
            cost[columns] *= (1 - settings.impatience) ** (played + self.time)
        # Ties that fall the same way every week leave the solver less to do.
        for seed, columns in enumerate((self.sent, self.level)):
            noise = np.random.default_rng(seed).random((net.weeks, columns.shape[1]))
            cost[columns] += TIE_BREAK * noise[played : played + self.periods]
        self._reserve_chips()
        self._reserve_fuel()
        self._reserve_on_the_way()

    def _reward(self, rows: Array, price: Array, most: Array) -> None:
        self.program.add(rows, self.program.columns(-price * self.single, most))

    def _reserve_chips(self) -> None:
        settings, demand, penalty = self.settings, self.week.demand, self.net.markets.penalty
        rows = self.program.at_most(0 * demand)
        self.program.add(rows, self.level[:, self.net.stocks.markets], -1)
        self._reward(rows, settings.cover_reward * penalty, settings.cover_weeks * demand * (self.weeks_after > 0))
        spare = demand * np.clip(self.weeks_after - 1, 0, SPARE_CHIP_WEEKS)
        self._reward(rows, settings.reserve_reward * penalty, spare)

    def _reserve_fuel(self) -> None:
        """Fuel counts at a grid or its terminal. Fuel without a terminal comes slowly, so all that is needed counts."""
        settings, grids, energy = self.settings, self.net.grids, self.net.energy
        rows, price = self.program.at_most(0 * self.burnable), grids.shed_price[grids.fuels.of]
        self.program.add(rows, self.level[:, self.net.stocks.fuel], -1)
        self.program.add(rows[:, energy.terminal_fuel], self.level[:, energy.terminal_stock], -1)
        weeks = np.minimum(self.weeks_after, np.where(energy.by_tanker, settings.reserve_weeks, self.weeks))
        self._reward(rows, settings.reserve_reward * price, weeks * self.burnable)
        needed = (settings.pulse_reserve_weeks * self.burnable + grids.ration_below) * energy.by_tanker
        self._reward(
            rows,
            settings.pulse_reserve_reward * price * energy.leverage,
            needed * (self.weeks_after >= LAST_USEFUL_START),
        )

    def _reserve_on_the_way(self) -> None:
        """Goods that wait before a narrow edge can use it as soon as it widens, and outlast a loss upstream."""
        settings, lines, cargo = self.settings, self.net.lines, self.net.cargo
        made, saleable = lines.products.of, self.single & (self.weeks_after > self.places.to_market)
        worth = cargo.worth[made] * np.where(np.arange(len(made)) < len(lines.fab_capacity), UNPACKAGED, 1)
        self.program.cost[self.level[:, made]] -= settings.spare_reward * worth * saleable
        if settings.strait_reward:
            rows = self.program.at_most(0 * self.level[:, cargo.tankers])
            self.program.add(rows, self.level[:, cargo.tankers], -1)
            weeks = np.clip(self.weeks_after - LAST_USEFUL_RELEASE, 0, settings.strait_weeks)
            self._reward(rows, settings.strait_reward * cargo.worth[cargo.tankers], weeks * cargo.tanker_exits)
