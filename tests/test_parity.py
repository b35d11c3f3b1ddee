"""Against shockbench-flow 0.1.2 itself."""

from functools import cache

import numpy as np
import pytest

import shockjax
from shockjax.supply import events as ev
from shockjax.supply.calibration import plan_flows
from shockjax.supply.clairvoyant import clairvoyant_cents
from shockjax.supply.kernel import COSTS
from shockjax.supply.naive import Naive
from shockjax.supply.nominal import normal_flows
from shockjax.supply.queue_quantiles import queue_lengths, service_levels
from tests.helpers import NETWORKS, made, network_json, random_orders, slow, steps, unusual, written

pytest.importorskip("shockbench_flow", reason="needs the shockbench extra, on Python 3.12 or 3.13")

from shockbench_flow.disruption.harm import episode_harm
from shockbench_flow.disruption.sampler import sample_omega
from shockbench_flow.dynamics import sim
from shockbench_flow.dynamics.env import validate_action
from shockbench_flow.dynamics.observe import observe
from shockbench_flow.hosting.tasks import scenario, task_generator
from shockbench_flow.information.flat import action_from_flat
from shockbench_flow.instance import load_instance
from shockbench_flow.marks import compute_marks
from shockbench_flow.omega.container import Omega, event_group, save_omega
from shockbench_flow.oracle.lp import build_lp, solve_oracle
from shockbench_flow.policies import naive, naive_fq
from shockbench_flow_gym.env import ShockBenchFlowEnv


@cache
def their_scenario(name, intensity):
    return scenario(name, 3, entropy=11, gamma=intensity)


def loaded(env, omega, folder):
    save_omega(omega, folder / "theirs.npz")
    return env.load(folder / "theirs.npz")


def their_weeks(instance, omega, orders):
    env = ShockBenchFlowEnv(instance, omega_source=omega)
    env.reset(seed=0)
    return [env.step({name: rows[week] for name, rows in orders.items()})[-1] for week in range(instance.T)]


def their_bare_weeks(name, instance, marks, orders):
    """Without the Gymnasium layer, which cannot lay out starting lots or hand-made scenarios."""
    layout = ShockBenchFlowEnv(task_generator(name)[0], omega_source=their_scenario(name, 0.62)).layout
    state, weeks = sim.initial_state(instance), []
    for week in range(1, instance.T + 1):
        action = action_from_flat(layout, week, **{part: rows[week - 1] for part, rows in orders.items()})
        record = sim.step(instance, marks, state, *validate_action(instance, marks, week, action))
        weeks.append({"reward_cents": -record.cost_cents, "cost_components": record.costs.as_dict()})
    weeks[-1]["reward_cents"] += 100 * sim.terminal_salvage(instance, state)
    return weeks


def assert_same_costs(ours, theirs, tolerance):
    total = sum(week["reward_cents"] for week in theirs) / 100
    assert sum(float(step.reward) for step in ours) == pytest.approx(total, rel=tolerance)
    components = [[week["cost_components"][name] for name in COSTS] for week in theirs]
    np.testing.assert_allclose([step.info["costs"] for step in ours], components, rtol=0, atol=-total * tolerance / 10)


@pytest.mark.parametrize(
    ("name", "intensity"),
    [*((name, 0.62) for name in NETWORKS), ("tiny", 0.97), slow("small", 0.97), slow("full", 0.97)],
)
def test_random_orders_cost_the_same(name, intensity, tmp_path):
    omega, instance = their_scenario(name, intensity), task_generator(name, intensity)[0]
    exact, fast = made(name, action="quantities", exact=True, backend="numpy"), made(name, action="quantities")
    orders = random_orders(exact, np.random.default_rng(1))
    theirs = their_weeks(instance, omega, orders)
    assert loaded(exact, omega, tmp_path).harm == pytest.approx(episode_harm(instance, omega), rel=1e-12)
    assert_same_costs(list(steps(exact, loaded(exact, omega, tmp_path), orders)), theirs, 1e-7)
    assert_same_costs(list(steps(fast, loaded(fast, omega, tmp_path), orders)), theirs, 1e-4)


