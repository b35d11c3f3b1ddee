"""Things on their way, with a fixed lead time each: shipments on routes, batches on production lines."""

import numpy as np

from shockjax.core.arithmetic import Arithmetic, Groups
from shockjax.core.tables import Tables
from shockjax.core.types import Array, Float, Int


class Conveyor(Tables):
    """The layout of a flat belt that has one cell per item and week of lead time, the soonest first."""

    def __init__(self, leads: Int[Array, " items"]) -> None:
        self.leads, self.size = leads, int(leads.sum())
        self.first = np.cumsum(leads) - leads
        self.cells = Groups(np.repeat(np.arange(len(leads)), leads), len(leads))
        self.wait = np.arange(self.size) - self.first[self.cells.of]  # weeks until a cell comes off
        last = self.wait == leads[self.cells.of] - 1
        self._behind = np.where(last, self.size + self.cells.of, np.arange(self.size) + 1)
        self._front = np.where(leads > 0, self.first, -1)

    def due(self, ar: Arithmetic, belt: Float[Array, " cells"]) -> Float[Array, " items"]:
        """What comes off the belt this week."""
        return ar.pick(belt, self._front)

    def advance(self, ar: Arithmetic, belt: Float[Array, " cells"], loaded: Float[Array, " items"]) -> Array:
        """The belt a week later. An item without lead time never gets on it."""
        return ar.xp.concatenate([belt, loaded])[self._behind]
