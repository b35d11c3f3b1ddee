"""Laws of durations and severities as tables, so that one array of events can mix them."""

import math
from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jax.scipy.special import ndtri
from scipy.special import ndtr

from shockjax.core.types import Array, Float, Int
from shockjax.supply.generator.settings import Law

LINEAR, LOGNORMAL, WEIBULL = range(3)
LONGEST = 1e7  # weeks; keeps a draw from a very wide law finite


class Laws:
    """Each law is `shift + spread * noise`, of a uniform noise, or the exponential of that, of a normal or Gumbel."""

    def __init__(self, laws: Sequence[Law]) -> None:
        rows = []
        for law in laws:
            unit, first, last = (1 / 7 if law.unit == "days" else 1), law.parameters[0], law.parameters[-1]
            if law.law == "lognormal":
                rows.append((LOGNORMAL, first + math.log(unit), last))
            elif law.law == "weibull":
                rows.append((WEIBULL, math.log(last * unit), 1 / first))
            else:
                rows.append((LINEAR, first * unit, (last - first) * unit))
        self.table = np.array(rows, np.float32).T

    def quantile(self, which: Int[Array, " *draws"], chance: Float[Array, " *draws"]) -> Float[Array, " *draws"]:
        family, shift, spread = (jnp.asarray(column)[which] for column in self.table)
        noise = jnp.where(family == LOGNORMAL, ndtri(chance), jnp.log(-jnp.log1p(-chance)))
        return jnp.minimum(
            jnp.where(family == LINEAR, shift + spread * chance, jnp.exp(shift + spread * noise)), LONGEST
        )

    def exceeds(self, value: Float[Array, "points #laws"]) -> Float[Array, "points laws"]:
        """The chance that each law draws more than the value."""
        family, shift, spread = self.table.astype(float)
        spread = np.maximum(spread, 1e-12)
        noise = (np.log(np.maximum(value, 1e-12)) - shift) / spread
        tail = np.where(family == LOGNORMAL, ndtr(-noise), np.exp(-np.exp(np.minimum(noise, 10))))
        return np.where(family == LINEAR, np.clip(1 - (value - shift) / spread, 0, 1), tail)
