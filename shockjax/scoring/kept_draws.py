"""Draws that are kept on disk. Tracing the generator takes seconds, even when its compiled code is at hand."""

import io
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from typing import Any

import numpy as np

from shockjax.core.compile_cache import Store
from shockjax.core.files import CACHE_VERSION, cache_folder, digest
from shockjax.core.trees import leaves, stack, take, tree_map
from shockjax.supply.definition import Task
from shockjax.supply.episodes import draws
from shockjax.supply.events import Events
from shockjax.supply.information.signals import Information
from shockjax.supply.information.threads import Threads

BLOCK, MOST_KEPT = 50, 1000  # episodes in an entry, and of one set
MOST_BYTES = 128 << 20


def _block(task: Task, root: int, numbers: Sequence[int]) -> Any:
    from shockjax.supply.generator.draw import Draw

    store = Store(cache_folder() / "draws", MOST_BYTES)
    key = digest(CACHE_VERSION, version("jaxlib"), task.digest, root, list(numbers))
    if (content := store.get(key)) is None:
        buffer, block = io.BytesIO(), stack(list(draws(task, root, numbers)))
        np.savez_compressed(buffer, *leaves(block))
        store.put(key, buffer.getvalue())
        return block

    def blank(kind: Any, **parts: Any) -> Any:
        return kind(**dict.fromkeys(kind._fields, 0) | parts)

    layout = blank(Draw, events=blank(Events), information=blank(Information, threads=blank(Threads)))
    arrays = iter(np.load(io.BytesIO(content), allow_pickle=False).values())
    return tree_map(lambda _: next(arrays), layout)


def kept_draws(task: Task, root: int, numbers: Sequence[int], first: int = 0) -> Iterator[Any]:
    """`draws(task, root, numbers[first:])`."""
    for start in range(first - first % BLOCK, min(len(numbers), MOST_KEPT), BLOCK):
        block = _block(task, root, some := numbers[start : start + BLOCK])
        yield from (take(block, place) for place in range(max(first - start, 0), len(some)))
    yield from draws(task, root, numbers[max(first, MOST_KEPT) :])
