"""What defines a supply task: a network, the generator's parameters and an intensity."""

import os
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from shockjax.core.errors import InputError, naming
from shockjax.core.files import PathLike, data_folder, digest, read_bytes, read_json
from shockjax.core.process import shared
from shockjax.supply.generator.settings import Settings, settings_from
from shockjax.supply.network import Network
from shockjax.supply.reach import Atlas

if TYPE_CHECKING:
    from shockjax.supply.generator.draw import Generator

DEFAULT_INTENSITY = 0.62


def built_in_names() -> list[str]:
    return sorted(f"supply/{file.parent.name}" for file in (data_folder() / "supply").glob("*/network.json"))


def full_name(name: PathLike) -> str:
    """A built-in network may go by its last part, unless a file has that name."""
    return f"supply/{name}" if f"supply/{name}" in built_in_names() and not Path(name).is_file() else str(name)


def not_a_network(name: object) -> InputError:
    return InputError(f"{name} is a job shop, and this needs a supply network; `shockjax schedule` plays a shop")


def _sources(name: str, generator: PathLike | dict | None) -> list[Any]:
    """The network's file, and then each layer of changes to the generator."""
    if name in built_in_names():
        path = data_folder() / name / "network.json"
    elif not os.path.isfile(path := Path(name)):
        if name.lower().startswith("shop/"):
            raise not_a_network(name)
        raise InputError(f"{name!r} is neither a network file nor one of {', '.join(built_in_names())}")
    beside = path.with_name(f"{path.stem}.generator.json")
    return [path, *([beside] if os.path.isfile(beside) else []), *([] if generator is None else [generator])]


class Task:
    """`origin` names the files of the settings. `folder` holds a built-in network's episodes and figures."""

    def __init__(
        self, name: str, network: Network, settings: Settings, intensity: float | None = None, origin: object = None
    ) -> None:
        self._origin = origin or f"the generator of {name}"
        own = network.file.initial_state.rung or DEFAULT_INTENSITY
        intensity = own if intensity is None else intensity
        if not (isinstance(intensity, int | float) and 0 <= intensity < 1):
            raise InputError(f"the intensity must be a number from 0 up to 1, not {intensity!r}")
        self.name, self.network, self.settings, self.intensity = name, network, settings, float(intensity)
        self.start_stock = network.start_stock(self.intensity)
        with naming(self._origin):
            self.atlas = Atlas(network, settings.regimes.dyads)
        self.digest = digest(network.digest, settings.model_dump(mode="json"), self.intensity)
        self.folder = data_folder() / name if name in built_in_names() else None

    @classmethod
    def open(cls, name: PathLike, intensity: float | None = None, generator: PathLike | dict | None = None) -> "Task":
        """A built-in network by name, or a file. Changes to the generator come from a dict or a file."""
        path, *layers = _sources(name := full_name(name), generator)
        origin = " with ".join("generator" if isinstance(layer, dict) else str(layer) for layer in layers)
        return cls(name, Network(read_json(path), name), settings_from(*layers), intensity, origin)

    @cached_property
    def generator(self) -> "Generator":
        from shockjax.supply.generator.draw import Generator

        with naming(self._origin):
            return Generator(self.atlas, self.settings, self.intensity)

    @cached_property
    def benchmark(self) -> dict[str, Any]:
        """The figures that ship with a built-in network, unless its file was replaced."""
        shipped = read_json(self.folder / "benchmark.json") if self.folder else {}
        return shipped if shipped.get("network") == self.network.digest else {}

    @property
    def shipped(self) -> dict[str, Any]:
        """What scoring needs, if it ships for this very network, generator and intensity."""
        return self.benchmark.get("tasks", {}).get(self.digest, {})


def shared_task(name: PathLike, intensity: float | None = None, generator: PathLike | dict | None = None) -> Task:
    """`Task.open`, but the files are parsed again only when their bytes have changed."""
    sources = _sources(name := full_name(name), generator)
    if any(not os.path.isfile(source) for source in sources if not isinstance(source, dict)):  # a pipe is read once
        return Task.open(name, intensity, generator)
    contents = (repr(source) if isinstance(source, dict) else read_bytes(source) for source in sources)
    return shared((Task, name, repr(intensity), *contents), lambda: Task.open(name, intensity, generator))
