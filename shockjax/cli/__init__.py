"""The `shockjax` command. Only the module of the command that runs is imported, so that `--help` is quick."""

import gc
import io
import sys
from importlib import import_module
from typing import Any

import typer
from typer.core import TyperGroup

from shockjax.core.errors import ShockjaxError

# Each command is the function of its name in this module of `shockjax.cli`, and is listed with these words.
COMMANDS = {
    "train": ("training", "Train a policy."),
    "score": ("scoring", "Score a policy or an agent."),
    "compare": ("scoring", "Compare two policies or agents."),
    "replay": ("scoring", "Confirm a recorded episode to the bit."),
    "export": ("export", "Write a submission for ShockBench's server."),
    "check": ("submissions", "Check a submission without running it."),
    "schedule": ("schedule", "Schedule a job shop."),
    "stress": ("stress", "Sweep agents through more and fewer disruptions."),
    "attribute": ("attribution", "Say where an agent's cost differs from a rival's."),
    "what-if": ("what_ifs", "Show what a disruption of your choice costs."),
    "criticality": ("what_ifs", "Rank straits, routes, plants or machines by what their loss costs."),
    "worst-case": ("what_ifs", "Search for the disruptions that hurt an agent most."),
    "event-costs": ("what_ifs", "Show what each event of an episode cost."),
    "examples": ("examples", "Copy the example files and ready-made agents to a folder."),
    "report": ("report", "Write a page of figures on how agents fare."),
}


class _Commands(TyperGroup):
    def resolve_command(self, ctx: Any, args: list[str]) -> tuple[Any, Any, list[str]]:
        name, _, rest = super().resolve_command(ctx, args)
        assert name
        alone = typer.Typer(add_completion=False, rich_markup_mode=None)
        alone.command(name)(getattr(import_module(f"shockjax.cli.{COMMANDS[name][0]}"), name.replace("-", "_")))
        return name, typer.main.get_command(alone), rest


app = typer.Typer(
    cls=_Commands,
    help="Train and score policies for supply networks, and schedule job shops, under disruption.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _name, (_, _summary) in COMMANDS.items():
    app.command(_name, help=_summary)(lambda: None)


def _cause(error: Exception) -> str | None:
    """What the user can mend. Anything else is a fault of ours, and keeps its traceback."""
    if isinstance(error, MemoryError) or str(error).startswith("RESOURCE_EXHAUSTED"):  # the latter is XLA's
        return f"out of memory: ask for fewer episodes, scenarios or seeds at once ({error!s:.200})"
    return str(error) if isinstance(error, ShockjaxError | OSError) else None


def main() -> None:
    gc.set_threshold(100_000)  # importing and tracing JAX make millions of objects, and little garbage
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name that the terminal's encoding lacks must not lose a result
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except Exception as error:
        if (cause := _cause(error)) is None:
            raise
        print(f"error: {cause}", file=sys.stderr)
        sys.exit(2)
