"""One arithmetic for JAX and NumPy, in float32 or exact.

Exact mode keeps every quantity in float64 on a power-of-two grid and every cost in int64 cents. Sums on a grid are
exact in any order, and a single product or quotient is rounded alike everywhere. So code gives the same bits on
every backend if it keeps two rules:

- a product goes through `scale` before it is added or multiplied again (XLA fuses and regroups products);
- a quotient comes from `divide` or `share` (XLA turns a division by a constant into a product).
"""

import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import wraps
from typing import Any, NamedTuple

import numpy as np

from shockjax.core.errors import InputError
from shockjax.core.trees import tree_map
from shockjax.core.types import Array, Float, Int, Tree

BACKENDS = ("jax", "numpy")
UNTHREADED_PRODUCT = 2**18  # multiplications; OpenBLAS gives more to threads, 50 times slower on a busy machine
PRICE_GRID = 2.0**-30  # cents per unit
LEAST_DIVISOR = 1e-15  # in float32 a smaller one counts as zero: a derivative divides by its square
GRID_BITS = 50  # three short of float64's, so that the rounded shares of a limit never add up to more than it


class Groups(NamedTuple):
    """A fixed assignment of items to groups."""

    of: Int[Array, " items"]
    size: int


def grid_for(largest_sum: float) -> float:
    """The finest grid on which sums up to the given size are exact."""
    return 2.0 ** (math.ceil(math.log2(max(largest_sum, 1.0))) - GRID_BITS)


def strides(length: int) -> Iterator[int]:
    """The steps of a bisection over this many places, from place 0."""
    while length > 1:
        yield length // 2
        length -= length // 2


