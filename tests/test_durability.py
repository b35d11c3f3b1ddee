"""Kills, full disks, rival processes and damaged caches lose nothing, and change no score."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import shockjax
from shockjax.core import files
from shockjax.scoring.episode_sets import Episodes
from shockjax.scoring.references import references
from shockjax.supply import calibration
from shockjax.supply.definition import Task, shared_task
from shockjax.supply.scenario_files import calm_scenario
from tests.helpers import network_json, written
from tests.test_loop import curve, trained

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals, links and pipes")
COSTS = """
import json, shockjax
rows = shockjax.EpisodeSet.build("tiny", [29, 30, 31]).references
print(json.dumps([[row["J_naive_cents"], row["J_clairvoyant_cents"]] for row in rows]))
"""


def start(code, *arguments):
    command = [sys.executable, "-c", code, *arguments]
    return subprocess.Popen(command, cwd=Path(__file__).parents[1], stdout=subprocess.PIPE, text=True)


@posix
def test_a_kill_in_the_middle_of_a_write_leaves_the_old_file(tmp_path):
    code = """
import resource, signal, sys
from shockjax.core.files import write_bytes
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)  # the system kills the process at its thousandth byte
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
write_bytes(sys.argv[1], bytes(100_000))
"""
    files.write_bytes(tmp_path / "kept", b"old")
    with start(code, tmp_path / "kept") as process:
        assert process.wait() == -signal.SIGXFSZ
    assert (tmp_path / "kept").read_bytes() == b"old"
    assert [path.stat().st_size for path in tmp_path.glob(".*.tmp")] == [1000]


def test_a_run_resumes_to_the_same_end_whichever_write_met_a_full_disk(tmp_path, monkeypatch):
    whole, sync = trained(tmp_path / "whole", steps=16, checkpoints=2)[-1], os.fsync
    for room in range(5):  # a checkpoint, its curve and its events, and then the first two again
        allowed = iter(range(room))

        def fill(descriptor, allowed=allowed):
            if next(allowed, None) is None:
                raise OSError(28, "No space left on device")

        monkeypatch.setattr("os.fsync", fill)
        with pytest.raises(shockjax.InputError, match="No space left"):
            trained(folder := tmp_path / str(room), steps=16, checkpoints=2)
        monkeypatch.setattr("os.fsync", sync)
        assert trained(folder, steps=16, checkpoints=2)[-1].policies == whole.policies
        assert curve(folder, "steps", "error") == curve(tmp_path / "whole", "steps", "error")


@posix
def test_a_write_goes_through_a_link_and_replaces_no_pipe(tmp_path):
    (tmp_path / "link").symlink_to("target")
    files.write_bytes(tmp_path / "link", b"new")
    assert (tmp_path / "link").is_symlink() and (tmp_path / "target").read_bytes() == b"new"
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(shockjax.InputError, match="pipe"):
        files.write_bytes(tmp_path / "pipe", b"new")
    assert (tmp_path / "pipe").is_fifo()


def costs(capsys):
    exec(COSTS, {})
    return json.loads(capsys.readouterr().out)


def test_two_processes_share_a_cache_and_no_damage_to_it_changes_a_cost(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("SHOCKJAX_CACHE", str(tmp_path))
    with start(COSTS) as one, start(COSTS) as other:
        first, second = (json.loads(process.communicate()[0]) for process in (one, other))
    entries = sorted(tmp_path.glob("*/*.json"))
    sound = [entry.read_text() for entry in entries]
    assert first == second == costs(capsys) and len(entries) == 6 and not list(tmp_path.rglob("*.tmp"))

    value = str(json.loads(sound[0])["value"])
    damage = [sound[0].replace(value, value[:-1]), sound[2], "", value, sound[4][:-5], '{"value": 1, "checksum": null}']
    for entry, text in zip(entries, damage, strict=True):
        entry.write_text(text)
    assert costs(capsys) == first and [entry.read_text() for entry in entries] == sound


class Calm(Episodes):
    def scenarios(self):
        yield calm_scenario(self.task)


def test_nothing_cached_serves_a_changed_network_or_generator(tmp_path, monkeypatch):
    """The path stays the same, as when a user edits the file. A price is in no scenario, so only the key can tell."""
    computed = []

    def noted(task):
        computed.append(task.digest)
        return [0.0] * len(task.network.queues.names)

    monkeypatch.setenv("SHOCKJAX_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(calibration, "compute_queue_quantiles", noted)
    monkeypatch.setattr(calibration, "compute_cut_points", noted)

    def figures(opened, **options):
        task, before = opened(written(tmp_path, content), **options), len(computed)
        (row,) = references(Calm(task, "shockjax", 1, [0]), n_jobs=1)
        return row["J_naive_cents"], row["J_clairvoyant_cents"], len(computed) - before

    content = network_json("tiny")
    first = figures(shared_task)
    assert first[2] == 2 and figures(Task.open) == (*first[:2], 0)
    assert figures(shared_task, intensity=0.79)[2] == figures(shared_task, generator={"past_weeks": 9})[2] == 2
    written(tmp_path, {"past_weeks": 8}, "network.generator.json")
    assert figures(shared_task)[2] == 2
    for stock in (stock for node in content["nodes"] for stock in node.get("stock", {}).values()):
        stock["holding_cost"] = stock.get("holding_cost") and 2 * stock["holding_cost"]
    dearer = figures(shared_task)
    assert dearer[0] > first[0] and dearer[1] > first[1] and dearer[2] == 2


def test_the_order_of_keys_changes_neither_a_networks_hash_nor_its_arrays(tmp_path):
    content = network_json("small")
    turned = json.loads(json.dumps(content), object_pairs_hook=lambda pairs: dict(reversed(pairs)))
    one, other = (Task.open(written(tmp_path, each)).network for each in (content, turned))
    assert one.digest == other.digest
    for part in ("stocks", "lines", "markets", "routes", "queues"):
        assert getattr(one, part).names == getattr(other, part).names
    assert one.grids.fuel_share.tolist() == other.grids.fuel_share.tolist()
