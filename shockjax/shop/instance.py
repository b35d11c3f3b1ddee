"""A shop with its names, as files describe it, and its translation into a scenario."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from shockjax.core.errors import InputError
from shockjax.core.files import validate
from shockjax.shop import events as types
from shockjax.shop.model import MAX_MACHINES, Machine, model_from
from shockjax.shop.scenario import Events, Groups, Jobs, Kind, Routes, Scenario, routes_of

MAX_JOBS = 100_000
MAX_PLACES = 4_000_000  # in any one padded table
Route = tuple[list[str], list[float]]
Row = tuple[float, Kind, int, float, int, int]


class Bounds(NamedTuple):
    """On the least makespan. They are equal where it is known."""

    lower: int
    upper: int


class Instance:
    """A plant and its events, arrivals included.

    A route names a group, a machine, or an entry of `flexible`, which gives each machine's own time. The time of such
    an operation counts as the least of them above zero. `horizon` is the due date of jobs that are given none.
    """

    def __init__(
        self,
        name: str,
        machines: Iterable[Machine | Mapping[str, Any]],
        events: Iterable[Any],
        horizon: float,
        flexible: Mapping[str, Mapping[str, float]] | None = None,
    ) -> None:
        self.name, self.horizon, self.flexible = name, float(horizon), dict(flexible or {})
        self.machines = [validate(Machine, entry, f"{name}, machine {n}") for n, entry in enumerate(machines, 1)]
        placed = {(origin := f"{name}, event {n}"): types.event_from(e, origin) for n, e in enumerate(events, 1)}
        types.check_names(placed, {*self.flexible, *(n for entry in self.machines for n in (entry.id, entry.group))})
        self.events = types.in_order(placed.values())
        self.arrivals = [event for event in self.events if isinstance(event, types.ArrivalEvent)]
        self.job_ids = [arrival.job_id for arrival in self.arrivals]
        self.machine_ids = [machine.id for machine in self.machines]
        self.numbered = False  # whether its file knows jobs and machines only by number
        self.bounds: Bounds | None = None  # a classic instance's
        for what, ids, most in (("machine", self.machine_ids, MAX_MACHINES), ("job", self.job_ids, MAX_JOBS)):
            if not ids:
                raise InputError(f"{name} has no {what}s")
            if len(ids) > most:
                raise InputError(f"{name} has {len(ids):,} {what}s, past the limit of {most:,}")
            if len(set(ids)) < len(ids):
                raise InputError(f"{name} has two {what}s named {Counter(ids).most_common(1)[0][0]!r}")
        if not 0 <= self.horizon <= types.LATEST:
            raise InputError(f"{name}: the horizon must lie between 0 and {types.LATEST:g}, not {horizon}")

        self._machine_of = {machine: number for number, machine in enumerate(self.machine_ids)}
        self._members: dict[str, list[int]] = {}
        for number, machine in enumerate(self.machines):
            self._members.setdefault(machine.group, []).append(number)
        self._group_of: dict[str, int] = {}
        self.scenario = self._scenario()
        self.group_names = list(self._group_of)
        for wrong, meant in types.misspellings(self._members, self._members.keys() & self._group_of).items():
            raise InputError(f"{name}: no route uses the group {wrong!r:.60}, but some use {meant!r:.60}")

    @classmethod
    def of_model(cls, model: Any, events: Iterable[Any], name: str = "the shop") -> Self:
        """From a run's model and events: ours, dsbx's own, or plain dicts."""
        model = model_from(model, f"the model of {name}")
        return cls(name, model.plant.machines, events, model.scale.horizon)

    @classmethod
    def of_jobs(cls, name: str, jobs: Sequence[Sequence[Mapping[int, float]]], machines: int) -> Self:
        """A shop without events. Each operation maps the machines that can do it, from 0, to their times."""
        flexible: dict[str, dict[str, float]] = {}

        def place(operation: Mapping[int, float]) -> str:
            times = {f"M{machine}": float(operation[machine]) for machine in sorted(operation)}
            if len(times) == 1:
                return next(iter(times))
            flexible[label := " or ".join(f"{machine}:{time!r}" for machine, time in times.items())] = times
            return label

        arrivals = [
            {"time": 0, "event_type": "ARRIVAL", "job_id": f"J{number}", "routing": list(map(place, job))}
            | {"process_times": [least_time(operation.values()) for operation in job]}
            for number, job in enumerate(jobs)
        ]
        horizon = sum(max(operation.values(), default=0) for job in jobs for operation in job)
        instance = cls(name, [{"id": f"M{n}", "group": f"M{n}"} for n in range(machines)], arrivals, horizon, flexible)
        instance.numbered = True
        return instance

    def _table(self, rows: Sequence[Sequence[Any]], width: int, dtype: Any, repeat_first: bool = False) -> np.ndarray:
        if len(rows) * width > MAX_PLACES:
            raise InputError(f"{self.name} needs a table of {len(rows)} by {width}, past the limit of {MAX_PLACES:,}")
        table = np.zeros((len(rows), width), dtype)
        for line, row in zip(table, rows, strict=True):
            line[: len(row)], line[len(row) :] = row, row[0] if repeat_first else 0
        return table

    def _machines_named(self, name: str) -> list[int]:
        """A machine's name comes before a group's."""
        if name not in self._machine_of and name not in self._members:
            raise InputError(f"{self.name} has no machine or group {name!r}")
        return [self._machine_of[name]] if name in self._machine_of else self._members[name]

    def _routes(self, routes: Sequence[Route], places: int) -> Routes:
        groups = [[self._group_of.setdefault(name, len(self._group_of)) for name in names] for names, _ in routes]
        work = self._table([times for _, times in routes], places, np.float64)
        return routes_of(np, self._table(groups, places, np.int32), work, np.array(list(map(len, groups)), np.int32))

    def _groups(self) -> Groups:
        def choices(name: str) -> list[tuple[int, float, float]]:
            if times := self.flexible.get(name):
                own = sorted((self._machines_named(machine)[0], time) for machine, time in times.items())
                least = least_time(times.values()) or 1.0
                return [(machine, time, least * self.machines[machine].speed) for machine, time in own]
            members = self._members.get(name) or self._machines_named(name)
            return [(machine, 1.0, self.machines[machine].speed) for machine in members]

        rows = [list(zip(*choices(name), strict=True)) for name in self._group_of]
        width, dtypes = max(len(row[0]) for row in rows), (np.int32, np.float64, np.float64)
        return Groups(*(self._table([row[n] for row in rows], width, dtype, True) for n, dtype in enumerate(dtypes)))

    def _rows(self, due: np.ndarray, lengths: list[int], reroutes: list[Route]) -> Iterator[Row]:
        """The event table. It leaves out events for jobs that have not arrived; a first due date goes into `due`."""
        arrived: dict[str, int] = {}
        for event in self.events:
            if isinstance(event, types.ArrivalEvent):
                arrived[event.job_id] = len(arrived)
            elif isinstance(event, types.MachineEvent):
                kind = _MACHINE_KINDS[event.event_type]
                for machine in self._machines_named(event.machine_id):
                    yield event.time, kind, machine, getattr(event, "duration", 0.0), 0, 0
            elif (job := arrived.get(event.job_id)) is not None:
                match event:
                    case types.DueDateEvent() if event.time == self.arrivals[job].time:
                        due[job] = event.due_date
                    case types.DueDateEvent(due_date=date) | types.DueDateChangeEvent(new_due_date=date):
                        yield event.time, Kind.DUE_DATE, job, date, 0, 0
                    case types.PriorityChangeEvent():
                        yield event.time, Kind.PRIORITY_CHANGE, job, event.new_priority, 0, 0
                    case types.ProcessTimeChangeEvent():
                        yield event.time, Kind.TIME_CHANGE, job, event.new_process_time, event.step_index, 0
                    case types.OrderCancellationEvent():
                        yield event.time, Kind.CANCELLATION, job, 0, 0, 0
                    case types.RouteChangeEvent():
                        yield event.time, Kind.ROUTE_CHANGE, job, 0, event.from_step, len(reroutes)
                        reroutes.append((event.new_routing, event.new_process_times))
                        lengths[job] += len(event.new_routing)

    def _scenario(self) -> Scenario:
        count, lengths = len(self.arrivals), [len(arrival.routing) for arrival in self.arrivals]
        due = np.full(count, self.horizon)
        reroutes: list[Route] = []
        rows: list[tuple[float, ...]] = []
        for row in self._rows(due, lengths, reroutes):
            rows.append(row)
            if len(rows) > MAX_PLACES // len(Events._fields):
                raise InputError(f"{self.name} has more than {len(rows) - 1:,} events, counted by machine")
        table = self._table([*rows, (np.inf,)] if rows else [], len(Events._fields), np.float64)
        dtypes, places = (np.float64, np.int32, np.int32, np.float64, np.int32, np.int32), max(lengths) + 1
        routes = self._routes([(arrival.routing, arrival.process_times) for arrival in self.arrivals], places)
        new_routes = self._routes(reroutes, places)
        return Scenario(
            groups=self._groups(),
            machine_exists=np.ones(len(self.machines), bool),
            arrival=np.array([arrival.time for arrival in self.arrivals]),
            jobs=Jobs(routes, due, np.zeros(count), np.full(count, np.inf)),
            events=Events(*(column.astype(dtype) for column, dtype in zip(table.T, dtypes, strict=True))),
            reroutes=new_routes,
            overflow=np.zeros((), bool),
        )


_MACHINE_KINDS = {
    "REPAIR_COMPLETION": Kind.REPAIR,
    "PREVENTIVE_MAINTENANCE": Kind.MAINTENANCE,
    "BREAKDOWN": Kind.BREAKDOWN,
}


def least_time(times: Iterable[float]) -> float:
    return min((time for time in times if time), default=0.0)
