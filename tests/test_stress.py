"""The lab's one way to play, its sweeps and its statistics."""

import csv
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import shockjax
from shockjax import InputError, lab
from shockjax.core.roots import EVALUATION_ROOT, episode_keys
from shockjax.core.trees import take
from shockjax.lab import estimates, supply_draws, sweeps
from shockjax.lab.recovery import recovery
from shockjax.lab.tables import write_csv
from shockjax.scoring.statistics import CONFIDENCE
from shockjax.shop import solve
from shockjax.shop.scenario import Kind
from shockjax.supply.events import EVENT_TYPES, unpadded
from tests.helpers import made
from tests.test_cli import run as run

AGENTS = Path(__file__).parents[1] / "agents"
SMALL_SHOPS = {"jobs": 8, "groups": 2, "operations": [1, 3], "breakdown_rate": 0.01, "due_date_tightness": 1.0}


@pytest.fixture(scope="module")
def shops():
    return lab.domain_of(shockjax.make("shop/dynamic", generator=SMALL_SHOPS))


@pytest.fixture(scope="module")
def tiny():
    return lab.domain_of(made("tiny", backend="numpy", exact=True))


def rows_of(table, episode):
    """A network's events or threads, each by its type, target and onset."""
    own = unpadded(take(table, episode))
    return set(zip(own.type.tolist(), own.target.tolist(), np.round(own.onset, 2).tolist(), strict=True))


def test_rules_and_agents_cost_what_the_benchmark_and_a_score_say(tiny):
    shipped = tiny.env.task.shipped["dev"][:2]
    scenarios = shockjax.stack([tiny.env.episode(row["episode"]) for row in shipped])
    naive = lab.play(tiny, None, scenarios)
    np.testing.assert_allclose(naive.cost, [row["J_naive_cents"] / 100 for row in shipped], rtol=1e-7)
    assert naive.costs.shape == (2, 26, len(tiny.components)) and (naive.by_component[:, -1] < 0).all()

    numbers, file = [row["episode"] for row in shipped], AGENTS / "maximum" / "agent.py"
    scored = shockjax.EpisodeSet.build("tiny", numbers).score(file)
    np.testing.assert_allclose(lab.play(tiny, file, scenarios).cost * 100, [r["J_policy_cents"] for r in scored.rows])


def test_the_weeks_that_an_agent_fails_are_the_naive_rules_and_are_counted(tiny, capsys):
    class Broken:
        def __init__(self, config):
            pass

        def act(self, observation):
            raise KeyError("stock")

    with lab.open_player(tiny, Broken) as player:
        played = player.play(scenario := tiny.env.episode(0))
        assert "Traceback" in capsys.readouterr().err
        player.play(scenario)
        assert not capsys.readouterr().err
    assert played.fallbacks.tolist() == [26] and "week 1: KeyError" in player.first_error
    np.testing.assert_array_equal(played.costs, lab.play(tiny, "naive", scenario).costs)


def test_a_shops_costs_are_those_of_its_checked_schedules(shops):
    scenarios = shops.draw(shops.batch + 2)
    played = lab.play(shops, "spt", scenarios)
    for number in (0, 1, shops.batch + 1):
        solution = solve(take(scenarios, number), "spt")
        assert played.cost[number] == pytest.approx(solution.metrics.total_tardiness, abs=1e-2)
        if not solution.metrics.cancelled_jobs and solution.metrics.makespan < shops.periods * shops.period:
            in_shop = played.strain[number].sum() * shops.period  # Little's law
            assert in_shop == pytest.approx(solution.metrics.total_flow_time, abs=1e-2)


def test_an_unfinished_episode_is_charged_and_reported():
    env = shockjax.make("shop/ft06", backend="numpy", rules=shockjax.Rules(max_steps=5))
    result, scenario = lab.stress(env, "spt", 1), env.sample(0)
    assert result.find("spt", "mean").value == -shockjax.rollout(env, shockjax.shop.rule("spt"), scenario).returns
    assert "spt left 1 episodes unfinished" in result.notes[0]


def test_a_shops_intensities_share_jobs_and_events_and_keep_the_law(shops):
    variants = [lab.Variant(level) for level in (0, 1, 2)] + [lab.Variant(2, ("breakdown",))]
    none, usual, double, broken = shops.variants(range(1024), variants)

    def count(scenarios, kind):
        return ((scenarios.events.kind == kind) & (scenarios.events.time < np.inf)).sum()

    def stoppages(scenarios, episode):
        time, kind, machine, *_ = take(scenarios.events, episode)
        return {row for row in zip(time, kind, machine, strict=True) if row[1] >= Kind.MAINTENANCE}

    np.testing.assert_array_equal(none.arrival, double.arrival)
    np.testing.assert_allclose(none.arrival[:4], shops.draw(4).arrival, rtol=1e-6)
    assert all(stoppages(usual, episode) <= stoppages(double, episode) for episode in range(50))
    for kind in Kind:
        assert count(none, kind) == 0 and stats.binomtest(count(usual, kind), count(double, kind)).pvalue > 1e-3
        assert count(broken, kind) == count(double, kind) * (kind in (Kind.BREAKDOWN, Kind.REPAIR))
    assert stats.binomtest(count(usual, Kind.DUE_DATE), 1024 * 8, 0.1).pvalue > 1e-3


