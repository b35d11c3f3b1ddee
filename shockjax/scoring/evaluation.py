"""Scores and paired comparisons of policies, always in exact mode."""

from collections.abc import Callable, Mapping
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from shockjax.core.errors import InputError
from shockjax.core.files import PathLike
from shockjax.core.rollout import Policy, rollout
from shockjax.core.trees import stack, take, tree_map
from shockjax.scoring.episode_sets import choose_episodes
from shockjax.scoring.records import week_result, write_record
from shockjax.scoring.references import baseline, clairvoyant_costs
from shockjax.scoring.statistics import Estimate, estimate, harm_level
from shockjax.supply.calibration import cut_points
from shockjax.supply.env import SupplyEnv
from shockjax.supply.episodes import SHOCKBENCH
from shockjax.supply.scenario import Scenario, alike

BATCH = 20
Progress = Callable[[int, int], None]  # done, in all


class Score(NamedTuple):
    """0 is the naive rule and 1 the clairvoyant plan."""

    score: float
    interval: tuple[float, float] | None  # 90%
    weighted: bool  # false if a harm level has no episode; all episodes then weigh the same
    env: str
    intensity: float
    source: str
    root: int
    invalid_requests: int
    rows: list[dict[str, int]]


class Comparison(NamedTuple):
    """The first policy's score minus the second's, on the same episodes."""

    difference: float
    interval: tuple[float, float] | None
    first: Score
    second: Score


def _column(rows: list[dict[str, int]], name: str) -> Any:
    return np.array([row[name] for row in rows])


def _gain_over(rows: list[dict[str, int]], rival: Any) -> Estimate:
    room = _column(rows, "J_naive_cents") - _column(rows, "J_clairvoyant_cents")
    return estimate(rival - _column(rows, "J_policy_cents"), room, _column(rows, "stratum"))


def _batch(env: SupplyEnv, scenarios: list[Scenario], size: int) -> Scenario:
    same = alike(scenarios)
    return env.arithmetic.put(stack((same * size)[:size] if env.arithmetic.jax else same))


def score_all(
    env: SupplyEnv,
    policies: Mapping[str, Policy | str],
    episodes: str | int = "dev",
    record: PathLike | None = None,
    progress: Progress | None = None,
) -> dict[str, Score]:
    """Score several policies on the same episodes. `record` is a folder for the first one's records."""
    env, task = env.exactly(), env.task
    players = {name: baseline(env, policy) if isinstance(policy, str) else policy for name, policy in policies.items()}
    chosen, first = choose_episodes(task, episodes), next(iter(policies))
    paths = {number: Path(record or "", f"episode-{number}.npz") for number in chosen.numbers}
    if record is not None and (taken := next(filter(Path.exists, paths.values()), None)):
        raise InputError(f"{taken} exists already: choose another folder for the records")
    shipped = {row["episode"]: row for row in task.shipped["dev"]} if chosen.source == SHOCKBENCH else {}
    naive = players[first] if policies[first] == "naive" else baseline(env, "naive")
    anchor = env.with_regime("prediction_free")  # the score's zero is the same in every regime
    cuts, keep, remaining = cut_points(task), week_result(env), chosen.scenarios()

    def play(policy: Policy, batch: Scenario, recording: bool = False, env: SupplyEnv = env) -> tuple[Any, list[int]]:
        played = tree_map(np.asarray, rollout(env, policy, batch, keep=keep if recording else None))
        if not (played.state.world.week == task.network.weeks).all():
            raise InputError("a score needs whole episodes, and these rules end them early")
        return played, (-played.info["reward_cents"].sum(axis=1)).tolist()

    rows: dict[str, list[dict[str, int]]] = {name: [] for name in players}
    invalid = dict.fromkeys(players, 0)
    for start in range(0, len(chosen.numbers), BATCH):
        numbers, scenarios = chosen.numbers[start : start + BATCH], list(islice(remaining, BATCH))
        batch = _batch(env, scenarios, min(BATCH, len(chosen.numbers)))
        costs = {}
        for name, policy in players.items():
            played, costs[name] = play(policy, batch, recording := record is not None and name == first)
            invalid[name] += int(played.info["invalid"][: len(numbers)].sum())
            for place, number in enumerate(numbers if recording else ()):
                labels = {"policy": name, "source": chosen.source, "root": chosen.root, "episode": number}
                write_record(paths[number], env, scenarios[place], take(played, place), **labels)
        if shipped:
            floor, ceiling = ([shipped[n][end] for n in numbers] for end in ("J_naive_cents", "J_clairvoyant_cents"))
        else:
            floor, ceiling = play(naive, batch, env=anchor)[1], clairvoyant_costs(task.network, scenarios)
        for name in players:
            rows[name] += [
                {
                    "episode": number,
                    "stratum": harm_level(float(scenarios[place].harm), cuts),
                    "J_policy_cents": costs[name][place],
                    "J_naive_cents": floor[place],
                    "J_clairvoyant_cents": ceiling[place],
                }
                for place, number in enumerate(numbers)
            ]
        if progress:
            progress(start + len(numbers), len(chosen.numbers))

    scores = {}
    for name, own in rows.items():
        gain = _gain_over(own, _column(own, "J_naive_cents"))
        scores[name] = Score(*gain, task.name, task.intensity, chosen.source, chosen.root, invalid[name], own)
    return scores


def score(env: SupplyEnv, policy: Policy | str, episodes: str | int = "dev", record: PathLike | None = None) -> Score:
    """Score `"naive"`, `"max"` or a policy as `rollout` takes it, on `"dev"` or a number of fresh episodes."""
    name = policy if isinstance(policy, str) else getattr(policy, "__name__", type(policy).__name__)
    return score_all(env, {name: policy}, episodes, record)[name]


def compare(
    env: SupplyEnv,
    first: Policy | str,
    second: Policy | str,
    episodes: str | int = "dev",
    progress: Progress | None = None,
) -> Comparison:
    """The difference of two scores. Pairing the episodes gives a far narrower interval than two separate scores."""
    one, other = score_all(env, {"first": first, "second": second}, episodes, progress=progress).values()
    difference, interval, _ = _gain_over(one.rows, _column(other.rows, "J_policy_cents"))
    return Comparison(difference, interval, one, other)
