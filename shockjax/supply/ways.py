"""The edges of a network as arrays: routes, the queues at straits, and the overrides of those queues."""

from itertools import groupby, pairwise

import numpy as np

from shockjax.core.arithmetic import Groups
from shockjax.core.tables import Tables
from shockjax.supply.conveyor import Conveyor
from shockjax.supply.graph import Graph, Route, require
from shockjax.supply.schema import POOLS
from shockjax.supply.sites import Stocks, flags, grouped, ints, numbered, reals

MAX_ROUTES = 20_000
MAX_OVERRIDE_LANES = 100  # for one good at one strait; the work of an override grows with its square


class Edges(Tables):
    """The edges that carry goods, and each (edge, good), which is what a ban or a tariff applies to."""

    def __init__(self, graph: Graph) -> None:
        edges = graph.edges.values()
        self.names = list(graph.edges)
        self.capacity = reals(edge.u0 for edge in edges)
        self.freight = reals(edge.c0 for edge in edges)
        self.trades = [(edge.id, good) for edge in edges for good in graph.in_order(edge.K)]
        self.trade_edge = grouped((edge for edge, _ in self.trades), self.names)
        self.trade_value = reals(graph.goods[good].v for _, good in self.trades)
        bans = {(ban.edge, ban.k) for ban in graph.file.prohibitions_at_reset}
        self.always_banned = flags(trade in bans for trade in self.trades)


def _detours(graph: Graph) -> dict[tuple[str, str | None], int]:
    """The extra weeks at sea of each alternative way, charged on the edge where it leaves the usual one.

    The key's lane is None where all cargo on the edge pays.
    """
    detours: dict[tuple[str, str | None], int] = {}
    for edge in graph.edges.values():
        if edge.alt_of and edge.mode == "sea":
            detours[edge.id, None] = edge.tau - sum(usual.tau for usual in graph.replaced(edge))
    for lane in graph.lanes.values():
        edges = [graph.edges[name] for name in lane.edges]
        if not lane.alt_of or any(edge.mode != "sea" for edge in edges):
            continue
        usual, whole = graph.replaced(lane), "lane" in lane.alt_of
        forks = [edge for edge in edges if edge not in usual and (whole or edge.tail == usual[0].tail)]
        require(forks, f"lane {lane.id} never leaves the way that it is an alternative to")
        require(not any(edge.alt_of for edge in edges), f"lane {lane.id} and one of its edges both have alt_of")
        sailed = edges if whole else edges[edges.index(forks[0]) :]
        extra = sum(edge.tau for edge in sailed) - sum(edge.tau for edge in usual)
        charged = (forks[0].id, lane.id if forks[0] is edges[0] else None)
        require(detours.setdefault(charged, extra) == extra, f"the detours that fork at {forks[0].id} differ in length")
    for (name, _), extra in detours.items():
        require(extra >= 0, f"the alternative by {name} is quicker than the way that it replaces")
    return detours


