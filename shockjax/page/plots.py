"""Figures that compare agents: rows of marks, and curves."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from shockjax.core.charts import PLAIN, new_figure
from shockjax.core.types import Array, Float
from shockjax.page.style import GREY, WIDTH, Cast, name_rows, tidy, unit_for

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Point = Sequence[float | None]  # a value, and the two ends of its interval if it has one


class Series(NamedTuple):
    """Each agent's points, and what they measure. A share is shown in per cent, and a cost in a fitting multiple."""

    title: str
    unit: str
    points: Mapping[str, Sequence[Point]]

    def scaled(self) -> tuple[dict[str, Float[Array, "3 points"]], str]:
        """The values and the ends of the intervals, NaN where there are none; and the axis's label."""
        tables = {
            name: np.array([[*point, None, None][:3] for point in points], float).reshape(-1, 3).T
            for name, points in self.points.items()
        }
        values = (value for table in tables.values() for value in table[0])
        size, unit = (0.01, "%") if self.unit == "share" else unit_for(values, self.unit)
        return {name: table / size for name, table in tables.items()}, self.title + f" ({unit})" * bool(unit)


def _marks(axes: "Axes", rows: Array, table: Float[Array, "3 points"], style: dict[str, Any]) -> None:
    axes.hlines(rows, table[1], table[2], color=style["color"], linewidth=2)
    axes.plot(table[0], rows, **style)[0].set_linestyle("")


def _panels(count: int, height: float, **shared: Any) -> tuple["Figure", list["Axes"]]:
    figure = new_figure(WIDTH, height)
    figure.get_layout_engine().set(wspace=0.06)  # type: ignore[union-attr, call-arg]
    return figure, list(figure.subplots(1, count, squeeze=False, **shared)[0])


def standings(cast: Cast, series: Sequence[Series], ends: Mapping[float, str] | None = None) -> "Figure":
    """A row for each agent, and a panel for each measure. `ends` names places on the first panel's axis."""
    figure, panels = _panels(len(series), 1.1 + 0.42 * len(cast.names), sharey=True)
    for axes, one in zip(panels, series, strict=True):
        tables, label = one.scaled()
        for name, table in tables.items():
            _marks(axes, np.array([cast.names.index(name)]), table, cast.style(name) | {"markersize": 8})
        axes.set_xlabel(label.replace(" (", "\n("), **PLAIN)
        axes.locator_params(axis="x", nbins=4)
        axes.margins(x=0.12)
        name_rows(axes, cast.names)
        tidy(axes)
    for place, name in (ends or {}).items():
        panels[0].axvline(place, color=GREY, linewidth=1, zorder=1)
        panels[0].text(place, -0.55, name, ha="center", va="bottom", size=9, color="#4a5763")
    return figure


def bars(cast: Cast, labels: Sequence[str], series: Sequence[Series]) -> "Figure":
    """A row for each label with a bar for each agent, and a panel for each series."""
    agents = [name for name in cast.names if any(name in one.points for one in series)]
    figure, panels = _panels(len(series), 1.1 + len(labels) * (0.16 + 0.11 * len(agents)), sharey=True)
    thickness = 0.76 / len(agents)
    for axes, one in zip(panels, series, strict=True):
        tables, label = one.scaled()
        for name, table in tables.items():
            rows, style = np.arange(len(labels)) + (agents.index(name) + 0.5) * thickness - 0.38, cast.style(name)
            axes.barh(rows, table[0], 0.85 * thickness, color=style["color"], alpha=0.4, linewidth=0)
            _marks(axes, rows, table, style | {"markersize": 5})
        axes.axvline(0, color="#1c2630", linewidth=0.8)
        axes.use_sticky_edges = False
        axes.set_xlabel(label, **PLAIN)
        axes.locator_params(axis="x", nbins=6)
        name_rows(axes, labels)
        tidy(axes)
        axes.spines["left"].set_visible(False)
    cast.key(figure, agents)
    return figure


def curves(cast: Cast, levels: Sequence[float], across: str, series: Sequence[Series]) -> "Figure":
    """A line for each agent over the levels, with its interval as a band, and a panel for each series."""
    figure, panels = _panels(len(series), 3.9)
    for axes, one in zip(panels, series, strict=True):
        tables, label = one.scaled()
        for name, (value, low, high) in tables.items():
            axes.fill_between(levels, low, high, color=cast.style(name)["color"], alpha=0.15, linewidth=0)
            axes.plot(levels, value, **cast.style(name))
        axes.set_xlabel(across)
        axes.set_ylabel(label, **PLAIN)
        tidy(axes, "y")
    cast.key(figure, lines=True)
    return figure
