"""The two ends of the score's scale, and the policies that have names."""

import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from shockjax.core.errors import InputError
from shockjax.core.files import cached, digest
from shockjax.core.rollout import Policy, rollout
from shockjax.core.trees import leaves
from shockjax.core.types import Tree
from shockjax.scoring.episode_sets import Episodes
from shockjax.scoring.statistics import harm_level
from shockjax.supply.calibration import cut_points, naive_quantiles, plan_flows
from shockjax.supply.clairvoyant import clairvoyant_cents
from shockjax.supply.env import SupplyEnv, supply_only
from shockjax.supply.episodes import DEV_ROOT, SHOCKBENCH
from shockjax.supply.naive import Naive, SendMaximum
from shockjax.supply.network import Network
from shockjax.supply.scenario import Scenario

BASELINES = ("naive", "max")


def baseline(env: SupplyEnv, name: str) -> Policy:
    """The policy `"naive"` or `"max"` for this environment, to pass to `rollout`."""
    env = supply_only(env)
    if name not in BASELINES:
        raise InputError(f"unknown policy {name!r}: the named ones are {', '.join(BASELINES)}")
    return (
        SendMaximum(env.kernel) if name == "max" else Naive(env.kernel, plan_flows(env.task), naive_quantiles(env.task))
    )


def _fingerprint(*parts: Tree) -> str:
    return digest(*map(np.asarray, leaves(parts)))


def _clairvoyant_cost(net: Network, scenario: Scenario) -> int:
    key = _fingerprint(net.digest, scenario.conditions, scenario.start_stock)
    return cached("clairvoyant", key, lambda: clairvoyant_cents(net, scenario.conditions, scenario.start_stock))


def _in_threads(work: Callable[..., Any], jobs: Iterable[tuple], n_jobs: int) -> Iterator[Any]:
    """HiGHS releases the GIL, so threads are enough."""
    from joblib import Parallel, delayed

    return Parallel(n_jobs, backend="threading", return_as="generator")(delayed(work)(*job) for job in jobs)


def clairvoyant_costs(net: Network, scenarios: Iterable[Scenario]) -> list[int]:
    """Each scenario's least cost in cents: from the cache, or solved on all cores."""
    return list(_in_threads(_clairvoyant_cost, ((net, scenario) for scenario in scenarios), -1))


def references(episodes: Episodes, n_jobs: int = -1, levels: bool = True) -> Iterator[dict[str, Any]]:
    """Each episode's harm level and its two reference costs: shipped, cached, or computed in `n_jobs` threads.

    The naive rule plays without predictions, and in NumPy, which has nothing to compile.
    """
    task, public = episodes.task, (episodes.source, episodes.root) == (SHOCKBENCH, DEV_ROOT)
    shipped = {row["episode"]: row for row in task.shipped.get("dev", ()) if public}
    env = SupplyEnv(task, regime="prediction_free", exact=True, backend="numpy")
    naive, cuts = baseline(env, "naive"), cut_points(task) if levels else None
    rule = _fingerprint(task.network.digest, plan_flows(task), naive_quantiles(task))

    def naive_cost(scenario: Scenario) -> int:
        key = _fingerprint(rule, scenario.conditions, scenario.outlook, scenario.start_stock)
        return cached("naive", key, lambda: -int(rollout(env, naive, env.adopt(scenario)).info["reward_cents"].sum()))

    def row(number: int, scenario: Scenario) -> dict[str, Any]:
        known, harm, began = shipped.get(number, {}), float(scenario.harm), time.perf_counter()
        return {
            "episode": number,
            "stratum": None if cuts is None else harm_level(harm, cuts),
            "harm_usd": harm,
            "J_naive_cents": known.get("J_naive_cents") or naive_cost(scenario),
            "J_clairvoyant_cents": known.get("J_clairvoyant_cents") or _clairvoyant_cost(task.network, scenario),
            "fingerprint": _fingerprint(scenario.conditions, scenario.start_stock),
            "seconds": round(time.perf_counter() - began, 3),
        }

    return _in_threads(row, zip(episodes.numbers, episodes.scenarios(), strict=True), n_jobs)
