"""Spontaneous events and all that they set off (a Hawkes process), over the long past and the episode.

An event's children are the points of a unit Poisson process on a line, as far as its mean number of children. A
higher intensity only lengthens the line, and each event's random numbers come from its place in the family tree.
So for one key, the events of a lower intensity are among those of a higher one.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from shockjax.core.batching import while_any
from shockjax.core.types import Array, Bool, Float, Int, Key
from shockjax.supply import events as ev
from shockjax.supply.generator import dice
from shockjax.supply.generator.buffers import Pile, buffer_sizes, event_rows
from shockjax.supply.generator.catalogue import Catalogue
from shockjax.supply.generator.dice import Seed, roll
from shockjax.supply.generator.regimes import (
    History,
    RegimeLaw,
    candidates_needed,
    drift,
    last_where,
    tilt_below_peak,
)

WIDTH = 64  # children worked out at a time


class Sprouts(NamedTuple):
    """Events that touch the episode, before they have a target and a severity."""

    seed: Seed
    origin: Int[Array, " events"]
    form: Int[Array, " events"]
    onset: Float[Array, " events"]
    duration: Float[Array, " events"]
    real: Bool[Array, " events"]


class Work(NamedTuple):
    kept: Pile  # of (seed, origin, form, onset, duration)
    pending: Pile  # of (seed, the parent's stream, the parent's onset, place on the parent's line, *heirlooms)
    overflow: Bool[Array, ""]


class Glimpses(NamedTuple):
    """The straits' hidden risks where the draw has fixed them, latest first, and in the week after the episode."""

    strait: Int[Array, " glimpses"]
    week: Int[Array, " glimpses"]
    risk: Float[Array, " glimpses"]
    afterwards: Float[Array, " straits"]


def week_of(onset: Float[Array, " events"]) -> Int[Array, " events"]:
    return jnp.floor(onset).astype(np.int32) + 1


def look_up(table: Array, *index: Array) -> Array:
    """Entries of a NumPy table, in 32 bits even where JAX has 64 switched on."""
    return jnp.asarray(table, {"f": np.float32, "i": np.int32, "b": bool}[table.dtype.kind])[index]


