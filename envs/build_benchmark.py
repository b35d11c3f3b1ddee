"""Rebuild each built-in network's `benchmark.json` and `episodes/` from shockbench-flow 0.1.2.

    python envs/build_benchmark.py FIGURES [NETWORK ...]

FIGURES is a folder with one `<network>.json` of the benchmark's dev split, cut points and queue quantiles at
intensity 0.62. Run this after any change to a built-in network or its generator. It takes about a quarter of an hour.
"""

import json
import sys
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
from shockbench_flow.hosting.tasks import scenario, task_generator
from shockbench_flow.instance.nominal import nominal_flow

import shockjax
from shockjax.core.files import write_json
from shockjax.scoring.references import clairvoyant_costs
from shockjax.supply import calibration
from shockjax.supply.naive import Naive
from shockjax.supply.network import Network
from shockjax.supply.scenario_files import load_scenario

INTENSITIES = (0.62, 0.79, 0.95, 0.97)
KEPT_PAST = 8  # weeks of regimes and hidden risk before week 0, for warnings that lag
WEEKLY_PATHS = ("z_c", "z_c_own", "z_p", "z_dyad", "X", "W")


def save_episode(name: str, number: int, path: Path) -> None:
    arrays = dict(scenario(name, number).arrays)
    dropped = int(arrays["meta_burn_in"]) - KEPT_PAST
    arrays |= {key: arrays[key][:, dropped:] for key in WEEKLY_PATHS} | {"meta_burn_in": np.int64(KEPT_PAST)}
    path.parent.mkdir(exist_ok=True)
    np.savez_compressed(path, **arrays)


def per_queue(net: Network, by_destination: dict[tuple[str, str, str], float]) -> list[float]:
    bound_for = net.routes.destination.of[net.routes.onward]
    places = zip(net.queues.names, bound_for, strict=True)
    return [by_destination.get((strait, *net.stocks.names[stock]), 0.0) for (strait, _, _), stock in places]


def their_quantiles(name: str, intensity: float, figures: dict[str, Any]) -> dict[tuple[str, str, str], float]:
    """The benchmark's own queue quantiles, where it has published them."""
    if intensity == INTENSITIES[0]:
        return {(q["chokepoint"], q["node"], q["commodity"]): q["quantile"] for q in figures["naive_quantiles"]}
    packed = files("shockbench_flow.instance") / "data" / "warm_fq" / f"{name}_g{intensity}.json"
    rows = json.loads(packed.read_text())["quantiles"] if packed.is_file() else []
    return {(q["chokepoint"], q["node"], q["k"]): q["q"] for q in rows}


def build(name: str, figures: dict[str, Any]) -> None:
    folder = Path(__file__).parent / "supply" / name
    env = shockjax.make(f"supply/{name}", exact=True, backend="numpy")
    net, instance = env.network, task_generator(name)[0]
    plan = np.zeros(len(net.slots))
    for route in nominal_flow(instance).routes:
        plan[instance.action_slot_index[route.first_edge, route.k, route.lane]] = route.flow
    variants = {instance.at_rung(rung).content_digest: rung for rung in instance.rungs}
    content = {"network": net.digest, "original_hash": instance.hash, "original_intensities": variants}
    content |= {"plan": plan.tolist(), "tasks": {}}
    env.task.benchmark = content

    for intensity in INTENSITIES:
        task = shockjax.make(f"supply/{name}", intensity=intensity).task
        task.benchmark = content
        theirs, official = their_quantiles(name, intensity, figures), intensity == INTENSITIES[0]
        content["tasks"][task.digest] = {
            "intensity": intensity,
            "queue_quantiles": per_queue(net, theirs) if theirs else calibration.compute_queue_quantiles(task),
            "cut_points": figures["harm_cut_points_usd"] if official else calibration.compute_cut_points(task),
        }

    dev = [row["episode"] for row in figures["dev"]]
    for number in {*range(32), *dev}:
        if not (path := folder / "episodes" / f"{number}.npz").exists():
            save_episode(name, number, path)
    scenarios = [load_scenario(folder / "episodes" / f"{number}.npz", env.task) for number in dev]
    naive = Naive(env.kernel, plan, calibration.naive_quantiles(env.task))
    naive_costs = [-int(shockjax.rollout(env, naive, one).info["reward_cents"].sum()) for one in scenarios]
    rows = zip(dev, naive_costs, clairvoyant_costs(net, scenarios), strict=True)
    columns = ("episode", "J_naive_cents", "J_clairvoyant_cents")
    env.task.shipped["dev"] = [dict(zip(columns, row, strict=True)) for row in rows]
    write_json(folder / "benchmark.json", content)


if __name__ == "__main__":
    for network in sys.argv[2:] or ("tiny", "small", "full"):
        build(network, json.loads(Path(sys.argv[1], f"{network}.json").read_text()))
