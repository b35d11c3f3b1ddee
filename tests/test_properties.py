"""What holds for any orders: mass is conserved, nothing is negative, and the future stays hidden."""

import tempfile
from functools import cache
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import shockjax
from shockjax.core.trees import leaves
from shockjax.supply import events as ev
from shockjax.supply.scenario import build_scenario
from tests.helpers import borrowed, made, network_json, random_orders, steps, unusual, written

seeds = st.integers(0, 2**32 - 1)


@cache
def unusual_env(name, exact):
    with tempfile.TemporaryDirectory() as folder:
        path = written(Path(folder), unusual(network_json(name), "proportional"))
        return shockjax.make(path, action="quantities", exact=exact, backend="numpy")


def mass(world):
    """Every line turns one unit into one unit, so all goods add up."""
    return sum(np.sum(part, dtype=float) for part in (world.stock, world.transit, world.batches, world.book.queued))


def fuel(env, world):
    net, held = env.network, env.kernel.holdings(world)
    places = {"stock": net.stocks.names, "in_transit": net.routes.names, "queued": net.queues.names}
    return sum(
        float(q)
        for part, names in places.items()
        for name, q in zip(names, held[part], strict=True)
        if name[1] == "lng"
    )


@given(st.sampled_from(["tiny", "small"]), st.booleans(), st.integers(0, 31), seeds)
def test_mass_is_conserved_and_nothing_is_negative(name, exact, episode, seed):
    env = unusual_env(name, exact)
    scenario = env.adopt(borrowed(made(name, exact=True, backend="numpy").episode(episode), env))
    stocks, before = env.network.stocks, env.reset(scenario)[0].world
    is_lng = np.array([good == "lng" for _, good in stocks.names])
    for step in steps(env, scenario, random_orders(env, np.random.default_rng(seed), wild=True)):
        after, info, close = step.state.world, step.info, {"rel": 0, "abs": 1e-4} if exact else {"rel": 2e-6}
        left = sum(np.sum(info[way], dtype=float) for way in ("burnt", "scrapped", "served", "disposed"))
        assert mass(after) + left == pytest.approx(mass(before) + info["lifted"].sum(dtype=float), **close)
        spent = info["burnt"] @ is_lng[stocks.fuel] + info["disposed"] @ is_lng
        assert fuel(env, after) + spent == pytest.approx(
            fuel(env, before) + info["lifted"] @ is_lng[stocks.supply], **close
        )
        assert all((part >= 0).all() for part in leaves(after)) and np.isfinite(step.reward)
        assert env.observation_space.contains(step.obs)
        before = after


PARTS = [("compact", "shares"), ("levels", "shares"), ("graph", "pulses")]


def rebuilt(env, scenario, events, demand):
    task = env.task
    return build_scenario(env.arithmetic, task.atlas, task.settings.effects, events, demand, scenario.start_stock)


@given(st.sampled_from(["tiny", "small", "full"]), st.sampled_from(PARTS), st.integers(0, 25), seeds)
def test_events_that_have_not_started_change_no_observation_or_translated_action(name, parts, week, seed):
    env, rng = made(name, observation=parts[0], action=parts[1], backend="numpy"), np.random.default_rng(seed)
    one, donor = env.episode(rng.integers(32)), ev.padded(made(name, backend="numpy").episode(1).events, 256)
    past = ev.padded(one.events._replace(type=np.where(one.events.onset <= week, one.events.type, ev.NONE)), 256)
    # Another episode's events all strike inside the coming week, and demand changes from then on.
    sudden = donor._replace(onset=(week + rng.uniform(0.01, 0.9, 256)).astype(np.float32))
    stormy = ev.Events(*map(np.concatenate, zip(past, sudden, strict=True)))
    stormy = ev.Events(*(column[np.argsort(stormy.type == ev.NONE, kind="stable")] for column in stormy))
    demand = one.conditions.demand
    futures = [
        rebuilt(env, one, ev.padded(past, 512), demand),
        rebuilt(env, one, stormy, np.where(np.arange(env.horizon)[:, None] < week, demand, 2 * demand)),
    ]
    actions, seen = rng.random((week + 1, *env.action_space.shape), np.float32), []
    for scenario in futures:
        state, obs = env.reset(scenario)
        for action in actions[:-1]:
            state, obs, *_ = env.step(scenario, state, action)
        seen.append([leaf.tobytes() for leaf in leaves((obs, env.action(scenario, state.world, actions[-1])))])
    assert seen[0] == seen[1]
    assert futures[0].harm < futures[1].harm


def test_derivatives_are_finite_and_conserve_mass_at_empty_stocks_and_queues():
    env = made("tiny", action="quantities")
    scenario = env.episode(0)
    state, _ = env.reset(scenario)
    empty = state._replace(world=jax.tree.map(jnp.zeros_like, state.world))

    def total_mass(flows, overrides):
        step = env.step(scenario, empty, {"flows": flows, "override_qty": overrides, "release_mode": np.ones(1, int)})
        world = step.state.world
        return world.stock.sum() + world.transit.sum() + world.book.queued.sum() + 0 * step.reward

    slope = jax.jit(jax.grad(total_mass, (0, 1)))
    for request in (0.0, 5.0, 1e30):
        assert not any(np.any(part) for part in slope(jnp.full(20, request), jnp.full(4, request)))
