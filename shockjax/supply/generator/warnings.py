"""What the warnings need beyond the events' own draw, and the spells of blackout."""

import jax
import jax.numpy as jnp
import numpy as np

from shockjax.core.types import Array, Float, Int, Key
from shockjax.supply.generator import dice
from shockjax.supply.generator.cascade import Glimpses
from shockjax.supply.generator.dice import SINGLE
from shockjax.supply.information.forecast import autoregress
from shockjax.supply.information.regimes import BLACKOUT_WEEKS


def risk_paths(key: Key, glimpses: Glimpses, memory: float, first: int, last: int) -> Float[Array, "weeks straits"]:
    """Each strait's hidden risk in every week from `first` to `last`, given the weeks in which it is already fixed.

    It is drawn backwards. Each week's depends only on the next week's, and on the latest glimpse up to its own.
    """
    count, shape = len(glimpses.week), (last + 1 - first, len(glimpses.afterwards))
    cell = (jnp.maximum(glimpses.week - first, 0), glimpses.strait)
    latest = jnp.full(shape, count, np.int32).at[cell].min(np.arange(count, dtype=np.int32), mode="drop")
    latest = jax.lax.associative_scan(jnp.minimum, latest)[::-1]
    gap = np.arange(last, first - 1, -1, dtype=np.int32)[:, None] - glimpses.week[latest]
    recall = jnp.where(latest < count, jnp.exp(gap.astype(np.float32) * np.float32(np.log(memory))), 0)
    mean, variance, fresh = recall * glimpses.risk[latest], 1 - recall**2, 1 - memory**2
    spread = memory**2 * variance + fresh
    gain = memory * variance / spread
    shocks = mean * (1 - memory * gain) + jnp.sqrt(variance * fresh / spread) * dice.normal(key, *shape)
    return autoregress(SINGLE, glimpses.afterwards, gain, shocks)[:0:-1]


def warning_noise(key: Key, memory: Float[Array, " units"], weeks: int) -> Float[Array, "weeks+1 units"]:
    """Noise that moves as slowly as the risk, so that no average of warnings takes it out."""
    noise = dice.normal(key, weeks + 1, len(memory))
    return autoregress(SINGLE, noise[0], memory, noise[1:] * SINGLE.real(np.sqrt(1 - memory**2)))


def blackouts(key: Key, weeks: int) -> Int[Array, "spells 2"]:
    """Each spell starts in any week that leaves room for it."""
    room = np.array([max(weeks + 1 - (length or 1), 1) for length in BLACKOUT_WEEKS.values()], np.int32)
    first = jax.random.randint(key, room.shape, 1, room + 1, np.int32)
    lengths = np.array([length or weeks for length in BLACKOUT_WEEKS.values()], np.int32)
    return jnp.stack([first, jnp.minimum(first + lengths, weeks + 1)], axis=1)
