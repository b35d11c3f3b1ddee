"""`DynaSchedSim` and its snapshots."""

import contextlib
import copy
import itertools
import json
import pickle

import numpy as np
import pydantic
import pytest

from shockjax.core.errors import InputError
from shockjax.shop import DynaSchedSim, IllegalActionError, Instance, Snapshot, read_instance
from tests.dsbx_comparison import DOWNTIME, action_for, decisions, outcome
from tests.random_shops import random_shop
from tests.small_shops import event, job, shop, start, timeline


def chooser(seed):
    """Any ready operation, half of the time on any of its machines, busy or not."""
    rng = np.random.default_rng(seed)

    def choose(ready):
        op = ready[rng.integers(len(ready))]
        return action_for(op) | ({"machine_id": str(rng.choice(op.candidate_machines))} if rng.random() < 0.5 else {})

    return choose


def snapshots(sim, choose):
    yield sim.reset()
    while not sim.done:
        ready = sim.get_ready_operations()
        yield sim.step_action(choose(ready)) if ready else sim.advance_to_next_decision_point()


def test_only_advancing_moves_the_clock():
    sim = shop(job("J", "AB", 4, 6, at=3), event(1, "BREAKDOWN", "B2", 1), event(50, "BREAKDOWN", "A1", 1))
    assert (sim.export_snapshot().time, sim.export_snapshot().jobs, sim.done) == (0, [], False)
    assert sim.advance_to_next_decision_point() == sim.advance_to_next_decision_point()
    assert start(sim, "J").time == 3
    at_7 = sim.advance_to_next_decision_point()
    assert (at_7.prev_decision_time, at_7.time, [op.status for op in at_7.jobs[0].ops]) == (3, 7, ["done", "waiting"])
    start(sim, "J", "B2")
    assert sim.advance_to_next_decision_point() == sim.advance_to_next_decision_point()
    assert (sim.time, sim.done) == (10, True)
    assert sim.reset() == shop(*sim.get_events()).export_snapshot()


def test_a_classic_instance_plays_too():
    outcome(sim := DynaSchedSim(read_instance("ft06")))
    assert sim.time == 88  # job-shop-lib's makespan under this rule
    with pytest.raises(InputError, match="has its own events"):
        DynaSchedSim(sim.instance, [job("J", "A", 1)])


@pytest.mark.parametrize(
    ("action", "message"),
    [
        ({"job_id": "nobody", "machine_group": "A"}, "no job 'nobody' has arrived by time 0"),
        ({"job_id": "later", "machine_group": "A"}, "no job 'later' has arrived by time 0"),
        ({"job_id": "running", "machine_group": "A"}, "no operation left to dispatch: it is processing"),
        ({"job_id": "dropped", "machine_group": "B"}, "no operation left to dispatch: it is cancelled"),
        ({"job_id": "blocked", "machine_group": "A"}, "no machine for it is free"),
        ({"job_id": "ready", "machine_group": "A"}, "needs the group 'B', not 'A'"),
        ({"job_id": "ready", "machine_group": "B", "machine_id": "A1"}, "needs one of B1, B2, not 'A1'"),
        ({"machine_group": "B"}, "a dict with a job_id"),
        (None, "a dict with a job_id"),
    ],
)
def test_an_illegal_action_raises_and_changes_nothing(action, message):
    jobs = [job("running", "A", 1), job("blocked", "A", 1), job("ready", "B", 1), job("dropped", "B", 1)]
    sim = shop(*jobs, job("later", "A", 1, at=1), event(0, "ORDER_CANCELLATION", "dropped"))
    before = start(sim, "running")
    with pytest.raises(IllegalActionError, match=message):
        sim.step_action(action)
    assert sim.quick_rollout_score(action) == -np.inf
    if "is free" not in message:
        assert (sim.get_action_timing(action), sim.estimate_action_score(action)) == (None, -np.inf)
    assert sim.export_snapshot() == before


def test_timing_waits_for_the_job_and_the_machine():
    start(sim := shop(job("J", "AB", 4, 6), job("K", "A", 1)), "J")
    assert sim.get_action_timing({"job_id": "K", "machine_group": "A"})["start_time"] == 4
    timing = sim.get_action_timing({"job_id": "J", "machine_group": "B", "machine_id": "B2"})
    assert list(timing.values()) == ["J", 1, "B2", 4, 7, 6, 2, 3]


