"""Scenarios on disk. The kernel checks no index, so a file is checked in full."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from shockjax.core.errors import InputError
from shockjax.core.files import Archive, PathLike, Section, write_archive
from shockjax.core.trees import leaves, tree_map
from shockjax.core.types import Array, Bool, Int
from shockjax.shop.disruptions import MACHINE_KINDS
from shockjax.shop.events import LATEST
from shockjax.shop.instance import MAX_PLACES
from shockjax.shop.scenario import Events, Groups, Jobs, Kind, Routes, Scenario, routes_of

KIND, VERSION = "shop scenario", 1


class Header(Section):
    name: str  # of the environment that saved it


def _layout() -> Scenario:
    """Each array's name in the file, its kind of number, and its axes."""

    def table(cls: Any, name: str, *columns: str) -> Any:
        return cls(*(f"{name}.{field} {column}" for field, column in zip(cls._fields, columns, strict=True)))

    def routes(name: str, rows: str) -> Routes:
        return table(Routes, name, f"i {rows} places", f"f {rows} places", f"f {rows} places", f"i {rows}")

    return Scenario(
        groups=table(Groups, "groups", *(f"{kind} groups choices" for kind in "iff")),
        machine_exists="machine_exists b machines",
        arrival="arrival f jobs",
        jobs=Jobs(routes("routes", "jobs"), "due f jobs", "priority f jobs", "cancelled_at f jobs"),
        events=table(Events, "events", *(f"{kind} events" for kind in "fiifii")),
        reroutes=routes("reroutes", "reroutes"),
        overflow="overflow b",
    )


def _between(values: Array, low: Any, high: Any) -> Array:
    return (values >= low) & (values <= high)


def _sorted_times(times: Array) -> Array:
    return (_between(times, 0, LATEST) | (times == np.inf)) & (times == np.sort(times))


def _is_priority(values: Array) -> Array:
    return _between(values, -(2**24), 2**24) & (values == np.floor(values))


def _route_checks(what: str, routes: Routes, groups: int) -> Iterator[tuple[str, str, Array]]:
    yield what, "a length that its row cannot hold", _between(routes.length, 0, routes.work.shape[1] - 1)
    yield what, "an unknown group", _between(routes.group, 0, groups - 1)
    yield what, "a time that is negative or not a number", _between(routes.work, 0, LATEST)
    _, work, left, _ = routes_of(np, routes.group, routes.work, routes.length)
    yield what, "times that do not add up", (work == routes.work) & np.isclose(left, routes.work_left, 1e-4, 0)


def _most_kept(scenario: Scenario, changes: Bool[Array, " events"]) -> Int[Array, " jobs"]:
    """How many operations outlast a job's route changes: all, unless its only one comes before its step can begin."""
    events, routes, groups = scenario.events, scenario.jobs.routes, scenario.groups
    work, places = routes.work.copy(), routes.work.shape[1]
    retimed = (events.time < np.inf) & (events.kind == Kind.TIME_CHANGE) & (events.step < places)
    np.minimum.at(work, (events.target[retimed], events.step[retimed]), events.value[retimed])
    quickest = work * (groups.factor / groups.speed).min(axis=1)[routes.group]
    time, job = events.time[changes], events.target[changes]
    step, arrival = np.minimum(events.step[changes], routes.length[job]), scenario.arrival[job]
    earliest = arrival + np.pad(quickest.cumsum(axis=1), ((0, 0), (1, 0)))[job, step]
    in_time = time <= np.maximum(earliest * (1 - (places + 4) * 2.0**-23), arrival)  # on a float32 clock too
    sure, kept = in_time & (np.bincount(job)[job] == 1), routes.length.copy()
    kept[job[sure]] = step[sure]
    return kept


