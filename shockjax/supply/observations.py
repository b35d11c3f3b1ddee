"""Observation factories. They read only the outlook and the agent's own holdings, never the week's conditions."""

import numpy as np

from shockjax.core.arithmetic import Groups
from shockjax.core.spaces import Box, Dict
from shockjax.core.tables import Tables
from shockjax.core.types import Array, Float
from shockjax.supply.conditions import Outlook
from shockjax.supply.kernel import SupplyKernel, World
from shockjax.supply.scenario import Scenario


def _reciprocal(scale: Float[Array, " items"]) -> Float[Array, " items"]:
    return np.divide(1, scale, out=np.zeros(len(scale)), where=scale > 0).astype(np.float32)


class Compact(Tables):
    """Named float32 vectors in [0, 1]. The names are the same on every network; the lengths are its own counts."""

    def __init__(self, kernel: SupplyKernel) -> None:
        self.kernel, net = kernel, kernel.network
        routes, stocks, lines = net.routes, net.stocks, net.lines
        self.receivers = np.unique(routes.destination.of[routes.belt.leads > 0])
        receiver: Array = np.searchsorted(self.receivers, routes.destination.of)
        route = routes.belt.cells.of
        self.cargo = Groups(receiver[route], len(self.receivers))
        self.waiting = Groups(receiver[net.queues.feeder], len(self.receivers))
        self.lands = np.isin(route, routes.landing) & (routes.belt.wait == 0)
        self.gates = np.unique(net.queues.queue_gate.of)
        self.backlogged = np.flatnonzero(net.markets.backlogs)
        line_capacity = np.concatenate([lines.fab_capacity, lines.plant_capacity[lines.plants.of]])
        value = net.edges.trade_value[routes.trade[routes.slots]]
        # What each field is measured against.
        self.scales = {
            "time": np.array([net.weeks]),
            "stock": stocks.storage,
            "inbound": stocks.storage[self.receivers],
            "arriving": stocks.storage[self.receivers],
            "queue": 4 * net.queues.throughput[self.gates],
            "in_process": line_capacity * lines.belt.leads,
            "backlog": 4 * net.markets.mean[self.backlogged],
            "path_capacity": np.append(net.edges.capacity, np.inf)[routes.path_edge].min(axis=1),
            "path_price": routes.path_freight + value / 4,
            "strait_open": np.ones(len(net.straits)),
            "war_risk": np.full(len(net.straits), 2),
            "supply": stocks.supply_rate,
            "generation": net.grids.generation,
            "fab_capacity": lines.fab_capacity * net.file.params.alpha_max,
        }
        self.space = Dict({name: Box(0, 1, scale.shape) for name, scale in self.scales.items()})
        self._batched_view = kernel.arithmetic.for_batches(self._view)

    def __call__(self, scenario: Scenario, world: World) -> dict[str, Array]:
        return self._batched_view(self.kernel.this_week(scenario.outlook, world), world)

    def _view(self, now: Outlook, world: World) -> dict[str, Array]:
        kernel, ar, net = self.kernel, self.kernel.arithmetic, self.kernel.network
        xp = ar.xp
        held = kernel.holdings(world)
        at_sea = ar.total(world.transit, self.cargo)
        bounded = {
            "time": world.week[None],
            "stock": world.stock,
            "path_capacity": xp.where(now.path_allowed, now.path_capacity * now.path_open, 0),
            **{
                name: getattr(now, name) for name in ("strait_open", "war_risk", "supply", "generation", "fab_capacity")
            },
        }
        unbounded = {
            "inbound": at_sea + ar.total(held["queued"], self.waiting),
            "arriving": ar.total(xp.where(self.lands, world.transit, 0), self.cargo),
            "queue": ar.total(held["queued"], net.queues.queue_gate)[self.gates],
            "in_process": held["in_process"],
            "backlog": world.backlog[self.backlogged],
            "path_price": now.path_price,
        }
        obs = {}
        for name, scale in self.scales.items():
            ratio = (bounded | unbounded)[name].astype(np.float32) * _reciprocal(scale)
            obs[name] = xp.minimum(ratio if name in bounded else ratio / (1 + ratio), 1)
        return obs


def inbound(kernel: SupplyKernel, held: dict[str, Array]) -> Float[Array, " stocks"]:
    """All that is at sea or in a queue, by the stock that it is bound for."""
    ar, routes = kernel.arithmetic, kernel.network.routes
    queued = ar.xp.pad(held["queued"], (routes.onward.start, len(routes.names) - routes.onward.stop))
    return ar.total(held["in_transit"] + queued, routes.destination)


class Levels:
    """The holdings and the outlook in the goods' own units, for rules and planners."""

    def __init__(self, kernel: SupplyKernel) -> None:
        self.kernel, net, dtype = kernel, kernel.network, kernel.arithmetic.dtype
        counts = {
            ("stock", "inbound"): net.stocks.names,
            ("backlog",): net.markets.names,
            ("in_transit",): net.routes.names,
            ("queued",): net.queues.names,
            ("in_process",): net.lines.names,
            ("capacity",): net.edges.names,
            ("strait_open",): net.straits,
            ("supply",): net.stocks.supply_rate,
            ("generation",): net.grids.names,
            ("fab_capacity",): net.lines.fab_names,
            ("path_open", "path_capacity", "path_price"): net.slots,
        }
        self.space = Dict(
            {
                "week": Box(1, net.weeks + 1, (), np.int32),
                "war_risk": Box(0, 2, (len(net.straits),), np.int8),
                **dict.fromkeys(("slot_allowed", "path_allowed"), Box(0, 1, (len(net.slots),), bool)),
                **{name: Box(0, np.inf, (len(items),), dtype) for names, items in counts.items() for name in names},
            }
        )

    def __call__(self, scenario: Scenario, world: World) -> dict[str, Array]:
        kernel, held = self.kernel, self.kernel.holdings(world)
        now = kernel.arithmetic.put(kernel.this_week(scenario.outlook, world))
        return {"week": world.week + 1, "inbound": inbound(kernel, held)} | held | now._asdict()
