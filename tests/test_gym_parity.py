"""The Gymnasium environment against shockbench-flow's, and its agents on ours."""

import numpy as np
import pytest

pytest.importorskip("shockbench_flow_gym", reason="needs the shockbench extra, on Python 3.12 or 3.13")

from shockbench_flow.dynamics.env import Env
from shockbench_flow.hosting.tasks import task_generator
from shockbench_flow.instance import load_instance
from shockbench_flow.policies.naive import NaiveFallback
from shockbench_flow_gym import wrappers as their_wrappers

import shockjax.gym
from shockjax.contract.game import Game
from shockjax.supply.episodes import episode
from shockjax.supply.information.regimes import REGIMES
from tests.baselines import costs_on_both, their_quantiles
from tests.helpers import NETWORKS, made
from tests.observations import check_episode, their_env, their_scenario

EPISODE = 1  # a dev episode of each network


def ours(name, *options, **more):
    return shockjax.gym.make_env(name, *options, backend="numpy", **more)


@pytest.mark.parametrize(
    ("name", "regime"),
    [
        *(("tiny", regime) for regime in REGIMES),
        ("small", "clairvoyant"),
        ("small", "coverage_0"),
        ("full", "standard"),
    ],
)
def test_every_observation_and_the_config_are_the_originals(name, regime):
    hidden = check_episode(ours(name, regime), name, regime, EPISODE, sparse=regime.startswith("coverage"))
    assert hidden or not (regime.startswith("blackout") or (name, regime) == ("small", "coverage_0"))


@pytest.mark.parametrize("name", NETWORKS)
def test_the_original_loads_our_instance_with_our_hash(name):
    static = ours(name).game.static()
    assert load_instance(static["instance"]).hash == static["instance_hash"]


@pytest.mark.parametrize(("policy", "spread"), [("naive", 1e-6), ("nd", 1e-6), ("human_ref", 1e-6), ("mpc_det", 1e-3)])
def test_its_baselines_cost_what_they_cost_there(policy, spread):
    here, there = costs_on_both(ours("tiny"), "tiny", policy, EPISODE)
    assert here == pytest.approx(there, rel=spread)


def test_dense_and_scaled_rewards_and_bounded_actions_are_the_originals():
    envs = [
        module.ScaleReward(module.CapacityFractionAction(env))
        for module, env in [
            (shockjax.gym.wrappers, ours("tiny", dense_reward=True)),
            (their_wrappers, their_env("tiny", "standard", EPISODE, dense_reward=True)),
        ]
    ]
    rewards = []
    for env in envs:
        env.reset(options={"episode": EPISODE})
        rewards.append([env.step(shares)[1] for shares in np.random.default_rng(0).normal(0.5, 0.5, (26, 20))])
    np.testing.assert_allclose(*rewards, rtol=1e-5)  # its scale for tiny is 8e-6 off its own dev figures


def test_with_the_originals_source_a_seed_gives_its_episode():
    number = their_env("tiny", "standard", EPISODE).reset(seed=4)[1]["episode"]
    assert ours("tiny", source="shockbench").reset(seed=4)[1]["episode"] == number


@pytest.mark.parametrize("regime", ["standard", "blackout_to_end", "coverage_0"])
def test_fallback_weeks_know_only_what_the_regime_shows(regime):
    number, task = 8, made("tiny").task
    played = Game(task, regime).start(episode(task, number))
    omega = their_scenario("tiny", number)
    theirs, cost = Env(NaiveFallback(omega.generator_id, their_quantiles("tiny"))), 0
    theirs.reset(task_generator("tiny")[0], regime, omega)
    while not played.done:
        played.step(None)
        cost -= theirs.step(None)[-1]["reward_cents"]
    assert played.cost_cents == pytest.approx(cost, rel=1e-7)
