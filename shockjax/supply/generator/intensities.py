"""One draw for many intensities, so that it compiles once."""

import copy

import numpy as np

from shockjax.core.errors import InputError
from shockjax.core.types import Array, Float, Key
from shockjax.supply.definition import Task
from shockjax.supply.generator.catalogue import Catalogue
from shockjax.supply.generator.draw import Draw, Generator


def children_at(task: Task, intensity: float) -> Float[Array, " streams"]:
    """How many events one event sets off, which is all that the intensity changes in a draw."""
    if not 0 <= intensity < 1:
        raise InputError(f"a network's intensity must be a number from 0 up to 1, not {intensity!r}")
    return Catalogue(task.atlas, task.settings, intensity).children.astype(np.float32)


class UpTo:
    """A task's generator for all intensities up to the highest.

    A draw pays for every row of its buffers. With `most_events` they are smaller, and so overflow more often.
    """

    def __init__(self, task: Task, highest: float, most_events: int | None = None) -> None:
        self.generator = Generator(task.atlas, task.settings, highest)
        cascade, decoys = self.generator.cascade, self.generator.decoys
        if most_events is not None and cascade.size > most_events:
            for part in (cascade, decoys):
                part.size, part.pending_size = min(part.size, most_events), min(part.pending_size, 4 * most_events)

    def draw(self, children: Float[Array, " streams"], key: Key) -> Draw:
        """`children` may be traced."""
        generator, catalogue = copy.copy(self.generator), copy.copy(self.generator.catalogue)
        generator.cascade, generator.decoys = copy.copy(generator.cascade), copy.copy(generator.decoys)
        catalogue.children, generator.cascade.catalogue, generator.decoys.catalogue = children, catalogue, catalogue
        return generator.draw(key)
