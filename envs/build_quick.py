"""Rebuild each built-in network's `quick.json`: the queue quantiles of shockbench-flow 0.1.2's rough naive rule.

python envs/build_quick.py
"""

from pathlib import Path

from build_benchmark import per_queue
from shockbench_flow.hosting.tasks import task_generator
from shockbench_flow.policies.naive_fq import generator_quantiles

import shockjax
from shockjax.core.files import write_json
from shockjax.kit.quick import QUICK, QUICK_FILE

for name in ("tiny", "small", "full"):
    instance, parameters = task_generator(name)
    nodes, goods = ([entry.id for entry in table] for table in (instance.nodes, instance.commodities))
    theirs = generator_quantiles(instance, parameters, QUICK["fq_replications"])
    named = {(nodes[strait], nodes[node], goods[good]): value for (strait, _, node, good), value in theirs.items()}
    network = shockjax.make(f"supply/{name}", backend="numpy").network
    write_json(Path(__file__).parent / "supply" / name / QUICK_FILE, {"queue_quantiles": per_queue(network, named)})
