"""What an agent may know in one week, before it is written out as arrays or as lists."""

from typing import NamedTuple

import numpy as np

from shockjax.contract.feeds import Feeds, episode_feeds
from shockjax.contract.graph_now import graph_now
from shockjax.contract.holdings import Holdings, Rows
from shockjax.contract.layout import Layout
from shockjax.contract.stepping import Stepper
from shockjax.core.packing import Packing
from shockjax.core.types import Array, Bool, Float, Int
from shockjax.supply.definition import Task
from shockjax.supply.information.coverage import Coverage
from shockjax.supply.information.regimes import DEFAULT_REGIME, Regime
from shockjax.supply.scenario import Scenario

LISTED_FEEDS = ("messages", "pending_prohibitions", "closure_end")
COVERED_EDGES, COVERED_STRAITS = ("u", "c", "tau"), ("open", "kappa.tb", "kappa.ct", "war_risk")
LAST_WEEK = {
    "last_week.clip.requested": "requested",
    "last_week.clip.executed": "executed",
    "last_week.cost_components": "costs",
    "last_week.sinks.demand": "demand",
    "last_week.sinks.served": "served",
    "last_week.sinks.lost": "lost",
    "last_week.shed.qty": "shed",
}


class News(NamedTuple):
    """All that an episode will show of the world outside. Each table has a row more than the episode has weeks."""

    figures: Float[Array, "weeks outside"]  # NaN where hidden
    dark: list[bool]  # nothing is shown
    feeds: Feeds
    listed: dict[str, tuple[Int[Array, "fields rows"], Bool[Array, "weeks rows"]]]  # a feed's rows, and when they show


class Viewer:
    """Joins the agent's own state with the week's news. `example` is any scenario of the task."""

    def __init__(self, task: Task, regime: Regime, layout: Layout, stepper: Stepper, example: Scenario) -> None:
        self.task, self.regime, self.layout, self.stepper = task, regime, layout, stepper
        self.holdings, report = Holdings(task.network, layout), stepper.report
        self.coverage = None if regime.hops is None else Coverage(task.atlas)
        outside = {name: table[0] for name, table in self._outside(example, DEFAULT_REGIME)[0].items()}
        places = {name: np.arange(at.start, at.stop) for name, at in report.places.items()}
        own = {"week": places["week"], "stock.qty": places["stock"][self.holdings.stock_order]}
        own |= {"backlog.qty": places["backlog"]} | {key: places[name] for key, name in LAST_WEEK.items()}
        self.own_places = np.concatenate(list(own.values()))
        self.outside, self.figures = Packing(outside), Packing(own | outside)

    def _outside(self, scenario: Scenario, regime: Regime | str) -> tuple[dict[str, Array], Feeds]:
        layout, feeds = self.layout, episode_feeds(self.task, scenario, regime)
        warning = np.full((layout.T, layout.n_units), np.nan) if feeds.warning is None else feeds.warning
        tables = {"slot_mask": ~scenario.outlook.path_allowed, "demand_forecast.qty": feeds.forecast}
        tables["override_banned"] = scenario.conditions.banned[:, self.task.network.overrides.route.of]
        return graph_now(self.task, scenario) | tables | {"warning.score": warning}, feeds

    def news(self, scenario: Scenario, regime: Regime | str) -> News:
        tables, feeds = self._outside(scenario, regime)
        figures, dark = np.empty((self.layout.T + 1, self.outside.size)), np.append(feeds.blackout, True)
        for name, table in tables.items():
            self.outside.view(figures[:-1], name)[...] = table
        figures[dark] = np.nan
        weeks, listed = np.arange(1, self.layout.T + 1)[:, None], {}
        for name in LISTED_FEEDS:
            if (feed := getattr(feeds, name)) is not None:
                listed[name] = np.array(list(feed.columns.values())), (feed.first <= weeks) & (weeks <= feed.last)
        return News(figures, dark.tolist(), feeds, listed)

    def numbers(self, report: Float[Array, " report"], news: News, week: int) -> Float[Array, " figures"]:
        """Everything of a fixed size, as `self.figures` lays it out; NaN where it is not shown."""
        figures = np.concatenate([report.take(self.own_places), news.figures[week - 1]])
        figures[0] = week
        if self.coverage:
            kernel = self.stepper.host_kernel
            held = kernel.holdings(self.stepper.world_of(report))
            sight = self.coverage.sight(kernel.arithmetic, held, self.regime.hops or 0)
            for names, seen in ((COVERED_EDGES, sight.edges), (COVERED_STRAITS, sight.straits)):
                for name in names:
                    self.figures.view(figures, f"graph_now.{name}")[~seen] = np.nan
        return figures

    def rows(
        self, name: str, report: Float[Array, " report"], news: News, week: int, ever: bool = False
    ) -> Rows | None:
        """One of the lists, or None if it is not shown. With `ever`, messages stay listed after their threads end."""
        if name not in LISTED_FEEDS:
            part = {"pipeline": "transit", "queue_lots": "book", "wip": "batches"}[name]
            return getattr(self.holdings, name)(self.stepper.report.view(report, part), week)
        if news.dark[week - 1] or name not in news.listed:
            return None
        columns, shown = news.listed[name]
        return Rows(columns.compress(getattr(news.feeds, name).first <= week if ever else shown[week - 1], axis=1))
