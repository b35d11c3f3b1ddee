"""Pictures for `render`: the network as one observation shows it, and any figure as pixels."""

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from shockjax.core.types import Array, Int
from shockjax.supply.chart import NORMAL, Look, network_chart, states
from shockjax.supply.reach import Atlas


def draw(atlas: Atlas, obs: dict[str, Array]) -> Int[Array, "height width 3"]:
    net, week = atlas.net, int(obs["week"][0])
    usable = (atlas.carries & (obs["graph_now.prohibited"] == 0)).any(axis=1)
    left = (usable * obs["graph_now.u"])[atlas.edge] / np.where(net.edges.capacity > 0, net.edges.capacity, 1)
    edges, nodes = states(left, obs["graph_now.u.observed"][atlas.edge]), np.full(len(net.file.nodes), NORMAL)
    nodes[atlas.strait] = states(obs["graph_now.open"], obs["graph_now.open.observed"])
    look = Look(edges, np.ones_like(edges), nodes, np.zeros(len(nodes), bool))
    when = f"week {week} of {net.weeks}" if week <= net.weeks else "the end"
    return pixels(network_chart(net, look, f"{net.name}, {when}", cargo=False))


def pixels(figure: Figure) -> Int[Array, "height width 3"]:
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[..., :3].copy()
