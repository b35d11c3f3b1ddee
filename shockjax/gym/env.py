"""One environment."""

from typing import Any

import gymnasium

from shockjax.core.files import PathLike
from shockjax.core.types import Array
from shockjax.gym.course import METADATA, Course, OnCourse, chosen_episode, seeded
from shockjax.supply.kernel import COSTS

Observation = dict[str, Array]


class ShockJaxEnv(OnCourse, gymnasium.Env):
    """A built-in network or a network file. docs/gymnasium.md explains the options."""

    metadata = METADATA.copy()

    def __init__(
        self,
        task: PathLike = "tiny",
        regime: str = "standard",
        dense_reward: bool = False,
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        self.set_course(Course(task, regime, dense_reward, **options), render_mode)
        self.observation_space, self.action_space = self.course.observation_space, self.course.action_space

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None:
            self._np_random = seeded(seed)
        drawn, chosen = self.course.draw_number(self.np_random), chosen_episode(options)
        which = drawn if chosen is None else chosen
        episode = self.game.start(scenario := self.course.scenario(which))
        self.course.begin(episode)
        info = {"static": self.game.static(), "policy_seed": self.policy_seed, "obs": episode.lists()}
        info |= {} if options and "scenario" in options else {"episode": int(which)}
        info |= {"scenario": scenario} if self.game.regime.name == "clairvoyant" else {}
        return episode.observation(), info

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        reward, figures = self.course.step(action)
        episode, info = self.course.episode, {name: value.item() for name, value in figures.items()}
        info["cost_components"] = dict(zip(COSTS, self.course.costs().tolist(), strict=True))
        info["obs"] = episode.lists()
        return episode.observation(), float(reward), episode.done, False, info

    def render(self) -> Array:
        return self.pictures()[0] if self.render_mode else None
