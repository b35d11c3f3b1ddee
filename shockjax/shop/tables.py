"""Reading and changing single entries, alike in JAX and NumPy. Indices are known to lie inside their arrays."""

from collections.abc import Iterable
from functools import reduce
from typing import Any

import numpy as np

from shockjax.core.arithmetic import Arithmetic
from shockjax.core.types import Array, Bool, Int, Tree

FEW = 4
LONGEST_QUICK_ROW = 32  # XLA reduces longer ones in slow windows


def numbers(count: int) -> Int[Array, " count"]:
    return np.arange(count, dtype=np.int32)


def _as_rows(array: Array, index: Any) -> tuple[Array, Array]:
    return (array.reshape(-1), index[0] * array.shape[1] + index[1]) if isinstance(index, tuple) else (array, index)


def at(ar: Arithmetic, array: Array, index: Any) -> Array:
    """`array[index]`, for rows, or for a pair of rows and columns."""
    if not ar.jax:
        return array[index]
    from shockjax.core.batching import rows_at

    return rows_at(*map(ar.xp.asarray, _as_rows(array, index)))


def once(ar: Arithmetic, tree: Tree) -> Tree:
    """Values that XLA must not compute again in every loop that reads them."""
    if not ar.jax:
        return tree
    from shockjax.core.batching import computed

    return ar.jax.tree.map(lambda array: computed(ar.xp.asarray(array)), tree)


def spread(ar: Arithmetic, value: Array, count: int) -> Array:
    """A number as a vector, so that what is computed from it can run in a flat loop. NumPy keeps the number."""
    return ar.jax.lax.optimization_barrier(ar.xp.broadcast_to(value, count)) if ar.jax else value


def put(ar: Arithmetic, array: Array, index: Any, value: Array, on: Bool[Array, ""]) -> Array:
    """The array with this entry or row replaced, if `on`."""
    if ar.jax:
        from shockjax.core.batching import rows_set

        table, row = _as_rows(array, index)
        return rows_set(table, ar.xp.where(on, row, -1), ar.xp.asarray(value, array.dtype)).reshape(array.shape)
    if on:
        array = array.copy()
        array[index] = value
    return array


def put_each(ar: Arithmetic, columns: Any, index: Any, values: Iterable[Array], on: Bool[Array, ""]) -> Any:
    """`put` for each array of a named tuple."""
    return columns._make(put(ar, column, index, value, on) for column, value in zip(columns, values, strict=True))


def first(ar: Arithmetic, flags: Bool[Array, " items"]) -> Int[Array, ""]:
    """The first true entry, or -1."""
    count = len(flags)
    found = least(ar, numbers(count), flags, count)
    return ar.xp.where(found < count, found, -1)


def total(ar: Arithmetic, values: Array) -> Array:
    """The sum along the last axis, in one order on every backend and under any padding with zeros."""
    while (count := values.shape[-1]) > 1:
        half = 1 << ((count - 1).bit_length() - 1)
        pairs = values[..., : count - half] + values[..., half:]
        values = ar.xp.concatenate([pairs, values[..., count - half : half]], axis=-1) if count < 2 * half else pairs
    return values[..., 0]


def _extreme(ar: Arithmetic, values: Array, which: str) -> Array:
    """Floats from 0 up are ordered as their bits are, and XLA compares whole numbers many times faster."""
    if not ar.jax:
        return getattr(values, which)(axis=-1)
    cast = ar.jax.lax.bitcast_convert_type
    bits = cast(values, f"int{values.dtype.itemsize * 8}")
    while (count := bits.shape[-1]) > LONGEST_QUICK_ROW:  # fold it in four; the last part may overlap
        width = -(-count // 4)
        parts = (bits[..., start : start + width] for start in (0, width, 2 * width, count - width))
        bits = reduce(getattr(ar.xp, f"{which}imum"), parts)
    return cast(getattr(bits, which)(axis=-1), values.dtype)


def least(ar: Arithmetic, times: Array, among: Array = None, otherwise: Any = np.inf) -> Array:
    """Along the last axis. No value may be negative."""
    return _extreme(ar, times if among is None else ar.xp.where(among, times, otherwise), "min")


def greatest(ar: Arithmetic, times: Array, among: Array = None) -> Array:
    """Along the last axis, and 0 among none. No value may be negative."""
    return _extreme(ar, times if among is None else ar.xp.where(among, times, 0), "max")


def row_least(ar: Arithmetic, table: Array) -> Array:
    """The least of each row. A few columns are compared one by one, which XLA fuses with its neighbours."""
    columns = range(table.shape[1])
    return reduce(ar.xp.minimum, (table[:, n] for n in columns)) if len(columns) <= FEW else least(ar, table)
