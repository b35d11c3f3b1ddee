"""Calls a CPU-second, for each environment. The networks play random flows in the standard regime, beside
shockbench-flow's environment, and seeded resets draw a scenario. The shops play the shortest time, resets included.
"""

import time
from functools import partial
from itertools import count
from typing import Any

import numpy as np

from benchmarks.networks import EPISODES, made, original_env
from benchmarks.timing import installed, row, timed, timed_row

NEEDS = ("gymnasium",)
MEMBERS, SHOP_STEPS = 32, 500


def plan(name: str, steering: bool, batch: tuple[int, ...] = ()) -> list[dict[str, np.ndarray]]:
    env, rng = made(name, action="quantities"), np.random.default_rng(0)
    space = env.action_space

    def action() -> dict[str, np.ndarray]:
        amounts = {
            part: 2 * space[part].typical * rng.random(batch + space[part].shape) for part in ("flows", "override_qty")
        }
        return amounts | {"release_mode": steering * rng.integers(3, size=batch + space["release_mode"].shape)}

    return [action() for _ in range(env.horizon)]


def step_rate(env: Any, actions: list[Any], reading: bool = False) -> float:
    """Over two episodes, after one that may compile."""
    spent = []
    for number in (EPISODES[0], *EPISODES[:2]):
        env.reset(options={"episode": number})
        began = time.process_time()
        for action in actions:
            info = env.step(action)[-1]
            if reading:
                info["obs"]["week"]
        spent.append(time.process_time() - began)
    return len(actions) * getattr(env, "num_envs", 1) / np.mean(spent[1:])


def network(name: str, ours: Any, many: Any) -> None:
    theirs, seeds = original_env(name) if installed("shockbench_flow") else None, count()
    peer = theirs and timed(lambda: theirs.reset(seed=next(seeds)) and None, 1)[0]
    timed_row(name, "`reset`", lambda: ours.reset(seed=next(seeds)) and None, 1, peer)
    steered, plain = plan(name, True), plan(name, False)
    row(name, "`step` with overrides and holds", step_rate(ours, steered), theirs and step_rate(theirs, steered))
    peer = theirs and step_rate(theirs, plain)
    row(name, "`step`", step_rate(ours, plain), peer)
    row(name, '`step`, reading `info["obs"]`', step_rate(ours, plain, reading=True), peer)
    row(name, f"`step` of {MEMBERS} in `make_vec`", step_rate(many, plan(name, False, (MEMBERS,))), peer)


def shortest_first(env: Any) -> None:
    obs, _ = env.reset(seed=0)
    for _ in range(SHOP_STEPS):
        obs, _, over, *_ = env.step(np.where(obs["ready"], obs["duration"], np.inf).argmin(axis=-1))
        if over is True:
            obs, _ = env.reset()


def measure() -> None:
    import gymnasium

    import shockjax.gym  # noqa: F401

    for name in ("small", "full"):
        title = f"ShockJax/{name.title()}-v0"
        network(name, gymnasium.make(title), gymnasium.make_vec(title, MEMBERS))
    name = "shop/ta01"
    for backend in ("numpy", "jax"):
        env = gymnasium.make("ShockJax/Shop-v0", instance=name, backend=backend)
        timed_row(name, f'`step`, `backend="{backend}"`', partial(shortest_first, env), SHOP_STEPS)
    many = gymnasium.make_vec("ShockJax/Shop-v0", MEMBERS, instance=name)
    timed_row(name, f"`step` of {MEMBERS} in `make_vec`", partial(shortest_first, many), MEMBERS * SHOP_STEPS)
