"""The Gantt chart."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from shockjax.core.charts import PLAIN, new_figure, short
from shockjax.core.errors import InputError
from shockjax.core.types import Array
from shockjax.shop.schedule import Schedule

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

WIDTH, ROW, MARGINS = 12.0, 0.3, (1.3, 1.0)  # inches
MOST_ROWS, MOST_PANELS, MOST_LABELS, BARS_PER_ROW = 64, 6, 400, 120
BREAKDOWN: dict[str, Any] = {"facecolor": "#b2182b", "edgecolor": "#400000", "hatch": "xxx", "label": "Breakdown"}
MAINTENANCE: dict[str, Any] = {"facecolor": "#2b4c8c", "edgecolor": "#0b1630", "hatch": "///", "label": "Maintenance"}
CUT: dict[str, Any] = {"marker": 8, "markersize": 6, "color": "black", "linestyle": "", "label": "Interrupted"}
NOW: dict[str, Any] = {"color": "black", "linestyle": "--", "linewidth": 1, "label": "Now"}


def gantt(
    schedule: Schedule,
    machines: Sequence[object] | int | None = None,
    jobs: Sequence[object] | None = None,
    *,
    title: str = "",
    panels: int | None = None,
) -> "Figure":
    """A row for each machine and a colour for each job. `machines` (or their count) and `jobs` give the names.

    A crowded time axis is continued over several `panels`. Pass `panels=1` for a film, whose frames need one size.
    """
    work, down = schedule.work, schedule.downtime
    rows = _names("machine", machines, np.concatenate([work.machine, down.machine]))
    job_names = _names("job", jobs, work.job)
    if panels is None:
        crowding = math.ceil(np.bincount(work.machine, minlength=1).max() / BARS_PER_ROW)
        panels = max(min(crowding, MOST_PANELS, MOST_ROWS // len(rows)), 1)
    if not 1 <= panels <= MOST_ROWS:
        raise InputError(f"a chart has 1 to {MOST_ROWS} panels, not {panels}")

    height = panels * (ROW * max(min(len(rows), MOST_ROWS), 3) + ROW) + MARGINS[1]
    figure = new_figure(WIDTH, height)
    edges = np.linspace(0, 1.01 * max(schedule.makespan, schedule.now) or 1, panels + 1)
    for axes, begin, end in zip(figure.subplots(panels, squeeze=False)[:, 0], edges[:-1], edges[1:], strict=True):
        named = range(0, len(rows), math.ceil(len(rows) / MOST_ROWS))
        axes.set(xlim=(begin, end), ylim=(len(rows) - 0.5, -0.5), ylabel="Machine")
        axes.set_yticks(named, [rows[row] for row in named], fontsize=9, **PLAIN)
        _draw(axes, schedule, job_names, MOST_LABELS // panels if len(rows) <= MOST_ROWS else 0)
    figure.axes[-1].set_xlabel("Time")
    heading = f"{short(title, 70)}: makespan" if title else "Makespan"
    figure.axes[0].set_title(f"{heading} {schedule.makespan:.7g}", loc="left", **PLAIN)
    figure.legend(handles=_key(schedule), loc="outside lower center", ncols=5, frameon=False, fontsize=9)
    return figure


def _names(what: str, names: Sequence[object] | int | None, used: Array) -> list[str]:
    needed = int(used.max(initial=0)) + 1
    names = needed if names is None else names
    names = range(names) if isinstance(names, int | np.integer) else names
    if len(names) < needed:
        raise InputError(f"the schedule has at least {needed} {what}s, but only {len(names)} are named")
    return list(map(short, names))


def _draw(axes: "Axes", schedule: Schedule, jobs: list[str], most_labels: int) -> None:
    from matplotlib.collections import PolyCollection
    from matplotlib.colors import hsv_to_rgb

    (begin, end), work, down = axes.get_xlim(), schedule.work, schedule.downtime

    def bars(rows: Any, shown: Array, height: float, **style: Any) -> None:
        x = np.stack([rows.start, rows.start, rows.end, rows.end], axis=1)[shown]
        y = rows.machine[shown, None] + np.array([-0.5, 0.5, 0.5, -0.5]) * height
        axes.add_collection(PolyCollection(list(np.stack([x, y], axis=2)), **style), autolim=False)

    shown = (work.end >= begin) & (work.start <= end)
    left, right = np.clip(work.start, begin, end), np.clip(work.end, begin, end)
    inches, job = (right - left) / (end - begin) * (WIDTH - MARGINS[0]), work.job[shown]
    # Pale colours, so that downtime stands out. Steps of the golden ratio keep the hues of neighbours apart.
    colours = hsv_to_rgb(np.stack([job * 0.618034 % 1, 0.3 + job % 3 * 0.1, 0.97 - job % 2 * 0.1], axis=1))
    outline = np.where(inches[shown] > 0.04, 0.4, 0.1)
    bars(work, shown, 0.64, facecolors=colours, edgecolors="#444444", linewidths=outline, label="Work")
    for kind, style in ((~down.breakdown, MAINTENANCE), (down.breakdown, BREAKDOWN)):
        bars(down, kind & (down.end >= begin) & (down.start <= end), 0.86, linewidths=0.4, **style)
    cut = shown & work.interrupted
    axes.plot(work.end[cut], work.machine[cut], **CUT)
    if schedule.now < schedule.makespan:
        axes.axvline(schedule.now, **NOW)

    fits = np.flatnonzero(inches > 0.03 + 0.065 * np.array(list(map(len, jobs)))[work.job])
    for bar in fits[np.argsort(-inches[fits], kind="stable")][:most_labels]:
        place = ((left[bar] + right[bar]) / 2, work.machine[bar])
        axes.text(*place, jobs[work.job[bar]], ha="center", va="center_baseline", fontsize=7, in_layout=False, **PLAIN)


def _key(schedule: Schedule) -> list[Any]:
    from matplotlib.lines import Line2D
    from matplotlib.patches import Patch

    entries = (
        (Patch(facecolor="#b9d8c2", edgecolor="#444444", linewidth=0.4, label="Work, coloured by job"), True),
        (Line2D([], [], **CUT), schedule.work.interrupted.any()),
        (Patch(**BREAKDOWN), schedule.downtime.breakdown.any()),
        (Patch(**MAINTENANCE), not schedule.downtime.breakdown.all()),
        (Line2D([], [], **NOW), schedule.now < schedule.makespan),
    )
    return [handle for handle, present in entries if present]
