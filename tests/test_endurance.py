"""A million random steps in each domain, through one compiled function, with a fresh batch of scenarios each time."""

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import shockjax
from shockjax.core.rollout import play
from shockjax.core.trees import take
from shockjax.shop import check_schedule
from tests.helpers import made

pytestmark = pytest.mark.slow
STEPS, BATCH = 1_000_000, 64


def all_finite(tree):
    return jnp.array([jnp.isfinite(leaf).all() for leaf in jax.tree.leaves(tree)]).all()


def batches(env, policy, keep, scenarios_for):
    """Until the steps are played. Any compilation after the first batch is a failure."""
    episodes = chex.assert_max_traces(lambda scenario, key: play(env, policy, scenario, key, keep), 1)
    player, steps, number, compiled = jax.jit(jax.vmap(episodes)), 0, 0, []

    def note(event, seconds, **facts):
        compiled.extend([number] * event.endswith("backend_compile_duration"))

    jax.monitoring.register_event_duration_secs_listener(note)
    try:
        while steps < STEPS:
            scenarios = scenarios_for(number)
            played = jax.device_get(player(scenarios, jax.random.split(jax.random.key(number), BATCH)))
            assert (played.state.terminated | played.state.truncated).all()
            yield jax.device_get(scenarios), played
            steps, number = steps + played.played.sum(), number + 1
    finally:
        jax.monitoring.unregister_event_duration_listener(note)
    assert set(compiled) == {0}


def test_a_network_stays_finite_and_nothing_it_holds_is_negative():
    """Requests range from nothing to 10^30, with overrides, holds and invalid entries, at the highest intensity."""
    env, rng = made("small", intensity=0.97).with_parts(action="quantities"), np.random.default_rng(0)
    pool = shockjax.stack([env.episode(number, root=7) for number in range(4 * BATCH)])

    def policy(obs, key):
        def spoilt(values, key):
            factors = jnp.array([*[1.0] * 8, 0, 0, 0.01, 1e-30, 100, 1e24, -1, jnp.nan, jnp.inf])
            return values * jax.random.choice(key, factors, values.shape)

        keys = jax.random.split(key, 3)
        action = env.action_space.sample(keys[0])
        return action | {name: spoilt(action[name], keys[n]) for n, name in ((1, "flows"), (2, "override_qty"))}

    def keep(state, obs, action, step):
        least = jnp.array([leaf.min(initial=0) for leaf in env.kernel.holdings(step.state.world).values()]).min()
        return all_finite((step.state.world, step.obs, step.reward, step.info)), least

    for _, played in batches(env, policy, keep, lambda _: take(pool, rng.permutation(4 * BATCH)[:BATCH])):
        finite, least = played.kept
        assert finite.all() and least.min() >= 0
        assert played.info["invalid"].any() and played.info["served"].any()


def test_a_shop_stays_finite_and_every_schedule_is_feasible():
    """Most actions are legal, waits included, and one in twenty is any number. Every kind of event is frequent."""
    env = shockjax.make("shop/dynamic", generator={"jobs": 30}, intensity=4, action="job_and_machine", record=True)
    draw = jax.jit(jax.vmap(env.sample))

    def policy(obs, key):
        lots = jax.random.uniform(key, (env.action_space.n + 2,))
        legal = jnp.argmax(jnp.where(obs["action_mask"], lots[2:], -1))
        return jnp.where(lots[0] < 0.95, legal, (3 * lots[1] - 1) * env.action_space.n).astype(np.int32)

    def keep(state, obs, action, step):
        return all_finite((step.obs, step.reward, step.info))

    def fresh(number):
        return draw(jax.random.split(jax.random.key(STEPS + number), BATCH))

    for scenarios, played in batches(env, policy, keep, fresh):
        assert played.kept[played.played].all() and played.state.terminated.all() and played.info["illegal"].any()
        for member in range(BATCH):
            scenario = take(scenarios, member)
            assert check_schedule(scenario, env.schedule(scenario, take(played.state, member))) == []
