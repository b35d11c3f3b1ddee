"""Many environments that step in one compiled call."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from shockjax.contract.lists import Lazy
from shockjax.core.files import PathLike
from shockjax.core.types import Array
from shockjax.gym.course import Course, OnCourse, chosen_episode, seeded
from shockjax.scoring.episode_sets import is_whole
from shockjax.supply.graph import require
from shockjax.supply.kernel import COSTS
from shockjax.supply.scenario import Scenario


def _for_all(info: dict[str, Any], count: int) -> dict[str, Any]:
    """Gymnasium's form: beside each entry, a mask of the environments that have it."""
    nested = {name: _for_all(value, count) for name, value in info.items() if name == "cost_components"}
    return info | nested | {f"_{name}": np.ones(count, bool) for name in info}


class ShockJaxVectorEnv(OnCourse, VectorEnv):
    """All episodes are equally long, so they end together, and the step after that resets them all."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 4, "autoreset_mode": AutoresetMode.NEXT_STEP}  # noqa: RUF012

    def __init__(
        self,
        num_envs: int = 1,
        task: PathLike = "tiny",
        render_mode: str | None = None,
        max_episode_steps: int | None = None,
        **options: Any,
    ) -> None:
        require(is_whole(num_envs, 1), f"num_envs is a whole number from 1, not {num_envs!r}")
        require(max_episode_steps is None or is_whole(max_episode_steps, 1), "max_episode_steps must be at least 1")
        self.set_course(Course(task, **options), render_mode)
        self.num_envs = num_envs = int(num_envs)
        self.max_episode_steps = max_episode_steps or math.inf
        self.single_observation_space = self.course.observation_space
        self.single_action_space = self.course.action_space
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._streams = np.random.default_rng().spawn(num_envs)

    def _each(self, given: Any, what: str) -> list[Any]:
        several = isinstance(given, Sequence | np.ndarray) and not isinstance(given, str | Scenario)
        require(not several or len(given) == self.num_envs, f"give one {what}, or {self.num_envs} of them")
        return list(given) if several else [given] * self.num_envs

    def _objects(self, of_member: Callable[[int], Any]) -> Array:
        return np.fromiter(map(of_member, range(self.num_envs)), object)

    def reset(
        self, *, seed: Any = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Array], dict[str, Any]]:
        """Member i plays what a single environment plays with `seed + i`. Seeds and episodes may also be lists."""
        require("reset_mask" not in (options or {}), "these environments reset together, so there is no reset_mask")
        if isinstance(seed, int | np.integer):
            super().reset(seed=int(seed))
            seed = range(seed, seed + self.num_envs)
        seeds, chosen = self._each(seed, "seed"), self._each(chosen_episode(options), "episode")
        self._streams = [old if new is None else seeded(new) for old, new in zip(self._streams, seeds, strict=True)]
        drawn = map(self.course.draw_number, self._streams)
        which = [number if own is None else own for number, own in zip(drawn, chosen, strict=True)]
        episode = self.game.start_batch([self.course.scenario(one) for one in which])
        self.course.begin(episode)
        info = {"static": self._objects(lambda _: Lazy(self.game.static)), "obs": self._objects(episode.lists)}
        info["policy_seed"] = np.full(self.num_envs, self.policy_seed)
        info |= {} if options and "scenario" in options else {"episode": np.array(which)}
        return episode.observation(), _for_all(info, self.num_envs)

    def step(self, actions: Any) -> tuple[dict[str, Array], Array, Array, Array, dict[str, Any]]:
        never = np.zeros(self.num_envs, bool)
        if hasattr(self.course, "episode") and (self.course.episode.done or self._cut_short):
            obs, info = self.reset()
            return obs, np.zeros(self.num_envs), never.copy(), never, info
        reward, info = self.course.step(actions)
        episode, info = self.course.episode, {name: value.copy() for name, value in info.items()}
        info |= {
            "cost_components": dict(zip(COSTS, self.course.costs().copy(), strict=True)),
            "obs": self._objects(episode.lists),
        }
        return (
            episode.observation(),
            reward,
            never | episode.done,
            never | self._cut_short,
            _for_all(info, self.num_envs),
        )

    @property
    def _cut_short(self) -> bool:
        return self.course.episode.week > self.max_episode_steps

    def render(self) -> tuple[Array, ...] | None:
        return tuple(self.pictures()) if self.render_mode else None
