"""Costs by component, place and period add up to those of the simulator and the solver."""

import csv

import numpy as np
import pytest

import shockjax
from shockjax import InputError, lab
from shockjax.shop import Instance, ShopEnv, solve
from tests.helpers import made, network_json, slow, unusual, written
from tests.random_shops import random_shop
from tests.test_cli import run as run

CENTS = 10  # dollars; the simulator rounds each item to a cent


@pytest.mark.parametrize("name", ["tiny", slow("small")])
def test_items_add_up_to_the_benchmarks_own_costs(name):
    env = made(name, backend="numpy", exact=True)
    row = env.task.shipped["dev"][-1]
    scenario = env.episode(row["episode"])
    result = lab.attribute(env, "max", scenario)
    own = shockjax.rollout(env, shockjax.baseline(env, "max"), scenario).info
    assert result.rivals == ["naive", "clairvoyant"]
    np.testing.assert_allclose(result.costs["max"].sum(axis=1)[:, :-1], own["costs"], atol=1)
    for rival in result.rivals:
        assert result.totals[rival][0] == pytest.approx(row[f"J_{rival}_cents"] / 100, rel=1e-7)
        for axis in ("component", "place", "period"):
            difference = own["net_cost"].sum() - result.totals[rival][0]
            assert sum(result.by(axis, rival).values()) == pytest.approx(difference, abs=CENTS)

    def payers(component):
        paid = result.costs["naive"][..., result.components.index(component)].any(axis=0)
        return {env.network.graph.nodes[node].type for node in np.array(result.places)[paid]}

    assert (payers("shortage"), payers("shed"), payers("queue_holding")) == ({"sink"}, {"grid"}, {"chokepoint"})


def test_items_add_up_with_backlogs_and_starting_queues(tmp_path):
    env = shockjax.make(written(tmp_path, unusual(network_json("tiny"), "base_first")), backend="numpy", exact=True)
    result = lab.attribute(
        env, "max", lab.calm(env), against="clairvoyant", what_if="Taiwan grid down from week 5 for 6 weeks"
    )
    assert result.total("clairvoyant").value > 0
    for name, costs in result.costs.items():
        assert costs.sum() == pytest.approx(result.totals[name][0], abs=CENTS)


@pytest.mark.parametrize("objective", ["makespan", "tardiness"])
def test_a_shops_items_add_up_by_machine_and_by_job(objective):
    for seed in range(12):
        shop = random_shop(seed)
        env = ShopEnv(shop, backend="numpy", exact=True, reward=objective)
        figures = [solve(shop, name).metrics for name in ("lpt", "spt")]
        own, theirs = (one.makespan if objective == "makespan" else one.total_tardiness for one in figures)
        for by_job in (False, True):
            result = lab.attribute(env, "lpt", env.sample(0), against="spt", by_job=by_job)
            assert result.places == (shop.job_ids if by_job else shop.machine_ids)
            assert result.difference("spt").sum() == pytest.approx(own - theirs, abs=1e-6)
        over_time = lab.play(env, "lpt", env.sample(0)).over_time[0]
        np.testing.assert_allclose(result.costs["lpt"].sum(axis=(1, 2)), over_time, atol=1e-6)


def test_a_breakdown_on_the_critical_path_is_booked_to_its_machine():
    env = ShopEnv(Instance.of_jobs("two", [[{0: 4}, {1: 3}], [{2: 1}]], 3), backend="numpy", exact=True)
    result = lab.attribute(env, "spt", env.sample(0), what_if="machine M1 down from 2 to 10")
    assert result.components == ["work", "downtime", "waiting"] and result.rivals == ["mwkr"]
    np.testing.assert_allclose(result.costs["spt"].sum(axis=0), [[4, 0, 0], [3, 6, 0], [0, 0, 0]], atol=1e-9)
    with pytest.raises(InputError, match="only a supply network has a clairvoyant plan"):
        lab.attribute(env, "spt", env.sample(0), against="clairvoyant")


def test_the_command_writes_rows_that_add_up(run, tmp_path):
    result = run("attribute spt --env shop/ft06 --episodes 1 --csv rows.csv --json")
    with open(tmp_path / "rows.csv", newline="") as file:
        difference = sum(float(row["difference"]) for row in csv.DictReader(file))
    assert difference == result["rivals"]["mwkr"]["difference"]["value"] == 88 - 61
