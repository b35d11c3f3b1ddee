"""Pytree helpers that work without JAX, for the NumPy backend."""

from collections.abc import Callable, Sequence

import numpy as np

from shockjax.core.errors import InputError
from shockjax.core.types import Array, Tree


def tree_map(function: Callable[..., Array], tree: Tree, *others: Tree) -> Tree:
    """Apply a function to the leaves of nested dicts, lists and (named) tuples. None has no leaves."""
    if tree is None:
        return None
    if isinstance(tree, dict):
        return {name: tree_map(function, tree[name], *(other[name] for other in others)) for name in tree}
    if isinstance(tree, tuple | list):
        branches = [tree_map(function, *group) for group in zip(tree, *others, strict=True)]
        return type(tree)(*branches) if hasattr(tree, "_fields") else type(tree)(branches)
    return function(tree, *others)


def leaves(tree: Tree) -> list[Array]:
    found: list[Array] = []
    tree_map(found.append, tree)
    return found


def stack(trees: Sequence[Tree]) -> Tree:
    """One batch, in NumPy, from trees of one shape."""
    try:
        return tree_map(lambda *rows: np.stack(rows), *trees)
    except ValueError as error:
        raise InputError(f"a batch needs one shape, so take its members from one environment: {error}") from error


def take(tree: Tree, index: Array) -> Tree:
    """Index every leaf along its first axis."""
    return tree_map(lambda leaf: leaf[index], tree)
