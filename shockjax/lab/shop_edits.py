"""What disruptions mean in a shop."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import count
from typing import Any

import numpy as np

from shockjax.core.errors import InputError
from shockjax.core.files import PathLike
from shockjax.core.trees import take, tree_map
from shockjax.core.types import Array, Key
from shockjax.lab.disruptions import Disruption
from shockjax.lab.places import Place, find, find_one, place
from shockjax.shop.disruptions import MACHINE_KINDS
from shockjax.shop.env import Instances, ShopEnv, Source
from shockjax.shop.instance import Instance
from shockjax.shop.naming import instance_of
from shockjax.shop.reading import is_scenario_file
from shockjax.shop.scenario import Events, Jobs, Kind, Routes, Scenario, Sizes, enlarged, padded, routes_of, sizes_of
from shockjax.shop.scenario_files import load_scenario

KINDS = {
    "down": Kind.BREAKDOWN,
    "closed": Kind.BREAKDOWN,
    "maintenance": Kind.MAINTENANCE,
    "cancelled": Kind.CANCELLATION,
    "expedited": Kind.DUE_DATE,
    "rush order": Kind.PRIORITY_CHANGE,  # it is urgent from its arrival on, and nothing shows that before
}
URGENT = -1
PADDING = (np.inf, 0, 0, 0, 0, 0)


class Roomier:
    """Another source's shops, with more padding."""

    def __init__(self, source: Source, sizes: Sizes) -> None:
        self.source, self.sizes, self.name, self.objective = source, sizes, source.name, source.objective

    def draw(self, key: Key) -> Scenario:
        import jax

        return enlarged(jax.numpy, self.source.draw(key), self.sizes)


def _first_source(env: ShopEnv) -> Source:
    source = env.source
    while isinstance(source, Roomier):
        source = source.source
    return source


def only_shop(env: ShopEnv) -> Instance | None:
    """The given shop, if there is just one."""
    source = _first_source(env)
    return source.instances[0] if isinstance(source, Instances) and len(source.instances) == 1 else None


def job_names(env: ShopEnv, scenario: Scenario) -> list[str]:
    """A given shop's own, with any rush orders among them as "new 1" and so on. Drawn jobs go by their places."""
    if shop := only_shop(env):
        waiting, names, new = deque(zip(shop.scenario.arrival, shop.job_ids, strict=True)), [], count(1)
        for arrival in np.asarray(scenario.arrival, np.float32):
            is_own = waiting and np.float32(waiting[0][0]) == arrival
            names.append(waiting.popleft()[1] if is_own else f"new {next(new)}")
        if not waiting:
            return names
    return [f"J{number}" for number in range(len(scenario.arrival))]


@lru_cache(maxsize=16)
def _roomier(env: ShopEnv, sizes: Sizes) -> ShopEnv:
    return env if sizes == env.sizes else type(env)(Roomier(env.source, sizes), **env.options, **env.choices)


def _table(like: Events, rows: Sequence[tuple]) -> Events:
    """The rows in the order in which they apply, in a buffer like this one."""
    rows = sorted(rows, key=lambda row: (like.time.dtype.type(row[0]), row[1]))
    table = np.array([*rows, *[PADDING] * (len(like.time) - len(rows))]).reshape(like.time.shape[0], len(like))
    return Events(*(column.astype(old.dtype) for column, old in zip(table.T, like, strict=True)))


def _rows(events: Events) -> list[tuple]:
    return list(zip(*(column[events.time < np.inf].tolist() for column in events), strict=True))


