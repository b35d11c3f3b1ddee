"""The Gymnasium environments."""

import copy
import json
import pickle
import sys
from functools import cache
from importlib.util import find_spec

import chex
import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import shockjax
import shockjax.gym
from shockjax.core.files import data_folder
from shockjax.gym.wrappers import CapacityFractionAction, ScaleReward, SlimInfo
from tests.helpers import made, network_json, random_orders, steps, unusual, written

EXACT = {"action": "quantities", "exact": True, "backend": "numpy"}


@cache
def tiny(**options):
    return gymnasium.make("ShockJax/Tiny-v0", **options)


def actions(seed, env=None):
    env = env or made("tiny", **EXACT)
    orders = random_orders(env, np.random.default_rng(seed))
    orders["release_mode"][::2] = 0
    return [{part: rows[week] for part, rows in orders.items()} for week in range(env.horizon)]


@pytest.mark.filterwarnings("ignore:.*(infinity|symmetric and normalized)")
def test_gymnasiums_checker_passes():
    check_env(tiny().unwrapped)


def test_the_originals_ids_are_ours_only_where_it_is_absent():
    assert {f"ShockJax/{name}-v0" for name in ("Tiny", "Small", "Full")} <= set(gymnasium.registry)
    assert ("ShockBench/Small-v0" in shockjax.gym.ENV_IDS) == (find_spec("shockbench_flow_gym") is None)


@pytest.mark.parametrize("backend", ["jax", "numpy"])
@pytest.mark.optimised
def test_the_cents_are_the_native_environments(backend):
    env, native = tiny(backend=backend) if backend == "numpy" else tiny(), made("tiny", **EXACT)
    env.reset(options={"episode": 3})
    orders = {part: np.array([action[part] for action in actions(0)]) for part in env.action_space}
    for action, expected in zip(actions(0), steps(native, native.episode(3), orders), strict=True):
        obs, _, terminated, truncated, info = env.step(action)
        assert obs in env.observation_space
        assert (info["reward_cents"], terminated, truncated) == (
            expected.info["reward_cents"],
            expected.terminated,
            False,
        )
    assert info["salvage_cents"] == expected.info["salvage_cents"] > 0
    with pytest.raises(shockjax.InputError, match="episode is over"):
        env.step(action)


def test_a_seeded_episode_replays_by_its_number():
    env = tiny()
    obs, info = env.reset(seed=1)
    assert info["episode"] >= 2**31 and env.reset()[1]["episode"] != info["episode"]
    chex.assert_trees_all_equal(env.reset(options={"episode": info["episode"]})[0], obs)


def test_what_a_caller_keeps_or_changes_is_its_own():
    env = tiny()

    def play(spoil):
        (obs, info), seen = env.reset(options={"episode": 2}), []
        for action in actions(1)[:6]:
            seen.append((copy.deepcopy(obs), info["obs"], info.get("static", {}).pop("nodes", None)))
            for array in obs.values() if spoil else ():
                array[...] = 1
            obs, *_, info = env.step(action)
        return seen

    for (arrays, lists, nodes), (again, late_lists, nodes_again) in zip(play(True), play(False), strict=True):
        chex.assert_trees_all_equal(arrays, again)
        assert (lists, nodes, lists["week"]) == (late_lists, nodes_again, arrays["week"][0])
    assert json.loads(json.dumps(pickle.loads(pickle.dumps(lists)))) == lists


def test_dense_rewards_differ_from_the_cost_by_a_constant():
    env, gaps = tiny(backend="numpy", dense_reward=True), []
    for seed in (0, 1):
        env.reset(options={"episode": 0})
        infos = [env.step(action)[-1] for action in actions(seed)]
        gaps.append(sum(info["reward_cents"] - info["dense_cents"] for info in infos))
    assert gaps[0] == gaps[1] > 0


@pytest.mark.optimised
def test_the_vector_environment_plays_what_single_ones_play():
    many, one = gymnasium.make_vec("ShockJax/Tiny-v0", 3, dense_reward=True), tiny(backend="numpy", dense_reward=True)
    assert isinstance(many, shockjax.gym.ShockJaxVectorEnv)
    plans = [actions(seed) for seed in range(3)]
    results = [many.reset(seed=7)] + [many.step(shockjax.stack(week)) for week in zip(*plans, strict=True)]
    obs, reward, terminated, _, info = many.step(many.action_space.sample())
    assert not reward.any() and not terminated.any() and obs in many.observation_space
    results.append((obs, info))
    for member, plan in enumerate(plans):
        expected = [one.reset(seed=7 + member), *map(one.step, plan), one.reset()]
        for (obs, *flags, info), (own_obs, *own_flags, own_info) in zip(results, expected, strict=True):
            chex.assert_trees_all_equal({key: rows[member] for key, rows in obs.items()}, own_obs)
            assert [rows[member] for rows in flags] == own_flags
            for key in {"episode", "reward_cents", "salvage_cents", "obs"} & set(own_info):
                assert info[key][member] == own_info[key]


@pytest.mark.parametrize("kind", ["small", "mine"])
def test_your_own_network_with_starting_lots_and_backlog(kind, tmp_path):
    path = written(tmp_path, unusual(network_json("tiny"), "proportional") | {"kind": kind})
    env, native = (
        shockjax.gym.make_env(path, "prediction_free", backend="numpy"),
        shockjax.make(path, observation="levels", **EXACT),
    )
    scenario = shockjax.supply.scenario_files.calm_scenario(native.task)
    env.reset(options={"scenario": scenario})
    orders = {part: np.array([action[part] for action in actions(2, native)]) for part in env.action_space}
    for action, expected in zip(actions(2, native), steps(native, scenario, orders), strict=True):
        obs = env.step(action)[0]
        for key, field in {
            "pipeline": "in_transit",
            "queue_lots": "queued",
            "wip": "in_process",
            "backlog": "backlog",
        }.items():
            assert obs[f"{key}.qty"].sum() == pytest.approx(expected.obs[field].sum(), abs=1e-4)


