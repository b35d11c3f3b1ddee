"""Whole runs match dsbx 0.4.0, as recorded and, where it is installed, live."""

import json
from functools import cache

import numpy as np
import pytest

import shockjax
from shockjax.core.trees import take, tree_map
from shockjax.shop import DynaSchedSim, Instance, ShopEnv, load_instance_from_directory, rule
from tests.dsbx_comparison import DOWNTIME, assert_same, decisions, joined, outcome, recordings, views
from tests.helpers import SHARED

FOLDER = SHARED.parent / "shop" / "dsbx-runs"
WHOLE = ("static_jobshop", "breakdown_repair", "maintenance", "cancel_priority_due")
NAMES = (*WHOLE, "route_ptime", "all_medium")
AT_HAND = (*NAMES, "small") if FOLDER.is_dir() else ("small",)


@cache
def run(name):
    """The model, the events, and what dsbx did with them."""
    if name == "small":
        return tuple(recordings()["small"][part] for part in ("model", "events", "outcome"))
    if name not in AT_HAND:
        pytest.skip("dsbx's runs are not at hand")
    model, events = load_instance_from_directory(FOLDER / name)
    if name in WHOLE:
        return model, events, json.loads((FOLDER / name / "spt.json").read_text())
    lines = enumerate((FOLDER / name / "events.jsonl").read_text().splitlines(), 1)
    recorded = recordings()[name]
    return model, [json.loads(line) for number, line in lines if str(number) not in recorded["removed"]], recorded


def assert_segments(ours, name):
    theirs = {machine: sorted(rows) for machine, rows in run(name)[2]["machine_segments"].items()}
    if name == "small":  # here one downtime follows another
        ours, theirs = ({machine: joined(rows) for machine, rows in side.items()} for side in (ours, theirs))
    assert_same(ours, theirs)


@pytest.mark.parametrize("name", [*NAMES, "small"])
def test_the_simulator_reproduces_a_run(name):
    model, events, theirs = run(name)
    ours = outcome(sim := DynaSchedSim(model, events))
    assert_segments(ours["machine_segments"], name)
    assert_same(ours["actions"], [{key: row[key] for key in ours["actions"][0]} for row in theirs["actions"]])
    expected = {job: dict(fields) for job, fields in theirs["jobs"].items()}
    if name == "cancel_priority_due":  # dsbx cancels finished jobs, and drops changes during a last operation
        last_start = {row["job_id"]: row["time"] for row in theirs["actions"]}
        for event in sim.get_events():
            if not (end := expected.get(getattr(event, "job_id", None), {}).get("completion_time")):
                continue
            if event.event_type == "ORDER_CANCELLATION" and end <= event.time:
                expected[event.job_id]["status"] = "completed"
            elif event.event_type.endswith("_CHANGE") and last_start[event.job_id] < event.time < end:
                field = event.event_type.removesuffix("_CHANGE").lower()
                expected[event.job_id][field] = getattr(event, f"new_{field}")
    assert_same(ours["jobs"], {job: {key: row[key] for key in ours["jobs"][job]} for job, row in expected.items()})


@pytest.fixture(scope="module")
def batch():
    """All the runs in one compiled call, padded to one size."""
    instances = [Instance.of_model(*run(name)[:2]) for name in AT_HAND]
    env = ShopEnv(instances, exact=True, record=True)
    return env, instances, shockjax.rollout(env, rule("spt"), env.source.scenarios).state


@pytest.mark.parametrize("name", [*NAMES, "small"])
def test_the_jax_environment_reproduces_a_run(batch, name):
    run(name)
    (env, instances, states), number = batch, AT_HAND.index(name)
    state, instance = take(tree_map(np.asarray, states), number), instances[number]
    schedule = env.schedule(take(env.source.scenarios, number), state)
    rows = {machine: [] for machine in instance.machine_ids}
    for job, operation, machine, start, end, _ in zip(*schedule.work, strict=True):
        job = instance.job_ids[job]
        rows[instance.machine_ids[machine]].append([start, end, job, f"{job}-op{operation}"])
    for machine, start, end, broken in zip(*schedule.downtime, strict=True):
        rows[instance.machine_ids[machine]].append([start, end, DOWNTIME, "__DOWN_BD__" if broken else "__DOWN_PM__"])
    assert state.terminated
    assert_segments({machine: sorted(own) for machine, own in rows.items()}, name)


def test_snapshots_match_field_by_field():
    assert_same(list(views(DynaSchedSim(*run("small")[:2], np.inf), stride=12)), recordings()["small"]["views"])


@pytest.mark.parametrize("name", ["static_jobshop", "breakdown_repair"])
def test_scores_match(name):
    model, events, theirs = run(name)
    sim = DynaSchedSim(model, events)
    scores = [[sim.estimate_action_score(action), sim.quick_rollout_score(action, 3)] for action in decisions(sim)]
    assert_same(scores, [[row["score"], row["rollout3"]] for row in theirs["actions"]])


@pytest.mark.parametrize("seed", range(3))
def test_fresh_runs_of_dsbx_match_under_random_decisions(seed):
    pytest.importorskip("dsbx")
    from tests.record_dsbx import FREQUENT, Watched, cleaned, generated

    def chooser():
        rng = np.random.default_rng(seed)
        return lambda ready: {
            "job_id": (op := ready[rng.integers(len(ready))]).job_id,
            "machine_group": op.machine_group,
        }

    model, events = generated(20, seed, **FREQUENT)
    events = cleaned(model, events, chooser)[0]
    ours, theirs = (
        list(views(sim, chooser(), 5)) for sim in (DynaSchedSim(model, events, np.inf), Watched(model, events))
    )
    assert_same(ours, theirs)


def test_the_environment_and_an_agent_of_dsbx_run_on_it():
    pytest.importorskip("dsbx")
    from dsbx.Agents.Heuristics import SPTAgent
    from dsbx.Env import DynaSchedEnv

    from tests.record_dsbx import generated

    def actions(env):
        agent, obs, taken = SPTAgent(), env.reset(), []
        while not env.done():
            if action := agent.act(obs, env.legal_actions(), env):
                taken.append((obs["time"], action))
            obs = env.step(action)[0] if action else env.advance_if_idle()
        return taken

    model, events = generated(20, breakdowns=0, route_change_probability=0)
    ours = actions(DynaSchedEnv(sim_backend=DynaSchedSim(model, events), track_trajectory=False))
    assert len(ours) > 50
    assert ours == actions(DynaSchedEnv(model, events=events, track_trajectory=False))
