"""Training for the tail: the objective, the mix of intensities, and both on two devices."""

import json
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
from scipy import stats

import shockjax
from shockjax.core.devices import use_cores
from shockjax.core.env import Env
from shockjax.core.spaces import Box
from shockjax.lab.estimates import tail_mean
from shockjax.learn.evolution import Evolution, EvolutionConfig
from shockjax.learn.gradient import Gradient, GradientConfig
from shockjax.learn.journal import Journal
from shockjax.learn.policy import NeuralPolicy
from shockjax.learn.ppo import PPO, PPOConfig
from shockjax.learn.runs import load_run
from shockjax.learn.tails import MixedNetwork, MixedShops, TailConfig, tail_weights
from shockjax.learn.training import SupplyDomain
from shockjax.shop.generator import DynamicShops
from tests.helpers import DATA, made
from tests.test_cli import run as run


@pytest.mark.parametrize(("tail", "weight"), [(0.25, None), (0.3, 0.4), (1, None)])
def test_the_weighted_mean_is_the_objective(tail, weight):
    costs = np.random.default_rng(0).integers(0, 6, 12).astype(np.float32)  # with ties
    weights = tail_weights(TailConfig(tail=tail, tail_weight=weight), -costs)
    objective = (weight or 1) * tail_mean(costs, tail).value + (1 - (weight or 1)) * costs.mean()
    assert (weights * costs).mean() == pytest.approx(objective, rel=1e-6) and weights.mean() == pytest.approx(1)


class Insurance(Env):
    """One step. Cover costs 1 and pays 2 in a quarter of the scenarios: a loss on average, and a gain in the tail."""

    named_parts = {}  # noqa: RUF012
    action_space, observation_space = Box(0, 1, (1,)), shockjax.core.spaces.Dict({"x": Box(0, 1, (1,))})

    def __init__(self):
        self.arithmetic, self.horizon = made("tiny").arithmetic, 1

    def sample(self, key):
        raise NotImplementedError

    def reset(self, fire):
        return shockjax.core.middleware.State(None, 0, False, False), {"x": 0 * fire[None]}

    def step(self, fire, state, action):
        cover = action.clip(0, 1).sum()
        return shockjax.core.env.Step(*self.reset(fire), -cover - fire * (5 - 2 * cover), False, False, {})


def cover_learned(method, config):
    policy = NeuralPolicy.create(jax.random.key(0), {"x": np.zeros((2, 1), np.float32)}, (2,), 1)
    trainer, fires = method(Insurance(), config), np.float32([0, 0, 0, 0, 0, 1, 0, 1])

    def update(learner, key):
        return trainer.update(learner, fires, key)

    keys = jax.random.split(jax.random.key(1), trainer.updates)
    learner = jax.lax.scan(update, trainer.start(policy, jax.random.key(2)), keys)[0]
    return float(learner.policy({"x": np.zeros(1, np.float32)})[0])


def covers(**tail):
    ppo = PPOConfig(steps=64 * 20, scenarios=8, hidden=(2,), epochs=1, minibatches=2, learning_rate=0.05, **tail)
    evolution = EvolutionConfig(steps=16 * 20, scenarios=8, learning_rate=0.1, **tail)
    return [cover_learned(PPO, ppo), cover_learned(Evolution, evolution)]


@pytest.mark.slow
def test_only_training_for_the_tail_buys_insurance():
    assert max(covers()) < 0.3 and min(covers(tail=0.25)) > 0.7


@pytest.mark.slow
def test_two_devices_learn_what_one_does():
    command = [sys.executable, "-m", "tests.test_tails"]
    printed = subprocess.run(command, cwd=Path(__file__).parents[1], stdout=subprocess.PIPE, check=True, timeout=600)
    assert json.loads(printed.stdout) == pytest.approx(covers(tail=0.5, tail_weight=0.5), abs=1e-4)


@pytest.mark.slow
def test_the_gradient_of_the_tail_is_that_of_the_worst_scenario():
    env, policy = load_run(DATA / "policy-v2.npz")
    config = GradientConfig(scenarios=2, tail=0.5, restraint=0)
    method = Gradient(SupplyDomain(env, config, policy).env, config)
    slope = jax.jit(lambda *numbers: method._slope((policy, 0.0), *numbers))
    both, first, second = (slope(shockjax.stack([env.episode(n) for n in pair])) for pair in ((0, 1), (0, 0), (1, 1)))
    worst = min(first, second, key=lambda result: float(result[1]))
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-4 * abs(b).max()), both[0], worst[0])


def test_a_mix_of_shops_draws_each_intensity_equally_often():
    mix = MixedShops(DynamicShops(jobs=20, breakdown_rate=0.01), [0, 2])
    drawn = jax.jit(jax.vmap(mix.draw))(jax.random.split(jax.random.key(0), 200))
    calm = int((drawn.events.time[:, 0] == np.inf).sum())
    assert stats.binomtest(calm, 200).pvalue > 1e-3 and not drawn.overflow.any()


@pytest.mark.slow
def test_each_scenario_of_a_mixed_network_is_that_of_one_intensity():
    mixed, usual = MixedNetwork(made("tiny").task, [0.62, 0.79]), made("tiny")
    more = [float(mixed.sample(seed).harm / usual.sample(seed).harm) for seed in range(24)]
    assert min(more) > 1 - 1e-4 and 5 <= np.isclose(more, 1, rtol=1e-4).sum() <= 19


def test_a_checkpoint_from_before_these_settings_resumes(tmp_path):
    settings = {"env": "tiny"} | GradientConfig().model_dump(mode="json")
    older = {name: value for name, value in settings.items() if name not in ("tail", "tail_weight", "intensities")}
    row = {"seed": 0, "steps": 0, "seconds": 0, "cpu_seconds": 0, "training_return": None}
    (journal := Journal(tmp_path, older, [0])).record(3, {}, [row])
    journal.curve = []
    journal.close()
    assert Journal(tmp_path, settings, [0]).updates == 3
    with pytest.raises(shockjax.InputError, match=r"tail was None, not 0\.25"):
        Journal(tmp_path, settings | {"tail": 0.25}, [0])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("supply/tiny --tail 0", "tail"),
        ("supply/tiny --tail-weight 0.5", "needs a tail"),
        ("supply/tiny --method gradient --tail 0.05", "at least 20 scenarios"),
        ("supply/tiny --intensities 0.62,high", "intensities/1"),
        ("supply/tiny --intensities 0.62,2", "from 0 up to 1"),
        ("shop/classic --intensities 1,2", "no intensities to mix"),
    ],
)
def test_bad_options_are_refused_with_their_cause(run, line, message):
    assert message in run(f"train {line}", status=2)


if __name__ == "__main__":
    use_cores(2)
    print(json.dumps(covers(tail=0.5, tail_weight=0.5)))