def test_huge_requests_split_alike_and_invalid_ones_are_counted_alike(tmp_path):
    env, instance = made("small", action="quantities", exact=True, backend="numpy"), task_generator("small")[0]
    omega, orders = their_scenario("small", 0.62), random_orders(env, np.random.default_rng(2), wild=True)
    for name in ("flows", "override_qty"):
        orders[name][abs(orders[name]) < 1e-300] = 0  # a subnormal request on a banned slot is a zero for us
    infos = their_weeks(instance, omega, orders)
    ours = list(steps(env, loaded(env, omega, tmp_path), orders))
    assert_same_costs(ours, infos, 1e-7)
    assert [int(step.info["invalid"]) for step in ours] == [len(info["invalid"]) for info in infos]


@pytest.mark.parametrize(
    ("name", "priority"),
    [("tiny", "proportional"), ("tiny", "industrial_first"), ("small", "proportional"), ("small", "industrial_first")],
)
def test_backlog_priorities_seasons_and_starting_lots(name, priority, tmp_path):
    content = unusual(network_json(name), priority)
    instance = load_instance(content, strict=False)
    omega = sample_omega(instance, task_generator(name)[1], 5, 1)
    marks = compute_marks(instance, omega)
    env = shockjax.make(written(tmp_path, content), action="quantities", exact=True, backend="numpy")
    ours, orders = loaded(env, omega, tmp_path), random_orders(env, np.random.default_rng(3))
    played = list(steps(env, ours, orders))
    assert played[-1].state.world.backlog.any() and any(step.info["shed"].any() for step in played)
    assert_same_costs(played, their_bare_weeks(name, instance, marks, orders), 1e-7)

    best = solve_oracle(build_lp(instance, marks)).J_cents
    assert clairvoyant_cents(env.network, ours.conditions, ours.start_stock) == pytest.approx(best, rel=1e-7)

    plan, state, cost = naive.naive_plan(instance), sim.initial_state(instance), 0
    last = naive.last_useful_weeks(instance, plan)
    for _ in range(instance.T):
        flows = naive.end_aware_action(instance, plan, last, observe(instance, marks, state))["flows"]
        cost += sim.step(instance, marks, state, dict(zip(flows["slot"], flows["qty"], strict=True))).costs.total()
    rule = Naive(env.kernel, normal_flows(env.network), np.zeros(len(env.network.queues.names)))
    assert -shockjax.rollout(env, rule, ours).returns == pytest.approx(
        cost - sim.terminal_salvage(instance, state), rel=1e-7
    )


def every_kind_of_event(instance, rng):
    """Also the kinds of target that only a hand-made scenario has."""
    ports = [n for n in range(len(instance.nodes)) if n not in instance.chokepoints]
    pools = {
        ev.AT_EDGE: range(len(instance.edges)),
        ev.AT_REGION: range(len(instance.regions)),
        ev.AT_STRAIT: instance.chokepoints,
    }
    kinds = [(kind, at, pools[at]) for kind in (ev.TARIFF, ev.SANCTION, ev.PIRACY) for at in (ev.AT_EDGE, ev.AT_REGION)]
    kinds += [(kind, ev.AT_STRAIT, instance.chokepoints) for kind in (ev.BLOCKADE, ev.WEATHER, ev.PIRACY)]
    kinds += [(kind, ev.AT_REGION, pools[ev.AT_REGION]) for kind in (ev.CONFLICT, ev.CONFLICT, ev.STRIKE)]
    kinds += [(ev.SANCTION, ev.AT_NODE, ports), (ev.STRIKE, ev.AT_NODE, ports)]
    kinds += [(ev.OUTAGE, ev.AT_NODE, instance.supply_nodes), (ev.ENERGY_SHOCK, ev.AT_NODE, instance.grids)]
    for number, (kind, at, targets) in enumerate(kinds * 12):
        target = int(rng.choice(targets))
        region = target if at == ev.AT_REGION else -1
        other = int(rng.choice([-1, rng.choice([r for r in range(10) if r != region])]))
        yield {
            "key": (number,), "type": kind, "block": 0, "region": region, "counterpart": other, "restoration": -1,
            "target_kind": at, "target": target, "commodity": int(rng.choice([-1, rng.integers(8)])),
            "onset": rng.choice([rng.uniform(-20, 52), float(rng.integers(52))]), "duration": rng.exponential(8),
            "severity": rng.random(), "rate": rng.random() if kind == ev.TARIFF else np.nan,
            "T0": rng.choice([np.nan, 3.5]), "tau_rho": rng.choice([np.nan, 6.0]),
        }  # fmt: skip


