"""The shop's middleware and dispatching rules, against recordings and hand-worked cases."""

import json

import chex
import jax
import numpy as np
import pytest

import shockjax
from shockjax.core.trees import leaves, take
from shockjax.shop import RULES, EventBased, FixedIncrement, Instance, rule
from tests.helpers import SHARED

RECORDING = SHARED.parent / "shop" / "jobshoplab-ft06.json"
JOBSHOPLAB = {"action": "binary", "observation": "jobshoplab", "reward": "jobshoplab"}
TWO_JOBS = Instance.of_jobs("two", [[{0: 3}, {1: 2}], [{0: 2}, {1: 4}]], 2)


def played(env, actions):
    state, _ = env.reset(scenario := env.sample(0))
    for action in actions:
        step = env.step(scenario, state, action)
        state = step.state
        yield step


@pytest.mark.skipif(not RECORDING.exists(), reason="JobShopLab's recorded episodes are not at hand")
@pytest.mark.parametrize("backend", ["numpy", "jax"])
def test_jobshoplabs_episodes_step_for_step(backend):
    episodes = json.loads(RECORDING.read_text())["episodes"]
    envs = {
        active: shockjax.make("shop/ft06", backend=backend, rules=EventBased(truncation_active=active), **JOBSHOPLAB)
        for active in (False, True)
    }
    viewer = shockjax.make("shop/ft06", backend="numpy")
    assert len(episodes) == 11
    for episode in episodes:
        steps = jax.device_get(list(played(envs[episode["truncation_active"]], episode["actions"])))
        assert [step.info["time"] for step in steps] == episode["time"]
        assert [step.terminated for step in steps] == episode["terminated"]
        assert [step.truncated for step in steps] == episode["truncated"]
        np.testing.assert_allclose([step.reward for step in steps], episode["rewards"], rtol=1e-6)
        for step, offers in zip(steps[:-1], episode["offers_after"], strict=False):
            view = viewer.kernel.view(viewer.sample(0), step.state.world)
            ours = [[f"m-{view.machine[job]}", f"j-{job}"] for job in np.flatnonzero(view.ready) if job >= view.offer]
            assert ours == offers
        if episode["makespan"]:
            starts = sorted((int(s.info["job"]), float(s.info["start"])) for s in steps if s.info["job"] >= 0)
            assert [start for _, start in starts] == np.ravel(episode["start_times"]).tolist()


def test_mwkr_and_spt_give_job_shop_libs_makespans_in_a_batch_of_mixed_sizes():
    env = shockjax.make(["shop/ta01", "shop/ft06"])
    shops = shockjax.stack([env.load("shop/ta01"), env.load("shop/ft06")])
    result = shockjax.rollout(env, rule("mwkr"), shops)
    assert result.returns.tolist() == [-1491, -61]
    assert np.asarray(result.played).sum(axis=1).tolist() == [225, 36]
    assert not any(np.any(rows[36:]) for rows in leaves(take(jax.device_get(result.info), 1)))
    plain = shockjax.make("shop/ta01", backend="numpy")
    assert shockjax.rollout(plain, rule("SPT"), plain.sample(0)).returns == -1462


def test_each_rule_ranks_by_its_own_figure():
    obs = {
        "ready": np.arange(10) > 0,
        "duration": np.float32([0, 1, 9, 5, 5, 5, 5, 5, 5, 2]),
        "free_in": np.float32([-9, 0, 0, -3, 0, 0, 0, 0, 0, 0]),
        "operations_left": np.int32([9, 2, 2, 2, 5, 2, 2, 2, 2, 2]),
        "work_left": np.float32([99, 10, 10, 10, 10, 90, 5, 80, 20, 10]),
        "due_in": np.float32([-99, 99, 99, 99, 99, 99, 4, 50, 5, 10]),
    }
    assert [int(rule(name)(obs)) for name in RULES[:-1]] == list(range(1, 10))
    assert rule("spt")(obs | {"duration": np.ones(10, np.float32)}) == 1
    lots = jax.vmap(lambda key: rule("random")(jax.device_put(obs), key))(jax.random.split(jax.random.key(0), 200))
    assert set(lots.tolist()) == set(range(1, 10))
    with pytest.raises(shockjax.InputError, match="needs a key"):
        rule("random")(obs)
    with pytest.raises(shockjax.InputError, match="unknown rule 'stp'"):
        rule("stp")


