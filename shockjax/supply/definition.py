"""What defines a supply task: a network, the generator's parameters and an intensity."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from shockjax.core.errors import InputError
from shockjax.core.files import PathLike, data_folder, digest, read_json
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


class Task:
    """`folder` holds the benchmark's episodes and figures, if the network is a built-in one."""

    def __init__(self, name: str, network: Network, settings: Settings, intensity: float | None = None) -> None:
        own = network.file.initial_state.rung or DEFAULT_INTENSITY
        intensity = own if intensity is None else intensity
        if not (isinstance(intensity, int | float) and 0 <= intensity < 1):
            raise InputError(f"the intensity must be a number from 0 up to 1, not {intensity!r}")
        self.name, self.network, self.settings, self.intensity = name, network, settings, float(intensity)
        self.start_stock = network.start_stock(self.intensity)
        self.atlas = Atlas(network, settings.regimes.dyads)
        self.digest = digest(network.digest, settings.model_dump(mode="json"), self.intensity)
        self.folder = data_folder() / name if name in built_in_names() else None

    @classmethod
    def open(cls, name: PathLike, intensity: float | None = None, generator: PathLike | dict | None = None) -> "Task":
        """A built-in network by name, or a file. Changes to the generator come from a dict or a file."""
        name = full_name(name)
        if name in built_in_names():
            path = data_folder() / name / "network.json"
        elif not (path := Path(name)).is_file():
            if name.lower().startswith("shop/"):
                raise not_a_network(name)
            raise InputError(f"{name!r} is neither a network file nor one of {', '.join(built_in_names())}")
        beside = path.with_name(f"{path.stem}.generator.json")
        layers = [*([beside] if beside.is_file() else []), *([] if generator is None else [generator])]
        return cls(name, Network(read_json(path), name), settings_from(*layers), intensity)

    @cached_property
    def generator(self) -> "Generator":
        from shockjax.supply.generator.draw import Generator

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
