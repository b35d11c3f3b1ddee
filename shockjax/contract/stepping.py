"""The exact week for a caller on the host: one vector in, one vector out."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from shockjax.core.packing import Packing
from shockjax.core.trees import take
from shockjax.core.types import Array, Float, Int
from shockjax.supply.book import book_of, table_of
from shockjax.supply.conditions import Conditions
from shockjax.supply.kernel import SupplyKernel, World
from shockjax.supply.network import Network
from shockjax.supply.scenario import Scenario
from shockjax.supply.shipping import Orders, screen


def _reported(kernel: SupplyKernel, world: World) -> dict[str, Array]:
    return world._asdict() | {"book": table_of(kernel.arithmetic, kernel.network.queues, world.book, world.week)}


class Stepper:
    """A `report` is the world after a week, followed by what happened in it; NaN stands for nothing to report.

    `example` is any scenario of the network. Every method also takes a batch along one leading axis.
    """

    def __init__(self, net: Network, example: Scenario, backend: str) -> None:
        self.kernel, self.host_kernel = (SupplyKernel(net, name, exact=True) for name in (backend, "numpy"))
        world = _reported(self.host_kernel, self.host_kernel.start(example))
        slots, markets, grids = (
            np.full(len(names), np.nan) for names in (net.slots, net.markets.names, net.grids.names)
        )
        self.nothing_yet = dict(
            requested=slots, executed=slots, demand=markets, served=markets, lost=markets, shed=grids
        )
        self.nothing_yet["costs"] = np.full(8, np.nan)
        self.world, self.report = Packing(world), Packing(world | self.nothing_yet)
        self.conditions = Packing(take(example.conditions, 0)._asdict())
        sizes = (len(net.slots), len(net.overrides.names), net.overrides.cargo.size)
        self.orders = Packing(dict(zip(Orders._fields, map(np.zeros, sizes), strict=True)))

    def start(self, scenario: Scenario) -> tuple[Float[Array, " report"], Float[Array, "weeks conditions"]]:
        report = self.report.pack(_reported(self.host_kernel, self.host_kernel.start(scenario)) | self.nothing_yet)
        return report, self.conditions.pack(scenario.conditions._asdict(), (self.kernel.horizon,))

    def world_of(self, report: Float[Array, "... report"]) -> World:
        parts = self.world.unpack(report)
        return World(**parts | {"book": book_of(self.kernel.network.queues, parts["book"])})

    def _week(self, packed: Float[Array, " inputs"]) -> tuple[Float[Array, " report"], Int[Array, " 3"]]:
        ar, net = self.kernel.arithmetic, self.kernel.network
        xp, rest = ar.xp, packed[self.report.size :]
        week, asked = Conditions(**self.conditions.unpack(rest)), rest[self.conditions.size :]
        orders = Orders(asked) if len(asked) == len(net.slots) else Orders(**self.orders.unpack(asked))
        after, info = self.kernel.play_week(week, self.world_of(packed), orders)
        sent = xp.logical_and(*screen(ar, orders.flows, week.banned[net.routes.slots]))
        happened = {
            "requested": xp.where(sent, orders.flows, np.nan),
            "executed": xp.where(sent, info["sent"], np.nan),
            "demand": week.demand,
            "lost": xp.where(net.markets.backlogs, 0, info["unmet"]),
        }
        tally = xp.stack([info["reward_cents"], info["salvage_cents"], info["invalid"]])
        return self.report.pack(info | _reported(self.kernel, after) | happened, xp=xp), tally

    def _week_in_a_loop(self, packed: Float[Array, " inputs"]) -> tuple[Float[Array, " report"], Int[Array, " 3"]]:
        """The same as a loop of one turn, whose many tiny operations XLA runs in half the time.

        The inputs pass through the loop's state, or XLA would move part of the work out again.
        """
        jax, week = self.kernel.arithmetic.jax, self.report.places["week"].start

        def turn(now: tuple[Array, Array]) -> tuple[Array, Array]:
            report, tally = self._week(now[0])
            return now[0].at[: len(report)].set(report), tally

        after, tally = jax.lax.while_loop(
            lambda now: now[0][week] == packed[week], turn, (packed, np.zeros(3, np.int64))
        )
        return after[: self.report.size], tally

    @cached_property
    def _one(self) -> Callable[[Array], tuple[Array, Array]]:
        ar = self.kernel.arithmetic
        return ar.compile(self._week_in_a_loop) if ar.jax else self._week

    @cached_property
    def _many(self) -> Callable[[Array], tuple[Array, ...]]:
        if jax := self.kernel.arithmetic.jax:
            return self.kernel.arithmetic.compile(jax.vmap(self._week))
        return lambda batch: tuple(map(np.stack, zip(*map(self._week, batch), strict=True)))

    def step(
        self, report: Float[Array, "... report"], conditions: Float[Array, "... conditions"], orders: Orders
    ) -> tuple[Float[Array, "... report"], Int[Array, "... 3"]]:
        """The next report, and the week's reward and salvage in cents with its count of invalid requests."""
        parts = [report, conditions, *(part for part in orders if part is not None)]
        report, tally = (self._one if report.ndim == 1 else self._many)(np.concatenate(parts, axis=-1))
        return np.asarray(report), np.asarray(tally)
