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
from shockjax.shop.scenario import padded, sizes_of
from tests.helpers import DATA, made, slow
from tests.test_cli import run  # noqa: F401


def tiny():
    return made("tiny", backend="numpy")


@cache
def shop(name="shop/ft06"):
    return shockjax.make(name, backend="numpy")


@cache
def compiled(name):
    return made("tiny") if name == "supply/tiny" else shockjax.make(name)


def alike(scenario):
    """A shop with room for two events."""
    return padded(scenario, sizes_of(scenario)._replace(events=2)) if hasattr(scenario, "arrival") else scenario


def cost_of(env, agent, *words, base=None):
    """By `rollout`, without the lab's players."""
    roomy, scenario = lab.what_if(*words).apply(env, base)
    policy = shockjax.baseline(env, agent) if agent in ("naive", "max") else rule(agent)
    return -shockjax.rollout(roomy, policy, scenario).returns


SITES = ["chk", "grid_tw", "fab_tw", "osat_sea", "src_gulf", "mat_jp", "E23", "grid_eu"]
MACHINES = [f"M{number}" for number in range(6)]


@pytest.mark.parametrize(
    ("name", "agent", "among", "starts", "duration"),
    [
        ("supply/tiny", "naive", SITES, range(1, 26, 6), 4),
        ("shop/ft06", "spt", MACHINES, range(0, 80, 12), 10),
        slow("supply/tiny", "naive", SITES, range(1, 26, 3), 4),
        slow("shop/ft06", "spt", MACHINES, range(0, 80, 6), 10),
    ],
)
def test_the_search_finds_what_enumeration_finds_and_it_replays(name, agent, among, starts, duration, tmp_path):
    """It plays 256 episodes: a third of the cases, or in the slow runs a tenth."""
    env = compiled(name)
    losses = [[lab.what_if(f"{place} down from {start} for {duration}") for start in starts] for place in among]
    cases = [case for size in (1, 2) for some in combinations(losses, size) for case in product(*some)]
    host = shockjax.make(name, backend="numpy")
    every = np.concatenate(
        [
            lab.play(env, agent, shockjax.stack([alike(lab.what_if(case).apply(host).scenarios) for case in some])).cost
            for some in (cases[first : first + 256] for first in range(0, len(cases), 256))
        ]
    )
    assert np.isclose(every, every.max()).mean() < 0.005
    for seed in range(2):
        found = lab.worst_case(env, agent, among=among, starts=starts, duration=duration, budget=256, seed=seed)
        worst = found.costs.rows[0].cost_with
        assert (found.played, found.exhaustive, worst) == (256, False, every.max())

    found.save(tmp_path)
    roomy, again = lab.what_if(tmp_path / "worst-1.yaml").apply(env)
    saved = roomy.load(tmp_path / "worst-1.npz")
    assert [lab.play(env, agent, alike(scenario)).cost for scenario in (again, saved)] == [worst, worst]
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
    limits = {"count": 2, "among": ["M1", "M2"], "starts": 30, "duration": [5, 20]}
    whole, short = (lab.worst_case(shop(), "spt", **limits, budget=budget) for budget in (100, 8))
    assert (whole.played, whole.exhaustive, short.played, short.exhaustive) == (1 + 4 + 4, True, 8, False)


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


def test_the_random_rule_draws_the_same_lots_with_and_without():
    costs = lab.what_if_costs(shop(), "random", [f"M{number} down from 500 for 5" for number in range(3)])
    assert [row.extra for row in costs.rows] == [0, 0, 0]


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
def test_on_drawn_shops_the_search_compiles_once_and_a_saved_case_replays(tmp_path):
    def policy(obs):
        traced_after.append(len(batches))
        return rule("edd")(obs)

    env, traced_after, batches = shockjax.make("shop/dynamic", generator={"jobs": 20}), [], []
    found = lab.worst_case(env, policy, 3, budget=96, progress=lambda done, total: batches.append(done))
    assert (set(traced_after), len(batches) > 5) == ({0}, True)
    found.save(tmp_path)
    saved = shockjax.stack([env.load(tmp_path / f"worst-1-episode-{number}.npz") for number in range(3)])
    row = found.costs.rows[0]
    assert lab.play(env, "edd", saved).cost.mean() == row.cost_with > row.cost_without
    assert row.low < row.extra < row.high
