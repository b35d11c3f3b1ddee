"""Whether a schedule is feasible. The checks replay the scenario's events, and share no logic with the kernel."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from shockjax.shop.feasibility.facts import Facts, Stretch, Window, span
from shockjax.shop.feasibility.jobs import JobReplay
from shockjax.shop.feasibility.machines import machine_faults
from shockjax.shop.instance import Instance
from shockjax.shop.scenario import Kind, Scenario
from shockjax.shop.schedule import Schedule


def check_schedule(shop: Scenario | Instance, schedule: Schedule, *, partial: bool = False) -> list[str]:
    """Every violation, in words, so the list is empty for a feasible schedule. An instance lends them its names.

    With `partial`, the episode need not be over, and only the events up to `schedule.now` count.
    """
    facts = Facts(shop, schedule)
    work, faults = _well_formed(facts, Stretch, schedule.work)
    downtime, more = _well_formed(facts, Window, schedule.downtime)
    faults += more
    last_end = max((stretch.end for stretch in work), default=0.0)
    if not facts.same(schedule.makespan, last_end):
        faults.append(f"the makespan is {schedule.makespan:.10g}, but the work ends at {last_end:.10g}")

    now = schedule.now if partial else max(last_end, schedule.now)
    events = [event for event in facts.events if event.time <= now]
    for_machines = (Kind.REPAIR, Kind.MAINTENANCE, Kind.BREAKDOWN)
    job_events = _by("target", (event for event in events if event.kind not in for_machines))
    machine_events = _by("target", (event for event in events if event.kind in for_machines))
    job_work, machine_work, windows = _by("job", work), _by("machine", work), _by("machine", downtime)

    plans = {}
    for job, name in facts.jobs.items():
        replay = JobReplay(facts, job, job_work[job], job_events[job])
        faults += [f"{name} {fault}" for fault in replay.faults(schedule, now, partial)]
        plans.update(replay.plans)
    for machine, name in facts.machines.items():
        found = machine_faults(facts, machine_work[machine], plans, windows[machine], machine_events[machine])
        faults += [f"{name} {fault}" for fault in found]
    return faults


def _well_formed(facts: Facts, row_type: Any, columns: Any) -> tuple[list[Any], list[str]]:
    """The rows that can be checked, in order of time, and what is wrong with the others."""
    rows, faults = [], []
    for row in map(row_type._make, zip(*(np.asarray(column).tolist() for column in columns), strict=True)):
        if row.machine not in facts.machines:
            faults.append(f"there is no machine {row.machine}, yet the schedule uses it {span(row)}")
        elif row_type is Stretch and row.job not in facts.jobs:
            faults.append(f"there is no job {row.job}, yet {facts.machines[row.machine]} works on it {span(row)}")
        elif not 0 <= row.start <= row.end < math.inf:
            faults.append(f"{facts.machines[row.machine]} is booked {span(row)}, which is no span of time")
        else:
            rows.append(row)
    return sorted(rows, key=lambda row: (row.start, row.end, row)), faults


def _by(field: str, rows: Iterable[Any]) -> dict[int, list[Any]]:
    groups = defaultdict(list)
    for row in rows:
        groups[getattr(row, field)].append(row)
    return groups
