"""Playing a simulator, dsbx's or ours, and picking from its snapshots what the two should agree on."""

import gzip
import json
import math
from collections import Counter
from functools import cache

from tests.helpers import DATA

RECORDINGS = DATA / "dsbx-recordings.json.gz"
DOWNTIME = "__DOWNTIME__"


@cache
def recordings():
    content = json.loads(gzip.decompress(RECORDINGS.read_bytes()))
    assert content["version"] == 1
    return content


def action_for(op):
    return {"job_id": op.job_id, "machine_group": op.machine_group}


def shortest(ready):
    return action_for(min(ready, key=lambda op: op.proc_time_realized))


def decisions(sim, choose=shortest):
    """Play to the end. Each action is yielded before it is taken."""
    sim.reset()
    while not sim.done:
        if ready := sim.get_ready_operations():
            yield (action := choose(ready))
            sim.step_action(action)
        else:
            sim.advance_to_next_decision_point()


def outcome(sim, choose=shortest):
    """A whole episode, in the layout of the recorded runs."""
    actions = []
    for action in decisions(sim, choose):
        timing = sim.get_action_timing(action)
        row = {"job_id": action["job_id"], "op_index": timing["op_index"], "chosen_machine": timing["machine_id"]}
        actions.append(row | {"time": sim.time, "n_ready": len(sim.get_ready_operations())})
    last = sim.export_snapshot()
    return {
        "actions": actions,
        "machine_segments": {
            machine.machine_id: sorted([s.start, s.end, s.job_id, s.op_id] for s in machine.schedule_segments)
            for machine in last.machines
        },
        "jobs": {
            job.job_id: {"status": job.status, "due_date": job.due_date, "priority": job.priority}
            | (
                {"completion_time": job.completion_time, "total_ops": job.total_ops}
                if job.status == "completed"
                else {}
            )
            for job in last.jobs
        },
    }


def joined(segments):
    """Rows in order, with adjoining downtime as one nameless window: the two simulators cut and name it differently."""
    rows = []
    for start, end, job, *rest in sorted(segments):
        if job == DOWNTIME and rows and rows[-1][2] == DOWNTIME and rows[-1][1] > start - 1e-9:
            start = rows.pop()[0]
        rows.append([start, end, job] if job == DOWNTIME else [start, end, job, *rest])
    return rows


def agreed(snapshot):
    """A dumped snapshot without what dsbx gets wrong in every run: the present state of work, and the statistics."""
    stretches = Counter(s["job_id"] for machine in snapshot["machines"] for s in machine["schedule_segments"])

    def without(fields, *names):
        return {name: value for name, value in fields.items() if name not in names}

    def job(fields):
        ops = [without(op, "status", "remaining_time", "prev_start_time") for op in fields["ops"]]
        if fields["status"] == "cancelled":
            return {name: fields[name] for name in ("job_id", "status", "cancellation_time", "release_time")}
        if fields["status"] != "completed" or fields["completion_time"] > snapshot["time"]:
            fields = without(fields, "status", "completion_time", "lateness", "tardiness")
        booked = sum(op["start_time"] is not None for op in ops)
        if stretches[fields["job_id"]] > booked:  # dsbx's total may or may not count interrupted work
            fields = without(fields, "total_work_content")
        return fields | {"ops": ops}

    def machine(fields):
        segments = joined(list(segment.values()) for segment in fields["schedule_segments"])
        fields = without(fields, "status", "current_job_id", "current_op_id", "queue")
        if segments and segments[-1][2] == DOWNTIME:
            del fields["available_from"]
        return fields | {"schedule_segments": segments}

    wrong = [name for name in snapshot["system_stats"] if name.startswith(("queue", "util", "wip", "num_jobs_comp"))]
    return without(snapshot, "lookahead_horizon", "stability_stats", "prev_decision_time") | {
        "jobs": list(map(job, snapshot["jobs"])),
        "machines": list(map(machine, snapshot["machines"])),
        "system_stats": without(snapshot["system_stats"], *wrong),
    }


def views(sim, choose=shortest, stride=1):
    """All that the simulator shows at some decisions."""
    for number, action in enumerate(decisions(sim, choose)):
        if number % stride == 0:
            snapshot = agreed(sim.export_snapshot().model_dump(mode="json"))
            yield {"decision": number, "snapshot": snapshot, "timing": sim.get_action_timing(action)}


def assert_same(ours, theirs, place=""):
    """Nested lists and dicts are equal, their numbers to nine places."""
    if isinstance(theirs, dict):
        assert ours.keys() == theirs.keys(), place
        for name in theirs:
            assert_same(ours[name], theirs[name], f"{place}/{name}")
    elif isinstance(theirs, list):
        for number, pair in enumerate(zip(ours, theirs, strict=False)):
            assert_same(*pair, f"{place}/{number}")
        assert len(ours) == len(theirs), place
    elif isinstance(theirs, float) and ours is not None:
        assert math.isclose(ours, theirs, rel_tol=0, abs_tol=1e-9), (place, ours, theirs)
    else:
        assert ours == theirs, (place, ours, theirs)
