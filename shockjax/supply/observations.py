"""Observation factories. They read only what the regime shows and the agent's own holdings."""

from collections.abc import Callable, Mapping
from types import SimpleNamespace

import numpy as np

from shockjax.core.arithmetic import Groups
from shockjax.core.spaces import Box, Dict
from shockjax.core.tables import Tables
from shockjax.core.types import Array, Float
from shockjax.portable.features import compact
from shockjax.portable.graph_features import graph
from shockjax.supply.conditions import Outlook
from shockjax.supply.graph_layout import graph_layout, reciprocal
from shockjax.supply.information.forecast import HORIZON
from shockjax.supply.information.regimes import Regime
from shockjax.supply.information.signals import MOST_WEEKS, News
from shockjax.supply.kernel import SupplyKernel, World
from shockjax.supply.reach import Atlas
from shockjax.supply.scenario import Scenario
from shockjax.supply.view import ViewedKernel


class CompactLayout(Tables):
    """What the compact observation picks from a network, and what it measures each field against."""

    def __init__(self, atlas: Atlas) -> None:
        net = atlas.net
        routes, stocks, lines = net.routes, net.stocks, net.lines
        self.receivers = np.unique(routes.destination.of[routes.belt.leads > 0])
        receiver: Array = np.searchsorted(self.receivers, routes.destination.of)
        route = routes.belt.cells.of
        self.cargo = Groups(receiver[route], len(self.receivers))
        self.waiting = Groups(receiver[net.queues.feeder], len(self.receivers))
        self.lands = np.isin(route, routes.landing) & (routes.belt.wait == 0)
        self.queue_gate, self.gates = net.queues.queue_gate, np.unique(net.queues.queue_gate.of)
        self.backlogged = np.flatnonzero(net.markets.backlogs)
        line_capacity = np.concatenate([lines.fab_capacity, lines.plant_capacity[lines.plants.of]])
        value = net.edges.trade_value[routes.trade[routes.slots]]
        scales = {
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
        self.per_unit = SimpleNamespace(**{name: reciprocal(scale) for name, scale in scales.items()})

        # The signals, without the entries that say nothing on this network.
        self.markets = np.flatnonzero(net.markets.mean > 0)
        self.per_demand = reciprocal(net.markets.mean[self.markets])
        self.units = np.append(np.unique(atlas.node_region), np.arange(len(atlas.regions), len(atlas.unit_names)))
        self.path_edge, self.path_strait = routes.path_edge, routes.path_strait
        self.exports = np.flatnonzero(np.append(atlas.origin != atlas.goal, False)[self.path_edge].any(axis=1))

    def sizes(self, regime: Regime) -> dict[str, int]:
        sizes = {name: len(per_unit) for name, per_unit in vars(self.per_unit).items()}
        sizes |= dict.fromkeys(("forecast", "forecast_ahead"), len(self.markets))
        if regime.warns:
            sizes |= dict.fromkeys(("ban_near", "tariff_near", "ban_threat"), len(self.exports))
            sizes |= {"closure_threat": sizes["strait_open"], "warning": len(self.units)}
        if regime.clairvoyant:
            sizes["reopening_near"] = sizes["strait_open"]
        if regime.hops is not None:
            sizes |= {"path_seen": sizes["path_capacity"], "strait_seen": sizes["strait_open"]}
        if regime.blackout:
            sizes["blackout"] = 1
        return sizes


class _Features:
    """An observation that a function of `shockjax.portable` computes, so that an exported policy can too."""

    def __init__(self, kernel: ViewedKernel, features: Callable[..., dict[str, Array]], layout: Tables) -> None:
        self.kernel, self.features, self.layout = kernel, features, layout
        self._batched_view = kernel.arithmetic.for_batches(self._view)

    def __call__(self, scenario: Scenario, world: World) -> dict[str, Array]:
        return self._batched_view(self.kernel.outlook(scenario, world), self.kernel.signals(scenario, world), world)

    def _view(self, now: Outlook, signals: Mapping[str, Array], world: World) -> dict[str, Array]:
        held = self.kernel.holdings(world) | {"weeks": world.week, "transit": world.transit}
        return self.features(self.kernel.arithmetic, self.layout, now, signals, held)


class Compact(_Features):
    """Named float32 vectors in [0, 1]. The names are the same on every network; the lengths are its own counts."""

    def __init__(self, kernel: ViewedKernel) -> None:
        super().__init__(kernel, compact, layout := CompactLayout(kernel.task.atlas))
        self.space = Dict({name: Box(0, 1, (size,)) for name, size in layout.sizes(kernel.regime).items()})


class Graph(_Features):
    """A row of float32 features in [0, 1] for each stock and each slot. The columns are the same on every network."""

    def __init__(self, kernel: ViewedKernel) -> None:
        super().__init__(kernel, graph, layout := graph_layout(kernel.task))
        self.space = Dict({name: Box(0, 1, shape) for name, shape in layout.shapes.items()})


def inbound(kernel: SupplyKernel, held: dict[str, Array]) -> Float[Array, " stocks"]:
    """All that is at sea or in a queue, by the stock that it is bound for."""
    ar, routes = kernel.arithmetic, kernel.network.routes
    queued = ar.xp.pad(held["queued"], (routes.onward.start, len(routes.names) - routes.onward.stop))
    return ar.total(held["in_transit"] + queued, routes.destination)


def _signal_spaces(kernel: ViewedKernel) -> dict[str, Box]:
    net, regime, dtype = kernel.network, kernel.regime, kernel.arithmetic.dtype
    slots, straits = (Box(0, MOST_WEEKS, (len(items),), np.uint8) for items in (net.slots, net.straits))
    spaces = {"forecast": Box(0, np.inf, (len(net.markets.names), HORIZON), dtype)}
    if regime.warns:
        spaces["warning"] = Box(-100, 100, (len(kernel.task.atlas.unit_names),), dtype)  # standard normal
        spaces |= News(slots, slots, slots, straits)._asdict()
    if regime.clairvoyant:
        spaces["reopens_in"] = straits
    if regime.hops is not None:
        spaces["edge_seen"] = Box(0, 1, (len(net.edges.names),), bool)
        spaces["strait_seen"] = Box(0, 1, (len(net.straits),), bool)
    if regime.blackout:
        spaces["blackout"] = Box(0, 1, (), bool)
    return spaces


class Levels:
    """The holdings, the outlook and the signals in the goods' own units, for rules and planners."""

    def __init__(self, kernel: ViewedKernel) -> None:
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
            ("fab_capacity", "fab_health", "fab_overtime"): net.lines.fab_names,
            ("plant_health",): net.lines.plant_names,
            ("path_open", "path_capacity", "path_price"): net.slots,
        }
        self.space = Dict(
            {
                "week": Box(1, net.weeks + 1, (), np.int32),
                "war_risk": Box(0, 2, (len(net.straits),), np.int8),
                **dict.fromkeys(("slot_allowed", "path_allowed"), Box(0, 1, (len(net.slots),), bool)),
                **{name: Box(0, np.inf, (len(items),), dtype) for names, items in counts.items() for name in names},
                **_signal_spaces(kernel),
            }
        )

    def __call__(self, scenario: Scenario, world: World) -> dict[str, Array]:
        kernel, held = self.kernel, self.kernel.holdings(world)
        now, signals = kernel.arithmetic.put((kernel.outlook(scenario, world), kernel.signals(scenario, world)))
        return {"week": world.week + 1, "inbound": inbound(kernel, held)} | held | now._asdict() | signals
