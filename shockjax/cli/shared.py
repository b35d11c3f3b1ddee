"""Options and output that the commands share. Results go to standard output, and progress to standard error."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Protocol

import typer
from rich import progress
from rich.console import Console

from shockjax.core.compile_cache import keep_compiled_code as keep_compiled_code
from shockjax.scoring.evaluation import Score

ENV_HELP = "supply/tiny, supply/small, supply/full, or a network file."
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Episodes = Annotated[str, typer.Option(help="'dev', or a number of fresh episodes.")]
Intensity = Annotated[float | None, typer.Option(help="0.62 (the benchmark's), 0.79, 0.95 or 0.97.")]
Generator = Annotated[Path | None, typer.Option(help="A JSON file of changes to the scenario generator.")]


class Report(Protocol):
    def __call__(self, done: int, total: int, note: str = "") -> None: ...


@contextmanager
def progress_bar(title: str) -> Iterator[Report]:
    columns = (progress.BarColumn(), progress.TaskProgressColumn(), progress.TimeElapsedColumn())
    note = progress.TextColumn("{task.fields[note]}", markup=False)
    with progress.Progress(title, *columns, note, console=Console(stderr=True)) as bar:
        task = bar.add_task(title, total=None, note="preparing")
        yield lambda done, total, note="": bar.update(task, completed=done, total=total, note=note)


def show(result: dict[str, Any], text: str, as_json: bool) -> None:
    print(json.dumps(result) if as_json else text)


def interval_text(interval: tuple[float, float] | None) -> str:
    return f"90% interval {interval[0]:z.3f} to {interval[1]:z.3f}" if interval else "too few episodes for an interval"


def score_text(policy: str, result: Score) -> str:
    lines = [
        f"{policy} on {result.env}: score {result.score:z.3f} ({interval_text(result.interval)})",
        f"  {len(result.rows)} episodes from {result.source}, root {result.root}, intensity {result.intensity},"
        f" regime {result.regime}; 0 is the naive rule, 1 the clairvoyant plan",
    ]
    if not result.weighted:
        lines.append("  a harm level has no episode, so all episodes weigh the same")
    if result.invalid_requests:
        lines.append(f"  {result.invalid_requests} invalid requests were dropped")
    if result.fallback_weeks:
        lines.append(
            f"  the naive rule played {result.fallback_weeks} weeks instead; first error: {result.first_error}"
        )
    return "\n".join(lines)
