"""Scenarios, records and policies on disk. The files `tests/data/*-v1.npz` are of format 1, and must always open."""

import chex
import numpy as np
import pytest

import shockjax
from shockjax.core import files
from shockjax.learn.runs import load_run
from tests.helpers import DATA, made

ORIGINAL = files.data_folder() / "supply" / "tiny" / "episodes" / "0.npz"


def changed(source, folder, **arrays):
    np.savez(folder / "changed.npz", **(dict(np.load(source)) | arrays))
    return folder / "changed.npz"


@pytest.mark.parametrize("options", [{}, {"exact": True, "backend": "numpy"}])
def test_a_saved_scenario_comes_back_whole_with_its_edits(options, tmp_path):
    env = made("small", **options)
    scenario = env.episode(4)
    scenario = scenario._replace(conditions=scenario.conditions._replace(demand=2 * scenario.conditions.demand))
    env.save(tmp_path / "doubled", scenario)
    chex.assert_trees_all_equal(env.load(tmp_path / "doubled"), scenario, strict=True)
    with pytest.raises(shockjax.InputError, match="another network"):
        made("tiny").load(tmp_path / "doubled")


def test_files_of_format_1_open():
    env = made("tiny", exact=True, backend="numpy")
    chex.assert_trees_all_close(env.load(DATA / "scenario-v1.npz"), env.episode(0), rtol=1e-12)
    replayed = shockjax.replay(DATA / "record-v1.npz")
    assert (replayed.identical, replayed.weeks) == (True, 26)
    assert shockjax.score(*load_run(DATA / "policy-v1.npz")).score == pytest.approx(0.7749, abs=1e-3)


@pytest.mark.parametrize(
    ("array", "fault"), [("after.stock", "week 10: stock"), ("after.costs_cents", "week 10: costs_cents")]
)
def test_replay_finds_one_changed_bit(array, fault, tmp_path):
    rows = np.load(DATA / "record-v1.npz")[array]
    rows.view(np.int64)[9, 0] ^= 1
    replayed = shockjax.replay(changed(DATA / "record-v1.npz", tmp_path, **{array: rows}))
    assert (replayed.identical, replayed.weeks, replayed.first_difference) == (False, 9, fault)


@pytest.mark.parametrize(
    ("array", "edit", "message"),
    [
        ("ev_target", lambda old: old + 1000, "event 0 has a target"),
        ("ev_duration", lambda old: -old, "negative duration"),
        ("ev_onset", lambda old: old * np.nan, "not a number"),
        ("ev_onset", lambda old: old[1:], "'ev_onset' is float64"),
        ("d", lambda old: -old, "demand"),
        ("d", lambda old: old.astype(object), "not a readable .npz"),
        ("meta_instance_hash", lambda old: np.array("0"), "another network"),
    ],
)
def test_a_fault_in_an_original_scenario_is_named(array, edit, message, tmp_path):
    with pytest.raises(shockjax.InputError, match=message):
        made("tiny").load(changed(ORIGINAL, tmp_path, **{array: edit(np.load(ORIGINAL)[array])}))


def test_more_events_than_the_buffer_holds_are_all_loaded(tmp_path):
    env, arrays = made("tiny"), np.load(ORIGINAL)
    many = {name: np.repeat(arrays[name], 100, axis=0) for name in arrays if name.startswith("ev_")}
    scenario = env.load(changed(ORIGINAL, tmp_path, **many))
    assert (scenario.events.type >= 0).sum() == len(many["ev_type"]) > env.task.generator.cascade.size
    assert scenario.harm == pytest.approx(100 * float(env.episode(0).harm), rel=1e-5)


def test_other_files_are_refused_by_name(tmp_path):
    (tmp_path / "cut.npz").write_bytes(ORIGINAL.read_bytes()[:2000])
    newer = changed(
        DATA / "scenario-v1.npz", tmp_path, header=np.array('{"format": "shockjax scenario", "version": 9}')
    )
    for path, message in [
        (tmp_path / "absent.npz", "cannot read"),
        (tmp_path / "cut.npz", "not a readable .npz"),
        (DATA / "policy-v1.npz", "not a shockjax scenario"),
        (newer, "format 9.*upgrade"),
    ]:
        with pytest.raises(shockjax.InputError, match=message):
            made("tiny").load(path)


def test_a_failed_write_leaves_the_old_file_and_no_litter(tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    files.write_bytes(tmp_path / "kept", b"old")
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(shockjax.InputError, match="No space left"):
        files.write_bytes(tmp_path / "kept", b"new")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_a_damaged_cache_entry_is_computed_again(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOCKJAX_CACHE", str(tmp_path))
    assert [files.cached("kind", "key", lambda value=value: value) for value in (1, 2)] == [1, 1]
    next(tmp_path.rglob("key.json")).write_text("{")
    assert files.cached("kind", "key", lambda: 3) == 3


@pytest.mark.parametrize(("name", "published"), [("tiny", 0.945), ("small", 0.673)])
def test_the_shipped_agents_get_their_published_scores(name, published):
    run = DATA.parents[1] / "agents" / f"ppo-{name}"
    assert shockjax.score(*load_run(run)).score == pytest.approx(published, abs=2e-3)
