"""dsbx's run directories: `events.jsonl`, and the plant beside it."""

from pathlib import Path

from shockjax.core.errors import InputError
from shockjax.core.files import PathLike, parse_json, read_json, read_text
from shockjax.shop.events import ArrivalEvent, DueDateEvent, Event, check_names, event_from, route_of
from shockjax.shop.model import InputModel, model_from

EVENTS_FILE = "events.jsonl"
MODEL_FILES = ("input_model.json", "input.json")
MACHINES_FILE = "static_machines.json"


class MissingFileError(InputError, FileNotFoundError):
    """Also what dsbx raises."""


def _existing(path: PathLike) -> Path:
    if not Path(path).is_file():
        raise MissingFileError(f"there is no file {path}")
    return Path(path)


def _by_line(events_file: PathLike) -> dict[str, Event]:
    lines = enumerate(read_text(_existing(events_file)).split("\n"), 1)
    placed = ((f"{events_file}, line {number}", line) for number, line in lines if line.strip())
    return {origin: event_from(parse_json(line, origin), origin) for origin, line in placed}


def _by_time(placed: dict[str, Event]) -> list[Event]:
    return sorted(placed.values(), key=lambda event: event.time)


def load_events_from_jsonl(events_file: PathLike) -> list[Event]:
    """The events of a file, sorted by time."""
    check_names(placed := _by_line(events_file))
    return _by_time(placed)


def _inferred(folder: Path, events: list[Event]) -> InputModel:
    """As dsbx does it: the listed machines or else one for each group, and half as long again as the last due date."""
    scale = {"horizon": max([100.0, *(1.5 * event.due_date for event in events if isinstance(event, DueDateEvent))])}
    if (listed := folder / MACHINES_FILE).is_file():
        return model_from({"plant": read_json(listed), "scale": scale}, listed)
    first = {group for event in events if isinstance(event, ArrivalEvent) for group in event.routing}
    groups = [*sorted(first), *sorted({group for event in events for group in route_of(event)} - first)]
    ids = [f"M{number}" for number in range(1, len(groups) + 1)]
    if set(ids) & set(groups):  # an event for the group M1 must not hit another group's machine M1
        ids = groups
    machines = [{"id": machine, "group": group} for machine, group in zip(ids, groups, strict=True)]
    return model_from({"plant": {"machines": machines}, "scale": scale}, f"the plant inferred for {folder}")


def load_run(events_file: PathLike, model_file: PathLike | None = None) -> tuple[InputModel, list[Event]]:
    """The events of a file, with the model that lies beside it or else an inferred one."""
    placed, folder = _by_line(events_file), Path(events_file).parent
    if not any(isinstance(event, ArrivalEvent) for event in placed.values()):
        raise InputError(f"{events_file} has no ARRIVAL event, so no jobs")
    model_file = model_file or next((folder / name for name in MODEL_FILES if (folder / name).exists()), None)
    model = model_from(read_json(model_file), model_file) if model_file else _inferred(folder, [*placed.values()])
    known = {name for machine in model.plant.machines for name in (machine.id, machine.group)}
    check_names(
        placed, known, f"the plant of {model_file}" if model_file else f"the plant, for want of {MODEL_FILES[0]},"
    )
    return model, _by_time(placed)


def load_instance_from_directory(run_dir: PathLike) -> tuple[InputModel, list[Event]]:
    """The model and the events of a run."""
    return load_run(Path(run_dir) / EVENTS_FILE)


def find_instance_directory(events_file: PathLike) -> Path:
    """The run directory that holds this file."""
    return _existing(events_file).resolve().parent
