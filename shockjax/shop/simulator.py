"""dsbx's `DynaSchedSim`, as a view of the kernel."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pydantic
from pydantic_core import to_jsonable_python

from shockjax.core.errors import InputError
from shockjax.shop import events as types
from shockjax.shop.greedy import greedy_makespan
from shockjax.shop.instance import Instance
from shockjax.shop.job_reports import Booked, JobReports
from shockjax.shop.kernel import Booking, ShopKernel
from shockjax.shop.machine_reports import MachineReports
from shockjax.shop.model import model_from
from shockjax.shop.scenario import Kind, sizes_of
from shockjax.shop.schedule import schedule_of
from shockjax.shop.snapshot import EventSnapshot, JobOpSnapshot, Snapshot, SystemStats, read_only
from shockjax.shop.world import World

Action = Mapping[str, Any]
SECTIONS = ("plant", "scale", "targets", "dynamics", "dynamic_scenarios")
LIGHT_JOB = ("release_time", "due_date", "total_ops", "total_work_content", "remaining_work_content", "priority")
LIGHT_OPERATION = ("index", "machine_group", "proc_time_nominal", "proc_time_realized")
PRIORITY_WEIGHT = 0.001
COUNTERS = {
    "ARRIVAL": "arrival",
    "DUE_DATE_SET": "due_date",
    "DUE_DATE_CHANGE": "due_date_change",
    "PRIORITY_CHANGE": "priority_change",
    "PTIME_CHANGE": "ptime_change",
    "ROUTE_CHANGE": "route_change",
    "ORDER_CANCELLATION": "cancellation",
    "BREAKDOWN": "breakdown",
    "REPAIR_COMPLETION": "repair",
    "PREVENTIVE_MAINTENANCE": "pm",
}


class IllegalActionError(InputError):
    """The action cannot be taken now. Nothing has changed."""


def _shown(event: types.Event) -> EventSnapshot:
    payload = read_only(event.model_dump(exclude={"time", "event_type"}))
    return EventSnapshot.shared({"time": event.time, "event_type": event.event_type, "payload": payload})


class DynaSchedSim:
    """Play a shop one dispatch at a time, by names. Snapshots show the events of the next `lookahead_horizon`.

    An action has a `job_id` and a `machine_group`, and may choose a `machine_id`. An `Instance` can stand for both
    the model and the events.
    """

    _pending: list[EventSnapshot]

    def __init__(self, model: Any, events: Iterable[Any] = (), lookahead_horizon: float = 0) -> None:
        self.model, events = model, list(events)
        self.instance = model if isinstance(model, Instance) else Instance.of_model(model, events)
        if isinstance(model, Instance):
            if events:
                raise InputError(f"{model.name} has its own events: pass no others")
            model, events = {"plant": {"machines": model.machines}, "scale": {"horizon": model.horizon}}, model.events
        self._scenario = self.instance.scenario
        self._kernel = self._kernel_with(lookahead_horizon)
        self._job_of = {job_id: job for job, job_id in enumerate(self.instance.job_ids)}
        self._times = [event.time for event in self.instance.events]
        self._reroutes = np.flatnonzero(self._scenario.events.kind == Kind.ROUTE_CHANGE).tolist()
        # dsbx's DynaSchedEnv looks for its own arrivals in `_events`, from `_event_index` on.
        given = all(isinstance(event, pydantic.BaseModel) for event in events)
        self._events = types.in_order(events) if given else self.instance.events
        settings = to_jsonable_python(model_from(model).model_dump(), serialize_unknown=True)
        names = {"scenario_id": settings["meta"].get("run_name"), "seed": settings["meta"]["seed"], "config_hash": None}
        self._settings = read_only(names | {section: settings[section] for section in SECTIONS})
        self.reset()

    def _kernel_with(self, lookahead: float) -> ShopKernel:
        return ShopKernel(sizes_of(self._scenario), "numpy", exact=True, record=True, lookahead=lookahead)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_kernel": self._kernel.lookahead}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _settings=read_only(state["_settings"]))
        self._kernel, self._pending = self._kernel_with(state["_kernel"]), list(read_only(self._pending))

    @property
    def time(self) -> float:
        return float(self._world.now)

    @property
    def lookahead_horizon(self) -> float:
        return self._kernel.lookahead

    @property
    def done(self) -> bool:
        """Every job has arrived, and all work has ended."""
        return self._jobs.arrived == len(self._job_of) and bool(self._kernel.finished(self._scenario, self._world))

    def reset(self) -> Snapshot:
        """Go back to time 0, after its events."""
        self._world = self._kernel.opening(self._scenario)
        self._jobs = JobReports(self.instance)
        self._machines = MachineReports(self.instance, self._jobs.queues)
        self._event_index, self._counters = 0, Counter[str]()
        self._pending = []
        self._dispatches: dict[tuple[int, int, float], tuple[float, int]] = {}
        self._decisions, self._last_decision = 0, 0.0
        self._run(latest=0.0)
        return self.export_snapshot()

    def step_action(self, action: Action) -> Snapshot:
        """Book a ready job's next operation. The clock stays."""
        booking, op = self._legal(action)
        job, booked = int(booking.job), _booked(booking, op)
        self._world = self._kernel.book(self._scenario, self._world, booking)
        self._jobs.book(self._world, job, booked)
        self._machines.book(self._world, op, booked)
        self._decisions += 1
        self._dispatches[job, op.index, booked.start] = self.time, self._decisions
        self._previous_time = self._last_decision = self.time
        return self.export_snapshot()

    def advance_to_next_decision_point(self) -> Snapshot:
        """Run until an operation is ready, or until all work has ended."""
        if not self._kernel.view(self._scenario, self._world).ready.any() and not self.done:
            self._run(latest=np.inf)
        return self.export_snapshot()

    def _run(self, latest: float) -> None:
        before, table = self._world, self._scenario.events
        world, self._previous_time = before, self.time
        touched: set[int] = set()
        for row in self._reroutes[bisect_left(self._reroutes, _cursor(world)) :]:
            # Pause after each route change, to see which operations it replaced.
            paused = table._replace(time=np.where(np.arange(len(table.time)) > row, np.inf, table.time))
            stop = min(latest, table.time[row])
            world = self._kernel.run(self._scenario._replace(events=paused), world, latest=stop)
            if _cursor(world) <= row:
                break
            self._pass_events(float(world.now), touched)
            if self._kernel.view(self._scenario, world).pending[job := int(table.target[row])]:
                work, length = self._scenario.reroutes.work, self._scenario.reroutes.length
                self._jobs.reroute(world, job, work[table.route[row], : length[table.route[row]]].tolist())
        else:
            world = self._kernel.run(self._scenario, world, latest=latest)
        self._world = world
        self._pass_events(self.time, touched)
        self._jobs.advance(world, touched)
        self._machines.advance(world, slice(_cursor(before), _cursor(world)))
        seen = bisect_right(self._times, self.time + self.lookahead_horizon)
        self._pending += map(_shown, self.instance.events[self._event_index + len(self._pending) : seen])

    def _pass_events(self, until: float, touched: set[int]) -> None:
        """Count the events up to this time, and note the jobs that they name."""
        passed = self.instance.events[self._event_index : bisect_right(self._times, until)]
        self._event_index += len(passed)
        del self._pending[: len(passed)]
        for event in passed:
            self._counters[COUNTERS[event.event_type]] += 1
            if isinstance(event, types.ArrivalEvent):
                self._jobs.arrive()
            if (job := self._number_of(getattr(event, "job_id", None))) is not None:
                touched.add(job)
                if isinstance(event, types.DueDateEvent):
                    self._jobs.set_due(job, event.due_date)

    def _number_of(self, job_id: Any) -> int | None:
        """None too for a job that has not arrived."""
        job = self._job_of.get(job_id)
        return job if job is not None and job < self._jobs.arrived else None

    def _booking(self, action: Action) -> tuple[Booking, JobOpSnapshot]:
        """The earliest run of the operation that the action names, ready or not."""
        if not isinstance(action, Mapping) or "job_id" not in action:
            raise IllegalActionError(f"an action is a dict with a job_id and a machine_group, not {action!r:.80}")
        if (job := self._number_of(job_id := str(action["job_id"]))) is None:
            raise IllegalActionError(f"no job {job_id!r} has arrived by time {self.time:g}")
        if (shown := self._jobs.snapshots[job]).current_op_index == shown.total_ops:
            raise IllegalActionError(f"job {job_id!r} has no operation left to dispatch: it is {shown.status}")
        op, group, machine = shown.ops[shown.current_op_index], action.get("machine_group"), action.get("machine_id")
        if group is not None and str(group) != op.machine_group:
            raise IllegalActionError(f"{op.op_id} needs the group {op.machine_group!r}, not {group!r}")
        if machine not in (None, "") and str(machine) not in op.candidate_machines:
            raise IllegalActionError(f"{op.op_id} needs one of {', '.join(op.candidate_machines)}, not {machine!r}")
        number = -1 if machine in (None, "") else self._machines.number_of[str(machine)]
        world, free = self._world, self._world.bookings.end[job]
        if free <= world.now:
            return self._kernel.booking(self._scenario, world, np.int32(job), np.int32(number)), op
        later = self._kernel.booking(self._scenario, world._replace(now=free), np.int32(job), np.int32(number))
        return later._replace(possible=np.False_), op

    def _legal(self, action: Action) -> tuple[Booking, JobOpSnapshot]:
        booking, op = self._booking(action)
        if not booking.possible:
            cause = "no machine for it is free" if op.status == "waiting" else "the operation before it has not ended"
            raise IllegalActionError(f"{op.op_id} is not ready at time {self.time:g}: {cause}")
        return booking, op

    def get_ready_operations(self) -> list[JobOpSnapshot]:
        """The operations that can start now, in order of their jobs' arrival."""
        ready = np.flatnonzero(self._kernel.view(self._scenario, self._world).ready).tolist()
        return [job.ops[job.current_op_index] for job in map(self._jobs.snapshots.__getitem__, ready)]

    def get_action_timing(self, action: Action) -> dict[str, Any] | None:
        """Where and when the operation could first run, as things stand. None if it never can."""
        try:
            booking, op = self._booking(action)
        except IllegalActionError:
            return None
        booked = _booked(booking, op)
        return {
            "job_id": op.job_id,
            "op_index": op.index,
            "machine_id": self.instance.machine_ids[booked.machine],
            "start_time": booked.start,
            "end_time": booked.end,
            "proc_time_raw": booked.work,
            "machine_speed": self.instance.machines[booked.machine].speed,
            "proc_time_effective": booked.end - booked.start,
        }

    def estimate_action_score(self, action: Action) -> float:
        """Minus the operation's end, and a little more for an urgent job. Minus infinity if it can never run."""
        if (timing := self.get_action_timing(action)) is None:
            return -np.inf
        return -timing["end_time"] - PRIORITY_WEIGHT * self._jobs.snapshots[self._job_of[timing["job_id"]]].priority

    def quick_rollout_score(self, action: Action, steps: int = 1) -> float:
        """Minus the makespan after the action and `steps - 1` more, each for the free job that can end first.

        No job arrives and no event happens meanwhile. An illegal action scores minus infinity.
        """
        try:
            booking, _ = self._legal(action)
        except IllegalActionError:
            return -np.inf
        return -greedy_makespan(self._kernel, self._scenario, self._world, booking, int(steps) - 1)

    def export_snapshot(self) -> Snapshot:
        jobs, statuses = self._jobs, self._jobs.statuses
        statistics = {
            "num_jobs_total": jobs.arrived,
            "num_jobs_arrived": jobs.arrived,
            "num_jobs_completed": statuses["completed"],
            "num_jobs_cancelled": statuses["cancelled"],
            "wip_count": statuses["waiting"] + statuses["processing"],
            **{name: figures.copy() for name, figures in self._machines.statistics.items()},
            "num_reschedules": self._decisions,
            "last_schedule_change_time": self._last_decision,
            "event_counters": dict(self._counters),
        }
        fields = {
            "time": self.time,
            "prev_decision_time": self._previous_time,
            "horizon": self.instance.horizon,
            "lookahead_horizon": min(self.lookahead_horizon, types.LATEST),  # JSON has no infinity
            **self._settings,
            "jobs": jobs.snapshots.copy(),
            "machines": list(self._machines.snapshots.values()),
            "pending_events": self._pending.copy(),
            "system_stats": SystemStats.of(statistics),
            "stability_stats": jobs.stability_stats(),
        }
        return Snapshot.of(fields)

    def export_light_state(self) -> dict[str, Any]:
        """The time, the jobs and the machines, in plain dicts."""
        jobs = {
            job.job_id: {name: getattr(job, name) for name in (*LIGHT_JOB, "current_op_index")}
            | {"ops": [{name: getattr(op, name) for name in LIGHT_OPERATION} for op in job.ops]}
            for job in self._jobs.snapshots
        }
        worked = self._machines.time_worked()
        machines = {
            name: {"available_from": shown.available_from, "speed": shown.speed, "busy_time": worked[name]}
            for name, shown in self._machines.snapshots.items()
        }
        return {"time": self.time, "jobs": jobs, "machines": machines}

    def get_gantt(self) -> list[dict[str, Any]]:
        """A row for each stretch of work and each cancellation, in the order in which they were decided."""
        schedule, rows = schedule_of(self._scenario, self._world), []
        for job, operation, machine, start, end, cut in zip(*(part.tolist() for part in schedule.work), strict=True):
            status = "completed" if end <= self.time else "processing" if start <= self.time else "waiting"
            row = (job, operation, self.instance.machine_ids[machine], start, end, "interrupted" if cut else status)
            rows.append((self._dispatches[job, operation, start], row))
        for job in np.flatnonzero(np.isfinite(schedule.cancelled_at)).tolist():
            time = schedule.cancelled_at.item(job)
            rows.append(((time, 0), (job, self._world.bookings.operation.item(job), "", time, time, "cancelled")))
        names = ("job_id", "operation", "machine_id", "start_time", "end_time", "status")
        return [dict(zip(names, (self.instance.job_ids[job], *rest), strict=True)) for _, (job, *rest) in sorted(rows)]

    def get_events(self) -> list[Any]:
        """All the events, in order. This shows the future, so it is not for agents."""
        return list(self._events)


def _cursor(world: World) -> int:
    return 0 if world.disruption is None else int(world.disruption.cursor)


def _booked(booking: Booking, op: JobOpSnapshot) -> Booked:
    return Booked(op.index, int(booking.machine), float(booking.start), float(booking.end), op.proc_time_realized)
