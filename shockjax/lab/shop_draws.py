"""A shop's episodes at several intensities and with chosen types of events."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache

import jax
import numpy as np

from shockjax.core.errors import InputError
from shockjax.core.trees import tree_map
from shockjax.core.types import Array, Key
from shockjax.lab.domain import Variant, keys_of, shortened
from shockjax.shop.env import ShopEnv
from shockjax.shop.generator import DynamicShops
from shockjax.shop.intensities import UpTo
from shockjax.shop.scenario import Events, Kind, Scenario

EVENT_TYPES = {
    "breakdown": (Kind.BREAKDOWN, Kind.REPAIR),
    "maintenance": (Kind.MAINTENANCE,),
    "time_change": (Kind.TIME_CHANGE,),
    "route_change": (Kind.ROUTE_CHANGE,),
    "priority_change": (Kind.PRIORITY_CHANGE,),
    "due_date_change": (Kind.DUE_DATE,),
    "cancellation": (Kind.CANCELLATION,),
}


def _only(events: Events, types: Sequence[str]) -> Events:
    """A batch of tables with no rows but those of these types."""
    kept = np.isin(events.kind, [kind for name in types for kind in EVENT_TYPES[name]]) & (events.time < np.inf)
    order, padding = np.argsort(~kept, axis=1, kind="stable"), Events(np.inf, 0, 0, 0, 0, 0)
    return tree_map(lambda column, no: np.take_along_axis(np.where(kept, column, no), order, axis=1), events, padding)


class Draws:
    """`intensity` is the shop's own, if it has one."""

    def __init__(self, env: ShopEnv, intensity: float | None, batch: int) -> None:
        self.env, self.intensity, self.batch = env, intensity, batch
        self._drawer = lru_cache(2)(self._drawer_up_to)

    def _drawer_up_to(self, highest: float) -> Callable[[Array, Key], Scenario]:
        source = self.env.source
        draw = UpTo(source, highest).draw_at if isinstance(source, DynamicShops) else lambda _, key: source.draw(key)
        return jax.jit(jax.vmap(draw, (None, 0)))

    def _level(self, variant: Variant) -> float:
        if variant.intensity is None:
            return self.intensity or 0
        if self.intensity is None:
            raise InputError(f"{self.env.name} has no intensity: of the shops, only shop/dynamic draws events")
        if not 0 <= variant.intensity < np.inf:
            raise InputError(f"a shop's intensity must be a number from 0, not {variant.intensity!r}")
        return variant.intensity

    def __call__(self, numbers: Sequence[int], variants: Sequence[Variant]) -> Iterator[Scenario]:
        levels, keys = list(map(self._level, variants)), keys_of(numbers, self.batch)
        draw = self._drawer(max(self.intensity or 0, *levels))
        for level, variant in zip(levels, variants, strict=True):
            with jax.enable_x64(self.env.arithmetic.exact):
                drawn = tree_map(np.asarray, shortened(draw(np.float32(level), keys), len(numbers)))
            self.env.check(drawn)
            types = variant.events if variant.new_events else ()
            yield drawn if types is None else drawn._replace(events=_only(drawn.events, types))
