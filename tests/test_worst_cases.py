"""What disruptions cost: what-ifs, criticality, worst cases and each event of an episode, and their commands."""

import csv
from functools import cache
from itertools import combinations, product

import numpy as np
import pytest

import shockjax
from shockjax import InputError, lab
from shockjax.lab.case_search import Search
from shockjax.shop import Instance, rule, solve
from tests.helpers import DATA, made
from tests.test_cli import run  # noqa: F401


def tiny():
    return made("tiny", backend="numpy")


@cache
def shop(name="shop/ft06"):
    return shockjax.make(name, backend="numpy")


def cost_of(env, agent, *words, base=None):
    """By `rollout`, without the lab's players."""
    roomy, scenario = lab.what_if(*words).apply(env, base)
    policy = shockjax.baseline(env, agent) if agent in ("naive", "max") else rule(agent)
    return -shockjax.rollout(roomy, policy, scenario).returns


@pytest.mark.parametrize(
    ("env", "agent", "among", "starts", "duration"),
    [
        (tiny, "naive", ["chk", "grid_tw", "fab_tw", "osat_sea", "src_gulf"], [2, 8, 14, 20], 4),
        (shop, "spt", ["M0", "M1", "M2", "M3", "M4"], [5, 20, 35, 50], 10),
    ],
    ids=["supply", "shop"],
)
def test_the_search_finds_what_enumeration_finds_and_it_replays(env, agent, among, starts, duration, tmp_path):
    env, losses = env(), [f"{name} down from {start} for {duration}" for name, start in product(among, starts)]
    every = [cost_of(env, agent, *case) for size in (1, 2) for case in combinations(losses, size)]
    found = lab.worst_case(env, agent, count=2, among=among, starts=starts, duration=duration, budget=len(every) // 3)
    assert (found.played, found.exhaustive) == (len(every) // 3, False)
    assert np.isclose(every, max(every)).mean() < 0.03
    worst = found.costs.rows[0].cost_with
    assert worst == pytest.approx(max(every), 1e-6)

    found.save(tmp_path)
    roomy, again = lab.what_if(tmp_path / "worst-1.yaml").apply(env)
    assert lab.play(env, agent, again).cost == lab.play(env, agent, roomy.load(tmp_path / "worst-1.npz")).cost == worst
    with pytest.raises(InputError, match="exists already"):
        found.save(tmp_path)


@pytest.mark.parametrize("seed", range(3))
def test_the_search_keeps_its_budget_and_beats_chance_on_a_known_landscape(seed):
    def cost(cases):
        tried.extend(cases)
        return np.array([sum(max(t - 0.5 * abs(s - 2 * t), 0) for t, s, *_ in case) for case in cases])

    best = []
    for method in (Search.evolve, Search.sample):
        tried, search = [], Search((20, 40, 1, 2), 3, cost, seed)
        method(search, 300)
        assert len(set(tried)) == len(tried) == 300
        assert {len(case) for case in tried} <= {1, 2, 3}
        best.append(max(search.costs.values()))
    assert best[0] > best[1]


def test_a_budget_for_all_cases_tries_each_once_and_one_short_of_it_still_ends():
    limits = {"count": 2, "among": "M2", "starts": [0, 30], "duration": [5, 20]}
    whole, short = (lab.worst_case(shop(), "spt", **limits, budget=budget) for budget in (100, 10))
    assert (whole.played, whole.exhaustive, short.played, short.exhaustive) == (1 + 4 + 6, True, 10, False)


def test_criticality_ranks_what_each_loss_costs():
    env = tiny()
    ranked = lab.criticality(env, "max", start=4, duration=6, severity="80%")
    assert {row.kind for row in ranked.rows} == {"strait", "route", "source", "grid", "fab", "plant"}
    assert len({row.target for row in ranked.rows}) == 11 + 23
    extra = [row.extra for row in ranked.rows]
    assert extra == sorted(extra, reverse=True)
    for row in (ranked.rows[0], ranked.rows[5]):
        assert row.cost_with == pytest.approx(cost_of(env, "max", f"{row.target} down by 80% from 4 for 6"), 1e-6)
        assert row.cost_without == pytest.approx(cost_of(env, "max"), 1e-6)


def test_an_event_costs_what_the_shop_saves_without_it():
    env = shop("envs/examples/workshop")
    given, costs = env.source.instances[0], lab.event_costs(env, "spt", env.sample(0))
    (row,) = [row for row in costs.rows if row.kind == "breakdown"]
    others = [event for event in given.events if event.event_type != "BREAKDOWN"]
    spans = [solve(one, "spt").metrics.makespan for one in (Instance("", given.machines, others, given.horizon), given)]
    assert [row.cost_without, row.cost_with] == spans
    assert row.extra != 0


def test_a_what_if_costs_the_same_as_an_event_of_the_episode():
    env, words = tiny(), "Gulf strait closed from 10 for 12 with 2 weeks' notice"
    base = env.episode(1)
    (added,) = lab.what_if_costs(env, "naive", words, base).rows
    top = lab.event_costs(env, "naive", lab.what_if(words).apply(env, base).scenarios).rows[0]
    assert (top.kind, top.target, top.start, top.duration) == ("militarised_closure", "chk", 10, 12)
    assert top.extra == pytest.approx(added.extra, 1e-5)
    assert added.cost_without == pytest.approx(cost_of(env, "naive", base=base), 1e-6)


def test_an_agent_meets_the_what_if_too():
    (row,) = lab.what_if_costs(tiny(), DATA / "rule_agent.py", "hormuz").rows
    assert row.cost_with > 2 * row.cost_without


def test_the_commands_agree_with_each_other(run, tmp_path):  # noqa: F811
    def result(line):
        return run(f"{line} --env shop/ft06 --json")

    worst = result("worst-case spt --count 1 --duration 15 --budget 64 --save found")["rows"][0]
    (again,) = result("what-if found/worst-1.yaml spt")["rows"]
    (event,) = result("event-costs spt --scenario found/worst-1.npz")["rows"]
    ranked = result(f"criticality spt --start {event['start']} --duration 15 --csv ranked.csv")["rows"]
    assert worst["extra"] == again["extra"] == event["extra"] > 0
    assert {row["target"]: row["extra"] for row in ranked}[event["target"]] == worst["extra"]
    with open(tmp_path / "ranked.csv", newline="") as file:
        assert [float(row["extra"]) for row in csv.DictReader(file)] == [row["extra"] for row in ranked]


@pytest.mark.slow
def test_on_drawn_shops_a_saved_case_replays(tmp_path):
    env = shockjax.make("shop/dynamic", generator={"jobs": 20})
    found = lab.worst_case(env, "edd", 3, budget=96)
    found.save(tmp_path)
    saved = shockjax.stack([env.load(tmp_path / f"worst-1-episode-{number}.npz") for number in range(3)])
    row = found.costs.rows[0]
    assert lab.play(env, "edd", saved).cost.mean() == row.cost_with > row.cost_without
    assert row.low < row.extra < row.high
