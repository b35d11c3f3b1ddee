"""A `jax.vmap` rule that keeps the batch on the last axis of vectors.

A step is mostly gathers and group sums with fixed indices. `vmap` puts the batch first, so XLA does each of them one
number at a time, between two transpositions. With the batch last they move whole rows. Only the layout differs: the
function is traced as usual, and any operation without a rule here goes through `vmap`.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_derivatives import SymbolicZero
from jax.lax import optimization_barrier as stored

from shockjax.core.members import is_literal
from shockjax.core.types import Array, Int, Tree

ELEMENTWISE = {
    *("add", "sub", "mul", "div", "max", "min", "neg", "abs", "floor", "round", "is_finite", "convert_element_type"),
    *("lt", "le", "gt", "ge", "eq", "ne", "and", "or", "not", "select_n"),
}
KEEP_LAYOUT = {"pad", "slice", "broadcast_in_dim", "squeeze"}
IN_BOUNDS: dict[str, Any] = {"mode": "promise_in_bounds", "wrap_negative_indices": False}


def _last_axis(shape: tuple[int, ...]) -> int:
    """Of a scalar, a vector or a column. A table keeps the batch first: transposing it costs more than it saves."""
    return len(shape) if math.prod(shape[1:]) == 1 else 0


def _moved(array: Array, source: int, axis: int) -> Array:
    """With the batch on another axis. The barriers make this one quick loop, which no reader runs again."""
    if axis == 0 or array.size == array.shape[source]:
        return jnp.moveaxis(array, source, axis)
    if array.dtype == bool:  # XLA moves single bytes slowly
        return _moved(stored(array.astype(np.float32)), source, axis) > 0
    moved = jnp.moveaxis(array, source, axis)
    return stored(moved.reshape(-1)).reshape(moved.shape)


class Value:
    """Each member's array of this shape. `on` gives them all, with the batch on an axis.

    It costs least on `axis`, which is None if the members share one array. Nothing is computed before it is asked for.
    """

    def __init__(self, shape: tuple[int, ...], axis: int | None, on: Callable[[Any], Array]) -> None:
        self.shape, self.axis, self.on = shape, axis, cache(on)

    @property
    def array(self) -> Array:
        return self.on(self.axis)

    def spread(self, shape: tuple[int, ...], axis: int, size: int) -> Array:
        """The batch, broadcast to members of this shape."""
        whole, batched = (*shape[:axis], size, *shape[axis:]), self.axis is not None
        array = self.on(axis if self.shape else 0) if batched else self.array
        own = [place for place in range(len(whole)) if place != axis] if self.shape else []
        if batched and array.shape == whole:
            return array
        return jax.lax.broadcast_in_dim(array, whole, sorted(own + [axis] * batched))

    def rows(self, size: int) -> Array:
        return self.spread(self.shape, len(self.shape), size)


def _known(array: Array, axis: int | None) -> Value:
    shape = tuple(length for place, length in enumerate(array.shape) if place != axis)
    return Value(shape, axis, lambda wanted: array if wanted == axis else _moved(array, axis or 0, wanted))


def _elementwise(bind: Callable[..., list[Array]], inputs: list[Value], shape: tuple[int, ...], size: int) -> Value:
    """If all its inputs have the batch first, it is computed in whichever layout is asked for."""
    last = _last_axis(shape)
    natural = last if any(value.axis for value in inputs) else 0

    def on(axis: int) -> Array:
        if axis in (natural, last):
            return bind(*(value.spread(shape, axis, size) for value in inputs))[0]
        return _moved(result.array, natural, axis)

    result = Value(shape, natural, on)
    return result


def _group_sums(start: Array, index: Int[Array, "items 1"], rows: Array) -> Array:
    """By a scatter. Gathers in turns gain 3% on jax 0.12, and make a step three times slower on jax 0.10."""
    axes = jax.lax.ScatterDimensionNumbers((1,), (0,), (0,))
    return jax.lax.scatter_add(start, index, rows, axes, mode="promise_in_bounds")


def _picked(rows: Array, index: Int[Array, "picks 1"]) -> Array:
    axes = jax.lax.GatherDimensionNumbers((1,), (0,), (0,))
    return jax.lax.gather(rows, index, axes, (1, rows.shape[1]), mode="promise_in_bounds")


def _gathered(source: Value, index: Value, size: int) -> Array:
    """Whole rows for fixed indices. A few entries of a long vector, which is a flat table, are read where they are."""
    if index.axis is None and (source.axis != 0 or source.shape[0] <= 8 * index.shape[0]):
        return _picked(source.rows(size), index.array)
    places = index.rows(size)[:, 0] + jnp.arange(size, dtype=np.int32) * source.shape[0]
    return source.spread(source.shape, 0, size).reshape(-1).at[places].get(**IN_BOUNDS)


def _apply(equation: Any, inputs: list[Value], size: int) -> list[Value]:
    primitive, params = equation.primitive, equation.params
    name, axes = primitive.name, tuple(value.axis for value in inputs)
    if name == "jit":
        return _run(params["jaxpr"], inputs, size)

    def bind(*arrays: Array) -> list[Array]:
        result = primitive.bind(*arrays, **params)
        return result if primitive.multiple_results else [result]

    if all(axis is None for axis in axes):
        return [_known(result, None) for result in bind(*(value.array for value in inputs))]
    if name == "optimization_barrier":
        return [_known(*pair) for pair in zip(bind(*(value.array for value in inputs)), axes, strict=True)]
    shape = equation.outvars[0].aval.shape
    if name in ELEMENTWISE:
        return [_elementwise(bind, inputs, shape, size)]
    if name == "concatenate" and _last_axis(shape):
        return [_known(bind(*(value.rows(size) for value in inputs))[0], len(shape))]

    on_vectors = len(shape) == 1 and all(len(x.shape) == rank for x, rank in zip(inputs, (1, 2, 1), strict=False))
    if on_vectors and params.get("mode") == jax.lax.GatherScatterMode.PROMISE_IN_BOUNDS:
        if name == "scatter-add" and axes[1] is None:
            return [_known(_group_sums(inputs[0].rows(size), inputs[1].array, inputs[2].rows(size)), 1)]
        if name == "gather" and inputs[0].shape[0] * size < 2**31:
            return [_known(_gathered(inputs[0], inputs[1], size), 1)]

    axis = _last_axis(shape) if name in KEEP_LAYOUT and (axes[0] or not inputs[0].shape) else 0
    return [_known(result, axis) for result in jax.vmap(bind, axes, axis)(*(value.array for value in inputs))]


def _run(traced: Any, inputs: Sequence[Value], size: int) -> list[Value]:
    program = traced.jaxpr
    values = dict(zip(program.constvars, map(partial(_known, axis=None), traced.consts), strict=True))
    values |= dict(zip(program.invars, inputs, strict=True))

    def read(var: Any) -> Value:
        return _known(np.asarray(var.val, var.aval.dtype), None) if is_literal(var) else values[var]

    for equation in program.eqns:
        values |= dict(zip(equation.outvars, _apply(equation, list(map(read, equation.invars)), size), strict=True))
    return list(map(read, program.outvars))


def batch_last(function: Callable[..., Tree]) -> Callable[..., Tree]:
    """The same function, with this rule under `vmap`. It must not close over traced values."""
    batchable = jax.custom_batching.custom_vmap(function)

    @batchable.def_vmap
    def over_batch(size: int, batched: Tree, *inputs: Tree) -> tuple[Tree, Tree]:
        arrays, structure = jax.tree.flatten(inputs)
        pairs = list(zip(arrays, jax.tree.leaves(batched), strict=True))
        values = [_known(array, 0 if mapped else None) for array, mapped in pairs]
        member = [jax.ShapeDtypeStruct(array.shape[mapped:], array.dtype) for array, mapped in pairs]
        traced, like = jax.make_jaxpr(function, return_shape=True)(*jax.tree.unflatten(structure, member))
        results, structure = _run(traced, values, size), jax.tree.structure(like)
        arrays = [value.array if value.axis is None else value.on(0) for value in results]
        mapped = [value.axis is not None for value in results]
        return jax.tree.unflatten(structure, arrays), jax.tree.unflatten(structure, mapped)

    # Reverse mode cannot pass through a custom vmap rule, so derivatives are taken of the plain function.
    def derivative(inputs: Tree, tangents: Tree) -> tuple[Tree, Tree]:
        (arrays, structure), changes = jax.tree.flatten(inputs), jax.tree.leaves(tangents)
        moving = {place: change for place, change in enumerate(changes) if not isinstance(change, SymbolicZero)}

        def of_moving(moved: dict[int, Array]) -> Tree:
            merged = [moved.get(place, array) for place, array in enumerate(arrays)]
            return function(*jax.tree.unflatten(structure, merged))

        return jax.jvp(of_moving, ({place: arrays[place] for place in moving},), (moving,))

    differentiable = jax.custom_jvp(lambda *inputs: batchable(*inputs))
    differentiable.defjvp(derivative, symbolic_zeros=True)
    return differentiable
