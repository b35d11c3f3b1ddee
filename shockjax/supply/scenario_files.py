"""Scenarios on disk: our own format, and the `.npz` files of shockbench-flow."""

from typing import Any

import numpy as np

from shockjax.core.arithmetic import Arithmetic
from shockjax.core.errors import InputError
from shockjax.core.files import Archive, PathLike, Section, write_archive
from shockjax.core.trees import take
from shockjax.core.types import Array, Tree
from shockjax.supply import events as ev
from shockjax.supply.definition import Task
from shockjax.supply.events import Events
from shockjax.supply.graph import require
from shockjax.supply.information.signals import Information
from shockjax.supply.information.threads import CHANNEL_TYPE
from shockjax.supply.original_files import original_effects, original_events, original_information
from shockjax.supply.scenario import Scenario, build_scenario

VERSION = 1
MAX_EVENTS = 1_000_000
TABLES, PATHS = ("events", "information.threads"), ("information.risk", "information.noise")
PRECISE = Arithmetic("numpy", grid=1.0)  # for its float64: conditions are not rounded to the grid


class Header(Section):
    network: str  # its digest
    network_name: str


def calm_scenario(task: Task) -> Scenario:
    """No events and mean demand, in NumPy float64."""
    nothing = Events(*(np.zeros(0, np.int32 if name in ev.WHOLE_COLUMNS else float) for name in Events._fields))
    demand = task.network.markets.mean * task.network.markets.season
    events = ev.padded(nothing, ev.CHUNK)
    return build_scenario(PRECISE, task.atlas, task.settings.effects, events, demand, task.start_stock)


def _named(tree: Tree, name: str = "") -> dict[str, Array]:
    if not hasattr(tree, "_asdict"):
        return {name: np.asarray(tree)}
    parts = (_named(part, f"{name}.{field}".lstrip(".")) for field, part in tree._asdict().items())
    return {name: array for part in parts for name, array in part.items()}


def scenario_arrays(scenario: Scenario) -> dict[str, Array]:
    """A flat name for each array. The tables' padding is left out, and the header names the network."""
    information = scenario.information._replace(threads=ev.unpadded(scenario.information.threads))
    arrays = _named(scenario._replace(events=ev.unpadded(scenario.events), information=information))
    return {name: array for name, array in arrays.items() if name != "network"}


def scenario_from(archive: Archive, task: Task) -> Scenario:
    """The inverse of `scenario_arrays`, checked against the network."""
    # These lengths are the scenario's own: a record does not say which dyads its generator had.
    paths = archive.array("information.risk", (task.network.weeks + 1, None)).shape
    shapes = {f"{table}.": archive.array(f"{table}.type", (None,), "i").shape for table in TABLES}
    shapes |= dict.fromkeys(PATHS, paths)

    def read(name: str, like: Any) -> Any:
        if hasattr(like, "_asdict"):
            return type(like)(*(read(f"{name}.{part}".lstrip("."), row) for part, row in like._asdict().items()))
        if name == "network":
            return like
        own_shape = next((shape for start, shape in shapes.items() if name.startswith(start)), None)
        found = archive.array(name, like.shape if own_shape is None else own_shape, like.dtype.kind)
        require(
            np.isfinite(found).all() and (own_shape is not None or (found >= 0).all()),
            f"{archive.path}: {name!r} has negative or non-finite entries",
        )
        return found.astype(like.dtype)

    scenario = read("", calm_scenario(task))
    _check_events(scenario.events, task, archive.path)
    _check_information(scenario.information, task, archive.path)
    return scenario.padded(ev.CHUNK, ev.CHUNK)


def save_scenario(path: PathLike, task: Task, scenario: Scenario) -> None:
    arrays, calm = scenario_arrays(scenario), scenario_arrays(calm_scenario(task))
    require(
        all(arrays[name].shape == calm[name].shape for name in calm if not name.startswith((*TABLES, *PATHS))),
        f"this is not one scenario of {task.name}",
    )
    write_archive(path, "scenario", VERSION, Header(network=task.network.digest, network_name=task.name), arrays)


