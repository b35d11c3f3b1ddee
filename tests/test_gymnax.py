"""The gymnax environments, against gymnax's own base class and wrappers."""

import re
from functools import cache
from typing import ClassVar, NamedTuple

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import shockjax
from shockjax.core.arithmetic import Arithmetic
from shockjax.core.env import Env
from shockjax.core.files import data_folder
from shockjax.core.spaces import Box
from shockjax.core.trees import take
from shockjax.supply.scenario_files import calm_scenario
from tests.helpers import made

gymnax = pytest.importorskip("gymnax", reason="needs the gymnax extra")

from gymnax import wrappers  # noqa: E402
from gymnax.environments import environment, spaces  # noqa: E402
from gymnax.experimental import RolloutWrapper  # noqa: E402

from shockjax.gymnax import Environment  # noqa: E402

KEY, HALF = jax.random.key(0), np.full(20, 0.5, np.float32)


@cache
def tiny():
    env = Environment(made("tiny"), pool=shockjax.stack([made("tiny").episode(number) for number in range(5)]))
    return env, env.default_params


def test_episodes_cost_what_they_do_natively_and_move_through_the_pool():
    env, params = tiny()
    logged, weeks = wrappers.LogWrapper(wrappers.FlattenObservationWrapper(env)), params.max_steps_in_episode

    def play(key, params):
        def week(state, key):
            obs, after, _, terminated, truncated, info = logged.step(key, state, HALF, params)
            return after, (state.env_state.episode, obs, terminated, truncated, info)

        return jax.lax.scan(week, logged.reset(key, params)[1], jax.random.split(key, 6 * weeks))[1]

    rows = jax.jit(jax.vmap(play, (0, None)))(jax.random.split(KEY, 4), params)
    episode, obs, terminated, truncated, info = jax.tree.map(np.asarray, rows)
    assert (terminated == (np.arange(6 * weeks) % weeks == weeks - 1)).all() and not truncated.any()
    assert set(episode.ravel()) == set(range(5)) and len({tuple(row) for row in episode}) == 4

    def flat(obs):
        return np.concatenate([obs[name] for name in sorted(obs)], axis=-1)

    native = shockjax.rollout(
        env.env, lambda obs: HALF, params.pool, keep=lambda state, obs, action, step: (obs, step.obs)
    )
    first, last = flat(native.kept[0])[:, 0], flat(native.kept[1])[:, -1]
    ended, following = episode[terminated], episode[:, weeks::weeks]
    assert len(set(native.returns)) == 5
    np.testing.assert_allclose(info["returned_episode_returns"][terminated], native.returns[ended], rtol=1e-5)
    np.testing.assert_allclose(info["final_observation"][terminated], last[ended], atol=1e-5)
    np.testing.assert_allclose(obs[:, weeks - 1 : -1 : weeks], first[following], atol=1e-6)
    assert (info["discount"] == ~terminated).all()


def test_the_step_is_the_base_classes_even_when_members_end_apart():
    env, params = tiny()
    params = params.replace(max_steps_in_episode=np.int32([2, 3, 5]))
    axes = (0, 0, None, params.replace(max_steps_in_episode=0, pool=None))
    ours, theirs = (
        jax.jit(jax.vmap(step, axes)) for step in (env.step, environment.Environment.step.__get__(env, Environment))
    )
    state, cut = jax.vmap(env.reset)(jax.random.split(KEY, 3))[1], []
    for keys in jax.random.split(KEY, (6, 3)):
        step = ours(keys, state, HALF, params)
        chex.assert_trees_all_close(step, theirs(keys, state, HALF, params), rtol=1e-5, atol=1e-6)
        chex.assert_trees_all_equal_shapes_and_dtypes(step[1], state)
        state, cut = step[1], [*cut, step[4]]
    assert np.sum(cut, axis=0).tolist() == [3, 2, 1]


def test_the_pool_is_neither_compiled_in_nor_copied_for_each_environment():
    env, params = tiny()
    keys = jax.random.split(KEY, 3)
    state = jax.eval_shape(jax.vmap(env.reset), keys)[1]
    larger = params.replace(pool=take(params.pool, np.arange(500) % 5))
    step = jax.jit(jax.vmap(env.step, (0, 0, None, None)))
    few, many = (step.lower(keys, state, HALF, chosen).as_text() for chosen in (params, larger))
    assert len(many) < 1.05 * len(few)
    assert "<500x26x" in many and not re.search(r"<3x(1x)?26x\d", many)  # 3 environments, 26 weeks


