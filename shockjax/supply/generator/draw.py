"""One draw of the generator: events with their targets and severities, demand and information. In float32."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from shockjax.core.trees import take
from shockjax.core.types import Array, Bool, Float, Int, Key
from shockjax.supply import events as ev
from shockjax.supply.events import Events
from shockjax.supply.generator import dice
from shockjax.supply.generator.announcements import Decoys, announce
from shockjax.supply.generator.buffers import tidied
from shockjax.supply.generator.cascade import Cascade, Sprouts, look_up, week_of
from shockjax.supply.generator.catalogue import Catalogue
from shockjax.supply.generator.dice import SINGLE, Seed
from shockjax.supply.generator.laws import Laws
from shockjax.supply.generator.regimes import History, RegimeLaw, last_where
from shockjax.supply.generator.settings import Settings
from shockjax.supply.generator.warnings import blackouts, risk_paths, warning_noise
from shockjax.supply.information.forecast import conflict_forecast, demand_level, noise_forecast
from shockjax.supply.information.signals import Information
from shockjax.supply.reach import Atlas


class Draw(NamedTuple):
    events: Events
    lasting: Bool[Array, " events"]
    demand: Float[Array, "weeks markets"]
    overflow: Bool[Array, ""]
    information: Information


class Generator:
    """The law of scenarios for one network at one intensity. `draw` is pure, for jit and vmap."""

    def __init__(self, atlas: Atlas, settings: Settings, intensity: float) -> None:
        self.atlas, self.settings = atlas, settings
        self.regimes = RegimeLaw(atlas, settings)
        self.catalogue = Catalogue(atlas, settings, intensity)
        self.cascade = Cascade(self.catalogue, self.regimes)
        self.decoys = Decoys(self.catalogue, self.regimes)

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
        strait = look_up(np.append(self.atlas.strait, [ev.NONE])[cat.origin_strait], sprouts.origin)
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

    def _demand(self, key: Key, history: History) -> tuple[Float[Array, "weeks markets"], Array]:
        """Mean times season times a lognormal AR(1) factor, times the factor of the region's conflict state.

        The forecast comes with it.
        """
        net, markets = self.atlas.net, self.atlas.net.markets
        noise, parts = dice.normal(key, net.weeks + 1, len(markets.names)), None
        roots = np.sqrt(net.file.params.forecast_shares, dtype=np.float32)
        if roots[1:].any():  # draw the parts of the noise, given their weighted sum
            parts = dice.normal(jax.random.fold_in(key, 1), *noise.shape, len(roots))
            parts += (noise - (parts * roots).sum(axis=-1))[..., None] * roots
        level, week = demand_level(SINGLE, net, noise), jnp.arange(net.weeks + 1, dtype=np.int32)[:, None]
        conflict = self.regimes.conflict(history.conflicts, self.atlas.market_region, week)
        usual = (markets.mean * markets.season).astype(np.float32)
        demand = usual * jnp.exp(level[1:]) * look_up(markets.by_conflict, np.arange(len(markets.names)), conflict[1:])
        expected = conflict_forecast(SINGLE, net, self.settings.regimes.yearly_conflict, conflict[:-1])
        return demand, noise_forecast(SINGLE, net, level, parts) * expected

    def _events(self, sprouts: Sprouts, history: History) -> tuple[Events, Array, Seed, Bool[Array, ""]]:
        """The table of events, whether each is lasting, its seed, and whether they overflowed."""
        size, lasting = self.cascade.size, look_up(self.catalogue.form_lasting, sprouts.form)
        events, seed = self._mark(sprouts, history), sprouts.seed
        if self.settings.war_closures:  # a conflict is never announced, so its blockade may have its seed
            table = (events, lasting, seed), (self._war_closures(events), jnp.ones_like(lasting), seed)
            events, lasting, seed = jax.tree.map(lambda *parts: jnp.concatenate(parts), *table)

        real = events.type != ev.NONE
        order = jnp.argsort(jnp.where(real, events.onset, np.inf))[:size]
        return take(tidied(events), order), (lasting & real)[order], take(seed, order), real.sum() > size

    def draw(self, key: Key) -> Draw:
        keys, more = jax.random.split(key, 3), jax.random.split(jax.random.fold_in(key, 3), 4)
        history = self.regimes.draw(keys[0])
        sprouts, glimpses, overflow = self.cascade.draw(keys[1], history)
        events, lasting, seed, too_many = self._events(sprouts, history)
        demand, forecast = self._demand(keys[2], history)

        weeks, law, straits = self.regimes.weeks, self.settings.regimes.strait_risk, len(self.atlas.strait)
        strait_risk = risk_paths(more[0], glimpses, law.memory, -self.decoys.past, weeks)
        false, too_many_decoys = self.decoys.draw_beside(more[1], history, strait_risk)
        tables = (events, seed), (self._mark(false, history), false.seed)
        threads, too_many_threads = announce(self.settings.announcements, *tables, self.decoys.size)
        risk = jnp.concatenate([history.risk, strait_risk[-weeks - 1 :, :straits]], axis=1)
        blur = warning_noise(more[2], np.append(self.regimes.memory, [law.memory] * straits), weeks)
        information = Information(threads, forecast, risk, blur, blackouts(more[3], weeks), jnp.ones((), bool))
        return Draw(events, lasting, demand, overflow | too_many | too_many_decoys | too_many_threads, information)
