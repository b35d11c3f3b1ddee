"""What the lab's commands share."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import typer

from shockjax.cli import shared
from shockjax.core.errors import InputError
from shockjax.core.files import Archive
from shockjax.kit.contestants import is_run
from shockjax.lab.tables import check_writable
from shockjax.registry import make
from shockjax.shop.env import Instances, ShopEnv
from shockjax.supply.env import SupplyEnv

AGENT_HELP = "A run's folder; for a network also naive, max, a planner or an agent; for a shop also a rule."
EnvName = Annotated[
    str | None, typer.Option("--env", help="A network or a shop, by name or file. By default, the first run's own.")
]
Intensity = Annotated[float | None, typer.Option(help="The usual intensity, if not the environment's own.")]
Csv = Annotated[Path | None, typer.Option("--csv", help="Write all figures to this file, one in each row.")]
Levels = list[str] | None


def environment(agents: Sequence[str], name: str | None, intensity: float | None, generator: Path | None) -> Any:
    """The named environment, or else the one that the first run among the agents was trained on.

    A shop from a file or by name is in exact mode, and so costs what `shockjax schedule` says.
    """
    if name is not None:
        env = make(name, intensity=intensity, generator=generator, exact=True)
        if not isinstance(env, ShopEnv):
            return SupplyEnv(env.task)
        return env if isinstance(env.source, Instances) else env.with_options(exact=False)
    if (run := next(filter(is_run, agents), None)) is None:
        raise InputError("say which network or shop with --env, for example --env supply/small")
    from shockjax.cli.scoring import environment_of
    from shockjax.learn import shop_runs

    archive = Archive(Path(run, shop_runs.POLICY_FILE) if Path(run).is_dir() else run)
    if not archive.holds(shop_runs.KIND):
        return environment_of([run], None, intensity, generator)
    header = archive.header(shop_runs.KIND, shop_runs.VERSION, shop_runs.Header)
    return make(header.env, intensity=intensity, generator=generator or header.generator)


def _check_table(path: Path) -> None:
    """So that `--csv` without its name, or a slip of the hand, writes over no what-if, network or policy."""
    check_writable(path)
    if os.path.exists(path) and path.suffix.lower() != ".csv":
        raise InputError(f"{path} exists, and --csv writes only over a file whose name ends in .csv")


@contextmanager
def working(title: str, table: Path | None = None) -> Iterator[shared.Report]:
    """What an agent prints goes to standard error. A table that cannot be written is refused before the work."""
    if table is not None:
        _check_table(table)
    shared.keep_compiled_code()
    with shared.progress_bar(title) as report, redirect_stdout(sys.stderr):
        yield report


def deliver(result: Any, text: str, table: Path | None, as_json: bool, **facts: Any) -> None:
    """Write the table and print the result, so that neither is lost if the other fails."""
    try:
        if table is not None:
            result.write_csv(table)
    finally:
        shared.show(result.as_dict() | facts, text, as_json)


def amount(value: float, unit: str) -> str:
    if unit == "share":
        return f"{value:z.1%}"
    size, mark = next((pair for pair in ((1e12, "T"), (1e9, "B"), (1e6, "M")) if abs(value) >= pair[0]), (1, ""))
    return f"{value:z,.0f}" if size == 1 and abs(value) >= 1000 else f"{value / size:z.4g}{mark}"


def aligned(rows: Sequence[Sequence[str]], labels: int) -> list[str]:
    """Lines of a table whose first columns are labels, and the others figures."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    sides = [str.ljust if place < labels else str.rjust for place in range(len(widths))]
    return ["  " + "  ".join(side(cell, n) for side, cell, n in zip(sides, row, widths, strict=True)) for row in rows]


def levels_of(options: Levels) -> list[str]:
    return [level.strip().lower() for option in options or () for level in option.split(",") if level.strip()]


def intensities_of(options: Levels) -> list[Any] | None:
    if not options:
        return None
    try:
        return [level if level == "all" else float(level) for level in levels_of(options) if level != "none"]
    except ValueError:
        raise InputError(f"--intensities takes numbers, 'all' or 'none', not {','.join(options)!r}") from None
