"""Time the Gymnasium environments beside shockbench-flow's, in CPU time.

    taskset -c 0 python benchmarks/gymnasium_speed.py [NETWORK ...]

Both sides reset with seeds, so each draws its scenarios. Both step through the benchmark's episodes 16 to 19 with the
same random flows, alone or with overrides and holds, in the standard regime.
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import gymnasium
import numpy as np
import shockbench_flow_gym  # noqa: F401

import shockjax.gym

EPISODES, MEMBERS = range(16, 20), 64


def seconds(work: Callable[[], Any]) -> float:
    began = time.process_time()
    work()
    return time.process_time() - began


def plan(name: str, steering: bool, batch: tuple[int, ...]) -> list[dict[str, np.ndarray]]:
    env, rng = shockjax.make(f"supply/{name}", action="quantities"), np.random.default_rng(0)
    space = env.action_space

    def action() -> dict[str, np.ndarray]:
        amounts = {
            part: 2 * space[part].typical * rng.random(batch + space[part].shape) for part in ("flows", "override_qty")
        }
        return amounts | {"release_mode": steering * rng.integers(3, size=batch + space["release_mode"].shape)}

    return [action() for _ in range(env.horizon)]


def step_seconds(env: Any, actions: list[Any], repeats: int, reading: bool = False) -> float:
    def play() -> None:
        for action in actions:
            info = env.step(action)[-1]
            if reading:
                info["obs"]["week"]

    def once(number: int) -> float:
        env.reset(options={"episode": number})
        return seconds(play)

    return float(np.mean([np.median([once(n) for _ in range(repeats)]) for n in EPISODES])) / len(actions)


def measure(name: str) -> None:
    theirs, ours = (gymnasium.make(f"{space}/{name.title()}-v0") for space in ("ShockBench", "ShockJax"))

    def report(call: str, original: float, own: float) -> None:
        print(f"| {name} | {call} | {original * 1e6:,.0f} | {own * 1e6:,.0f} | {original / own:,.1f} |", flush=True)

    resets = [[seconds(partial(env.reset, seed=s)) for s in range(n)] for env, n in ((theirs, 9), (ours, 101))]
    report("`reset`", *(np.mean(times[1:]) for times in resets))
    for call, steering in (("`step` with overrides and holds", True), ("`step`", False)):
        actions = plan(name, steering, ())
        report(call, original := step_seconds(theirs, actions, 1), step_seconds(ours, actions, 5))
    report('`step`, reading `info["obs"]`', original, step_seconds(ours, actions, 3, reading=True))
    many = gymnasium.make_vec(f"ShockJax/{name.title()}-v0", MEMBERS)
    report(
        f"`step` of {MEMBERS} in `make_vec`, each",
        original,
        step_seconds(many, plan(name, False, (MEMBERS,)), 3) / MEMBERS,
    )


if __name__ == "__main__":
    print("| Network | Call | The original, µs | shockjax, µs | Times faster |\n|---|---|--:|--:|--:|")
    for network in sys.argv[1:] or ("tiny", "small", "full"):
        measure(network)
