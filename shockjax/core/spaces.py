"""Spaces: the shape, dtype and bounds of actions and observations."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from shockjax.core.types import Array, Key, Tree


class Box:
    """Arrays of one shape and dtype between two bounds, both included. An integer dtype gives whole numbers.

    Where the upper bound is infinite, samples are exponential above the lower one, with mean `typical`.
    """

    def __init__(
        self, low: Array, high: Array, shape: tuple[int, ...], dtype: Any = np.float32, typical: Array = 1
    ) -> None:
        self.shape, self.dtype = shape, np.dtype(dtype)
        self.low, self.high = (np.broadcast_to(np.asarray(bound, dtype), shape) for bound in (low, high))
        self.typical = np.asarray(typical, np.float32)
        if not (np.isfinite(self.low).all() and (self.low <= self.high).all()):
            raise ValueError("a Box needs finite lower bounds that do not exceed its upper bounds")

    def sample(self, key: Key) -> Array:
        import jax

        dtype = jax.dtypes.canonicalize_dtype(self.dtype)
        if self.dtype.kind != "f":
            return jax.random.randint(key, self.shape, self.low.astype(int), self.high.astype(int) + 1).astype(dtype)
        draw = jax.random.uniform(key, self.shape, np.float32)
        bounded = np.isfinite(self.high)
        width = np.where(bounded, self.high - self.low, 0).astype(np.float32)
        above = jax.numpy.where(bounded, draw * width, -jax.numpy.log1p(-draw) * self.typical)
        return jax.numpy.minimum(self.low + above.astype(dtype), self.high)

    def contains(self, value: Tree) -> Array:
        """Whether the value has this shape, a dtype that fits without loss, and finite entries within bounds."""
        if getattr(value, "shape", None) != self.shape or not np.can_cast(value.dtype, self.dtype):
            return False
        return ((value >= self.low) & (value <= self.high) & (value < np.inf)).all()

    def __repr__(self) -> str:
        return f"Box(shape={self.shape}, dtype={self.dtype})"


class Discrete(Box):
    """One of `n` choices, from 0."""

    def __init__(self, n: int) -> None:
        super().__init__(0, n - 1, (), np.int32)
        self.n = n

    def contains(self, value: Tree) -> Array:
        """Any type of whole number will do."""
        whole = isinstance(value, int) or (getattr(value, "shape", None) == () and value.dtype.kind in "iu")
        return whole and (value >= 0) & (value < self.n)

    def __repr__(self) -> str:
        return f"Discrete({self.n})"


class Dict(Mapping[str, Any]):
    """Named spaces."""

    def __init__(self, spaces: Mapping[str, "Space"]) -> None:
        self.spaces = dict(spaces)

    def sample(self, key: Key) -> dict[str, Tree]:
        import jax

        return {
            name: self[name].sample(part) for name, part in zip(self, jax.random.split(key, len(self)), strict=True)
        }

    def contains(self, value: Tree) -> Array:
        inside = isinstance(value, Mapping) and set(value) == set(self)
        for name in self if inside else ():
            inside = inside & self[name].contains(value[name])
        return inside

    def __getitem__(self, name: str) -> Any:
        return self.spaces[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.spaces)

    def __len__(self) -> int:
        return len(self.spaces)

    def __repr__(self) -> str:
        return f"Dict({self.spaces})"


Space = Box | Dict
