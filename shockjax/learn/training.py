"""The supply network as a domain of the training loop."""

from typing import Any

import jax
import numpy as np

from shockjax.core.errors import InputError
from shockjax.core.files import PathLike, digest
from shockjax.core.rollout import Policy, rollout
from shockjax.core.types import Key, Tree
from shockjax.learn.evolution import Evolution, EvolutionConfig
from shockjax.learn.gradient import Gradient, GradientConfig
from shockjax.learn.graph_policy import GraphPolicy
from shockjax.learn.loop import TrainingConfig
from shockjax.learn.policy import NeuralPolicy
from shockjax.learn.ppo import PPO, PPOConfig
from shockjax.learn.runs import SupplyPolicy, save_policy
from shockjax.learn.tails import MixedNetwork
from shockjax.scoring.references import baseline
from shockjax.supply.env import SupplyEnv
from shockjax.supply.graph_layout import graph_layout
from shockjax.supply.scenario import Scenario

METHODS: dict[str, tuple[Any, type[TrainingConfig]]] = {
    "ppo": (PPO, PPOConfig),
    "gradient": (Gradient, GradientConfig),
    "evolution": (Evolution, EvolutionConfig),
}


def _cost(env: SupplyEnv, policy: Policy, scenarios: Scenario) -> float:
    """Whole dollars an episode."""
    return round(np.asarray(rollout(env, policy, scenarios).info["net_cost"], float).sum(axis=1).mean())


def _observation(state: Tree, obs: Tree, action: Tree, step: Tree) -> Tree:
    return obs


class SupplyDomain:
    """Trains on the task and in the regime of `env`, with the parts that the policy needs.

    Training starts from the `earlier` policy, or else from a new one of the kind that the settings describe.
    """

    def __init__(self, env: SupplyEnv, config: TrainingConfig, earlier: SupplyPolicy | None = None) -> None:
        needed = {PPOConfig: NeuralPolicy, GradientConfig: GraphPolicy}.get(type(config))
        if not (kind := type(earlier) if earlier else needed):
            raise InputError("evolution strategies refine a trained policy: name its run with --from")
        if needed not in (None, kind):
            raise InputError("this method trains another kind of policy; only --method evolution refines both kinds")
        options = {"regime": env.regime, "reward": "scaled"} | kind.parts  # type: ignore[attr-defined]
        mix = getattr(config, "intensities", None)
        self.env = MixedNetwork(env.task, mix, **options) if mix else SupplyEnv(env.task, **options)
        self.config, self.earlier = config, earlier
        self.identity: dict[str, Any] = {"env": env.task.name, "task": env.task.digest, "regime": env.regime.name}
        if earlier:
            self.identity["from"] = digest(*map(np.asarray, jax.tree.leaves(earlier)))
        self._naive_cost: float | None = None

    def _at_random(self, obs: Tree, key: Key) -> Tree:
        return self.env.action_space.sample(key)

    def first_policy(self, scenarios: Scenario, key: Key) -> SupplyPolicy:
        if self.earlier:
            return self.earlier
        explored = rollout(self.env, self._at_random, scenarios, jax.random.fold_in(key, 0), _observation)
        seen = {name: np.concatenate(np.asarray(rows)) for name, rows in explored.kept.items()}
        if isinstance(self.config, PPOConfig):
            return NeuralPolicy.create(key, seen, self.config.hidden, len(self.env.network.slots))
        assert isinstance(self.config, GradientConfig)
        return GraphPolicy.create(key, seen, graph_layout(self.env.task), self.config.width, self.config.rounds)

    def measure(self, policy: SupplyPolicy, scenarios: Scenario) -> dict[str, float]:
        if self._naive_cost is None:
            anchor = self.env.with_regime("prediction_free")  # as in a score, the naive rule ignores the regime
            self._naive_cost = _cost(anchor, baseline(anchor, "naive"), scenarios)
        return {"cost_usd": _cost(self.env, policy, scenarios), "naive_cost_usd": self._naive_cost}

    def save(self, folder: PathLike, policy: SupplyPolicy, steps: int) -> None:
        save_policy(folder, self.env, self.config, policy, steps)
