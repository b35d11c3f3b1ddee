"""shockbench-flow's own baselines, played on its environment and on ours. For all of them on more episodes:

python -m tests.baselines EPISODES
"""

import sys

from shockbench_flow.information.flat import flat_from_action
from shockbench_flow.policies.registry import PolicyContext, make_policy

import shockjax.gym
from shockjax.contract.static import Positions
from tests.helpers import made
from tests.observations import their_env


def their_quantiles(name):
    """The queue quantiles that ship, keyed as the original keys them."""
    net, keyed = made(name).network, {}
    at, bound_for = Positions(net), net.routes.destination.of[net.routes.onward]
    quantiles = made(name).task.shipped["queue_quantiles"]
    for (strait, good, _), stock, quantile in zip(net.queues.names, bound_for, quantiles, strict=True):
        if quantile:
            keyed[at.node[strait], net.graph.goods[good].pool, *at.of_stock(net.stocks.names[stock])] = quantile
    return keyed


def cost_cents(env, name, baseline, number):
    policy = make_policy(baseline, PolicyContext(their_quantiles(name)))
    (_, info), cost, done = env.reset(options={"episode": number}), 0, False
    policy.reset(info["static"], info["obs"], info["policy_seed"])
    while not done:
        orders = flat_from_action(env.layout, policy.act(info["obs"]))
        _, _, done, _, info = env.step(dict(zip(env.action_space, orders, strict=True)))
        cost -= info["reward_cents"]
    assert not any(week.fallback for week in getattr(policy, "telemetry", ()))
    return cost


def costs_on_both(ours, name, baseline, number):
    return [cost_cents(env, name, baseline, number) for env in (ours, their_env(name, "standard", number))]


if __name__ == "__main__":
    rules = ("zero", "naive", "nd", "sz_state_base_stock", "human_ref", "greedy_lp", "mpc_det")
    for network, names in {"tiny": (*rules, "mpc_scen", "hindsight_consensus"), "small": rules, "full": rules}.items():
        env = shockjax.gym.make_env(network, backend="numpy")
        dev = [row["episode"] for row in made(network).task.shipped["dev"]][:: 20 // int(sys.argv[1])]
        for each in names:
            costs = [costs_on_both(env, network, each, number) for number in (dev[:1] if network == "full" else dev)]
            print(f"{network}, {each}: {max(abs(here / there - 1) for here, there in costs):.0e} apart", flush=True)
