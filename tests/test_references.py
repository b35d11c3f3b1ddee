"""The naive rule, the clairvoyant plan and the score, against the benchmark's published figures."""

import numpy as np
import pytest

import shockjax
from shockjax.scoring.references import clairvoyant_costs
from shockjax.scoring.statistics import estimate, harm_level
from shockjax.supply import calibration
from shockjax.supply.nominal import normal_flows
from tests.helpers import NETWORKS, figures, made, needs_shared, slow


def exact(name):
    return made(name, exact=True, backend="numpy")


@needs_shared
@pytest.mark.parametrize("name", NETWORKS)
def test_dev_split_has_the_benchmarks_levels_and_costs(name):
    rows, theirs = shockjax.score(exact(name), "naive").rows, figures(name)["dev"]
    assert [(row["episode"], row["stratum"]) for row in rows] == [(row["episode"], row["stratum"]) for row in theirs]
    for row, their in zip(rows, theirs, strict=True):
        assert row["J_policy_cents"] == pytest.approx(their["J_naive_cents"], rel=1e-6)
        assert row["J_naive_cents"] == pytest.approx(their["J_naive_cents"], rel=1e-6)
        assert row["J_clairvoyant_cents"] == pytest.approx(their["J_oracle_cents"], rel=1e-6)


@pytest.mark.parametrize(("name", "every"), [("tiny", 1), ("small", 1), slow("full", 10)])
def test_shipped_clairvoyant_costs_are_what_the_solver_finds(name, every):
    env = exact(name)
    rows = env.task.shipped["dev"][::every]
    costs = clairvoyant_costs(env.network, [env.episode(row["episode"]) for row in rows])
    assert costs == pytest.approx([row["J_clairvoyant_cents"] for row in rows], rel=1e-8)


@pytest.mark.parametrize(("name", "published"), [("tiny", 0.756), ("small", 0.409)])
def test_sending_the_maximum_gets_its_published_score(name, published):
    result = shockjax.score(made(name), "max")
    assert result.score == pytest.approx(published, abs=5e-4)
    assert result.interval[0] < published < result.interval[1]
    assert (result.source, result.weighted, result.invalid_requests) == ("shockbench", True, 0)


def test_the_naive_rule_in_jax_scores_zero():
    assert shockjax.score(made("tiny"), shockjax.baseline(made("tiny"), "naive")).score == pytest.approx(0, abs=1e-8)


@pytest.mark.parametrize("name", NETWORKS)
def test_our_normal_plan_is_as_cheap_as_the_benchmarks(name):
    net, shipped = exact(name).network, calibration.plan_flows(exact(name).task)
    ours, to_market = normal_flows(net), np.isin(net.routes.destination.of[net.routes.slots], np.r_[net.stocks.markets])
    assert ours @ net.routes.path_freight == pytest.approx(shipped @ net.routes.path_freight, rel=1e-7)
    assert ours @ to_market == pytest.approx(shipped @ to_market, rel=1e-7)


@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.parametrize("intensity", [0.62, 0.79, 0.95, 0.97])
def test_what_scoring_needs_ships_for_every_intensity(name, intensity):
    task = shockjax.make(f"supply/{name}", intensity=intensity, backend="numpy").task
    assert len(task.shipped["queue_quantiles"]) == len(task.network.queues.names)
    assert sorted(task.shipped["cut_points"]) == task.shipped["cut_points"]


def test_levels_weigh_as_the_benchmark_says():
    gain, room = np.array([1, 3, 4, 0, 10]), np.array([4, 4, 10, 20, 10])
    value, _, weighted = estimate(gain, room, np.array([1, 1, 2, 3, 4]))
    assert weighted and value == pytest.approx(
        (0.5 * 2 + 0.3 * 4 + 0.05 * 10) / (0.5 * 4 + 0.3 * 10 + 0.15 * 20 + 0.05 * 10)
    )
    value, _, weighted = estimate(gain, room, np.array([1, 1, 2, 3, 3]))
    assert not weighted and value == pytest.approx(18 / 48)
    assert estimate(gain[:1], room[:1], np.array([1])).interval is None
    assert [harm_level(harm, [1, 2, 3]) for harm in (0, 1, 1.5, 3, 4)] == [1, 1, 2, 3, 4]
    with pytest.raises(shockjax.InputError, match="no score exists"):
        estimate(gain, 0 * room, np.ones(5))


def test_the_interval_is_as_wide_as_the_scores_spread():
    rng, level = np.random.default_rng(0), np.repeat([1, 2, 3, 4], 50)
    low, high = estimate(rng.normal(5, 1, 200), np.full(200, 10), level).interval
    deviation = np.linalg.norm([0.5, 0.3, 0.15, 0.05]) / np.sqrt(50) / 10
    assert high - low == pytest.approx(2 * 1.645 * deviation, rel=0.2)


def test_a_paired_comparison_cancels_what_two_policies_share():
    env = made("tiny", backend="numpy")
    result = shockjax.compare(env, lambda obs: np.full(20, 1.0, np.float32), lambda obs: np.full(20, 0.98, np.float32))
    assert result.difference == pytest.approx(result.first.score - result.second.score)
    assert np.ptp(result.interval) < np.ptp(result.first.interval) / 3


def test_a_score_refuses_episodes_that_are_cut_short():
    with pytest.raises(shockjax.InputError, match="whole episodes"):
        shockjax.score(made("tiny", backend="numpy", rules=shockjax.Rules(max_steps=5)), "max")
