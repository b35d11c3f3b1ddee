"""Add events to a network's scenario, or take one out, and leave all that they do not reach as it was.

This runs in NumPy and float64 on every backend: it has nothing to compile, and no batch can change its rounding.
"""

import numpy as np

from shockjax.core.errors import InputError
from shockjax.core.trees import take, tree_map
from shockjax.core.types import Array, Tree
from shockjax.supply import events as ev
from shockjax.supply.conditions import Conditions, weekly_conditions
from shockjax.supply.definition import Task
from shockjax.supply.events import Events
from shockjax.supply.impact import Impact, total_impact
from shockjax.supply.information.signals import weekly_bulletins
from shockjax.supply.information.threads import Threads
from shockjax.supply.scenario import Scenario
from shockjax.supply.scenario_files import PRECISE

# In these, a scenario and its events must agree to this share of the largest entry. Rounding cannot make them jump.
CHECKED, TOLERANCE = ("capacity", "strait_open", "supply", "generation", "fab_capacity", "plant_capacity"), 0.01


def with_room(tables: Tree, rows: int) -> Tree:
    """A batch of tables, in larger buffers if any lacks room for so many more rows."""
    lacking = int((tables.type != ev.NONE).sum(axis=1).max()) + rows - tables.type.shape[1]
    more = ((0, 0), (0, -(-max(lacking, 0) // ev.CHUNK) * ev.CHUNK))
    return tables._make(np.pad(column, more, constant_values=-(column.dtype.kind == "i")) for column in tables)


def _impact(task: Task, events: Events) -> Impact:
    return total_impact(PRECISE, task.atlas, task.settings.effects, PRECISE.put(events))


def _patched(own: Tree, before: Tree, after: Tree) -> Tree:
    return tree_map(lambda old, one, other: np.where(one == other, old, other.astype(old.dtype)), own, before, after)


def _check(task: Task, own: Conditions, before: Conditions, after: Conditions) -> None:
    for name in CHECKED:
        old, one, other = (getattr(conditions, name) for conditions in (own, before, after))
        if ((one != other) & (np.abs(old - one) > TOLERANCE * np.maximum(one, other).max(initial=0))).any():
            raise InputError(
                f"this scenario's {name} does not follow from its events on {task.name}: it was edited by hand, or"
                " drawn with other `effects` in the generator"
            )


def _changed(task: Task, old: Scenario, events: Events, threads: Threads, impacts: tuple[Impact, Impact]) -> Scenario:
    """Work out the weeks before and after a change, and take over only the entries that differ.

    One impact is the other plus that of what comes or goes. To add zero changes no bit, so all else is equal.
    """
    before, after = (weekly_conditions(PRECISE, task.atlas, impact, old.conditions.demand) for impact in impacts)
    _check(task, old.conditions, before[0], after[0])
    conditions, outlook = _patched((old.conditions, old.outlook), before, after)
    tables = (old.events, old.information.threads), (events, threads)
    bulletins = _patched(old.bulletins, *(weekly_bulletins(PRECISE, task.atlas, *PRECISE.put(two)) for two in tables))
    harm = np.asarray(max(old.harm + impacts[1].harm - impacts[0].harm, 0), old.harm.dtype)
    new = old._replace(events=events, conditions=conditions, outlook=outlook, bulletins=bulletins, harm=harm)
    return new._replace(information=old.information._replace(threads=threads))


def _with_rows(table: Tree, rows: list[tuple]) -> Tree:
    """The table without its padding, and then these rows."""
    columns = np.reshape(rows, (-1, len(table))).T
    return table._make(
        np.append(old, new.astype(old.dtype)) for old, new in zip(ev.unpadded(table), columns, strict=True)
    )


def _in_buffer(table: Tree, rows: Array, like: Tree) -> Tree:
    return ev.padded(take(table, rows), len(like.type))


def with_events(task: Task, scenario: Scenario, new_events: list[tuple], new_threads: list[tuple]) -> Scenario:
    """The scenario with further rows in its two tables."""
    old, old_threads = scenario.events, scenario.information.threads
    events, threads = (
        _with_rows(old, new_events),
        ev.padded(_with_rows(old_threads, new_threads), len(old_threads.type)),
    )
    before, added = _impact(task, old), _impact(task, take(events, slice(-len(new_events), None)))
    events = _in_buffer(events, np.argsort(events.onset, kind="stable"), old)
    return _changed(task, scenario, events, threads, (before, tree_map(np.add, before, added)))


def without_event(task: Task, scenario: Scenario, row: int) -> Scenario:
    """The scenario without this event, and without the thread that announces it."""
    old, threads = scenario.events, scenario.information.threads
    gone, events = take(old, [row]), _in_buffer(old, np.arange(len(old.type)) != row, old)
    names = ("type", "region", "target_kind", "target", "good", "onset", "duration")
    own = np.all([getattr(threads, name) == getattr(gone, name) for name in names], axis=0) & ~threads.decoy
    threads, after = _in_buffer(threads, ~own | (own.cumsum() > 1), threads), _impact(task, events)
    return _changed(task, scenario, events, threads, (tree_map(np.add, after, _impact(task, gone)), after))
