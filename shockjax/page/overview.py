"""The panels that sum up many episodes: scores, where the cost arises, and stress tests."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import partial

import numpy as np

from shockjax import lab
from shockjax.core.errors import InputError
from shockjax.core.types import Array, Float
from shockjax.kit.contestants import open_contestant
from shockjax.lab.stress_results import USUAL
from shockjax.page import plots
from shockjax.page.document import Panel, Table
from shockjax.page.plots import Point, Series
from shockjax.page.study import Study
from shockjax.page.style import number, unit_for, words
from shockjax.scoring.evaluation import Score, score_all
from shockjax.supply.names import EVENTS, Names

ITEMISED_EPISODES, MOST_BARS = 16, 10
SLIGHT = 0.01  # of the largest; smaller costs share one bar
COMPONENTS = {
    "freight": "Freight",
    "war_risk": "War-risk premiums",
    "tariff": "Tariffs",
    "holding": "Holding stock",
    "queue_holding": "Queueing at straits",
    "shortage": "Unmet demand",
    "disposal": "Disposal of surplus",
    "shed": "Power cuts",
    "salvage": "Value of what is left",
    "work": "Being worked on",
    "downtime": "Waiting for a machine that is down",
    "waiting": "Waiting otherwise",
}
BREAKDOWNS = {  # what the bars are, by component and by place
    "cost": ("Each kind of cost in an episode.", "The nodes at which most is paid."),
    "makespan": (
        "How time is spent on the chain of operations that ends last.",
        "The machines at which the chain of operations that ends last spends its time.",
    ),
    "tardiness": (
        "How late jobs spend the time after their due dates.",
        "The machines at which late jobs spend the time after their due dates.",
    ),
}
Panels = Iterator[tuple[str, Panel]]


def _series(study: Study, title: str, measure: str, sweep: str = USUAL, levels: Sequence[str] = (USUAL,)) -> Series:
    """One measure of the stress test. The baseline saves nothing over itself."""
    found = study.results["stress"].find
    rows = {name: [found(name, measure, sweep, level) for level in levels] for name in study.cast.names}
    points = {name: [(row.value, row.low, row.high) for row in own] for name, own in rows.items()}
    return Series(title, rows[study.cast.baseline][0].unit, points)


def _saving(study: Study, sweep: str = USUAL, levels: Sequence[str] = (USUAL,)) -> Series:
    return _series(study, "Saving over the baseline", "saving_share", sweep, levels)


def _tail(study: Study, sweep: str = USUAL, levels: Sequence[str] = (USUAL,)) -> Series:
    return _series(study, f"Mean of the worst {study.results['stress'].tail:.0%}", "cvar", sweep, levels)


def _cell(value: float, low: float, high: float) -> str:
    return number(value) + (f"\n{number(low)} to {number(high)}" if low < high else "")


def _table(study: Study, series: Sequence[Series]) -> Table:
    tables, headings = zip(*(one.scaled() for one in series), strict=True)
    rows = [[name, *(_cell(*table[name][:, 0]) for table in tables)] for name in study.cast.names]
    return Table(["Agent", *headings], rows)


def _benchmark_scores(study: Study) -> dict[str, Score]:
    env = study.domain.env
    with ExitStack() as stack:
        contestants = {
            name: stack.enter_context(open_contestant(agent, env.with_regime, study.players[name].regime))
            for name, agent in study.agents.items()
            if name != study.cast.baseline
        }
        try:
            return score_all(env, contestants, progress=study.progress)
        except InputError as error:
            study.notes.append(f"the benchmark's score is left out: {error}")
            return {}


def scores(study: Study) -> Panels:
    guide, series, ends = [], [], {}
    if not study.is_shop and len(study.cast.names) > 1 and (found := _benchmark_scores(study)):
        study.results["scores"] = found
        study.notes += [
            f"the naive rule played {one.fallback_weeks} weeks of the score for {name}; first error: {one.first_error}"
            for name, one in found.items()
            if one.fallback_weeks
        ]
        points: dict[str, list[Point]] = {name: [(one.score, *(one.interval or ()))] for name, one in found.items()}
        series.append(Series("Score", "", points | {study.cast.baseline: [(0.0,)]}))
        ends, count = {0.0: "naive rule", 1.0: "clairvoyant plan"}, len(next(iter(found.values())).rows)
        guide.append(
            f"The score is the benchmark's, on its {count} dev episodes: 0 is the naive rule, and 1 a plan that knows"
            " the future."
        )
    elif study.instance and (bounds := study.instance.bounds) and study.cost == "makespan":
        ends = {float(bounds.upper): "optimum" if bounds.lower == bounds.upper else "best known"}
    series += [_series(study, study.mean(study.cost), "mean"), _saving(study)]
    guide.append(f"Lower {study.cost} and higher savings are better.")
    if study.episodes > 1:
        series.append(_tail(study))
        guide.append(
            f"They are taken over {study.episodes:,} fresh episodes, the same for all agents; the last panel shows how"
            " bad the bad ones are (CVaR). Lines and ranges are 90% intervals, left out where episodes are too few."
        )
    recovery = [_series(study, "Time to recover", "recovery_time")] * study.has_events
    if recovery:
        guide.append("Time to recover runs from the peak of the harm until three quarters of it are gone.")
    draw = partial(plots.standings, study.cast, series, ends)
    yield "scores", Panel("How the agents rank", " ".join(guide), draw, _table(study, series + recovery))


def _breakdown(study: Study, names: Sequence[str], sums: Mapping[str, Float[Array, " items"]]) -> Callable:
    """The largest items and the rest, in themselves and beside the baseline's."""
    cast, size = study.cast, np.abs(list(sums.values())).max(axis=0)
    order = np.argsort(-size, kind="stable")[: max(np.count_nonzero(size), 1)]
    count = min(int(np.sum(size >= SLIGHT * size.max())), MOST_BARS)
    kept, rest = np.split(order, [count + (len(order) == count + 1)])
    labels = [names[n] for n in kept] + [f"The other {len(rest)}"] * bool(len(rest))
    own = {name: np.append(row[kept], row[rest].sum())[: len(labels), None] for name, row in sums.items()}
    less = {name: (own[cast.baseline] - row).tolist() for name, row in own.items() if name != cast.baseline}
    series = [Series(study.mean(study.cost), study.domain.unit, {name: row.tolist() for name, row in own.items()})]
    series += [Series("Saving over the baseline", study.domain.unit, less)] * bool(less)
    return partial(plots.bars, cast, labels, series)


