"""A `jax.vmap` rule that keeps the batch on the last axis of vectors.

A step is mostly gathers and group sums with fixed indices. `vmap` puts the batch first, so XLA does each of them one
number at a time, between two transpositions. With the batch last they move whole rows. Only the layout differs: the
function is traced as usual, and any operation without a rule here goes through `vmap`.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_derivatives import SymbolicZero
from jax.extend.core import Literal

from shockjax.core.types import Array, Tree

ELEMENTWISE = {
    *("add", "sub", "mul", "div", "max", "min", "neg", "abs", "floor", "round", "is_finite", "convert_element_type"),
    *("lt", "le", "gt", "ge", "eq", "ne", "and", "or", "not", "select_n"),
}
KEEP_LAYOUT = {"pad", "slice", "broadcast_in_dim", "squeeze"}
SHORT = 30  # entries of a vector
IN_BOUNDS: dict[str, Any] = {"mode": "promise_in_bounds", "wrap_negative_indices": False}


class Value(NamedTuple):
    array: Array
    axis: int | None  # of the batch; None if all members share the array

    def laid_out(self, axis: int, size: int, shape: tuple[int, ...] | None = None) -> Array:
        """With the batch on this axis. A scalar may be spread to a member's `shape`."""
        array = jnp.expand_dims(self.array, 0) if self.axis is None else jnp.moveaxis(self.array, self.axis, 0)
        shape = array.shape[1:] if shape is None else shape
        array = jnp.moveaxis(jnp.expand_dims(array, range(1, len(shape) + 2 - array.ndim)), 0, axis)
        return jnp.broadcast_to(array, (*shape[:axis], size, *shape[axis:]))


def _apply(equation: Any, inputs: list[Value], size: int) -> list[Value]:
    primitive, params, shape = equation.primitive, equation.params, equation.outvars[0].aval.shape
    name, shared = primitive.name, [value.axis is None for value in inputs]
    is_vector = np.prod(shape[1:]) == 1  # or a scalar, or a column of indices
    axis = len(shape) if is_vector else 0  # a table keeps the batch first: transposing it would cost more than it saves

    def bind(*arrays: Array) -> list[Array]:
        result = primitive.bind(*arrays, **params)
        return result if primitive.multiple_results else [result]

    if name == "jit":
        return _run(params["jaxpr"], inputs, size)
    if all(shared) or name == "optimization_barrier":
        axes = [None] * len(equation.outvars) if all(shared) else [value.axis for value in inputs]
        return list(map(Value, bind(*(value.array for value in inputs)), axes))
    if name in ELEMENTWISE:
        return [Value(bind(*(value.laid_out(axis, size, shape) for value in inputs))[0], axis)]
    if name == "concatenate" and is_vector:
        return [Value(bind(*(value.laid_out(axis, size) for value in inputs))[0], axis)]

    on_vectors = len(shape) == 1 and all(
        var.aval.ndim == rank for var, rank in zip(equation.invars, (1, 2, 1), strict=False)
    )
    if (
        name in ("gather", "scatter-add")
        and on_vectors
        and params["mode"] == jax.lax.GatherScatterMode.PROMISE_IN_BOUNDS
    ):
        source, index = inputs[:2]
        if name == "scatter-add" and shared[1]:
            return [
                Value(source.laid_out(1, size).at[index.array[:, 0]].add(inputs[2].laid_out(1, size), **IN_BOUNDS), 1)
            ]
        if name == "gather" and shared[1]:
            return [Value(source.laid_out(1, size).at[index.array[:, 0]].get(**IN_BOUNDS), 1)]
        if name == "gather" and (rows := source.laid_out(0, size)).size < 2**31:
            places = index.laid_out(2, size)[:, 0] + jnp.arange(size, dtype=np.int32) * rows.shape[1]
            return [Value(rows.reshape(-1).at[places].get(**IN_BOUNDS), 1)]

    axis = axis if name in KEEP_LAYOUT and inputs[0].axis else 0
    results = jax.vmap(bind, tuple(value.axis for value in inputs), axis)(*(value.array for value in inputs))
    return [Value(result, axis) for result in results]


def _run(traced: Any, inputs: Sequence[Value], size: int) -> list[Value]:
    program = traced.jaxpr
    values = {var: Value(constant, None) for var, constant in zip(program.constvars, traced.consts, strict=True)}
    values |= dict(zip(program.invars, inputs, strict=True))

    def read(var: Any) -> Value:
        dtype = var.aval.dtype
        return Value(jnp.asarray(var.val, dtype), None) if isinstance(var, Literal) else values[var]

    for equation in program.eqns:
        values |= dict(zip(equation.outvars, _apply(equation, list(map(read, equation.invars)), size), strict=True))
    return list(map(read, program.outvars))


def _entered(array: Array, mapped: bool) -> Value:
    """Long vectors are transposed once; without the barrier XLA does it again in every loop that reads them."""
    if mapped and array.ndim == 2 and array.shape[1] > SHORT:
        return Value(jax.lax.optimization_barrier(array.T), 1)
    return Value(array, 0 if mapped else None)


def batch_last(function: Callable[..., Tree]) -> Callable[..., Tree]:
    """The same function, with this rule under `vmap`. It must not close over traced values."""
    batchable = jax.custom_batching.custom_vmap(function)

    @batchable.def_vmap
    def over_batch(size: int, batched: Tree, *inputs: Tree) -> tuple[Tree, Tree]:
        arrays, structure = jax.tree.flatten(inputs)
        pairs = list(zip(arrays, jax.tree.leaves(batched), strict=True))
        values = [_entered(array, mapped) for array, mapped in pairs]
        member = [jax.ShapeDtypeStruct(array.shape[mapped:], array.dtype) for array, mapped in pairs]
        traced, like = jax.make_jaxpr(function, return_shape=True)(*jax.tree.unflatten(structure, member))
        results, structure = _run(traced, values, size), jax.tree.structure(like)
        arrays = [value.array if value.axis is None else value.laid_out(0, size) for value in results]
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
