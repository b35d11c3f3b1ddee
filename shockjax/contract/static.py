"""The public tables of a network, in which everything is named by its position in the network's file."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from shockjax.supply.graph import Route
from shockjax.supply.network import Network
from shockjax.supply.sites import numbered


class Positions:
    """Where each name stands in the file's lists."""

    def __init__(self, net: Network) -> None:
        file = net.file
        self.node, self.good, self.edge, self.lane = (
            numbered(item.id for item in items) for items in (file.nodes, file.commodities, file.edges, file.lanes)
        )

    def of_stock(self, name: tuple[str, str]) -> tuple[int, int]:
        return self.node[name[0]], self.good[name[1]]

    def of_route(self, route: Route) -> tuple[int, int, int | None]:
        return self.edge[route.edge], self.good[route.good], self.lane.get(route.lane)


def _table(fields: str, rows: Iterable[Sequence[Any]]) -> dict[str, list[Any]]:
    rows = list(rows)
    return {field: [row[place] for row in rows] for place, field in enumerate(fields.split())}


def public_tables(net: Network, dyads: Iterable[Sequence[int]], regime: dict[str, Any]) -> dict[str, Any]:
    """What the contract calls `static`."""
    file, at = net.file, Positions(net)

    def replaces(item: Any) -> dict[str, int] | None:
        return item.alt_of and {kind: getattr(at, kind)[name] for kind, name in item.alt_of.items()}

    def edge_row(edge: Any) -> tuple[Any, ...]:
        ends, goods = (at.node[edge.tail], at.node[edge.head]), [at.good[good] for good in net.graph.in_order(edge.K)]
        return edge.id, *ends, edge.mode, edge.tau, edge.c0, edge.u0, goods, replaces(edge), edge.pool

    def lane_row(lane: Any) -> tuple[Any, ...]:
        return lane.id, [at.edge[e] for e in lane.edges], [at.node[n] for n in lane.chokepoints], replaces(lane)

    def override_row(route: Route) -> tuple[Any, ...]:
        edge, good, lane = at.of_route(route)
        return at.node[net.graph.edges[route.edge].tail], good, edge, lane

    markets = zip(net.markets.names, net.markets.backlogs.tolist(), net.markets.penalty.tolist(), strict=True)
    return {
        "instance": json.loads(json.dumps(net.document, sort_keys=True)),
        "instance_id": net.name,
        "instance_hash": net.file_hash,
        "T": net.weeks,
        "units": dict(sorted(file.units.items())),
        "regions": list(file.regions),
        "nodes": _table("id type region", ((n.id, n.type, file.regions.index(n.region)) for n in file.nodes)),
        "commodities": _table("id v pool override", ((k.id, k.v, k.pool, k.override) for k in file.commodities)),
        "edges": _table("id tail head mode tau0 c0 u0 K alt_of pool", map(edge_row, file.edges)),
        "lanes": _table("id edges chokepoints alt_of", map(lane_row, file.lanes)),
        "action_slots": _table("edge k lane", map(at.of_route, net.slots)),
        "override_slots": _table("chokepoint k out_edge lane", map(override_row, net.overrides.names)),
        "sinks": _table("node k backlog pi", ((*at.of_stock(name), owed, pi) for name, owed, pi in markets)),
        "dyads": _table("a b", ((int(a), int(b)) for a, b in dyads)),
        "regime": regime,
    }