class ShopEditor:
    """A given shop keeps its names. All others have machines M0, M1 ..., groups G0, G1 ... and jobs J0, J1 ..."""

    first_moment = 0.0

    def __init__(self, env: ShopEnv) -> None:
        self.env, source = env, _first_source(env)
        given = source.instances if isinstance(source, Instances) else [instance_of(env.sample(0))]
        plant = given[0].machines if all(one.machines == given[0].machines for one in given) else None
        self.machines = [one.id for one in plant] if plant else [f"M{n}" for n in range(env.sizes.machines)]
        named = len(given) == 1 and len(given[0].job_ids) == env.sizes.jobs
        self.jobs = given[0].job_ids if named else [f"J{n}" for n in range(env.sizes.jobs)]
        self.groups: dict[str, list[int]] = {}
        for number, machine in enumerate(plant or ()):
            self.groups.setdefault(machine.group, []).append(number)
        self.places = [
            place(kind, name, number)
            for kind, names in (("machine", self.machines), ("group", self.groups), ("job", self.jobs))
            for number, name in enumerate(names)
        ]
        self._number = {(one.kind, one.name): one.number for one in self.places}

    def calm(self) -> Scenario:
        """The jobs of `env.sample(0)`, without any event."""
        scenario = tree_map(np.asarray, self.env.sample(0))
        return self.env.arithmetic.put(scenario._replace(events=_table(scenario.events, [])))

    def load(self, path: PathLike) -> Scenario:
        if not is_scenario_file(path):
            return self.env.load(path)
        return padded(saved := load_scenario(path), self.env.sizes.covering(sizes_of(saved)))

    def assets(self, name: str | None = None) -> list[Place]:
        return self.places[: len(self.machines)] if name is None else self.find(name, "machine", "group")

    def last_moment(self, scenarios: Scenario) -> float:
        """A rough end: the last arrival and the longest job, or else all work spread over the machines and that job."""
        jobs, machines = scenarios.jobs.routes.work_left[..., 0], scenarios.machine_exists.sum(axis=-1)
        arrival = np.where(scenarios.arrival < np.inf, scenarios.arrival, 0).max(axis=-1)
        return float((np.maximum(arrival, jobs.sum(axis=-1) / machines) + jobs.max(axis=-1)).mean())

    def find(self, name: str, *choices: str) -> list[Place]:
        """A group stands for its machines."""
        found: list[Place] = []
        for one in find(name, self.places, *choices):
            found += [self.places[number] for number in self.groups[one.name]] if one.kind == "group" else [one]
        return found

    def resolved(self, given: Disruption) -> list[Disruption]:
        if given.event not in KINDS:
            raise InputError(f"{given.event!r} happens on a network; a shop has {', '.join(KINDS)}")
        if given.good or given.notice is not None or given.severity not in (None, 1):
            raise InputError("a machine stops wholly and without notice: leave out severity, good and notice")
        start, changes = given.start or 0.0, dict[str, Any]()
        if given.event == "rush order":
            changes["like"] = given.like and find_one(given.like, self.places, "job").name
            changes["route"] = given.route and tuple(
                find_one(name, self.places, "group", "machine").name for name in given.route
            )
            return [given.model_copy(update=changes | {"start": start})]
        if KINDS[given.event] in MACHINE_KINDS:
            changes = {"duration": given.duration or (given.end or 0) - start, "end": None, "severity": None}
            if changes["duration"] <= 0:
                raise InputError("it needs a duration, or an end after its start")
        found = self.find(given.target or "", *(("machine", "group") if changes else ("job",)))
        return [given.model_copy(update=changes | {"start": start, "target": one.name}) for one in found]

    def with_room(self, scenarios: Scenario, disruptions: Sequence[Disruption]) -> tuple[ShopEnv, Scenario]:
        """Drawn shops nearly always have room as they are. Buffers grow in steps, so that batches share a shape."""
        if not disruptions:
            return self.env, scenarios
        own, found, events = self.env.sizes, sizes_of(scenarios), scenarios.events
        rush = [len(one.route or ()) or own.operations for one in disruptions if one.event == "rush order"]
        real = events.time < np.inf
        repaired = np.where(real & (events.kind == Kind.REPAIR), events.target, -1)
        repairs = max(int((repaired == machine).sum(axis=1).max()) for machine in range(own.machines))
        rows = len(disruptions) * (1 + repairs)

        def grown(room: int, used: int) -> int:
            return room + math.ceil(max(used + rows - room, 0) / len(disruptions)) * len(disruptions)

        sizes = own.covering(found)._replace(
            jobs=own.jobs + len(rush),
            operations=max([own.operations, found.operations, *rush]),
            events=max(grown(own.events, int(real.sum(axis=1).max())), found.events),
            starts=grown(own.starts, found.starts) + sum(rush),
        )
        return _roomier(self.env, sizes), enlarged(np, scenarios, sizes)

    def added(self, scenario: Scenario, disruptions: Sequence[Disruption]) -> Scenario:
        rows, rush = _rows(scenario.events), [one for one in disruptions if one.event == "rush order"]
        rows += [row for one in disruptions if one.event != "rush order" for row in self._events(scenario, one, rows)]
        if rush:
            scenario, rows = self._with_jobs(scenario, rows, rush)
        return scenario._replace(events=_table(scenario.events, rows))

    def _job(self, scenario: Scenario, name: str | None) -> int:
        if scenario.arrival[job := self._number["job", name or ""]] == np.inf:
            raise InputError(f"a scenario of {self.env.name} has no job {name}")
        return job

    def _events(self, scenario: Scenario, one: Disruption, rows: list[tuple]) -> Iterator[tuple]:
        kind, start = KINDS[one.event], one.start or 0.0
        if kind not in MACHINE_KINDS:  # an event would pass a job by that has not arrived, so it waits for it
            job = self._job(scenario, one.target)
            yield max(start, scenario.arrival[job]), kind, job, one.due or 0, 0, 0
            return
        if not scenario.machine_exists[machine := self._number["machine", one.target or ""]]:
            raise InputError(f"a scenario of {self.env.name} has no machine {one.target}")
        end = start + (one.duration or 0)
        yield start, kind, machine, one.duration, 0, 0
        for time, other, target, *_ in rows:  # the early repair of another breakdown must not end this one
            if (kind, other, target) == (Kind.BREAKDOWN, Kind.REPAIR, machine) and start < time < end:
                yield time, kind, machine, end - time, 0, 0

    def _route(self, scenario: Scenario, order: Disruption) -> Routes:
        routes, groups = scenario.jobs.routes, scenario.groups
        if order.like:
            return take(routes, self._job(scenario, order.like))
        group, work = np.zeros_like(routes.group[0]), np.zeros_like(routes.work[0])
        plain = {frozenset(row): n for n, row in reversed(list(enumerate(groups.machine.tolist())))}
        for step, (name, time) in enumerate(zip(order.route or (), order.times or (), strict=True)):
            number = plain.get(frozenset(self.groups.get(name) or [self._number["machine", name]]))
            if number is None or (groups.factor[number] != 1).any():
                raise InputError(f"no job's route has {name} by itself: name a group, or make the order like a job")
            group[step], work[step] = number, time
        return routes_of(np, group, work, np.array(len(order.route or ()), np.int32))

    def _with_jobs(self, scenario: Scenario, rows: list[tuple], rush: list[Disruption]) -> tuple[Scenario, list[tuple]]:
        """Jobs stay in order of arrival, so those after a rush order move up by one."""
        arrival, jobs = tree_map(np.copy, (scenario.arrival, scenario.jobs))
        for job, order in enumerate(rush, len(arrival) - len(rush)):
            route, start = self._route(scenario, order), order.start or 0.0
            due = start + route.work_left[0] if order.due is None else order.due
            tree_map(lambda table, row, job=job: table.__setitem__(job, row), jobs, Jobs(route, due, 0, np.inf))
            arrival[job] = start
            rows = [*rows, (start, Kind.PRIORITY_CHANGE, job, URGENT, 0, 0)]
        order_of: Array = np.argsort(arrival, kind="stable")
        number = np.argsort(order_of)
        rows = [(t, kind, at if kind in MACHINE_KINDS else number[at], *rest) for t, kind, at, *rest in rows]
        return scenario._replace(arrival=arrival[order_of], jobs=take(jobs, order_of)), rows

    def events(self, scenario: Scenario) -> list[dict[str, Any]]:
        rows, jobs = [], job_names(self.env, scenario)
        for time, kind, number, value, *_ in _rows(scenario.events):
            event, target = Kind(kind).name.lower(), (self.machines if kind in MACHINE_KINDS else jobs)[number]
            row = {"name": f"{event.replace('_', ' ').capitalize()}: {target}", "kind": event, "target": target}
            lasts = kind in (Kind.BREAKDOWN, Kind.MAINTENANCE)
            rows.append(row | {"start": time, "duration": value if lasts else None, "severity": None})
        return rows

    def removed(self, scenario: Scenario, row: int) -> Scenario:
        rows = _rows(scenario.events)
        return scenario._replace(events=_table(scenario.events, rows[:row] + rows[row + 1 :]))
