"""Fixed NumPy tables that compiled code indexes with."""

from typing import Any

import numpy as np

from shockjax.core.arithmetic import Groups


def _narrowed(value: Any) -> Any:
    if isinstance(value, Groups):
        return Groups(_narrowed(value.of), value.size)
    return value.astype(np.int32) if isinstance(value, np.ndarray) and value.dtype == np.int64 else value


class Tables:
    """Keeps its integer arrays in 32 bits.

    JAX remembers how it converted a NumPy array, so a 64-bit one cannot serve both with and without `enable_x64`.
    For the same reason, float tables go through `Arithmetic.real`.
    """

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, _narrowed(value))