def test_a_booking_on_a_busy_machine_queues_there_until_a_breakdown_undoes_it():
    sim = shop(job("J", "B", 10), job("K", "B", 10), event(2, "BREAKDOWN", "B1", 1))
    start(sim, "J", "B1")
    booked = start(sim, "K", "B1")
    assert timeline(booked, 1) == [(0, 10, "J-op0"), (10, 20, "K-op0")]
    assert booked.system_stats.queue_length_by_machine == {"A1": 0, "B1": 1, "B2": 0}
    assert [row["status"] for row in sim.get_gantt()] == ["processing", "waiting"]
    broken = sim.advance_to_next_decision_point()
    ops = [
        (op.proc_time_realized, op.start_time, op.prev_start_time, op.rework_count) for op in sim.get_ready_operations()
    ]
    assert ops == [(8, None, 0, 1), (10, None, 10, 0)]
    assert (broken.machines[1].status, broken.machines[1].available_from) == ("down_breakdown", 3)
    assert broken.jobs[0].total_work_content == 10


def test_nominal_times_and_the_first_due_date_outlast_changes():
    changes = [event(1, "ROUTE_CHANGE", "J", ["B", "B"], [7, 8]), event(1, "ROUTE_CHANGE", "J", ["A"], [9], 2)]
    changes += [event(2, "PTIME_CHANGE", "J", 1, 70), event(2, "DUE_DATE_SET", "J", 30)]
    start(sim := shop(job("J", "AA", 4, 5), *changes, event(3, "DUE_DATE_CHANGE", "J", 40)), "J")
    shown = sim.advance_to_next_decision_point().jobs[0]
    assert [(op.proc_time_nominal, op.proc_time_realized) for op in shown.ops] == [(4, 4), (7, 70), (9, 9)]
    assert (shown.initial_due_date, shown.due_date) == (30, 40)
    light = sim.export_light_state()
    assert light["jobs"]["J"]["ops"][1] == {
        "index": 1,
        "machine_group": "B",
        "proc_time_nominal": 7,
        "proc_time_realized": 70,
    }
    assert light["machines"]["A1"] == {"available_from": 4, "speed": 1, "busy_time": 4}


def check(snapshot, sim):
    """The parts of a snapshot, which are kept up step by step, agree with the whole schedule and with each other."""
    now, statistics, gantt = snapshot.time, snapshot.system_stats, sim.get_gantt()
    ops = [op for shown in snapshot.jobs for op in shown.ops]
    for machine in snapshot.machines:
        name, segments = machine.machine_id, machine.schedule_segments
        work = [(row["start_time"], row["end_time"], row["job_id"]) for row in gantt if row["machine_id"] == name]
        assert sorted((s.start, s.end, s.job_id) for s in segments if s.job_id != DOWNTIME) == sorted(work)
        assert all(first.end <= second.start for first, second in itertools.pairwise(segments))
        assert max(machine.available_from, now) == max([now, *(segment.end for segment in segments)])
        assert (machine.status == "idle") == (machine.available_from <= now)
        worked = sum(min(end, now) - min(begin, now) for begin, end, _ in work)
        assert statistics.utilization_by_machine[name] * now == pytest.approx(worked)
        waiting = [op for op in ops if op.status == "waiting"]
        queue = [
            op for op in waiting if name in (op.candidate_machines if op.start_time is None else [op.prev_machine_id])
        ]
        assert sorted(entry["op_id"] for entry in machine.queue) == sorted(op.op_id for op in queue)
    assert {op.op_id for op in ops if op.status == "processing"} == {m.current_op_id for m in snapshot.machines} - {
        None
    }
    assert sum(op.rework_count for op in ops) <= sum(row["status"] == "interrupted" for row in gantt)
    assert all(op.status == "waiting" and op.start_time is None for op in sim.get_ready_operations())
    statuses = [shown.status for shown in snapshot.jobs]
    assert statistics.num_jobs_completed == statuses.count("completed")
    assert statistics.num_jobs_cancelled == statuses.count("cancelled") == sum(not row["machine_id"] for row in gantt)
    assert sum(statistics.event_counters.values()) == sum(event.time <= now for event in sim.get_events())
    assert 0 <= snapshot.stability_stats.changed_ops_ratio <= 1


