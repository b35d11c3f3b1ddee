"""The score: the share of the clairvoyant plan's saving over the naive rule that a policy achieves."""

from typing import NamedTuple

import numpy as np

from shockjax.core.errors import InputError
from shockjax.core.types import Array, Float, Int

LEVEL_WEIGHTS = (0.5, 0.3, 0.15, 0.05)
RESAMPLES = 2000
CONFIDENCE = 0.9


class Estimate(NamedTuple):
    value: float
    interval: tuple[float, float] | None  # None where there are too few episodes to resample
    weighted: bool  # by harm level; that needs an episode on every level


def harm_level(harm: float, cut_points: list[float]) -> int:
    return 1 + sum(harm > cut for cut in cut_points)


def estimate(
    gain: Float[Array, " episodes"], room: Float[Array, " episodes"], level: Int[Array, " episodes"]
) -> Estimate:
    """Mean gain over mean room, each weighted by harm level, and a bootstrap interval that resamples within levels."""
    savings = np.stack([gain, room]).astype(float)
    groups = [savings[:, level == number + 1] for number in range(len(LEVEL_WEIGHTS))]
    weighted = all(group.size for group in groups)
    weights, groups = (LEVEL_WEIGHTS, groups) if weighted else ((1.0,), [savings])

    def weigh(groups: list[Array]) -> Float[Array, " 2"]:
        return np.dot(weights, [group.mean(axis=1) for group in groups])

    gained, possible = weigh(groups)
    if possible <= 0:
        raise InputError("no score exists: on these episodes the naive rule is as cheap as the clairvoyant plan")
    random = np.random.default_rng(0)
    again = np.array(
        [weigh([g[:, random.integers(g.shape[1], size=g.shape[1])] for g in groups]) for _ in range(RESAMPLES)]
    )
    if len(level) == len(groups) or (again[:, 1] <= 0).any():
        return Estimate(float(gained / possible), None, weighted)
    low, high = np.quantile(again[:, 0] / again[:, 1], [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
    return Estimate(float(gained / possible), (float(low), float(high)), weighted)