def _check_rows(table: Tree, what: str, own_checks: dict[str, Array], task: Task, origin: object) -> None:
    """Check a table of events or threads."""
    atlas, file, (kind, region, other, at, target, good) = task.atlas, task.network.file, table[:6]
    require(len(kind) <= MAX_EVENTS, f"{origin} has more than the limit of {MAX_EVENTS:,} {what}s")
    sizes = np.array([len(file.nodes), len(file.edges), len(file.nodes), len(file.regions)])
    inside = (at >= 0) & (at < len(sizes)) & (target >= 0) & (target < sizes.take(at, mode="clip"))
    strait, source, grid, factory = (
        (target[:, None] == nodes).any(axis=1) for nodes in (atlas.strait, atlas.source, atlas.grid, atlas.factory)
    )
    at_strait, at_edge, at_node = (at == ev.AT_STRAIT) & strait, at == ev.AT_EDGE, at == ev.AT_NODE
    at_region = (at == ev.AT_REGION) & (target == region)
    fitting = {
        ev.TARIFF: at_edge | at_region,
        ev.SANCTION: at_edge | at_node | at_region,
        ev.OUTAGE: at_edge | (at_node & (source | factory)),
        ev.BLOCKADE: at_strait,
        ev.CONFLICT: at_region,
        ev.PIRACY: at_strait | at_edge | at_region,
        ev.ENERGY_SHOCK: at_node & grid,
        ev.WEATHER: at_strait,
        ev.STRIKE: at_region | (at_node & ~strait),
    }
    regions = np.array([region, other])
    checks = {
        "an unknown type": (kind >= 0) & (kind < len(fitting)),
        "an unknown region": ((regions >= ev.NONE) & (regions < len(file.regions))).all(axis=0),
        "an unknown good": (good >= ev.NONE) & (good < len(file.commodities)),
        "a target that its type cannot hit": inside & np.choose(kind, list(fitting.values()), mode="clip"),
        "a time or rate that is not a number": np.isfinite(table[6:]).all(axis=0),
    }
    for fault, sound in (checks | own_checks).items():
        if not sound.all():
            raise InputError(f"{origin}: {what} {np.argmin(sound)} has {fault}")


def _check_events(events: Events, task: Task, origin: object) -> None:
    spans = np.array([events.duration, events.dead_time, events.recovery, events.rate])
    checks = {
        "a negative duration or rate": (spans >= 0).all(axis=0),
        "a severity outside [0, 1]": (events.severity >= 0) & (events.severity <= 1),
    }
    _check_rows(events, "event", checks, task, origin)


def _check_information(information: Information, task: Task, origin: object) -> None:
    threads = information.threads
    fitting = (threads.channel[:, None] == np.arange(len(CHANNEL_TYPE))) & (threads.type[:, None] == CHANNEL_TYPE)
    unaimed = (threads.type != ev.SANCTION) | (threads.target_kind == ev.AT_EDGE) | (threads.counterpart == ev.NONE)
    checks = {
        "a channel that does not announce its type": fitting.any(axis=1),
        "a sanction on exports to one region, which no message can name": unaimed,
    }
    _check_rows(threads, "thread", checks, task, origin)
    finite = all(np.isfinite(part).all() for part in (information.forecast, information.risk, information.noise))
    require(finite, f"{origin}: a forecast or a hidden risk is not a number")


def original_scenario(archive: Archive, task: Task) -> Scenario:
    net = task.network
    if archive.array("meta_instance_hash", (), "U").item() not in (net.file_hash, task.benchmark.get("original_hash")):
        raise InputError(f"{archive.path} was drawn for another network than {task.name}")
    variant = archive.array("meta_instance_digest", (), "U").item()
    intensity = task.benchmark.get("original_intensities", {}).get(variant, task.intensity)
    events, demand = original_events(archive), archive.array("d", (len(net.markets.names), net.weeks)).T
    _check_events(events, task, archive.path)
    require((np.isfinite(demand) & (demand >= 0)).all(), f"{archive.path}: demand is negative or not a number")
    information = original_information(PRECISE, archive, task.atlas, events)
    _check_information(information, task, archive.path)
    information = information._replace(threads=ev.padded(information.threads, ev.CHUNK))
    events, effects = (
        ev.padded(take(events, np.argsort(events.onset, kind="stable")), ev.CHUNK),
        original_effects(archive),
    )
    return build_scenario(PRECISE, task.atlas, effects, events, demand, net.start_stock(intensity), False, information)


def load_scenario(path: PathLike, task: Task) -> Scenario:
    """A scenario in NumPy float64, from either format."""
    archive = Archive(path)
    if "meta_instance_hash" in archive.arrays:
        return original_scenario(archive, task)
    header = archive.header("scenario", VERSION, Header)
    if header.network != task.network.digest:
        raise InputError(f"{path} was saved for another network ({header.network_name}) than {task.name} as it is now")
    return scenario_from(archive, task)
