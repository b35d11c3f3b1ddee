"""Figures of a sample of episodes, with 90% intervals.

Each figure but a quantile comes with every episode's influence on it. The spread of those gives its interval, and
their differences give that of a paired comparison.
"""

from typing import NamedTuple

import numpy as np
from scipy import stats

from shockjax.core.types import Array, Bool, Float
from shockjax.scoring.statistics import CONFIDENCE

FEWEST_IN_TAIL = 10  # episodes, for an interval of the tail's mean
UPPER = (1 + CONFIDENCE) / 2


class Estimate(NamedTuple):
    """The ends of the interval are None where the episodes are too few."""

    value: float | None
    low: float | None = None
    high: float | None = None


class Figure(NamedTuple):
    value: float
    influence: Float[Array, " episodes"]
    support: float  # the episodes that it rests on

    def estimate(self, least: float = -np.inf, most: float = np.inf) -> Estimate:
        """Student's interval, cut to the values that the figure can have."""
        if self.support < 2:
            return Estimate(self.value)
        error = self.influence.std(ddof=1) / len(self.influence) ** 0.5
        half = float(stats.t.ppf(UPPER, self.support - 1) * error)
        return Estimate(self.value, max(self.value - half, least), min(self.value + half, most))

    def minus(self, other: "Figure") -> "Figure":
        """Both are of the same episodes."""
        return Figure(self.value - other.value, self.influence - other.influence, min(self.support, other.support))

    def over(self, other: "Figure") -> "Figure":
        ratio = self.value / other.value
        return Figure(ratio, (self.influence - ratio * other.influence) / other.value, min(self.support, other.support))


def mean(values: Float[Array, " episodes"]) -> Figure:
    return Figure(float(values.mean()), values, len(values))


def tail_mean(values: Float[Array, " episodes"], tail: float) -> Figure:
    """CVaR: the mean of the highest share `tail`, in which the episode on the border counts in part."""
    border, count = np.quantile(values, 1 - tail, method="inverted_cdf"), tail * len(values)
    influence = np.maximum(values - border, 0) / tail
    return Figure(float(border + influence.mean()), influence, count if round(count, 6) >= FEWEST_IN_TAIL else 1)


def quantile(values: Float[Array, " episodes"], level: float) -> Estimate:
    """The interval runs between two of the values, and holds for any distribution."""
    ranked, value = np.sort(values), float(np.quantile(values, level))
    below, above = stats.binom.ppf([1 - UPPER, UPPER], len(values), level).astype(int)
    if below < 1 or above >= len(values):
        return Estimate(value)
    return Estimate(value, float(ranked[below - 1]), float(ranked[above]))


def share(flags: Bool[Array, " episodes"]) -> Estimate:
    """With Wilson's interval, which is not empty when all episodes agree."""
    low, high = stats.binomtest(int(flags.sum()), len(flags)).proportion_ci(CONFIDENCE, "wilson")
    return Estimate(float(flags.mean()), float(low), float(high))
