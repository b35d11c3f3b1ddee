"""The command `stress`."""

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
    intensities_of,
    levels_of,
    working,
)
from shockjax.core.devices import use_cores
from shockjax.lab.stress_results import Row


def _cell(row: Row) -> str:
    if row.value is None or row.low is None or row.high is None:
        return "-" if row.value is None else amount(row.value, row.unit)
    half = (row.high - row.low) / 2
    return f"{amount(row.value, row.unit)} +-{amount(float(f'{half:.2g}'), row.unit)}"


def _summary(result: lab.Stress) -> str:
    shown = {"mean": "mean", "q90": "90% below", "cvar": "CVaR", "saving_share": "saving"}
    shown |= {"recovery_time": "recovery", "recovered": "recovered"}
    units = {row.measure: row.unit for row in result.rows}
    lines = [
        f"{result.env}: {result.episodes:,} episodes at each point, with half the width of each 90% interval",
        f"Cost is in {units['mean']}, and recovery in {units['recovery_time']}. CVaR is the mean of the worst"
        f" {100 * result.tail:g}%, and savings are over {result.baseline}.",
    ]
    for agent in result.agents:
        table = [["sweep", "level", *shown.values()]]
        for point in result.select(agent=agent, measure="mean"):
            cells = [_cell(result.find(agent, measure, point.sweep, point.level)) for measure in shown]
            table.append([point.sweep, point.level * (point.level != point.sweep), *cells])
        lines += ["", agent, *aligned(table, 2)]
    return "\n".join(lines + [f"note: {note}" for note in result.notes])


def stress(
    agents: Annotated[list[str], typer.Argument(metavar="AGENT...", help=AGENT_HELP)],
    env_name: EnvName = None,
    episodes: Annotated[int | None, typer.Option(help="Fresh ones at each point: 1,000, or 1 in a given shop.")] = None,
    intensities: Annotated[Levels, typer.Option(help="Intensities to sweep, with commas; or all, or none.")] = None,
    events: Annotated[Levels, typer.Option(help="Types of event to play one at a time, or all.")] = None,
    regimes: Annotated[Levels, typer.Option(help="Information regimes, or a shop's lookaheads; or all.")] = None,
    what_ifs: Annotated[
        Levels, typer.Option("--what-if", help="A name, file or sentence, on top of each episode. It can be repeated.")
    ] = None,
    baseline: Annotated[str | None, typer.Option(help="The agent that savings are over.")] = None,
    tail: Annotated[float, typer.Option(help="The share of episodes that CVaR is the mean of.")] = 0.05,
    intensity: Intensity = None,
    generator: shared.Generator = None,
    out: Csv = None,
    as_json: shared.AsJson = False,
) -> None:
    """Play agents on the same episodes under more and fewer disruptions, and compare their means and tails."""
    use_cores()
    env = environment(agents, env_name, intensity, generator)
    with working("Playing", out) as report:
        result = lab.stress(
            env,
            agents,
            episodes,
            intensities=intensities_of(intensities),
            events=levels_of(events),
            regimes=levels_of(regimes),
            what_ifs=what_ifs or (),
            baseline=baseline,
            tail=tail,
            progress=report,
        )
    deliver(result, _summary(result), out, as_json)
