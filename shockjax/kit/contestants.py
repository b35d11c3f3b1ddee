"""Agents as contestants, and how an agent is told from a policy."""

import hmac
import inspect
import json
import math
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from hashlib import sha256
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from shockjax.contract.game import shared_game
from shockjax.core.errors import InputError
from shockjax.core.files import PathLike
from shockjax.core.trees import leaves
from shockjax.kit.playing import Entrant, open_agent, play
from shockjax.scoring.contestants import Contestant, Outcome, PolicyContestant, name_of
from shockjax.scoring.episode_sets import Episodes
from shockjax.scoring.references import BASELINES
from shockjax.submission import AGENT_FILE
from shockjax.supply.definition import Task
from shockjax.supply.env import SupplyEnv
from shockjax.supply.episodes import DEV_ROOT
from shockjax.supply.scenario import Scenario
from shockjax.supply.scenario_files import calm_scenario

AGENTS_REGIME = "standard"
CONFIG_KEYS = ("static", "regime", "T", "policy_seed", "layout", "release_modes", "spaces")
PLANNER_FILE = "planner.json"
EPISODES_A_JOB = 16  # at most


def policy_seed(root: int, number: int, zip_sha256: str | None) -> int:
    """The benchmark's seed for an agent. It changes with the zip, and the scenario cannot be worked out from it."""
    message = ["policy", "dev" if root == DEV_ROOT else "train", number, zip_sha256 or sha256().hexdigest()]
    signed = hmac.digest(root.to_bytes(16), json.dumps(message, separators=(",", ":")).encode(), "sha256")
    return int.from_bytes(signed[:8]) % 2**63


def _play_some(
    entrant: Entrant, task: Task, regime: str, root: int, cpu_budget: float | None, some: list[tuple[int, Scenario]]
) -> list[tuple[Outcome, str]]:
    game, results = shared_game(task, regime), []
    for number, scenario in some:
        began = time.perf_counter()
        played = play(entrant, game, scenario, policy_seed(root, number, entrant.sha256), cpu_budget)
        fallbacks = tuple(zip(played.fallback_weeks, played.causes, strict=True))
        outcome = Outcome(played.cost_cents, played.invalid, time.perf_counter() - began, fallbacks, played.first_error)
        results.append((outcome, played.facts["stderr"]))
    return results


@dataclass(frozen=True)
class AgentContestant(Contestant):
    """An agent plays one episode at a time, here or in `n_jobs` worker processes. Its tracebacks go to stderr."""

    entrant: Entrant
    regime: str
    cpu_budget: float | None = None
    n_jobs: int = 1

    def play(self, episodes: Episodes, record: PathLike | None = None) -> Iterator[Outcome]:
        from joblib import Parallel, delayed, effective_n_jobs

        if record is not None:
            raise InputError(f"records are written for policies, and {self.entrant.name} is an agent")
        task, count = episodes.task, len(episodes.numbers)
        play_some = delayed(partial(_play_some, self.entrant, task, self.regime, episodes.root, self.cpu_budget))
        workers = min(effective_n_jobs(self.n_jobs), count)
        size = 1 if workers == 1 else min(math.ceil(count / workers), EPISODES_A_JOB)
        remaining = zip(episodes.numbers, episodes.scenarios(), strict=True)
        jobs = (play_some(list(islice(remaining, size))) for _ in range(0, count, size))
        for results in Parallel(workers, prefer="processes", return_as="generator", max_nbytes=None)(jobs):
            for outcome, printed in results:
                sys.stderr.write(printed)
                yield outcome


def is_run(path: PathLike) -> bool:
    """Whether this is a run's folder or policy file, and not a submission."""
    path = Path(path)
    if path.suffix == ".npz" or not path.is_dir() or (path / AGENT_FILE).exists():
        return path.suffix == ".npz"
    from shockjax.learn.runs import POLICY_FILE

    return (path / POLICY_FILE).is_file()


def is_planner(path: PathLike) -> bool:
    """Whether this is a folder with a planner's settings, and not a submission."""
    return os.path.isfile(Path(path, PLANNER_FILE)) and not os.path.lexists(Path(path, AGENT_FILE))


class _Watched(dict):
    """An observation that notes which keys are asked for. It is no pytree, so a sound policy may fail on it."""

    def __init__(self, fields: dict[str, Any], asked: set[str]) -> None:
        super().__init__(fields)
        self.asked = asked

    def __getitem__(self, key: str) -> Any:
        self.asked.add(key)
        return super().__getitem__(key)


def _is_policy(function: Any, env: Callable[[], SupplyEnv]) -> bool:
    """A policy maps an observation to arrays, and a factory a config to an agent. Only a trial tells for sure."""
    if isinstance(function, type) or not callable(function):
        return False
    if isinstance(getattr(function, "parts", None), dict):
        return True
    with suppress(TypeError, ValueError):  # it has no signature
        first = next(iter(inspect.signature(function).parameters), "")
        if first.startswith(("obs", "conf", "cfg")):
            return first.startswith("obs")
    import jax

    native = env()
    scenario = native.arithmetic.put(calm_scenario(native.task))
    with native.arithmetic.precision(scenario):
        obs = jax.eval_shape(native.reset, scenario)[1]
        asked: set[str] = set()
        try:
            return any(np.prod(leaf.shape) for leaf in leaves(jax.eval_shape(lambda seen: function(seen), obs)))
        except Exception:  # a factory cannot read an observation, or returns what is no array; a policy may have a bug
            with suppress(Exception):
                jax.eval_shape(lambda seen: function(_Watched(seen, asked)), obs)
    return bool(asked) and asked.isdisjoint(CONFIG_KEYS)


@contextmanager
def open_contestant(
    scored: Any,
    env: Callable[[str | None], SupplyEnv],
    regime: str | None,
    isolated: bool | None = None,
    **options: Any,
) -> Iterator[Contestant]:
    """Anything that can be scored. `env` gives a policy's environment in a regime; `options` are for an agent.

    Without a `regime`, an agent plays in the leaderboard's, a run in its own and any other policy in that of `make`.
    """
    policy: Any = None
    if isinstance(scored, str) and scored in BASELINES:
        policy = scored
    elif not isinstance(scored, str | os.PathLike):
        policy = scored if _is_policy(scored, partial(env, regime)) else None
    elif is_planner(scored):
        from shockjax.kit.planners import planner

        if isolated:
            raise InputError(f"{scored} holds a planner's settings: export it, and isolate the zip")
        scored = planner(scored)
    elif is_run(scored):
        from shockjax.learn.runs import load_run

        played_in, policy = load_run(scored, lambda own: env(regime or own))
        regime = played_in.regime.name
    if policy is None:
        with open_agent(scored, isolated) as entrant:
            yield AgentContestant(entrant, regime or AGENTS_REGIME, **options)
    elif isolated:
        raise InputError(f"{name_of(scored)} is a policy, and only an agent.py, a folder or a zip can be isolated")
    else:
        yield PolicyContestant(env(regime), policy, Path(name_of(scored)).name)
