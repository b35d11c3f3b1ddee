"""Scenarios on disk: our own format, and the `.npz` files of shockbench-flow."""

from typing import Any

import numpy as np

from shockjax.core.arithmetic import Arithmetic
from shockjax.core.errors import InputError
from shockjax.core.files import Archive, PathLike, Section, validate, write_archive
from shockjax.core.types import Array
from shockjax.supply import events as ev
from shockjax.supply.definition import Task
from shockjax.supply.events import Effects, Events
from shockjax.supply.graph import require
from shockjax.supply.scenario import Scenario, build_scenario

VERSION = 1
MAX_EVENTS = 1_000_000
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


def scenario_arrays(scenario: Scenario) -> dict[str, Array]:
    """A flat name for each array. The events' padding is left out."""
    arrays: dict[str, Array] = {}
    for part, value in scenario._asdict().items():
        columns = {f"{part}.{k}": v for k, v in value._asdict().items()} if hasattr(value, "_asdict") else {part: value}
        rows = np.asarray(scenario.events.type) != ev.NONE if part == "events" else ...
        arrays |= {name: np.asarray(column)[rows] for name, column in columns.items()}
    return arrays


def scenario_from(archive: Archive, task: Task) -> Scenario:
    """The inverse of `scenario_arrays`, checked against the network."""
    count, calm = len(archive.array("events.type", (None,), "i")), calm_scenario(task)

    def read(name: str, like: Any) -> Any:
        if hasattr(like, "_asdict"):
            return type(like)(*(read(f"{name}.{part}".lstrip("."), row) for part, row in like._asdict().items()))
        is_event = name.startswith("events.")
        found = archive.array(name, (count,) if is_event else like.shape, like.dtype.kind)
        require(
            np.isfinite(found).all() and (is_event or (found >= 0).all()),
            f"{archive.path}: {name!r} has negative or non-finite entries",
        )
        return found.astype(like.dtype)

    scenario = read("", calm)
    _check_events(scenario.events, task, archive.path)
    return scenario._replace(events=ev.padded(scenario.events, ev.CHUNK))


def save_scenario(path: PathLike, task: Task, scenario: Scenario) -> None:
    arrays, calm = scenario_arrays(scenario), scenario_arrays(calm_scenario(task))
    require(
        all(arrays[name].shape == calm[name].shape for name in calm if not name.startswith("events.")),
        f"this is not one scenario of {task.name}",
    )
    write_archive(path, "scenario", VERSION, Header(network=task.network.digest, network_name=task.name), arrays)


def _check_events(events: Events, task: Task, origin: object) -> None:
    atlas, file, (kind, region, other, at, target, good) = task.atlas, task.network.file, events[:6]
    require(len(kind) <= MAX_EVENTS, f"{origin} has more than the limit of {MAX_EVENTS:,} events")
    at_strait, at_node = (at == ev.AT_STRAIT) & np.isin(target, atlas.strait), (at == ev.AT_NODE)
    at_node &= (target >= 0) & (target < len(file.nodes))
    at_edge = (at == ev.AT_EDGE) & (target >= 0) & (target < len(file.edges))
    at_region = (at == ev.AT_REGION) & (target == region) & (region >= 0)
    fitting = {
        ev.TARIFF: at_edge | at_region,
        ev.SANCTION: at_edge | at_node | at_region,
        ev.OUTAGE: at_node & np.isin(target, atlas.source),
        ev.BLOCKADE: at_strait,
        ev.CONFLICT: at_region,
        ev.PIRACY: at_strait | at_edge | at_region,
        ev.ENERGY_SHOCK: at_node & np.isin(target, atlas.grid),
        ev.WEATHER: at_strait,
        ev.STRIKE: at_region | (at_node & ~np.isin(target, atlas.strait)),
    }
    regions, spans = np.stack([region, other]), np.stack([events.duration, events.dead_time, events.recovery])
    checks = {
        "an unknown type": np.isin(kind, list(fitting)),
        "an unknown region": ((regions >= ev.NONE) & (regions < len(file.regions))).all(axis=0),
        "an unknown good": (good >= ev.NONE) & (good < len(file.commodities)),
        "a target that its type cannot hit": np.select(
            [kind == each for each in fitting], list(fitting.values()), False
        ),
        "a time or rate that is not a number": np.isfinite(np.stack(events[6:])).all(axis=0),
        "a negative duration or rate": (spans >= 0).all(axis=0) & (events.rate >= 0),
        "a severity outside [0, 1]": (events.severity >= 0) & (events.severity <= 1),
    }
    for fault, sound in checks.items():
        require(sound.all(), f"{origin}: event {np.argmin(sound) if len(sound) else 0} has {fault}")


