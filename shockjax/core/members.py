"""Run a function on one member of a batch without copying that member out.

A step reads one week of its scenario. If the scenario is first taken from a pool, XLA may copy all its weeks for every
environment on every step. So the function is traced as usual, and each slice of the member is cut from the batch.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from shockjax.core.types import Array, Int, Tree


class Member(NamedTuple):
    """`batch[place]`, not yet read."""

    batch: Array
    place: Int[Array, ""]

    def part(self, starts: Sequence[Array], sizes: Sequence[int]) -> Array:
        corner = [jnp.asarray(start, np.int32) for start in (self.place, *starts)]
        return jax.lax.dynamic_slice(self.batch, corner, (1, *sizes), allow_negative_indices=False)[0]


def _read(value: Any) -> Array:
    return value.part([0] * (value.batch.ndim - 1), value.batch.shape[1:]) if isinstance(value, Member) else value


def is_literal(var: Any) -> bool:
    """The class is in `jax.extend`, whose import makes jax 0.12 compile every function again."""
    return hasattr(var, "val")


def _run(traced: Any, inputs: Sequence[Any]) -> list[Any]:
    program = traced.jaxpr
    values = dict(zip([*program.constvars, *program.invars], [*traced.consts, *inputs], strict=True))

    def look_up(var: Any) -> Any:
        dtype = var.aval.dtype
        return jnp.asarray(var.val, dtype) if is_literal(var) else values[var]

    for equation in program.eqns:
        name, given = equation.primitive.name, list(map(look_up, equation.invars))
        if name == "jit" and any(isinstance(value, Member) for value in given):
            results = _run(equation.params["jaxpr"], given)
        elif name == "dynamic_slice" and isinstance(given[0], Member):
            results = [given[0].part(list(map(_read, given[1:])), equation.params["slice_sizes"])]
        else:
            needed = list(dict.fromkeys(var for var in equation.invars if not is_literal(var)))
            alone = program.replace(constvars=[], invars=needed, outvars=equation.outvars, eqns=[equation])
            results = jax.core.eval_jaxpr(alone, [], *(_read(values[var]) for var in needed))
        values |= dict(zip(equation.outvars, results, strict=True))
    return list(map(look_up, program.outvars))


def on_member(function: Callable[[Tree], Tree], batch: Tree, place: Int[Array, ""]) -> Tree:
    """`function(take(batch, place))`, for a place from 0."""
    member = jax.tree.map(lambda rows: jax.ShapeDtypeStruct(rows.shape[1:], rows.dtype), batch)
    traced, like = jax.make_jaxpr(function, return_shape=True)(member)
    results = _run(traced, [Member(rows, place) for rows in jax.tree.leaves(batch)])
    return jax.tree.unflatten(jax.tree.structure(like), map(_read, results))