class Routes(Tables):
    """Every way that cargo can be on an edge: the agent's slots, then one per queue, then the ways off all lanes."""

    def __init__(self, graph: Graph, stocks: Stocks, edges: Edges) -> None:
        slots, onward, off_lane = [], [], []
        for name, good in edges.trades:
            edge, lanes = graph.edges[name], [Route(name, good, lane.id) for lane in graph.lanes_for(name, good)]
            if edge.tail in graph.straits:
                onward += lanes
                off_lane += [Route(name, good, None)] if graph.goods[good].override and not lanes else []
            else:
                slots += lanes or [Route(name, good, None)]
        require(slots, "the network has no edge on which anything can be sent")
        under_way = [Route(cargo.edge, cargo.k, cargo.lane) for cargo in graph.file.initial_state.pipeline]
        self.index = numbered([*slots, *onward, *off_lane, *under_way])
        self.names: list[Route] = list(self.index)
        require(len(self.names) <= MAX_ROUTES, f"the network has {len(self.names)} routes; the limit is {MAX_ROUTES}")
        self.slots, self.onward = slice(0, len(slots)), slice(len(slots), len(slots) + len(onward))

        on = [(graph.edges[route.edge], route.good) for route in self.names]
        self.edge = grouped((route.edge for route in self.names), edges.names).of
        self.trade = grouped((route[:2] for route in self.names), edges.trades).of
        self.belt = Conveyor(ints(edge.tau for edge, _ in on))
        self.by_edge, self.by_trade = Groups(self.edge, len(edges.names)), Groups(self.trade, len(edges.trades))
        self.slot_edge = Groups(self.edge[self.slots], len(edges.names))
        self.slot_stock = grouped(((edge.tail, good) for edge, good in on[self.slots]), stocks.names)
        self.landing = np.flatnonzero([edge.head not in graph.straits for edge, _ in on])
        self.landing_stock = grouped(((on[r][0].head, on[r][1]) for r in self.landing), stocks.names)
        self.from_strait = slice(len(slots), None)
        self.destination = grouped(((graph.path(route)[-1].head, route.good) for route in self.names), stocks.names)
        self.salvage = reals(graph.nodes[edge.head].stock[good].salvage for edge, good in on)

        straits = numbered(graph.straits)
        self.strait = ints(straits.get(edge.tail, -1) for edge, _ in on)
        self.war_premium = np.zeros((3, len(on)))  # by the strait's risk class
        for position, (edge, good) in enumerate(on):
            if edge.tail in straits and graph.lanes_on[edge.id]:
                self.war_premium[1:, position] = graph.straits[edge.tail].war_risk_cost.get(good, (0, 0, 0))[1:]

        detours, params = _detours(graph), graph.file.params
        extra = [detours.get((route.edge, route.lane), detours.get((route.edge, None))) for route in self.names]
        self.fleet = ints(-1 if weeks is None else POOLS.index(on[r][0].pool) for r, weeks in enumerate(extra))
        self.detours = np.flatnonzero(self.fleet >= 0)
        self.detour_weeks = reals(extra)[self.detours]
        self.detour_fleet = Groups(self.fleet[self.detours], len(POOLS))
        self.spare_fleet = reals(getattr(params.fleet_share, p) * getattr(params.fleet_measure, p) for p in POOLS)

        # Each slot's whole path, padded with -1.
        paths = [graph.path(route) for route in slots]
        self.path = np.full((len(slots), max(map(len, paths))), -1)
        for slot, path in enumerate(paths):
            self.path[slot, : len(path)] = [self.index[slots[slot]._replace(edge=edge.id)] for edge in path]
        self.path_weeks = ints(sum(edge.tau for edge in path) for path in paths)
        self.path_freight = reals(sum(edge.c0 for edge in path) for path in paths)
        self.path_edge, self.path_trade, self.path_strait = (
            np.where(self.path < 0, -1, table[self.path]) for table in (self.edge, self.trade, self.strait)
        )


