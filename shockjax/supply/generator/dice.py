"""Random numbers in float32. They are drawn flat: XLA takes seconds to compile a draw with a short last axis."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import ndtri

from shockjax.core.arithmetic import Arithmetic
from shockjax.core.types import Array, Float, Key

SINGLE = Arithmetic("jax")  # the precision of every draw
Seed = tuple[Array, Array]  # the two words of a threefry key, for each of many events


def words(key: Key, *shape: int) -> Array:
    count = math.prod(shape)
    return jax.random.bits(key, (count + -count % 128,), np.uint32)[:count].reshape(shape)


def _chance(word: Array) -> Array:
    return ((word >> 9).astype(np.float32) + 0.5) * 2.0**-23


def uniform(key: Key, *shape: int) -> Float[Array, " *shape"]:
    """Strictly between 0 and 1."""
    return _chance(words(key, *shape))


def normal(key: Key, *shape: int) -> Float[Array, " *shape"]:
    return ndtri(uniform(key, math.prod(shape))).reshape(shape)


def roll(seed: Seed, seeds: int, chances: int) -> tuple[list[Seed], list[Array]]:
    """New seeds and uniform draws for each event, which depend on its own seed alone."""
    rolls, events = seeds + (chances + 1) // 2, len(seed[0])
    keys = jax.random.wrap_key_data(jnp.stack([jnp.tile(word, rolls) for word in seed], -1), impl="threefry2x32")
    rolled = jax.random.key_data(jax.vmap(jax.random.fold_in)(keys, np.arange(rolls, dtype=np.uint32).repeat(events)))
    pairs = list(zip(rolled[:, 0].reshape(rolls, events), rolled[:, 1].reshape(rolls, events), strict=True))
    return pairs[:seeds], [_chance(word) for pair in pairs[seeds:] for word in pair][:chances]
