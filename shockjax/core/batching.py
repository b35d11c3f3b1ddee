"""Loops and branches that stay cheap under `jax.vmap`."""

from collections.abc import Callable

import jax
import numpy as np

from shockjax.core.types import Array, Bool, Int, Tree

WHOLE_VECTORS = 32  # members; XLA leaves the rest of a batch to slow loops


@jax.custom_batching.custom_vmap
def _in_any_member(flag: Bool[Array, ""]) -> Bool[Array, ""]:
    return flag


@_in_any_member.def_vmap
def _over_batch(size: int, batched: list[bool], flags: Bool[Array, " batch"]) -> tuple[Array, bool]:
    return _in_any_member(flags.any()), False


def while_any(unfinished: Callable[[Tree], Array], body: Callable[[Tree], Tree], carry: Tree) -> Tree:
    """`jax.lax.while_loop` for a body that changes nothing once its work is done.

    A batch then runs until its last member finishes, without the copy of the whole carry on every turn by which
    `vmap` would otherwise freeze the finished ones.
    """
    return jax.lax.while_loop(lambda carry: _in_any_member(unfinished(carry)), body, carry)


@jax.custom_batching.custom_vmap
def rows_at(table: Array, index: Int[Array, " *picks"]) -> Array:
    """`table[index]` for indices inside it. A batch reads from one flat table, which XLA does several times faster."""
    return table.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)


@rows_at.def_vmap
def _rows_over_batch(size: int, batched: list[bool], tables: Array, index: Array) -> tuple[Array, bool]:
    if not batched[0]:
        return rows_at(tables, index), True
    if tables.size >= 2**31:
        return jax.vmap(rows_at.fun, (0, 0 if batched[1] else None))(tables, index), True
    index = index if batched[1] else index[None]
    first = jax.lax.broadcasted_iota(np.int32, (size, *index.shape[1:]), 0) * tables.shape[1]
    return rows_at(tables.reshape(-1, *tables.shape[2:]), first + index), True


@jax.custom_batching.custom_vmap
def rows_set(table: Array, index: Int[Array, " *picks"], rows: Array) -> Array:
    """The table with these distinct rows replaced. An index of -1 replaces none."""
    return table.at[index].set(rows, mode="drop", wrap_negative_indices=False)


@rows_set.def_vmap
def _rows_set_over_batch(size: int, batched: list[bool], *inputs: Array) -> tuple[Array, bool]:
    tables, index, rows = (
        array if mapped else jax.lax.broadcast(array, (size,)) for array, mapped in zip(inputs, batched, strict=True)
    )
    if tables.size >= 2**31:
        return jax.vmap(rows_set.fun)(tables, index, rows), True
    first = jax.lax.broadcasted_iota(np.int32, index.shape, 0) * tables.shape[1]
    places = jax.numpy.where(index < 0, -1, first + index)
    return rows_set(tables.reshape(-1, *tables.shape[2:]), places, rows).reshape(tables.shape), True


@jax.custom_batching.custom_vmap
def computed(array: Array) -> Array:
    """The array, computed once and in one flat loop over the batch. XLA does not vectorise loops over short rows."""
    return jax.lax.optimization_barrier(array.reshape(-1)).reshape(array.shape)


@computed.def_vmap
def _computed_over_batch(size: int, batched: list[bool], array: Array) -> tuple[Array, bool]:
    return computed(array), batched[0]


def in_turn_on_cpu(function: Callable[[Tree], Tree]) -> Callable[[Tree], Tree]:
    """The same function. On a CPU, `vmap` runs it for one member after another.

    No member then waits for the longest loop of the batch, and the working memory is one member's.
    """
    if jax.default_backend() != "cpu":
        return function
    return jax.custom_batching.sequential_vmap(function)


def in_chunks(function: Callable[[Tree], Tree], batch: Tree, most: int) -> Tree:
    """`vmap(function)(batch)`, for about `most` members at a time.

    All chunks have one size, so the function is compiled once: the last one overlaps the one before it.
    """
    count = len(jax.tree.leaves(batch)[0])
    chunks = max(round(count / most), 1)
    size = -(-count // (chunks * WHOLE_VECTORS)) * WHOLE_VECTORS
    if size >= count:
        return jax.vmap(function)(batch)

    def chunk(first: Int[Array, ""]) -> Tree:
        return jax.vmap(function)(jax.tree.map(lambda rows: jax.lax.dynamic_slice_in_dim(rows, first, size), batch))

    def joined(results: Array) -> Array:
        rows, again = results.reshape(len(results) * size, *results.shape[2:]), -count % size
        return jax.numpy.concatenate([rows[:-size], rows[again - size :]]) if again else rows

    return jax.tree.map(joined, jax.lax.map(chunk, np.arange(0, count, size, dtype=np.int32).clip(max=count - size)))


def if_any(needed: Bool[Array, ""], body: Callable[[Tree], Tree], carry: Tree) -> Tree:
    """`body(carry)` where it is needed, else `carry`. A batch skips the body when none of its members needs it."""

    def chosen(carry: Tree) -> Tree:
        return jax.tree.map(lambda new, old: jax.lax.select(needed, new, old), body(carry), carry)

    return jax.lax.cond(_in_any_member(needed), chosen, lambda carry: carry, carry)
