"""Train a policy on fresh scenarios, and follow its cost on validation scenarios."""

import time
from collections.abc import Iterator
from typing import NamedTuple

import jax
import numpy as np

from shockjax.core.rollout import Policy, rollout
from shockjax.learn.policy import NeuralPolicy
from shockjax.learn.ppo import PPO, PPOConfig
from shockjax.scoring.references import baseline
from shockjax.supply.env import SupplyEnv
from shockjax.supply.episodes import TRAINING_ROOT, VALIDATION_ROOT, episode_keys
from shockjax.supply.scenario import Scenario

CURVE_POINTS = 50


class Checkpoint(NamedTuple):
    policy: NeuralPolicy
    steps: int
    total_steps: int
    seconds: float
    cost: float  # dollars an episode, on the validation scenarios
    naive_cost: float


def train(env: SupplyEnv, config: PPOConfig | None = None) -> Iterator[Checkpoint]:
    """Run PPO. Yields the untrained policy first, the final one last, and about fifty in between."""
    began, config = time.perf_counter(), config or PPOConfig()
    env = SupplyEnv(env.task, regime=env.regime, reward="scaled", **NeuralPolicy.parts)  # type: ignore[arg-type]
    ppo, draw = PPO(env, config), jax.jit(jax.vmap(env.sample))

    def scenarios(root: int, first: int) -> Scenario:
        batch = draw(episode_keys(root, range(first, first + config.scenarios)))
        env.check(batch)
        return batch

    def cost(env: SupplyEnv, policy: Policy) -> float:
        return float(np.asarray(rollout(env, policy, validation).info["net_cost"], float).sum(axis=1).mean())

    validation, first = scenarios(VALIDATION_ROOT, 0), config.seed << 32
    actor_key, critic_key, key = jax.random.split(jax.random.key(config.seed), 3)
    explored = rollout(
        env,
        lambda obs, key: env.action_space.sample(key),
        scenarios(TRAINING_ROOT, first),
        key,
        lambda state, obs, action, step: obs,
    )
    seen = {name: np.concatenate(np.asarray(rows)) for name, rows in explored.kept.items()}
    learner = ppo.start(NeuralPolicy.create(actor_key, seen, config.hidden, len(env.network.slots)), critic_key)
    anchor = env.with_regime("prediction_free")  # as in a score, the naive rule is the same in every regime
    naive_cost, total = cost(anchor, baseline(anchor, "naive")), ppo.updates * ppo.steps_per_update

    for update in range(ppo.updates + 1):
        if update:
            batch = scenarios(TRAINING_ROOT, first + update * config.scenarios)
            learner, _ = ppo.update(learner, batch, jax.random.fold_in(key, update))
        if update % max(ppo.updates // CURVE_POINTS, 1) == 0 or update == ppo.updates:
            spent = cost(env, learner.policy)
            seconds = time.perf_counter() - began
            yield Checkpoint(learner.policy, update * ppo.steps_per_update, total, seconds, spent, naive_cost)
