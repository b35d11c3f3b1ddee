"""Planners: their linear program, their forecasts, and their play here, isolated and in the original."""

import json
import zipfile
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np
import pytest

import shockjax
from shockjax.contract.game import shared_game
from shockjax.core.linear import Solver
from shockjax.kit.playing import open_agent, play
from shockjax.planning import agent as planning_agent
from shockjax.planning import pulses
from shockjax.planning.pulses import PulsedWindow
from shockjax.submission import extract_submission
from shockjax.supply.clairvoyant import Places, clairvoyant_plan
from shockjax.supply.plan import Plan
from tests.helpers import DATA, borrowed, made, network_json, unusual, written

AGENTS = Path(__file__).parents[1] / "agents"
BEST = AGENTS / "pulse-planner"
EXACT = {"regime": "standard", "exact": True, "backend": "numpy"}


def weeks_of(factory, task, scenario):
    """Each week's agent, observation and episode, once the week is played."""
    game = shared_game(task, "standard")
    episode, agent = game.start(scenario), factory(game.config(0))
    while not episode.done:
        before = episode.observation()
        episode.step(game.orders(agent.act(before)))
        yield agent, before, episode


def cost_of(factory, name, number):
    env = made(name, **EXACT)
    *_, (_, _, episode) = weeks_of(factory, env.task, env.episode(number))
    return episode.cost_cents


@cache
def best_cost(name, number):
    return cost_of(shockjax.planner(BEST), name, number)


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    path = tmp_path_factory.mktemp("planner") / "submission.zip"
    shockjax.export_submission(BEST, path)
    return path


def test_a_warm_solve_finds_the_optimum_of_a_cold_one_and_stops_at_its_limit():
    env = made("tiny", **EXACT)
    first, second = (
        clairvoyant_plan(env.network, scenario.conditions, scenario.start_stock).program
        for scenario in map(env.episode, (0, 5))
    )
    solver = Solver(first, "first")
    solver.solve()
    warm = Solver(second, "second", solver.hint()).solve()
    assert second.cost @ warm == pytest.approx(second.solve("second").cost, rel=1e-8)
    assert first.cost @ Solver(first, "again", solver.hint(), steps=5).solve() == pytest.approx(first.solve("").cost)
    with pytest.raises(shockjax.SolverError, match="second: HiGHS reports 'Iteration limit"):
        Solver(second, "second", solver.hint(), steps=5).solve()


@pytest.mark.parametrize("number", [0, 3])
def test_in_steady_conditions_the_long_last_period_costs_about_what_its_weeks_do(number):
    net, scenario = made("tiny", **EXACT).network, made("tiny", **EXACT).episode(number)
    held, costs = clairvoyant_plan(net, scenario.conditions, scenario.start_stock).held, []
    for periods, weeks in ((80, 80), (17, 80), (17, 17)):
        steady = scenario.conditions._make(np.repeat(table[-1:], periods, 0) for table in scenario.conditions)
        plan = Plan(net, Places(net), steady._replace(demand=2 * steady.demand), held, weeks)
        costs.append(plan.program.solve("the plan").cost - plan.credit)
    assert costs[1] == pytest.approx(costs[0], rel=0.05) and costs[2] < costs[0] / 2


@cache
def short_of_fuel(**settings):
    """The cost of an episode of small with half the supply, and the share of planned wafer starts that never happen."""
    env, (planned, missed) = made("small", **EXACT), (0, 0)
    scenario, lines, fabs = env.episode(1), env.network.lines, len(env.network.lines.fab_names)
    left = np.array([1 if good == "wafer" else 0.5 for _, good in env.network.stocks.names[env.network.stocks.supply]])
    cut = {name: getattr(scenario, name) for name in ("conditions", "outlook")}
    scenario = scenario._replace(**{name: part._replace(supply=part.supply * left) for name, part in cut.items()})
    for agent, _, episode in weeks_of(shockjax.planner(window=18, **settings), env.task, scenario):
        started = episode.game.stepper.world_of(episode.report).batches[lines.belt.first + lines.belt.leads - 1]
        wanted = agent.values[agent.plan.started[0, :fabs]]
        planned, missed = planned + wanted.sum(), missed + np.maximum(wanted - started[:fabs], 0).sum()
    return episode.cost_cents, missed / planned


def test_with_whole_weeks_the_plan_comes_true_and_costs_less():
    """Without them the plan feeds fabs while it sheds power, which no grid does."""
    (plain, missed_plain), (pulsed, missed_pulsed) = short_of_fuel(whole_weeks=0), short_of_fuel()
    assert missed_pulsed < missed_plain / 2
    assert pulsed < plain


