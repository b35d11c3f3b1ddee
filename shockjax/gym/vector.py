"""Many environments that step in one compiled call."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from shockjax.core.files import PathLike
from shockjax.core.types import Array
from shockjax.gym.course import Course, chosen_episode, seeded
from shockjax.supply.graph import require
from shockjax.supply.kernel import COSTS
from shockjax.supply.scenario import Scenario


def _for_all(info: dict[str, Any], count: int) -> dict[str, Any]:
    """Gymnasium's form: beside each entry, a mask of the environments that have it."""
    nested = {name: _for_all(value, count) for name, value in info.items() if name == "cost_components"}
    return info | nested | {f"_{name}": np.ones(count, bool) for name in info}


class ShockJaxVectorEnv(VectorEnv):
    """All episodes are equally long, so they end together, and the step after that resets them all."""

    metadata = {"render_modes": [], "autoreset_mode": AutoresetMode.NEXT_STEP}  # noqa: RUF012

    def __init__(self, num_envs: int = 1, task: PathLike = "tiny", **options: Any) -> None:
        require(isinstance(num_envs, int) and num_envs >= 1, f"num_envs must be at least 1, not {num_envs!r}")
        self.num_envs, self.course = num_envs, Course(task, **options)
        self.game, self.layout = self.course.game, self.course.game.layout
        self.single_observation_space = self.course.observation_space
        self.single_action_space = self.course.action_space
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._streams = np.random.default_rng().spawn(num_envs)

    def _each(self, given: Any, what: str) -> list[Any]:
        several = isinstance(given, Sequence | np.ndarray) and not isinstance(given, str | Scenario)
        require(not several or len(given) == self.num_envs, f"give one {what}, or {self.num_envs} of them")
        return list(given) if several else [given] * self.num_envs

    def _lists(self) -> Array:
        lists = np.empty(self.num_envs, object)
        for member in range(self.num_envs):
            lists[member] = self.course.episode.lists(member)
        return lists

    def reset(
        self, *, seed: Any = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Array], dict[str, Any]]:
        """Member i plays what a single environment plays with `seed + i`. Seeds and episodes may also be lists."""
        require("reset_mask" not in (options or {}), "these environments reset together, so there is no reset_mask")
        if isinstance(seed, int):
            super().reset(seed=seed)
            seed = range(seed, seed + self.num_envs)
        seeds, chosen = self._each(seed, "seed"), self._each(chosen_episode(options), "episode")
        self._streams = [old if new is None else seeded(new) for old, new in zip(self._streams, seeds, strict=True)]
        drawn = map(self.course.draw_number, self._streams)
        which = [number if own is None else own for number, own in zip(drawn, chosen, strict=True)]
        episode = self.game.start_batch([self.course.scenario(one) for one in which])
        info = self.course.begin(episode) | {"obs": self._lists()}
        info["policy_seed"] = np.full(self.num_envs, info["policy_seed"])
        info |= {} if options and "scenario" in options else {"episode": np.array(which)}
        return episode.observation(), _for_all(info, self.num_envs)

    def step(self, actions: Any) -> tuple[dict[str, Array], Array, Array, Array, dict[str, Any]]:
        never = np.zeros(self.num_envs, bool)
        if hasattr(self.course, "episode") and self.course.episode.done:
            obs, info = self.reset()
            return obs, np.zeros(self.num_envs), never.copy(), never, info
        reward, info = self.course.step(actions)
        info = {name: value.copy() for name, value in info.items()}
        info |= {"cost_components": dict(zip(COSTS, self.course.costs().copy(), strict=True)), "obs": self._lists()}
        episode = self.course.episode
        return episode.observation(), reward, never | episode.done, never, _for_all(info, self.num_envs)