def test_a_sweep_gives_the_figures_of_its_episodes(shops):
    count, agents = shops.batch + 36, {"short": "spt", "rule": "spt"}
    result = lab.stress(shops, agents, count, intensities=[2], events="none", baseline="fifo", tail=0.1)
    usual, double = shops.variants(range(count), [lab.Variant(), lab.Variant(2)])
    own, theirs = (lab.play(shops, name, double).cost for name in ("spt", "fifo"))

    def found(measure):
        return result.find("short", measure, "intensity", 2)[4:7]

    paired = stats.ttest_rel(theirs, own).confidence_interval(CONFIDENCE)
    assert found("saving") == pytest.approx(((theirs - own).mean(), *paired))
    assert found("cvar")[0] == pytest.approx(np.sort(own)[-10:].mean())
    assert found("q90")[0] == pytest.approx(np.quantile(own, 0.9))
    assert found("change")[0] == pytest.approx(own.mean() - lab.play(shops, "spt", usual).cost.mean())
    assert found("recovery_time")[1] > 0 == result.find("short", "recovery_time", "events", "none").value
    assert result.agents == ["short", "rule", "fifo"] and result.find("fifo", "saving").high == 0


def test_memory_does_not_grow_while_episodes_are_played(shops, monkeypatch):
    monkeypatch.setattr(sweeps, "RECOVERY_EPISODES", 100)
    held = []

    def note(done, total):
        held.append(tracemalloc.get_traced_memory()[0])
        if len(held) == 2:
            tracemalloc.start()

    try:
        result = lab.stress(shops, "spt", 40 * shops.batch, intensities=(), baseline="spt", progress=note)
    finally:
        tracemalloc.stop()
    assert held[-1] - held[4] < held[4] / 2  # which is about one batch
    assert (result.find("spt", "mean").episodes, result.find("spt", "recovered").episodes) == (40 * shops.batch, 100)


@pytest.mark.slow
def test_a_networks_variants_change_only_events_and_its_sweeps_play_them(tiny):
    tiny.batch = 2
    variants = [lab.Variant(), lab.Variant(0.79), lab.Variant(events=("tariff",)), lab.Variant(new_events=False)]
    usual, harder, tariffs, old = tiny.variants([0, 1], variants)
    for episode in range(2):
        events = rows_of(usual.events, episode)
        assert events < rows_of(harder.events, episode)
        assert rows_of(tariffs.events, episode) == {row for row in events if EVENT_TYPES[row[0]] == "tariff"}
        assert rows_of(old.events, episode) == {row for row in events if row[2] < 0}
    np.testing.assert_array_equal(usual.conditions.demand, harder.conditions.demand)
    assert (tariffs.conditions.strait_open == 1).all() and (np.asarray(harder.harm) > np.asarray(usual.harm)).all()

    options = {"regimes": "blackout_to_end", "what_ifs": "Taiwan grid down from week 5 for 6 weeks", "events": "tariff"}
    result = lab.stress(tiny, "max", 2, **options)
    assert result.find("max", "mean", "intensity", 0.79).value == pytest.approx(
        lab.play(tiny, "max", harder).cost.mean()
    )
    dark = lab.play(tiny, "max", usual, "blackout_to_end").cost.mean()
    assert result.find("max", "mean", "regime", "blackout_to_end").value == pytest.approx(dark)
    assert result.select(agent="naive", sweep="what-if", measure="change")[0].value > 0


@pytest.mark.slow
def test_an_episode_that_outgrows_the_small_buffers_is_the_generators_own():
    env = made("tiny", intensity=0.79)
    (drawn,) = supply_draws.Draws(made("tiny").task, 4, most_events=64)(range(4), [lab.Variant(0.79)])
    assert max(len(rows_of(drawn.events, episode)) for episode in range(4)) > 64 and not drawn.overflow.any()
    for episode, key in enumerate(episode_keys(EVALUATION_ROOT, range(4))):
        own = shockjax.stack([env.sample(key)])
        assert rows_of(drawn.events, episode) == rows_of(own.events, 0)
        np.testing.assert_allclose(drawn.conditions.capacity[episode], own.conditions.capacity[0], rtol=1e-4, atol=1e-3)