def costs(study: Study) -> Panels:
    (first, *rivals), count = study.players.values(), min(study.episodes, ITEMISED_EPISODES)
    found = lab.attribute(study.domain, first, count, against=rivals, progress=study.progress)
    study.notes += found.notes
    cubes = dict(zip(study.cast.names, found.costs.values(), strict=True))
    by_component, by_place = ({name: cube.sum(axis=axes) for name, cube in cubes.items()} for axes in ((0, 1), (0, 2)))
    for key, ids, sums in (("components", found.components, by_component), ("places", found.places, by_place)):
        study.results[key] = {name: dict(zip(ids, own.tolist(), strict=True)) for name, own in sums.items()}

    what, where = BREAKDOWNS[study.cost]
    guide = " The right panel splits each agent's saving in the same way; a bar left of zero is a loss." * bool(rivals)
    guide += f" These are means over the first {count} episodes." * (count > 1)
    labels = [COMPONENTS[name] for name in found.components]
    size, unit = unit_for((own.max() for own in by_component.values()), found.unit)
    rows = [[name, *(number(cost / size) for cost in own)] for name, own in by_component.items()]
    table = Table([unit.capitalize(), *labels], rows)
    if np.any(list(by_component.values()), axis=0).sum() > 1:
        draw = _breakdown(study, labels, by_component)
        yield "components", Panel(f"What the {study.cost} is made of", what + guide, draw, table)
    places = found.places if study.is_shop else list(Names(study.domain.env.network.file).nodes.values())
    yield "places", Panel(f"Where the {study.cost} arises", where + guide, _breakdown(study, places, by_place))


def _levels(study: Study, sweep: str) -> list[str]:
    return [row.level for row in study.results["stress"].select(agent=study.cast.baseline, sweep=sweep, measure="mean")]


def _intensity(study: Study, levels: list[str]) -> Panel:
    series = [_series(study, study.mean(study.cost), "mean", "intensity", levels)]
    series += [_tail(study, "intensity", levels), _saving(study, "intensity", levels)]
    meaning = "scales how often events happen" if study.is_shop else "says how readily one event sets off others"
    guide = (
        f"The intensity {meaning}; the usual one is {study.domain.intensity:g}. A robust agent keeps its saving as the"
        f" intensity rises. Each point has {study.episodes:,} episodes, and bands are 90% intervals."
    )
    draw = partial(plots.curves, study.cast, list(map(float, levels)), "Intensity of disruptions", series)
    return Panel("As disruptions grow", guide, draw)


def _event_types(study: Study, levels: list[str]) -> Panels:
    means = _series(study, "", "mean", "events", levels).points
    extra = {name: np.array([point[0] for point in own], float) for name, own in means.items()}
    extra = {name: own - own[levels.index("none")] for name, own in extra.items()}
    order = [n for n in np.argsort(-extra[study.cast.baseline]) if any(own[n] for own in extra.values())]
    if not order:
        return
    names = dict(zip(study.domain.event_types, EVENTS, strict=False)) if not study.is_shop else {}
    labels = [names.get(levels[n]) or words(levels[n]) for n in order]
    points = {name: own[order, None].tolist() for name, own in extra.items()}
    series = [Series(study.mean(f"extra {study.cost}"), study.domain.unit, points)]
    guide = (
        f"Only events of one type happen, and the bar is what they add to the {study.cost} without any events."
        " A type that is rare but severe varies most from one set of episodes to another."
    )
    yield "event-types", Panel("Which disruptions hurt", guide, partial(plots.bars, study.cast, labels, series))


def stress(study: Study) -> Panels:
    if len(levels := _levels(study, "intensity")) > 1:
        yield "intensity", _intensity(study, sorted(levels, key=float))
    if "none" in (levels := _levels(study, "events")):
        yield from _event_types(study, levels)
    if levels := _levels(study, "what-if"):
        series = [_series(study, study.mean(f"extra {study.cost}"), "change", "what-if", levels)]
        guide = "What each what-if adds when it comes on top of the usual episodes. Lines are 90% intervals."
        yield "what-ifs", Panel("What if", guide, partial(plots.bars, study.cast, levels, series))


def verdict(study: Study) -> str:
    """A sentence on the agent with the lowest mean cost."""
    result, cast = study.results["stress"], study.cast
    means = {name: result.find(name, "mean").value for name in cast.names[::-1]}
    best = min(means, key=means.__getitem__)
    size, unit = unit_for([means[best]], study.domain.unit)
    lowest = "the lowest" if len(means) > 1 else "a"
    text = f"{best} has {lowest} {study.mean(study.cost).lower()}: {number(means[best] / size)} {unit}"
    if best != cast.baseline and (saving := result.find(best, "saving_share")).value is not None:
        text += f", {saving.value:.1%} below the baseline"
        text += "" if saving.low is None else f" (90% interval {saving.low:z.1%} to {saving.high:z.1%})"
    return text + "."