def test_a_network_without_straits():
    env = shockjax.gym.make_env(
        data_folder() / "examples" / "corner-shop.json", backend="numpy", render_mode="rgb_array"
    )
    env.reset(seed=0)
    obs, reward, *_, info = env.step(env.action_space.sample())
    assert obs in env.observation_space and reward < 0 and info["obs"]["week"] == 2 and env.render().ndim == 3


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (np.zeros(20), "dict with 'flows'"),
        ({"flows": np.zeros(19)}, r"shape \(20,\)"),
        ({"flows": ["a"] * 20}, "must be numbers"),
        ({"flows": np.zeros(20), "release_mode": [[1], [1, 2]]}, "release_mode"),
    ],
)
def test_a_malformed_action_is_named_and_plays_no_week(action, message):
    env = tiny()
    env.reset(options={"episode": 0})
    with pytest.raises(shockjax.InputError, match=message):
        env.step(action)
    assert env.step({"flows": [0] * 20})[0]["week"] == 2


def test_a_list_is_never_cut_short():
    with pytest.raises(shockjax.BufferFullError, match="messages, and room for 1"):
        shockjax.gym.make_env("tiny", maxima={"messages": 1}, backend="numpy").reset(options={"episode": 0})
    with pytest.raises(shockjax.InputError, match="pipeline"):
        shockjax.gym.make_env("tiny", maxima={"pipeline": 1})


def test_all_ones_sends_the_maximum_and_an_agent_can_too():
    class Maximum:
        def __init__(self, config):
            static = config["static"]
            self.capacity = np.array([static["edges"]["u0"][edge] for edge in static["action_slots"]["edge"]])

        def act(self, obs):
            return {"flows": self.capacity * obs["action_mask"]}

    native, env = made("tiny", **EXACT), SlimInfo(ScaleReward(CapacityFractionAction(tiny()), scale=100))
    cents = shockjax.rollout(native, shockjax.baseline(native, "max"), native.episode(5)).info["reward_cents"].sum()
    assert set(env.reset(options={"episode": 5})[1]) == {"episode", "policy_seed"}
    assert sum(env.step(np.ones(20))[1] for _ in range(26)) == pytest.approx(cents / 1e4, rel=1e-12)
    assert shockjax.gym.play_episode(tiny(), Maximum, 5) == -cents / 100


def test_the_picture_shows_a_closed_strait():
    env, native = tiny(regime="prediction_free", backend="numpy", render_mode="rgb_array"), made("tiny", **EXACT)
    calm = shockjax.supply.scenario_files.calm_scenario(native.task)
    closed = calm._replace(outlook=calm.outlook._replace(strait_open=0 * calm.outlook.strait_open))
    red = []
    for scenario in (calm, closed):
        env.reset(options={"scenario": scenario})
        red.append((env.render() == (0xB2, 0x18, 0x2B)).all(axis=-1).sum())
    assert red[1] > red[0] + 30


def test_stable_baselines_trains():
    baselines = pytest.importorskip("stable_baselines3", reason="optional: install stable-baselines3")
    env = gymnasium.wrappers.FlattenObservation(SlimInfo(ScaleReward(CapacityFractionAction(tiny()))))
    model = baselines.PPO("MlpPolicy", env, n_steps=32, batch_size=32, seed=0, device="cpu").learn(64)
    assert [episode["l"] for episode in model.ep_info_buffer] == [26, 26]


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_in_mid_episode_goes_its_own_way(clone):
    env, plan = tiny(backend="numpy"), actions(3)
    env.reset(options={"episode": 1})
    env.step(plan[0])
    other = clone(env)
    other.unwrapped.policy_seed = 5
    assert [other.step(action)[1] for action in plan[1:4]] == [env.step(action)[1] for action in plan[1:4]]
    assert [each.reset(options={"episode": 1})[1]["policy_seed"] for each in (env, other)] == [0, 5]


def test_environments_share_what_they_compile():
    assert gymnasium.make("ShockJax/Tiny-v0").unwrapped.game is tiny().unwrapped.game


def test_the_vector_environment_takes_gymnasiums_options_and_wrappers():
    many = gymnasium.make_vec(
        "ShockJax/Tiny-v0", np.int64(2), backend="numpy", max_episode_steps=2, render_mode="rgb_array"
    )
    listed = gymnasium.wrappers.vector.DictInfoToList(shockjax.gym.wrappers.VectorCapacityFractionAction(many))
    one, other = listed.reset(seed=np.int64(3))[1]
    assert one["episode"] != other["episode"] and one["static"]["T"] == 26 and (one["obs"] | {"week": 9})["week"] == 9
    results = [listed.step(listed.action_space.sample()) for _ in range(3)]
    assert [(obs["week"][0, 0], truncated[0]) for obs, _, _, truncated, _ in results] == [
        (2, False),
        (3, True),
        (1, False),
    ]
    assert len(many.render()) == 2


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.filterwarnings("ignore")
def test_a_fork_after_jax_has_started_is_an_error_and_no_deadlock():
    tiny().reset(seed=0)
    many = gymnasium.make_vec("ShockJax/Tiny-v0", 1, "async", vector_kwargs={"context": "fork"})
    many.reset_async(seed=0)
    with pytest.raises(shockjax.InputError, match="spawn"):
        many.reset_wait(timeout=60)
    many.close(terminate=True)
