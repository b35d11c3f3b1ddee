"""A network's episodes at several intensities and with chosen types of events, from one compiled draw."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property, lru_cache, partial

import jax
import jax.numpy as jnp
import numpy as np

from shockjax.core.batching import in_turn_on_cpu
from shockjax.core.devices import across, even_parts, mesh_of
from shockjax.core.trees import stack, take, tree_map
from shockjax.core.types import Array, Bool, Key, Tree
from shockjax.lab.domain import Variant, keys_of, shortened
from shockjax.supply.definition import Task
from shockjax.supply.episodes import drawn_scenario
from shockjax.supply.events import EVENT_TYPES, NONE
from shockjax.supply.generator.buffers import tidied
from shockjax.supply.generator.dice import SINGLE
from shockjax.supply.generator.draw import Draw
from shockjax.supply.generator.intensities import UpTo, children_at
from shockjax.supply.scenario import Scenario, alike

MOST_EVENTS = 2048


def _only(table: Tree, types: Bool[Array, " types"], spared: Bool[Array, " rows"]) -> Tree:
    """A table of events or threads with no rows but the spared ones of these types."""
    kept = (table.type != NONE) & types[table.type] & spared
    rows = take(table, jnp.nonzero(kept, size=len(kept))[0])
    return tidied(rows._replace(type=jnp.where(jnp.arange(len(kept)) < kept.sum(), rows.type, NONE)))


class Draws:
    """Only the events and their announcements change. Demand, warnings and the starting stock stay the task's.

    A few episodes of a high intensity have many times the usual number of events. So buffers hold `most_events`, and
    an episode that needs more is drawn again by itself, in buffers of full size.
    """

    def __init__(self, task: Task, batch: int, most_events: int | None = MOST_EVENTS) -> None:
        self.task, self.batch, self.most_events = task, batch, most_events
        self.mesh = mesh_of(jax.local_devices()[: even_parts(batch, jax.local_device_count())])
        self._drawer, self._children = lru_cache(2)(self._drawer_up_to), cache(partial(children_at, task))
        self._build = self._for_batches(self._scenario)

    @cached_property
    def _roomy(self) -> "Draws":
        return Draws(self.task, 1, None)

    def _for_batches(self, function: Callable[[Tree, Tree], Tree]) -> Callable[[Tree, Tree], Tree]:
        def each(shared: Tree, batch: Tree) -> Tree:
            return jax.vmap(in_turn_on_cpu(lambda pair: function(*pair)), ((None, 0),))((shared, batch))

        compiled = jax.jit(across(self.mesh, each))

        def in_single_precision(shared: Tree, batch: Tree) -> Tree:
            with jax.enable_x64(False):
                return compiled(shared, batch)

        return in_single_precision

    def _drawer_up_to(self, highest: float) -> Callable[[Array, Key], Draw]:
        return self._for_batches(UpTo(self.task, highest, self.most_events).draw)

    def _scenario(self, wanted: tuple[Bool[Array, " types"], Bool[Array, ""]], draw: Draw) -> Scenario:
        (types, new), events, threads = wanted, draw.events, draw.information.threads
        information = draw.information._replace(threads=_only(threads, types, new | threads.decoy))
        draw = draw._replace(events=_only(events, types, new | (events.onset < 0)), information=information)
        return drawn_scenario(SINGLE, self.task, draw)

    def __call__(self, numbers: Sequence[int], variants: Sequence[Variant]) -> Iterator[Scenario]:
        levels = [self.task.intensity if variant.intensity is None else variant.intensity for variant in variants]
        children, keys = list(map(self._children, levels)), keys_of(numbers, self.batch)
        drawn = lru_cache(1)(lambda level: self._drawer(max(levels))(children[levels.index(level)], keys))
        for level, variant in zip(levels, variants, strict=True):
            types = np.isin(EVENT_TYPES, EVENT_TYPES if variant.events is None else variant.events)
            scenarios = shortened(self._build((types, np.bool_(variant.new_events)), drawn(level)), len(numbers))
            if self.most_events and np.asarray(scenarios.overflow).any():
                wanted = [variant, Variant(max(levels))]  # the second sets the size of the buffers
                scenarios = self._completed(tree_map(np.asarray, scenarios), numbers, wanted)
            yield scenarios

    def _completed(self, scenarios: Scenario, numbers: Sequence[int], variants: Sequence[Variant]) -> Scenario:
        members = [take(scenarios, place) for place in range(len(numbers))]
        for place in np.flatnonzero(scenarios.overflow).tolist():
            members[place] = take(tree_map(np.asarray, next(self._roomy([numbers[place]], variants))), 0)
        return stack(alike(members))
