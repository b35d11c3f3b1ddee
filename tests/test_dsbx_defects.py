"""The right behaviour where dsbx 0.4.0 goes wrong, in the order of the table in docs/from-dsbx.md."""

import json

import numpy as np
import pytest

import shockjax
from shockjax.shop import DynamicShops, DynaSchedSim, Instance, ShopEnv, load_instance_from_directory, rule
from tests.dsbx_comparison import decisions, outcome, recordings
from tests.small_shops import MODEL, event, job, shop, start, timeline

TEN = job("J", "A", 10)


def finished(*events):
    sim = shop(*events)
    outcome(sim)
    return sim.export_snapshot()


def test_a_run_directory_loads(tmp_path):
    run = recordings()["small"]
    (tmp_path / "input_model.json").write_text(json.dumps(run["model"]))
    (tmp_path / "events.jsonl").write_text("\n".join(map(json.dumps, run["events"])))
    sim = DynaSchedSim(*load_instance_from_directory(tmp_path))
    assert sim.reset().plant == run["model"]["plant"]
    assert len(sim.get_events()) == len(run["events"])


def test_the_gantt_shows_no_work_during_downtime():
    outcome(sim := shop(TEN, event(4, "BREAKDOWN", "A1", 3)))
    rows = [(row["start_time"], row["end_time"], row["status"]) for row in sim.get_gantt()]
    assert rows == [(0, 4, "interrupted"), (7, 13, "completed")]


def test_a_job_is_complete_when_its_last_operation_ends():
    sim = shop(TEN, event(1, "DUE_DATE_CHANGE", "J", 20), event(4, "BREAKDOWN", "A1", 50))
    dispatched = start(sim, "J")
    assert (dispatched.jobs[0].status, dispatched.jobs[0].completion_time, sim.done) == ("processing", None, False)
    assert dispatched.system_stats.num_jobs_completed == 0
    assert outcome(sim)["jobs"]["J"]["completion_time"] == sim.time == 60
    assert sim.export_snapshot().jobs[0].tardiness == 40


def test_an_early_repair_frees_the_machine():
    last = finished(TEN, event(4, "BREAKDOWN", "A1", 50), event(6, "REPAIR_COMPLETION", "A1"))
    assert timeline(last) == [(0, 4, "J-op0"), (4, 6, "__DOWN_BD__"), (6, 12, "J-op0")]


@pytest.mark.parametrize(("lookahead", "seen"), [(0, [[], []]), (5, [[5], [15]]), (np.inf, [[5, 15, 16], [15, 16]])])
def test_pending_events_end_at_the_lookahead(lookahead, seen):
    sim = shop(
        job("J", "AA", 10, 10), *(event(time, "BREAKDOWN", "B1", 1) for time in (5, 15, 16)), lookahead=lookahead
    )
    assert [[pending.time for pending in sim.export_snapshot().pending_events] for _ in decisions(sim)] == seen


def test_a_route_given_during_the_last_operation_is_run():
    last = finished(TEN, event(5, "ROUTE_CHANGE", "J", ["B"], [3]))
    assert [(op.machine_group, op.status) for op in last.jobs[0].ops] == [("A", "done"), ("B", "done")]
    assert last.jobs[0].completion_time == 13


def test_a_finished_job_stays_complete_and_a_cancelled_one_is_never_late():
    cancellations = [event(12, "ORDER_CANCELLATION", name) for name in "JK"]
    done, cancelled = finished(TEN, job("K", "AA", 20, 20), event(0, "DUE_DATE_SET", "K", 1), *cancellations).jobs
    assert (done.status, done.cancellation_time) == ("completed", None)
    assert (cancelled.status, cancelled.cancellation_time, cancelled.tardiness) == ("cancelled", 12, None)
    assert [op.status for op in cancelled.ops] == ["done", "cancelled"]