def _original_events(archive: Archive) -> Events:
    count = len(archive.array("ev_type", (None,), "i"))
    whole = ("type", "region", "counterpart", "target_kind", "target", "commodity")
    kind, region, other, at, target, good = (archive.array(f"ev_{n}", (count,), "i").astype(np.int32) for n in whole)
    real = ("onset", "duration", "severity", "rate", "T0", "tau_rho")
    onset, duration, severity, rate, dead, recovery = (archive.array(f"ev_{n}", (count,)).astype(float) for n in real)
    # That format writes NaN for a figure that does not apply, or that has a default.
    rate = np.where(np.isnan(rate) & (kind == ev.PIRACY), severity, rate)
    rate = np.where(np.isin(kind, (ev.TARIFF, ev.PIRACY)), rate, 0)
    severity = np.where(np.isnan(severity) & np.isin(kind, (ev.TARIFF, ev.SANCTION, ev.PIRACY)), 1, severity)
    dead = np.where(kind == ev.CONFLICT, np.where(np.isnan(dead), duration, dead), 0)
    region = np.where((at == ev.AT_REGION) & (region < 0), target, region)
    return Events(
        kind,
        region,
        other,
        at,
        target,
        good,
        onset,
        duration,
        severity,
        rate,
        dead,
        np.where(recovery > 0, recovery, 0),
    )


def _original_effects(archive: Archive) -> Effects:
    names = {
        "high_risk_severity": "hormuz_threshold",
        "war_loss": "war_profile_belligerent",
        "third_party_loss": "war_profile_third_party",
        "war_window": "war_profile_window",
        "friendly_fire": "friendly_fire",
        "recovery_shape": "restoration_shape",
    }
    theirs = archive.document("meta_mark_params")
    require(isinstance(theirs, dict), f"{archive.path}: meta_mark_params is not a JSON object")
    return validate(Effects, {ours: theirs.get(name) for ours, name in names.items()}, archive.path)


def original_scenario(archive: Archive, task: Task) -> Scenario:
    net = task.network
    if archive.array("meta_instance_hash", (), "U").item() not in (net.file_hash, task.benchmark.get("original_hash")):
        raise InputError(f"{archive.path} was drawn for another network than {task.name}")
    variant = archive.array("meta_instance_digest", (), "U").item()
    intensity = task.benchmark.get("original_intensities", {}).get(variant, task.intensity)
    events, demand = _original_events(archive), archive.array("d", (len(net.markets.names), net.weeks)).T
    _check_events(events, task, archive.path)
    require((np.isfinite(demand) & (demand >= 0)).all(), f"{archive.path}: demand is negative or not a number")
    events = ev.padded(Events(*(column[np.argsort(events.onset, kind="stable")] for column in events)), ev.CHUNK)
    return build_scenario(PRECISE, task.atlas, _original_effects(archive), events, demand, net.start_stock(intensity))


def load_scenario(path: PathLike, task: Task) -> Scenario:
    """A scenario in NumPy float64, from either format."""
    archive = Archive(path)
    if "meta_instance_hash" in archive.arrays:
        return original_scenario(archive, task)
    header = archive.header("scenario", VERSION, Header)
    if header.network != task.network.digest:
        raise InputError(f"{path} was saved for another network ({header.network_name}) than {task.name} as it is now")
    return scenario_from(archive, task)
