"""The command `examples`."""

from pathlib import Path
from typing import Annotated

import typer

from shockjax.cli import shared
from shockjax.core.files import data_folder, write_bytes

PATTERNS = (
    *("agents/*/*", "envs/examples/**/*", "envs/what-if/*"),
    *("envs/supply/*/network*.json", "envs/supply/default-generator.json"),
)


def examples(
    folder: Annotated[Path, typer.Argument(help="Where to put the folders envs and agents.")] = Path(),
    as_json: shared.AsJson = False,
) -> None:
    """Copy the example files and the ready-made agents, under the paths that the manual uses. No file is replaced."""
    home = data_folder().parent
    found = sorted(file.relative_to(home) for pattern in PATTERNS for file in home.glob(pattern) if file.is_file())
    new = [file for file in found if not (folder / file).exists()]
    for file in new:
        write_bytes(folder / file, (home / file).read_bytes())
    kept = len(found) - len(new)
    text = f"copied {len(new)} files into {folder / 'envs'} and {folder / 'agents'}; {kept} were there already"
    shared.show({"copied": [str(folder / file) for file in new], "kept": kept}, text, as_json)
