"""One episode of a submission under the server's limits, with each week's CPU time: in a child process or in Docker."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from shockjax.contract.game import Game, shared_game
from shockjax.core.errors import InputError
from shockjax.core.files import PathLike
from shockjax.kit.contestants import policy_seed as seed_for
from shockjax.kit.playing import Entrant, open_agent, play
from shockjax.submission.docker import DOCKER, Container, image_id
from shockjax.submission.limits import LIMITS, Limits
from shockjax.submission.packages import missing_packages
from shockjax.submission.packing import clean_copy, scratch_folder
from shockjax.supply import episodes
from shockjax.supply.definition import Task

SLACK = 5.0  # seconds a week beyond its deadline, where the server sets no time for an episode


def _game(task: str, regime: str, limits: Limits) -> Game:
    if task not in limits.cpu_budget_s:
        raise InputError(f"there are no limits for {task!r}, only for {', '.join(limits.cpu_budget_s)}")
    return shared_game(Task.open(f"supply/{task}"), regime)


def _timed(entrant: Entrant, game: Game, task: str, episode: int, entropy: int, seed: int | None) -> dict[str, Any]:
    scenario, budget = episodes.episode(game.task, episode, entropy), entrant.limits.cpu_budget_s[task]
    if entropy >= 2**128:
        raise InputError(f"a root is below 2^128, and {entropy} is not")
    seed = seed_for(int(entropy), int(episode), entrant.sha256) if seed is None else int(seed)
    played = play(entrant, game, scenario, seed, budget)
    causes = dict(zip(played.fallback_weeks, played.causes, strict=True))
    return {
        "task": task,
        "episode": episode,
        "weeks": len(played.cpu_seconds),
        "cpu_s": list(played.cpu_seconds),
        "cpu_budget_s": budget,
        "over_budget": [week for week, cause in causes.items() if cause == "cpu"],
        "substitutions": [[week, cause] for week, cause in causes.items()],
        "submission_sha256": entrant.sha256,
        "policy_seed": seed,
        "cost_cents": played.cost_cents,
        "first_error": played.first_error,
    } | played.facts


def play_isolated(
    submission_dir: PathLike,
    task: str = "tiny",
    episode: int = 0,
    *,
    python_argv: Sequence[str] | None = None,
    env: Mapping[str, str] | None = None,
    regime: str = "standard",
    entropy: int = episodes.DEV_ROOT,
    policy_seed: int | None = None,
    limits: Limits = LIMITS,
) -> dict[str, Any]:
    """Play a folder or a zip in a child process that has only the scoring image's packages, as installed here.

    `python_argv` names another interpreter, which brings its own packages. `env` adds environment variables.
    """
    task = task.removeprefix("supply/")
    game, python = _game(task, regime, limits), {"python": tuple(python_argv)} if python_argv else {}
    with open_agent(submission_dir, True, limits, variables=dict(env or {}), **python) as entrant:
        result = _timed(entrant, game, task, episode, entropy, policy_seed)
    return result | {"imported": result["ready_s"] is not None, "missing": [] if python else missing_packages()}


def play_container(
    submission_dir: PathLike,
    image: str,
    task: str = "small",
    episode: int = 0,
    *,
    regime: str = "standard",
    entropy: int = episodes.DEV_ROOT,
    policy_seed: int | None = None,
    limits: Limits = LIMITS,
    episode_timeout_s: float | None = None,
    socket_path: str | None = None,
    docker: Sequence[str] = DOCKER,
) -> dict[str, Any]:
    """Play a folder or a zip in a container of the image that `build_image` made, with the server's flags.

    `docker` is the command, and `socket_path` the engine's socket if it is not the command's default.
    """
    task = task.removeprefix("supply/")
    game, docker = _game(task, regime, limits), (*docker, *(("--host", f"unix://{socket_path}") if socket_path else ()))
    if episode_timeout_s is None:
        ample = 2 * limits.startup_s + game.layout.T * (limits.deadline_s + SLACK)
        episode_timeout_s = limits.episode_timeout_s.get(task, ample)
    limits = replace(limits, episode_timeout_s={task: episode_timeout_s})
    with scratch_folder() as scratch:
        sha256 = clean_copy(Path(submission_dir), scratch / "submission", limits.submission).sha256
        container = Container(scratch / "submission", image_id(image, docker), limits, docker)
        entrant, start = Entrant(str(submission_dir), sha256, container, True, limits), time.monotonic()
        result = _timed(entrant, game, task, episode, entropy, policy_seed)
    return result | {"image": image, "wall_s": time.monotonic() - start, "episode_timeout_s": float(episode_timeout_s)}
