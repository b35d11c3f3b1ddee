"""A planner that tries fuel pulses in the batched simulator. It needs JAX, so no export carries this file.

The linear program says what to send in each week of its window. The simulator then plays that window under the true
rules, once for each candidate way to pass fuel from the terminals to the grids, and the cheapest way is used.
"""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from shockjax.core.types import Array, Float, Int
from shockjax.planning.agent import Planner
from shockjax.supply.book import book_of
from shockjax.supply.conditions import Conditions
from shockjax.supply.kernel import SupplyKernel, World
from shockjax.supply.network import Network
from shockjax.supply.shipping import Orders

AS_PLANNED = -1.0
WAYS = np.array([AS_PLANNED, 0.0, 0.5, 1.5, 2.5])  # the others: the weeks of fuel to gather before a pulse
LEFT_OVER = 0.9  # fuel at the window's end is worth this share of its price in the plan


class Trials:
    """The simulator of one network, compiled for a batch of candidates. A candidate has a way for each grid."""

    def __init__(self, net: Network, energy: Any) -> None:
        self.net, self.energy, self.kernel = net, energy, SupplyKernel(net)
        self.run = jax.jit(jax.vmap(self._play, (0, None, None, None, None)))

    def _flows(self, way: Float[Array, " grids"], week: Conditions, world: World, planned: Array) -> Array:
        """A grid gets a whole week of fuel if its ration is full, or if enough has gathered to fill it; else none."""
        grids, energy, ar = self.net.grids, self.energy, self.kernel.arithmetic
        grid, below, fuel = grids.fuels.of, grids.ration_below, energy.terminal_fuel
        stock, burn = world.stock[self.net.stocks.fuel], week.generation[grid] * grids.fuel_share
        at_hand = stock.at[fuel].add(world.stock[energy.terminal_stock])
        full = ar.total(ar.real(stock < 0.99 * below), grids.fuels) == 0
        gathered = ar.total(ar.real(at_hand < below + way[grid] * burn), grids.fuels) == 0
        primed = (full & (ar.total(ar.real(at_hand < burn * (way[grid] > 0)), grids.fuels) == 0))[grid]
        wanted = jnp.where(primed | (gathered[grid] & (below > 0)), ar.positive(burn + below - stock), 0)
        slots = energy.terminal_slot
        return planned.at[slots].set(jnp.where(way[grid[fuel]] == AS_PLANNED, planned[slots], wanted[fuel]))

    def _play(
        self, way: Float[Array, " grids"], start: World, weeks: Conditions, orders: Orders, worth: Array
    ) -> tuple[Float[Array, ""], Float[Array, " slots"]]:
        """The window's cost, less the worth of the stock that is left; and the first week's flows."""

        def play_week(world: World, coming: tuple[Conditions, Orders]) -> tuple[World, tuple[Array, Array]]:
            week, planned = coming
            flows = self._flows(way, week, world, planned.flows)
            after, info = self.kernel.play_week(week, world, planned._replace(flows=flows))
            return after, (jnp.where(world.week < self.net.weeks, info["net_cost"], 0), flows)

        end, (costs, flows) = jax.lax.scan(play_week, start, (weeks, orders))
        return costs.sum() - worth @ end.stock, flows[0]


class SearchingPlanner(Planner):
    def __init__(self, config: Mapping[str, Any], net: Any, settings: Any, trials: Trials) -> None:
        super().__init__(config, net, settings)
        self.trials, self.way = trials, np.full(len(net.grids.generation), AS_PLANNED)

    def _candidates(self) -> Float[Array, "candidates grids"]:
        """The way in use, and every change to one grid's."""
        changed = np.eye(len(self.way), dtype=bool)[:, None]
        return np.vstack([self.way, *np.where(changed, WAYS[:, None], self.way)])

    def _world(self) -> World:
        held, cohorts = self.plan.held, np.arange(self.trials.net.queues.cohorts)
        book = book_of(self.trials.net.queues, held.queued[:, None] * (cohorts > 0))
        return World(np.int32(self.week), held.stock, held.backlog, held.transit, held.batches, book)

    def _worth(self, periods: Int[Array, " weeks"]) -> Float[Array, " stocks"]:
        """Of fuel at grids and terminals, if the episode goes on after these periods."""
        plan, net, worth = self.plan, self.net, np.zeros(len(self.plan.held.stock))
        if self.hint and plan.weeks > len(periods):
            price = -np.concatenate(self.hint.prices, axis=None)[plan.balance[periods[-1]]]
            for stocks in (net.stocks.fuel, net.energy.terminal_stock):
                worth[stocks] = LEFT_OVER * np.maximum(price[stocks], 0)
        return worth

    def act(self, observation: Mapping[str, Array]) -> dict[str, Array]:
        action, candidates = super().act(observation), self._candidates()
        periods = np.minimum(np.arange(self.window), self.plan.periods - 1)
        weeks = Conditions(*(getattr(self.plan.week, name)[periods] for name in Conditions._fields))
        planned = [self.orders(period) for period in periods]
        orders = Orders(*(np.stack([week[name] for week in planned]) for name in Orders._fields))
        inputs = self.trials.kernel.arithmetic.put((candidates, self._world(), weeks, orders, self._worth(periods)))
        costs, flows = self.trials.run(*inputs)
        best, slots = int(np.argmin(costs)), self.net.energy.terminal_slot
        self.way, action["flows"][slots] = candidates[best], np.asarray(flows)[best, slots]
        return action
