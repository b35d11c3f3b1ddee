"""The score: the share of the clairvoyant plan's saving over the naive rule that a policy achieves."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from shockjax.core.errors import InputError
from shockjax.core.types import Array, Float, Int

LEVEL_WEIGHTS = (0.5, 0.3, 0.15, 0.05)
RESAMPLES = 2000
CONFIDENCE = 0.9
PICKS_AT_ONCE = 1 << 20


class Estimate(NamedTuple):
    value: float
    interval: tuple[float, float] | None  # None where there are too few episodes to resample
    weighted: bool  # by harm level; that needs an episode on every level


def harm_level(harm: float, cut_points: list[float]) -> int:
    return 1 + sum(harm > cut for cut in cut_points)


class Sample:
    """What a policy gained on each episode, and the room between the naive rule and the clairvoyant plan.

    Episodes weigh by their harm level if every level has one, and otherwise alike. Level 0 is no level.
    """

    def __init__(
        self, gain: Float[Array, " episodes"], room: Float[Array, " episodes"], level: Int[Array, " episodes"]
    ) -> None:
        self.savings = np.stack([gain, room]).astype(float)
        self.levels = [self.savings[:, level == number + 1] for number in range(len(LEVEL_WEIGHTS))]
        self.weighted = all(group.size for group in self.levels)
        self.groups = self.levels if self.weighted else [self.savings]

    def _weigh(self, means: list[Array]) -> Float[Array, "2 ..."]:
        return sum(map(np.multiply, LEVEL_WEIGHTS if self.weighted else [1.0], means))

    @property
    def value(self) -> float | None:
        return _share(self._weigh([group.mean(axis=1) for group in self.groups]))

    @property
    def unweighted(self) -> float | None:
        return _share(self.savings.sum(axis=1))

    @property
    def by_level(self) -> dict[int, float | None]:
        return {number: _share(group.sum(axis=1)) for number, group in enumerate(self.levels, 1)}

    def resampled(self, count: int = RESAMPLES, seed: int = 0) -> Float[Array, " count"]:
        """The value on episodes drawn again within each level, as the benchmark draws them; NaN where it has none."""
        random = np.random.default_rng(seed)

        def means(group: Float[Array, "2 members"]) -> Float[Array, "2 count"]:
            size = group.shape[1]
            step = max(1, PICKS_AT_ONCE // size)
            picks = (random.integers(size, size=(min(step, count - done), size)) for done in range(0, count, step))
            return np.hstack([group[:, some].mean(axis=2) for some in picks])

        if not count:
            return np.zeros(0)
        gained, possible = self._weigh([means(group) for group in self.groups])
        return gained / np.where(possible > 0, possible, np.nan)


def _share(savings: Float[Array, " 2"]) -> float | None:
    return float(savings[0] / savings[1]) if savings[1] > 0 else None


def interval(values: Float[Array, " resamples"], confidence: float = CONFIDENCE) -> tuple[float, float] | None:
    values = values[np.isfinite(values)]
    if len(values) < 2:
        return None
    low, high = np.quantile(values, [(1 - confidence) / 2, (1 + confidence) / 2])
    return float(low), float(high)


def estimate(
    gain: Float[Array, " episodes"], room: Float[Array, " episodes"], level: Int[Array, " episodes"]
) -> Estimate:
    """Mean gain over mean room, each weighted by harm level, and a bootstrap interval that resamples within levels."""
    sample = Sample(gain, room, level)
    if (value := sample.value) is None:
        raise InputError("no score exists: on these episodes the naive rule is as cheap as the clairvoyant plan")
    return Estimate(value, interval(sample.resampled()) if len(level) > len(sample.groups) else None, sample.weighted)


def savings(
    references: Sequence[Mapping[str, Any]], costs: Sequence[int], rival: Sequence[int] | None = None
) -> tuple[Int[Array, " episodes"], Int[Array, " episodes"], Int[Array, " episodes"]]:
    """The gain of these costs over a rival's, by default the naive rule's, with each episode's room and level."""
    naive, least, level = (
        np.array([row[name] or 0 for row in references]) for name in ("J_naive_cents", "J_clairvoyant_cents", "stratum")
    )
    return np.subtract(naive if rival is None else rival, costs), naive - least, level