class Queues(Tables):
    """One queue per (strait, good, lane). It leaves by an exit (an edge) through a gate (a strait's pool)."""

    def __init__(self, graph: Graph, edges: Edges, routes: Routes) -> None:
        leaving = routes.names[routes.onward]
        self.names = [(graph.edges[route.edge].tail, route.good, route.lane) for route in leaving]
        before = {(lane.id, b): a for lane in graph.lanes.values() for a, b in pairwise(lane.edges)}
        self.feeder = ints(routes.index[route._replace(edge=before[route.lane or "", route.edge])] for route in leaving)
        self.strait = routes.strait[routes.onward]
        self.salvage = routes.salvage[self.feeder]
        holding = [graph.straits[strait].queue_holding[good] for strait, good, _ in self.names]
        self.holding = np.array(holding).reshape(-1, 3).T  # by the strait's risk class

        exits = [edge for edge in graph.edges.values() if edge.tail in graph.straits]
        self.exit_names = [edge.id for edge in exits]
        self.exit_edge = grouped(self.exit_names, edges.names).of
        self.exits = grouped((route.edge for route in leaving), self.exit_names)
        self.gate_names = list(numbered((edge.tail, edge.pool) for edge in exits))
        self.gates = grouped(((edge.tail, edge.pool) for edge in exits), self.gate_names)
        self.queue_gate = Groups(self.gates.of[self.exits.of], self.gates.size)
        self.gate_strait = grouped((strait for strait, _ in self.gate_names), graph.straits).of
        self.throughput = reals(graph.straits[s].k_c * getattr(graph.straits[s].mu, p) for s, p in self.gate_names)

        # The book's columns: an empty one, the weeks in which the starting lots came, and the episode's weeks.
        self.early_weeks = sorted({lot.arrival_week for lot in graph.file.initial_state.queue_lots})
        self.first_cohort = 1 + len(self.early_weeks)
        self.cohorts = -(-(self.first_cohort + graph.file.T) // 8) * 8  # whole vector registers
        self.last_cohort = self.first_cohort + graph.file.T - 1

        # The fleet limit reaches a queue by its own way out, or by an override of its tanker good on another.
        on_detours = {(graph.edges[routes.names[r].edge].tail, routes.names[r].good) for r in routes.detours}
        overridden = flags(graph.goods[good].override and (at, good) in on_detours for at, good, _ in self.names)
        limited = (routes.fleet[routes.onward] >= 0) | overridden
        self.plain, self.thinned = np.flatnonzero(~limited), np.flatnonzero(limited)
        self.place = np.where(limited, limited.cumsum(), (~limited).cumsum()) - 1  # among its own kind


class Overrides(Tables):
    """The slots by which an agent sends queued tanker cargo itself. A cargo is one such good at one strait."""

    def __init__(self, graph: Graph, routes: Routes, queues: Queues) -> None:
        tanker = [good.id for good in graph.goods.values() if good.override]
        self.cargo_names = [(strait, good) for strait in graph.straits for good in tanker]
        cargoes, exits = numbered(self.cargo_names), numbered(queues.exit_names)

        def cargo_of(route: Route) -> int:
            return cargoes.get((graph.edges[route.edge].tail, route.good), -1)

        usable = [r for r in routes.names if r.lane is not None or not graph.lanes_for(r.edge, r.good)]
        self.names = sorted((route for route in usable if cargo_of(route) >= 0), key=cargo_of)
        self.route = grouped(self.names, routes.names)
        self.cargo = Groups(ints(map(cargo_of, self.names)), len(cargoes))
        self.exit = Groups(ints(exits[route.edge] for route in self.names), len(exits))
        self.gate = Groups(queues.gates.of[self.exit.of], queues.gates.size)
        self.queue_cargo = ints(map(cargo_of, routes.names[routes.onward]))
        self.tanker_queues = np.flatnonzero(self.queue_cargo >= 0)
        self.tanker_cargo = Groups(self.queue_cargo[self.tanker_queues], len(cargoes))
        require(
            np.bincount(self.cargo.of).max(initial=0) <= MAX_OVERRIDE_LANES,
            f"a tanker good may have at most {MAX_OVERRIDE_LANES} ways out of one strait",
        )
        self._lay_out_turns(routes, queues)

    def _lay_out_turns(self, routes: Routes, queues: Queues) -> None:
        """A cargo's slots take their turns at the head of the queue. Neighbours on one fleet share a turn.

        A draw is one turn's claim on one queue; inside a cohort, the queue whose cargo sailed first gives first.
        """
        alike = zip(self.cargo.of.tolist(), routes.fleet[self.route.of].tolist(), strict=True)
        turns = [(cargo, fleet, len(list(slots))) for (cargo, fleet), slots in groupby(alike)]
        ends = np.cumsum([size for *_, size in turns], dtype=int)
        feeder = queues.feeder
        sailed = np.lexsort((feeder, routes.edge[feeder], -routes.belt.leads[feeder]))

        claims, draws, ahead, rounds = [], [], [], []  # type: ignore[var-annotated]
        for turn, (cargo, fleet, _) in enumerate(turns):
            claims += [(slot, turn) for slot in np.flatnonzero(self.cargo.of[: ends[turn]] == cargo)]
            members = sailed[self.queue_cargo[sailed] == cargo]
            ahead += [(len(draws) + a, len(draws) + b) for b in range(len(members)) for a in range(b)]
            draws += [(queue, turn, fleet) for queue in members]
            rounds += [sum(other == cargo for other, *_ in turns[:turn])] * len(members)

        self.claim_slot, claim_turn = np.array(claims, int).reshape(-1, 2).T  # the slots up to each turn's end
        self.draw_queue, draw_turn, draw_fleet = np.array(draws, int).reshape(-1, 3).T
        self.ahead_draw, behind = np.array(ahead, int).reshape(-1, 2).T
        self.claim_turn, self.draw_turn = Groups(claim_turn, len(turns)), Groups(draw_turn, len(turns))
        self.ahead_of = Groups(behind, len(draws))
        self.round_draw = np.full((max(rounds, default=0) + 1, len(feeder)), -1)  # each queue's n-th draw
        self.round_draw[ints(rounds), self.draw_queue] = np.arange(len(draws))
        self.round_fleet = np.append(draw_fleet, -1)[self.round_draw]
