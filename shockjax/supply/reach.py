"""Which edges, straits, sources, grids and factories an event reaches, and what each of them is worth."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from shockjax.core.arithmetic import Arithmetic
from shockjax.core.tables import Tables
from shockjax.core.types import Array, Bool, Float, Tree
from shockjax.supply import events as ev
from shockjax.supply.events import Events
from shockjax.supply.graph import known, require
from shockjax.supply.network import Network
from shockjax.supply.sites import flags, ints, numbered, reals


class Reach(NamedTuple):
    assets: Bool[Array, "events assets"]  # lose capacity by the event's severity
    bystanders: Bool[Array, "events edges"]  # lose the third-party share
    surcharged: Bool[Array, "events edges"]
    trades: Bool[Array, "events trades"]  # banned by a sanction, or taxed by a tariff
    threatened: Bool[Array, "events straits"]  # get a war-risk class
    battleground: Bool[Array, "events regions"]  # their fabs and plants stop


def _look_up(ar: Arithmetic, table: Array, index: Array) -> Array:
    return ar.xp.asarray(table)[ar.xp.minimum(ar.xp.maximum(index, 0), len(table) - 1)]


def _crossing(start: Array, end: Array, near: Array, far: Array) -> Bool[Array, "events edges"]:
    """Edges from the region `near` to the region `far`, or to any other if that is -1."""
    return (near == start) & (start != end) & ((far < 0) | (far == end))


class Atlas(Tables):
    """Where things are, in the numbering that events use.

    The assets are the edges, straits, sources, grids and factories: the fabs, then the plants.
    """

    def __init__(self, net: Network, dyads: Sequence[tuple[str, str]] = ()) -> None:
        self.net, file, graph = net, net.file, net.graph
        self.regions, nodes, goods = numbered(file.regions), numbered(graph.nodes), numbered(graph.goods)
        self.node_region = ints(self.regions[node.region] for node in file.nodes)
        self.edge = np.flatnonzero([edge.id in graph.edges for edge in file.edges])
        self.ends = np.array([[nodes[edge.tail], nodes[edge.head]] for edge in file.edges])
        self.carries = np.array([[good in edge.K for good in goods] for edge in file.edges])
        self.always_banned = np.zeros_like(self.carries)
        edges = numbered(edge.id for edge in file.edges)
        for ban in file.prohibitions_at_reset:
            self.always_banned[edges[ban.edge], goods[ban.k]] = True
        self.origin, self.goal = self.node_region[self.ends[self.edge]].T
        self.strait = ints(nodes[name] for name in net.straits)
        self.grid = ints(nodes[name] for name in net.grids.names)
        self.source = ints(nodes[name] for name, _ in net.stocks.names[net.stocks.supply])
        self.source_good = ints(goods[good] for _, good in net.stocks.names[net.stocks.supply])
        self.trade_good = ints(goods[good] for _, good in net.edges.trades)
        self.factory = ints(nodes[name] for name in (*net.lines.fab_names, *net.lines.plant_names))
        self.fab_region, self.plant_region = np.split(self.node_region[self.factory], [len(net.lines.fab_names)])
        self.market_region = self.node_region[ints(nodes[name] for name, _ in net.markets.names)]

        sea = flags(edge.mode == "sea" for edge in graph.edges.values())
        self.ports = np.where(sea[:, None] & ~np.isin(self.ends[self.edge], self.strait), self.ends[self.edge], -2)
        self.coasts = np.zeros((len(self.regions), len(self.strait)), bool)
        for position, name in enumerate(net.straits):
            self.coasts[ints(self.regions[r] for r in file.chokepoint_adjacency.get(name, [])), position] = True
        self.approaches = (self.ends[self.edge] == self.strait[:, None, None]).any(axis=-1)
        self.asset_ends = np.cumsum([len(self.edge), len(self.strait), len(self.source), len(self.grid)])
        self._appraise()

        for dyad in dyads:
            require(dyad[0] != dyad[1], "a dyad needs two different regions")
            for name in dyad:
                known(name, self.regions, "region", "dyads")
        self.dyads = [(self.regions[one], self.regions[other]) for one, other in dyads]
        self.unit_names = [*file.regions, *map("-".join, dyads), *net.straits]  # each has a hidden risk

    def _appraise(self) -> None:
        """The dollars a week that flow through each thing at full capacity: the weights of a scenario's harm."""
        net, graph, edges = self.net, self.net.graph, self.net.edges

        def mean_value(names: list[str]) -> float:
            return float(np.mean([graph.goods[name].v for name in names])) if names else 0.0

        def held(node: str, pool: str | None = None) -> float:
            return mean_value([good for good in graph.nodes[node].stock if pool in (None, graph.goods[good].pool)])

        edge, traded = edges.trade_edge.of, ~edges.always_banned
        goods_on = np.bincount(edge, traded, len(edges.names))
        self.trade_volume = traded * (edges.capacity / np.maximum(goods_on, 1))[edge] * edges.trade_value
        self.freight_volume = (goods_on > 0) * edges.capacity * edges.freight
        fabs = net.lines.fab_capacity * reals(map(held, net.lines.fab_names))
        plants = reals(plant.thr * mean_value(list(plant.packages)) for plant in graph.plants.values())
        self.asset_volume = np.concatenate(
            [
                np.bincount(edge, self.trade_volume, len(edges.names)),
                reals(s.k_c * sum(flow * held(name, pool) for pool, flow in s.mu) for name, s in graph.straits.items()),
                net.stocks.supply_rate * net.stocks.value[net.stocks.supply],
                net.grids.generation * reals(map(held, net.grids.names)),
                fabs,
                plants,
            ]
        )
        self.region_volume = np.bincount(
            self.node_region[self.factory], np.concatenate([fabs, plants]), len(self.regions)
        )

    def split(self, assets: Float[Array, "... assets"]) -> list[Array]:
        """The edges', straits', sources', grids' and factories' parts of an array."""
        ends = [0, *self.asset_ends, None]
        return [assets[..., ends[part] : ends[part + 1]] for part in range(5)]

    def restricted(self, ar: Arithmetic, events: Tree) -> Bool[Array, "events trades"]:
        """What sanctions ban and tariffs tax. A sanction stops exports over an edge, from a node or from a region."""
        xp, origin, goal = ar.xp, self.origin, self.goal
        kind, region, other, at, target, good = (column[:, None] for column in events[: len(ev.WHOLE_COLUMNS)])
        sender = xp.where(
            at == ev.AT_NODE, target == self.ends[self.edge, 0], (at == ev.AT_REGION) & (region == origin)
        )
        exports = sender & xp.where(other < 0, origin != goal, other == goal)
        imports = (at == ev.AT_REGION) & _crossing(goal, origin, region, other)
        this_edge = (at == ev.AT_EDGE) & (target == self.edge)
        edges = ((kind == ev.SANCTION) & (this_edge | exports)) | ((kind == ev.TARIFF) & (this_edge | imports))
        return edges[:, self.net.edges.trade_edge.of] & ((good < 0) | (good == self.trade_good))

    def reach(self, ar: Arithmetic, events: Events) -> Reach:
        xp, look_up = ar.xp, partial(_look_up, ar)
        kind, region, other, at, target, good = (column[:, None] for column in events[: len(ev.WHOLE_COLUMNS)])

        def between(one: Array, two: Array) -> Bool[Array, "events edges"]:
            return _crossing(self.origin, self.goal, one, two) | _crossing(self.goal, self.origin, one, two)

        this_edge, this_strait = (at == ev.AT_EDGE) & (target == self.edge), target == self.strait
        coast = look_up(self.coasts, events.region)
        at_war, front = kind == ev.CONFLICT, between(region, other) & (other >= 0)

        in_port = [(at == ev.AT_NODE) & (target == port) for port in self.ports.T]
        on_coast = [(at == ev.AT_REGION) & (region == self.node_region[port]) & (port >= 0) for port in self.ports.T]
        struck = in_port[0] | in_port[1] | on_coast[0] | on_coast[1]
        infested = xp.where(at == ev.AT_REGION, coast, (at == ev.AT_STRAIT) & this_strait)

        # A sanction hampers the two sides' other trade.
        sides = look_up(self.node_region[self.ends], events.target)
        home = xp.where(at == ev.AT_NODE, look_up(self.node_region, target), region)
        home, abroad = xp.where(at == ev.AT_EDGE, sides[:, :1], home), xp.where(at == ev.AT_EDGE, sides[:, 1:], other)
        listed = xp.where(good < 0, look_up(self.carries, events.target), good == np.arange(self.carries.shape[1]))
        spared = (ar.matmul(listed, self.carries[self.edge].T) == 0) & self.carries[self.edge].any(axis=1)
        hampered = ((at == ev.AT_EDGE) | (good >= 0)) & between(home, abroad) & spared

        outage = kind == ev.OUTAGE
        node_down = outage & (at == ev.AT_NODE)
        assets = [
            (at_war & front)
            | ((kind == ev.STRIKE) & struck)
            | ((kind == ev.SANCTION) & hampered)
            | (outage & this_edge),
            ((kind == ev.BLOCKADE) | (kind == ev.WEATHER)) & this_strait,
            node_down & (target == self.source) & ((good < 0) | (good == self.source_good)),
            (kind == ev.ENERGY_SHOCK) & (target == self.grid),
            node_down & (target == self.factory),
        ]
        return Reach(
            assets=xp.concatenate(assets, axis=1),
            bystanders=at_war & (other >= 0) & between(region, ev.NONE) & ~front,
            surcharged=(kind == ev.PIRACY) & (this_edge | (ar.matmul(infested, self.approaches) > 0)),
            trades=self.restricted(ar, events),
            threatened=((kind == ev.BLOCKADE) & this_strait) | (at_war & coast),
            battleground=at_war & (region == np.arange(len(self.regions))),
        )
