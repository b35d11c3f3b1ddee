"""The networks and episodes that the supply parts play, and shockbench-flow's speed on them."""

import json
import time
from functools import cache
from typing import Any

import numpy as np

import shockjax
from benchmarks.timing import installed
from shockjax.core.files import cache_folder, cached, data_folder, write_json
from shockjax.supply.network import DESCRIPTIVE
from shockjax.supply.scenario import Scenario

EPISODES = range(16, 20)  # of the benchmark's own
TRIPLE = "3 x full"


def tripled(network: dict[str, Any]) -> dict[str, Any]:
    """Three copies of a network in the same regions, with three times its fleet."""
    names = {item["id"] for kind in ("nodes", "edges", "lanes") for item in network[kind]}

    def renamed(value: Any, suffix: str) -> Any:
        if isinstance(value, dict):
            return {renamed(key, suffix): renamed(part, suffix) for key, part in value.items()}
        if isinstance(value, list):
            return [renamed(part, suffix) for part in value]
        return value + suffix if isinstance(value, str) and value in names else value

    def joined(*copies: Any) -> Any:
        if all(copy == copies[0] for copy in copies):
            return copies[0]
        if isinstance(copies[0], list):
            return [item for copy in copies for item in copy]
        keys = dict.fromkeys(key for copy in copies for key in copy)
        return {key: joined(*(copy[key] for copy in copies if key in copy)) for key in keys}

    plain = {key: value for key, value in network.items() if key not in DESCRIPTIVE}
    whole = joined(*(renamed(plain, suffix) for suffix in ("", "_2", "_3")))
    whole["params"]["fleet_measure"] = {pool: 3 * size for pool, size in whole["params"]["fleet_measure"].items()}
    return whole | {"instance_id": "triple"}


@cache
def made(name: str, **options: Any) -> Any:
    if name != TRIPLE:
        return shockjax.make(f"supply/{name}", **options)
    full, path = data_folder() / "supply" / "full", cache_folder() / "triple.json"
    write_json(path, tripled(json.loads((full / "network.json").read_bytes())))
    return shockjax.make(path, generator=full / "network.generator.json", **options)


def episodes(name: str, **options: Any) -> Scenario:
    env = made(name, **options)
    return shockjax.stack([env.sample(n) if name == TRIPLE else env.episode(n) for n in EPISODES])


def shares(name: str) -> np.ndarray:
    env = made(name)
    return np.random.default_rng(0).random((len(EPISODES), env.horizon, *env.action_space.shape), np.float32)


@cache
def original_env(name: str) -> Any:
    import gymnasium
    import shockbench_flow_gym  # noqa: F401

    env = gymnasium.make(f"ShockBench/{name.title()}-v0")
    env.unwrapped.omega_source = cache(env.unwrapped.omega_source)  # draws each episode once
    return env


def original_step(name: str) -> float | None:
    """Weeks a CPU-second in its Gymnasium step, on our episodes with our shares. It is timed once in a run."""

    def measured() -> float:
        ours, theirs, spent = made(name, exact=True, backend="numpy"), original_env(name), 0.0
        idle = {part: np.zeros(space.shape, space.dtype) for part, space in theirs.action_space.items()}
        for number, own in zip(EPISODES, shares(name), strict=True):
            weeks = iter(own)
            played = shockjax.rollout(ours, lambda obs, weeks=weeks: next(weeks), ours.episode(number))
            theirs.reset(options={"episode": number})
            began = time.process_time()
            for flows in played.info["orders"].flows:
                theirs.step(idle | {"flows": flows})
            spent += time.process_time() - began
        return len(EPISODES) * ours.horizon / spent

    return cached("original-step", name, measured) if name != TRIPLE and installed("shockbench_flow") else None
