"""Action translators. They read only what the regime shows and the agent's own stocks."""

from collections.abc import Mapping

import numpy as np

from shockjax.core.errors import InputError
from shockjax.core.spaces import Box, Dict, Space
from shockjax.core.types import Array, Float
from shockjax.portable import pulses
from shockjax.portable.shares import flows
from shockjax.supply.conditions import Outlook
from shockjax.supply.graph_layout import graph_layout
from shockjax.supply.kernel import SupplyKernel, World
from shockjax.supply.scenario import Scenario
from shockjax.supply.shipping import HOLD, Orders
from shockjax.supply.view import ViewedKernel


def _check_shape(name: str, value: Array, space: Space) -> None:
    expected, found = getattr(space, "shape", None), getattr(value, "shape", type(value).__name__)
    if found != expected:
        raise InputError(f"{name} must be an array of shape {expected}, not {found}")


class Shares:
    """For each slot, the share to send of the most that it could: the lesser of its edge's capacity and its stock.

    A slot whose lane has a ban on it sends nothing. Shares are clipped to [0, 1]; NaN and infinity are invalid.
    """

    def __init__(self, kernel: ViewedKernel) -> None:
        self.kernel = kernel
        self.space = Box(0, 1, (len(kernel.network.slots),))
        self._batched_flows = kernel.arithmetic.for_batches(self._flows)

    def __call__(self, scenario: Scenario, world: World, action: Float[Array, " slots"]) -> Orders:
        _check_shape("the action", action, self.space)
        ar, now = self.kernel.arithmetic, self.kernel.outlook(scenario, world)
        return Orders(self._batched_flows(now, world.stock, ar.stored(ar.real(action))))

    def _flows(self, now: Outlook, stock: Float[Array, " stocks"], action: Array) -> Float[Array, " slots"]:
        ar = self.kernel.arithmetic
        return ar.stored(flows(ar, self.kernel.network.routes, now, stock, action))


class Pulses:
    """A share for each slot, then a gate for each that delivers fuel to a grid, as `pulses.flows` reads them."""

    def __init__(self, kernel: ViewedKernel) -> None:
        self.kernel, self.layout = kernel, graph_layout(kernel.task)
        self.space = Box(0, 1, (len(kernel.network.slots) + len(self.layout.deliveries),))
        self._batched_flows = kernel.arithmetic.for_batches(self._flows)

    def __call__(self, scenario: Scenario, world: World, action: Float[Array, " slots+deliveries"]) -> Orders:
        _check_shape("the action", action, self.space)
        ar, now = self.kernel.arithmetic, self.kernel.outlook(scenario, world)
        return Orders(self._batched_flows(now, world, ar.stored(ar.real(action))))

    def _flows(self, now: Outlook, world: World, action: Array) -> Float[Array, " slots"]:
        ar = self.kernel.arithmetic
        return ar.stored(pulses.flows(ar, self.layout, now, world._asdict(), action))


class Quantities:
    """The benchmark's own action: `flows` per slot, and optionally `override_qty` with `release_mode`.

    A release mode is 0 (the strait releases by itself), 1 (it sends the override quantities) or 2 (it holds).
    """

    def __init__(self, kernel: SupplyKernel) -> None:
        net, dtype = kernel.network, kernel.arithmetic.dtype
        capacity = net.edges.capacity[net.routes.edge]
        slots, overrides = capacity[net.routes.slots], capacity[net.overrides.route.of]
        self.space = Dict(
            {
                "flows": Box(0, np.inf, slots.shape, dtype, typical=slots / 2),
                "override_qty": Box(0, np.inf, overrides.shape, dtype, typical=overrides / 2),
                "release_mode": Box(0, HOLD, (net.overrides.cargo.size,), np.int64),
            }
        )

    def __call__(self, scenario: Scenario, world: World, action: Mapping[str, Array]) -> Orders:
        if not isinstance(action, Mapping) or set(action) not in ({"flows"}, set(self.space)):
            given = sorted(action) if isinstance(action, Mapping) else type(action).__name__
            raise InputError(f"the action must be a dict of 'flows' alone, or of {list(self.space)}; got {given}")
        for name, value in action.items():
            _check_shape(name, value, self.space[name])
        return Orders(**action)
