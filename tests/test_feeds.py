"""The feeds, `graph_now` and coverage against shockbench-flow's, on the benchmark's own episodes.

For every shipped episode: SHOCKJAX_SWEEP=1 pytest tests/test_feeds.py
"""

import os

import numpy as np
import pytest

pytest.importorskip("shockbench_flow")

from shockbench_flow.disruption.sampler import sample_omega
from shockbench_flow.dynamics import sim
from shockbench_flow.dynamics.observe import observe, static_view
from shockbench_flow.hosting.tasks import scenario, task_generator
from shockbench_flow.information import flat, theta
from shockbench_flow.information.coverage import coverage_distance
from shockbench_flow.information.observe import wrap_owned
from shockbench_flow.information.view import build_view
from shockbench_flow.instance import load_instance
from shockbench_flow.marks import compute_marks
from shockbench_flow.omega import codes
from shockbench_flow.omega.container import Omega, save_omega

import shockjax
from shockjax.contract import feeds
from shockjax.contract.graph_now import graph_now
from shockjax.supply.information.coverage import Coverage
from shockjax.supply.information.regimes import REGIMES, published
from shockjax.supply.scenario_files import PRECISE
from tests.helpers import NETWORKS, made, network_json, unusual, written

VOCABULARIES = {"channel": feeds.CHANNELS, "kind": feeds.MESSAGE_KINDS, "target_kind": feeds.TARGET_KINDS}
CLOSE = {"rtol": 1e-11, "atol": 1e-11}


def exact(name):
    return made(name, exact=True, backend="numpy")


def as_lists(listing, rows):
    def plain(name, value):
        return None if value == feeds.NULL else VOCABULARIES[name][value] if name in VOCABULARIES else value

    return {name: [plain(name, value) for value in column[rows].tolist()] for name, column in listing.columns.items()}


def listed(listing, week):
    return listing and as_lists(listing, (listing.first <= week) & (week <= listing.last))


def their_graph(graph, shape):
    """The same keys as ours, from their lists."""
    found = {name: graph[name] for name in ("u", "c", "tau", "open")}
    found["war_risk"] = [flat.WAR_RISK_CLASSES.index(name) for name in graph["war_risk"]]
    for name, value in (("prohibited", 1), ("tariff", graph["tariff"]["rate"])):
        found[name] = np.zeros(shape)
        found[name][graph[name]["edge"], graph[name]["k"]] = value
    for part in ("kappa", "supply", "fab", "grid", "osat"):
        found |= {f"{part}.{name}": column for name, column in graph[part].items() if name not in ("node", "k")}
    return {f"graph_now.{name}": np.array(column, float) for name, column in found.items()}


def assert_same_feeds(task, ours, instance, omega):
    """Returns how many rows of messages, pending bans and closure ends were compared."""
    marks, state, rows = compute_marks(instance, omega), sim.initial_state(instance), np.zeros(3, int)
    graph, cores = graph_now(task, ours), []
    for state.week in range(instance.T):
        cores.append(observe(instance, marks, state))
    for name in REGIMES:
        # Coverage depends on the holdings, and has a test of its own.
        regime = theta.resolve_regime("prediction_free" if name.startswith("coverage") else name)
        view, fed = build_view(instance, omega, regime, marks=marks), feeds.episode_feeds(task, ours, name)
        for week, core in enumerate(cores, 1):
            obs = wrap_owned(dict(core), view, instance)
            assert fed.blackout[week - 1] == (obs["graph_now"] is None)
            forecast = fed.forecast[week - 1]
            theirs = obs["demand_forecast"] or {"h": [], "qty": []}
            assert np.nonzero(~np.isnan(forecast))[1].tolist() == theirs["h"]
            np.testing.assert_allclose(forecast[~np.isnan(forecast)], theirs["qty"], **CLOSE)
            assert (fed.warning is None) == (obs["warning"] is None)
            if fed.warning is not None:
                np.testing.assert_allclose(fed.warning[week - 1], obs["warning"]["score"], **CLOSE)
                assert as_lists(fed.messages, fed.messages.first <= week) == obs["messages"]
            lists = [flat.live_messages(obs["messages"], week), obs["pending_prohibitions"], obs["closure_end"]]
            assert [listed(listing, week) for listing in fed[-3:]] == lists
            rows += [len(next(iter(columns.values()))) if columns else 0 for columns in lists]
            if name == "prediction_free":
                theirs = their_graph(obs["graph_now"], task.atlas.carries.shape)
                assert graph.keys() == theirs.keys()
                for key, column in theirs.items():
                    np.testing.assert_allclose(graph[key][week - 1], column, **CLOSE, err_msg=key)
    return rows


