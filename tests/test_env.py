"""The environment's interface, and the faults that users of other suites have met."""

import os
import subprocess
import sys

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import shockjax
from shockjax.contract.feeds import episode_feeds
from shockjax.core.spaces import Box
from shockjax.core.trees import leaves, take
from shockjax.supply.information.regimes import REGIMES
from shockjax.supply.scenario import build_scenario
from tests.helpers import NETWORKS, made

HALF = np.full(20, 0.5, np.float32)


def run_python(code, **variables):
    done = subprocess.run([sys.executable, "-c", code], env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_sampled_scenarios_reset_and_step_with_one_trace():
    env = made("tiny")
    scenario, step = env.sample(jax.random.key(0)), jax.jit(chex.assert_max_traces(env.step, 1))
    chex.assert_trees_all_equal(scenario, env.sample(0))
    chex.assert_trees_all_equal_shapes_and_dtypes(scenario, env.episode(0))
    state, obs = env.reset(scenario)
    for key in jax.random.split(jax.random.key(1), 3):
        assert env.observation_space.contains(obs)
        state, obs, reward, *_ = step(scenario, state, env.action_space.sample(key))
        assert reward < 0


def test_a_drawn_scenario_serves_every_regime_before_and_after_it_is_saved(tmp_path):
    env = made("tiny")
    drawn = env.sample(11)
    env.save(tmp_path / "drawn.npz", drawn)
    chex.assert_trees_all_equal(env.with_regime("blackout_3w").load(tmp_path / "drawn.npz"), drawn, strict=True)
    plain = made("tiny", backend="numpy")
    scenario, information = plain.load(tmp_path / "drawn.npz"), drawn.information
    parts = (
        env.task.atlas,
        env.task.settings.effects,
        scenario.events,
        scenario.conditions.demand,
        scenario.start_stock,
    )
    rebuilt = build_scenario(plain.arithmetic, *parts, False, information)
    chex.assert_trees_all_equal(rebuilt.bulletins, drawn.bulletins)
    assert drawn.bulletins.public.tariff_in.any() and information.threads.decoy.any()
    for regime in REGIMES:
        other = plain.with_regime(regime)
        assert other.regime.name == other.exactly().regime.name == regime
        assert other.observation_space.contains(other.reset(scenario)[1])
        assert episode_feeds(env.task, drawn, regime).forecast.shape == (26, 1, 8)


@pytest.mark.parametrize("observation", ["compact", "levels"])
def test_dtypes_stay_the_same_under_x64(observation):
    env, key = made("tiny", observation=observation, regime="clairvoyant"), jax.random.key(0)

    def episode_start(key):
        scenario = env.sample(key)
        state, obs = env.reset(scenario)
        return scenario, (state, obs), env.step(scenario, state, env.action_space.sample(key))

    usual = jax.eval_shape(episode_start, key)
    with jax.enable_x64(True):
        wide = jax.eval_shape(lambda key: episode_start(key), key)
    chex.assert_trees_all_equal_shapes_and_dtypes(usual, wide)
    chex.assert_trees_all_equal_shapes_and_dtypes(wide[1], tuple(wide[2][:2]))
    assert not any(leaf.weak_type for leaf in jax.tree.leaves(usual))


def test_the_observation_has_one_layout_and_no_dead_entries():
    assert len({tuple(made(name, backend="numpy").observation_space) for name in NETWORKS}) == 1
    env, rng = made("tiny", backend="numpy"), np.random.default_rng(0)
    scenarios = shockjax.stack([made("tiny").episode(number) for number in range(32)])
    seen = shockjax.rollout(env, lambda obs: rng.random(20, np.float32), scenarios, keep=lambda *step: step[1]).kept
    seen["path_capacity"] += ~scenarios.outlook.path_allowed.any(axis=(0, 1))  # one slot is banned for good
    assert all(field.any(axis=(0, 1)).all() for field in seen.values())


@pytest.mark.parametrize(
    ("rules", "length", "flags"), [(None, 26, (True, False)), (shockjax.Rules(5), 5, (False, True))]
)
def test_termination_and_truncation_differ_and_both_absorb(rules, length, flags):
    env = made("tiny", backend="numpy", rules=rules)
    scenario = env.episode(0)
    played = shockjax.rollout(env, lambda obs: HALF, scenario)
    assert played.played.sum() == np.count_nonzero(played.reward) == length
    assert np.count_nonzero(played.info["salvage"]) == flags[0]
    after = env.step(scenario, played.state, HALF)
    assert (after.terminated, after.truncated, after.reward) == (*flags, 0)
    chex.assert_trees_all_equal(after.state, played.state)


def test_auto_reset_keeps_the_final_observation_and_moves_through_the_pool():
    env = made("tiny", rules=shockjax.Rules(2))
    auto, pool = shockjax.AutoReset(env), env.arithmetic.put(shockjax.stack([env.episode(n) for n in range(4)]))
    state, _ = jax.vmap(auto.reset, (None, 0))(pool, jax.random.split(jax.random.key(0), 2))
    step, visited = jax.vmap(auto.step, (None, 0, None)), set()
    for _ in range(12):
        state, obs, _, _, truncated, _ = step(pool, state, HALF)
        assert not truncated.any() and obs["time"].all()
        state, obs, _, _, truncated, info = step(pool, state, HALF)
        assert truncated.all() and not obs["time"].any()
        np.testing.assert_allclose(info["final_obs"]["time"], 2 / 26, rtol=1e-6)
        visited.add(int(state.episode[0]))
    assert visited == {0, 1, 2, 3}


def test_parts_may_be_classes_or_objects():
    class StockOnly:
        def __init__(self, kernel):
            self.space = Box(0, np.inf, (len(kernel.network.stocks.names),))

        def __call__(self, scenario, world):
            return world.stock

    class Fortnights(shockjax.Rules):
        def advance(self, kernel, scenario, world, orders):
            return kernel.advance(scenario, kernel.advance(scenario, world, orders)[0], orders)

    def weeks_passed(scenario, before, after, info):
        return np.float32(after.week - before.week)

    env = shockjax.make("supply/tiny", observation=StockOnly, reward=weeks_passed, rules=Fortnights(), backend="numpy")
    played = shockjax.rollout(env, lambda obs: HALF * env.observation_space.contains(obs), env.episode(0))
    assert (played.played.sum(), played.returns) == (13, 26) and played.info["sent"].any()


def test_invalid_requests_are_dropped_and_counted_and_huge_ones_are_not():
    env = made("tiny", action="quantities")
    scenario = env.episode(0)
    state, obs = env.with_parts(observation="levels").reset(scenario)
    slots = np.flatnonzero(obs["slot_allowed"])[:4]
    bad, good = np.zeros(20), np.zeros(20)
    bad[slots], good[slots[3]] = [-1, np.nan, np.inf, 1e300], 1e9
    dropped, clean = (env.step(scenario, state, {"flows": flows}) for flows in (bad, good))
    assert (dropped.info["invalid"], clean.info["invalid"]) == (3, 0) and clean.info["sent"].any()
    chex.assert_trees_all_close(dropped.state, clean.state)


def test_rollout_takes_keys_and_weights_that_change():
    env = made("tiny")
    scenarios = shockjax.stack([env.episode(0)] * 2)

    def noisy(level, obs, key):
        return level * jax.random.uniform(key, (20,))

    low, high = (
        shockjax.rollout(env, jax.tree_util.Partial(noisy, jnp.float32(level)), scenarios, jax.random.key(0)).returns
        for level in (0.1, 1.0)
    )
    assert low[0] != low[1] and (high > low).all()


def test_rollout_spreads_an_uneven_batch_over_devices():
    code = """
import jax, shockjax
env, plain = (shockjax.make("supply/tiny", exact=True, backend=backend) for backend in ("jax", "numpy"))
batch = shockjax.stack([env.episode(number) for number in range(3)])
spread, alone = (shockjax.rollout(e, shockjax.baseline(e, "max"), batch).info["reward_cents"] for e in (env, plain))
print(jax.local_device_count(), spread.tolist() == alone.tolist())
"""
    assert run_python(code, JAX_NUM_CPU_DEVICES="2", JAX_PLATFORMS="cpu") == "2 True"


def test_the_numpy_backend_scores_without_jax():
    code = "import sys; sys.modules['jax'] = None; import shockjax\n"
    code += "print(round(shockjax.score(shockjax.make('supply/tiny', backend='numpy'), 'max').score, 3))"
    assert run_python(code) == "0.756"


def test_spaces_mind_shape_dtype_and_infinity():
    box = Box(0, np.inf, (3,))
    assert box.contains(box.sample(jax.random.key(0)))
    for wrong in (
        np.ones(2, np.float32),
        np.ones(3),
        np.full(3, np.inf, np.float32),
        -np.ones(3, np.float32),
        [1, 1, 1],
    ):
        assert not box.contains(wrong)
    for options in ({}, {"exact": True, "backend": "numpy"}):
        space = made("tiny", action="quantities", **options).action_space
        sample = space.sample(jax.random.key(0))
        assert space.contains(sample) and not space.contains({"flows": sample["flows"]})
        assert all(np.isfinite(leaf).all() for leaf in leaves(sample))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"action": "flows"}, "unknown action 'flows': choose from shares, quantities"),
        ({"backend": "torch"}, "unknown backend"),
        ({"regime": "oracle"}, "unknown information regime"),
        ({"intensity": 0.7}, "0.62, 0.79, 0.95, 0.97, not for 0.7"),
        ({"intensity": 62}, "from 0 up to 1"),
        ({"generator": {"cascade": {"spilover": 1}}}, "cascade/spilover"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(shockjax.InputError, match=message):
        shockjax.make("supply/small", **options)


def test_a_misshapen_action_or_scenario_is_named():
    env = made("tiny")
    batch = shockjax.stack([env.episode(0)])
    scenario = take(batch, 0)
    state, _ = env.reset(scenario)
    for call, message in [
        (lambda: env.step(scenario, state, HALF[:3]), r"shape \(20,\), not \(3,\)"),
        (lambda: made("tiny", action="quantities").step(scenario, state, {"flow": HALF}), "'flows' alone"),
        (lambda: env.reset(batch), "jax.vmap"),
        (lambda: made("small").reset(scenario), "another network"),
        (lambda: env.episode(3, source="shockjax"), "shockbench-flow's episodes"),
    ]:
        with pytest.raises(shockjax.InputError, match=message):
            call()
