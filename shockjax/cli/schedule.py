"""The command `schedule`."""

from pathlib import Path
from typing import Annotated

import typer

from shockjax.cli import shared
from shockjax.shop.dispatching import RULES, rule
from shockjax.shop.generator import GENERATORS
from shockjax.shop.solving import Solution, chart_format, solve

SHOP_HELP = "An instance file, a dsbx run, a saved scenario, or a name such as shop/ta01 or shop/dynamic."


def _summary(policy: str, solution: Solution) -> str:
    instance, (_, _, work, down, *_), figures = solution
    lines = [
        f"{policy} on {instance.name}: makespan {figures.makespan:.10g}",
        f"  jobs {len(instance.job_ids)}, machines {len(instance.machines)}, operations {(~work.interrupted).sum()};"
        " the schedule passes the feasibility check",
        f"  mean flow time {figures.mean_flow_time:.6g}, total tardiness {figures.total_tardiness:.6g},"
        f" tardy jobs {figures.tardy_jobs}, utilisation {figures.utilisation:.1%}",
    ]
    if len(down.machine) or work.interrupted.any() or figures.cancelled_jobs:
        lines.append(
            f"  breakdowns {down.breakdown.sum()}, maintenance stops {(~down.breakdown).sum()},"
            f" interruptions {work.interrupted.sum()}, cancelled jobs {figures.cancelled_jobs}"
        )
    if bounds := instance.bounds:
        best = "the optimum" if bounds.lower == bounds.upper else "the best known makespan"
        lines.append(f"  {figures.makespan / bounds.upper - 1:.1%} above {best}, {bounds.upper}")
    return "\n".join(lines)


def schedule(
    path: Annotated[str, typer.Argument(metavar="PATH", help=SHOP_HELP)],
    rule_name: Annotated[str, typer.Option("--rule", help=f"The dispatching rule: {', '.join(RULES)}.")] = "spt",
    gantt: Annotated[Path | None, typer.Option(help="Write a Gantt chart to this .png, .svg or .pdf file.")] = None,
    seed: Annotated[int, typer.Option(help="Draws a generated shop, and the random rule's lots.")] = 0,
    generator: shared.Generator = None,
    as_json: shared.AsJson = False,
) -> None:
    """Schedule a job shop, and check the result."""
    policy = rule(rule_name)
    if gantt is not None:
        chart_format(gantt)
    if path.lower() in GENERATORS:
        shared.keep_compiled_code()
    solution = solve(path, policy, seed=seed, generator=generator)
    text = _summary(policy.name, solution)
    if gantt is not None:
        solution.gantt(gantt, f"{policy.name} on {solution.instance.name}")
        text += f"\n  the chart is in {gantt}"
    shared.show({"rule": policy.name, "seed": seed} | solution.as_dict(), text, as_json)