@pytest.mark.parametrize("name", NETWORKS)
def test_feeds_and_graph_are_the_originals_in_every_regime(name):
    task, instance, rows = exact(name).task, task_generator(name)[0], 0
    numbers = [row["episode"] for row in task.shipped["dev"]][{"tiny": -5, "small": -2, "full": -1}[name] :]
    if os.environ.get("SHOCKJAX_SWEEP"):
        numbers = [int(path.stem) for path in (task.folder / "episodes").iterdir()]
    for number in numbers:
        # The first is drawn afresh, since the shipped ones have lost most of their past.
        path = task.folder / "episodes" / f"{number}.npz"
        omega = scenario(name, number) if number == numbers[0] else Omega(dict(np.load(path)))
        rows += assert_same_feeds(task, exact(name).episode(number), instance, omega)
    print(name, len(numbers), "episodes; rows of messages, pending bans and closure ends:", rows)
    assert rows.all()


def test_so_they_are_with_hundreds_of_threads_and_a_forecast_that_knows_more(tmp_path):
    content = unusual(network_json("tiny"), "proportional")
    content["params"]["forecast_shares"] = [0.25, 0.125, 0.125, 0.125, 0.0625, 0.0625, 0.0625, 0.0625, 0.125]
    for node in content["nodes"]:
        for demand in node.get("sink", {}).get("demand", {}).values():
            demand["shock"] = [1.0, 0.8, 0.5]
    instance = load_instance(content, strict=False)
    omega = sample_omega(instance, task_generator("tiny", 0.97)[1], 5, 0)
    generator = exact("tiny").task.folder / "network.generator.json"
    env = shockjax.make(written(tmp_path, content), generator=generator, exact=True, backend="numpy")
    save_omega(omega, tmp_path / "theirs.npz")
    assert assert_same_feeds(env.task, env.load(tmp_path / "theirs.npz"), instance, omega)[0] > 1000


@pytest.mark.parametrize("name", NETWORKS)
def test_regimes_dyads_and_vocabularies_are_the_originals(name):
    instance, omega = task_generator(name)[0], np.load(exact(name).task.folder / "episodes" / "0.npz")
    assert tuple(REGIMES) == theta.REGIME_NAMES
    assert [published(regime) for regime in REGIMES.values()] == [static_view(instance, r)["regime"] for r in REGIMES]
    assert np.array_equal(exact(name).task.atlas.dyads, omega["dyad_regions"])
    assert tuple(VOCABULARIES.values()) == (codes.CHANNELS, codes.MESSAGE_KINDS, codes.TARGET_KINDS)


@pytest.mark.parametrize("name", NETWORKS)
def test_coverage_sees_what_the_originals_does(name):
    env, instance, rng = exact(name), task_generator(name)[0], np.random.default_rng(0)
    net, coverage, distances = env.network, Coverage(env.task.atlas), set()
    nodes, edges = ([item.id for item in items] for items in (net.file.nodes, net.file.edges))
    places = {"stock": net.stocks, "in_process": net.lines, "in_transit": net.routes, "queued": net.queues}
    for _ in range(150):
        density = rng.choice([0.3, 1, 4], len(places)) * (rng.random(len(places)) < 0.5)
        held = {
            part: 1.0 * (rng.random(len(items.names)) < count / len(items.names))
            for (part, items), count in zip(places.items(), density, strict=True)
        }
        stock, wip, sailing, waiting = (
            [(edges if part == "in_transit" else nodes).index(items.names[i][0]) for i in np.flatnonzero(held[part])]
            for part, items in places.items()
        )
        obs = {"stock": {"node": stock, "qty": [1] * len(stock)}, "wip": {"node": wip, "qty": [1] * len(wip)}}
        obs |= {"pipeline": {"edge": sailing}, "queue_lots": {"chokepoint": waiting}}
        theirs = coverage_distance(instance, obs)
        distances |= set(theirs[0].tolist())
        for hops in range(3):
            for seen, distance in zip(coverage.sight(PRECISE, held, hops), theirs, strict=True):
                np.testing.assert_array_equal(seen, distance <= hops)
    assert distances >= {0, 1, 2, 3}
