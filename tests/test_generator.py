"""Our generator's law, against samples from shockbench-flow's."""

from functools import cache
from itertools import pairwise

import chex
import jax
import numpy as np
import pytest
from scipy.stats import mannwhitneyu

import shockjax
from shockjax.core.roots import CALIBRATION_ROOT, key_words
from shockjax.core.trees import stack, take
from shockjax.supply import calibration
from shockjax.supply import events as ev
from shockjax.supply.episodes import _drawer, draws, episode, harm_of, own_episodes
from shockjax.supply.generator import buffers
from shockjax.supply.generator.announcements import Decoys
from shockjax.supply.generator.regimes import PEACE
from shockjax.supply.information.regimes import FALSE_SHARES, REGIMES
from shockjax.supply.information.threads import CHANNELS
from shockjax.supply.queue_quantiles import open_shares, queue_lengths, queue_quantiles
from tests import signal_statistics
from tests.helpers import DATA, NETWORKS, SHARED, made, needs_shared, network_json, slow, written
from tests.scenario_statistics import HIGH_INTENSITY_DRAWS, summary, surprises

LIMIT = 4.5  # standard errors: chance alone passes it in one of some 400 figures once in 300 samples
ROOT = 7
SIGNAL_DRAWS = {"tiny": 1500, "small": 1500, "full": 500}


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
@pytest.mark.parametrize("name", ["tiny", slow("small"), slow("full")])
@pytest.mark.optimised
def test_events_and_harm_follow_the_originals_law(name):
    assert not beyond_chance(made(name).task, name)


@needs_shared
@pytest.mark.slow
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


@pytest.mark.parametrize("name", ["tiny", slow("small")])
@pytest.mark.optimised
def test_the_highest_intensity_follows_it_too(name):
    stored = np.load(DATA / f"original-{name}-0.97.npz")
    theirs = dict(zip(stored["names"].tolist(), stored["figures"], strict=True))
    ours = our_summary(made(name, intensity=0.97).task, 600, stored["cuts"])
    found = surprises(ours, 600, theirs, HIGH_INTENSITY_DRAWS[name])
    assert len(found) > 100 and max(found.values()) < LIMIT


@pytest.mark.parametrize(
    ("name", "intensities"), [("tiny", (0.62, 0.97)), slow("tiny", (0.62, 0.79, 0.97)), slow("small", (0.62, 0.97))]
)
@pytest.mark.optimised
def test_a_lower_intensitys_events_are_among_a_higher_ones(name, intensities):
    tasks = [(made(name) if intensity == 0.62 else made(name, intensity=intensity)).task for intensity in intensities]
    for scenario in zip(*(draws(task, ROOT, range(16)) for task in tasks), strict=True):
        tables = [np.stack(draw.events, axis=1)[draw.events.type != ev.NONE] for draw in scenario]
        for low, high in pairwise(tables):
            assert len(low) < len(high)
            assert np.isclose(low[:, None], high, rtol=1e-5, atol=1e-3).all(axis=-1).any(axis=1).all()
        np.testing.assert_allclose(scenario[0].demand, scenario[-1].demand, rtol=1e-6)
        calm, wild = scenario[0].information, scenario[-1].information
        low, high = (np.stack(ev.unpadded(one.threads), axis=1) for one in (calm, wild))
        assert np.isclose(low[:, None], high, rtol=1e-5, atol=1e-3).all(axis=-1).any(axis=1).all()
        chex.assert_trees_all_close(calm[1:], wild[1:], atol=1e-5)


@pytest.mark.optimised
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


@pytest.mark.parametrize("name", ["tiny", slow("small")])
@pytest.mark.optimised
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


@cache
def signal_draws(name):
    """Trimmed, since thousands are kept."""
    return [
        (
            ev.unpadded(draw.events),
            draw.demand,
            draw.information._replace(threads=ev.unpadded(draw.information.threads)),
        )
        for draw in draws(made(name).task, ROOT, range(SIGNAL_DRAWS[name]))
    ]


def signals_beyond_chance(name, scenarios):
    stored = np.load(DATA / f"original-{name}-signals.npz")
    theirs = dict(zip(stored["names"].tolist(), stored["figures"], strict=True))
    ours = signal_statistics.summary(made(name).task.atlas, scenarios)
    found = surprises(ours, len(scenarios), theirs, signal_statistics.THEIR_DRAWS[name])
    assert len(found) > 100
    return {figure for figure, size in found.items() if size > LIMIT}


@pytest.mark.parametrize("name", ["tiny", "small", slow("full")])
@pytest.mark.optimised
def test_warnings_forecasts_and_announcements_follow_the_originals_law(name):
    assert not signals_beyond_chance(name, signal_draws(name))


@pytest.mark.optimised
def test_that_check_sees_warnings_without_skill_stale_forecasts_longer_leads_and_fewer_decoys():
    scenarios, rng = signal_draws("small")[:1000], np.random.default_rng(0)

    def spoilt(information, other):
        threads = information.threads._replace(lead=2 * information.threads.lead)
        threads = take(threads, ~threads.decoy | (rng.random(len(threads.decoy)) < 0.5))
        return information._replace(threads=threads, risk=other.risk, forecast=information.forecast[np.r_[0, :51]])

    worse = [(*one[:2], spoilt(one[2], other[2])) for one, other in pairwise(scenarios)]
    assert signals_beyond_chance("small", worse) >= {
        *("informed region skill", "informed strait skill real", "forecast 0 skill"),
        *("tariff_formal real lead over 13", "ties_threat false share"),
    }


