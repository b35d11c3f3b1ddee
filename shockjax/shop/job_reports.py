"""The jobs of a snapshot, read from the world. Only those that changed are read again."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from shockjax.shop.instance import Instance
from shockjax.shop.snapshot import JobOpSnapshot, JobSnapshot, ReadOnlyDict, ReadOnlyList, StabilityStats, read_only
from shockjax.shop.world import World, jobs_now


@dataclass(slots=True)
class _Past:
    """What the kernel forgets about an operation."""

    nominal: float
    machine: str | None = None
    undone_start: float | None = None
    interruptions: int = 0


@dataclass(slots=True)
class _Job:
    operations: list[_Past]
    first_due: float | None = None
    interrupted_work: float = 0.0
    waits_since: float = 0.0
    queues: list[str] = field(default_factory=list)  # the machines that it waits for


class Booked(NamedTuple):
    operation: int
    machine: int
    start: float
    end: float
    work: float


def operation_id(job_id: str, operation: int) -> str:
    return f"{job_id}-op{operation}"


class JobReports:
    """`snapshots` has the jobs that have arrived. `queues` has, for each machine, an entry by job number."""

    def __init__(self, instance: Instance) -> None:
        self._instance = instance
        self._candidates = [
            ReadOnlyList(instance.machine_ids[machine] for machine in dict.fromkeys(row))
            for row in instance.scenario.groups.machine.tolist()
        ]
        self.snapshots: list[JobSnapshot] = []
        self.queues: dict[str, dict[int, dict[str, Any]]] = {machine: {} for machine in instance.machine_ids}
        self.statuses: Counter[str] = Counter()
        self._stability = (0.0, 0.0, 0.0)
        self._jobs: list[_Job] = []
        self._booked: dict[int, Booked] = {}  # the bookings that have not ended
        self._operations = self._undone = 0
        self._shifts: list[float] = []

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Copying left the shared parts open to change."""
        vars(self).update(state)
        self._candidates, self.snapshots = list(read_only(self._candidates)), list(read_only(self.snapshots))
        for queue in self.queues.values():
            queue.update(read_only(queue))

    @property
    def arrived(self) -> int:
        return len(self._jobs)

    def arrive(self) -> None:
        self._jobs.append(_Job([_Past(time) for time in self._instance.arrivals[self.arrived].process_times]))

    def set_due(self, job: int, date: float) -> None:
        if self._jobs[job].first_due is None:
            self._jobs[job].first_due = date

    def reroute(self, world: World, job: int, times: list[float]) -> None:
        """The world has just given the job these last operations."""
        self._follow_booking(world, job)
        kept = int(jobs_now(self._instance.scenario, world).routes.length[job]) - len(times)
        self._jobs[job].operations[kept:] = map(_Past, times)

    def book(self, world: World, job: int, booked: Booked) -> None:
        past = self._jobs[job].operations[booked.operation]
        past.machine, self._booked[job] = self._instance.machine_ids[booked.machine], booked
        if past.undone_start not in (None, booked.start):
            self._shifts.append(abs(booked.start - past.undone_start))
        self._read(world, [job])

    def advance(self, world: World, touched: set[int]) -> None:
        """The clock has run, and events have named these jobs."""
        self._read(world, sorted(touched | self._booked.keys()))

    def stability_stats(self) -> StabilityStats:
        return StabilityStats.of(dict(zip(StabilityStats.model_fields, self._stability, strict=True)))

    def _follow_booking(self, world: World, job: int) -> None:
        """Forget the job's booking if it has ended, or if an event undid it."""
        if (booked := self._booked.get(job)) is None:
            return
        if world.bookings.operation[job] <= booked.operation:
            past, undone_at = self._jobs[job].operations[booked.operation], float(world.bookings.end[job])
            past.undone_start, self._undone = booked.start, self._undone + 1
            if undone_at > booked.start:
                past.interruptions += 1
                self._jobs[job].interrupted_work += booked.work - _work_left(booked, undone_at)
        elif booked.end > world.now:
            return
        del self._booked[job]

    def _read(self, world: World, jobs: Iterable[int]) -> None:
        operations_before = self._operations
        for job in jobs:
            self._follow_booking(world, job)
            old = self.snapshots[job] if job < len(self.snapshots) else None
            new = self._job(world, job, old.ops if old else [])
            self.snapshots[job : job + 1] = [new]
            self._queue(world, job, new)
            self.statuses[new.status] += 1
            self._operations += new.total_ops
            if old:
                self.statuses[old.status] -= 1
                self._operations -= old.total_ops
        shifts, changed = self._shifts or [0.0], self._undone + len(self._shifts)
        self._stability = (changed / max(operations_before, 1), sum(shifts) / len(shifts), max(shifts))
        self._undone, self._shifts = 0, []

    def _job(self, world: World, job: int, old: list[JobOpSnapshot]) -> JobSnapshot:
        jobs, arrival, own = jobs_now(self._instance.scenario, world), self._instance.arrivals[job], self._jobs[job]
        due, cancelled_at = jobs.due.item(job), jobs.cancelled_at.item(job)
        cancelled, following = cancelled_at < np.inf, world.bookings.operation.item(job)
        ops = self._operations_of(world, job, old, following, cancelled)
        work, under_way = [op.proc_time_realized for op in ops], job in self._booked
        end = None if cancelled or under_way or following < len(ops) else ops[-1].end_time
        status = "processing" if under_way and ops[following - 1].status == "processing" else "waiting"
        first_due = self._instance.horizon if own.first_due is None else own.first_due
        return JobSnapshot.shared(
            {
                "job_id": arrival.job_id,
                "family": arrival.job_family,
                "release_time": arrival.time,
                "due_date": due,
                "initial_due_date": first_due,
                "priority": jobs.priority.item(job),
                "weight": 1.0,
                "status": "cancelled" if cancelled else status if end is None else "completed",
                "current_op_index": len(ops) if cancelled else following,
                "total_ops": len(ops),
                "total_work_content": sum(work, own.interrupted_work),
                "remaining_work_content": 0.0 if cancelled else sum(work[following:], 0.0),
                "completion_time": end,
                "lateness": None if end is None else end - due,
                "tardiness": None if end is None else max(end - due, 0.0),
                "cancellation_time": cancelled_at if cancelled else None,
                "ops": ops,
            }
        )

    def _operations_of(
        self, world: World, job: int, old: list[JobOpSnapshot], following: int, cancelled: bool
    ) -> list[JobOpSnapshot]:
        assert world.record is not None
        routes, job_id = jobs_now(self._instance.scenario, world).routes, self._instance.job_ids[job]
        now, booked, ops = float(world.now), self._booked.get(job), []
        for index, past in enumerate(self._jobs[job].operations):
            if index < len(old) and old[index].status == "done":
                ops.append(old[index])
                continue
            group, work = routes.group.item(job, index), routes.work.item(job, index)
            start = end = None
            if index < following:
                start, end = world.record.start.item(job, index), world.record.end.item(job, index)
            if booked and index == booked.operation:
                status, left = ("processing", _work_left(booked, now)) if booked.start <= now else ("waiting", work)
            elif index < following or cancelled:
                status, left = "done" if index < following else "cancelled", 0.0
            else:
                status, left = "waiting" if index == following and not booked else "not_released", work
            fields = {
                "op_id": operation_id(job_id, index),
                "job_id": job_id,
                "index": index,
                "machine_group": self._instance.group_names[group],
                "candidate_machines": self._candidates[group],
                "proc_time_nominal": past.nominal,
                "proc_time_realized": work,
                "status": status,
                "start_time": start,
                "end_time": end,
                "remaining_time": left,
                "prev_start_time": past.undone_start,
                "prev_machine_id": past.machine,
                "rework_count": past.interruptions,
            }
            ops.append(old[index] if index < len(old) and vars(old[index]) == fields else JobOpSnapshot.shared(fields))
        return ReadOnlyList(ops)

    def _queue(self, world: World, job: int, snapshot: JobSnapshot) -> None:
        """A job waits for every machine that can do its operation or, once booked, for that one."""
        own, booked = self._jobs[job], self._booked.get(job)
        for machine in own.queues:
            del self.queues[machine][job]
        own.queues = []
        if snapshot.status != "waiting":
            return
        op = snapshot.ops[booked.operation if booked else snapshot.current_op_index]
        if booked:
            own.queues = [self._instance.machine_ids[booked.machine]]
        else:
            own.queues, own.waits_since = op.candidate_machines, world.bookings.end.item(job)
        entry = ReadOnlyDict(
            job_id=op.job_id,
            op_id=op.op_id,
            priority=snapshot.priority,
            due_date=snapshot.due_date,
            arrival_to_queue_time=own.waits_since,
        )
        for machine in own.queues:
            self.queues[machine][job] = entry


def _work_left(booked: Booked, time: float) -> float:
    return booked.work * (booked.end - time) / (booked.end - booked.start)