@pytest.mark.parametrize("shape", ["exp", "linear"])
def test_conditions_and_outlook_are_the_originals(shape, tmp_path):
    instance, drawn = task_generator("small")[0], their_scenario("small", 0.62).arrays
    arrays = {name: drawn[name] for name in ("meta_instance_hash", "meta_instance_digest", "d")}
    arrays["meta_mark_params"] = np.array(str(drawn["meta_mark_params"]).replace('"exp"', f'"{shape}"'), "<U4096")
    omega = Omega(arrays | event_group(list(every_kind_of_event(instance, np.random.default_rng(4)))))
    env, marks = made("small", action="quantities", exact=True, backend="numpy"), compute_marks(instance, omega)
    ours, atlas, net = loaded(env, omega, tmp_path), env.task.atlas, env.network
    week, now, trades = ours.conditions, ours.outlook, (atlas.edge[net.edges.trade_edge.of], atlas.trade_good)
    sources = [instance.slot_index[place] for place in zip(atlas.source, atlas.source_good, strict=True)]
    pairs = [
        (week.capacity, marks.u[:, atlas.edge]),
        (now.capacity, marks.u_now[:, atlas.edge]),
        (week.strait_open, marks.o),
        (now.strait_open, marks.o_now),
        (week.supply, marks.supply[:, sources]),
        (now.supply, marks.supply_now[:, sources]),
        (week.generation, marks.G_bar),
        (now.generation, marks.G_bar_now),
        (week.fab_capacity, marks.alpha_bar * marks.R * net.lines.fab_capacity),
        (now.fab_capacity, marks.alpha_now * marks.R_now * net.lines.fab_capacity),
        (week.plant_capacity, marks.R_osat * net.lines.plant_capacity),
        (week.freight, marks.c[:, atlas.edge]),
        (week.tariff, marks.tariff[:, *trades] * net.edges.trade_value),
        (week.banned, marks.prohibited[:, *trades][:, net.routes.trade]),
        (week.war_risk, marks.wr_class),
        (ours.harm, episode_harm(instance, omega)),
    ]
    for mine, theirs in pairs:
        np.testing.assert_allclose(mine, theirs, rtol=1e-10)
    orders = random_orders(env, np.random.default_rng(5))
    assert_same_costs(list(steps(env, ours, orders)), their_bare_weeks("small", instance, marks, orders), 1e-7)


@pytest.mark.parametrize("name", ["tiny", "full"])
def test_the_naive_rules_queues_and_service_levels_are_the_originals(name):
    task, instance, rng = made(name).task, task_generator(name)[0], np.random.default_rng(6)
    net, pairs = task.network, naive_fq.pairs_of(instance)
    opens = np.where(rng.random((net.weeks, len(net.straits))) < 0.3, rng.random((net.weeks, len(net.straits))), 1)
    ours = queue_lengths(net, plan_flows(task), opens[None])[0]
    theirs = naive_fq.pair_backlogs(instance, pairs, dict(zip(instance.chokepoints, opens.T, strict=True)))
    for (strait, pool, *_), lengths in zip(pairs, theirs, strict=True):
        gate = net.queues.gate_names.index((instance.nodes[strait].id, pool))
        np.testing.assert_allclose(ours[:, gate], lengths, atol=1e-4 * net.queues.throughput[gate])
    for _, _, node, good in naive_fq.quantile_keys(instance):
        stock = net.stocks.index[instance.nodes[node].id, instance.commodities[good].id]
        assert service_levels(net)[stock] == pytest.approx(naive_fq.critical_ratio(instance, node, good), rel=1e-12)


def test_an_episode_that_does_not_ship_is_drawn_by_the_original():
    env = made("tiny", exact=True, backend="numpy")
    for number in (7, 5000):
        assert env.episode(number).harm == pytest.approx(
            episode_harm(task_generator("tiny")[0], scenario("tiny", number))
        )
