"""Shops small enough to work out by hand, for `DynaSchedSim`."""

from shockjax.shop import DynaSchedSim

FIELDS = {
    "BREAKDOWN": ("machine_id", "duration"),
    "PREVENTIVE_MAINTENANCE": ("machine_id", "duration"),
    "REPAIR_COMPLETION": ("machine_id",),
    "ORDER_CANCELLATION": ("job_id",),
    "DUE_DATE_SET": ("job_id", "due_date"),
    "DUE_DATE_CHANGE": ("job_id", "new_due_date"),
    "PRIORITY_CHANGE": ("job_id", "new_priority"),
    "PTIME_CHANGE": ("job_id", "step_index", "new_process_time"),
    "ROUTE_CHANGE": ("job_id", "new_routing", "new_process_times", "from_step"),
    "ARRIVAL": ("job_id", "routing", "process_times"),
}
MACHINES = [{"id": "A1", "group": "A"}, {"id": "B1", "group": "B"}, {"id": "B2", "group": "B", "speed": 2}]
MODEL = {"plant": {"machines": MACHINES}, "scale": {"horizon": 100}}


def event(time, kind, *values):
    return {"time": time, "event_type": kind} | dict(zip(FIELDS[kind], values, strict=False))


def job(name, groups, *times, at=0):
    return event(at, "ARRIVAL", name, list(groups), list(times))


def shop(*events, lookahead=0):
    """The machines are A1, B1 and, twice as quick, B2."""
    return DynaSchedSim(MODEL, events, lookahead)


def start(sim, name, machine=None):
    group = next(op.machine_group for op in sim.get_ready_operations() if op.job_id == name)
    return sim.step_action({"job_id": name, "machine_group": group, "machine_id": machine})


def timeline(snapshot, machine=0):
    return [(segment.start, segment.end, segment.op_id) for segment in snapshot.machines[machine].schedule_segments]