def test_intervals_cover_the_truth_as_often_as_they_say():
    law, random, hits = stats.gamma(4), np.random.default_rng(0), []
    worst = law.expect(lb=law.ppf(0.9), conditional=True)
    for _ in range(300):
        own, noise = law.rvs(500, random_state=random), random.normal(size=500)
        average, theirs = estimates.mean(own), estimates.mean(2 * own + noise)
        figures = [
            (average.estimate(), 4),
            (estimates.quantile(own, 0.9), law.ppf(0.9)),
            (estimates.tail_mean(own, 0.1).estimate(), worst),
            (estimates.tail_mean(2 * own, 0.1).minus(estimates.tail_mean(own, 0.1)).estimate(), worst),
            (theirs.minus(average).over(theirs).estimate(), 0.5),
            (estimates.share(own > 4), law.sf(4)),
        ]
        hits.append([found.low <= truth <= found.high for found, truth in figures])
    assert np.mean(hits, axis=0) == pytest.approx(CONFIDENCE, abs=0.05)


def test_a_tail_counts_its_border_in_part_and_few_episodes_give_no_interval():
    values = np.arange(1.0, 11)
    assert estimates.tail_mean(values, 0.25).estimate() == (pytest.approx((10 + 9 + 8 / 2) / 2.5), None, None)
    assert estimates.tail_mean(values, 1).value == 5.5 and estimates.quantile(values, 0.99).low is None
    assert estimates.mean(values[:1]).estimate() == (1, None, None)


def test_recovery_runs_from_the_worst_spell_until_a_quarter_is_left():
    shocks = np.array([[0, 0, 8, 8, 8, 8, 0, 0, 0, 0], [0, 0, 0, 0, 8, 8, 8, 8, 8, 8], [0] * 10, [-1] * 10])
    periods, recovered = recovery(5.0 + shocks, np.full(shocks.shape, 5.0))
    assert periods.tolist() == [3, 3, 0, 0] and recovered.tolist() == [True, False, True, True]


def test_names_stay_text_in_a_spreadsheet(tmp_path):
    names = ["=1+1", "+a", "-a", "@a", " \t=a", "a;=b", "a\r=b", 'a,"b"', "a-b", "Köln"]
    write_csv(tmp_path / "t.csv", ["name", "value"], [(name, -1.5) for name in names])
    with open(tmp_path / "t.csv", newline="", encoding="utf-8") as file:
        texts, values = zip(*list(csv.reader(file))[1:], strict=True)
    assert texts == ("'=1+1", "'+a", "'-a", "'@a", "' \t'=a", "a;'=b", "a\r'=b", 'a,"b"', "a-b", "Köln")
    assert set(values) == {"-1.5"}


def test_the_command_prints_and_writes_the_same_rows(run, tmp_path):
    (tmp_path / "w.yaml").write_text("version: 1\nname: =cmd()\nevents: [machine M2 down from 0 to 90]")
    line = "stress mwkr --env shop/ft06 --episodes 2 --what-if w.yaml"
    result = run(f"{line} --csv out/rows.csv --json")
    with open(tmp_path / "out" / "rows.csv", newline="") as file:
        written = list(csv.DictReader(file))
    assert [float(row["value"]) for row in written] == [row["value"] for row in result["rows"]]
    means = {row["level"]: float(row["value"]) for row in written if row["measure"] == "mean"}
    assert means["usual"] == 61 and means["'=cmd()"] > 90 and "=cmd()" in run(line)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("naive", "say which network or shop"),
        ("nobody --env tiny", "neither a run's folder nor an agent"),
        ("naive --env shop/ft06", "neither a run's folder nor one of spt"),
        ("naive --env tiny --episodes 0", "from 1 to"),
        ("naive --env tiny --tail 5", "the tail is a share"),
        ("naive --env tiny --intensities 1.5", "from 0 up to 1"),
        ("naive --env tiny --intensities high", "takes numbers"),
        ("naive --env tiny --events storm", "weather_closure"),
        ("naive --env tiny --regimes psychic", "unknown information regime"),
        ("naive --env tiny --csv .", "it is a folder"),
        ("spt --env shop/ft06 --intensities 2", "has no intensity"),
        ("spt --env shop/ft06 --regimes standard", "a lookahead"),
    ],
)
def test_bad_options_are_refused_with_their_cause(run, line, message):
    assert message in run(f"stress {line}", status=2)


def test_a_batch_and_an_agent_are_needed(tiny):
    with pytest.raises(InputError, match="a scenario or a batch"):
        lab.play(tiny, "naive", [1, 2])
    with pytest.raises(InputError, match="at least one agent"):
        lab.stress(tiny, [])
