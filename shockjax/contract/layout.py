"""What each position of the contract's arrays stands for, and how long its padded lists are."""

from collections.abc import Mapping
from typing import Any

from shockjax.contract.static import Positions
from shockjax.core.files import data_folder, read_json
from shockjax.supply.graph import require
from shockjax.supply.kernel import COSTS
from shockjax.supply.network import Network

LONGEST_LIST = 1_000_000


class Layout:
    """The attributes have the names and meanings of shockbench-flow's, because users' code reads them.

    The network's `kind` picks the lengths of the lists. A kind that gives none for `queue_lots` is grouped: its lots
    are a table of queue by week of arrival. `maxima` replaces lengths.
    """

    def __init__(self, net: Network, dyads: int, maxima: Mapping[str, int] | None = None) -> None:
        at, graph, stocks = Positions(net), net.graph, net.stocks

        def nodes(names: Any) -> tuple[int, ...]:
            return tuple(at.node[name] for name in names)

        self.kind, self.T = net.file.kind, net.weeks
        self.n_slots, self.n_override_slots = len(net.slots), len(net.overrides.names)
        self.n_edges, self.n_commodities, self.n_regions = len(at.edge), len(at.good), len(net.file.regions)
        self.n_dyads, self.n_units = dyads, self.n_regions + dyads + len(net.straits)
        self.pairs = tuple(map(at.of_stock, net.overrides.cargo_names))
        self.override_pair = tuple(net.overrides.cargo.of.tolist())
        self.override_edge_k = tuple(at.of_route(route)[:2] for route in net.overrides.names)
        self.stock_slots = tuple(sorted(map(at.of_stock, stocks.names)))
        self.supply_slots = tuple(map(at.of_stock, stocks.names[stocks.supply]))
        self.demands = tuple(map(at.of_stock, net.markets.names))
        self.chokepoints, self.fabs, self.grids, self.osats = map(
            nodes, (graph.straits, graph.fabs, graph.grids, graph.plants)
        )
        leaving = zip(net.queues.names, net.routes.names[net.routes.onward], strict=True)
        self.queue_keys = [(*at.of_stock(name[:2]), at.lane[name[2]], at.edge[way.edge]) for name, way in leaving]

        by_kind = read_json(data_folder() / "supply" / "list-lengths.json")
        lengths = by_kind.get(self.kind, by_kind["abstract"])
        self.grouped = "queue_lots" not in lengths and not net.queues.early_weeks
        self.lot_keys = tuple(sorted(self.queue_keys)) if self.grouped else ()
        # The agent's own holdings always fit.
        most = {"pipeline": net.routes.belt.size, "wip": net.lines.belt.size}
        if not self.grouped:
            most["queue_lots"] = len(self.queue_keys) * (len(net.queues.early_weeks) + net.weeks)
        self.maxima = lengths | {name: max(lengths.get(name, 0), size) for name, size in most.items()}
        for name, length in dict(maxima or {}).items():
            require(name in self.maxima, f"maxima: {name!r} is none of the lists {', '.join(self.maxima)}")
            require(
                isinstance(length, int) and most.get(name, 0) <= length <= LONGEST_LIST,
                f"maxima: {name!r} needs a whole number from {most.get(name, 0)} to {LONGEST_LIST:,}, not {length!r}",
            )
            self.maxima[name] = length

    def tables(self) -> dict[str, Any]:
        """What the contract's config calls `layout`."""
        units = {"region": range(self.n_regions), "dyad": range(self.n_dyads), "chokepoint": self.chokepoints}
        named = ("stock_slots", "supply_slots", "demands", "chokepoints", "fabs", "grids", "osats")
        tables = {name: getattr(self, name) for name in named} | {
            "warning_units": [(kind, unit) for kind, numbers in units.items() for unit in numbers],
            "cost_components": COSTS,
            "release_pairs": self.pairs,
            **({"lot_keys": self.lot_keys} if self.grouped else {}),
        }
        return {name: [list(r) if isinstance(r, tuple) else r for r in rows] for name, rows in tables.items()}
