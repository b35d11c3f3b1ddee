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
from shockjax.registry import make
from shockjax.shop.env import Instances, ShopEnv

AGENT_HELP = "A run's folder; for a network also naive, max, a planner or an agent; for a shop also a rule."
EnvName = Annotated[
    str | None, typer.Option("--env", help="A network or a shop, by name or file. By default, the first run's own.")
]
Intensity = Annotated[float | None, typer.Option(help="The usual intensity, if not the environment's own.")]
Csv = Annotated[Path | None, typer.Option("--csv", help="Write all figures to this file, one in each row.")]
Levels = list[str] | None


def environment(agents: Sequence[str], name: str | None, intensity: float | None, generator: Path | None) -> Any:
    """The named environment, or else the one that the first run among the agents was trained on."""
    if name is not None:
        return make(name, intensity=intensity, generator=generator)
    if (run := next(filter(is_run, agents), None)) is None:
        raise InputError("say which network or shop with --env, for example --env supply/small")
    from shockjax.cli.scoring import environment_of
    from shockjax.learn import shop_runs

    archive = Archive(Path(run, shop_runs.POLICY_FILE) if Path(run).is_dir() else run)
    if not archive.holds(shop_runs.KIND):
        return environment_of([run], None, intensity, generator)
    header = archive.header(shop_runs.KIND, shop_runs.VERSION, shop_runs.Header)
    return make(header.env, intensity=intensity, generator=generator or header.generator)


def exact_if_given(agents: Sequence[str], name: str | None, intensity: float | None, generator: Path | None) -> Any:
    """The same, but a shop from a file or by name is in exact mode, and so costs what `shockjax schedule` says."""
    if name is not None and isinstance(
        env := make(name, intensity=intensity, generator=generator, exact=True), ShopEnv
    ):
        return env if isinstance(env.source, Instances) else env.with_options(exact=False)
    return environment(agents, name, intensity, generator)


@contextmanager
def working(title: str, out: Path | None) -> Iterator[shared.Report]:
    """What an agent prints goes to standard error. A file that cannot be written is refused before the work."""
    if out is not None:
        folder = next(filter(os.path.exists, out.absolute().parents))
        if os.path.isdir(out) or not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise InputError(f"cannot write {out}: {'it is a folder' if os.path.isdir(out) else f'not in {folder}'}")
    shared.keep_compiled_code()
    with shared.progress_bar(title) as report, redirect_stdout(sys.stderr):
        yield report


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