class Arithmetic:
    """An array namespace (`xp`) and the operations that need care. With a `grid` it is exact.

    Code that fixes the order of its sums needs no grid, and asks for `exact` alone.
    """

    def __init__(self, backend: str = "jax", grid: float | None = None, exact: bool = False) -> None:
        if backend not in BACKENDS:
            raise InputError(f"unknown backend {backend!r}: choose from {', '.join(BACKENDS)}")
        self.backend, self.grid, self.exact = backend, grid, exact or grid is not None
        self.dtype: Any = np.float64 if self.exact else np.float32
        self.xp: Any = np
        self.jax: Any = None
        if backend == "jax":
            import jax

            self.jax, self.xp = jax, jax.numpy

    def real(self, values: Array) -> Array:
        return self.xp.asarray(values, self.dtype)

    def snap(self, values: Array) -> Array:
        """Round down to the grid; the identity outside exact mode."""
        return values if self.grid is None else self.xp.floor(values * (1 / self.grid)) * self.grid

    def quantity(self, values: Array) -> Array:
        return self.snap(self.real(values))

    def scale(self, quantity: Array, factor: Array) -> Array:
        return self.snap(quantity * self.real(factor))

    def settled(self, tree: Tree) -> Tree:
        """In exact mode, values that XLA must compute once and take as they are."""
        return self.jax.lax.optimization_barrier(tree) if self.exact and self.jax else tree

    def stored(self, tree: Tree) -> Tree:
        """Arrays that XLA should compute on their own, and not inside a slower loop that reads them."""
        return tree_map(self.jax.lax.optimization_barrier, tree) if self.jax else tree

    def divide(self, above: Array, below: Array) -> Array:
        """A quotient whose divisor counts as one where it is zero, so that neither it nor its gradient is NaN."""
        usable = below > (0 if self.exact else LEAST_DIVISOR)
        if self.exact:  # tie the divisor to what it divides: XLA also multiplies by one that a whole batch shares
            usable = usable & ~self.xp.isnan(above)
        below = self.xp.where(usable, below, 1)
        above, below = self.settled(tuple(self.xp.broadcast_arrays(above, below)))
        return above / below

    def share(self, have: Array, want: Array) -> Array:
        """The part of what is wanted that can be had. Nothing of nothing is zero, so an empty stock stays shut."""
        enough = have > want
        return self.xp.where(enough, 1, self.divide(self.xp.where(enough, 0, have), want))

    def positive(self, values: Array) -> Array:
        return self.xp.where(values < 0, 0, values)

    def pick(self, values: Float[Array, " items"], index: Int[Array, " *picks"], fill: float = 0) -> Array:
        """`values[index]`, where an index of -1 gives `fill`."""
        padded = self.xp.concatenate([values, self.xp.full(1, fill, values.dtype)])
        return padded[np.where(index < 0, len(values), index)]

    def entries(self, table: Float[Array, "rows columns"], row: Int[Array, " picks"], column: Array) -> Array:
        """`table[row, column]` for indices that are known to lie inside it."""
        flat, index = table.reshape(-1), row * table.shape[1] + column
        return flat.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False) if self.jax else flat[index]

    def with_row(self, table: Float[Array, "rows columns"], row: Int[Array, ""], values: Array) -> Array:
        """The table with one row replaced; with none if the row is past its end."""
        if self.jax:
            return self.xp.asarray(table).at[row].set(values, mode="drop", wrap_negative_indices=False)
        changed = table.copy()
        changed[row : row + 1] = values
        return changed

    def total(self, values: Float[Array, " items"], groups: Groups) -> Float[Array, " groups"]:
        if self.jax:
            lax, zeros = self.jax.lax, self.xp.zeros(groups.size, values.dtype)
            axes, index = lax.ScatterDimensionNumbers((), (0,), (0,)), groups.of.astype(np.int32)[:, None]
            return lax.scatter_add(zeros, index, values, axes, mode="promise_in_bounds") if len(index) else zeros
        return np.bincount(groups.of, values, groups.size).astype(values.dtype)

    def peak(self, values: Float[Array, " items"], groups: Groups) -> Float[Array, " groups"]:
        """The largest value in each group, and at least zero."""
        peaks = self.xp.zeros(groups.size, values.dtype)
        if self.jax:
            return peaks.at[groups.of].max(values, mode="promise_in_bounds")
        np.maximum.at(peaks, groups.of, values)
        return peaks

    def fit(self, wanted: Float[Array, " items"], groups: Groups, limit: Float[Array, " groups"]) -> Array:
        """Cut each group pro rata to its limit."""
        return self.scale(wanted, self.share(limit, self.total(wanted, groups))[groups.of])

    def charge(self, price: Float[Array, " items"], quantity: Float[Array, " items"]) -> Array:
        """The bill: dollars, or in exact mode int64 cents, rounded item by item."""
        if not self.exact:
            return (self.real(price) * quantity).sum()
        cents = self.xp.floor(self.real(price) * (100 / PRICE_GRID)) * PRICE_GRID
        return self.xp.rint(cents * quantity).astype(np.int64).sum()

    def dollars(self, bill: Array) -> Array:
        return self.real(bill) * 0.01 if self.exact else bill

    def matmul(self, left: Array, right: Array) -> Array:
        """A matrix product at full precision; a GPU's default keeps only ten bits."""
        left, right = self.real(left), self.real(right)
        if self.jax:
            return self.xp.matmul(left, right, precision="highest")
        rows = max(UNTHREADED_PRODUCT // max(right.size, 1), 1)
        if min(left.ndim, right.ndim) < 2 or left.shape[-2] <= rows:
            return left @ right
        return np.concatenate([left[..., row : row + rows, :] @ right for row in range(0, left.shape[-2], rows)], -2)

    def repeat(self, unfinished: Callable[[Tree], Array], body: Callable[[Tree], Tree], carry: Tree) -> Tree:
        """A while loop. The body must change nothing once its work is done, as a batch runs until all are."""
        if self.jax:
            from shockjax.core.batching import while_any

            return while_any(unfinished, body, carry)
        while unfinished(carry):
            carry = body(carry)
        return carry

    def when(self, needed: Array, body: Callable[[Tree], Tree], carry: Tree) -> Tree:
        """`body(carry)` if it is needed, else `carry`."""
        if self.jax:
            from shockjax.core.batching import if_any

            return if_any(needed, body, carry)
        return body(carry) if needed else carry

    def is_traced(self, tree: Tree) -> bool:
        return bool(self.jax) and any(isinstance(leaf, self.jax.core.Tracer) for leaf in self.jax.tree.leaves(tree))

    def precision(self, *inputs: Tree) -> AbstractContextManager[Any]:
        """Let JAX compute in 64 bits where this arithmetic needs it."""
        if not (self.exact and self.jax) or self.jax.config.jax_enable_x64:
            return nullcontext()
        if self.is_traced(inputs):
            raise InputError(
                "exact mode needs 64 bits: put your outermost jit or vmap call in `with jax.enable_x64():`"
            )
        return self.jax.enable_x64(True)

    def put(self, tree: Tree) -> Tree:
        """Move a tree to this backend, with its floats in this precision."""

        def convert(leaf: Array) -> Array:
            return self.xp.asarray(leaf, self.dtype if np.dtype(leaf.dtype).kind == "f" else None)

        with self.precision(tree):
            return tree_map(convert, tree)

    def for_batches(self, function: Callable[..., Tree]) -> Callable[..., Tree]:
        """The function, laid out so that it is quick under `vmap`."""
        if not self.jax:
            return function
        from shockjax.core.batch_last import batch_last

        return batch_last(function)

    def compile(self, function: Callable[..., Tree]) -> Callable[..., Tree]:
        """The function under jit and at this precision; unchanged in NumPy."""
        if not self.jax:
            return function
        jitted = self.jax.jit(function)

        @wraps(function)
        def call(*inputs: Tree) -> Tree:
            with self.precision(*inputs):
                return jitted(*inputs)

        return call if self.exact else jitted
