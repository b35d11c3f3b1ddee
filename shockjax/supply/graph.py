"""A network file with its names resolved and its parts checked against each other."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from itertools import pairwise
from typing import NamedTuple

from shockjax.core.errors import InputError
from shockjax.supply.schema import UNMODELLED, Edge, Holding, Lane, NetworkFile, Node


class Route(NamedTuple):
    """One good on one edge, and the lane it follows if it passes a strait."""

    edge: str
    good: str
    lane: str | None


def require(condition: object, fault: str) -> None:
    if not condition:
        raise InputError(fault)


def known(name: str, names: Collection[str], what: str, where: str) -> None:
    require(name in names, f"{where}: there is no {what} {name!r}")


def unique(names: Iterable[str], what: str) -> None:
    for name, count in Counter(names).items():
        require(count == 1, f"{what} {name!r} appears {count} times")


class Graph:
    """Look-ups by name. Building one raises `InputError` on the first inconsistency in the file."""

    def __init__(self, file: NetworkFile) -> None:
        self.file = file
        unique(file.regions, "region")
        for what, items in dict(good=file.commodities, node=file.nodes, edge=file.edges, lane=file.lanes).items():
            unique((item.id for item in items), what)  # type: ignore[attr-defined]
        self.goods = {good.id: good for good in file.commodities}
        self.nodes = {node.id: node for node in file.nodes}
        self.edges = {edge.id: edge for edge in file.edges if edge.mode != "grid"}  # power lines carry no goods
        self.lanes = {lane.id: lane for lane in file.lanes}
        self.straits = {node.id: node.chokepoint for node in file.nodes if node.chokepoint}
        self.grids = {node.id: node.grid for node in file.nodes if node.grid}
        self.fabs = {node.id: node.fab for node in file.nodes if node.fab}
        self.plants = {node.id: node.osat for node in file.nodes if node.osat}

        for node in file.nodes:
            self._check_node(node)
        for edge in self.edges.values():
            self._check_edge(edge)
        self.lanes_on: dict[str, list[Lane]] = defaultdict(list)
        for lane in file.lanes:
            self._check_lane(lane)
            for name in lane.edges:
                self.lanes_on[name].append(lane)
        self._check_tables()
        self._check_start()

    def in_order(self, goods: Collection[str]) -> list[str]:
        """The goods among these names, in the order in which the file lists goods."""
        return [good for good in self.goods if good in goods]

    def carries(self, lane: Lane, good: str) -> bool:
        return all(good in self.edges[edge].K for edge in lane.edges)

    def lanes_for(self, edge: str, good: str) -> list[Lane]:
        return [lane for lane in self.lanes_on[edge] if self.carries(lane, good)]

    def path(self, route: Route) -> list[Edge]:
        """The edges from a route's own to the end of its lane."""
        names = self.lanes[route.lane].edges if route.lane is not None else [route.edge]
        return [self.edges[name] for name in names[names.index(route.edge) :]]

    def replaced(self, item: Edge | Lane) -> list[Edge]:
        """The edges of the way to which this edge or lane is an alternative."""
        ((kind, name),) = (item.alt_of or {}).items()
        known(name, self.lanes if kind == "lane" else self.edges, kind, f"alt_of of {item.id}")
        return [self.edges[edge] for edge in (self.lanes[name].edges if kind == "lane" else [name])]

    def _holds(self, node: str, good: str, where: str) -> None:
        known(node, self.nodes, "node", where)
        known(good, self.goods, "good", where)
        require(good in self.nodes[node].stock, f"{where}: node {node!r} has no stock of {good!r}")

    def _check_node(self, node: Node) -> None:
        where = f"node {node.id}"
        known(node.region, self.file.regions, "region", where)
        for section in ("chokepoint", "grid", "fab", "osat", "sink"):
            require(
                (getattr(node, section) is None) != (node.type == section),
                f"{where}: the section {section!r} belongs to nodes of that type, and each needs it",
            )
        for good, stock in node.stock.items():
            known(good, self.goods, "good", where)
            needs = {"salvage"} if node.chokepoint else {"storage", "holding_cost", "salvage"}
            needs = {"storage", "supply_rate"} if node.supplies else needs
            for key, value in stock:
                require(value is not None or key not in needs, f"{where}: the stock of {good} needs {key!r}")
                require(not value or key in needs, f"{where}: a {node.type} has no {key!r}")
        uses: list[str] = []
        if strait := node.chokepoint:
            require(
                set(strait.queue_holding) == set(strait.war_risk_cost) == set(node.stock),
                f"{where}: queue_holding, war_risk_cost and stock must list the same goods",
            )
        if grid := node.grid:
            uses = [fuel for fuel in grid.shares if fuel != UNMODELLED]
            require(abs(sum(grid.shares.values()) - 1) <= 1e-9, f"{where}: the shares must add up to 1")
            require(set(grid.ibar) <= set(uses), f"{where}: ibar lists a good that the grid does not burn")
            require(grid.rationed in (None, *grid.ibar), f"{where}: the rationed fuel needs an entry in ibar")
        if fab := node.fab:
            uses = [fab.input, fab.product]
            require(fab.w_scr <= fab.tau, f"{where}: w_scr must not exceed tau")
            require(fab.grid is not None or not fab.e, f"{where}: a fab that uses energy needs a grid")
            if fab.grid is not None:
                known(fab.grid, self.grids, "grid", where)
        if node.osat:
            uses = [*node.osat.packages, *node.osat.packages.values()]
        if node.sink:
            uses = list(node.sink.demand)
        unique(uses, f"{where}: among its inputs and products, good")
        for good in uses:
            self._holds(node.id, good, where)

    def _check_edge(self, edge: Edge) -> None:
        where = f"edge {edge.id}"
        require(edge.u0 is not None, f"{where} needs a capacity u0")
        require(edge.pool is not None, f"{where} needs a pool")
        unique(edge.K, f"{where}: good")
        for end in (edge.tail, edge.head):
            known(end, self.nodes, "node", where)
            for good in edge.K:
                known(good, self.goods, "good", where)
                require(self.goods[good].pool == edge.pool, f"{where}: {good} is not in the pool {edge.pool!r}")
                if end not in self.straits:
                    self._holds(end, good, where)
        require(not self.nodes[edge.head].supplies, f"{where} leads into a node that only supplies")
        require(edge.tau or edge.head not in self.straits, f"{where} leads into a strait, so tau must be at least 1")

    def _check_lane(self, lane: Lane) -> None:
        where = f"lane {lane.id}"
        for name in lane.edges:
            known(name, self.edges, "edge", where)
        edges = [self.edges[name] for name in lane.edges]
        for first, second in pairwise(edges):
            require(
                first.head == second.tail and first.head in self.straits,
                f"{where}: {first.id} and {second.id} must meet at a strait",
            )
        require(lane.chokepoints == [edge.head for edge in edges[:-1]], f"{where}: chokepoints must match its edges")
        unique(lane.chokepoints, f"{where}: strait")
        require(not {edges[0].tail, edges[-1].head} & self.straits.keys(), f"{where} starts or ends at a strait")
        for good in filter(lambda good: self.carries(lane, good), self.goods):
            for strait in lane.chokepoints:
                self._holds(strait, good, where)

    def _check_tables(self) -> None:
        file = self.file
        require(abs(sum(file.params.forecast_shares) - 1) <= 1e-9, "the forecast_shares must add up to 1")
        ways: list[Edge | Lane] = [*self.edges.values(), *file.lanes]
        for way in ways:
            if way.alt_of:
                self.replaced(way)
        for edge in self.edges.values():
            for good in edge.K if edge.head in self.straits else ():
                require(self.lanes_for(edge.id, good), f"edge {edge.id}: no lane carries {good} on from the strait")
        lines = sorted((edge.head, edge.tail) for edge in file.edges if edge.mode == "grid")
        for fab, grid in lines:
            require(fab in self.fabs and self.fabs[fab].grid == grid, f"the power line to {fab} is not from its grid")
        for strait, regions in file.chokepoint_adjacency.items():
            known(strait, self.straits, "strait", "chokepoint_adjacency")
            for region in regions:
                known(region, file.regions, "region", "chokepoint_adjacency")
        for region in [*file.region_class, *(end for trade in file.trade_adjacency for end in (trade.a, trade.b))]:
            known(region, file.regions, "region", "region_class or trade_adjacency")
        for ban in file.prohibitions_at_reset:
            known(ban.edge, self.edges, "edge", "prohibitions_at_reset")
            known(ban.k, self.goods, "good", "prohibitions_at_reset")

    def _check_stock(self, holdings: list[Holding]) -> None:
        totals: dict[tuple[str, str], float] = defaultdict(float)
        for held in holdings:
            self._holds(held.node, held.k, "initial stock")
            totals[held.node, held.k] += held.qty
        for (node, good), total in totals.items():
            where, storage = f"initial stock of {good} at {node}", self.nodes[node].stock[good].storage
            if node in self.straits:
                lots = sum(q.qty for q in self.file.initial_state.queue_lots if (q.chokepoint, q.k) == (node, good))
                require(abs(lots - total) <= 1e-9 * max(total, 1), f"{where} must equal its queue_lots")
            else:
                require(total <= (storage or 0), f"{where} exceeds the storage")

    def _check_start(self) -> None:
        start = self.file.initial_state
        require(start.rung is not None or not start.stock_by_rung, "initial_state: stock_by_rung needs a rung")
        for holdings in (start.stock, *start.stock_by_rung.values()):
            self._check_stock(holdings)
        for batch in start.fab_wip:
            known(batch.node, self.fabs, "fab", "fab_wip")
            fab = self.fabs[batch.node]
            require(
                batch.k == fab.product and batch.out_week <= fab.tau,
                f"fab_wip at {batch.node} must be its product, due within tau weeks",
            )
        for batch in start.osat_wip:
            known(batch.node, self.plants, "osat", "osat_wip")
            plant = self.plants[batch.node]
            require(
                batch.k in plant.packages.values() and batch.out_week <= plant.tau,
                f"osat_wip at {batch.node} must be one of its products, due within tau weeks",
            )
        for cargo in start.pipeline:
            where = f"initial shipment on {cargo.edge}"
            known(cargo.edge, self.edges, "edge", where)
            edge = self.edges[cargo.edge]
            require(cargo.k in edge.K, f"{where}: the edge does not carry {cargo.k!r}")
            require(
                cargo.arrival_week == cargo.dispatch_week + edge.tau, f"{where} must arrive tau weeks after it left"
            )
            lanes = [lane.id for lane in self.lanes_for(edge.id, cargo.k)]
            require(
                cargo.lane in lanes or (cargo.lane is None and edge.head not in self.straits),
                f"{where} needs a lane that carries {cargo.k} on that edge",
            )
        for lot in start.queue_lots:
            where = f"initial queue lot at {lot.chokepoint}"
            known(lot.lane, self.lanes, "lane", where)
            lane = self.lanes[lot.lane]
            passages = dict(zip(lane.chokepoints, pairwise(lane.edges), strict=True))
            require(
                self.carries(lane, lot.k) and passages.get(lot.chokepoint) == (lot.entry_edge, lot.next_edge),
                f"{where}: its good and edges must be those of lane {lane.id} there",
            )
            require(
                lot.arrival_week == lot.dispatch_week + self.edges[lot.entry_edge].tau,
                f"{where} must have arrived tau weeks after it left",
            )
