"""The look and the wording that all figures of a report share."""

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from shockjax.core.charts import PLAIN, short

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

WIDTH = 11.0  # inches
# Okabe and Ito's colours, which people with any kind of colour blindness can tell apart. Shapes differ too.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
MARKERS = ("o", "s", "^", "D", "v", "P", "X")
LABELS = {"time_change": "Processing time change", "due_date": "Due date change", "repair": "Early repair"}
GREY = "#7d8790"
LONGEST_AGENT, LONGEST_LABEL = 28, 80


class Unit(NamedTuple):
    """A multiple of the unit of cost, such as "billion dollars"."""

    size: float
    name: str


def unit_for(values: Iterable[float], unit: str) -> Unit:
    """The multiple in which the largest of these reads best."""
    largest = max((abs(value) for value in values if math.isfinite(value)), default=0)
    multiples = ((1e12, "trillion"), (1e9, "billion"), (1e6, "million"), (1e3, "thousand"))
    fitting = (Unit(size, f"{word} {unit}") for size, word in multiples if largest >= max(2 * size, 1e4))
    return next(fitting, Unit(1, unit))


def number(value: float) -> str:
    """Three figures, or all before the point, and never an exponent."""
    if not math.isfinite(value):
        return "none"
    places = 2 - math.floor(math.log10(abs(value))) if value else 0
    return f"{value:z,.{min(max(places, 0), 4)}f}"


def amount(value: float, unit: str) -> str:
    size, name = unit_for([value], unit)
    return f"{number(value / size)} {name}"


def words(name: str) -> str:
    """One of our own identifiers, such as `route_change`, as a label."""
    return LABELS.get(name) or name.replace("_", " ").capitalize()


class Cast(NamedTuple):
    """The agents of a report. Each has one colour and shape throughout, and the baseline rule is grey."""

    names: Sequence[str]
    baseline: str

    def style(self, name: str) -> dict[str, Any]:
        if name == self.baseline:
            return {"color": GREY, "marker": "o", "markerfacecolor": "white", "linestyle": "--", "markersize": 6}
        place = [other for other in self.names if other != self.baseline].index(name)
        return {"color": COLOURS[place], "marker": MARKERS[place], "linestyle": "-", "markersize": 6}

    def key(self, figure: "Figure", names: Sequence[str] = (), lines: bool = False, more: Sequence[Any] = ()) -> None:
        """A legend above the figure. Its texts are set afterwards, as matplotlib drops those that begin with `_`."""
        from matplotlib.lines import Line2D

        names = names or self.names
        shape: dict[str, Any] = {} if lines else {"linestyle": ""}
        handles = [*(Line2D([], [], **self.style(name) | shape) for name in names), *more]
        labels = [*(short(name, LONGEST_AGENT) for name in names), *(handle.get_label() for handle in more)]
        columns = len(labels) if sum(len(label) + 8 for label in labels) < 125 else 3
        legend = figure.legend(handles, ["x"] * len(labels), loc="outside upper center", ncols=columns, frameon=False)
        for text, label in zip(legend.get_texts(), labels, strict=True):
            text.set(text=label, **PLAIN)


def tidy(axes: "Axes", grid: Any = "x") -> None:
    """Light grid lines, no box, and numbers without an offset or exponent."""
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis=grid, color="#e4e8ec")
    axes.set_axisbelow(True)
    getattr(axes, f"{grid}axis").set_major_formatter("{x:z,.7g}")


def name_rows(axes: "Axes", labels: Sequence[str], size: float = 10) -> None:
    """Rows from the top down, at 0, 1 and so on."""
    axes.set_yticks(range(len(labels)), [short(label, LONGEST_LABEL) for label in labels], size=size, **PLAIN)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
