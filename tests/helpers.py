import copy
import json
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import shockjax
from shockjax.core.files import data_folder

NETWORKS = ("tiny", "small", "full")
DATA = Path(__file__).parent / "data"
SHARED = Path(__file__).parents[2] / "shared" / "supply"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the benchmark's reference figures are not at hand")


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@cache
def made(name, **options):
    """One environment for each set of options, so that it compiles once."""
    return shockjax.make(f"supply/{name}", **options)


def figures(name):
    return json.loads((SHARED / f"{name}.json").read_text())


def network_json(name):
    return json.loads((data_folder() / "supply" / name / "network.json").read_text())


def written(folder, content, name="network.json"):
    path = folder / name
    path.write_text(json.dumps(content))
    return path


def random_orders(env, rng, wild=False):
    """An episode of orders, with overrides, holds and invalid entries. Wild ones range from 0 to 1e300."""
    space, orders = env.action_space, {}
    for name in ("flows", "override_qty"):
        shape = (env.horizon, *space[name].shape)
        values = rng.exponential(size=shape) * space[name].typical * (rng.random(shape) < 0.8)
        if wild:
            values = np.where(rng.random(shape) < 0.3, 10 ** rng.uniform(-320, 300, shape), values)
        orders[name] = np.where(rng.random(shape) < 0.02, rng.choice([-1.0, np.nan, np.inf, -np.inf], shape), values)
    modes = rng.choice(3, (env.horizon, *space["release_mode"].shape), p=[0.5, 0.3, 0.2])
    return orders | {"release_mode": modes}


def steps(env, scenario, orders):
    """Every step of an episode that follows these orders."""
    state, _ = env.reset(scenario)
    for week in range(env.horizon):
        step = env.step(scenario, state, {name: rows[week] for name, rows in orders.items()})
        state = step.state
        yield step


def borrowed(scenario, env):
    """A built-in network's scenario, relabelled for a variant with the same edges and plants."""
    return scenario._replace(network=np.int32(env.network.mark))


def unusual(content, priority):
    """A built-in network with all that the benchmark leaves unused: backlog, seasons, starting lots, a tight fleet."""
    content = copy.deepcopy(content)
    for node in content["nodes"]:
        if "grid" in node:
            node["grid"]["priority"] = priority
        for position, demand in enumerate(node.get("sink", {}).get("demand", {}).values()):
            demand["backlog"] = position == 0
            demand["seasonal"] = [1 + 0.3 * np.sin(week / 4) for week in range(52)]
    content["params"]["fleet_share"] = {"tb": 0.01, "ct": 0.01}
    edges = {edge["id"]: edge for edge in content["edges"]}
    for position, lane in enumerate(content["lanes"]):
        entry, onward = (edges[name] for name in lane["edges"][:2])
        goods = set.intersection(*(set(edges[name]["K"]) for name in lane["edges"]))
        arrival = -(position % 3)
        lot = {"chokepoint": entry["head"], "k": min(goods), "qty": entry["u0"] / 3, "lane": lane["id"]}
        lot |= {"entry_edge": entry["id"], "next_edge": onward["id"]}
        content["initial_state"]["queue_lots"].append(
            lot | {"arrival_week": arrival, "dispatch_week": arrival - entry["tau"]}
        )
    return content
