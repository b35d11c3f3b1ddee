"""Derivatives through whole episodes, softened rules, and the action that delivers fuel in whole weeks."""

from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.tree_util import Partial

import shockjax
from shockjax.core.files import data_folder
from shockjax.core.trees import take
from shockjax.learn.evolution import Evolution, EvolutionConfig
from shockjax.learn.gradient import Gradient, GradientConfig
from shockjax.learn.runs import load_run
from shockjax.learn.training import SupplyDomain
from shockjax.supply.scenario_files import calm_scenario
from shockjax.supply.softening import Softened
from tests.helpers import DATA, made, network_json, unusual, written

PULSES = {"action": "pulses", "observation": "graph", "backend": "numpy"}


def in_numpy(policy):
    """For a NumPy environment, which has nothing to compile."""
    compiled = jax.jit(lambda obs: policy(obs))
    return lambda obs: np.asarray(compiled(obs))


def planned(plan, obs):
    return plan[jnp.rint(obs["time"][0] * len(plan)).astype(int)]


def total_cost(env, plan, scenario):
    return -shockjax.rollout(env, Partial(planned, plan), scenario).reward.sum()


@cache
def slope_on_tiny():
    return jax.jit(jax.grad(Partial(total_cost, made("tiny"))))


@pytest.mark.parametrize("episode", [0, 5])
def test_gradients_match_finite_differences_of_the_exact_cost(episode):
    exact, rng = made("tiny", exact=True, backend="numpy"), np.random.default_rng(episode)
    plan = rng.uniform(0.2, 0.8, (26, 20)).astype(np.float32)
    slope, scenario = slope_on_tiny()(plan, made("tiny").episode(episode)), exact.episode(episode)

    def cost(plan):
        weeks = iter(plan)
        return -shockjax.rollout(exact, lambda obs: next(weeks), scenario).returns

    for direction in rng.normal(size=(4, 26, 20)):
        difference = (cost(plan + 1e-5 * direction) - cost(plan - 1e-5 * direction)) / 2e-5
        assert difference == pytest.approx(np.vdot(slope, direction), abs=5e-3 * float(np.linalg.norm(slope)))


def test_an_unused_lane_has_the_derivative_of_sending_a_little_through_its_empty_queues():
    exact, plan = made("tiny", exact=True, backend="numpy"), np.full((26, 20), 0.5, np.float32)
    lanes = exact.network.routes.path[:, 1] >= 0
    plan[:, lanes] = 0
    slope, little = slope_on_tiny()(plan, made("tiny").episode(0)), 1e-5 * lanes

    def cost(plan):
        weeks = iter(plan)
        return -shockjax.rollout(exact, lambda obs: next(weeks), exact.episode(0)).returns

    assert cost(plan + little) - cost(plan) == pytest.approx(float((slope * little).sum()), rel=0.05)


@pytest.mark.parametrize("share", [0, 1e-30, 1e-12, 1e-6, 0.999, 1])
def test_gradients_stay_finite_and_moderate_when_stocks_run_empty(share):
    scenario = made("tiny").episode(5)
    usual = abs(slope_on_tiny()(np.full((26, 20), 0.5, np.float32), scenario)).max()
    assert 0 < abs(slope_on_tiny()(np.full((26, 20), share, np.float32), scenario)).max() < 100 * usual


def week_with_fuel(env, share):
    """The first week on small, with full fabs, and this share of a week's crude at Japan's grid."""
    net, scenario = env.network, env.episode(0)
    state, _ = env.reset(scenario)
    stock = net.stocks.storage.astype(np.float32)
    stock[net.stocks.index["grid_jp", "crude"]] = 900 * share
    step = env.step(scenario, state._replace(world=state.world._replace(stock=stock)), np.zeros(108, np.float32))
    fab = net.lines.fab_names.index("fab_jp_memory_1")
    started = step.state.world.batches[net.lines.belt.first[fab] + net.lines.belt.leads[fab] - 1]
    return started / net.lines.fab_capacity[fab], step.info["shed"][net.grids.names.index("grid_jp")]


def test_softening_lets_fabs_run_on_part_of_the_fuel_at_base_loads_expense():
    true = made("small", backend="numpy")
    none, full = (true.with_parts(rules=Softened(softness=softness)) for softness in (0.0, 1.0))
    for share in (0, 0.5, 0.9, 1):
        np.testing.assert_allclose(week_with_fuel(none, share), week_with_fuel(true, share), atol=0.01)
    # The fab draws 181.3 of the grid's 18,000, and half the crude is 450.
    np.testing.assert_allclose(week_with_fuel(true, 0.5), (0, 450 - 181.3), rtol=1e-3)
    running = 1 - 450 / (900 + 181.3)
    np.testing.assert_allclose(week_with_fuel(full, 0.5), (running, 450 - 181.3 * (1 - running)), rtol=1e-3)


