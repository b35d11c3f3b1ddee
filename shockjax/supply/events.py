"""Disruption events, and the figures that say how hard they hit."""

from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field

from shockjax.core.files import Section
from shockjax.core.types import Array, Float, Int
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


def padded(events: Events, size: int) -> Events:
    """The table's events in a buffer of this size, or a larger one if they need it."""
    real = np.asarray(events.type) != NONE
    size = max(size, -(-int(real.sum()) // CHUNK) * CHUNK)
    columns = {name: np.asarray(column)[real] for name, column in events._asdict().items()}
    fill = dict.fromkeys(WHOLE_COLUMNS, NONE)
    return Events(*(np.pad(c, (0, size - len(c)), constant_values=fill.get(name, 0)) for name, c in columns.items()))


class Effects(Section):
    """What an event does beyond its own severity."""

    high_risk_severity: Fraction  # a blockade this severe raises its strait to the top war-risk class
    war_loss: tuple[Fraction, Fraction]  # capacity lost between the belligerents: in the war, and in the next window
    third_party_loss: Fraction  # capacity lost between the aggressor and everyone else
    war_window: Annotated[float, Field(gt=0)]  # a war's losses last at least this many weeks, then as many again
    friendly_fire: Fraction  # capacity that a sanction costs the two regions' edges for other goods
    recovery_shape: Literal["exp", "linear"]
