"""One draw of dynamic shops for many intensities: the same jobs, with more or fewer of the same events."""

import copy
from typing import Any

import numpy as np

from shockjax.core.types import Array, Bool, Float, Key
from shockjax.shop.generator import DynamicShops, Plans
from shockjax.shop.scenario import Kind, Scenario


class UpTo(DynamicShops):
    """Events are drawn at the highest intensity and thinned out. Jobs arrive as they do in the `usual` shops."""

    def __init__(self, usual: DynamicShops, highest: float) -> None:
        super().__init__(**dict(usual.settings) | {"intensity": max(highest, usual.settings.intensity)})
        self.usual = usual
        self._share: Float[Array, ""] = np.float32(1)

    def draw_at(self, intensity: Float[Array, ""], key: Key) -> Scenario:
        """The intensity may be traced."""
        thinned = copy.copy(self)
        thinned._share = intensity / np.float32(self.settings.intensity or 1)
        return thinned.draw(key)

    def _plans(self, xp: Any, by_place: Float[Array, "4 jobs places"], by_job: Float[Array, "4 jobs"]) -> Plans:
        return self.usual._plans(xp, by_place, by_job)

    def _changes(
        self, xp: Any, plans: Plans, chances: Float[Array, "4 kinds jobs"]
    ) -> tuple[dict[Kind, tuple], Bool[Array, " jobs"]]:
        return super()._changes(xp, plans, xp.concatenate([chances[:1] / self._share, chances[1:]]))

    def _stoppages(self, xp: Any, kind: Kind, chances: Float[Array, "5 rows"], until: Array) -> dict[Kind, tuple]:
        """What the choice of a machine leaves of its draw decides. The last row stays, as it tells of an overflow."""
        kept = (chances[1] * self.sizes.machines % 1 < self._share) | (np.arange(chances.shape[1])[::-1] == 0)
        rows = super()._stoppages(xp, kind, chances, until)
        return {kind: (xp.where(kept, time, np.inf), *rest) for kind, (time, *rest) in rows.items()}
