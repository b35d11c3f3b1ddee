"""Many environments that step in one compiled call."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from shockjax.contract.lists import Lazy
from shockjax.core.files import PathLike
from shockjax.core.types import Array, Bool
from shockjax.gym.course import METADATA, Course, OnCourse, chosen_episode, seeded
from shockjax.scoring.episode_sets import is_whole
from shockjax.supply.graph import require
from shockjax.supply.kernel import COSTS


def masked(info: dict[str, Any], members: Bool[Array, " members"]) -> dict[str, Any]:
    """Gymnasium's form: beside each entry, a mask of the environments that have it. The others have zeros."""

    def entry(value: Any) -> Any:
        if isinstance(value, dict):
            return masked(value, members)
        return value if everyone or value.dtype == object else np.where(members, value.T, np.zeros((), value.dtype)).T

    everyone, names = members.all(), info if members.any() else ()
    return {name: entry(info[name]) for name in names} | {f"_{name}": members.copy() for name in names}


class Batched(VectorEnv):
    """What the vector environments of both domains share."""

    def set_members(self, num_envs: int, max_episode_steps: int | None, single: Any) -> None:
        require(is_whole(num_envs, 1), f"num_envs is a whole number from 1, not {num_envs!r}")
        require(max_episode_steps is None or is_whole(max_episode_steps, 1), "max_episode_steps must be at least 1")
        self.num_envs = num_envs = int(num_envs)
        self.max_episode_steps = max_episode_steps or math.inf
        self.single_observation_space, self.single_action_space = single.observation_space, single.action_space
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._streams = np.random.default_rng().spawn(num_envs)

    def _each(self, given: Any, what: str) -> list[Any]:
        several = isinstance(given, Sequence | np.ndarray) and not (isinstance(given, str) or hasattr(given, "_fields"))
        require(not several or len(given) == self.num_envs, f"give one {what}, or {self.num_envs} of them")
        return list(given) if several else [given] * self.num_envs

    def _seeds(self, seed: Any) -> list[int | None]:
        if isinstance(seed, int | np.integer):
            super().reset(seed=int(seed))
            seed = range(seed, seed + self.num_envs)
        return self._each(seed, "seed")

    def _objects(self, of_member: Callable[[int], Any]) -> Array:
        return np.fromiter(map(of_member, range(self.num_envs)), object)


class ShockJaxVectorEnv(OnCourse, Batched):
    """All episodes are equally long, so they end together, and the step after that resets them all."""

    metadata = METADATA | {"autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(
        self,
        num_envs: int = 1,
        task: PathLike = "tiny",
        render_mode: str | None = None,
        max_episode_steps: int | None = None,
        **options: Any,
    ) -> None:
        self.set_course(Course(task, **options), render_mode)
        self.set_members(num_envs, max_episode_steps, self.course)

    def reset(
        self, *, seed: Any = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Array], dict[str, Any]]:
        """Member i plays what a single environment plays with `seed + i`. Seeds and episodes may also be lists."""
        require("reset_mask" not in (options or {}), "these environments reset together, so there is no reset_mask")
        seeds, chosen = self._seeds(seed), self._each(chosen_episode(options), "episode")
        self._streams = [old if new is None else seeded(new) for old, new in zip(self._streams, seeds, strict=True)]
        drawn = map(self.course.draw_number, self._streams)
        which = [number if own is None else own for number, own in zip(drawn, chosen, strict=True)]
        episode = self.game.start_batch([self.course.scenario(one) for one in which])
        self.course.begin(episode)
        info = {"static": self._objects(lambda _: Lazy(self.game.static)), "obs": self._objects(episode.lists)}
        info["policy_seed"] = np.full(self.num_envs, self.policy_seed)
        info |= {} if options and "scenario" in options else {"episode": np.array(which)}
        return episode.observation(), masked(info, np.ones(self.num_envs, bool))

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
        return episode.observation(), reward, never | episode.done, never | self._cut_short, masked(info, ~never)

    @property
    def _cut_short(self) -> bool:
        return self.course.episode.week > self.max_episode_steps

    def render(self) -> tuple[Array, ...] | None:
        return tuple(self.pictures()) if self.render_mode else None
