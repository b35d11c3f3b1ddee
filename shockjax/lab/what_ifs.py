"""What-if scenarios: disruptions by name, alone or on top of other scenarios."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field

from shockjax.core.env import Env
from shockjax.core.errors import InputError
from shockjax.core.files import PathLike, Section, data_folder, validate, write_bytes
from shockjax.core.trees import stack, take
from shockjax.core.types import Tree
from shockjax.core.yaml_files import YAML_SUFFIXES, read_yaml
from shockjax.lab.disruptions import Disruption, Name, disruption, nearest
from shockjax.lab.editing import editor_of, host_batch

VERSION = 1
MAX_DISRUPTIONS = 200


class Applied(NamedTuple):
    """Play `scenarios` in `env`. For a shop that is an environment with room for the new events and jobs."""

    env: Any
    scenarios: Tree


@dataclass(frozen=True)
class WhatIf:
    name: str
    disruptions: tuple[Disruption, ...]
    origin: str = ""  # its file

    def resolved(self, env: Env) -> "WhatIf":
        """As this environment reads it: one disruption for each target, with exact names, a start and a duration."""
        editor, exact = editor_of(env), []
        for number, given in enumerate(self.disruptions, 1):
            try:
                exact += editor.resolved(given)
            except InputError as error:
                place = f"{self.origin}, event {number}: " if self.origin else ""
                raise InputError(f"{place}{str(given)!r}: {error}") from None
        return WhatIf(self.name, tuple(exact), self.origin)

    def apply(self, env: Env, scenarios: Tree = None) -> Applied:
        """On top of a scenario or a batch or, without one, of the calm scenario."""
        editor, exact, batch = editor_of(env), self.resolved(env).disruptions, host_batch(env, scenarios)
        roomy, batch = editor.with_room(batch, exact)
        batch = stack([editor.added(take(batch, number), exact) for number in range(len(batch.overflow))])
        single = scenarios is None or not (isinstance(scenarios, list) or np.ndim(scenarios.overflow))
        return Applied(roomy, roomy.arithmetic.put(take(batch, 0) if single else batch))

    def as_dict(self) -> dict[str, Any]:
        return {"version": VERSION, "name": self.name, "events": [one.as_dict() for one in self.disruptions]}

    def save(self, path: PathLike) -> None:
        import yaml

        text = yaml.safe_dump(self.as_dict(), sort_keys=False, allow_unicode=True, default_flow_style=None, width=120)
        write_bytes(path, text.encode())

    def __str__(self) -> str:
        return "; ".join(map(str, self.disruptions)) or "nothing"


class _File(Section):
    name: Name | None = None
    events: Annotated[list[Any], Field(max_length=MAX_DISRUPTIONS)]


def _read(path: Path) -> WhatIf:
    content = read_yaml(path)
    if not isinstance(content, dict):
        raise InputError(f"{path}: a what-if file has the keys `version: {VERSION}` and `events`, which is a list")
    if len(keyed := {str(key).strip().lower(): value for key, value in content.items()}) < len(content):
        raise InputError(f"{path}: two keys differ only in case")
    if str(version := keyed.pop("version", None)) not in (f"{VERSION}", f"{VERSION}.0"):
        fault = f"add `version: {VERSION}`" if version is None else f"this release reads {VERSION}, not {version!r:.20}"
        raise InputError(f"{path}: unknown version of the what-if format: {fault}")
    file = validate(_File, keyed, path)
    entries = [(n, entry) for n, entry in enumerate(file.events, 1) if entry is not None]
    return WhatIf(file.name or path.stem, tuple(disruption(e, f"{path}, event {n}: ") for n, e in entries), str(path))


def what_if_names() -> list[str]:
    """The what-ifs that ship with shockjax."""
    return sorted(file.stem for file in (data_folder() / "what-if").glob("*.yaml"))


def _opened(source: Any) -> WhatIf:
    if isinstance(source, WhatIf):
        return source
    if isinstance(source, str | os.PathLike):
        text = os.fspath(source)
        if os.path.isfile(text) or text.lower().endswith(YAML_SUFFIXES) or not isinstance(source, str):
            return _read(Path(text))
        if (name := "-".join(text.lower().replace("_", " ").split())) in what_if_names():
            return _read(data_folder() / "what-if" / f"{name}.yaml")
        if len(text.split()) < 2:
            raise InputError(f"{text!r:.80} is no file, sentence or shipped what-if; {nearest(name, what_if_names())}")
    one = disruption(source)
    return WhatIf(" ".join(source.split()) if isinstance(source, str) else str(one), (one,))


def what_if(*sources: PathLike | Mapping[str, Any] | Disruption | WhatIf, name: str | None = None) -> WhatIf:
    """All of these together: shipped what-ifs by name, YAML files, sentences, or mappings as in a file."""
    parts = [_opened(one) for source in sources for one in (source if isinstance(source, list | tuple) else [source])]
    disruptions = tuple(one for part in parts for one in part.disruptions)
    if len(disruptions) > MAX_DISRUPTIONS:
        raise InputError(f"a what-if has {len(disruptions)} disruptions, past the limit of {MAX_DISRUPTIONS}")
    origin = parts[0].origin if len(parts) == 1 else ""
    return WhatIf(name or "; ".join(part.name for part in parts) or "nothing", disruptions, origin)
