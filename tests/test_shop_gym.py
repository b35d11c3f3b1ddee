"""Shops behind Gymnasium and gymnax, against those libraries' own checker and vector environment."""

import copy
import pickle
from functools import cache

import gymnasium
import jax
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector import AutoresetMode

import shockjax
import shockjax.gym
from shockjax.shop import EventBased, Instance, check_schedule, rule

PAIR = [
    Instance.of_jobs("short", [[{0: 2}, {1: 3}]], 2),
    Instance.of_jobs("long", [[{0: 2}, {1: 3}], [{1: 4}, {0: 1, 1: 2}], [{0: 5}]], 2),
]


@cache
def pair(backend):
    rules = EventBased(truncation_active=True, truncation_joker=1)
    return shockjax.make(PAIR, rules=rules, record=True, backend=backend)


@cache
def small():
    return shockjax.make("shop/classic", generator={"jobs": 3, "machines": 2}, record=True)


def played(env, policy, **reset):
    obs, _ = env.reset(**reset)
    total, over = 0, False
    while not over:
        obs, reward, terminated, truncated, _ = env.step(policy(obs))
        total, over = total + reward, terminated or truncated
    return total


@pytest.mark.filterwarnings("ignore:.*(infinity|maximum and minimum)")
@pytest.mark.parametrize(
    "options",
    [
        lambda: {"instance": small()},
        lambda: {"instance": "shop/ft06", "action": "binary", "observation": "jobshoplab", "backend": "numpy"},
        lambda: {"instance": PAIR[1], "action": "job_and_machine", "backend": "numpy", "exact": True},
    ],
)
def test_gymnasiums_checker_passes(options):
    env = gymnasium.make("ShockJax/Shop-v0", **options()).unwrapped
    check_env(env, skip_render_check=True)
    assert isinstance(env.action_space, gymnasium.spaces.Discrete)
    assert env.action_masks().shape == (env.action_space.n,) and env.action_masks().dtype == bool


def test_a_rule_gives_ta01_its_known_makespan():
    env = gymnasium.make("ShockJax/Ta01-v0", backend="numpy")
    assert played(env, rule("mwkr")) == -1491 == -env.unwrapped.schedule().makespan
    assert check_schedule(env.unwrapped.scenario, env.unwrapped.schedule()) == []


def test_the_picture_follows_the_episode_at_one_size():
    env = gymnasium.make("ShockJax/Ft06-v0", backend="numpy", render_mode="rgb_array")
    env.reset()
    before = env.render()
    played(env, rule("spt"))
    after = env.render()
    assert after.dtype == np.uint8 and after.shape == (*before.shape[:2], 3) and after.mean() < before.mean()


def test_a_seed_plays_the_native_scenario_and_replays_from_info():
    env = gymnasium.make("ShockJax/Shop-v0", instance=small())
    native = small().with_options(backend="numpy")
    expected = shockjax.rollout(native, rule("spt"), native.adopt(small().sample(7))).returns
    assert played(env, rule("spt"), seed=7) == expected
    obs, info = env.reset()
    assert all(type(value) is np.ndarray for value in obs.values())
    assert not data_equivalence(obs, env.reset()[0]) and data_equivalence(obs, env.reset(seed=info["seed"])[0])
    assert env.reset(seed=2**70)[1] == env.reset(seed=2**70)[1]
    assert played(env, rule("spt"), options={"scenario": PAIR[0]}) == -5


def test_copies_go_on_alike_and_illegal_actions_change_nothing():
    env = gymnasium.make("ShockJax/Shop-v0", instance=small())
    obs, _ = env.reset(seed=0)
    for action in (-1, 99, 0.5, np.nan, 2**32):
        after, reward, *_, info = env.step(action)
        assert info["illegal"] is True and reward == 0 and data_equivalence(obs, after)
    action = env.action_space.sample(obs["action_mask"])
    first, *others = (one.step(action) for one in (copy.deepcopy(env), pickle.loads(pickle.dumps(env)), env))
    assert not first[-1]["illegal"] and all(data_equivalence(first, other, exact=True) for other in others)