def test_the_default_observation_by_hand():
    *_, step = played(shockjax.make(TWO_JOBS, backend="numpy"), [1, 0])
    assert {name: value.tolist() for name, value in step.obs.items()} == {
        "time": 2,
        "offer": 1,
        "ready": [False, True],
        "machine": [1, 1],
        "duration": [2, 4],
        "work_left": [2, 4],
        "operations_left": [1, 1],
        "free_in": [3, 0],
        "due_in": [9, 9],
        "priority": [0, 0],
        "machine_free_in": [3, 0],
        "machine_down": [False, False],
        "action_mask": [False, True, True],
    }


def test_jobshoplabs_observation_and_reward_by_hand():
    steps = list(played(shockjax.make(TWO_JOBS, backend="numpy", **JOBSHOPLAB), [0, 1, 1, 1, 1]))
    assert {name: value.tolist() for name, value in steps[2].obs.items()} == {
        "job_running": [1, 0],
        "job_executed_on_machine": [[0, 0], [1, 0]],
        "job_progression": [0, 1],
        "machine_running": [1, 0],
        "machine_progression": [1, 0],
        "available_jobs": [0, 1],
        "current_time": [np.float32(2 / 11)],
        "current_transition": [0.5, 0.5, 0],
    }
    assert (steps[-1].info["makespan"], steps[-1].reward, steps[-1].terminated) == (8, 1, True)


def test_a_fixed_increment_stops_only_at_its_multiples():
    env = shockjax.make(TWO_JOBS, backend="numpy", action="binary", rules=FixedIncrement(2.5))
    steps = list(played(env, [0, 0, 1, 1, 1, 1]))
    assert [step.info["time"] for step in steps] == [0, 2.5, 7.5, 7.5, 10, 15]
    assert steps[-1].terminated
    assert sum(step.reward for step in steps) == -14


def test_a_machine_is_chosen_and_takes_its_own_time():
    shop = Instance.of_jobs("flexible", [[{0: 3, 2: 7}], [{0: 1, 1: 5}]], 3)
    steps = list(played(shockjax.make(shop, backend="numpy", action="job_and_machine"), [1, 2, 5, 4]))
    assert [step.info["illegal"] for step in steps] == [True, False, True, False]
    assert np.flatnonzero(steps[1].obs["action_mask"]).tolist() == [3, 4, 6]
    assert [step.info["end"] for step in steps] == [-1, 7, -1, 5]


@pytest.mark.parametrize(("rules", "length"), [(None, 40), (shockjax.Rules(max_steps=7), 7)])
def test_always_declining_ends_at_the_step_limit(rules, length):
    env = shockjax.make(TWO_JOBS, backend="numpy", rules=rules, **JOBSHOPLAB)
    result = shockjax.rollout(env, lambda obs: 0, env.sample(0))
    assert (result.played.sum(), result.state.truncated, result.state.terminated) == (length, True, False)
    assert result.reward[length - 1] == pytest.approx(-1 - 0.001 / 4)


@pytest.mark.parametrize(("reward", "charge"), [("makespan", 11), ("tardiness", (11 - 4) + (11 - 6))])
def test_stalling_is_charged_for_the_work_that_is_left(reward, charge):
    env = shockjax.make(TWO_JOBS, backend="numpy", reward=reward)
    scenario = env.sample(0)
    scenario = scenario._replace(jobs=scenario.jobs._replace(due=np.float32([4, 6])))
    stalled = shockjax.rollout(env, lambda obs: -1, scenario)
    assert (stalled.state.truncated, stalled.returns) == (True, -charge)
    assert all(shockjax.rollout(env, rule(name), scenario).returns > -charge for name in ("spt", "lpt"))