def plans(name, number, weeks, change, **settings):
    """The first weeks' agents, observations and episodes, in conditions that `change` makes of an episode's."""
    env = made(name, **EXACT)
    scenario = env.episode(number)
    scenario = scenario._replace(conditions=change(scenario.conditions), outlook=change(scenario.outlook))
    return islice(weeks_of(shockjax.planner(**settings), env.task, scenario), weeks)


def test_a_grid_is_not_planned_on_once_its_nuclear_fuel_must_run_short():
    net = made("small", **EXACT).network
    ((agent, *_),) = plans("small", 1, 1, lambda part: part)
    nuclear = net.stocks.names.index(("grid_kr", "nucfuel"))
    fuel, plan = nuclear - net.stocks.fuel.start, agent.plan
    stock = plan.held.stock.copy()
    stock[nuclear] = 12 * plan.burnable[0, fuel]
    held = plan.held._replace(stock=stock, transit=0 * plan.held.transit)
    arriving = net.routes.destination.of == nuclear
    plan.week.banned[:, arriving] = False
    # The grid needs 2,916 a week. It holds 39,600, and a tenth of the supply brings 396 a week from week 8 on.
    for share, last_week_on in ((1, 29), (0.1, 13)):
        plan.week.capacity[:, net.routes.edge[arriving]] = share * net.edges.capacity[net.routes.edge[arriving]]
        short = PulsedWindow(agent.net, plan.week, held, net.weeks, agent.settings, agent.busy)
        assert np.flatnonzero(short.program.upper[short.on[:30, net.grids.fuels.of[fuel]]])[-1] == last_week_on


def test_with_the_markets_cut_off_the_plan_stores_no_raw_chips_at_plants(monkeypatch):
    net = made("small", **EXACT).network
    to_market = np.isin(net.routes.destination.of, np.arange(len(net.stocks.names))[net.stocks.markets])
    narrow = np.where(np.isin(np.arange(len(net.edges.names)), net.routes.edge[to_market]), 0.25, 1)

    def stored():
        ((agent, *_),) = plans("small", 1, 1, lambda part: part._replace(capacity=part.capacity * narrow), window=18)
        return agent.values[agent.plan.level[3:18, net.stocks.chips]].sum()

    true = stored()
    monkeypatch.setattr(pulses, "PLANT_HOLDING", 0)
    assert true < stored() / 10


def test_overbooking_uses_an_edge_that_widens_during_the_week():
    def narrow_at_first(part):
        return part._replace(capacity=part.capacity * (0.25 if hasattr(part, "path_open") else 1))

    sent = []
    for overbook in (False, True):
        ((_, _, episode),) = plans("tiny", 3, 1, narrow_at_first, overbook=overbook)
        sent.append(np.nansum(episode.observation()["last_week.clip.executed"]))
    assert sent[1] > 1.5 * sent[0]


def test_it_reads_the_true_holdings_of_a_users_network(tmp_path):
    path = written(tmp_path, unusual(network_json("tiny"), "proportional"))
    env = shockjax.make(path, generator=made("tiny", **EXACT).task.settings.model_dump(mode="json"), **EXACT)
    world = None
    for agent, _, episode in weeks_of(shockjax.planner(), env.task, borrowed(made("tiny", **EXACT).episode(2), env)):
        if world is not None:
            true = (world.stock, world.backlog, world.transit, world.batches, world.book.queued)
            for read, held in zip(agent.plan.held, true, strict=True):
                np.testing.assert_allclose(read, held, atol=1e-6)
        world = episode.game.stepper.world_of(episode.report)


def test_strikes_storms_and_energy_shocks_are_expected_to_pass_and_sanctions_and_wars_to_last():
    game = shared_game(made("tiny", **EXACT).task, "standard")
    agent, seen = shockjax.planner()(game.config(0)), game.example
    net, now = agent.net, agent.sight.present(seen)
    now.capacity = net.edges.capacity * np.r_[0.07, 0.25, 0.25 * 0.07, 0.55, np.ones(len(now.capacity) - 4)]
    now.strait_open, now.generation = np.zeros(1), net.grids.generation * [0.7, 1]
    ahead = agent.forecaster.expect(now, seen["demand_forecast.qty"], agent.sight.coming_bans(seen, 10), 0)
    np.testing.assert_allclose(ahead.capacity[0], now.capacity)
    np.testing.assert_allclose((ahead.capacity[-1] / net.edges.capacity)[:4], [1, 0.25, 0.25, 1])
    assert ahead.strait_open[[0, -1], 0].tolist() == [0, 1]
    np.testing.assert_allclose(ahead.generation[[0, -1]], [now.generation, net.grids.generation])
    now.war_risk = np.array([2])
    at_war = agent.forecaster.expect(now, seen["demand_forecast.qty"], agent.sight.coming_bans(seen, 10), 1)
    assert not at_war.strait_open.any()


