"""The command `attribute`."""

from typing import Annotated

import typer

from shockjax import lab
from shockjax.cli import shared
from shockjax.cli.lab_options import (
    AGENT_HELP,
    Csv,
    EnvName,
    Intensity,
    Levels,
    aligned,
    amount,
    deliver,
    environment,
    working,
)

SHOWN = 5  # places and periods
ROUNDING = 1e-12  # of the cost


def _summary(result: lab.Attribution) -> str:
    own, unit = result.totals[result.agent], result.unit
    lines = [f"{result.agent} on {result.env}: mean cost {amount(own.mean(), unit)} {unit}; episodes: {len(own):,}"]
    for rival in result.rivals:
        total, low, high = result.total(rival)
        known = "" if low is None or high is None else f" (90% interval {amount(low, unit)} to {amount(high, unit)})"
        table = []
        for axis, most in (("component", None), ("place", SHOWN), ("period", SHOWN)):
            parts = sorted(result.by(axis, rival).items(), key=lambda pair: -abs(pair[1]))
            parts = [(name, part) for name, part in parts if abs(part) > ROUNDING * abs(own.mean())]
            shown = [(name if isinstance(name, str) else f"{name:g}", part) for name, part in parts[:most]]
            shown += [("all others", sum(part for _, part in parts[most:]))] if len(shown) < len(parts) else []
            table += [[axis * (row == 0), name, amount(part, unit)] for row, (name, part) in enumerate(shown)]
        lines += ["", f"its cost minus that of {rival}: {amount(total or 0, unit)}{known}", *aligned(table, 2)]
    return "\n".join(lines + [f"note: {note}" for note in result.notes])


def attribute(
    agent: Annotated[str, typer.Argument(metavar="AGENT", help=AGENT_HELP)],
    env_name: EnvName = None,
    episodes: Annotated[int, typer.Option(help="Fresh episodes.")] = 10,
    against: Annotated[
        Levels, typer.Option(help="A rival: an agent, or clairvoyant. By default the baseline rule and that plan.")
    ] = None,
    what_ifs: Annotated[
        Levels, typer.Option("--what-if", help="A name, file or sentence, on top of each episode. Several add up.")
    ] = None,
    regime: Annotated[str | None, typer.Option(help="The agent's information regime, or a shop's lookahead.")] = None,
    by_job: Annotated[bool, typer.Option("--by-job", help="Book a shop's cost to jobs, not machines.")] = False,
    intensity: Intensity = None,
    generator: shared.Generator = None,
    out: Csv = None,
    as_json: shared.AsJson = False,
) -> None:
    """Split the difference between an agent's cost and a rival's by component, place and period."""
    env = environment([agent], env_name, intensity, generator)
    with working("Playing", out) as report:
        result = lab.attribute(
            env, agent, episodes, against=against, what_if=what_ifs or (), regime=regime, by_job=by_job, progress=report
        )
    deliver(result, _summary(result), out, as_json)
