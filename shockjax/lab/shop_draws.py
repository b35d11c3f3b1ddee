"""A shop's episodes at several intensities and with chosen types of events."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import jax
import numpy as np

from shockjax.core.errors import InputError
from shockjax.core.trees import tree_map
from shockjax.core.types import Array, Bool, Float, Key
from shockjax.lab.domain import Variant
from shockjax.shop.env import ShopEnv, Source
from shockjax.shop.generator import DynamicShops, Plans
from shockjax.shop.scenario import Events, Kind, Scenario
from shockjax.supply.episodes import EVALUATION_ROOT, episode_keys

EVENT_TYPES = {
    "breakdown": (Kind.BREAKDOWN, Kind.REPAIR),
    "maintenance": (Kind.MAINTENANCE,),
    "time_change": (Kind.TIME_CHANGE,),
    "route_change": (Kind.ROUTE_CHANGE,),
    "priority_change": (Kind.PRIORITY_CHANGE,),
    "due_date_change": (Kind.DUE_DATE,),
    "cancellation": (Kind.CANCELLATION,),
}


class _Busier(DynamicShops):
    """The same jobs, arriving at the same times, under the events of a higher intensity."""

    def __init__(self, usual: DynamicShops, intensity: float) -> None:
        super().__init__(**dict(usual.settings) | {"intensity": intensity})
        self.usual = usual

    def _plans(self, xp: Any, by_place: Array, by_job: Array) -> Plans:
        return self.usual._plans(xp, by_place, by_job)


def _lots(events: Events, numbers: Sequence[int]) -> Float[Array, "episodes events"]:
    """A uniform draw for each event. An early repair shares that of the last breakdown on its machine."""
    lots = np.stack([np.random.default_rng(number).random(events.time.shape[1]) for number in numbers])
    for episode, row in np.argwhere((events.kind == Kind.REPAIR) & (events.time < np.inf)):
        kind, target = events.kind[episode, :row], events.target[episode]
        if len(earlier := np.flatnonzero((kind == Kind.BREAKDOWN) & (target[:row] == target[row]))):
            lots[episode, row] = lots[episode, earlier[-1]]
    return lots


def _only(events: Events, kept: Bool[Array, "episodes events"]) -> Events:
    order = np.argsort(~kept, axis=1, kind="stable")
    padding = Events(np.inf, 0, 0, 0, 0, 0)
    return tree_map(lambda column, no: np.take_along_axis(np.where(kept, column, no), order, axis=1), events, padding)


class Draws:
    """Events are drawn at the highest intensity that is asked for, and thinned out for the others."""

    def __init__(self, env: ShopEnv, intensity: float | None, batch: int) -> None:
        self.env, self.intensity, self.batch = env, intensity, batch
        self._drawer = lru_cache(2)(self._drawer_at)

    def _drawer_at(self, intensity: float | None) -> Any:
        source: Source = self.env.source
        if intensity != self.intensity:
            assert isinstance(source, DynamicShops) and intensity is not None
            source = _Busier(source, intensity)
        return jax.jit(jax.vmap(source.draw))

    def __call__(self, numbers: Sequence[int], variants: Sequence[Variant]) -> Iterator[Scenario]:
        for level in (variant.intensity for variant in variants if variant.intensity is not None):
            if self.intensity is None:
                raise InputError(f"{self.env.name} has no intensity: only shop/dynamic draws events")
            if not 0 <= level < np.inf:
                raise InputError(f"a shop's intensity must be a number from 0, not {level!r}")
        levels: list[Any] = [self.intensity if v.intensity is None else v.intensity for v in variants]
        highest = self.intensity if self.intensity is None else max(self.intensity, *levels)
        keys: Key = episode_keys(EVALUATION_ROOT, np.resize(numbers, max(self.batch, len(numbers))).tolist())
        with jax.enable_x64(self.env.arithmetic.exact):
            drawn = tree_map(lambda rows: np.asarray(rows)[: len(numbers)], self._drawer(highest)(keys))
        self.env.check(drawn)
        events = drawn.events
        lots = _lots(events, numbers) if any(level != highest for level in levels) else 0
        for level, variant in zip(levels, variants, strict=True):
            names = EVENT_TYPES if variant.events is None else variant.events
            kept = np.isin(events.kind, [kind for name in names for kind in EVENT_TYPES[name]]) & (events.time < np.inf)
            yield drawn._replace(events=_only(events, kept if level == highest else kept & (lots < level / highest)))