def _event_checks(scenario: Scenario) -> Iterator[tuple[str, str, Array]]:
    (time, kind, target, value, step, route), reroutes = scenario.events, scenario.reroutes.length
    real, jobs, for_machine = time < np.inf, scenario.jobs.routes, np.isin(kind, MACHINE_KINDS)
    yield "event", "a time that is out of order or not a number", _sorted_times(time)
    yield "event", "no padding after it", ~real | (np.arange(len(time)) < len(time) - 1)
    yield "event", "an unknown kind", _between(kind, 0, max(Kind))
    machines = np.where(real, scenario.machine_exists.sum(), len(scenario.machine_exists))
    targets = np.where(for_machine, machines, len(jobs.length))
    yield "event", "an unknown job or machine", _between(target, 0, targets - 1)
    signed = ~real | (kind == Kind.DUE_DATE) | (kind == Kind.PRIORITY_CHANGE)
    sound = _between(value, np.where(signed, -LATEST, 0), LATEST)
    yield "event", "an impossible value", sound & (~real | (kind != Kind.PRIORITY_CHANGE) | _is_priority(value))
    yield "event", "an impossible step", _between(step, 0, 2**31 - 1)
    yield "event", "an unknown route", _between(route, 0, max(len(reroutes) - 1, 0))
    changes = real & (kind == Kind.ROUTE_CHANGE)
    added = np.append(reroutes, [0])[route] * changes
    yield "event", "an empty route", ~changes | (added > 0)
    longest = _most_kept(scenario, changes) + np.bincount(target[changes], added[changes], len(jobs.length))
    yield "job", "no room for its route changes", longest < jobs.work.shape[1]


def _checks(scenario: Scenario) -> Iterator[tuple[str, str, Array]]:
    """What is checked, the fault, and where all is well. Each check may rely on those before it."""
    groups, exists, jobs = scenario.groups, scenario.machine_exists, scenario.jobs
    yield "machine", "padding before it", ~exists | np.logical_and.accumulate(exists)
    yield "group", "an unknown machine", _between(groups.machine, 0, exists.sum() - 1)
    yield "group", "an impossible speed", _between(groups.factor, 0, LATEST) & _between(groups.speed, 1e-30, 1e30)
    yield "job", "an arrival that is out of order or not a number", _sorted_times(scenario.arrival)
    yield from _route_checks("job", jobs.routes, len(groups.machine))
    yield from _route_checks("new route", scenario.reroutes, len(groups.machine))
    yield "job", "no operations", (jobs.routes.length > 0) | (scenario.arrival == np.inf)
    yield "job", "an impossible due date", _between(jobs.due, -LATEST, LATEST)
    yield "job", "an impossible priority", _is_priority(jobs.priority)
    yield "job", "a cancellation that is not an event", jobs.cancelled_at == np.inf
    yield from _event_checks(scenario)


def _scenario_from(archive: Archive) -> Scenario:
    lengths: dict[str, int] = {}

    def read(column: str) -> Array:
        name, kind, *axes = column.split()
        found = archive.array(name, tuple(map(lengths.get, axes)), kind)
        if found.size > MAX_PLACES or max(found.shape, default=0) > MAX_PLACES:
            raise InputError(f"{archive.path}: {name!r} has more than the limit of {MAX_PLACES:,} entries")
        lengths.update(zip(axes, found.shape, strict=True))
        return found.astype(np.float64) if kind == "f" else found

    scenario = tree_map(read, _layout())
    if scenario.overflow:
        raise InputError(f"{archive.path}: the scenario overflowed its buffers, and is incomplete")
    if not (scenario.groups.machine.size and (scenario.arrival < np.inf).any()):
        raise InputError(f"{archive.path}: the scenario has no jobs or no machines")
    for what, fault, sound in _checks(scenario):
        if not sound.all():
            raise InputError(f"{archive.path}: {what} {np.argwhere(~sound)[0, 0]} has {fault}")
    return tree_map(lambda array: array.astype(np.int32) if array.dtype.kind == "i" else array, scenario)


def save_scenario(path: PathLike, name: str, scenario: Scenario) -> None:
    """Write one scenario, unless it could not be read back."""
    columns = zip(leaves(_layout()), leaves(scenario), strict=True)
    arrays = {column.split()[0]: np.asarray(array) for column, array in columns}
    _scenario_from(Archive(f"cannot save {path}", arrays))
    write_archive(path, KIND, VERSION, Header(name=name), arrays)


def load_scenario(path: PathLike) -> Scenario:
    """A scenario with its padding, in NumPy float64."""
    archive = Archive(path)
    archive.header(KIND, VERSION, Header)
    return _scenario_from(archive)
