"""One draw of the generator: events with their targets and severities, and demand. Always in float32."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from shockjax.core.types import Array, Bool, Float, Int, Key
from shockjax.supply import events as ev
from shockjax.supply.events import Events
from shockjax.supply.generator import dice
from shockjax.supply.generator.cascade import Cascade, Sprouts, look_up, week_of
from shockjax.supply.generator.catalogue import Catalogue
from shockjax.supply.generator.laws import Laws
from shockjax.supply.generator.regimes import History, RegimeLaw, last_where
from shockjax.supply.generator.settings import Settings
from shockjax.supply.reach import Atlas


class Draw(NamedTuple):
    events: Events
    lasting: Bool[Array, " events"]
    demand: Float[Array, "weeks markets"]
    overflow: Bool[Array, ""]


class Generator:
    """The law of scenarios for one network at one intensity. `draw` is pure, for jit and vmap."""

    def __init__(self, atlas: Atlas, settings: Settings, intensity: float) -> None:
        self.atlas, self.settings = atlas, settings
        self.regimes = RegimeLaw(atlas, settings)
        self.catalogue = Catalogue(atlas, settings, intensity)
        self.cascade = Cascade(self.catalogue, self.regimes)

    def _foe(self, history: History, region: Array, week: Array, chance: Array, usual: Array) -> Int[Array, " events"]:
        """A conflict is with the other side of a dyad at war, if the region has one."""
        wars = self.regimes.dyad_wars(history.conflicts, region, week)
        rank = jnp.floor(chance * sum(war.astype(np.float32) for war in wars))
        for (one, other), war in zip(self.regimes.dyads, wars, strict=True):
            usual, rank = jnp.where(war & (rank == 0), one + other - region, usual), rank - war
        return usual

    def _mark(self, sprouts: Sprouts, history: History) -> Events:
        cat, settings = self.catalogue, self.settings
        _, (aim, force, down, back) = dice.roll(sprouts.seed, 0, 4)
        kind, region = look_up(cat.form_type, sprouts.form), look_up(cat.origin_region, sprouts.origin)
        week, conflict = week_of(sprouts.onset), kind == ev.CONFLICT

        choice = last_where(
            lambda choice: look_up(cat.target_from, kind, region, choice) <= aim, aim.shape, cat.target_from.shape[-1]
        )
        at, target, good, other = look_up(cat.target_table, kind, region, choice).T
        strait = look_up(np.append(self.atlas.strait, ev.NONE)[cat.origin_strait], sprouts.origin)
        severity = cat.severities.quantile(sprouts.form, force)
        tariff = look_up(np.array(settings.tariff_by_tension), history.tensions.at(region, week))
        repairs = Laws([settings.dead_time, settings.recovery])
        return Events(
            type=jnp.where(sprouts.real, kind, ev.NONE),
            region=region,
            counterpart=jnp.where(conflict, self._foe(history, region, week, aim, other), other),
            target_kind=jnp.where(strait < 0, at, ev.AT_STRAIT),
            target=jnp.where(strait < 0, target, strait),
            good=good,
            onset=sprouts.onset,
            duration=sprouts.duration,
            severity=severity,
            rate=jnp.where(kind == ev.TARIFF, tariff, jnp.where(kind == ev.PIRACY, severity, 0)),
            dead_time=jnp.where(conflict, repairs.quantile(0, down), 0),
            recovery=jnp.where(conflict, repairs.quantile(1, back), 0),
        )

    def _war_closures(self, events: Events) -> Events:
        """Row for row, the blockade that a conflict brings with it, or padding."""
        regions, straits = self.atlas.regions, self.atlas.net.straits
        table = np.zeros((3, len(regions), len(regions) + 1))
        for closure in self.settings.war_closures:
            one, other = (regions[name] for name in closure.regions)
            strait = self.atlas.strait[straits.index(closure.strait)]
            table[:, one, other] = table[:, other, one] = strait, closure.weeks, closure.severity
        strait, weeks, severity = (look_up(column, events.region, events.counterpart) for column in table)
        duration, none, zero = jnp.maximum(events.duration, weeks), jnp.full_like(events.type, ev.NONE), 0 * weeks
        follows = (events.type == ev.CONFLICT) & (weeks > 0) & (events.onset + duration > 0)
        kind, at = jnp.where(follows, ev.BLOCKADE, none), jnp.full_like(none, ev.AT_STRAIT)
        return Events(
            kind,
            events.region,
            none,
            at,
            strait.astype(np.int32),
            none,
            events.onset,
            duration,
            severity,
            zero,
            zero,
            zero,
        )

    def _demand(self, key: Key, history: History) -> Float[Array, "weeks markets"]:
        """Mean times season times a lognormal AR(1) factor, times the factor of the region's conflict state."""
        markets, weeks = self.atlas.net.markets, self.atlas.net.weeks
        memory, columns = markets.memory.astype(np.float32), np.arange(len(markets.names))
        noise = dice.normal(key, weeks + 1, len(columns)) * markets.noise.astype(np.float32)
        _, level = jax.lax.scan(
            lambda x, shock: (memory * x + shock,) * 2, noise[0] / np.sqrt(1 - memory**2), noise[1:]
        )
        week = jnp.arange(1, weeks + 1, dtype=np.int32)[:, None]
        conflict = self.regimes.conflict(history.conflicts, self.atlas.market_region, week)
        usual = (markets.mean * markets.season).astype(np.float32)
        return usual * jnp.exp(level) * look_up(markets.by_conflict, columns, conflict)

    def draw(self, key: Key) -> Draw:
        keys, size = jax.random.split(key, 3), self.cascade.size
        history = self.regimes.draw(keys[0])
        sprouts, overflow = self.cascade.draw(keys[1], history)
        events, lasting = self._mark(sprouts, history), look_up(self.catalogue.form_lasting, sprouts.form)
        if self.settings.war_closures:
            table = (events, lasting), (self._war_closures(events), jnp.ones_like(lasting))
            events, lasting = jax.tree.map(lambda *parts: jnp.concatenate(parts), *table)

        real = events.type != ev.NONE
        order = jnp.argsort(jnp.where(real, events.onset, np.inf))[:size]
        tidy = [jnp.where(real, column, ev.NONE if column.dtype.kind == "i" else 0)[order] for column in events]
        return Draw(
            Events(*tidy), (lasting & real)[order], self._demand(keys[2], history), overflow | (real.sum() > size)
        )
