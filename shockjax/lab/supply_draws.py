"""A network's episodes at several intensities and with chosen types of events, from one compiled draw."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache

import jax
import jax.numpy as jnp
import numpy as np

from shockjax.core.batching import in_turn_on_cpu
from shockjax.core.devices import across, even_parts, mesh_of
from shockjax.core.errors import InputError
from shockjax.core.trees import take, tree_map
from shockjax.core.types import Array, Bool, Float, Key, Tree
from shockjax.lab.domain import Variant
from shockjax.supply.definition import Task
from shockjax.supply.episodes import EVALUATION_ROOT, drawn_scenario, episode_keys
from shockjax.supply.events import EVENT_TYPES, NONE
from shockjax.supply.generator.buffers import tidied
from shockjax.supply.generator.catalogue import Catalogue
from shockjax.supply.generator.dice import SINGLE
from shockjax.supply.generator.draw import Draw, Generator
from shockjax.supply.scenario import Scenario


def _only(table: Tree, types: Bool[Array, " types"]) -> Tree:
    """A table of events or threads with no rows but those of these types."""
    kept = (table.type != NONE) & types[table.type]
    rows = take(table, jnp.nonzero(kept, size=len(kept))[0])
    return tidied(rows._replace(type=jnp.where(jnp.arange(len(kept)) < kept.sum(), rows.type, NONE)))


class Draws:
    """Only the events and their announcements change. Demand, warnings and the starting stock stay the task's."""

    def __init__(self, task: Task, batch: int) -> None:
        self.task, self.batch = task, batch
        self.mesh = mesh_of(jax.local_devices()[: even_parts(batch, jax.local_device_count())])
        self._drawer, self._children = lru_cache(2)(self._drawer_up_to), cache(self._children_at)
        self._build = self._for_batches(self._scenario)

    def _for_batches(self, function: Callable[[Tree, Tree], Tree]) -> Callable[[Tree, Tree], Tree]:
        def each(shared: Tree, batch: Tree) -> Tree:
            return jax.vmap(in_turn_on_cpu(lambda pair: function(*pair)), ((None, 0),))((shared, batch))

        return jax.jit(across(self.mesh, each))

    def _children_at(self, intensity: float) -> Float[Array, " streams"]:
        if not 0 <= intensity < 1:
            raise InputError(f"a network's intensity must be a number from 0 up to 1, not {intensity!r}")
        return Catalogue(self.task.atlas, self.task.settings, intensity).children.astype(np.float32)

    def _drawer_up_to(self, intensity: float) -> Callable[[Array, Key], Draw]:
        task = self.task
        generator = task.generator if intensity == task.intensity else Generator(task.atlas, task.settings, intensity)
        return self._for_batches(lambda children, key: generator.with_children(children).draw(key))

    def _scenario(self, types: Bool[Array, " types"], draw: Draw) -> Scenario:
        information = draw.information._replace(threads=_only(draw.information.threads, types))
        return drawn_scenario(
            SINGLE, self.task, draw._replace(events=_only(draw.events, types), information=information)
        )

    def __call__(self, numbers: Sequence[int], variants: Sequence[Variant]) -> Iterator[Scenario]:
        levels = [self.task.intensity if variant.intensity is None else variant.intensity for variant in variants]
        children = list(map(self._children, levels))
        keys = episode_keys(EVALUATION_ROOT, np.resize(numbers, max(self.batch, len(numbers))).tolist())
        drawn, draws = None, None
        for level, offspring, variant in zip(levels, children, variants, strict=True):
            with jax.enable_x64(False):
                if level != drawn:
                    drawn, draws = level, self._drawer(max(levels))(offspring, keys)
                scenarios = self._build(
                    np.isin(EVENT_TYPES, EVENT_TYPES if variant.events is None else variant.events), draws
                )
            yield (
                scenarios
                if len(numbers) >= self.batch
                else tree_map(lambda rows: np.asarray(rows)[: len(numbers)], scenarios)
            )
