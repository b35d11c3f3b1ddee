"""A network as a graph of stocks and slots, measured so that one policy can read any network."""

from functools import cached_property
from types import SimpleNamespace

import numpy as np

from shockjax.core.arithmetic import Groups
from shockjax.core.process import shared
from shockjax.core.tables import Tables
from shockjax.core.types import Array, Float, Int
from shockjax.portable.features import squashed
from shockjax.portable.graph_features import SLOT_COLUMNS, STOCK_COLUMNS
from shockjax.supply.calibration import plan_flows
from shockjax.supply.definition import Task
from shockjax.supply.network import Network

ROLES = ("supply", "fuel", "wafers", "chips", "markets", "terminal", "product")


def reciprocal(scale: Float[Array, " items"]) -> Float[Array, " items"]:
    return np.divide(1, scale, out=np.zeros(len(scale)), where=scale > 0).astype(np.float32)


def _places(size: int, members: Int[Array, " members"]) -> Int[Array, " size"]:
    """Each item's place among the members, or -1."""
    places = np.full(size, -1)
    places[members] = np.arange(len(members))
    return places


def _means(size: tuple[int, int], rows: Array, columns: Array, weight: Array | float = 1.0) -> Float[Array, "_ _"]:
    """The matrix that takes, for each row, the weighted mean of the columns that it is paired with."""
    matrix = np.zeros(size)
    np.add.at(matrix, (rows, columns), weight)
    return (matrix * reciprocal(matrix.sum(axis=1))[:, None]).astype(np.float32)


