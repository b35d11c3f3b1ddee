"""The events of one episode on a time axis, above what they did to each agent."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from shockjax.core.charts import new_figure
from shockjax.core.trees import take
from shockjax.core.types import Array, Float
from shockjax.page.style import WIDTH, Cast, name_rows, tidy, unit_for, words
from shockjax.shop import scenario as shop
from shockjax.supply import events as ev
from shockjax.supply.definition import Task
from shockjax.supply.impact import total_impact
from shockjax.supply.names import EVENTS, Names
from shockjax.supply.scenario_files import PRECISE

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_ROWS = 16
NEW, CARRIED_IN = "#3d4a57", "#b9c2cb"


class Span(NamedTuple):
    """Times run from 0. Spans with one label share a row."""

    label: str
    start: float
    end: float
    note: str = ""


def _strength(event: ev.Events) -> str:
    if event.type in (ev.TARIFF, ev.PIRACY):
        return f"+{event.rate:.0%} {'duty' if event.type == ev.TARIFF else 'freight'}"
    return {ev.SANCTION: "ban", ev.CONFLICT: "war"}.get(int(event.type), f"{event.severity:.0%} lost")


def supply_spans(task: Task, events: ev.Events) -> list[Span]:
    """The events that do harm. The types take turns, each with its most harmful first, as harm counts the flow that is
    blocked and so underrates a short power cut. Events of one type that last all episode are told as one."""
    table, names, effects = PRECISE.put(ev.unpadded(events)), Names(task.network.file), task.settings.effects
    rows = range(len(table.type))
    harm = [total_impact(PRECISE, task.atlas, effects, take(table, slice(row, row + 1))).harm for row in rows]
    by_type, weeks = defaultdict(list), task.network.weeks
    for event in (take(table, row) for row in np.argsort(np.negative(harm), kind="stable") if harm[row] > 0):
        lasts = max(event.duration, effects.war_window) + effects.war_window
        if (end := event.onset + (lasts if event.type == ev.CONFLICT else event.duration)) > 0:
            by_type[int(event.type)].append(Span(names.event(event), float(event.onset), float(end), _strength(event)))
    for kind, spans in by_type.items():
        if len(lasting := [span for span in spans if span.start < 0 and span.end >= weeks]) > 1:
            together = Span(f"{len(lasting)} {EVENTS[kind].lower()}s in force throughout", -1, weeks)
            spans[:] = [together, *(span for span in spans if span not in lasting)]
    return [span for turn in zip_longest(*by_type.values()) for span in turn if span]


def shop_spans(scenario: shop.Scenario) -> list[Span]:
    """A row for the arrivals, and one for each kind of event."""
    spans = [Span("Job arrives", time, time) for time in scenario.arrival.tolist() if time < np.inf]
    for time, kind, _, value, *_ in zip(*(column.tolist() for column in scenario.events), strict=True):
        if time < np.inf:
            stop = kind in (shop.Kind.BREAKDOWN, shop.Kind.MAINTENANCE)
            spans.append(Span(words(shop.Kind(kind).name.lower()), time, time + value * stop))
    return spans


class Strain(NamedTuple):
    """A figure for each agent and period. The first period is drawn from `origin`."""

    title: str
    unit: str
    by_agent: Mapping[str, Float[Array, " periods"]]
    across: str
    period: float = 1
    origin: float = 0


def timeline(cast: Cast, spans: Sequence[Span], strain: Strain) -> "Figure":
    """The first so many labels get a row each, in order of their start."""
    from matplotlib.patches import Patch

    edges = np.arange(len(next(iter(strain.by_agent.values()))) + 1) * strain.period
    spans = [span for span in spans if span.start < edges[-1]]
    rows = {label: sorted(s for s in spans if s.label == label) for label in dict.fromkeys(s.label for s in spans)}
    labels = sorted(list(rows)[:MOST_ROWS], key=lambda label: max(rows[label][0].start, 0))
    depth = 0.24 * max(len(labels), 2)
    figure = new_figure(WIDTH, depth + 3.1)
    above, below = figure.subplots(2, sharex=True, height_ratios=[depth, 2.2])

    for row, label in enumerate(labels):
        start, end = np.clip([span[1:3] for span in rows[label]], 0, edges[-1]).T
        colours = [CARRIED_IN if span.start < 0 else NEW for span in rows[label]]
        style: dict[str, Any] = {"facecolors": colours, "edgecolors": colours, "linewidth": 0.8}
        above.broken_barh(list(zip(start + strain.origin, end - start, strict=True)), (row - 0.3, 0.6), **style)
        notes = list(dict.fromkeys(span.note for span in rows[label]))
        note = notes[0] if len(notes) == 1 else f"{len(rows[label])} events"
        above.text(1.008, row, note, transform=above.get_yaxis_transform(), va="center_baseline", size=8.5)
    name_rows(above, labels or ["No events"], size=8.5)
    tidy(above)

    size, unit = unit_for((values.max() for values in strain.by_agent.values()), strain.unit)
    middles = strain.origin + (edges[1:] + edges[:-1]) / 2
    for name, values in strain.by_agent.items():
        below.plot(middles, values / size, **cast.style(name), markevery=max(len(values) // 13, 1))
    below.set(xlim=strain.origin + edges[[0, -1]], xlabel=strain.across, ylabel=f"{strain.title}\n({unit})")
    below.set_ylim(bottom=0)
    below.locator_params(axis="x", integer=strain.period >= 1)
    tidy(below, "y")
    below.grid(axis="x", color="#e4e8ec")
    carried = any(span.start < 0 for label in labels for span in rows[label])
    kinds = [Patch(color=NEW, label="Begins in the episode"), Patch(color=CARRIED_IN, label="Began before it")]
    cast.key(figure, lines=True, more=kinds * carried)
    return figure
