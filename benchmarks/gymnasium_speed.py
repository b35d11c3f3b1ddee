"""Time the Gymnasium environments beside shockbench-flow's, in CPU time.

    taskset -c 0 python benchmarks/gymnasium_speed.py [NETWORK ...]

Both sides reset with seeds, so each draws its scenarios. Both step through the benchmark's episodes 16 to 19 with the
same random flows, alone or with overrides and holds, in the standard regime.
"""

import sys
import time
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import gymnasium
import numpy as np
import shockbench_flow_gym  # noqa: F401

import shockjax.gym

EPISODES, MEMBERS = range(16, 20), 32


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


def episode_seconds(env: Any, actions: list[Any], reading: bool, number: int) -> float:
    def play() -> None:
        for action in actions:
            info = env.step(action)[-1]
            if reading:
                info["obs"]["week"]

    env.reset(options={"episode": number})
    return seconds(play) / len(actions) / getattr(env, "num_envs", 1)


def in_turns(timers: list[Callable[[int], float]], numbers: range, repeats: int) -> list[float]:
    """Each timer's median for a number, averaged. They take turns, so that a slow spell hits them all."""
    times = [[[timer(number) for timer in timers] for _ in range(repeats)] for number in numbers]
    return np.median(times, axis=1).mean(axis=0).tolist()


def measure(name: str) -> None:
    theirs, ours = (gymnasium.make(f"{space}/{name.title()}-v0") for space in ("ShockBench", "ShockJax"))
    many = gymnasium.make_vec(f"ShockJax/{name.title()}-v0", MEMBERS)

    def report(call: str, original: float, own: float) -> None:
        print(f"| {name} | {call} | {original * 1e6:,.0f} | {own * 1e6:,.0f} | {original / own:,.1f} |", flush=True)

    def resets(env: Any, count: int, turn: int) -> float:
        return seconds(lambda: [env.reset(seed=turn * count + seed) for seed in range(count)]) / count

    ours.reset(seed=0)
    report("`reset`", *in_turns([partial(resets, theirs, 1), partial(resets, ours, 20)], range(1, 9), 1))
    theirs.unwrapped.omega_source = cache(theirs.unwrapped.omega_source)  # spares the draws from here on
    steered, plain = plan(name, True, ()), plan(name, False, ())
    timers = [partial(episode_seconds, env, steered, False) for env in (theirs, ours)]
    report("`step` with overrides and holds", *in_turns(timers, EPISODES, 3))
    cases = [
        (theirs, plain, False),
        (ours, plain, False),
        (ours, plain, True),
        (many, plan(name, False, (MEMBERS,)), False),
    ]
    original, *own = in_turns([partial(episode_seconds, *case) for case in cases], EPISODES, 3)
    calls = ("`step`", '`step`, reading `info["obs"]`', f"`step` of {MEMBERS} in `make_vec`, each")
    for call, spent in zip(calls, own, strict=True):
        report(call, original, spent)


if __name__ == "__main__":
    print("| Network | Call | The original, µs | shockjax, µs | Times faster |\n|---|---|--:|--:|--:|")
    for network in sys.argv[1:] or ("tiny", "small", "full"):
        measure(network)
