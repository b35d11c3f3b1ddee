"""The `shockjax` command."""

import sys

import typer

from shockjax.cli.export import export
from shockjax.cli.schedule import schedule
from shockjax.cli.scoring import compare, replay, score
from shockjax.cli.submissions import check
from shockjax.cli.training import train
from shockjax.core.errors import ShockjaxError

app = typer.Typer(
    help="Train and score policies for supply networks, and schedule job shops, under disruption.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (train, score, compare, replay, export, check, schedule):
    app.command()(command)


def main() -> None:
    try:
        app()
    except ShockjaxError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
