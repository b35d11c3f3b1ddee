"""Damaged files, and those of a later release, are refused by name, in Python and by the commands."""

import json

import jax
import numpy as np
import pytest

import shockjax
from tests.helpers import DATA
from tests.readers import READERS, fuzz
from tests.test_cli import run  # noqa: F401


@pytest.mark.parametrize("name", READERS)
def test_a_damaged_file_opens_or_is_refused_by_name(name, tmp_path):
    refused, faults = fuzz(name, tmp_path, range(25))
    assert not faults and refused >= 5


def test_a_configuration_is_named_with_the_shop_that_it_misspells(tmp_path):
    (tmp_path / "mine.yaml").write_text("compiler: {spec_repository: {dir: shop/ft6}}")
    with pytest.raises(shockjax.InputError, match=r"mine\.yaml: 'shop/ft6' is neither"):
        shockjax.make(tmp_path / "mine.yaml")


def stored_formats():
    """Each reader whose sample is an archive of ours, or has a version."""
    return [name for name, reader in READERS.items() if DATA in getattr(reader.sample, "parents", ())]


@pytest.mark.parametrize("name", [*stored_formats(), "network", "generator", "planner"])
def test_a_later_version_says_to_upgrade_whatever_else_it_holds(name, tmp_path):
    path = READERS[name].lay_out(tmp_path)

    def later(text):
        content = json.loads(text)
        version = {"schema_version": "99"} if "schema_version" in content else {"version": 99}
        return json.dumps(content | version | dict.fromkeys("abcdef"))

    if path.suffix == ".npz":
        arrays = dict(np.load(path))
        np.savez(path, **arrays | {"header": later(arrays["header"].item())})
    else:
        path.write_text(later(path.read_text()))
    with pytest.raises(shockjax.InputError, match=r"has format '?99.*upgrade") as refusal:
        READERS[name].read(path)
    assert str(tmp_path) in str(refusal.value)


COMMANDS = [
    "score max --env {}",
    "score max --env supply/tiny --generator {}",
    "score {} --env supply/tiny",
    "replay {}",
    "export {}",
    "check {}",
    "schedule {}",
    "schedule shop/ft06 --policy {}",
    "schedule shop/dynamic --generator {}",
    "stress max --env {}",
    "what-if {} --env supply/tiny",
    "what-if hormuz --env supply/tiny --scenario {}",
    "train {}",
    "train supply/tiny --config {}",
    "train supply/tiny --method evolution --from {}",
]


@pytest.mark.parametrize("line", COMMANDS)
def test_a_command_names_a_path_that_it_cannot_use(line, run, tmp_path):  # noqa: F811
    (tmp_path / "folder").mkdir()
    (tmp_path / "loop").symlink_to("loop")
    names = [f"noise.{suffix}" for suffix in ("json", "npz", "txt", "yaml", "jsonl", "zip")]
    for name in names:
        (tmp_path / name).write_bytes(np.random.default_rng(0).bytes(300))
    before = set(tmp_path.iterdir())
    for name in [*names, "absent", "folder", "loop", "noise.txt/below", "long" * 80]:
        assert name[:60] in run(line.format(name), status=2), name
    assert set(tmp_path.iterdir()) == before


def test_a_lack_of_memory_is_a_message_and_a_fault_of_ours_is_not(run, monkeypatch):  # noqa: F811
    monkeypatch.setattr("shockjax.cli.schedule.solve", lambda *given, **options: jax.numpy.zeros(2**50))
    assert "out of memory" in run("schedule shop/ft06", status=2)
    monkeypatch.setattr("shockjax.cli.schedule.solve", None)
    with pytest.raises(TypeError):
        run("schedule shop/ft06")