@pytest.mark.parametrize(("rows", "tolerance"), [(10**6, 1e-3), (0, 0.05)], ids=["at once", "next week"])
def test_a_solve_that_runs_out_of_steps_starts_afresh(rows, tolerance, monkeypatch):
    expected = best_cost("tiny", 3)
    monkeypatch.setattr(planning_agent, "STEPS_A_ROW", 0.001)
    monkeypatch.setattr(planning_agent, "ROWS_FOR_TWO_SOLVES", rows)
    assert cost_of(shockjax.planner(BEST), "tiny", 3) == pytest.approx(expected, rel=tolerance)


def test_the_shipped_agents_score_in_order_without_a_fallback_week():
    episodes = shockjax.EpisodeSet.build("tiny", [3])
    scores = [episodes.score(AGENTS / name) for name in ("maximum", "rolling-lp", "pulse-planner")]
    assert [score.fallback_weeks for score in scores] == [0, 0, 0]
    env = made("tiny", **EXACT, action="quantities", observation="levels")
    sent = shockjax.rollout(env, shockjax.baseline(env, "max"), env.episode(3))
    assert list(scores[0].J_cents) == [-sent.info["reward_cents"].sum()]
    assert list(scores[2].J_cents) == [best_cost("tiny", 3)]
    assert scores[0].rss < min(scores[1].rss, scores[2].rss) and max(scores[1].rss, scores[2].rss) < 1


def test_the_zip_holds_the_packages_own_source_and_plays_isolated_as_the_planner_does(exported, tmp_path):
    package = Path(shockjax.__file__).parent
    with zipfile.ZipFile(exported) as zipped:
        copies = {name[8:]: zipped.read(name) for name in zipped.namelist() if name.startswith("planner/")}
    assert copies.pop("__init__.py") == b""
    assert "supply/plan.py" in copies and copies == {name: (package / name).read_bytes() for name in copies}
    assert shockjax.export_submission(BEST, tmp_path / "again.zip").warnings == ()
    assert (tmp_path / "again.zip").read_bytes() == exported.read_bytes()

    env = made("tiny", **EXACT)
    with open_agent(exported) as entrant:
        played = play(entrant, shared_game(env.task, "standard"), env.episode(3), 0)
    assert played.fallback_weeks == ()
    assert played.cost_cents == pytest.approx(best_cost("tiny", 3), rel=1e-3)


def test_the_zip_plays_so_in_the_originals_environment(exported, tmp_path):
    original = pytest.importorskip("shockbench_flow_gym", reason="needs the shockbench extra, on Python 3.12 or 3.13")
    from shockbench_flow.hosting.tasks import scenario, task_generator
    from shockbench_flow_agent.shim import load_agent_class, unload_agent
    from shockbench_flow_gym.env import ShockBenchFlowEnv

    extract_submission(exported, tmp_path / "agent")
    theirs = ShockBenchFlowEnv(task_generator("tiny")[0], omega_source=scenario("tiny", 3), regime="standard")
    try:
        cost = original.play_episode(theirs, load_agent_class(tmp_path / "agent"), seed=0)
    finally:
        unload_agent()
    assert cost == pytest.approx(best_cost("tiny", 3) / 100, rel=1e-3)


def test_a_search_in_the_simulator_finds_pulses_that_the_plain_program_lacks():
    assert short_of_fuel(whole_weeks=0, search=True)[0] < short_of_fuel(whole_weeks=0)[0]


def test_a_stored_planner_opens():
    assert shockjax.planner(DATA / "planner-v1", cover_weeks=1).settings.window == 12


@pytest.mark.parametrize(
    ("settings", "fault"),
    [
        ({"window": 0}, "planner.json: window"),
        ({"version": 2}, "format 2.*upgrade"),
        ({"windwo": 3}, "windwo"),
        ({"search": True}, "JAX"),
        ([], "top level"),
    ],
)
def test_bad_settings_are_named_and_nothing_is_exported(settings, fault, tmp_path):
    (tmp_path / "planner.json").write_text(json.dumps(settings))
    with pytest.raises(shockjax.InputError, match=fault):
        shockjax.export_submission(tmp_path, tmp_path / "out.zip")
    assert not (tmp_path / "out.zip").exists()
