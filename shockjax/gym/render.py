"""A picture of the network, from the public tables and one observation."""

from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from shockjax.core.types import Array, Int

COLUMNS = {
    "source": "fuel sources",
    "material": "wafer sources",
    "chokepoint": "straits",
    "terminal": "terminals",
    "grid": "grids",
    "fab": "fabs",
    "osat": "packaging",
    "sink": "markets",
}
STATES = {"not shown": "#e3e3e3", "normal": "#9aa5ad", "reduced": "#e69f00", "closed or banned": "#b2182b"}


def _states(seen: Array, share: Array) -> Int[Array, " items"]:
    return np.select([seen == 0, share <= 1e-9, share < 0.999], [0, 3, 2], 1)


def draw(static: dict[str, Any], obs: dict[str, Array]) -> Int[Array, "height width 3"]:
    kinds, edges, colours = np.array(static["nodes"]["type"]), static["edges"], np.array(list(STATES.values()))
    columns = [kind for kind in COLUMNS if kind in kinds]
    places = np.zeros((len(kinds), 2))
    for column, kind in enumerate(columns):
        (nodes,) = (kinds == kind).nonzero()
        places[nodes] = [(column, -(rank + 0.5) / len(nodes)) for rank in range(len(nodes))]

    usable = [not obs["graph_now.prohibited"][edge, goods].all() for edge, goods in enumerate(edges["K"])]
    nominal = np.array([capacity or 1.0 for capacity in edges["u0"]])
    state = _states(obs["graph_now.u.observed"], usable * obs["graph_now.u"] / nominal)
    order, ends = np.argsort(state, kind="stable"), np.stack([places[edges["tail"]], places[edges["head"]]], axis=1)
    fill = np.full(len(kinds), "#33475b")
    fill[kinds == "chokepoint"] = colours[_states(obs["graph_now.open.observed"], obs["graph_now.open"])]

    figure = Figure(figsize=(9.6, 5.6), dpi=100)
    axes = figure.add_axes((0.02, 0.11, 0.96, 0.82))
    axes.add_collection(LineCollection(list(ends[order]), colors=colours[state[order]], linewidths=0.8))
    axes.scatter(places[:, 0], places[:, 1], s=60, c=fill, edgecolors="black", linewidths=0.5, zorder=2)
    for name, place in zip(static["nodes"]["id"], map(tuple, places), strict=True):
        axes.annotate(name, place, (0, 6), textcoords="offset points", ha="center", size=7, parse_math=False)
    axes.set(xlim=(-0.5, len(columns) - 0.5), ylim=(-1, 0.02), yticks=[], frame_on=False)
    axes.set_xticks(range(len(columns)), [COLUMNS[kind] for kind in columns])
    week = int(obs["week"][0])
    when = f"week {week} of {static['T']}" if week <= static["T"] else "the end"
    axes.set_title(f"{static['instance_id']}, {when}", parse_math=False)
    legend = [Line2D([], [], color=colour, label=label) for label, colour in STATES.items()]
    figure.legend(handles=legend, loc="lower center", ncols=len(legend), frameon=False)
    return pixels(figure)


def pixels(figure: Figure) -> Int[Array, "height width 3"]:
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[..., :3].copy()
