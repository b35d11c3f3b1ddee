"""The nodes of a network as arrays: stocks, and the grids, production lines and markets that use them."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from shockjax.core.arithmetic import Groups
from shockjax.core.tables import Tables
from shockjax.core.types import Array, Bool, Float, Int
from shockjax.supply.conveyor import Conveyor
from shockjax.supply.graph import Graph
from shockjax.supply.schema import UNMODELLED


def numbered(names: Iterable[Hashable]) -> dict[Any, int]:
    """Each distinct name with its position."""
    return {name: position for position, name in enumerate(dict.fromkeys(names))}


def ints(values: Iterable[int]) -> Int[Array, " values"]:
    return np.array(list(values), np.int32)


def reals(values: Iterable[float | None]) -> Float[Array, " values"]:
    """An array in which a missing figure is zero."""
    return np.array([value or 0.0 for value in values], np.float64)


def flags(values: Iterable[object]) -> Bool[Array, " values"]:
    return np.array([bool(value) for value in values], bool)


def grouped(names: Iterable[Hashable], among: Iterable[Hashable]) -> Groups:
    """Items put into the groups that they name."""
    position = numbered(among)
    return Groups(ints(position[name] for name in names), len(position))


class Stocks(Tables):
    """Every (node, good) outside the straits, ordered by role so that each phase of the week works on one slice."""

    def __init__(self, graph: Graph) -> None:
        nodes, order = graph.nodes, graph.in_order
        roles = [
            [(name, good) for name, node in nodes.items() if node.supplies for good in order(node.stock)],
            [(name, good) for name, grid in graph.grids.items() for good in order(grid.shares)],
            [(name, fab.input) for name, fab in graph.fabs.items()],
            [(name, good) for name, plant in graph.plants.items() for good in order(plant.packages)],
            [(name, good) for name, node in nodes.items() if node.sink for good in order(node.sink.demand)],
            [(name, good) for name, node in nodes.items() if not node.chokepoint for good in order(node.stock)],
        ]
        self.index = numbered(stock for role in roles for stock in role)
        self.names: list[tuple[str, str]] = list(self.index)
        ends = np.cumsum([0, *map(len, roles[:-1])]).tolist()
        self.supply, self.fuel, self.wafers, self.chips, self.markets, self.rest = map(slice, ends, [*ends[1:], None])

        figures = [nodes[node].stock[good] for node, good in self.names]
        self.storage = reals(stock.storage for stock in figures)
        self.holding = reals(stock.holding_cost for stock in figures)
        self.salvage = reals(stock.salvage for stock in figures)
        self.supply_rate = reals(stock.supply_rate for stock in figures[self.supply])
        self.disposal = reals(graph.goods[good].disposal_cost for _, good in self.names)
        self.value = reals(graph.goods[good].v for _, good in self.names)


class Grids(Tables):
    """Power grids and the fuels that they burn."""

    def __init__(self, graph: Graph, stocks: Stocks) -> None:
        self.names, grids = list(graph.grids), graph.grids.values()
        self.base_load = reals(grid.base_load for grid in grids)
        self.generation = reals(grid.deliverable for grid in grids)
        self.shed_price = reals(grid.voll for grid in grids)
        self.unfuelled_share = reals(grid.shares.get(UNMODELLED) for grid in grids)
        self.base_first = flags(grid.priority == "base_first" for grid in grids)
        self.fabs_first = flags(grid.priority == "industrial_first" for grid in grids)

        fuels = [(graph.grids[name], good) for name, good in stocks.names[stocks.fuel]]
        self.fuels = grouped((name for name, _ in stocks.names[stocks.fuel]), self.names)
        self.fuel_share = reals(grid.shares[good] for grid, good in fuels)
        self.reserve = reals(grid.ibar.get(good) for grid, good in fuels)
        self.ration_below = graph.file.params.psi * self.reserve * flags(grid.rationed == good for grid, good in fuels)


class Lines(Tables):
    """Production lines: one per fab, then one per packaging plant and raw chip."""

    def __init__(self, graph: Graph, stocks: Stocks) -> None:
        fabs, grids = graph.fabs.values(), numbered(graph.grids)
        self.fab_names, self.plant_names = list(graph.fabs), list(graph.plants)
        self.fab_capacity = reals(fab.cap0 for fab in fabs)
        self.fab_energy = reals(fab.e for fab in fabs)
        self.fab_grid = ints(grids[fab.grid] if fab.e else -1 for fab in fabs)
        self.powered = np.flatnonzero(self.fab_grid >= 0)
        self.powered_grid = Groups(self.fab_grid[self.powered], len(grids))
        self.plant_capacity = reals(plant.thr for plant in graph.plants.values())
        self.plants = grouped((name for name, _ in stocks.names[stocks.chips]), graph.plants)

        packaging = [(name, graph.plants[name], raw) for name, raw in stocks.names[stocks.chips]]
        self.names = [(name, fab.product) for name, fab in graph.fabs.items()]
        self.names += [(name, plant.packages[raw]) for name, plant, raw in packaging]
        self.inputs = slice(stocks.wafers.start, stocks.chips.stop)
        self.products = grouped(self.names, stocks.names)
        self.belt = Conveyor(ints([*(fab.tau for fab in fabs), *(plant.tau for _, plant, _ in packaging)]))
        self.fragile_weeks = ints([*(fab.w_scr for fab in fabs), *(0 for _ in packaging)])
        line = self.belt.cells.of
        self.fragile_fab = np.where(self.belt.wait >= (self.belt.leads - self.fragile_weeks)[line], line, -1)


class Markets(Tables):
    """The demand for one good at one sink."""

    def __init__(self, graph: Graph, stocks: Stocks) -> None:
        self.names = stocks.names[stocks.markets]
        demands = [sink.demand[good] for name, good in self.names if (sink := graph.nodes[name].sink)]
        self.mean = reals(demand.dbar for demand in demands)
        self.penalty = reals(demand.pi for demand in demands)
        self.backlogs = flags(demand.backlog for demand in demands)
        self.memory = reals(demand.phi for demand in demands)
        self.noise = reals(demand.sigma for demand in demands)
        self.by_conflict = np.array([demand.shock for demand in demands]).reshape(-1, 3)
        year = np.array([demand.seasonal or [1.0] * 52 for demand in demands]).reshape(-1, 52)
        self.season = year.T[np.arange(graph.file.T) % 52]
