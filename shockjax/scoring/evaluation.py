"""Scores and paired comparisons of policies, always in exact mode."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import count
from typing import Any, NamedTuple

from shockjax.core.files import PathLike
from shockjax.core.rollout import Policy
from shockjax.scoring.contestants import Contestant, Outcome, PolicyContestant, first_error, name_of
from shockjax.scoring.episode_sets import choose_episodes
from shockjax.scoring.references import references
from shockjax.scoring.statistics import estimate, savings
from shockjax.supply.env import SupplyEnv, supply_only

Scored = Policy | str | Contestant
Progress = Callable[[int, int], None]  # done, in all


class Score(NamedTuple):
    """0 is the naive rule and 1 the clairvoyant plan."""

    score: float
    interval: tuple[float, float] | None  # 90%
    weighted: bool  # false if a harm level has no episode; all episodes then weigh the same
    env: str
    regime: str
    intensity: float
    source: str
    root: int
    invalid_requests: int
    fallback_weeks: int  # that the naive rule played for an agent
    first_error: str | None
    rows: list[dict[str, int]]


class Comparison(NamedTuple):
    """The first policy's score minus the second's, on the same episodes."""

    difference: float
    interval: tuple[float, float] | None
    first: Score
    second: Score


def _row(reference: dict[str, Any], outcome: Outcome) -> dict[str, int]:
    row = reference | {"J_policy_cents": outcome.cost_cents}
    return {
        name: row[name] for name in ("episode", "stratum", "J_policy_cents", "J_naive_cents", "J_clairvoyant_cents")
    }


def _costs(rows: Sequence[dict[str, int]]) -> list[int]:
    return [row["J_policy_cents"] for row in rows]


def score_all(
    env: SupplyEnv,
    policies: Mapping[str, Scored],
    episodes: str | int = "dev",
    record: PathLike | None = None,
    progress: Progress | None = None,
) -> dict[str, Score]:
    """Score several policies on the same episodes. `record` is a folder for the first one's records."""
    env = supply_only(env)
    contestants = {
        name: policy if isinstance(policy, Contestant) else PolicyContestant(env, policy, name)
        for name, policy in policies.items()
    }
    task, chosen, done = env.task, choose_episodes(env.task, episodes), count(1)

    def gather(results: Iterable[Any]) -> list[Any]:
        gathered = []
        for result in results:
            gathered.append(result)
            if progress:
                progress(next(done), len(chosen.numbers) * (len(contestants) + 1))
        return gathered

    played = {
        name: gather(contestant.play(chosen, None if place else record))
        for place, (name, contestant) in enumerate(contestants.items())
    }
    ends = gather(references(chosen))

    def summary(contestant: Contestant, outcomes: list[Outcome]) -> Score:
        rows = list(map(_row, ends, outcomes))
        return Score(
            *estimate(*savings(rows, _costs(rows))),
            env=task.name,
            regime=contestant.regime,
            intensity=task.intensity,
            source=chosen.source,
            root=chosen.root,
            invalid_requests=sum(outcome.invalid for outcome in outcomes),
            fallback_weeks=sum(len(outcome.fallbacks) for outcome in outcomes),
            first_error=first_error(chosen.numbers, [outcome.first_error for outcome in outcomes]),
            rows=rows,
        )

    return {name: summary(contestants[name], outcomes) for name, outcomes in played.items()}


def score(env: SupplyEnv, policy: Scored, episodes: str | int = "dev", record: PathLike | None = None) -> Score:
    """Score `"naive"`, `"max"` or a policy as `rollout` takes it, on `"dev"` or a number of fresh episodes."""
    name = name_of(policy)
    return score_all(env, {name: policy}, episodes, record)[name]


def compare(
    env: SupplyEnv, first: Scored, second: Scored, episodes: str | int = "dev", progress: Progress | None = None
) -> Comparison:
    """The difference of two scores. Pairing the episodes gives a far narrower interval than two separate scores."""
    one, other = score_all(env, {"first": first, "second": second}, episodes, progress=progress).values()
    difference, interval, _ = estimate(*savings(one.rows, _costs(one.rows), _costs(other.rows)))
    return Comparison(difference, interval, one, other)
