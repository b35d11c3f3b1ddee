"""A supply network, compiled from its file to the arrays that the week needs."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from shockjax.core.arithmetic import grid_for
from shockjax.core.errors import InputError, naming
from shockjax.core.files import digest, validate
from shockjax.core.types import Array, Float
from shockjax.supply.graph import Graph, Route, require
from shockjax.supply.schema import NetworkFile
from shockjax.supply.sites import Grids, Lines, Markets, Stocks, numbered
from shockjax.supply.ways import Edges, Overrides, Queues, Routes

DESCRIPTIVE = ("kind", "units", "routing_table", "compatibility", "use", "provenance")
MAX_WEEKLY_FIGURES = 2_000_000  # weeks times routes, which is what a scenario's size follows


def _filled(shape: int | tuple[int, int], entries: Iterable[tuple[Any, float]]) -> Float[Array, " *shape"]:
    table = np.zeros(shape)
    for position, quantity in entries:
        table[position] += quantity
    return table


class Network:
    """The fixed part of an environment. `content` is the parsed JSON of a network file."""

    def __init__(self, content: Any, origin: object = "network") -> None:
        self.file = validate(NetworkFile, content, origin)
        self.document = content
        self.content = {key: value for key, value in content.items() if key not in DESCRIPTIVE}
        self.digest = digest(self.file.model_dump(mode="json", exclude=set(DESCRIPTIVE), exclude_none=True))
        self.mark = int(self.digest[:7], 16)  # what each scenario carries of it
        self.file_hash = digest(content)  # the name by which shockbench-flow's scenarios refer to this file
        self.name, self.weeks = self.file.instance_id, self.file.T
        with naming(origin):
            self.graph = graph = Graph(self.file)
            self.stocks = Stocks(graph)
            self.grids = Grids(graph, self.stocks)
            self.lines = Lines(graph, self.stocks)
            self.markets = Markets(graph, self.stocks)
            self.edges = Edges(graph)
            self.routes = Routes(graph, self.stocks, self.edges)
            longest = max(self.weeks, self.routes.belt.leads.max())
            require(
                longest * len(self.routes.names) <= MAX_WEEKLY_FIGURES,
                f"weeks times routes exceeds the limit of {MAX_WEEKLY_FIGURES:,}",
            )
            self.queues = Queues(graph, self.edges, self.routes)
            self.overrides = Overrides(graph, self.routes, self.queues)
        self.straits = list(graph.straits)
        self.slots = self.routes.names[self.routes.slots]
        self._lay_out_start()

        # A request above this is shrunk along with its edge's others; it still exceeds every capacity.
        self.request_ceiling = 2.0 ** math.ceil(math.log2(2 * self.edges.capacity.max() + 1))
        sums = [
            self.request_ceiling * len(self.routes.names),
            self.weeks * self.edges.capacity.sum() + self.start_transit.sum() + self.start_book[:, -1].sum(),
            self.stocks.storage.sum() + self.start_batches.sum(),
            self.routes.detour_weeks @ self.edges.capacity[self.routes.edge[self.routes.detours]],
            self.grids.generation.sum() + self.lines.fab_capacity @ self.lines.fab_energy * self.file.params.alpha_max,
        ]
        self.grid = grid_for(max(sums))
        self.dust = 16 * self.grid  # so little is what rounding left, and no agent is shown it as cargo

    def _lay_out_start(self) -> None:
        start, routes, lines, queues = self.file.initial_state, self.routes, self.lines, self.queues
        line, queue, cohort = numbered(lines.names), numbered(queues.names), numbered(queues.early_weeks)
        self.start_transit = _filled(
            routes.belt.size,
            (
                (routes.belt.first[routes.index[Route(s.edge, s.k, s.lane)]] + s.arrival_week - 1, s.qty)
                for s in start.pipeline
            ),
        )
        self.start_batches = _filled(
            lines.belt.size,
            ((lines.belt.first[line[b.node, b.k]] + b.out_week - 1, b.qty) for b in start.fab_wip + start.osat_wip),
        )
        self.start_book = _filled(
            (len(queue), queues.cohorts),
            (((queue[q.chokepoint, q.k, q.lane], 1 + cohort[q.arrival_week]), q.qty) for q in start.queue_lots),
        ).cumsum(axis=1)

    def start_stock(self, intensity: float) -> Float[Array, " stocks"]:
        """The stock on hand before week 1. A network may give one for each intensity that it supports."""
        start, index = self.file.initial_state, self.stocks.index
        by_intensity = {intensity if start.rung is None else start.rung: start.stock} | start.stock_by_rung
        if intensity not in by_intensity:
            listed = ", ".join(map(str, sorted(by_intensity)))
            raise InputError(f"{self.name} has starting stocks for the intensities {listed}, not for {intensity}")
        held = by_intensity[intensity]
        return _filled(len(index), ((index[h.node, h.k], h.qty) for h in held if (h.node, h.k) in index))
