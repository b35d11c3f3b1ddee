"""Disruption events, and the figures that say how hard they hit."""

from collections.abc import Callable
from functools import partial, reduce
from itertools import pairwise
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field

from shockjax.core.arithmetic import Arithmetic
from shockjax.core.files import Section
from shockjax.core.trees import take, tree_map
from shockjax.core.types import Array, Float, Int, Tree
from shockjax.supply.schema import Fraction

EVENT_TYPES = (
    "tariff",
    "sanction",
    "material_outage",
    "militarised_closure",
    "regional_conflict",
    "piracy",
    "energy_shock",
    "weather_closure",
    "port_strike",
)
TARIFF, SANCTION, OUTAGE, BLOCKADE, CONFLICT, PIRACY, ENERGY_SHOCK, WEATHER, STRIKE = range(len(EVENT_TYPES))
AT_STRAIT, AT_EDGE, AT_NODE, AT_REGION = range(4)
NONE = -1
CHUNK = 64  # events are turned into conditions this many at a time, so buffers are multiples of it


class Events(NamedTuple):
    """A padded table in order of onset; the padding, of type -1, comes last. Week 1 lasts from time 0 to time 1.

    Regions, goods, nodes and edges are positions in the network file's lists, and -1 is none or all.
    """

    type: Int[Array, " events"]
    region: Int[Array, " events"]
    counterpart: Int[Array, " events"]  # the other region of a conflict, tariff or sanction
    target_kind: Int[Array, " events"]
    target: Int[Array, " events"]
    good: Int[Array, " events"]
    onset: Float[Array, " events"]
    duration: Float[Array, " events"]
    severity: Float[Array, " events"]
    rate: Float[Array, " events"]  # of a tariff, or of piracy's surcharge on freight
    dead_time: Float[Array, " events"]  # how long a conflict keeps the region's fabs and plants down
    recovery: Float[Array, " events"]  # the time scale on which they come back after that


WHOLE_COLUMNS = Events._fields[:6]


def unpadded(table: Tree) -> Tree:
    """A table of events, or of threads, in NumPy and without its padding."""
    table = table._make(map(np.asarray, table))
    return take(table, np.flatnonzero(table.type != NONE))


def padded(table: Tree, size: int) -> Tree:
    """The table's rows in a buffer of this size, or a larger one if they need it."""
    table = unpadded(table)
    size = max(size, -(-len(table.type) // CHUNK) * CHUNK)

    def filled(column: Array) -> Array:
        buffer = np.full(size, NONE if column.dtype.kind == "i" else 0, column.dtype)
        buffer[: len(column)] = column
        return buffer

    return table._make(map(filled, table))


def over_chunks(
    ar: Arithmetic,
    function: Callable[[Tree], Tree],
    join: Callable[..., Array],
    table: Tree,
    count: Int[Array, ""] | None = None,
    size: int = CHUNK,
) -> Tree:
    """Join a function's results for each chunk of a table's first `count` rows: by default, all but the padding.

    Later rows must give zeros, and a join with zeros must change nothing. JAX takes `size` rows at a time.
    """
    rows = (table.type != NONE).sum() if count is None else count
    if not ar.jax:
        ends = [*range(0, max(rows, 1), CHUNK), max(rows, 1)]
        return reduce(partial(tree_map, join), (function(take(table, slice(*pair))) for pair in pairwise(ends)))
    from shockjax.core.batching import while_any

    chunks = tree_map(lambda column: ar.xp.reshape(column, (len(column) // size, size, *column.shape[1:])), table)

    def add_chunk(carry: tuple[Array, Tree]) -> tuple[Array, Tree]:
        done, result = carry
        return done + 1, tree_map(join, result, function(take(chunks, done)))

    nothing = tree_map(ar.xp.zeros_like, ar.jax.eval_shape(function, take(chunks, 0)))
    return while_any(lambda carry: carry[0] * size < rows, add_chunk, (0, nothing))[1]


class Effects(Section):
    """What an event does beyond its own severity."""

    high_risk_severity: Fraction  # a blockade this severe raises its strait to the top war-risk class
    war_loss: tuple[Fraction, Fraction]  # capacity lost between the belligerents: in the war, and in the next window
    third_party_loss: Fraction  # capacity lost between the aggressor and everyone else
    war_window: Annotated[float, Field(gt=0)]  # a war's losses last at least this many weeks, then as many again
    friendly_fire: Fraction  # capacity that a sanction costs the two regions' edges for other goods
    recovery_shape: Literal["exp", "linear"]
