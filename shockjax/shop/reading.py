"""A shop from its name or its file, whatever the format."""

import difflib
import os
import re
from pathlib import Path

from shockjax.core.errors import InputError
from shockjax.core.files import PathLike, read_start
from shockjax.core.yaml_files import YAML_SUFFIXES
from shockjax.shop.classics import classic, classic_names
from shockjax.shop.generator import GENERATORS
from shockjax.shop.instance import Instance
from shockjax.shop.naming import instance_of
from shockjax.shop.run_folders import EVENTS_FILE, MODEL_FILES, load_run
from shockjax.shop.scenario_files import load_scenario
from shockjax.shop.text_files import read_shops


def _split(name: PathLike) -> tuple[Path, int | None]:
    """The path, and the number after a `#` that is not part of a file's name."""
    if not os.path.exists(name) and (match := re.fullmatch(r"(.+)#([0-9]{1,9})", str(name))):
        return Path(match[1]), int(match[2])
    return Path(name), None


def _as_classic(name: PathLike) -> str:
    return f"shop/{str(name).lower().removeprefix('shop/')}"


def is_name(name: PathLike) -> bool:
    """Whether it looks like a shop's name, however it is spelt."""
    return bool(re.fullmatch(r"shop/.*|[a-z]{2,3}[0-9]+", str(name).lower()))


def is_there(name: PathLike) -> bool:
    return os.path.exists(_split(name)[0])


def is_scenario_file(name: PathLike) -> bool:
    return os.path.isfile(name) and (Path(name).suffix.lower() == ".npz" or read_start(name).startswith(b"PK\x03\x04"))


def _is_events(path: Path) -> bool:
    start = read_start(path) if path.is_file() else b""  # a pipe can be read only once
    return path.suffix.lower() == ".jsonl" or (b"{" in start[:8] and b'"event_type"' in start)


def is_shop(name: PathLike) -> bool:
    """Whether this is meant as a shop's name or path. JSON files outside a run are not."""
    path = _split(name)[0]
    if os.path.isfile(path) and path.suffix.lower() not in YAML_SUFFIXES:
        is_json = path.suffix.lower() == ".json" or read_start(path).lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{")
        return not is_json or _is_events(path) or (path.name in MODEL_FILES and path.with_name(EVENTS_FILE).exists())
    return is_name(name) or os.path.isdir(path) or path.suffix.lower() not in ("", ".json")


def _named(name: PathLike) -> Instance:
    if (wanted := _as_classic(name)) in classic_names():
        return classic(wanted)
    if wanted in GENERATORS:
        raise InputError(f"{wanted} is not one shop: it draws them, in an environment of its own from shockjax.make")
    names = [known.removeprefix("shop/") for known in (*classic_names(), *GENERATORS)]
    short = re.sub(r"(?<=[a-z])([0-9])$", r"0\1", wanted.removeprefix("shop/")[:100])
    nearest = ", ".join(f"shop/{near}" for near in difflib.get_close_matches(short, names, cutoff=0.5))
    hint = f"the nearest are {nearest}" if nearest else "those are named like shop/ft06, shop/la01 and shop/ta01"
    raise InputError(f"{str(name)!r} is neither a file nor a known shop: {hint}")


def _from_text(path: Path, number: int | None) -> Instance:
    shops = read_shops(path)
    if number is None and len(shops) > 1:
        raise InputError(f"{path} holds {len(shops)} instances: choose one, from {path}#1 to {path}#{len(shops)}")
    if number is not None and not 1 <= number <= len(shops):
        raise InputError(f"{path} has no instance {number}: they run from 1 to {len(shops)}")
    return Instance.of_jobs(f"{path}#{number}" if number else str(path), *shops[(number or 1) - 1])


def read_instance(name: PathLike) -> Instance:
    """A classic instance by name, a dsbx run, a saved scenario, or a standard, Taillard or flexible file.

    `file#3` is the third instance of a file that holds several.
    """
    if not isinstance(name, str | os.PathLike) or not str(name):
        raise InputError(f"a shop is given by its name or path, not as {name!r:.80}")
    path, number = _split(name)
    is_file = os.path.exists(path / EVENTS_FILE) or (os.path.exists(path) and not path.is_dir())
    if not is_file and (_as_classic(name) in classic_names() or not os.path.isdir(path)):
        return _named(name)
    if path.is_dir():
        run = load_run(path / EVENTS_FILE)
    elif path.suffix.lower() in YAML_SUFFIXES:
        raise InputError(f"{path} is a configuration, and not a shop: shockjax.make opens it")
    elif is_scenario_file(path):
        run = None
    elif _is_events(path):
        run = load_run(path)
    elif path.suffix.lower() == ".json":
        if not path.with_name(EVENTS_FILE).exists():
            raise InputError(f"{path} is not a shop: a dsbx model needs its {EVENTS_FILE} beside it")
        run = load_run(path.with_name(EVENTS_FILE), path)
    else:
        return _from_text(path, number)
    if number is not None:
        raise InputError(f"{path} is one shop: leave out #{number}")
    return Instance.of_model(*run, str(path)) if run else instance_of(load_scenario(path), str(path))
