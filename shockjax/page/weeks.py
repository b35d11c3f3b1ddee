"""A network's episode, week by week: how each week looks, and a sentence about it."""

from collections.abc import Mapping, Sequence
from string import ascii_letters
from typing import TYPE_CHECKING, Any

import numpy as np

from shockjax.core.charts import short
from shockjax.core.errors import InputError
from shockjax.core.trees import take
from shockjax.core.types import Array, Float
from shockjax.lab.supply_weeks import Weeks
from shockjax.page.style import amount
from shockjax.page.timeline import Span
from shockjax.scoring.episode_sets import is_whole
from shockjax.supply import chart
from shockjax.supply.conditions import Conditions
from shockjax.supply.reach import Atlas
from shockjax.supply.sites import grouped

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LACK = 0.01  # of demand or base load
LARGE = 0.9  # the quantile of weekly cargo from which lines are widest
MOST_NEWS = 2
LETTERS = np.frombuffer(ascii_letters.encode(), "S1")


def _sums(weekly: Float[Array, "weeks items"], group: Array, count: int) -> Float[Array, "weeks groups"]:
    return np.stack([np.bincount(group, row, count) for row in weekly])


def _share(left: Array, whole: Array) -> Array:
    return np.where(whole > 0, left / np.where(whole > 0, whole, 1), 1)


class Film:
    """All agents' weeks in one episode. All share one scale of widths for bulk goods, and one for containers."""

    def __init__(
        self, atlas: Atlas, conditions: Conditions, played: Mapping[str, Weeks], events: Sequence[Span]
    ) -> None:
        self.atlas, self.net, self.conditions, self.events = atlas, atlas.net, conditions, events
        self.costs = {name: weeks.costs[..., :-1].sum(axis=(1, 2)) for name, weeks in played.items()}
        net, value = self.net, self.net.edges.trade_value[self.net.routes.trade]
        cargo = {name: self._by_edge(weeks.sent * value) for name, weeks in played.items()}
        pools, large = np.array([str(edge.pool) for edge in net.graph.edges.values()]), np.ones(len(net.edges.names))
        for pool in set(pools):
            loads = np.stack(list(cargo.values()))[..., pools == pool]
            large[pools == pool] = np.quantile(loads[loads > 0], LARGE) if loads.any() else 1
        allowed = self._by_edge(~conditions.banned) > 0
        edges = chart.states(allowed * _share(conditions.capacity, net.edges.capacity))
        nodes = chart.states(self._capacity_left())
        self.looks = {
            name: chart.Look(edges, chart.widths(cargo[name] / large), nodes, self._lacking(weeks))
            for name, weeks in played.items()
        }
        self.first = int(next(iter(self.costs.values())).argmax()) + 1

    def _by_edge(self, weekly: Float[Array, "weeks routes"]) -> Float[Array, "weeks edges"]:
        return _sums(weekly, self.net.routes.edge, len(self.net.edges.names))

    def _by_node(self, *parts: tuple[Array, Sequence[str]]) -> Float[Array, "weeks nodes"]:
        nodes = self.net.graph.nodes
        weekly = np.hstack([np.broadcast_to(rows, (self.net.weeks, len(names))) for rows, names in parts])
        return _sums(weekly, grouped((name for _, names in parts for name in names), nodes).of, len(nodes))

    def _capacity_left(self) -> Float[Array, "weeks nodes"]:
        net, now, lines = self.net, self.conditions, self.net.lines
        sources = [node for node, _ in net.stocks.names[net.stocks.supply]]
        names = (net.straits, sources, net.grids.names, lines.fab_names, lines.plant_names)
        left = (now.strait_open, now.supply, now.generation, now.fab_capacity, now.plant_capacity)
        whole = (1.0, net.stocks.supply_rate, net.grids.generation, lines.fab_capacity, lines.plant_capacity)
        return _share(*(self._by_node(*zip(figures, names, strict=True)) for figures in (left, whole)))

    def _lacking(self, weeks: Weeks) -> Array:
        markets, grids = [node for node, _ in self.net.markets.names], self.net.grids
        unmet, shed = weeks.unmet > LACK * self.net.markets.mean, weeks.shed > LACK * grids.base_load
        return self._by_node((unmet, markets), (shed, grids.names)) > 0

    def news(self, agent: str, week: int) -> str:
        """The week's cost, and the first few of the events that begin in it or are under way."""

        def listed(heading: str, labels: list[str]) -> str:
            more = f"; and {len(labels) - MOST_NEWS} more" * (len(labels) > MOST_NEWS)
            return f" {heading} {'; '.join(short(label, 90) for label in labels[:MOST_NEWS])}{more}." * bool(labels)

        now = [span for span in self.events if span.start < week and span.end > week - 1]
        now.sort(key=lambda span: span.start < 0)
        new = list(dict.fromkeys(span.label for span in now if span.start >= week - 1))
        old = list(dict.fromkeys(span.label for span in now if span.start < week - 1))
        cost = f"This week costs {amount(self.costs[agent][week - 1], 'dollars')}."
        return cost + listed("New —", new) + listed("Under way —", old)

    def figure(self, agent: str | None = None, week: int | None = None, titled: bool = True) -> "Figure":
        """By default, the first agent in its costliest week."""
        week = self.first if week is None else week
        if not (is_whole(week, 1) and week <= self.net.weeks):
            raise InputError(f"the weeks of {self.net.name} run from 1 to {self.net.weeks}, so none is {week!r}")
        agent = next(iter(self.looks)) if agent is None else agent
        title = f"{agent}, week {week} of {self.net.weeks}" * titled
        return chart.network_chart(self.net, take(self.looks[agent], week - 1), title)

    def as_data(self) -> dict[str, Any]:
        """For the page's script: each week has a letter for each patch of the figure, which stands for a style."""
        edges = [
            chart.edge_style(state, width) for state in range(len(chart.STATES)) for width in range(len(chart.WIDTHS))
        ]
        styles: dict[str, list[dict[str, Any]]] = {
            "edge": [{"stroke": e["edgecolor"], "strokeWidth": e["linewidth"], "opacity": e["alpha"]} for e in edges],
            "node": [{"fill": colour} for colour in chart.STATES.values()],
            "ring": [{"stroke": "black", "opacity": shown} for shown in (0, 1)],
        }

        def letters(codes: Array) -> list[str]:
            return [LETTERS[row].tobytes().decode() for row in codes.astype(int)]

        def own(name: str, look: chart.Look) -> dict[str, Any]:
            codes = {"edge": look.edges * len(chart.WIDTHS) + look.widths, "node": look.nodes, "ring": look.lacking}
            news = [self.news(name, week) for week in range(1, self.net.weeks + 1)]
            return {"codes": {kind: letters(table) for kind, table in codes.items()}, "news": news}

        return {
            "count": self.net.weeks,
            "first": self.first,
            "styles": {kind: dict(zip(ascii_letters, table, strict=False)) for kind, table in styles.items()},
            "agents": [own(name, look) for name, look in self.looks.items()],
        }