def test_a_truncated_shop_stays_as_it_is_and_nothing_compiles_twice():
    arrival = {"time": 0, "event_type": "ARRIVAL", "job_id": "a", "routing": ["A", "A"], "process_times": [2, 9]}
    breakdown = {"time": 4, "event_type": "BREAKDOWN", "machine_id": "A", "duration": 1}
    shop = Instance("one", [{"id": "M", "group": "A"}, {"id": "N", "group": "A"}], [arrival, breakdown], 10)
    env = shockjax.make(shop, record=True, rules=EventBased(max_steps=1))
    step = jax.jit(chex.assert_max_traces(lambda *inputs: env.step(*inputs), n=1))
    last = step(scenario := env.sample(0), env.reset(scenario)[0], 0).state
    assert last.truncated
    chex.assert_trees_all_equal(step(scenario, last, 0).state, last)


def test_what_does_not_fit_is_refused():
    env = shockjax.make("shop/ft06", backend="numpy")
    with pytest.raises(shockjax.InputError, match=r"15 jobs \(room for 6\)"):
        env.load("shop/ta01")
    with pytest.raises(shockjax.InputError, match="neither a file, a folder, a shop such as"):
        shockjax.make("runs/misspelt")
    with pytest.raises(shockjax.InputError, match="one whole number"):
        next(played(env, [np.zeros(2, int)]))
    with pytest.raises(shockjax.InputError, match="exact=True"):
        shockjax.make(Instance.of_jobs("long", [[{0: 2**24}, {0: 1}]], 1), backend="numpy")
    assert [step.info["illegal"] for step in played(env, [0.5, np.nan, -1, 7, 2**40, 0.0])] == [True] * 5 + [False]


@pytest.mark.parametrize("rules", [type("Own", (shockjax.Rules,), {}), {"max_steps": 3}])
def test_rules_that_keep_no_turn_are_refused(rules):
    with pytest.raises(shockjax.InputError, match="EventBased, FixedIncrement or a subclass"):
        shockjax.make(TWO_JOBS, backend="numpy", rules=rules)


def test_a_rule_takes_a_batch_as_large_as_the_shop():
    env = shockjax.make("shop/ft06", backend="numpy")
    seen = [step.obs for step in played(env, [0, 1, 2, 3, 0, 5])]
    for name in RULES[:-1]:
        assert rule(name)(shockjax.stack(seen)).tolist() == [rule(name)(obs) for obs in seen]
    with pytest.raises(shockjax.InputError, match="reads the observation 'durations'"):
        rule("spt")(env.with_parts(observation="jobshoplab").reset(env.sample(0))[1])


def test_the_action_space_is_discrete():
    space = (env := shockjax.make(TWO_JOBS, backend="numpy")).action_space
    assert (space.n, repr(space)) == (3, "Discrete(3)")
    assert all(map(space.contains, [0, np.int64(2), jax.numpy.int32(1)]))
    assert not any(map(space.contains, [-1, 3, 1.0, np.float32(1), np.zeros(1, int), None]))
    with pytest.raises(shockjax.InputError, match=r"one whole number, not \{'job_id'"):
        next(played(env, [{"job_id": "J0"}]))


def test_seeds_may_be_traced_and_a_batch_needs_vmap():
    env = shockjax.make([TWO_JOBS, "shop/ft06"])
    drawn = jax.vmap(env.sample)(jax.numpy.arange(6)).arrival
    np.testing.assert_array_equal(drawn, [env.sample(jax.random.key(seed)).arrival for seed in range(6)])
    with pytest.raises(shockjax.InputError, match=r"vmap\(env.sample\)"):
        env.sample(jax.random.split(jax.random.key(0)))
    with pytest.raises(shockjax.InputError, match="one environment"):
        shockjax.stack([env.sample(0), TWO_JOBS.scenario])
