"""How far an agent sees in the coverage regimes: a number of hops from where its goods are."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from shockjax.core.arithmetic import Arithmetic, Groups
from shockjax.core.tables import Tables
from shockjax.core.types import Array, Bool, Float, Int
from shockjax.supply.reach import Atlas
from shockjax.supply.sites import grouped


class Sight(NamedTuple):
    edges: Bool[Array, " file_edges"]  # in the file's order, power lines included
    straits: Bool[Array, " straits"]


class Coverage(Tables):
    """The map as links between nodes. A link is an edge, or a strait together with all its edges.

    A link is 0 hops away if it carries the agent's goods, or leaves a node that holds some. Otherwise it is one more
    than the nearest of its ends. Direction does not count.
    """

    def __init__(self, atlas: Atlas) -> None:
        net, nodes, ends = atlas.net, len(atlas.node_region), atlas.ends
        self.dust = net.dust
        at_strait = (ends == atlas.strait[:, None, None]).any(axis=-1)
        plain = np.flatnonzero(~at_strait.any(axis=0))
        strait, edge = np.nonzero(at_strait)
        # One entry for each link and edge of it, and one for each link and end of it.
        link, edge = np.concatenate([strait, len(at_strait) + np.arange(len(plain))]), np.concatenate([edge, plain])
        self.straits, links = len(at_strait), len(at_strait) + len(plain)
        self.link, self.edge, self.tail = Groups(link, links), Groups(edge, len(ends)), ends[edge, 0]
        pairs = np.unique(np.stack([np.repeat(link, 2), ends[edge].ravel()]), axis=1)
        joined, end = pairs[:, ~np.isin(pairs[1], atlas.strait)]
        self.joined, self.end = Groups(joined, links), Groups(end, nodes)

        self.stock_node = grouped((node for node, _ in net.stocks.names), net.graph.nodes)
        self.line_node = grouped((node for node, _ in net.lines.names), net.graph.nodes)
        self.route_edge = Groups(atlas.edge[net.routes.edge], len(ends))
        self.queue_link = Groups(net.queues.strait, links)

    def sight(self, ar: Arithmetic, held: Mapping[str, Float[Array, " places"]], hops: int) -> Sight:
        """What is seen with these holdings, as `SupplyKernel.holdings` gives them."""

        def any_in(groups: Groups, values: Array, picks: Int[Array, " items"] | slice = slice(None)) -> Array:
            return ar.total(ar.real(values[picks] > self.dust), groups) > 0

        stocked = any_in(self.stock_node, held["stock"]) | any_in(self.line_node, held["in_process"])
        sailed = any_in(self.route_edge, held["in_transit"])
        loaded = any_in(self.link, sailed, self.edge.of) | any_in(self.queue_link, held["queued"])
        seen, reached = loaded | any_in(self.link, stocked, self.tail), loaded
        for _ in range(hops):
            reached = any_in(self.joined, stocked | any_in(self.end, reached, self.joined.of), self.end.of)
            seen = seen | reached
        return Sight(any_in(self.edge, seen, self.link.of), seen[: self.straits])