class GraphLayout(Tables):
    """What the graph observation and the pulses action need of a network. `plan` has the normal plan's flows."""

    def __init__(self, net: Network, plan: Float[Array, " slots"]) -> None:
        stocks, routes, lines = net.stocks, net.routes, net.lines
        count, every = len(stocks.names), np.arange(len(stocks.names))
        self.weeks, self.storage, self.per_storage = net.weeks, stocks.storage, reciprocal(stocks.storage)
        self.fuel, self.wafers, self.products = every[stocks.fuel], every[stocks.wafers], lines.products
        self.fuel_of = _places(count, self.fuel)
        self.rate_of = _places(count, np.r_[every[: stocks.wafers.stop], every[stocks.markets]])

        self.edge, self.origin = routes.slot_edge, routes.slot_stock
        self.destination = Groups(routes.destination.of[routes.slots], count)
        self.path_edge, self.path_weeks = routes.path_edge, routes.path_weeks
        self.narrowest = np.append(net.edges.capacity, np.inf)[routes.path_edge].min(axis=1)
        self.per_narrowest, self.per_capacity = reciprocal(self.narrowest), reciprocal(net.edges.capacity[self.edge.of])
        self.delivers = (self.fuel_of[self.destination.of] >= 0) & (routes.path_weeks == 0)
        self.deliveries = np.flatnonzero(self.delivers)
        self.delivered_fuel = self.fuel_of[self.destination.of[self.deliveries]]
        self.flow_of = np.where(self.delivers, len(plan) + np.cumsum(self.delivers) - 1, np.arange(len(plan)))

        route = routes.belt.cells.of
        onward = np.array([sum(edge.tau for edge in net.graph.path(name)) for name in routes.names]) - routes.belt.leads
        self.cargo, self.weeks_away = Groups(routes.destination.of[route], count), routes.belt.wait + onward[route]
        self.waiting = Groups(routes.destination.of[routes.onward], count)
        self.queue_edge = Groups(routes.edge[routes.onward], len(net.edges.names))

        # A link is a slot or a production line.
        self.tail = np.r_[self.origin.of, every[lines.inputs]]
        self.head = np.r_[self.destination.of, lines.products.of]
        self.link_weeks = np.r_[routes.path_weeks, lines.belt.leads]
        self.link_size = np.r_[plan + self.narrowest / 4, np.bincount(self.destination.of, plan, count)[lines.inputs]]
        self.planned = plan > 0
        self._measure_grids(net)
        self._measure_stocks(net, plan)
        self._note_facts(net, plan)
        for name, value in vars(self).items():
            if isinstance(value, np.ndarray) and value.dtype.kind == "f":
                setattr(self, name, value.astype(np.float32))

    def _measure_grids(self, net: Network) -> None:
        grids, lines = net.grids, net.lines
        self.fuel_grid, self.fuel_share, self.base_load = grids.fuels, grids.fuel_share, grids.base_load
        self.ration_below, self.per_ration = grids.ration_below, reciprocal(grids.ration_below)
        self.fab_energy, self.powered, self.powered_grid = lines.fab_energy, lines.powered, lines.powered_grid
        self.per_fab_load = reciprocal(self._by_grid(lines.fab_capacity * lines.fab_energy))
        self.grid_of = np.full(len(self.storage), -1)
        self.grid_of[self.fuel], self.grid_of[self.wafers] = grids.fuels.of, lines.fab_grid
        self.grid_of[self.origin.of[self.deliveries]] = self.grid_of[self.destination.of[self.deliveries]]

    def _by_grid(self, by_fab: Float[Array, " fabs"]) -> Float[Array, " grids"]:
        return np.bincount(self.powered_grid.of, by_fab[self.powered], self.powered_grid.size)

    def _measure_stocks(self, net: Network, plan: Float[Array, " slots"]) -> None:
        """Each stock's usual weekly flow and lead time, what a unit is worth in the end, and how soon it can be."""
        stocks, count = net.stocks, len(self.storage)
        usual = np.maximum(*(np.bincount(end.of, plan, count) for end in (self.origin, self.destination)))
        usual[stocks.supply] = stocks.supply_rate
        widest = np.zeros(count)
        np.maximum.at(widest, np.r_[self.origin.of, self.destination.of], np.tile(self.narrowest, 2))
        self.per_week = reciprocal(np.where(usual > 0, usual, widest))
        self.lead = _means((count, len(self.head)), self.head, np.arange(len(self.head)), self.link_size)
        self.lead = self.lead @ self.link_weeks

        self.worth, soonest = np.zeros(count), np.full(count, float(net.weeks))
        self.worth[stocks.markets] = net.markets.penalty * (net.markets.mean > 0)
        self.worth[stocks.fuel] = net.grids.shed_price[net.grids.fuels.of]
        soonest[self.worth > 0] = 0
        for _ in range(count):
            before = self.worth.copy(), soonest.copy()
            np.maximum.at(self.worth, self.tail, self.worth[self.head])
            np.minimum.at(soonest, self.tail, soonest[self.head] + self.link_weeks + 1)
            if np.array_equal(before, (self.worth, soonest)):
                break
        self.weeks_to_use, self.per_worth = soonest, reciprocal(self.worth[self.destination.of])

        # Fuel is worth holding back only for fabs that come after base load, and whose chips can still be sold.
        to_chips = np.full(self.powered_grid.size, np.inf)
        np.minimum.at(to_chips, self.powered_grid.of, soonest[self.wafers][self.powered])
        self.weeks_to_chips = np.where(net.grids.base_first, to_chips, np.inf)[self.fuel_grid.of[self.delivered_fuel]]

    def _note_facts(self, net: Network, plan: Float[Array, " slots"]) -> None:
        """The columns of the observation that never change."""
        stocks, grids = net.stocks, net.grids
        fuels = {good for _, good in stocks.names[stocks.fuel]}
        is_fuel = np.array([good in fuels for _, good in stocks.names])
        self.role = np.where(is_fuel, ROLES.index("terminal"), ROLES.index("product"))
        for role, name in enumerate(ROLES[:5]):
            self.role[getattr(stocks, name)] = role
        dearness = np.where(is_fuel, 1, self.worth / max(self.worth[~is_fuel].max(initial=0), 1e-9))

        def of_grid(values: Float[Array, " grids"]) -> Float[Array, " stocks"]:
            return np.append(values, [0])[self.grid_of]

        chips = self._by_grid(net.lines.fab_capacity * self.worth[self.wafers])
        stock_facts = [
            *(self.role == role for role in range(len(ROLES))),
            is_fuel,
            dearness,
            np.append(self.ration_below > 0, False)[self.fuel_of],
            squashed(self.storage * self.per_week / 4),
            squashed(self.lead / 2),
            squashed(of_grid(chips * reciprocal(grids.shed_price) * grids.base_first) * self.per_week * is_fuel),
            squashed(of_grid(reciprocal(self.per_fab_load)) * self.per_week * is_fuel),
        ]
        dearest = np.zeros(self.edge.size)
        np.maximum.at(dearest, self.edge.of, self.worth[self.destination.of])
        self.gives_way = self.worth[self.destination.of] < 0.9 * dearest[self.edge.of]
        slot_facts = [
            self.planned,
            np.minimum(plan * self.per_narrowest, 1),
            squashed(self.narrowest * self.per_week[self.destination.of]),
            squashed(self.path_weeks / 3),
            squashed(self.path_weeks / (1 + self.lead[self.destination.of])),
            (self.path_edge >= 0).sum(axis=1) > 1,
            np.append(net.routes.fleet >= 0, False)[net.routes.path].any(axis=1),
            1 / np.bincount(self.edge.of)[self.edge.of],
            self.worth[self.destination.of] * reciprocal(dearest)[self.edge.of],
        ]
        self.stock_facts, self.slot_facts = (
            np.stack(facts, axis=1, dtype=float) for facts in (stock_facts, slot_facts)
        )

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Of the observation's fields."""
        return {
            "stocks": (len(self.stock_facts), STOCK_COLUMNS + self.stock_facts.shape[1]),
            "slots": (len(self.slot_facts), SLOT_COLUMNS + self.slot_facts.shape[1]),
            "whole_week": self.deliveries.shape,
        }

    @cached_property
    def links(self) -> SimpleNamespace:
        """Who hears whom in the shared policy, and the action that it starts from: near the normal plan, gates open."""
        count, slots = len(self.storage), np.arange(len(self.planned))
        same_grid = np.nonzero((self.grid_of[:, None] == self.grid_of) & (self.grid_of >= 0))
        pairs = [(self.tail, self.head, self.link_size), (self.head, self.tail, self.link_size), same_grid]

        return SimpleNamespace(
            origin=self.origin.of,
            destination=self.destination.of,
            deliveries=self.deliveries,
            neighbours=np.stack([_means((count, count), *pair) for pair in pairs]),
            leaving=_means((count, len(slots)), self.origin.of, slots, self.link_size[slots]),
            entering=_means((count, len(slots)), self.destination.of, slots, self.link_size[slots]),
            role=np.eye(len(ROLES), dtype=np.float32)[self.role[self.destination.of]],
            start=np.r_[np.where(self.planned, 1, -1) * ~self.delivers, np.full(len(self.deliveries), 2)].astype("f"),
        )


def graph_layout(task: Task) -> GraphLayout:
    """One object for each task, so that policies with it share their compiled code."""
    return shared(("graph layout", task.digest), lambda: GraphLayout(task.network, plan_flows(task)))