def test_no_score_plays_softened_rules():
    with pytest.raises(shockjax.InputError, match="softened rules are for training"):
        shockjax.score(made("tiny", backend="numpy").with_parts(rules=Softened(softness=0.1)), "max")


def test_a_gate_holds_fuel_back_or_delivers_a_whole_week():
    env = made("small", **PULSES)
    net, scenario, layout = env.network, env.episode(0), env.action.layout
    world, terminal = env.reset(scenario)[0].world, net.stocks.index["term_jp", "crude"]
    (slot,) = np.flatnonzero(layout.origin.of == terminal)
    world.stock[net.stocks.index["grid_jp", "crude"]], world.transit[:] = 100, 0

    def delivered(gate, share, at_terminal=2000):
        world.stock[terminal] = at_terminal
        action = np.where(np.arange(*env.action_space.shape) < len(net.slots), share, gate)
        return env.action(scenario, world, action).flows[slot]

    assert delivered(gate=0, share=1) == 0
    assert delivered(gate=1, share=0) == pytest.approx(1.01 * 900 - 100, rel=1e-4)
    assert delivered(gate=1, share=1) == pytest.approx(2000) and delivered(gate=1, share=0, at_terminal=300) == 300
    assert delivered(gate=0, share=0, at_terminal=net.stocks.storage[terminal] + 50) == pytest.approx(50, rel=1e-4)
    assert np.isnan(delivered(gate=np.inf, share=0))


def test_the_dearest_good_takes_a_shared_edge_first():
    env = made("small", **PULSES)
    scenario, layout = env.episode(0), env.action.layout
    cheap = np.flatnonzero(layout.gives_way)[-1]
    (dear,) = set(np.flatnonzero(layout.edge.of == layout.edge.of[cheap])) - {cheap}
    world = env.reset(scenario)[0].world._replace(stock=env.network.stocks.storage.astype(np.float32))
    action = np.zeros(env.action_space.shape)
    action[[dear, cheap]] = 0.75, 1
    flows = env.action(scenario, world, action).flows[[dear, cheap]]
    np.testing.assert_allclose(flows / scenario.outlook.capacity[0, layout.edge.of[dear]], [0.75, 0.25], rtol=1e-5)


def test_a_graph_policy_plays_networks_unlike_the_built_in_ones(tmp_path):
    generator = made("tiny", **PULSES).task.settings.model_dump(mode="json")
    odd = shockjax.make(
        written(tmp_path, unusual(network_json("tiny"), "industrial_first")), generator=generator, **PULSES
    )
    for env in (odd, shockjax.make(data_folder() / "examples" / "corner-shop.json", **PULSES)):
        policy, scenario = load_run(DATA / "policy-v2.npz", env)[1], env.adopt(calm_scenario(env.task))
        played = shockjax.rollout(env, in_numpy(policy), scenario, keep=lambda *step: step[1])
        assert env.observation_space.contains(take(played.kept, 5)) and played.kept["whole_week"].all()
        assert played.info["served"].any() and not played.info["invalid"].any()


def test_the_shipped_policy_gets_its_published_score():
    env = made("tiny", **PULSES)
    policy = load_run(DATA.parents[1] / "agents" / "gradient-tiny", env)[1]
    assert shockjax.score(env, in_numpy(policy)).score == pytest.approx(0.950, abs=2e-3)


@pytest.mark.parametrize(
    ("method", "config"),
    [
        (Gradient, GradientConfig(steps=4 * 26 * 30, scenarios=4, learning_rate=0.02)),
        (Evolution, EvolutionConfig(steps=16 * 26 * 100, scenarios=8, noise=0.05, learning_rate=0.02)),
    ],
)
def test_each_method_lowers_the_true_cost_of_a_policy_on_other_episodes(method, config):
    env, first = load_run(DATA / "policy-v2.npz")
    plain, trainer = made("tiny", backend="numpy", **first.parts), method(SupplyDomain(env, config, first).env, config)
    seen, unseen = (
        shockjax.stack([made("tiny").episode(n) for n in numbers])
        for numbers in (range(12, 12 + config.scenarios), (20, 21))
    )
    learner = trainer.start(first, None)
    update = jax.jit(trainer.update)
    for number in range(trainer.updates):
        learner, _ = update(learner, seen, jax.random.key(number))
    before, after = (-shockjax.rollout(plain, in_numpy(one), unseen).returns.sum() for one in (first, learner.policy))
    assert after < 0.97 * before
