"""Reading and changing single entries, alike in JAX and NumPy. Indices are known to lie inside their arrays."""

from typing import Any

import numpy as np

from shockjax.core.arithmetic import Arithmetic
from shockjax.core.types import Array, Bool, Int, Tree

IN_BOUNDS: dict[str, Any] = {"mode": "promise_in_bounds", "wrap_negative_indices": False}


def numbers(count: int) -> Int[Array, " count"]:
    return np.arange(count, dtype=np.int32)


def at(ar: Arithmetic, array: Array, index: Any) -> Array:
    """`array[index]`, for rows, or for a pair of rows and columns."""
    if not ar.jax:
        return array[index]
    from shockjax.core.batching import rows_at

    if isinstance(index, tuple):
        array, index = array.reshape(-1), index[0] * array.shape[1] + index[1]
    return rows_at(ar.xp.asarray(array), ar.xp.asarray(index))


def once(ar: Arithmetic, tree: Tree) -> Tree:
    """Values that XLA must not compute again in every loop that reads them."""
    return ar.jax.lax.optimization_barrier(tree) if ar.jax else tree


def along(ar: Arithmetic, table: Array, column: Int[Array, " rows"]) -> Array:
    """One entry of each row."""
    return at(ar, table, (numbers(len(table)), column))


def put(ar: Arithmetic, array: Array, index: Any, value: Array, on: Bool[Array, ""]) -> Array:
    """The array with this entry or row replaced, if `on`."""
    if ar.jax and array.ndim == 1:  # quicker than a scatter, and it fuses
        return ar.xp.where((numbers(len(array)) == index) & on, value, array)
    if ar.jax:
        return array.at[index].set(ar.xp.where(on, value, at(ar, array, index)), **IN_BOUNDS)
    if on:
        array = array.copy()
        array[index] = value
    return array


def first(ar: Arithmetic, flags: Bool[Array, " items"]) -> Int[Array, ""]:
    """The first true entry, or -1."""
    count = len(flags)
    found = ar.xp.where(flags, numbers(count), count).min()
    return ar.xp.where(found < count, found, -1)


def total(ar: Arithmetic, values: Array) -> Array:
    """The sum along the last axis, in one order on every backend and under any padding with zeros."""
    while (count := values.shape[-1]) > 1:
        half = 1 << ((count - 1).bit_length() - 1)
        pairs = values[..., : count - half] + values[..., half:]
        values = ar.xp.concatenate([pairs, values[..., count - half : half]], axis=-1) if count < 2 * half else pairs
    return values[..., 0]


def least(ar: Arithmetic, values: Array, among: Array, otherwise: Any = np.inf) -> Array:
    return ar.xp.where(among, values, otherwise).min(axis=-1)


def greatest(ar: Arithmetic, values: Array, among: Array, otherwise: Any = 0) -> Array:
    return ar.xp.where(among, values, otherwise).max(axis=-1)
