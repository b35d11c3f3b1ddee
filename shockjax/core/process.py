"""What belongs to the running process: objects that are worth compiling only once, and whether JAX can still run."""

import os
import sys
from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import Any, TypeVar

from shockjax.core.errors import InputError

Built = TypeVar("Built")
_jax_was_forked = False


@lru_cache(maxsize=32)
def _slot(key: Hashable) -> list[Any]:
    return []


def shared(key: Hashable, build: Callable[[], Built]) -> Built:
    """One object for each of the keys last asked for. Nobody may change it."""
    slot = _slot(key)
    if not slot:
        slot.append(build())
    return slot[0]


def _note_fork() -> None:
    global _jax_was_forked
    _jax_was_forked = bool(getattr(sys.modules.get("jax._src.xla_bridge"), "_backends", None))


def check_not_forked() -> None:
    """A fork copies none of JAX's threads, so the child would wait for them forever."""
    if _jax_was_forked:
        raise InputError(
            "JAX cannot run in a process that was forked after JAX had started: start workers with 'spawn', for example"
            " with vector_kwargs={'context': 'spawn'}"
        )


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)
