"""A user's own network."""

import json
import pickle
from functools import reduce
from operator import getitem

import jax
import numpy as np
import pytest

import shockjax
from shockjax.core.files import data_folder
from shockjax.supply import calibration
from shockjax.supply.scenario_files import calm_scenario
from tests.helpers import made, network_json, written

EXAMPLE = data_folder() / "examples" / "corner-shop.json"


def test_three_weeks_worked_by_hand():
    env = shockjax.make(EXAMPLE, action="quantities", exact=True, backend="numpy")
    scenario, costs = calm_scenario(env.task), []
    state, _ = env.reset(scenario)
    for flows in ([500.0, 0.0], [0.0, 30.0], [0.0, 0.0]):
        state, _, reward, *_ = env.step(scenario, state, {"flows": np.array(flows)})
        costs.append(-reward)
    # 1: the sea edge takes 120 at $2, and the shop sells 100 of its 150 and holds 50 at $1.
    # 2: 30 fly at $20 and land at once, so 20 sales are lost at $90.
    # 3: the 120 land; 100 are sold and 20 held.
    assert costs == pytest.approx([240 + 50, 600 + 1800, 20])


@pytest.mark.optimised
def test_a_network_without_straits_grids_or_fabs_is_drawn_calibrated_and_scored(monkeypatch):
    env = shockjax.make(EXAMPLE)
    assert jax.eval_shape(env.sample, jax.random.key(0)).bulletins.reopens_in.shape == (env.horizon, 0)
    result = shockjax.score(env, "max")
    assert result.source == "shockjax" and sorted(row["stratum"] for row in result.rows) == sorted([1, 2, 3, 4] * 5)
    for row in result.rows:  # a policy's cost is rounded to the cent every week
        assert row["J_clairvoyant_cents"] <= min(row["J_naive_cents"], row["J_policy_cents"]) + env.horizon
    monkeypatch.setattr(calibration, "compute_cut_points", None)
    monkeypatch.setattr("shockjax.scoring.references.clairvoyant_cents", None)
    assert shockjax.score(env, "max") == result  # from the cache
    with pytest.raises(shockjax.InputError, match="numbers from 2147483648"):
        env.episode(0)


def test_a_generator_file_beside_the_network_changes_the_default(tmp_path):
    path = written(tmp_path, network_json("tiny"), "mine.json")
    assert shockjax.make(path).task.settings.past_weeks == 3725
    written(tmp_path, {"past_weeks": 100, "cascade": {"spillover": 0.3}}, "mine.generator.json")
    settings = shockjax.make(path, generator={"past_weeks": 50}).task.settings
    assert (settings.past_weeks, settings.cascade.spillover, settings.cascade.delay_weeks) == (50, 0.3, 1)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_is_the_same_network(encoding, tmp_path):
    path = tmp_path / "NETWORK.JSON"
    path.write_bytes(json.dumps(network_json("tiny"), indent=2).replace("\n", "\r\n").encode(encoding))
    assert shockjax.make(path).network.digest == made("tiny").network.digest


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        (("T",), 10**6, "T: Input should be less than or equal to 520"),
        (("schema_version",), "2", "has format '2', and this release reads up to '1'"),
        (("schema_version",), 1, "schema_version"),
        (("edges", 0, "u0"), -1, "edges/0/u0"),
        (("edges", 0, "u0"), "12", "edges/0/u0"),
        (("edges", 0, "u0"), None, "needs a capacity"),
        (("edges", 0, "c0"), float("nan"), "edges/0/c0"),
        (("edges", 0, "head"), "nowhere", "there is no node 'nowhere'"),
        (("edges", 0, "K"), ["wafer"], "wafer"),
        (("edges", 0, "tau"), 0, "tau must be at least 1"),
        (("edges", 0, "alt_of"), {"lane": "none"}, "there is no lane 'none'"),
        (("edges", 0, "capacity"), 5, "edges/0/capacity"),
        (("nodes", 0, "region"), "Atlantis", "there is no region 'Atlantis'"),
        (("nodes", 0, "type"), "fab", "the section 'fab'"),
        (("lanes", 0, "chokepoints"), [], "chokepoints must match"),
        (("initial_state", "stock", 0, "qty"), 1e9, "exceeds the storage"),
        (("initial_state", "pipeline", 0, "arrival_week"), 99, "must arrive tau weeks after"),
        (("regions", 1), "TW", "region 'TW' appears 2 times"),
    ],
)
def test_a_fault_in_the_file_is_named(place, value, message, tmp_path):
    content = network_json("tiny")
    reduce(getitem, place[:-1], content)[place[-1]] = value
    with pytest.raises(shockjax.InputError, match=message):
        shockjax.make(written(tmp_path, content))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not valid JSON"),
        ("[]", "top level"),
        ('{"T": 1, "T": 2}', "'T' appears twice"),
        ("[" * 10**5, "too deeply"),
    ],
    ids=["empty", "list", "twice", "deep"],
)
def test_text_that_is_no_network_is_refused(text, message, tmp_path):
    (tmp_path / "network.json").write_text(text)
    with pytest.raises(shockjax.InputError, match=message):
        shockjax.make(tmp_path / "network.json")


def test_a_generator_that_cannot_work_is_refused():
    for options, message in [
        ({"intensity": 0.999}, "cascades never end"),
        ({"generator": {"regimes": {"dyads": [["CN", "Mars"]]}}}, "no region 'Mars'"),
        ({"generator": {"cascade": {"baseline": {"policy": 1e6}}}}, "lower the intensity or the rates"),
    ]:
        with pytest.raises(shockjax.InputError, match=message):
            shockjax.make("supply/tiny", **options).sample(0)


def test_a_scenario_of_a_network_with_other_figures_is_refused(tmp_path):
    content = network_json("tiny")
    content["edges"][0]["u0"] *= 2
    env = shockjax.make(written(tmp_path, content), backend="numpy")
    with pytest.raises(shockjax.InputError, match="another network"):
        env.reset(made("tiny", backend="numpy").episode(0))


def test_an_environment_survives_a_pickle():
    env = shockjax.make("tiny", regime="standard", reward="scaled", backend="numpy")
    played = [
        each.step(s := each.episode(0), each.reset(s)[0], np.ones(20))
        for each in (env, pickle.loads(pickle.dumps(env)))
    ]
    assert played[0].reward == played[1].reward and "warning" in played[1].obs