class Cascade:
    """Heirlooms are further float32 columns that a spontaneous event hands down to all its offspring."""

    def __init__(self, catalogue: Catalogue, regimes: RegimeLaw) -> None:
        self.catalogue, self.regimes, self.settings = catalogue, regimes, catalogue.settings
        self.past, self.scale, self.width = regimes.past, 1.0, WIDTH
        self.size, self.pending_size = buffer_sizes(catalogue, event_rows, self.past)

    def _candidates(self, words: Callable[[int], Array], among: Bool[Array, " origins"]) -> tuple[Any, ...]:
        """Events of these origins at their highest rates, latest first: seed, origin, onset and two uniform draws."""
        rates = self.scale * self.catalogue.peak_rate * among
        pace = max(float(rates.sum()), 1e-30)
        first, second = words(candidates_needed(pace * (self.past + self.regimes.weeks)))
        (seed,), (wait, which, *luck) = roll((first, second), 1, 4)
        before = np.where(rates[::-1].cumsum()[::-1] > 0, (rates.cumsum() - rates) / pace, 2)
        origin = last_where(lambda origin: look_up(before, origin) <= which, which.shape, len(rates))
        return seed, origin, self.regimes.weeks + jnp.log(wait).cumsum() / pace, *luck

    def _strait_risk(self, key: Key, strait: Int[Array, " events"], week: Int[Array, " events"]) -> Glimpses:
        """Each strait's hidden risk at these weeks, which run backwards. An AR(1) path is the same in reverse."""
        straits, memory = max(len(self.catalogue.atlas.strait), 1), self.settings.regimes.strait_risk.memory

        def step_back(carry: tuple[Array, Array], draws: tuple[Array, Array, Array]) -> tuple[tuple, Array]:
            (levels, seen), (here, week, noise) = carry, draws
            levels = jnp.where(here, drift(levels, memory, seen - week, noise), levels)
            return (levels, jnp.where(here, week, seen)), jnp.where(here, levels, 0).sum()

        noise = dice.normal(key, straits + len(week))
        start = (noise[:straits], jnp.full(straits, self.regimes.weeks + 1, np.int32))
        _, risk = jax.lax.scan(step_back, start, (strait[:, None] == np.arange(straits), week, noise[straits:]))
        return Glimpses(strait, week, risk, start[0])

    def _keeps(self, kind: Array, onset: Array, duration: Array, *heirlooms: Array) -> Bool[Array, " events"]:
        """Whether events touch the episode."""
        window = self.settings.effects.war_window
        return onset + jnp.where(kind == ev.CONFLICT, jnp.maximum(duration, window) + window, duration) > 0

    def _happen(
        self, work: Work, seed: Seed, origin: Array, onset: Array, conflict: Array, real: Array, *heirlooms: Array
    ) -> Work:
        """Give events a form and a duration, keep those that matter, and queue their first children."""
        cat = self.catalogue
        (own, child), (which, how_long, wait) = roll(seed, 2, 3)
        form = (look_up(cat.form_odds.cumsum(axis=-1), origin, conflict) <= which[:, None]).sum(axis=1, dtype=np.int32)
        has_effect, form = form < len(cat.form_type), jnp.minimum(form, len(cat.form_type) - 1)
        duration = cat.durations.quantile(form, how_long)
        keep = real & has_effect & self._keeps(look_up(cat.form_type, form), onset, duration, *heirlooms)
        work = work._replace(kept=work.kept.push((*own, origin, form, onset, duration), keep))
        stream = look_up(cat.origin_stream, origin)
        return self._queue(work, child, stream, onset, -jnp.log(wait), real & (stream >= 0), *heirlooms)

    def _queue(
        self, work: Work, seed: Seed, stream: Array, onset: Array, place: Array, real: Array, *heirlooms: Array
    ) -> Work:
        born = real & (place < look_up(self.catalogue.children, stream))
        pending = work.pending.push((*seed, stream, onset, place, *heirlooms), born)
        return Work(work.kept, pending, work.overflow | pending.overflow)

    def _children(self, work: Work, history: History) -> Work:
        """Work out the children on top of the pending pile, and queue the next sibling of each."""
        cat = self.catalogue
        dtypes = (np.uint32, np.uint32, np.int32, *[np.float32] * (work.pending.rows.shape[1] - 3))
        pending, (first, second, parent, since, place, *heirlooms), real = work.pending.pop(self.width, dtypes)
        (seed, sibling), (where, delay, wait) = roll((first, second), 2, 3)
        work = work._replace(pending=pending)
        work = self._queue(work, sibling, parent, since, place - jnp.log(wait), real, *heirlooms)

        block = (parent // cat.regions) ^ (place < look_up(cat.children_across, parent))
        passed = look_up(cat.spread_up_to, parent % cat.regions) <= where[:, None]
        region = jnp.minimum(passed.sum(axis=1, dtype=np.int32), cat.regions - 1)
        onset = since - self.settings.cascade.delay_weeks * jnp.log(delay)
        conflict = self.regimes.conflict(history.conflicts, region, week_of(onset))
        real &= onset < self.regimes.weeks
        return self._happen(work, seed, block * cat.regions + region, onset, conflict, real, *heirlooms)

    def _grow(
        self, history: History, seed: Seed, origin: Array, onset: Array, luck: Array, risk: Array, *heirlooms: Array
    ) -> tuple[Sprouts, Bool[Array, ""]]:
        """Thin candidates by their regimes and their strait's risk, and work out all that the others set off."""
        cat, regimes, law = self.catalogue, self.regimes, self.settings.regimes.strait_risk
        tilt = jnp.where(look_up(cat.tilted, origin), tilt_below_peak(law.slope, law.cap, risk), 1)
        inside = (onset >= -self.past) & (onset < regimes.weeks)
        region, week = look_up(cat.origin_region, origin), week_of(jnp.where(inside, onset, 0))
        conflict = regimes.conflict(history.conflicts, region, week)
        share = cat.rate / np.maximum(cat.rate.max(axis=(1, 2), keepdims=True), 1e-300)
        real = inside & (luck < tilt * look_up(share, origin, conflict, history.tensions.at(region, week)))
        pending = Pile.empty(max(self.pending_size, self.width), 5 + len(heirlooms))
        work = Work(Pile.empty(self.size, 6), pending, history.overflow)
        work = while_any(
            lambda work: (work.pending.count > 0) & ~work.overflow,
            lambda work: self._children(work, history),
            self._happen(work, seed, origin, onset, conflict, real, *heirlooms),
        )
        dtypes = (np.uint32, np.uint32, np.int32, np.int32, np.float32, np.float32)
        _, (*words, origin, form, onset, duration), real = work.kept.pop(self.size, dtypes)
        return Sprouts((words[0], words[1]), origin, form, onset, duration, real), work.overflow | work.kept.overflow

    def draw(self, key: Key, history: History) -> tuple[Sprouts, Glimpses, Bool[Array, ""]]:
        """The events that touch the episode, what that fixed of the straits' risks, and whether a buffer overflowed."""
        cat, keys = self.catalogue, jax.random.split(key, 3)
        plain = self._candidates(partial(dice.words, keys[0], 2), ~cat.tilted)[:4]
        tilted = self._candidates(partial(dice.words, keys[1], 2), cat.tilted)[:4]
        weeks = week_of(jnp.maximum(tilted[2], -self.past))
        glimpses = self._strait_risk(keys[2], look_up(cat.origin_strait, tilted[1]), weeks)
        both = (*plain, jnp.zeros_like(plain[2])), (*tilted, glimpses.risk)
        sprouts, overflow = self._grow(history, *jax.tree.map(lambda *parts: jnp.concatenate(parts), *both))
        return sprouts, glimpses, overflow | (plain[2][-1] >= -self.past) | (tilted[2][-1] >= -self.past)
