"""Hand shockbench-flow's kit the figures that it would take up to an hour to compute."""

from contextlib import ExitStack, contextmanager
from unittest.mock import patch

from shockbench_flow.disruption.params import generator_id
from shockbench_flow.disruption.strata import CutPoints
from shockbench_flow.evaluation import cache
from shockbench_flow.hosting.tasks import task_generator
from shockbench_flow.policies import naive_fq
from shockbench_flow_agent import local_eval

from shockjax.supply.definition import Task


@contextmanager
def calibrated(name):
    """Its leaderboard's quantiles, cut points and dev split, which are the ones that ship."""
    task, (instance, parameters) = Task.open(f"supply/{name}"), task_generator(name)
    net, shipped = task.network, task.shipped
    queues = zip(
        net.queues.names, net.routes.destination.of[net.routes.onward], shipped["queue_quantiles"], strict=True
    )
    named = {(strait, *net.stocks.names[stock]): value for (strait, _, _), stock, value in queues}
    nodes, goods = instance.nodes, instance.commodities
    quantiles = {
        key: float(named[nodes[key[0]].id, nodes[key[2]].id, goods[key[3]].id])
        for key in naive_fq.quantile_keys(instance)
    }
    naive_fq.remember_quantiles(instance, parameters, naive_fq.REPLICATIONS, quantiles)
    cuts = CutPoints((0.5, 0.8, 0.95), tuple(shipped["cut_points"]), 2000, generator_id(parameters, instance))
    with ExitStack() as stack:
        for module in (cache, local_eval):
            stack.enter_context(patch.object(module, "fq_quantiles", return_value=cache.FQResult({}, "off", 0.0, {})))
            stack.enter_context(patch.object(module, "cut_points_cached", return_value=cuts))
        stack.enter_context(
            patch.object(local_eval, "dev_episodes", return_value=[r["episode"] for r in shipped["dev"]])
        )
        yield