@pytest.mark.parametrize(
    ("mode", "backend"), [*((mode, "numpy") for mode in AutoresetMode), (AutoresetMode.NEXT_STEP, "jax")]
)
def test_the_vector_environment_is_gymnasiums_own(mode, backend):
    options = {"max_episode_steps": 5}
    ours = gymnasium.make_vec("ShockJax/Shop-v0", 3, autoreset_mode=mode, instance=pair(backend), **options)
    theirs = gymnasium.make_vec(
        "ShockJax/Shop-v0", 3, "sync", {"autoreset_mode": mode}, instance=pair("numpy"), **options
    )
    assert isinstance(ours, shockjax.gym.ShopVectorEnv) and ours.metadata["autoreset_mode"] == mode
    assert (ours.observation_space, ours.action_space) == (theirs.observation_space, theirs.action_space)

    def alike(method, *given, **options):
        mine, other = (getattr(env, method)(*given, **copy.deepcopy(options)) for env in (ours, theirs))
        np.testing.assert_equal(*jax.tree.map(np.ndarray.tolist, (mine, other)))
        assert mine[0] in ours.observation_space
        return mine

    alike("reset", seed=3)
    rng, endings = np.random.default_rng(0), set()
    for _ in range(30):
        _, _, terminated, truncated, _ = alike("step", (ours.action_masks() * 0.8 + rng.random((3, 4))).argmax(axis=1))
        endings |= set(zip(terminated, truncated, strict=True))
        if mode == AutoresetMode.DISABLED and (over := terminated | truncated).any():
            with pytest.raises(shockjax.InputError, match="has finished"):
                ours.step([0, 0, 0])
            alike("reset", options={"reset_mask": over})
    assert endings >= {(False, False), (True, False), (False, True)}
    np.testing.assert_equal(ours.schedules(), list(theirs.call("schedule")))


@pytest.mark.parametrize(
    ("use", "cause"),
    [
        (lambda env: env.step(0), "call reset"),
        (lambda env: env.reset() and env.step([0, 1]), "shape"),
        (lambda env: env.reset() and env.step("0"), "numbers"),
        (lambda env: env.reset(options={"episode": 1}), "no option 'episode'"),
        (lambda env: env.reset(options={"scenario": "shop/ta01"}), "room for 6"),
        (lambda env: type(env)("supply/tiny"), "supply network"),
        (lambda env: type(env)("shop/ft06", "rgb_array", record=False), "record=True"),
        (lambda env: type(env)(env.native, exact=True), "built already"),
        (lambda env: shockjax.gym.ShopVectorEnv(2, autoreset_mode="never"), "NextStep"),
    ],
)
def test_misuse_names_its_cause(use, cause):
    with pytest.raises(shockjax.InputError, match=cause):
        use(shockjax.gym.ShopGymEnv("shop/ft06", backend="numpy"))


def test_gymnax_plays_given_shops_back_to_back():
    gymnax = pytest.importorskip("gymnax", reason="needs the gymnax extra")
    import shockjax.gymnax  # noqa: F401

    assert {"shop/dynamic", "shop/classic", "shop/ta01"} <= set(gymnax.registered_envs)
    env, params = gymnax.make("shop/ft06", flat=False)
    assert params.pool.overflow.shape == (1,) and env.num_actions == 7

    def step(carry, key):
        obs, state, reward, terminated, *_ = env.step(key, carry[1], rule("spt")(carry[0]), params)
        return (obs, state), (reward, terminated)

    keys = jax.random.split(jax.random.key(0), 72)
    (obs, _), (rewards, terminated) = jax.lax.scan(step, env.reset(keys[0], params), keys)
    assert np.flatnonzero(terminated).tolist() == [35, 71] and rewards.sum() == -2 * 88
    assert env.observation_space(params).contains(obs)
