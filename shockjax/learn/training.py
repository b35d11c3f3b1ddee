"""The supply network as a domain of the training loop."""

from typing import Any

import jax
import numpy as np

from shockjax.core.files import PathLike
from shockjax.core.rollout import Policy, rollout
from shockjax.core.types import Key, Tree
from shockjax.learn.policy import NeuralPolicy
from shockjax.learn.ppo import PPOConfig
from shockjax.learn.runs import save_policy
from shockjax.scoring.references import baseline
from shockjax.supply.env import SupplyEnv
from shockjax.supply.scenario import Scenario


def _cost(env: SupplyEnv, policy: Policy, scenarios: Scenario) -> float:
    """Whole dollars an episode."""
    return round(np.asarray(rollout(env, policy, scenarios).info["net_cost"], float).sum(axis=1).mean())


def _observation(state: Tree, obs: Tree, action: Tree, step: Tree) -> Tree:
    return obs


class SupplyDomain:
    """Trains on the task and in the regime of `env`, with the parts that the policy needs."""

    def __init__(self, env: SupplyEnv, config: PPOConfig) -> None:
        self.env = SupplyEnv(env.task, regime=env.regime, reward="scaled", **NeuralPolicy.parts)  # type: ignore[arg-type]
        self.config = config
        self.identity: dict[str, Any] = {"env": env.task.name, "task": env.task.digest, "regime": env.regime.name}
        self._naive_cost: float | None = None

    def _at_random(self, obs: Tree, key: Key) -> Tree:
        return self.env.action_space.sample(key)

    def first_policy(self, scenarios: Scenario, key: Key) -> NeuralPolicy:
        explored = rollout(self.env, self._at_random, scenarios, jax.random.fold_in(key, 0), _observation)
        seen = {name: np.concatenate(np.asarray(rows)) for name, rows in explored.kept.items()}
        return NeuralPolicy.create(key, seen, self.config.hidden, len(self.env.network.slots))

    def measure(self, policy: NeuralPolicy, scenarios: Scenario) -> dict[str, float]:
        if self._naive_cost is None:
            anchor = self.env.with_regime("prediction_free")  # as in a score, the naive rule ignores the regime
            self._naive_cost = _cost(anchor, baseline(anchor, "naive"), scenarios)
        return {"cost_usd": _cost(self.env, policy, scenarios), "naive_cost_usd": self._naive_cost}

    def save(self, folder: PathLike, policy: NeuralPolicy, steps: int) -> None:
        save_policy(folder, self.env, self.config, policy, steps)
