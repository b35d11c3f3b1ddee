"""The command `check`."""

from pathlib import Path
from typing import Annotated

import typer

from shockjax.cli import shared
from shockjax.submission.verdict import REFUSED, verdict


def check(
    submission: Annotated[Path, typer.Argument(help="A zip with agent.py at its top.")], as_json: shared.AsJson = False
) -> None:
    """Check a submission as ShockBench's server does, without running it. Exits with 2 if it is refused."""
    result, text = verdict(submission)
    shared.show(result, text, as_json)
    raise typer.Exit(0 if result["ok"] else REFUSED)
