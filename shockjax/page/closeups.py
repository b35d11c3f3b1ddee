"""The panels that look closely: one episode, what its events cost, and what the loss of each thing would cost."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from shockjax import lab
from shockjax.core.charts import short
from shockjax.core.errors import InputError
from shockjax.lab.editing import editor_of
from shockjax.lab.shop_edits import job_names
from shockjax.lab.trials import assets
from shockjax.page import plots
from shockjax.page.document import Panel
from shockjax.page.overview import Panels
from shockjax.page.study import Study
from shockjax.page.timeline import MOST_ROWS, Strain, shop_spans, supply_spans, timeline
from shockjax.page.weeks import Film
from shockjax.shop.chart import gantt
from shockjax.shop.schedule import Schedule

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_RANKED, SHOP_EPISODES = 12, 32


def _network_episode(study: Study) -> Panels:
    (episode, scenario, name, _), task = study.shown, study.domain.env.task
    spans = supply_spans(task, scenario.events)
    played = {agent: player.trace(scenario, episode) for agent, player in study.players.items()}
    film = Film(task.atlas, scenario.conditions, played, spans)
    study.results["episode"] = {"number": episode, "costs": {agent: weeks.total for agent, weeks in played.items()}}
    strain = Strain("Cost of the week", "dollars", film.costs, "Week", origin=0.5)
    count = len({span.label for span in spans})
    guide = (
        f"This is {name}. The bars show when disruptions are in force, and the lines what each agent pays each week."
        " A cost often follows its cause by weeks, as stocks run down first."
    )
    guide += f" Of {count} rows, these are the most harmful of each type." * (count > MOST_ROWS)
    yield "timeline", Panel("One episode", guide, partial(timeline, study.cast, spans, strain))
    guide = (
        "The same episode; move the slider to choose a week. Goods flow from left to right, and some dip through the"
        " straits. The more the agent sends that week, the wider a line; faint ones are idle. Colours show"
        " the capacity that events have left, and a ring marks a market or grid that is short by more than 1%."
    )
    yield "network", Panel("The network, week by week", guide, film.figure, None, study.cast.names, film.as_data())


def _schedule(
    machines: Sequence[str], jobs: Sequence[str], schedules: Mapping[str, Schedule], agent: str | None = None
) -> "Figure":
    agent = next(iter(schedules)) if agent is None else agent
    figure = gantt(schedules[agent], machines, jobs, title=agent)
    figure.axes[-1].set_xlabel("Time (time units)")
    return figure


def _shop_episode(study: Study) -> Panels:
    (episode, scenario, name, _), domain = study.shown, study.domain
    played = {agent: player.play(scenario, [episode]) for agent, player in study.players.items()}
    costs = {agent: float(own.cost[0]) for agent, own in played.items()}
    study.results["episode"] = {"number": episode, "costs": costs}
    if any(span.start > 0 for span in shop_spans(scenario)):
        busy = max(np.flatnonzero(own.strain[0]).max(initial=0) for own in played.values())
        jobs = {agent: own.strain[0, : min(busy + 2, domain.periods - 1)] for agent, own in played.items()}
        strain = Strain("In the shop", "jobs", jobs, "Time (time units)", domain.period)
        guide = (
            f"This is {name}. Each mark is an event, and a wide one lasts that long. The lines count the jobs that have"
            " arrived and are not yet done: a hump is a backlog."
        )
        yield "timeline", Panel("One episode", guide, partial(timeline, study.cast, shop_spans(scenario), strain))
    schedules = {}
    for agent, player in study.players.items():
        try:
            schedules[agent] = player.trace(scenario, episode)
        except InputError as error:
            study.notes.append(str(error))
    guide = (
        f"This is {name}. Each row is a machine and each bar an operation, in the colour of its job and with"
        " the job's name where it fits. A gap is idle time."
    )
    draw = partial(_schedule, domain.machine_names, job_names(domain.env, scenario), schedules)  # type: ignore[attr-defined]
    if schedules:
        yield "gantt", Panel("The schedule", guide, draw, None, list(schedules))


def episode(study: Study) -> Panels:
    return _shop_episode(study) if study.is_shop else _network_episode(study)


def _ranking(
    study: Study, part: str, costs_of: Callable[[lab.Player], lab.Costs], label: Callable[[lab.Cost], str]
) -> tuple[Callable[[], "Figure"], list[lab.Cost]] | None:
    """The rows that matter most to any agent, unless none matters; and all rows of one agent."""
    study.results[part] = found = {name: costs_of(player) for name, player in study.players.items()}
    study.notes += [note for costs in found.values() for note in costs.notes]
    # Each agent's rows are ranked by its own costs. In order of what they describe, they line up.
    rows = {name: sorted(costs.rows, key=lambda row: repr(row[1:7])) for name, costs in found.items()}
    extra = np.array([[row.extra for row in own] for own in rows.values()])
    largest = np.argsort(-np.abs(extra).max(axis=0), kind="stable")[:MOST_RANKED]
    if not (kept := sorted((n for n in largest if extra[:, n].any()), key=lambda n: -extra[:, n].max())):
        return None
    points = {name: [(own[n].extra, own[n].low, own[n].high) for n in kept] for name, own in rows.items()}
    series, every = plots.Series(f"Extra {study.cost}", study.domain.unit, points), rows[study.cast.baseline]
    return partial(plots.bars, study.cast, [label(every[n]) for n in kept], [series]), every


def _among(rows: Sequence[lab.Cost]) -> str:
    return f" Of {len(rows):,} in all, these matter most." * (len(rows) > MOST_RANKED)


def event_costs(study: Study) -> Panels:
    def label(row: lab.Cost) -> str:
        start = row.start or 0
        when = f"at {round(start, 1):g}" if study.is_shop else f"week {int(start)}" if start >= 1 else "before week 1"
        return f"{short(row.name, 64)} ({when})"

    episode, scenario, _, env = study.shown
    costs_of = partial(lab.event_costs, env, scenario=scenario, progress=study.progress)
    count = len(editor_of(env).events(scenario))
    if count and study.affords("event-costs", count) and (ranking := _ranking(study, "event_costs", costs_of, label)):
        guide = (
            f"Each agent plays episode {episode} again, without one event at a time. The bar is what that event cost"
            " it; one to the left of zero means that it happened to help. Events interact, so the bars do not add up."
            + _among(ranking[1])
        )
        yield "event-costs", Panel("What each event cost", guide, ranking[0])


def criticality(study: Study) -> Panels:
    """A network is tried without other events. Random shops differ too much for one to stand for all."""
    count = min(study.episodes, SHOP_EPISODES) if study.is_shop else None
    costs_of = partial(lab.criticality, study.domain, scenarios=count, progress=study.progress)
    if not study.affords("criticality", len(assets(study.domain, None))):
        return
    if ranking := _ranking(study, "criticality", costs_of, lambda row: row.name):
        draw, rows = ranking
        lasts, start = rows[0].duration, rows[0].start
        guide = (
            f"One machine at a time is down from time {start:g} for {lasts:g} time units."
            if study.is_shop
            else f"One strait, route, source, grid or plant at a time is lost from week {start:g} for {lasts:g} weeks,"
            " in an episode without other events."
        )
        guide += f" The longer the bar, the more the agent depends on it.{_among(rows)}"
        guide += f" Means over {count} episodes, with 90% intervals." * ((count or 0) > 1)
        yield "criticality", Panel("What must not fail", guide, draw)
