"""Names for annotations. Arrays are NumPy's or JAX's, as the environment's backend decides."""

from typing import Any, TypeAlias

from jaxtyping import Bool, Float, Int

Array: TypeAlias = Any
Key: TypeAlias = Any
Tree: TypeAlias = Any

__all__ = ["Array", "Bool", "Float", "Int", "Key", "Tree"]