@pytest.mark.optimised
def test_each_channel_has_its_declared_false_share():
    channel, decoy = np.concatenate([(i.threads.channel, i.threads.decoy) for *_, i in signal_draws("small")], axis=1)
    found = {name: decoy[channel == CHANNELS.index(name)].mean() for name in FALSE_SHARES}
    assert found == pytest.approx(FALSE_SHARES, abs=0.035)


@pytest.mark.slow
def test_a_straits_risk_is_raised_before_a_decoy_as_before_a_real_blockade():
    """The original's sample has too few such decoys to show this."""
    found = []
    for name in NETWORKS:
        straits = made(name).task.atlas.strait
        for *_, information in signal_draws(name):
            threads = take(information.threads, information.threads.type == ev.BLOCKADE)
            risk = information.risk[threads.onset.astype(int) + 1, straits.searchsorted(threads.target) - len(straits)]
            found.append((risk, threads.decoy))
    risk, decoy = np.concatenate(found, axis=1)
    real, false = risk[decoy == 0].mean(), risk[decoy == 1].mean()
    assert false > 0.2 and false == pytest.approx(real, abs=0.15)


def test_a_regions_risk_has_its_declared_skill():
    """The chance that it is higher in a week of peace that ends within 13 weeks than in one that does not."""
    law, weeks = made("tiny").task.generator.regimes, np.arange(1, 15, dtype=np.int32)[:, None]

    def labelled(key):
        history = law.draw(key)
        return history.risk[1], history.conflicts.at(np.arange(len(law.memory), dtype=np.int32), weeks) != PEACE

    risk, troubled = map(np.asarray, jax.jit(jax.vmap(labelled))(jax.random.split(jax.random.key(0), 6000)))
    risk, onset = risk[~troubled[:, 0]], troubled.any(axis=1)[~troubled[:, 0]]
    skill = mannwhitneyu(risk[onset], risk[~onset]).statistic / onset.sum() / (~onset).sum()
    assert skill == pytest.approx(REGIMES["informed"].skill[0], abs=0.025)


def test_a_forecast_that_knows_more_errs_by_what_is_left(tmp_path):
    content, shares = network_json("tiny"), np.array([0.3, 0.2, 0.2, 0.1, 0, 0, 0, 0, 0.2])
    content["params"]["forecast_shares"] = shares.tolist()
    generator = shockjax.make(written(tmp_path, content), generator={"past_weeks": 10}).task.generator
    draw = jax.vmap(lambda key: generator._demand(key, generator.regimes.draw(key)))
    demand, forecast = map(np.asarray, jax.jit(draw)(jax.random.split(jax.random.key(0), 1000)))
    errors = np.log([demand[:, step : step + 19, 0] / forecast[:, :19, 0, step] for step in range(8)])
    unknown = 0.1**2 * shares.cumsum()[np.maximum(np.arange(8) - 1, 0)]  # of the noise of the week so many ahead
    expected = [unknown[: step + 1] @ 0.25 ** np.arange(step, -1, -1) for step in range(8)]
    np.testing.assert_allclose((errors**2).mean(axis=(1, 2)), expected, rtol=0.05)


@pytest.mark.optimised
def test_an_episode_is_the_same_alone_and_in_a_list():
    task = made("tiny").task
    chex.assert_trees_all_equal(list(own_episodes(task, ROOT, [3, 1, 2]))[1], episode(task, 1, ROOT), strict=True)


@pytest.mark.parametrize("name", ["tiny", "small", slow("full")])
@pytest.mark.optimised
def test_threads_overflow_less_than_once_in_ten_million_draws(name, monkeypatch):
    """No sample can show that. But the bound must hold where one can, and the sample's tail must point below it."""
    generator = made(name).task.generator
    counts, size = np.array([len(i.threads.type) for *_, i in signal_draws(name)]), generator.decoys.size
    assert 4 * buffers.OVERFLOW_CHANCE < 1e-7
    tenth, hundredth = np.quantile(counts, [0.9, 0.99])
    assert tenth + 6 * (hundredth - tenth) < size

    monkeypatch.setattr(buffers, "OVERFLOW_CHANCE", 0.01)
    monkeypatch.setattr(ev, "CHUNK", 1)
    assert hundredth < Decoys(generator.catalogue, generator.regimes).size < size / 2


def test_a_full_buffer_of_threads_sets_the_flag():
    env = shockjax.make("supply/tiny", generator={"past_weeks": 11})
    env.task.generator.decoys.size = 16
    drawn = [_drawer(env.task)(key_words(ROOT, number)) for number in range(40)]
    counts = np.array([(draw.information.threads.type != ev.NONE).sum() for draw in drawn])
    flags = np.array([draw.overflow for draw in drawn])
    assert flags.sum() >= 3 and (counts[flags] == 16).all() and not flags[counts < 16].any()
    with pytest.raises(shockjax.BufferFullError):
        env.episode(int(flags.argmax()), root=ROOT)


def test_a_full_buffer_sets_the_flag_and_every_entry_point_raises(tmp_path):
    env = shockjax.make("supply/tiny", generator={"cascade": {"baseline": {"policy": 0.05}}})
    env.task.generator.cascade.size = ev.CHUNK
    with pytest.raises(shockjax.BufferFullError):
        env.sample(0)
    flagged = made("tiny").episode(0)._replace(overflow=np.True_)
    for call in (
        lambda: env.reset(flagged),
        lambda: env.save(tmp_path / "scenario.npz", flagged),
        lambda: shockjax.rollout(env, shockjax.baseline(env, "max"), flagged),
        lambda: shockjax.AutoReset(env).reset(stack([flagged]), jax.random.key(0)),
    ):
        with pytest.raises(shockjax.BufferFullError):
            call()
