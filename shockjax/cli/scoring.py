"""The commands `score`, `compare` and `replay`."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

from shockjax.cli import shared
from shockjax.core.errors import InputError
from shockjax.kit.contestants import is_run, open_contestant
from shockjax.registry import make
from shockjax.scoring import evaluation, records
from shockjax.scoring.contestants import Contestant
from shockjax.scoring.references import BASELINES
from shockjax.supply.definition import Task
from shockjax.supply.env import SupplyEnv, supply_only
from shockjax.supply.generator.settings import settings_from
from shockjax.supply.information.regimes import regime_named

PolicyName = Annotated[str, typer.Argument(help="naive, max, a run's folder, or an agent.py, agent folder or zip.")]
EnvName = Annotated[str | None, typer.Option("--env", help=f"{shared.ENV_HELP} By default, the run's own.")]
Regime = Annotated[
    str | None, typer.Option(help="The information regime. By default standard for an agent, and a run's own.")
]


def environment_of(
    names: list[str], env_name: str | None, intensity: float | None, generator: Path | None
) -> SupplyEnv:
    paths = [name for name in names if name not in BASELINES]
    if absent := [name for name in paths if not Path(name).exists()]:
        raise InputError(f"{absent[0]!r} is neither a run's folder nor an agent, nor one of {', '.join(BASELINES)}")
    if env_name is not None:
        return supply_only(make(env_name, intensity=intensity, generator=generator))
    if (run := next(filter(is_run, paths), None)) is None:
        raise InputError("say which network with --env, for example --env supply/small")
    from shockjax.learn.runs import load_run

    own = load_run(run)[0].task
    settings = settings_from(own.settings.model_dump(mode="json"), *filter(None, [generator]))
    return SupplyEnv(Task(own.name, own.network, settings, own.intensity if intensity is None else intensity))


@contextmanager
def _contest(env: SupplyEnv, names: list[str], regime: str | None) -> Iterator[tuple[list[Contestant], shared.Report]]:
    """What an agent prints goes to standard error, so that standard output holds only the result."""
    regime = None if regime is None else regime_named(regime).name

    def in_regime(name: str | None) -> SupplyEnv:
        return env.with_regime(name or env.regime)

    with ExitStack() as stack:
        contestants = [stack.enter_context(open_contestant(name, in_regime, regime)) for name in names]
        shared.keep_compiled_code()
        with shared.progress_bar("Scoring") as report, redirect_stdout(sys.stderr):
            yield contestants, report


def score(
    policy: PolicyName,
    env_name: EnvName = None,
    episodes: shared.Episodes = "dev",
    regime: Regime = None,
    intensity: shared.Intensity = None,
    generator: shared.Generator = None,
    record: Annotated[Path | None, typer.Option(help="A folder for a record of each episode.")] = None,
    as_json: shared.AsJson = False,
) -> None:
    """Score a policy or an agent: 0 is the naive rule, 1 the clairvoyant plan."""
    env = environment_of([policy], env_name, intensity, generator)
    with _contest(env, [policy], regime) as ((contestant,), report):
        result = evaluation.score_all(env, {policy: contestant}, episodes, record, report)[policy]
    shared.show(result._asdict(), shared.score_text(policy, result), as_json)


def compare(
    first: PolicyName,
    second: PolicyName,
    env_name: EnvName = None,
    episodes: shared.Episodes = "dev",
    regime: Regime = None,
    intensity: shared.Intensity = None,
    generator: shared.Generator = None,
    as_json: shared.AsJson = False,
) -> None:
    """Compare two policies or agents episode by episode."""
    env = environment_of([first, second], env_name, intensity, generator)
    with _contest(env, [first, second], regime) as ((one, other), report):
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
