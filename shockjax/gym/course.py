"""What the single and the vector environment share: their options, their spaces, and the course of an episode."""

import math
import numbers
import os
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from shockjax.contract.game import Episode, shared_game
from shockjax.core.compile_cache import keep_compiled_code
from shockjax.core.errors import InputError
from shockjax.core.files import PathLike
from shockjax.core.types import Array
from shockjax.supply import episodes
from shockjax.supply.definition import shared_task
from shockjax.supply.graph import require
from shockjax.supply.scenario import Scenario
from shockjax.supply.scenario_files import load_scenario
from shockjax.supply.shipping import HOLD

BOUNDS = {"float64": (-np.inf, np.inf), "int64": (-(2**31), 2**31 - 1), "int8": (0, 1)}
METADATA: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 4}


def checked_render_mode(mode: str | None) -> str | None:
    require(mode in (None, "rgb_array"), f"render_mode is None or 'rgb_array', not {mode!r}")
    return mode


def checked_scale(scale: Any) -> float:
    require(
        isinstance(scale, numbers.Real) and 0 < float(scale) < math.inf, f"a scale is a positive number, not {scale!r}"
    )
    return float(scale)


class Course:
    """docs/gymnasium.md explains the options."""

    episode: Episode

    def __init__(
        self,
        task: PathLike,
        regime: str = "standard",
        dense_reward: bool = False,
        *,
        entropy: int = episodes.DEV_ROOT,
        source: str | None = None,
        gamma: float | None = None,
        generator: PathLike | dict | None = None,
        policy_seed: int = 0,
        reward_scale: float = 1.0,
        maxima: Mapping[str, int] | None = None,
        backend: str = "jax",
    ) -> None:
        keep_compiled_code()
        self.game = shared_game(shared_task(task, gamma, generator), regime, backend, maxima)
        self.entropy, self.source, self.policy_seed = entropy, source, policy_seed
        self.dense_reward, self.reward_scale = dense_reward, checked_scale(reward_scale)

        example, sizes = self.game.example, self.game.stepper.orders.shapes
        self.observation_space = spaces.Dict(
            [
                (key, spaces.Box(*BOUNDS[array.dtype.name], array.shape, array.dtype.type))
                for key, array in example.items()
            ]
        )
        amounts = [(key, spaces.Box(0, np.inf, sizes[key], np.float64)) for key in ("flows", "override_qty")]
        modes = spaces.MultiDiscrete(np.full(sizes["release_mode"], HOLD + 1))
        self.action_space = spaces.Dict([*amounts, ("release_mode", modes)])

    def draw_number(self, random: np.random.Generator) -> int:
        """Numbers below 2^31 are the original's episodes, so a seed picks among ours unless those were asked for."""
        first = 0 if self.source == episodes.SHOCKBENCH else episodes.FIRST_OWN_EPISODE
        return first + int(random.integers(episodes.FIRST_OWN_EPISODE))

    def scenario(self, episode: Any) -> Scenario:
        """From a number, a file or a scenario."""
        if isinstance(episode, Scenario):
            return episode
        if isinstance(episode, str | os.PathLike):
            return load_scenario(episode, self.game.task)
        return episodes.episode(self.game.task, episode, self.entropy, self.source)

    def begin(self, episode: Episode) -> None:
        self.episode, self._worth = episode, episode.worth_cents() if self.dense_reward else 0

    def step(self, action: Any) -> tuple[Array, dict[str, Any]]:
        """The week's reward in scaled dollars, and its figures."""
        if not hasattr(self, "episode"):
            raise InputError("call reset before step")
        episode = self.episode
        cents, salvage, invalid = episode.step(self.game.orders(action, episode.report.shape[:-1])).T
        info = {"reward_cents": cents, "invalid_requests": invalid}
        if episode.done:
            info |= {"salvage_cents": salvage, "salvage": salvage / 100}
        if self.dense_reward:
            before, self._worth = self._worth, episode.worth_cents()
            cents = info["dense_cents"] = cents - salvage + self._worth - before
        return cents / (100 * self.reward_scale), info

    def costs(self) -> Array:
        """Last week's, in dollars, with the components first."""
        return self.game.stepper.report.view(self.episode.report, "costs").T


def seeded(seed: int) -> np.random.Generator:
    """The original's kind of generator, so that with its source a seed gives the same episode."""
    return np.random.Generator(np.random.PCG64DXSM(seed))


def chosen_episode(options: Mapping[str, Any] | None) -> Any:
    options = options or {}
    require(not isinstance(options.get("episode"), str), "an episode is a number; a file goes under 'scenario'")
    return options.get("scenario", options.get("episode"))


def _option(name: str) -> Any:
    return property(lambda env: getattr(env.course, name), lambda env, value: setattr(env.course, name, value))


class OnCourse:
    """The attributes that users' code reads from an environment, or sets on it."""

    course: Course
    entropy, policy_seed, dense_reward, reward_scale = map(
        _option, ("entropy", "policy_seed", "dense_reward", "reward_scale")
    )

    def set_course(self, course: Course, render_mode: str | None) -> None:
        self.render_mode = checked_render_mode(render_mode)
        self.course, self.game, self.layout = course, course.game, course.game.layout

    @property
    def task(self) -> str:
        return self.game.task.name.removeprefix("supply/")

    @property
    def regime(self) -> str:
        return self.game.regime.name

    def pictures(self) -> list[Array]:
        """The network as each agent sees it this week."""
        from shockjax.gym.render import draw

        require(hasattr(self.course, "episode"), "call reset before render")
        episode, atlas = self.course.episode, self.game.task.atlas
        members = zip(np.atleast_2d(episode.report), episode.news, strict=True)
        return [draw(atlas, self.game.writer.write(report, [news], episode.week)) for report, news in members]
