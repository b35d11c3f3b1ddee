"""Our generator's law, against samples from shockbench-flow's."""

from functools import cache
from itertools import pairwise

import jax
import numpy as np
import pytest

import shockjax
from shockjax.core.trees import stack
from shockjax.supply import calibration
from shockjax.supply import events as ev
from shockjax.supply.episodes import CALIBRATION_ROOT, draws, harm_of
from shockjax.supply.queue_quantiles import open_shares, queue_lengths, queue_quantiles
from tests.helpers import DATA, NETWORKS, SHARED, made, needs_shared
from tests.scenario_statistics import HIGH_INTENSITY_DRAWS, summary, surprises

LIMIT = 4.5  # standard errors: chance alone passes it in one of some 400 figures once in 300 samples
ROOT = 7


def our_summary(task, count, cuts):
    scenarios = [(ev.padded(one.events, 0), harm_of(task, one.events)) for one in draws(task, ROOT, range(count))]
    tables = [events._asdict() | {"draw": np.full(len(events.type), n)} for n, (events, _) in enumerate(scenarios)]
    table = {name: np.concatenate([one[name] for one in tables]) for name in tables[0]}
    # The original draws repair times only where there is something to repair.
    industrial = np.isin(table["region"], [*task.atlas.fab_region, *task.atlas.plant_region])
    table |= {name: table[name] * industrial for name in ("dead_time", "recovery")}
    real = table["type"] != ev.NONE
    return summary({name: column[real] for name, column in table.items()}, np.array([h for _, h in scenarios]), cuts)


@cache
def their_summary(name):
    table = dict(np.load(SHARED / f"{name}-events.npz"))
    cuts = np.quantile(table["harm_usd"], [0.5, 0.8, 0.95])
    return summary(table, table["harm_usd"], cuts), cuts


def beyond_chance(task, name, count=4000):
    theirs, cuts = their_summary(name)
    found = surprises(our_summary(task, count, cuts), count, theirs, 2000)
    assert len(found) > 150
    return {figure: round(size, 1) for figure, size in found.items() if size > LIMIT}


@needs_shared
@pytest.mark.parametrize("name", NETWORKS)
def test_events_and_harm_follow_the_originals_law(name):
    assert not beyond_chance(made(name).task, name)


@needs_shared
def test_that_check_sees_each_main_rate_changed_by_a_fifth():
    settings = made("small").task.settings
    usual, kinds = settings.cascade.baseline, settings.events
    military = {name: {"military": 0.8 * own.military} for name, own in settings.cascade.baseline_by_region.items()}
    fewer_wars = {"cascade": {"baseline": {"military": 0.8 * usual.military}, "baseline_by_region": military}}
    more_weather = {"events": {"weather_closure": {"frequency": 1.2 * kinds.weather_closure.frequency}}}
    more_policy = {"cascade": {"baseline": {"policy": 1.2 * usual.policy}}}
    fewer_strikes = {"events": {"port_strike": {"frequency": 0.8 * kinds.port_strike.frequency}}}
    # Weather and strikes touch no other type of event, so each shares a sample with a change to the cascade.
    for changes, figures in [
        (fewer_wars | more_weather, {"log military", "weather_closure type 7"}),
        (more_policy | fewer_strikes, {"log policy", "port_strike type 8"}),
    ]:
        assert figures <= set(beyond_chance(shockjax.make("supply/small", generator=changes).task, "small"))


@pytest.mark.parametrize("name", NETWORKS)
def test_the_highest_intensity_follows_it_too(name):
    stored = np.load(DATA / f"original-{name}-0.97.npz")
    theirs = dict(zip(stored["names"].tolist(), stored["figures"], strict=True))
    ours = our_summary(made(name, intensity=0.97).task, 600, stored["cuts"])
    found = surprises(ours, 600, theirs, HIGH_INTENSITY_DRAWS[name])
    assert len(found) > 100 and max(found.values()) < LIMIT


@pytest.mark.parametrize(("name", "intensities"), [("tiny", (0.62, 0.79, 0.97)), ("small", (0.62, 0.97))])
def test_a_lower_intensitys_events_are_among_a_higher_ones(name, intensities):
    tasks = [(made(name) if intensity == 0.62 else made(name, intensity=intensity)).task for intensity in intensities]
    for scenario in zip(*(draws(task, ROOT, range(16)) for task in tasks), strict=True):
        tables = [np.stack(draw.events, axis=1)[draw.events.type != ev.NONE] for draw in scenario]
        for low, high in pairwise(tables):
            assert len(low) < len(high)
            assert np.isclose(low[:, None], high, rtol=1e-5, atol=1e-3).all(axis=-1).any(axis=1).all()
        np.testing.assert_allclose(scenario[0].demand, scenario[-1].demand, rtol=1e-6)


def test_demand_has_its_mean_spread_and_memory():
    task = made("small").task
    wanted = task.network.markets.mean > 0
    markets, demand = task.network.markets, stack([draw.demand for draw in draws(task, ROOT, range(500))])
    level = np.log(demand[..., wanted] / markets.mean[wanted])
    deviation = (markets.noise / np.sqrt(1 - markets.memory**2))[wanted]
    np.testing.assert_allclose(level.mean(axis=(0, 1)), 0, atol=0.005)
    np.testing.assert_allclose(level[:, 0].std(axis=0), deviation, rtol=0.12)
    np.testing.assert_allclose(
        (level[:, 1:] * level[:, :-1]).mean(axis=(0, 1)) / deviation**2, markets.memory[wanted], atol=0.04
    )


@pytest.mark.parametrize("name", ["tiny", "small"])
def test_computed_cut_points_and_queue_quantiles_are_the_benchmarks(name):
    task, rng = made(name).task, np.random.default_rng(0)
    assert calibration.compute_cut_points(task) == pytest.approx(task.shipped["cut_points"], rel=0.07)

    # These are nearly the largest of 1,000 draws, so they vary a lot. The benchmark's should look like one of ours.
    flows = calibration.plan_flows(task)
    lengths = queue_lengths(task.network, flows, open_shares(task, draws(task, CALIBRATION_ROOT, range(5000))))
    ours = np.array([queue_quantiles(task.network, flows, lengths[rng.permutation(5000)[:1000]]) for _ in range(40)])
    used = ours.all(axis=0)
    ours, theirs = np.log(ours[:, used]), np.log(np.array(task.shipped["queue_quantiles"])[used])
    assert used.sum() >= 3 and (abs(ours.mean(axis=0) - theirs) <= 4 * ours.std(axis=0) + 1e-4).all()


def test_a_full_buffer_sets_the_flag_and_every_entry_point_raises(tmp_path):
    env = shockjax.make("supply/tiny", generator={"cascade": {"baseline": {"policy": 0.05}}})
    env.task.generator.cascade.size = ev.CHUNK
    with pytest.raises(shockjax.BufferFullError):
        env.sample(0)
    with pytest.raises(shockjax.BufferFullError):
        env.episode(0, root=ROOT)
    flagged = made("tiny").episode(0)._replace(overflow=np.True_)
    for call in (
        lambda: env.reset(flagged),
        lambda: env.save(tmp_path / "scenario.npz", flagged),
        lambda: shockjax.rollout(env, shockjax.baseline(env, "max"), flagged),
        lambda: shockjax.AutoReset(env).reset(stack([flagged]), jax.random.key(0)),
    ):
        with pytest.raises(shockjax.BufferFullError):
            call()
