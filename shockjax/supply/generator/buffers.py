"""Padded buffers for events: how large they must be, and how rows are added to them."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from shockjax.core.types import Array, Bool, Float, Int, Tree
from shockjax.supply import events as ev
from shockjax.supply.generator.catalogue import Catalogue
from shockjax.supply.graph import require
from shockjax.supply.information.threads import CHANNEL_TYPE

OVERFLOW_CHANCE = 1e-8  # for each of the four buffers that are sized here
MAX_ROWS = 1_000_000


class Pile(NamedTuple):
    """Rows of 32-bit words, filled from the bottom. `count` goes on counting when the rows run out."""

    rows: Int[Array, "rows words"]
    count: Int[Array, ""]

    @classmethod
    def empty(cls, size: int, words: int) -> "Pile":
        return cls(jnp.zeros((size, words), np.int32), jnp.zeros((), np.int32))

    def push(self, columns: tuple[Array, ...], chosen: Bool[Array, " items"]) -> "Pile":
        rows = jnp.stack([jax.lax.bitcast_convert_type(column, np.int32) for column in columns], axis=1)
        count = self.count + chosen.cumsum(dtype=np.int32)
        return Pile(self.rows.at[jnp.where(chosen, count - 1, len(self.rows))].set(rows, mode="drop"), count[-1])

    def pop(self, width: int, dtypes: tuple[type, ...]) -> tuple["Pile", list[Array], Bool[Array, " width"]]:
        """The pile without its top rows, those rows as columns, and which of them are real."""
        below = jnp.maximum(self.count - width, 0)
        rows = jax.lax.dynamic_slice_in_dim(self.rows, below, width)
        columns = [jax.lax.bitcast_convert_type(rows[:, word], dtype) for word, dtype in enumerate(dtypes)]
        return Pile(self.rows, below), columns, jnp.arange(width) < self.count - below

    @property
    def overflow(self) -> Bool[Array, ""]:
        return self.count > len(self.rows)


def tidied(table: Tree) -> Tree:
    """A table of events or threads whose padding holds nothing but -1 and zeros."""
    real = table.type != ev.NONE
    return table._make(jnp.where(real, c, np.array(ev.NONE if c.dtype.kind == "i" else 0, c.dtype)) for c in table)


def event_rows(catalogue: Catalogue, ages: Float[Array, " times"]) -> tuple[Array, Array]:
    """The chances that an event of each form, so many weeks before the episode, takes a row in it, and takes two."""
    conflict = catalogue.form_type == ev.CONFLICT
    window = np.where(conflict, catalogue.settings.effects.war_window, 0)
    matters = np.where(ages[:, None] <= 2 * window, 1, catalogue.durations.exceeds(ages[:, None] - window))
    return matters, matters * conflict * bool(catalogue.settings.war_closures)


def thread_rows(catalogue: Catalogue, ages: Float[Array, " times"]) -> tuple[Array, Array]:
    """The same chances in the table of threads, where a conflict counts for the blockade that it may bring."""
    types = [*CHANNEL_TYPE, *([ev.CONFLICT] if catalogue.settings.war_closures else [])]
    matters = 1.0 * (ages[:, None] <= 0) * np.isin(catalogue.form_type, types)
    return matters, 0 * matters


def buffer_sizes(catalogue: Catalogue, rows: Callable[..., tuple], past: int, scale: float = 1) -> tuple[int, int]:
    """Room for the events that take rows, and for all that a cascade may have to work through.

    The cascade starts `past` weeks before the episode, with `scale` times the catalogue's spontaneous events. Each size
    is a Chernoff bound with every regime at its worst: P(N > n) <= E[exp(t N)] / exp(t n). The expectation for the
    offspring of one event is integrated backwards from the end of the episode.
    """
    settings, weeks, streams = catalogue.settings, catalogue.atlas.net.weeks, len(catalogue.branching)
    delay = settings.cascade.delay_weeks
    recent = min(past, 200)
    ages = np.concatenate(
        [np.arange(-weeks, recent, min(delay / 8, 0.25)), np.arange(recent, past, min(delay, 1)), [past]]
    )
    tilts = np.geomspace(1e-5, 2, 32)[:, None]
    matters, twice = rows(catalogue, ages)
    odds = catalogue.form_odds.max(axis=1).T
    touching, doubled = np.minimum(matters @ odds, 1), twice @ odds

    # The first half of each array is for the events that matter, the second for all events.
    once, again = np.expm1(tilts), np.exp(2 * tilts) - np.exp(tilts)
    branching = np.pad(catalogue.branching, ((0, 0), (0, 1)))[:, catalogue.origin_stream]
    own = np.concatenate([once, once]) + np.ones(branching.shape[1])
    later, log_moment = np.zeros((len(own), streams)), np.zeros(len(own))
    with np.errstate(over="ignore", invalid="ignore"):
        for time, step in enumerate(np.diff(ages)):
            own[: len(tilts)] = 1 + once * touching[time] + again * doubled[time]
            cluster = own * np.exp(later @ branching) - 1
            log_moment += step * scale * (cluster @ catalogue.peak_rate)
            later += step / delay * (cluster[:, :streams] - later)
        bounds = (log_moment.reshape(2, -1) - np.log(OVERFLOW_CHANCE)) / tilts.T
    sizes = np.nan_to_num(bounds, nan=np.inf, posinf=np.inf).min(axis=1)
    require(
        sizes.max() <= MAX_ROWS, f"a scenario could need over {MAX_ROWS:,} events: lower the intensity or the rates"
    )
    kept, pending = (ev.CHUNK * np.ceil(sizes / ev.CHUNK)).astype(int).tolist()
    return kept, pending