def test_no_maintenance_vanishes_or_idles_a_machine():
    service = event(1, "PREVENTIVE_MAINTENANCE", "A1", 2)
    twice = finished(job("J", "AA", 10, 1), service, event(2, "PREVENTIVE_MAINTENANCE", "A1", 3))
    assert timeline(twice) == [(0, 10, "J-op0"), (10, 15, "__DOWN_PM__"), (15, 16, "J-op1")]
    broken = finished(TEN, service, event(2, "BREAKDOWN", "A1", 1))
    assert timeline(broken) == [(0, 2, "J-op0"), (2, 3, "__DOWN_BD__"), (3, 5, "__DOWN_PM__"), (5, 13, "J-op0")]


def test_a_job_that_is_not_ready_cannot_be_dispatched():
    start(sim := shop(job("J", "AB", 10, 1)), "J")
    with pytest.raises(ValueError, match="J-op1 is not ready at time 0: the operation before it has not ended"):
        sim.step_action({"job_id": "J", "machine_group": "B"})


def test_scores_favour_urgent_jobs_and_heed_the_machine():
    sim = shop(job("J", "B", 10), job("K", "B", 10), event(0, "PRIORITY_CHANGE", "K", -1))
    assert [sim.estimate_action_score({"job_id": name, "machine_group": "B"}) for name in "JK"] == [-10, -9.999]
    on = [{"job_id": "J", "machine_group": "B", "machine_id": machine} for machine in ("B1", "B2")]
    assert list(map(sim.quick_rollout_score, on)) == [-10, -5]


def test_the_statistics_are_true():
    sim = shop(job("J", "A", 10), job("K", "A", 20), job("L", "B", 4, at=5), event(6, "BREAKDOWN", "A1", 2))
    start(sim, "J")
    at_5 = sim.advance_to_next_decision_point()
    assert [job.status for job in at_5.jobs] == ["processing", "waiting", "waiting"]
    assert [(m.status, m.current_op_id) for m in at_5.machines] == [("busy", "J-op0"), ("idle", None), ("idle", None)]
    assert [[entry["job_id"] for entry in machine.queue] for machine in at_5.machines] == [["K"], ["L"], ["L"]]
    assert at_5.system_stats.queue_length_by_group == {"A": 1, "B": 1}
    assert at_5.system_stats.utilization_by_machine == {"A1": 1, "B1": 0, "B2": 0}
    start(sim, "L")
    at_8 = sim.advance_to_next_decision_point()
    assert at_8.system_stats.utilization_by_group == {"A": 6 / 8, "B": 3 / 16}
    assert at_8.system_stats.event_counters == {"arrival": 3, "breakdown": 1}
    assert [(entry["job_id"], entry["arrival_to_queue_time"]) for entry in at_8.machines[0].queue] == [
        ("K", 0),
        ("J", 6),
    ]
    assert list(dict(at_8.stability_stats).values()) == [1 / 3, 0, 0]
    assert list(dict(start(sim, "J").stability_stats).values()) == [1 / 3, 8, 8]


@pytest.mark.parametrize("objective", ["makespan", "tardiness"])
def test_rewards_sum_to_the_objective(objective):
    run = recordings()["small"]
    env = ShopEnv(Instance.of_model(run["model"], run["events"]), backend="numpy", exact=True, reward=objective)
    done = [job for job in run["outcome"]["jobs"].values() if job["status"] == "completed"]
    work = [row for rows in run["outcome"]["machine_segments"].values() for row in rows if row[2] != "__DOWNTIME__"]
    expected = {
        "makespan": max(end for _, end, *_ in work),
        "tardiness": sum(max(job["completion_time"] - job["due_date"], 0) for job in done),
    }
    assert -shockjax.rollout(env, rule("spt"), env.sample(0)).returns == pytest.approx(expected[objective])


def test_ties_go_to_the_first_job_and_a_seed_fixes_the_shop():
    tied = ShopEnv(Instance.of_model(MODEL, [job(name, "A", 1) for name in "ZYX"]), backend="numpy")
    assert shockjax.rollout(tied, rule("spt"), tied.sample(0)).info["job"][:3].tolist() == [0, 1, 2]
    env = ShopEnv(DynamicShops(jobs=4), backend="numpy")
    np.testing.assert_equal(env.sample(7), env.sample(7))
    assert (env.sample(7).arrival != env.sample(8).arrival).any()