def test_gymnax_makes_built_in_networks_and_files():
    assert {"supply/tiny", "supply/small", "supply/full"} <= set(gymnax.registered_envs)
    path = data_folder() / "examples" / "corner-shop.json"
    pool = shockjax.stack([calm_scenario(shockjax.make(path).task)])
    env, params = gymnax.make("shockjax", env=path, action="quantities", observation="levels", flat=False, pool=pool)
    assert isinstance(env, environment.Environment) and isinstance(params, gymnax.EnvParams)
    action = env.action_space(params).sample(KEY)
    assert all(np.isfinite(part).all() for part in action.values()) and env.action_space(params).contains(action)
    obs, state, reward, *_ = env.step(KEY, env.reset(KEY)[1], action)
    assert env.observation_space(params).contains(obs) and env.state_space(params).contains(state)
    assert obs["week"] == 2 and reward < 0
    chex.assert_trees_all_close(env.observe(KEY, state, action, params), obs)


def test_gymnaxs_other_wrappers_work():
    env, params = tiny()
    walk = Environment(WalkEnv(Walk()), pool=2)
    for wrapped in (wrappers.GymnaxToGymWrapper(walk), wrappers.GymnaxToVectorGymWrapper(env, 3)):
        wrapped.reset(seed=1)
        obs, reward, *_ = wrapped.step(wrapped.action_space.sample())
        assert wrapped.observation_space.contains(np.asarray(obs)) and np.all(reward < 0)
    assert len(wrappers.LegacyStepAPIWrapper(walk).step(KEY, walk.reset(KEY)[1], 1)) == 5
    assert env.num_actions == 20 and env.observation_space(params).shape == obs.shape[1:]
    done = RolloutWrapper(env=env).batch_rollout(jax.random.split(KEY, 2), None)[4]
    assert done.sum(axis=1).tolist() == [1, 1]


class Target(NamedTuple):
    place: jax.Array
    overflow: jax.Array


class Walk:
    """A kernel of another domain: walk to a target, in strides of 0 to 2."""

    arithmetic, horizon = Arithmetic(), 9

    def start(self, scenario):
        return jnp.zeros((), np.float32)

    def advance(self, scenario, world, orders):
        return world + orders, {}

    def finished(self, scenario, world):
        return world >= scenario.place


def part(space, call):
    return lambda kernel: type("Part", (), {"space": space, "__call__": staticmethod(call)})()


class WalkEnv(Env):
    named_parts: ClassVar = {
        "action": {"stride": part(Box(0, 2, (), np.int32), lambda scenario, world, action: action)},
        "observation": {"left": part(Box(-2, 6, ()), lambda scenario, world: scenario.place - world)},
        "reward": {"time": part(None, lambda *step: jnp.float32(-1))},
        "rules": {"episode": lambda kernel: shockjax.Rules()},
    }

    def sample(self, key):
        return Target(jax.random.uniform(key, (), np.float32, 3, 4), jnp.array(False))


def test_another_domain_needs_no_code_of_its_own():
    env = Environment(WalkEnv(Walk()), pool=20)
    assert isinstance(env.action_space(), spaces.Discrete) and env.num_actions == 3
    for stride, (length, reached) in {2: (2, True), 0: (9, False)}.items():
        (_, state), endings = env.reset(KEY), []
        for key in jax.random.split(KEY, length):
            obs, state, _, terminated, truncated, _ = env.step(key, state, stride)
            endings.append((bool(terminated), bool(truncated)))
        assert endings == [(False, False)] * (length - 1) + [(reached, not reached)]
        assert state.time == 0 and 3 <= obs[0] <= 4


def test_transition_gradients_are_off_until_asked_for():
    env = Environment(WalkEnv(Walk()), pool=1)
    state = env.reset(KEY)[1]

    def slope(env):
        return jax.grad(lambda stride: env.step(KEY, state, stride)[0][0])(1.0)

    assert (slope(env), slope(env.with_transition_gradients())) == (0, -1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gymnax.make("supply/tiny", pool=0), "at least 1"),
        (lambda: gymnax.make("supply/tiny", seed="one"), "whole number"),
        (lambda: gymnax.make("supply/tiny", backend="numpy"), "JAX backend"),
        (lambda: gymnax.make("shockjax", env="supply/huge"), "neither a network file"),
        (lambda: Environment(made("tiny"), reward="scaled"), "takes no options"),
        (lambda: tiny()[0].reset(KEY, tiny()[1].replace(pool=made("tiny").episode(0))), "batch of scenarios"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(shockjax.InputError, match=message):
        call()
