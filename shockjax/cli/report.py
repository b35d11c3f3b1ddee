"""The command `report`."""

from pathlib import Path
from typing import Annotated

import typer

from shockjax import page
from shockjax.cli import shared
from shockjax.cli.lab_options import (
    AGENT_HELP,
    EnvName,
    Intensity,
    Levels,
    environment,
    intensities_of,
    levels_of,
    working,
)
from shockjax.lab.tables import check_writable
from shockjax.page.reports import check_path

PARTS_HELP = f"The parts to make, with commas: {', '.join(page.PARTS)}; or all."
EPISODES_HELP = "Fresh episodes at each point. By default 256, or 10 if an agent plays one at a time."


def report(
    agents: Annotated[list[str], typer.Argument(metavar="AGENT...", help=AGENT_HELP)],
    env_name: EnvName = None,
    out: Annotated[Path, typer.Option("--out", "-o", help="The page to write.")] = Path("report.html"),
    parts: Annotated[Levels, typer.Option(help=PARTS_HELP)] = None,
    episodes: Annotated[int | None, typer.Option(help=EPISODES_HELP)] = None,
    episode: Annotated[
        int | None, typer.Option(help="The episode to show in full. By default, an eventful one.")
    ] = None,
    intensities: Annotated[Levels, typer.Option(help="Those of the curves, with commas; or all, or none.")] = None,
    what_ifs: Annotated[
        Levels, typer.Option("--what-if", help="A name, file or sentence, on top of the episodes. It can be repeated.")
    ] = None,
    intensity: Intensity = None,
    generator: shared.Generator = None,
    as_json: shared.AsJson = False,
) -> None:
    """Write one HTML page that works offline: scores, costs, stress tests, and one episode in full."""
    check_path(out)
    check_writable(out)
    env = environment(agents, env_name, intensity, generator)
    with working("Playing") as progress:
        made = page.report(
            env,
            agents,
            parts=levels_of(parts) if parts else None,
            episodes=episodes,
            episode=episode,
            intensities=intensities_of(intensities),
            what_ifs=what_ifs or (),
            progress=progress,
        )
        progress(1, 1, "drawing")
        made.save(out)
    text = "\n".join([*made.summary[1:], *(f"note: {note}" for note in made.notes), f"The report is in {out}"])
    shared.show({"page": str(out)} | made.as_dict(), text, as_json)
