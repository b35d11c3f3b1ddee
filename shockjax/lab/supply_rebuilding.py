"""Add events to a batch of a network's scenarios, or take some out, and leave all that they do not reach as it was."""

from collections.abc import Callable
from functools import lru_cache, partial, reduce
from typing import Any

import numpy as np

from shockjax.core.arithmetic import Arithmetic
from shockjax.core.errors import InputError
from shockjax.core.trees import leaves, stack, take, tree_map
from shockjax.core.types import Array, Bool, Tree
from shockjax.supply import events as ev
from shockjax.supply.conditions import weekly_conditions
from shockjax.supply.definition import Task
from shockjax.supply.events import Events
from shockjax.supply.impact import total_impact
from shockjax.supply.information.signals import weekly_bulletins
from shockjax.supply.information.threads import Threads
from shockjax.supply.scenario import Scenario

TOLERANCE = 1e-3  # of an array's largest entry, between a scenario's conditions and those that its events give


def kept(tables: Tree, rows: Bool[Array, "episodes rows"], size: int, by_onset: bool = False) -> Tree:
    """These rows of a batch of tables, at the top of buffers of this size. They must fit."""
    rows = rows & (tables.type != ev.NONE)
    order = np.argsort(np.where(rows, tables.onset if by_onset else 0, np.inf), axis=1, kind="stable")[:, :size]

    def column_of(column: Array) -> Array:
        padding = np.array(ev.NONE if column.dtype.kind == "i" else 0, column.dtype)
        top = np.take_along_axis(np.where(rows, column, padding), order, axis=1)
        return np.pad(top, ((0, 0), (0, size - top.shape[1])), constant_values=padding)

    return tables._make(map(column_of, tables))


def with_room(tables: Tree, rows: int) -> Tree:
    """The tables, in larger buffers if any lacks room for so many more rows."""
    needed = int((tables.type != ev.NONE).sum(axis=1).max()) + rows
    return tables if needed <= tables.type.shape[1] else kept(tables, np.True_, -(-needed // ev.CHUNK) * ev.CHUNK)


def _joined(tables: Tree, more: Tree, by_onset: bool) -> Tree:
    both = tree_map(lambda old, new: np.concatenate([old, new.astype(old.dtype)], axis=1), tables, more)
    return kept(both, np.True_, tables.type.shape[1], by_onset)


def _in_turn(ar: Arithmetic, function: Callable[[Tree], Tree], batch: Tree) -> Tree:
    """One piece of code for every member, so that equal inputs give equal bits."""
    if ar.jax:
        return ar.jax.lax.map(function, batch)
    return stack([function(take(batch, member)) for member in range(len(leaves(batch)[0]))])


def _rebuilt(ar: Arithmetic, task: Task, inputs: tuple) -> tuple[Tree, Bool[Array, ""]]:
    """Work out the episode before and after the change, and take over only the entries that differ.

    `parts` has the events that stay and those that come or go. Their impacts add up, and adding zero changes no bit.
    """
    (old, harm), parts, tables, adding = inputs
    xp, atlas = ar.xp, task.atlas
    impacts = _in_turn(ar, partial(total_impact, ar, atlas, task.settings.effects), parts)

    def weeks(version: tuple[Array, tuple[Events, Threads]]) -> Tree:
        impact = tree_map(lambda pair: pair[0] + xp.where(version[0], pair[1], 0), impacts)
        return (*weekly_conditions(ar, atlas, impact, old[0].demand), weekly_bulletins(ar, atlas, *version[1]))

    def differs(own: Array, pair: Array) -> Bool[Array, ""]:
        gap = xp.abs(ar.real(own) - ar.real(pair[0])) > TOLERANCE * ar.real(pair).max(initial=0)
        return (gap & (pair[0] != pair[1])).any()

    pairs = _in_turn(ar, weeks, (xp.stack([~adding, adding]), tables))
    new = tree_map(lambda own, pair: xp.where(pair[0] == pair[1], own, pair[1].astype(own.dtype)), old, pairs)
    harm = ar.positive(harm + xp.where(adding, impacts.harm[1], -impacts.harm[1]))
    return (new, harm), reduce(xp.logical_or, leaves(tree_map(differs, old[0], pairs[0])))


@lru_cache(maxsize=8)
def _rebuilder(task: Task, backend: str, exact: bool) -> Callable[..., Any]:
    ar = Arithmetic(backend, exact=exact)
    return ar.compile(partial(_in_turn, ar, partial(_rebuilt, ar, task)))


def _changed(ar: Arithmetic, task: Task, old: Scenario, parts: tuple, tables: tuple, adding: bool) -> Scenario:
    def paired(first: Tree, second: Tree) -> Tree:
        return tree_map(lambda one, other: np.stack([one, other.astype(one.dtype)], axis=1), first, second)

    weekly = (old.conditions, old.outlook, old.bulletins), old.harm
    inputs = weekly, paired(*parts), paired((old.events, old.information.threads), tables)
    rebuild = _rebuilder(task, ar.backend, ar.exact)
    result = tree_map(np.asarray, rebuild((*inputs, np.full(len(old.harm), adding))))
    ((conditions, outlook, bulletins), harm), unexplained = result
    if unexplained.any():
        raise InputError(
            f"this scenario's conditions do not follow from its events on {task.name}: it was edited by hand, or drawn"
            " with other `effects` in the generator"
        )
    new = old._replace(conditions=conditions, outlook=outlook, bulletins=bulletins, harm=harm, events=tables[0])
    return new._replace(information=old.information._replace(threads=tables[1]))


def with_events(ar: Arithmetic, task: Task, scenarios: Scenario, events: Events, threads: Threads) -> Scenario:
    """Each scenario with its own table of further events, and of threads. The buffers must have room for them."""
    tables = _joined(scenarios.events, events, True), _joined(scenarios.information.threads, threads, False)
    parts = scenarios.events, kept(events, np.True_, scenarios.events.type.shape[1])
    return _changed(ar, task, scenarios, parts, tables, True)


def without_events(ar: Arithmetic, task: Task, scenarios: Scenario, gone: Bool[Array, "episodes events"]) -> Scenario:
    """Each scenario without these events and the threads that announce them."""
    events, threads = scenarios.events, scenarios.information.threads
    size = events.type.shape[1]
    rest, removed = kept(events, ~gone, size), kept(events, gone, size)
    told = gone.any(axis=1)[:, None, None] & ~threads.decoy[:, :, None]
    for name in ("type", "region", "target_kind", "target", "good", "onset", "duration"):
        column = getattr(removed, name)[:, None, : gone.sum(axis=1).max()]
        told = told & (getattr(threads, name)[:, :, None] == column)
    tables = rest, kept(threads, ~told.any(axis=2), threads.type.shape[1])
    return _changed(ar, task, scenarios, (rest, removed), tables, False)
