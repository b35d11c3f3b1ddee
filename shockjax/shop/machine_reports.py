"""The machines of a snapshot. A dispatch adds a segment; after an event the machine's schedule is read again."""

from operator import itemgetter
from typing import Any

import numpy as np

from shockjax.shop.instance import Instance
from shockjax.shop.job_reports import Booked, operation_id
from shockjax.shop.schedule import schedule_of
from shockjax.shop.snapshot import (
    BREAKDOWN,
    DOWNTIME,
    MAINTENANCE,
    JobOpSnapshot,
    MachineSnapshot,
    ReadOnlyList,
    read_only,
)
from shockjax.shop.snapshot import MachineScheduleSegmentSnapshot as Segment
from shockjax.shop.world import World

Queue = dict[int, dict[str, Any]]
STATUS = {BREAKDOWN: "down_breakdown", MAINTENANCE: "down_pm"}
_LONGEST_WAIT_FIRST = itemgetter("arrival_to_queue_time")


def _segment(start: float, end: float, job_id: str, op_id: str) -> Segment:
    return Segment.shared({"start": start, "end": end, "job_id": job_id, "op_id": op_id, "is_frozen": False})


class _Timeline:
    """One machine's segments. Those that ended before now are final."""

    def __init__(self) -> None:
        self.final: list[Segment] = []
        self.open: list[Segment] = []
        self.final_work = self.worked = 0.0

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, final=list(read_only(state["final"])), open=list(read_only(state["open"])))

    def move_to(self, now: float) -> None:
        while self.open and self.open[0].end < now:
            self.final.append(segment := self.open.pop(0))
            self.final_work += 0 if segment.job_id == DOWNTIME else segment.end - segment.start
        begun = (now - segment.start for segment in self.open if segment.start < now and segment.job_id != DOWNTIME)
        self.worked = sum(begun, self.final_work)

    def current(self, now: float) -> Segment | None:
        for segment in self.open:
            if segment.start <= now < segment.end:
                return segment
        return None


class MachineReports:
    """`snapshots` and `statistics` are those of the last `book` or `advance`."""

    def __init__(self, instance: Instance, queues: dict[str, Queue]) -> None:
        self._instance, self._queues, self._now = instance, queues, 0.0
        self._timelines = [_Timeline() for _ in instance.machines]
        self.number_of = {machine: number for number, machine in enumerate(instance.machine_ids)}
        self._members: dict[str, list[str]] = {}
        for machine in instance.machines:
            self._members.setdefault(machine.group, []).append(machine.id)
        self.snapshots: dict[str, MachineSnapshot] = {}
        self.statistics: dict[str, dict[str, Any]] = {"queue_length_by_machine": {}, "queue_length_by_group": {}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, snapshots=dict(read_only(state["snapshots"])))

    def book(self, world: World, op: JobOpSnapshot, booked: Booked) -> None:
        self._timelines[booked.machine].open.append(_segment(booked.start, booked.end, op.job_id, op.op_id))
        instant = booked.end <= self._now  # then the job may already wait elsewhere
        self._show(world, self._instance.machine_ids if instant else op.candidate_machines)

    def advance(self, world: World, events: slice) -> None:
        """The clock has run through these rows of the event table."""
        assert world.record is not None
        if upset := set(world.record.aftermath.machine[events].tolist()) - {-1}:
            self._read(world, sorted(upset))
        self._now = float(world.now)
        for timeline in self._timelines:
            timeline.move_to(self._now)
        self._show(world, self._instance.machine_ids)
        share = {machine: min(worked / (self._now or 1), 1.0) for machine, worked in self.time_worked().items()}
        self.statistics["utilization_by_machine"] = share
        self.statistics["utilization_by_group"] = {
            group: sum(share[machine] for machine in members) / len(members) for group, members in self._members.items()
        }

    def _read(self, world: World, machines: list[int]) -> None:
        assert world.record is not None
        after, job_ids = world.record.aftermath, self._instance.job_ids
        after = after._replace(machine=np.where(np.isin(after.machine, machines), after.machine, -1))
        schedule = schedule_of(self._instance.scenario, world._replace(record=world.record._replace(aftermath=after)))

        def open_rows(table: Any, machine: int, *columns: str) -> zip:
            wanted = (table.machine == machine) & (table.end >= self._now)
            return zip(*(getattr(table, name)[wanted].tolist() for name in ("start", "end", *columns)), strict=True)

        for machine in machines:
            rows = [
                (start, end, job_ids[job], operation_id(job_ids[job], operation))
                for start, end, job, operation in open_rows(schedule.work, machine, "job", "operation")
            ] + [
                (start, end, DOWNTIME, BREAKDOWN if broken else MAINTENANCE)
                for start, end, broken in open_rows(schedule.downtime, machine, "breakdown")
            ]
            self._timelines[machine].open = [_segment(*row) for row in sorted(rows, key=itemgetter(0, 1))]

    def time_worked(self) -> dict[str, float]:
        return {machine: self._timelines[number].worked for machine, number in self.number_of.items()}

    def _show(self, world: World, machines: list[str]) -> None:
        for name in machines:
            number = self.number_of[name]
            machine, timeline, queue = self._instance.machines[number], self._timelines[number], self._queues[name]
            current = timeline.current(self._now)
            running = current if current and current.job_id != DOWNTIME else None
            fields = {
                "machine_id": name,
                "group": machine.group,
                "speed": machine.speed,
                "status": STATUS.get(current.op_id, "busy") if current else "idle",
                "available_from": world.free.item(number),
                "current_job_id": running and running.job_id,
                "current_op_id": running and running.op_id,
                "queue": ReadOnlyList(sorted(queue.values(), key=_LONGEST_WAIT_FIRST)),
                "schedule_segments": ReadOnlyList(timeline.final + timeline.open),
            }
            self.snapshots[name] = MachineSnapshot.shared(fields)
            self.statistics["queue_length_by_machine"][name] = len(queue)
        for group in dict.fromkeys(self.snapshots[name].group for name in machines):
            waiting = set().union(*(self._queues[member] for member in self._members[group]))
            self.statistics["queue_length_by_group"][group] = len(waiting)