@pytest.mark.parametrize("seeds", [range(n, 120, 3) for n in range(3)], ids=str)
def test_snapshots_are_true_serialise_and_never_change(seeds):
    for seed in seeds:
        sim, held = DynaSchedSim(random_shop(seed), lookahead_horizon=[0, 3, np.inf][seed // 3 % 3]), []
        for snapshot in snapshots(sim, chooser(seed)):
            check(snapshot, sim)
            held.append((snapshot, snapshot.model_dump_json(warnings="error")))
        assert snapshot.system_stats.wip_count == 0
        for snapshot, text in held:
            assert Snapshot.model_validate_json(text) == snapshot
        assert json.loads(json.dumps(snapshot.model_dump(), allow_nan=False)) == json.loads(text)


@pytest.mark.parametrize("lookahead", [0, 2])
def test_nothing_shown_depends_on_events_beyond_the_lookahead(lookahead):
    def shown(instance, events, until):
        instance = Instance("shop", instance.machines, events, instance.horizon, instance.flexible)
        sim, rows = DynaSchedSim(instance, lookahead_horizon=lookahead), []
        for action in decisions(sim, chooser(0)):
            if sim.time > until:
                break
            scores = sim.estimate_action_score(action), sim.quick_rollout_score(action, 9)
            rows.append((sim.export_snapshot(), sim.export_light_state(), sim.get_gantt(), scores))
        return rows

    compared = 0
    for instance in map(random_shop, range(20)):
        until = instance.arrivals[0].time + 2
        early = [event for event in instance.events if event.time <= until + lookahead]
        rows = shown(instance, early, until)
        assert rows == shown(instance, instance.events, until)
        compared += len(rows) * (len(early) < len(instance.events))
    assert compared > 20


def spoil(value):
    """Change all that can be changed."""
    is_model = isinstance(value, pydantic.BaseModel)
    fields = (
        dict(value)
        if is_model or isinstance(value, dict)
        else dict(enumerate(value))
        if isinstance(value, list)
        else {}
    )
    for name, part in fields.items():
        spoil(part)
        with contextlib.suppress(TypeError):
            setattr(value, name, None) if is_model else value.__setitem__(name, None)
    if fields and not is_model:
        with contextlib.suppress(TypeError):
            value.clear()


def test_changing_a_snapshot_harms_nothing_else():
    clean, spoilt = (DynaSchedSim(random_shop(4), lookahead_horizon=9) for _ in range(2))
    for expected, snapshot in zip(snapshots(clean, chooser(0)), snapshots(spoilt, chooser(0)), strict=True):
        twin = spoilt.export_snapshot()
        spoil([snapshot, spoilt.get_ready_operations(), spoilt.export_light_state(), spoilt.get_gantt()])
        assert (snapshot.jobs, twin) == (None, expected)


def test_copies_of_snapshots_and_of_the_simulator_are_free_to_change():
    sim = shop(job("J", "AB", 4, 6), job("K", "A", 1), event(1, "BREAKDOWN", "A1", 1), lookahead=5)
    snapshot = start(sim, "J")
    with pytest.raises(TypeError, match="read-only"):
        snapshot.jobs[0].priority = 1
    for own in (snapshot.model_copy(deep=True), pickle.loads(pickle.dumps(snapshot))):
        assert own == snapshot
        own.jobs[0].priority = 1
        own.jobs[0].ops[0].candidate_machines.append("A2")
    forks = copy.deepcopy(sim), pickle.loads(pickle.dumps(sim))
    for fork in forks:
        spoil(fork.export_snapshot())
        assert fork.export_snapshot() == snapshot
    later = [fork.advance_to_next_decision_point() for fork in forks]
    assert sim.export_snapshot() == snapshot
    assert [sim.advance_to_next_decision_point()] * 2 == later


def test_setting_the_lookahead_later_does_not_pass_unnoticed():
    sim = shop(job("J", "A", 1), lookahead=3)
    assert sim.lookahead_horizon == 3
    with pytest.raises(AttributeError):
        sim.lookahead_horizon = 5
