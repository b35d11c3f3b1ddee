"""What makes a process start quickly: lazy imports, and compiled code from an earlier one."""

import os
import subprocess
import sys

import chex
import numpy as np

import shockjax
from shockjax.core import compile_cache
from shockjax.core.compile_cache import Store
from shockjax.scoring import kept_draws
from shockjax.supply.episodes import draws
from tests.helpers import made

COMPILE = """
import jax
from shockjax.core.compile_cache import keep_compiled_code
events = []
jax.monitoring.register_event_listener(lambda event, **facts: events.append(event))
def twice():
    jax.clear_caches()
    assert int(jax.jit(lambda x: x * 2)(21)) == 42
    return events.count("/jax/compilation_cache/cache_hits")
"""


def python(code, **variables):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("JAX_")}
    done = subprocess.run([sys.executable, "-W", "error::UserWarning", "-c", code], env=inherited | variables)
    assert done.returncode == 0


def test_help_imports_no_array_library():
    code = "import sys; from shockjax.cli import app; app(['--help'], standalone_mode=False)"
    python(f"{code}; assert 'numpy' not in sys.modules")


def test_every_public_name_is_found():
    assert sorted(shockjax.__all__) == sorted(shockjax._HOMES)
    assert all(getattr(shockjax, name) is not None for name in dir(shockjax) if not name.startswith("_"))
    assert not hasattr(shockjax, "nothing")


def test_jax_uses_the_store_and_a_damaged_entry_is_replaced(tmp_path):
    code = f"""
keep_compiled_code()
assert (twice(), twice()) == (0, 1)
from pathlib import Path
(entry,) = Path({str(tmp_path)!r}, "compiled").iterdir()
entry.write_bytes(entry.read_bytes()[:-9])
assert (twice(), twice()) == (1, 2)"""
    python(COMPILE + code, SHOCKJAX_CACHE=str(tmp_path), JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS="0")


def test_a_cache_that_the_user_has_set_up_stays(tmp_path, monkeypatch):
    import jax

    monkeypatch.setenv("SHOCKJAX_CACHE", str(tmp_path))
    before = dict(jax.config.values)
    compile_cache.keep_compiled_code()
    assert before["jax_compilation_cache_dir"] and jax.config.values == before


def test_kept_draws_are_the_generators_and_are_not_drawn_again(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOCKJAX_CACHE", str(tmp_path))
    monkeypatch.setattr(kept_draws, "BLOCK", 2)
    monkeypatch.setattr(kept_draws, "MOST_KEPT", 4)
    task, numbers, asked = made("tiny").task, [5, 3, 9, 1, 7], []
    expected = list(draws(task, 11, numbers))
    chex.assert_trees_all_equal(list(kept_draws.kept_draws(task, 11, numbers)), expected)
    monkeypatch.setattr(kept_draws, "draws", lambda task, root, some: asked.extend(some) or draws(task, root, some))
    chex.assert_trees_all_equal(list(kept_draws.kept_draws(task, 11, numbers, first=1)), expected[1:])
    assert asked == [7]
    assert not np.array_equal(next(kept_draws.kept_draws(task, 12, numbers)).demand, expected[0].demand)


def test_entries_longest_unused_make_room(tmp_path):
    store = Store(tmp_path, most_bytes=3000)
    for age, key in enumerate("ab"):
        store.put(key, bytes(1000))
        os.utime(store._file(key), (age, age))
    store.get("a")
    store.put("c", bytes(1000))
    assert [store.get(key) for key in "abc"] == [bytes(1000), None, bytes(1000)]


def test_code_serves_one_key_on_one_kind_of_processor(tmp_path, monkeypatch):
    store = Store(tmp_path)
    store.put("a", b"code")
    store._file("b").write_bytes(store._file("a").read_bytes())
    assert (store.get("a"), store.get("b")) == (b"code", None)
    monkeypatch.setattr(compile_cache, "_processor", lambda: "another")
    assert store.get("a") is None


def test_a_folder_that_cannot_be_written_only_costs_time(tmp_path):
    (tmp_path / "file").touch()
    store = Store(tmp_path / "file" / "compiled")
    store.put("a", b"code")
    assert store.get("a") is None
