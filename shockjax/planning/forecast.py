"""The conditions that a planner expects: those of today, except that what usually passes soon will pass.

The figures follow the benchmark's laws of severity and duration.
"""

from __future__ import annotations

from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from shockjax.core.types import Array, Bool, Float, Int

# Sanctions and wars last for years. Each leaves one of these shares of an edge, so any other loss is a strike's.
LASTING_SHARES = (0.25, 0.4, 0.27, 0.9)
LASTING = np.indices((7, 5, 5, 9)).reshape(4, -1).T @ np.log(LASTING_SHARES)
STOPPAGE_SHARE, STOPPAGE_WEEKS, SLOWDOWN_WEEKS = 0.07, 2, 6
STORM_WEEKS, TOP_RISK = 1, 2
ENERGY_SHOCK_WEEKS = 2  # and half as long again as it has lasted
DEAD_WEEKS, RECOVERY_WEEKS = 9.5, 8.0  # of fabs and plants in a conflict


def _is_lasting(share: Float[Array, " edges"]) -> Bool[Array, " edges"]:
    distinct, which = np.unique(np.log(np.maximum(share, 1e-30)).round(7), return_inverse=True)
    return (np.abs(distinct[:, None] - LASTING).min(axis=1) < 1e-5)[which]


class Forecaster:
    """Remembers what the weeks so far have shown, so it must see each of them once."""

    def __init__(self, net: Any, recovery: bool) -> None:
        self.net, self.recovery = net, recovery
        self.capacity, self.strait_open = net.edges.capacity, np.ones(1)  # without strikes and storms
        self.shock_age, self.health, self.damage_age = np.zeros(1), np.ones(1), np.zeros(1)

    def expect(
        self, now: SimpleNamespace, demand: Float[Array, "markets ahead"], bans: Bool[Array, "weeks routes"], week: int
    ) -> SimpleNamespace:
        """Conditions for as many weeks as `bans` has, after `week` weeks played."""
        weeks, markets = len(bans), self.net.markets
        ahead = SimpleNamespace(**{name: np.repeat(row[None], weeks, axis=0) for name, row in vars(now).items()})
        ahead.banned |= bans
        ahead.demand = markets.mean * markets.season[week : week + weeks]
        ahead.demand[: demand.shape[1]] = demand.T[:weeks]
        if self.recovery:
            time = np.arange(weeks)[:, None]
            ahead.capacity, ahead.strait_open = self._edges(now, time), self._straits(now, time)
            ahead.generation = self._grids(now, time)
            fabs, plants = np.split(self._mending(now, time), [len(now.fab_capacity)], axis=1)
            ahead.fab_capacity, ahead.plant_capacity = now.fab_capacity * fabs, now.plant_capacity * plants
        return ahead

    def _edges(self, now: SimpleNamespace, time: Int[Array, "weeks 1"]) -> Float[Array, "weeks edges"]:
        share = now.capacity / np.maximum(self.net.edges.capacity, 1e-30)
        lasting, stopped = _is_lasting(share), _is_lasting(share / STOPPAGE_SHARE)
        usual = np.where(stopped, now.capacity / STOPPAGE_SHARE, np.maximum(self.capacity, now.capacity))
        self.capacity = np.where(lasting, now.capacity, usual)
        return np.where(time < np.where(stopped, STOPPAGE_WEEKS, SLOWDOWN_WEEKS), now.capacity, self.capacity)

    def _straits(self, now: SimpleNamespace, time: Int[Array, "weeks 1"]) -> Float[Array, "weeks straits"]:
        """What closes a strait altogether is a storm or, if the war risk is at its top, a war."""
        storm = (now.strait_open == 0) & (now.war_risk < TOP_RISK)
        self.strait_open = np.where(storm, self.strait_open, now.strait_open)
        return np.where(time < STORM_WEEKS, now.strait_open, self.strait_open)

    def _grids(self, now: SimpleNamespace, time: Int[Array, "weeks 1"]) -> Float[Array, "weeks grids"]:
        nominal = self.net.grids.generation
        self.shock_age = (self.shock_age + 1) * (now.generation < 0.999 * nominal)
        return np.where(time < ENERGY_SHOCK_WEEKS + self.shock_age / 2, now.generation, nominal)

    def _mending(self, now: SimpleNamespace, time: Int[Array, "weeks 1"]) -> Float[Array, "weeks sites"]:
        """The capacity of fabs and plants, as a multiple of today's."""
        self.damage_age = np.where(now.health < self.health, 0, self.damage_age + 1)
        dead = np.where(now.health > self.health, 0, np.maximum(DEAD_WEEKS - self.damage_age, 1))
        self.health = now.health
        later = 1 - (1 - now.health) * np.exp(-np.maximum(time - dead, 0) / RECOVERY_WEEKS)
        return later / np.maximum(now.health, 1e-9)
