"""Many small arrays as one vector. Handing an array to compiled code costs more than most of them take to compute."""

import math
from collections.abc import Mapping
from itertools import accumulate
from typing import Any

import numpy as np

from shockjax.core.types import Array, Float


class Packing:
    """The place of each named array in the vector, from examples. Leading axes pass through both ways."""

    def __init__(self, examples: Mapping[str, Array]) -> None:
        self.shapes = {name: np.shape(array) for name, array in examples.items()}
        self.dtypes = {name: np.asarray(array).dtype for name, array in examples.items()}
        ends = [0, *accumulate(map(math.prod, self.shapes.values()))]
        self.places = dict(zip(examples, map(slice, ends, ends[1:]), strict=True))
        self.size = ends[-1]

    def pack(
        self, arrays: Mapping[str, Array], leading: tuple[int, ...] = (), xp: Any = np
    ) -> Float[Array, "... size"]:
        flat = [xp.reshape(arrays[name], (*leading, at.stop - at.start)) for name, at in self.places.items()]
        return xp.concatenate(flat, axis=-1, dtype=np.float64)

    def view(self, vector: Float[Array, "... size"], name: str) -> Array:
        """One array, in the vector's dtype and memory."""
        part, shape = vector[..., self.places[name]], self.shapes[name]
        return part if len(shape) == 1 else part.reshape(vector.shape[:-1] + shape)

    def unpack(self, vector: Float[Array, "... size"]) -> dict[str, Array]:
        return {name: self.view(vector, name).astype(dtype) for name, dtype in self.dtypes.items()}
