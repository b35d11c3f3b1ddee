"""Wrappers for learners, under the names that shockbench-flow gives them."""

from collections.abc import Iterable
from typing import Any, SupportsFloat

import gymnasium
import numpy as np

from shockjax.contract.game import Game
from shockjax.core.types import Array
from shockjax.gym.course import checked_scale
from shockjax.supply.graph import require
from shockjax.supply.rewards import ScaledCost

SLIM_INFO_KEYS = ("episode", "policy_seed", "reward_cents", "salvage_cents", "dense_cents")


def _game(env: Any) -> Game:
    require(hasattr(env.unwrapped, "game"), f"this wrapper needs one of shockjax's environments, not {env.unwrapped}")
    return env.unwrapped.game


class _CapacityFractions:
    """The action is, for each slot, the share of its edge's nominal capacity to send. A masked slot sends nothing."""

    env: Any

    def _shares(self) -> gymnasium.spaces.Box:
        net = _game(self.env).task.network
        require(
            "action_mask" in getattr(self.env.observation_space, "spaces", ()),
            "this wrapper reads the action mask: put it inside any observation wrapper",
        )
        self.capacity = self._most = net.edges.capacity[net.routes.slot_edge.of]
        return gymnasium.spaces.Box(0, 1, self.capacity.shape, np.float32)

    def _noting_mask(self, result: Any) -> Any:
        self._most = self.capacity * result[0]["action_mask"]
        return result

    def action(self, action: Array) -> dict[str, Array]:
        require(np.size(action) == self._most.size, f"the action needs shares of shape {self._most.shape}")
        return {"flows": np.clip(np.reshape(action, self._most.shape), 0, 1) * self._most}

    def reset(self, **options: Any) -> Any:
        return self._noting_mask(self.env.reset(**options))

    def step(self, action: Array) -> Any:
        return self._noting_mask(self.env.step(self.action(action)))


class CapacityFractionAction(_CapacityFractions, gymnasium.Wrapper, gymnasium.utils.RecordConstructorArgs):
    def __init__(self, env: gymnasium.Env) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(self)
        gymnasium.Wrapper.__init__(self, env)
        self.action_space = self._shares()


class VectorCapacityFractionAction(_CapacityFractions, gymnasium.vector.VectorWrapper):
    def __init__(self, env: gymnasium.vector.VectorEnv) -> None:
        gymnasium.vector.VectorWrapper.__init__(self, env)
        self.single_action_space = self._shares()
        self.action_space = gymnasium.vector.utils.batch_space(self.single_action_space, env.num_envs)


class ScaleReward(gymnasium.RewardWrapper, gymnasium.utils.RecordConstructorArgs):
    """Rewards in units of `scale` dollars.

    By default that is the naive rule's mean week on the benchmark's dev split; on your own network, the unit of the
    `scaled` reward.
    """

    def __init__(self, env: gymnasium.Env, scale: float | None = None) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(self, scale=scale)
        super().__init__(env)
        game = _game(env)
        require(env.unwrapped.reward_scale == 1, "use reward_scale or ScaleReward, not both")  # type: ignore[attr-defined]
        dev = [
            row["J_naive_cents"]
            for task in game.task.benchmark.get("tasks", {}).values()
            for row in task.get("dev", ())
        ]
        usual = np.mean(dev) / 100 / game.layout.T if dev else 1 / ScaledCost(game.stepper.kernel).per_dollar
        self.scale = checked_scale(usual if scale is None else scale)

    def reward(self, reward: SupportsFloat) -> float:
        return float(reward) / self.scale


class SlimInfo(gymnasium.Wrapper, gymnasium.utils.RecordConstructorArgs):
    """Keeps only some keys of each info, for learners that copy it or send it between processes."""

    def __init__(self, env: gymnasium.Env, keys: Iterable[str] = SLIM_INFO_KEYS) -> None:
        self.keys = tuple(keys)
        gymnasium.utils.RecordConstructorArgs.__init__(self, keys=self.keys)
        super().__init__(env)

    def _slim(self, result: Any) -> Any:
        return *result[:-1], {key: value for key, value in result[-1].items() if key in self.keys}

    def reset(self, **options: Any) -> Any:
        return self._slim(self.env.reset(**options))

    def step(self, action: Any) -> Any:
        return self._slim(self.env.step(action))
