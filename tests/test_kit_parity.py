"""The same agent gets the same results from shockbench-flow's kit and ours."""

import dataclasses
import shutil

import numpy as np
import pytest

import shockjax
from shockjax.kit.contestants import policy_seed
from tests.data.rule_agent import Agent
from tests.helpers import DATA

pytest.importorskip("shockbench_flow_agent", reason="needs the shockbench extra, on Python 3.12 or 3.13")

import shockbench_flow_agent as original
from shockbench_flow.omega import seeds

from tests.original_kit import calibrated

EPISODES = [0, 1, 2, 3, 4, 7, 13, 45, 48]  # all four harm levels; 13 is not of the dev split
OUR_OWN = {"omega_hash", "generator_id", "seconds", "policy_seconds", "first_error"}


class Steady(Agent):
    def act(self, observation):
        return {"flows": 0.7 * self.capacity * observation["action_mask"]}


def assert_same(ours, theirs, but=()):
    """Ours may have more fields."""
    if dataclasses.is_dataclass(theirs):
        ours, theirs = vars(ours), vars(theirs)
    if isinstance(theirs, dict):
        assert set(theirs) <= set(ours)
        for name in set(theirs) - OUR_OWN - set(but):
            assert_same(ours[name], theirs[name], but)
    elif isinstance(theirs, list | tuple | np.ndarray):
        assert len(ours) == len(theirs)
        for one, other in zip(ours, theirs, strict=True):
            assert_same(one, other, but)
    elif isinstance(theirs, float) or (type(theirs) is int and theirs > 1e6):
        assert ours == pytest.approx(theirs, rel=1e-7, abs=1e-7)
    else:
        assert ours == theirs


@pytest.fixture(scope="module")
def sets():
    with calibrated("tiny"):
        yield [kit.EpisodeSet.build("tiny", EPISODES, cache_dir=False) for kit in (shockjax, original)]


def test_sets_scores_intervals_and_comparisons_are_the_originals(sets):
    assert_same(*sets)
    ours, theirs = (one.compare(Agent, Steady, level=0.8, n_boot=500, seed=3) for one in sets)
    assert_same(ours, theirs)
    assert (theirs.a.pooled, theirs.a.fallback_weeks, theirs.a.invalid_entries) == (True, 36, 9)
    assert ours.a.rows[0]["first_error"].startswith(theirs.a.rows[0]["first_error"])
    assert_same(*(one.rss(theirs.b.J_cents) for one in sets))


def test_a_folders_summary_is_the_originals(tmp_path):
    shutil.copy(DATA / "rule_agent.py", tmp_path / "agent.py")
    with calibrated("tiny"):
        ours, theirs = (kit.evaluate(tmp_path, [2, 0], "informed", cache_dir=False) for kit in (shockjax, original))
    texts = ("command", "fq_cache", "entropy_source", "wire_tag", "rss_pooled_null_reason", "oracle_solver")
    uncomputed = ("J_oracle0_cents", "oracle0_status", "oracle0_solver", "trajectory_sha256")
    assert_same(ours, theirs, but=(*texts, *uncomputed, "cut_points", "bank_seconds"))
    assert_same(ours["cut_points"]["h"], theirs["cut_points"]["h"])
    assert (ours["mode"], ours["d9_weeks_total"]) == ("subprocess", 8)


def test_quick_scores_are_the_originals():
    ours, theirs = (kit.EpisodeSet.build("tiny", quick=True, cache_dir=False) for kit in (shockjax, original))
    assert_same(ours, theirs)
    assert_same(ours.score(Agent), theirs.score(Agent))


def test_another_root_of_the_original_is_drawn_on_request():
    ours = shockjax.EpisodeSet.build("tiny", 1, entropy=7, source="shockbench")
    with calibrated("tiny"):
        theirs = original.EpisodeSet.build("tiny", 1, entropy=7, cache_dir=False)
        assert_same(ours.score(Agent), theirs.score(Agent))


def test_the_largest_seed_inputs_give_the_originals_seed():
    assert policy_seed(2**119 - 1, 2**32 - 1, "ab") == seeds.policy_seed(2**119 - 1, "train", 2**32 - 1, "ab")
