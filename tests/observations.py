"""Our Gymnasium observations against shockbench-flow's, week by week. For every regime on more episodes:

python -m tests.observations EPISODES
"""

import sys
from collections import Counter
from functools import cache

import numpy as np
from shockbench_flow.hosting.tasks import scenario, task_generator
from shockbench_flow.information.coverage import mask_coverage
from shockbench_flow.information.flat import observation_arrays
from shockbench_flow.information.theta import resolve_regime
from shockbench_flow_gym import ShockBenchFlowEnv, agent_config_from_reset

import shockjax.gym
from shockjax.supply.information.regimes import REGIMES
from tests.helpers import NETWORKS, made, random_orders

RELATIVE = 1e-6
SLACK = {"tiny": 1e-5, "small": 0.02, "full": 0.1}  # what the agent's own quantities may differ by on top of that
DOLLARS = 1e5  # for each unit of slack
OWN = ("stock", "backlog", "pipeline", "queue_lots", "wip", "last_week")
MERGED_BY = {
    "pipeline": ("edge", "k", "lane", "arrival_week"),
    "queue_lots": ("chokepoint", "k", "lane", "next_edge", "arrival_week", "dispatch_week", "entry_edge"),
}
their_scenario = cache(scenario)


def their_env(name, regime, number, **options):
    omega = their_scenario(name, number)
    return ShockBenchFlowEnv(task_generator(name)[0], lambda _: omega, regime, **options)


def assert_alike(ours, theirs, slack, where=""):
    if isinstance(theirs, dict):
        assert list(ours) == list(theirs), where
        for key in theirs:
            assert_alike(ours[key], theirs[key], slack, f"{where}/{key}")
    elif isinstance(theirs, list):
        assert type(ours) is list and len(ours) == len(theirs), where
        for pair in () if ours == theirs else zip(ours, theirs, strict=True):
            assert_alike(*pair, slack, where)
    elif isinstance(theirs, float | np.ndarray):
        assert (np.shape(ours), np.asarray(ours).dtype) == (np.shape(theirs), np.asarray(theirs).dtype), where
        room = slack * (DOLLARS if "cost" in where else where[1:].startswith(OWN)) + 1e-12 + RELATIVE * abs(theirs)
        assert np.all(abs(ours - theirs) <= room), (where, np.max(abs(ours - theirs)))
    else:
        assert ours == theirs and type(ours) is type(theirs), (where, ours, theirs)


def assert_same_totals(ours, theirs, slack, keys, where):
    totals = [Counter(), Counter()]
    for total, table in zip(totals, (ours, theirs), strict=True):
        for *key, qty in zip(*(table[name] for name in (*keys, "qty")), strict=True):
            total[tuple(key)] += qty
    for key in {*totals[0], *totals[1]}:
        assert_alike(float(totals[0][key]), float(totals[1][key]), slack, f"/{where}{key}")


def assert_same_lists(ours, theirs, slack):
    ours, theirs = dict(ours), dict(theirs)
    assert list(ours) == list(theirs)
    for name, keys in (MERGED_BY | dict.fromkeys(("stock", "backlog"), ("node", "k"))).items():
        assert list(ours[name]) == list(theirs[name])
        assert_same_totals(ours.pop(name), theirs.pop(name), slack, keys, name)
    assert_alike(ours, theirs, slack)


def assert_same_arrays(ours, theirs, slack):
    assert [(key, a.shape, a.dtype) for key, a in ours.items()] == [
        (key, a.shape, a.dtype) for key, a in theirs.items()
    ]
    ours, theirs = dict(ours), dict(theirs)
    if theirs["queue_lots.qty"].ndim == 2:
        listed_by_one = ours.pop("queue_lots.qty.observed") != theirs.pop("queue_lots.qty.observed")
        assert np.all((ours["queue_lots.qty"] + theirs["queue_lots.qty"])[listed_by_one] < slack)
    for name, keys in MERGED_BY.items():
        if f"{name}.k" in theirs:
            tables = [
                {key.split(".", 1)[1]: obs.pop(key) for key in list(obs) if key.startswith(name)}
                for obs in (ours, theirs)
            ]
            rows = [
                {key: column[table["qty.observed"] == 1].tolist() for key, column in table.items()} for table in tables
            ]
            assert_same_totals(*rows, slack, [*keys, *(f"{key}.observed" for key in keys)], name)
    assert_alike(ours, theirs, slack)


def seen_without_dust(env, lists, hops, dust):
    """The original lets a crumb that rounding left light up its surroundings; we do not."""
    for name in ("stock", "pipeline", "queue_lots", "wip"):
        real = np.array(lists[name]["qty"]) > dust
        lists = lists | {name: {key: np.array(column, object)[real].tolist() for key, column in lists[name].items()}}
    mask_coverage(lists, env.instance, hops)
    return lists["graph_now"]


def check_episode(ours, name, regime, number, sparse=False):
    """Sparse orders leave parts of the network empty, so that the coverage regimes hide something."""
    hops, slack = resolve_regime(regime).h_cov, SLACK[name]
    theirs = their_env(name, regime, number, policy_seed=5)
    config = agent_config_from_reset(theirs, *theirs.reset())
    theirs = theirs if hops is None else their_env(name, "prediction_free", number)
    (obs, info), (their_obs, their_info) = ours.reset(options={"episode": number}), theirs.reset()
    our_config = shockjax.gym.agent_config_from_reset(ours, obs, info | {"policy_seed": 5})
    assert info["static"] == our_config["static"]
    for static in (our_config["static"], config["static"]):
        del static["instance_hash"]
        static["instance"]["provenance"] = list(static["instance"]["provenance"])
    assert our_config == config

    rng = np.random.default_rng(number)
    orders, hidden = random_orders(made(name, action="quantities", exact=True, backend="numpy"), rng), 0
    orders["flows"][:, rng.random(orders["flows"].shape[1]) < 0.85 * sparse] = 0
    for week in range(config["T"] + 1):
        if week:
            action = {part: rows[week - 1] for part, rows in orders.items()}
            (obs, *result, info), (their_obs, *their_result, their_info) = ours.step(action), theirs.step(action)
            assert_alike(result, their_result, slack, "cost")
            assert_alike(info["cost_components"], their_info["cost_components"], slack, "cost")
            assert info["invalid_requests"] == len(their_info["invalid"])
            assert ("salvage_cents" in info) == ("salvage_cents" in their_info)
        if hops is not None:
            their_info["obs"]["graph_now"] = seen_without_dust(
                theirs, their_info["obs"], hops, ours.game.task.network.dust
            )
            their_obs = observation_arrays(theirs.layout, their_info["obs"])
        assert_same_arrays(obs, their_obs, slack)
        assert_same_lists(info["obs"], their_info["obs"], slack)
        hidden += week < config["T"] and not obs["graph_now.c.observed"].all()
    return hidden


if __name__ == "__main__":
    for network in NETWORKS:
        dev = [row["episode"] for row in made(network).task.shipped["dev"]][:: 20 // int(sys.argv[1])]
        for each in REGIMES:
            env = shockjax.gym.make_env(network, each, backend="numpy")
            weeks = sum(check_episode(env, network, each, n, sparse=place % 2) for place, n in enumerate(dev))
            print(f"{network}, {each}: {len(dev)} episodes agree, with {weeks} weeks partly hidden", flush=True)
