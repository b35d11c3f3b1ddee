"""Random shops keep to their law, and every draw can be played."""

import json
import subprocess
import sys
from functools import cache

import jax
import numpy as np
import pytest
from scipy import stats

import shockjax
from shockjax.core.trees import leaves, take
from shockjax.shop import ClassicShops, DynamicShops, ShopEnv, check_schedule
from shockjax.shop.scenario import Kind, sizes_of
from tests import shop_statistics

pytestmark = pytest.mark.optimised  # the tests share their draws, and one compares bits


@cache
def rough():
    env = shockjax.make("shop/dynamic", generator=shop_statistics.ROUGH | {"jobs": 200}, record=True)
    return env, env.source.settings, shop_statistics.drawn(env, 300)


@cache
def played():
    env, _, scenarios = rough()
    scenarios = take(scenarios, slice(64))
    return scenarios, *shop_statistics.simulated(env, scenarios, "spt")


def test_classic_shops_follow_taillards_law():
    env = shockjax.make("shop/classic", generator={"jobs": 3000, "machines": 3}, backend="numpy")
    group, work, *_ = (scenario := env.sample(0)).jobs.routes
    assert sizes_of(scenario) == env.sizes == ClassicShops(3000, 3).sizes
    orders, by_order = np.unique(group[:, :3], axis=0, return_counts=True)
    times, by_time = np.unique(work[:, :3], return_counts=True)
    assert (np.sort(orders) == [0, 1, 2]).all() and len(orders) == 6 and times.tolist() == list(range(1, 100))
    assert min(stats.chisquare(by_order).pvalue, stats.chisquare(by_time).pvalue) > 0.01


def test_draws_meet_their_targets():
    _, law, scenarios = rough()
    realised = shop_statistics.of_draws(law, scenarios)
    assert realised == pytest.approx({name: shop_statistics.target(law, name) for name in realised}, rel=0.03)


def test_schedules_load_every_group_to_the_target():
    scenarios, _, schedules = played()
    loads = shop_statistics.loads(rough()[1], scenarios, schedules)
    assert loads.mean() == pytest.approx(0.7, rel=0.03) and loads == pytest.approx(0.7, rel=0.06)


def test_every_change_takes_effect_and_schedules_are_feasible():
    scenarios, states, schedules = played()
    for place, (state, schedule) in enumerate(zip(states, schedules, strict=True)):
        scenario, jobs = take(scenarios, place), state.world.disruption.jobs
        events = take(scenario.events, np.isfinite(scenario.events.time))
        assert state.terminated and (jobs.routes.length == scenario.jobs.routes.length).all()
        assert len(schedule.work.job) <= sizes_of(scenario).starts
        for kind, column in ((Kind.CANCELLATION, "time"), (Kind.DUE_DATE, "value"), (Kind.PRIORITY_CHANGE, "value")):
            rows = take(events, events.kind == kind)
            rows = take(rows, rows.time <= jobs.cancelled_at[rows.target])
            now = {Kind.CANCELLATION: jobs.cancelled_at, Kind.DUE_DATE: jobs.due}.get(kind, jobs.priority)
            assert (now[rows.target] == getattr(rows, column)).all()
        rows = take(events, np.isin(events.kind, (Kind.TIME_CHANGE, Kind.ROUTE_CHANGE)))
        begins = np.full(jobs.routes.work.shape, np.inf)
        np.minimum.at(begins, (schedule.work.job, schedule.work.operation), schedule.work.start)
        assert (rows.time <= begins[rows.target, rows.step]).all()
        assert place >= 2 or check_schedule(scenario, schedule) == []


def test_draws_are_in_order_and_within_their_sizes():
    env, _, scenarios = rough()
    needed, events = sizes_of(scenarios), scenarios.events
    assert needed._replace(starts=env.sizes.starts) == env.sizes and needed.starts <= env.sizes.starts
    assert (np.diff(scenarios.arrival) >= 0).all() and (events.time[:, -1] == np.inf).all()
    later, happens = events.time[:, 1:] > events.time[:, :-1], np.isfinite(events.time[:, 1:])
    in_turn = (events.time[:, 1:] == events.time[:, :-1]) & (np.diff(events.kind) >= 0)
    assert (later | in_turn)[happens].all() and not events.kind[:, 1:][~happens].any()
    assert (scenarios.jobs.routes.work[..., -1] == 0).all() and (scenarios.reroutes.work[..., -1] == 0).all()


