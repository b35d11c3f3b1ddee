"""The command `export`."""

from pathlib import Path
from typing import Annotated

import typer

from shockjax.cli import shared
from shockjax.kit.export import export_submission
from shockjax.submission.verdict import verdict


def export(
    source: Annotated[Path, typer.Argument(metavar="RUN", help="The folder of a run, a planner or an agent.py.")],
    out: Annotated[Path, typer.Option("--out", "-o", help="The zip to write.")] = Path("submission.zip"),
    as_json: shared.AsJson = False,
) -> None:
    """Write a submission for ShockBench's server. Policies and planners need only NumPy and SciPy there."""
    export_submission(source, out)
    result, text = verdict(out)
    shared.show(result | {"path": str(out)}, text, as_json)
