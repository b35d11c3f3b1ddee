"""The commands `what-if`, `criticality`, `worst-case` and `event-costs`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from shockjax import lab
from shockjax.cli import shared
from shockjax.cli.lab_options import AGENT_HELP, Csv, EnvName, Intensity, aligned, amount, deliver, environment, working
from shockjax.core.errors import InputError
from shockjax.lab.editing import editor_of
from shockjax.lab.worst_cases import check_unused

SHOWN = 20  # rows
WHAT_IF_HELP = f"A sentence, a YAML file, or one of {', '.join(lab.what_if_names())}."
Agent = Annotated[str | None, typer.Argument(metavar="[AGENT]", help=f"{AGENT_HELP} By default, the baseline rule.")]
Episodes = Annotated[int | None, typer.Option(help="Play on top of so many fresh episodes, not on a calm one.")]
Saved = Annotated[Path | None, typer.Option("--scenario", help="Play on top of this saved scenario.")]
Regime = Annotated[str | None, typer.Option(help="The information regime, or a shop's lookahead.")]
Among = Annotated[list[str] | None, typer.Option(help="Only these, such as 'straits' or 'M2'. It can be repeated.")]
DURATION_HELP = "How long a loss lasts. By default, a quarter of an episode."
SEVERITY_HELP = "The share of its capacity that a network's part loses, such as 50%."


def _scenarios(env: Any, episodes: int | None, file: Path | None) -> Any:
    if episodes is not None and file is not None:
        raise InputError("choose either fresh episodes or --scenario")
    return episodes if file is None else editor_of(env).load(file)


def _summary(costs: lab.Costs, title: str, labels: Sequence[str], numbers: Sequence[str] = ()) -> str:
    def line(row: lab.Cost) -> list[str]:
        figures = [amount(value, costs.unit) for value in (row.cost_without, row.cost_with, row.extra)]
        facts = ["-" if getattr(row, name) is None else f"{getattr(row, name):.5g}" for name in numbers]
        ends = [] if row.low is None or row.high is None else [amount(end, costs.unit) for end in (row.low, row.high)]
        return [*(getattr(row, name) for name in labels), *facts, *figures, *([" to ".join(ends)] if ends else [])]

    head = [*labels, *numbers, "without", "with", "extra", *["90% interval"] * (costs.episodes > 1)]
    mean = f", as the mean of {costs.episodes:,} episodes" * (costs.episodes > 1)
    lines = [title, f"Cost is in {costs.unit}{mean}.", *aligned([head, *map(line, costs.rows[:SHOWN])], len(labels))]
    lines += [f"  and {len(costs.rows) - SHOWN} more, which --csv and --json give"] * (len(costs.rows) > SHOWN)
    return "\n".join(lines + [f"note: {note}" for note in costs.notes])


def what_if(
    source: Annotated[str, typer.Argument(metavar="WHAT_IF", help=WHAT_IF_HELP)],
    agents: Annotated[list[str] | None, typer.Argument(metavar="[AGENT...]", help=AGENT_HELP)] = None,
    env_name: EnvName = None,
    episodes: Episodes = None,
    file: Saved = None,
    regime: Regime = None,
    intensity: Intensity = None,
    generator: shared.Generator = None,
    out: Csv = None,
    as_json: shared.AsJson = False,
) -> None:
    """Show what a what-if, such as "Hormuz closed from week 10 for 12 weeks", costs each agent."""
    chosen, env = lab.what_if(source), environment(agents or [], env_name, intensity, generator)
    chosen = chosen.resolved(env)
    with working("Playing", out) as report:
        scenarios = _scenarios(env, episodes, file)
        costs = lab.what_if_costs(env, agents or None, chosen, scenarios, regime=regime, progress=report)
    title = "\n".join([f"{costs.env}: {chosen.name}", *(f"  {one}" for one in chosen.disruptions)])
    deliver(costs, _summary(costs, title, ["agent"]), out, as_json, what_if=chosen.as_dict())


def criticality(
    agent: Agent = None,
    env_name: EnvName = None,
    start: Annotated[float | None, typer.Option(help="When a loss starts. By default, after a quarter.")] = None,
    duration: Annotated[float | None, typer.Option(help=DURATION_HELP)] = None,
    severity: Annotated[str, typer.Option(help=SEVERITY_HELP)] = "100%",
    among: Among = None,
    episodes: Episodes = None,
    file: Saved = None,
    regime: Regime = None,
    intensity: Intensity = None,
    generator: shared.Generator = None,
    out: Csv = None,
    as_json: shared.AsJson = False,
) -> None:
    """Rank every strait, route, source, grid and plant, or every machine, by what its loss costs an agent."""
    env = environment([agent] if agent else [], env_name, intensity, generator)
    loss: dict[str, Any] = {"start": start, "duration": duration, "severity": severity, "among": among or None}
    with working("Playing", out) as report:
        costs = lab.criticality(env, agent, _scenarios(env, episodes, file), **loss, regime=regime, progress=report)
    row = costs.rows[0]
    title = f"{row.agent} on {costs.env}: each alone down by {row.severity:.0%} from {row.start:g} for {row.duration:g}"
    deliver(costs, _summary(costs, title, ["kind", "name"]), out, as_json)


def worst_case(
    agent: Agent = None,
    env_name: EnvName = None,
    count: Annotated[int, typer.Option(help="The most losses in one case.")] = 2,
    duration: Annotated[list[float] | None, typer.Option(help=f"{DURATION_HELP} Repeat it for a choice.")] = None,
    severity: Annotated[list[str] | None, typer.Option(help=f"{SEVERITY_HELP} Repeat it for a choice.")] = None,
    starts: Annotated[
        list[float] | None, typer.Option("--start", help="A start to try, if not any. Repeat it.")
    ] = None,
    among: Among = None,
    budget: Annotated[int, typer.Option(help="The most episodes that the search plays.")] = 1024,
    seed: Annotated[int, typer.Option(help="Of the search.")] = 0,
    folder: Annotated[
        Path | None, typer.Option("--save", help="A folder for each case's what-if and scenario.")
    ] = None,
    episodes: Episodes = None,
    file: Saved = None,
    regime: Regime = None,
    intensity: Intensity = None,
    generator: shared.Generator = None,
    out: Csv = None,
    as_json: shared.AsJson = False,
) -> None:
    """Search for the losses that hurt an agent most, within limits on how many, how long and how severe they are."""
    env = environment([agent] if agent else [], env_name, intensity, generator)
    if folder is not None:
        check_unused(folder)
    limits: dict[str, Any] = {"count": count, "duration": duration or None, "severity": severity or 1.0}
    limits |= {"starts": starts or None, "among": among or None, "budget": budget, "seed": seed}
    with working("Searching", out) as report:
        found = lab.worst_case(env, agent, _scenarios(env, episodes, file), **limits, regime=regime, progress=report)
    reach = "of all cases" if found.exhaustive else "cases found"
    title = f"{found.costs.rows[0].agent} on {found.costs.env}: the worst {reach}, in {found.played:,} episodes"
    try:
        if folder is not None:
            found.save(folder)
    finally:
        deliver(found, _summary(found.costs, title, ["name"]), out, as_json)


def event_costs(
    agent: Agent = None,
    env_name: EnvName = None,
    episode: Annotated[int | None, typer.Option(min=0, help="The number of a fresh episode. By default, 0.")] = None,
    file: Annotated[Path | None, typer.Option("--scenario", help="A saved scenario, in place of that.")] = None,
    regime: Regime = None,
    intensity: Intensity = None,
    generator: shared.Generator = None,
    out: Csv = None,
    as_json: shared.AsJson = False,
) -> None:
    """Show what each event of an episode cost an agent, by playing the episode again without it."""
    env = environment([agent] if agent else [], env_name, intensity, generator)
    with working("Playing", out) as report:
        scenario = lab.domain_of(env).draw([episode or 0]) if file is None else _scenarios(env, episode, file)
        costs = lab.event_costs(env, agent, scenario, regime=regime, progress=report)
    title = f"{costs.env}, {file or f'episode {episode or 0}'}: {len(costs.rows)} events"
    text = (
        _summary(costs, f"{costs.rows[0].agent} on {title}", ["name"], ["start", "duration"]) if costs.rows else title
    )
    deliver(costs, text, out, as_json)