def test_a_job_as_it_arrives_says_nothing_of_its_changes():
    _, law, scenarios = rough()
    events, routes = scenarios.events, scenarios.jobs.routes
    shown = (
        routes.length,
        routes.work_left[..., 0],
        (scenarios.jobs.due - scenarios.arrival) / routes.work_left[..., 0],
    )
    for kind in shop_statistics.SHARES.values():
        struck, (draw, row) = np.zeros(routes.length.shape), np.nonzero(events.kind == kind)
        struck[draw, events.target[draw, row]] = 1
        assert max(abs(np.corrcoef(struck.ravel(), one.ravel())[0, 1]) for one in shown) < 4 / struck.size**0.5
    unconstrained = (
        (law.jobs - 1) * law.arrival_variability * law.outlook.gap**2
    )  # early gaps say nothing of later ones
    assert scenarios.arrival[:, -1].var() == pytest.approx(unconstrained, rel=0.25)


def test_exact_mode_draws_the_same_scenario():
    env, _, scenarios = rough()
    exact = env.with_options(exact=True, backend="numpy").sample(5)
    assert exact.arrival.dtype == np.float64
    for ours, theirs in zip(leaves(take(scenarios, 5)), leaves(exact), strict=True):
        assert np.array_equal(ours, theirs) and (ours.dtype == theirs.dtype or ours.dtype == np.float32)


@pytest.mark.parametrize("short", [{"events": 3}, {"reroutes": 1}, {"starts": 4}])
def test_a_full_buffer_is_an_error(short):
    rates = dict.fromkeys([*shop_statistics.SHARES, "breakdown_rate", "maintenance_rate"], 0) | {"route_change_rate": 1}
    shops = DynamicShops(jobs=4, operations=1, groups=1, **rates)
    shops.sizes = shops.sizes._replace(**short)
    with pytest.raises(shockjax.BufferFullError):
        ShopEnv(shops, backend="numpy").sample(0)


@pytest.mark.parametrize(
    "settings",
    [{"intensity": 0}, {"jobs": 1, "groups": 1, "operations": 1, "arrival_variability": 0}, {"jobs": 15_000}],
)
def test_shapes_are_the_sizes(settings):
    shops = DynamicShops(**settings)
    scenario = jax.tree.map(
        lambda leaf: np.zeros(leaf.shape, leaf.dtype), jax.eval_shape(shops.draw, jax.random.key(0))
    )
    assert sizes_of(scenario) == shops.sizes._replace(starts=0)
    assert bool(shops.sizes.events) == bool(shops.settings.intensity)


def test_settings_come_from_a_file_and_the_intensity_scales_the_rates(tmp_path):
    path = tmp_path / "shop.json"
    path.write_text("\ufeff" + json.dumps({"jobs": 7, "cancellation_rate": 0.2}), "utf-8")
    law = shockjax.make("shop/dynamic", generator=path, intensity=2, backend="numpy").source.settings
    assert (law.jobs, law.rate(Kind.CANCELLATION), law.rate(Kind.BREAKDOWN)) == (7, 0.4, pytest.approx(0.04))
    with pytest.raises(shockjax.InputError, match=r"shop\.json.*cancellation_rate.*intensity takes it to 1\.2"):
        shockjax.make("shop/dynamic", generator=path, intensity=6)
    with pytest.raises(shockjax.InputError, match="intensity is an option"):
        shockjax.make("shop/classic", intensity=2)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"job": 5}, "job: Extra"),
        ({"jobs": True}, "takes a number"),
        ({"jobs": 10**6}, "past the limit"),
        ({"jobs": 50_000, "groups": 1, "utilisation": 0.1}, "would last"),
        ({"utilisation": 85}, "utilisation"),
        ({"time_variability": float("nan")}, "time_variability"),
        ({"operations": [4, 2]}, "fewest"),
        ({"machines_per_group": [1, 2]}, "2 numbers for 5 groups"),
        ({"speeds": [1, 2, 3]}, "3 speeds"),
        ({"breakdown_rate": 1}, "downtime"),
        ([1], "names with values"),
    ],
)
def test_bad_settings_name_their_cause(settings, cause):
    with pytest.raises(shockjax.InputError, match=cause):
        shockjax.make("shop/dynamic", generator=settings)


def test_only_a_draw_needs_jax():
    code = "import shockjax, sys; shockjax.make('shop/dynamic', backend='numpy'); assert 'jax' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
