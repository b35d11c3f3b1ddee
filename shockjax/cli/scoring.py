"""The commands `score`, `compare` and `replay`."""

from pathlib import Path
from typing import Annotated

import typer

from shockjax.cli import shared
from shockjax.core.errors import InputError
from shockjax.core.rollout import Policy
from shockjax.registry import make
from shockjax.scoring import evaluation, records
from shockjax.scoring.references import BASELINES
from shockjax.supply.definition import Task
from shockjax.supply.env import SupplyEnv
from shockjax.supply.generator.settings import settings_from

PolicyName = Annotated[str, typer.Argument(help="naive, max, or a run's folder.")]
EnvName = Annotated[str | None, typer.Option("--env", help=f"{shared.ENV_HELP} By default, the run's own.")]


def _open(
    names: list[str], env_name: str | None, intensity: float | None, generator: Path | None
) -> tuple[SupplyEnv, list[Policy | str]]:
    env = None if env_name is None else make(env_name, intensity=intensity, generator=generator)
    policies: list[Policy | str] = []
    for name in names:
        if name in BASELINES:
            policies.append(name)
            continue
        if not Path(name).exists():
            raise InputError(f"{name!r} is neither a run's folder nor one of {', '.join(BASELINES)}")
        from shockjax.learn.runs import load_run

        env, policy = load_run(name, env)
        policies.append(policy)
    if env is None:
        raise InputError("say which network with --env, for example --env supply/small")
    if env_name is None:
        own = env.task
        settings = settings_from(own.settings.model_dump(mode="json"), *filter(None, [generator]))
        env = SupplyEnv(Task(own.name, own.network, settings, own.intensity if intensity is None else intensity))
    shared.keep_compiled_code()
    return env, policies


def score(
    policy: PolicyName,
    env_name: EnvName = None,
    episodes: shared.Episodes = "dev",
    intensity: shared.Intensity = None,
    generator: shared.Generator = None,
    record: Annotated[Path | None, typer.Option(help="A folder for a record of each episode.")] = None,
    as_json: shared.AsJson = False,
) -> None:
    """Score a policy: 0 is the naive rule, 1 the clairvoyant plan."""
    env, (player,) = _open([policy], env_name, intensity, generator)
    with shared.progress_bar("Scoring") as report:
        result = evaluation.score_all(env, {Path(policy).name: player}, episodes, record, report)[Path(policy).name]
    shared.show(result._asdict(), shared.score_text(policy, result), as_json)


def compare(
    first: PolicyName,
    second: PolicyName,
    env_name: EnvName = None,
    episodes: shared.Episodes = "dev",
    intensity: shared.Intensity = None,
    generator: shared.Generator = None,
    as_json: shared.AsJson = False,
) -> None:
    """Compare two policies episode by episode."""
    env, (one, other) = _open([first, second], env_name, intensity, generator)
    with shared.progress_bar("Scoring") as report:
        result = evaluation.compare(env, one, other, episodes, report)
    verdict = f"{first} minus {second}: {result.difference:+z.3f} ({shared.interval_text(result.interval)})"
    text = "\n".join([shared.score_text(first, result.first), shared.score_text(second, result.second), verdict])
    shared.show(result._asdict() | {"first": result.first._asdict(), "second": result.second._asdict()}, text, as_json)


def replay(
    record: Annotated[Path, typer.Argument(help="A file that `score --record` wrote.")], as_json: shared.AsJson = False
) -> None:
    """Replay a recorded episode in NumPy and confirm each week to the bit. Exits with 1 if one differs."""
    result = records.replay(record)
    verdict = f"all {result.weeks} weeks are identical; cost {result.cost_cents} cents"
    verdict = verdict if result.identical else f"the replay differs from the record in {result.first_difference}"
    text = f"{result.policy} on {result.env}, episode {result.episode} from {result.source}: {verdict}"
    shared.show(result._asdict(), text, as_json)
    raise typer.Exit(0 if result.identical else 1)
