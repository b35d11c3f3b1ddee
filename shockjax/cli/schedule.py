"""The command `schedule`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from shockjax.cli import shared
from shockjax.core.errors import InputError
from shockjax.core.rollout import Policy
from shockjax.shop.dispatching import RULES, rule
from shockjax.shop.generator import GENERATORS
from shockjax.shop.solving import Solution, chart_format, solve

SHOP_HELP = "An instance file, a dsbx run, a saved scenario, or a name such as shop/ta01 or shop/dynamic."
RULE_HELP = f"The dispatching rule: {', '.join(RULES)}. The default is spt."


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


def _chosen(rule_name: str | None, run: Path | None, samples: int | None) -> tuple[Policy, str, dict[str, Any]]:
    """The policy, its title, and its entries in the JSON."""
    if run is None:
        if samples is not None:
            raise InputError("--samples draws from a trained policy: name its folder with --policy")
        chosen = rule("spt" if rule_name is None else rule_name)
        return chosen, chosen.name, {"rule": chosen.name}
    if rule_name is not None:
        raise InputError("choose either --rule or --policy")
    from shockjax.learn.shop_runs import load_shop_policy

    title = f"{run}, best of {samples} samples," if samples else str(run)
    return load_shop_policy(run), title, {"policy": str(run), "samples": samples}


def schedule(
    path: Annotated[str, typer.Argument(metavar="PATH", help=SHOP_HELP)],
    rule_name: Annotated[str | None, typer.Option("--rule", help=RULE_HELP)] = None,
    run: Annotated[Path | None, typer.Option("--policy", help="A trained policy's folder, in place of a rule.")] = None,
    samples: Annotated[int | None, typer.Option(help="Keep the best of so many samples of the policy.")] = None,
    gantt: Annotated[Path | None, typer.Option(help="Write a Gantt chart to this .png, .svg or .pdf file.")] = None,
    seed: Annotated[int, typer.Option(help="Draws a generated shop, and the lots of samples and the random rule.")] = 0,
    generator: shared.Generator = None,
    as_json: shared.AsJson = False,
) -> None:
    """Schedule a job shop, and check the result."""
    policy, title, facts = _chosen(rule_name, run, samples)
    if gantt is not None:
        chart_format(gantt)
    if run or path.lower() in GENERATORS:
        shared.keep_compiled_code()
    solution = solve(path, policy, seed=seed, samples=samples, generator=generator)
    text = _summary(title, solution)
    if gantt is not None:
        solution.gantt(gantt, f"{title} on {solution.instance.name}")
        text += f"\n  the chart is in {gantt}"
    shared.show(facts | {"seed": seed} | solution.as_dict(), text, as_json)
