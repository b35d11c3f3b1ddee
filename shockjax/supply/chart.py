"""The picture of a network in one week. It needs no coordinates: nodes stand in columns by their type."""

from collections import Counter
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from shockjax.core.charts import PLAIN, new_figure, short
from shockjax.core.types import Array, Bool, Float, Int
from shockjax.supply.names import Names
from shockjax.supply.network import Network
from shockjax.supply.schema import POOLS

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

COLUMNS = {
    "source": "Fuel sources",
    "material": "Material sources",
    "terminal": "Terminals",
    "grid": "Power grids",
    "fab": "Fabs",
    "osat": "Packaging",
    "sink": "Markets",
}
STATES = {"Not shown": "#d9d9d9", "Normal": "#5b8db8", "Reduced": "#e69f00", "Closed or banned": "#b2182b"}
UNKNOWN, NORMAL, REDUCED, CLOSED = range(len(STATES))
WIDTHS = (0.5, 0.9, 1.6, 2.4, 3.3, 4.3, 5.4)  # points; the first is an idle edge's
IDLE_OPACITY = (0.5, 0.25, 0.35, 0.7)  # by state
WIDTH, SIDE, ROW, HEADING, CHANNEL, KEY, RADIUS = 11.0, 1.75, 0.27, 0.45, 1.0, 0.4, 0.06  # inches
PAPER = {"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 0.4}  # behind a name
MOST_ROWS, MOST_STRAITS = 40, 10  # that are named


class Look(NamedTuple):
    """How each thing is drawn. Edges are those that carry goods, and nodes are in the file's order."""

    edges: Int[Array, "*weeks edges"]  # states
    widths: Int[Array, "*weeks edges"]
    nodes: Int[Array, "*weeks nodes"]  # states
    lacking: Bool[Array, "*weeks nodes"]  # a market left short, or a grid that sheds power


def states(share: Float[Array, " *things"], seen: Any = True) -> Int[Array, " *things"]:
    """From the share of its capacity that each thing has left."""
    return np.select([np.logical_not(seen), share <= 1e-6, share < 0.995], [UNKNOWN, CLOSED, REDUCED], NORMAL)


def widths(load: Float[Array, " *edges"]) -> Int[Array, " *edges"]:
    """From each edge's cargo, as a share of a large one."""
    return np.where(load > 1e-4, np.ceil(np.sqrt(np.clip(load, 0, 1)) * (len(WIDTHS) - 1)), 0).astype(int)


def edge_style(state: int, width: int) -> dict[str, Any]:
    opacity = 0.75 if width else IDLE_OPACITY[state]
    return {"edgecolor": list(STATES.values())[state], "linewidth": WIDTHS[width], "alpha": opacity}


class Layout:
    """Places in inches from the top left. Bulk goods run along the top, containers below, and straits lie between."""

    def __init__(self, net: Network) -> None:
        self.places: dict[str, tuple[float, float]] = {}
        self.sides: dict[str, int] = {}  # a name stands left (-1), above (0) or right (1) of its node, or is left out
        self.headings: list[tuple[float, float, str]] = []
        self.height = 0.0
        for pool in POOLS:
            columns: dict[str, list[str]] = {kind: [] for kind in COLUMNS}
            for node in net.file.nodes:
                pools = {net.graph.goods[good].pool for good in node.stock}
                if node.type in COLUMNS and pool == (POOLS[0] if node.grid or pools == {POOLS[0]} else POOLS[1]):
                    columns[node.type].append(node.id)
            self._band({kind: nodes for kind, nodes in columns.items() if nodes})
            if pool == POOLS[0] and net.straits:
                self._channel(net.straits)

    def _band(self, columns: dict[str, list[str]]) -> None:
        if not columns:
            return
        depth = ROW * (min(max(map(len, columns.values())), MOST_ROWS) + 2)
        for number, (kind, nodes) in enumerate(columns.items()):
            x = SIDE + (WIDTH - 2 * SIDE) * number / max(len(columns) - 1, 1)
            self.headings.append((x, self.height + 0.2, COLUMNS[kind]))
            for rank, node in enumerate(nodes):
                self.places[node] = (x, self.height + HEADING + depth * (rank + 0.5) / len(nodes))
                if len(nodes) <= MOST_ROWS:
                    self.sides[node] = -1 if number == 0 else int(number == len(columns) - 1)
        self.height += HEADING + depth

    def _channel(self, straits: list[str]) -> None:
        y = self.height + 0.6 * CHANNEL
        self.headings.append((SIDE / 2, y, "Straits"))
        for rank, strait in enumerate(straits):
            self.places[strait] = (SIDE + (WIDTH - 2 * SIDE) * (rank + 0.5) / len(straits), y)
            if len(straits) <= MOST_STRAITS:
                self.sides[strait] = 0
        self.height += CHANNEL


def _curve(start: Float[Array, " 2"], end: Float[Array, " 2"], twins: int, straits: list[bool]) -> list[Array]:
    """The four points of a Bézier curve. It bows away from the `twins` that already join the same nodes."""
    across, down = end - start
    if all(straits):
        bow = np.array([0, 0.12 + 0.06 * abs(across) + 0.13 * twins])
        return [start, start + bow, end + bow, end]
    # Cargo leaves a node to the right and enters from the left, but meets a strait from above or below.
    level, upright = np.array([max(0.4 * across, 0.8), 0]), np.array([0, 0.5 * down])
    first, second = (upright if strait else level for strait in straits)
    bow = np.array([0, 0.13 * twins])
    return [start, start + first + bow, end - second + bow, end]


def _key(figure: "Figure", unknown: bool, cargo: bool) -> None:
    from matplotlib.lines import Line2D

    entries = [Line2D([], [], color=colour, marker="o", label=label) for label, colour in STATES.items()]
    if cargo:
        ring: dict[str, Any] = {"marker": "o", "markersize": 12, "fillstyle": "none", "linestyle": ""}
        entries.append(Line2D([], [], color=STATES["Normal"], linewidth=4, label="Wider: more cargo"))
        entries.append(Line2D([], [], color="black", label="Short of goods or power", **ring))
    figure.legend(handles=entries[not unknown :], loc="lower center", ncols=len(entries), frameon=False, fontsize=9)


def _label(axes: "Axes", name: str, place: tuple[float, float], side: int) -> None:
    x, y = place[0] + side * 2.3 * RADIUS, place[1] - (side == 0) * 2.2 * RADIUS
    align, paper = ("right", "center", "left")[side + 1], None if side else PAPER
    axes.text(x, y, short(name, 28), ha=align, va="center_baseline", size=8, bbox=paper, zorder=4, **PLAIN)


def network_chart(net: Network, look: Look, title: str = "", *, cargo: bool = True) -> "Figure":
    """One week. Without `cargo`, the key explains unknown states in place of widths and rings.

    The patches have the ids `edge-0`, `node-0`, `ring-0` and so on, by which a page can restyle them.
    """
    from matplotlib.patches import Circle, PathPatch
    from matplotlib.path import Path

    layout, names, top = Layout(net), Names(net.file), 0.4 * bool(title)
    figure = new_figure(WIDTH, round((top + layout.height + KEY) * 50) / 50, layout=None)  # films need even sizes
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, WIDTH), ylim=(figure.get_figheight() - top, -top))
    axes.set_axis_off()
    joined: Counter[frozenset[str]] = Counter()
    for number, edge in enumerate(net.graph.edges.values()):
        ends = (edge.tail, edge.head)
        start, end = (np.array(layout.places[node]) for node in ends)
        points = _curve(start, end, joined[frozenset(ends)], [node in net.graph.straits for node in ends])
        joined[frozenset(ends)] += 1
        style = edge_style(look.edges[number], look.widths[number])
        curve = Path(points, [Path.MOVETO, *[Path.CURVE4] * 3])
        axes.add_artist(PathPatch(curve, fill=False, gid=f"edge-{number}", clip_on=False, **style))
    for number, node in enumerate(net.graph.nodes):
        place, size = layout.places[node], RADIUS * (1.4 if node in net.graph.straits else 1)
        shared: dict[str, Any] = {"edgecolor": "black", "zorder": 3, "clip_on": False}
        fill, ring = list(STATES.values())[look.nodes[number]], float(look.lacking[number])
        axes.add_artist(Circle(place, size, facecolor=fill, linewidth=0.5, gid=f"node-{number}", **shared))
        axes.add_artist(Circle(place, 1.75 * size, fill=False, alpha=ring, gid=f"ring-{number}", **shared))
        if node in layout.sides:
            _label(axes, names.brief[node], (place[0], place[1] - size + RADIUS), layout.sides[node])
    for x, y, heading in layout.headings:
        axes.text(x, y, heading, ha="center", va="center", size=10, weight="bold", color="#444444", bbox=PAPER)
    axes.text(0.15, -0.12, short(title, 110), size=12, **PLAIN)
    _key(figure, unknown=not cargo, cargo=cargo)
    return figure
