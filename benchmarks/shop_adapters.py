"""Time a shop's step behind each adapter, in CPU-microseconds for one environment, under shortest processing time.

    taskset -c 0 python benchmarks/shop_adapters.py [SHOP ...]

Resets are included, except in the native row. The gymnax row needs that extra.
"""

import sys
import time
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import gymnasium
import jax
import numpy as np

import shockjax
import shockjax.gym
from shockjax.shop import rule

MEMBERS, STEPS, SPT = 64, 500, rule("spt")


def timed(run: Callable[[], Any], steps: int) -> float:
    """The best of two runs, after one that compiles."""
    times = []
    for _ in range(3):
        start = time.process_time()
        jax.block_until_ready(run())
        times.append(time.process_time() - start)
    return 1e6 * min(times[1:]) / steps


def on_host(env: Any) -> Callable[[], None]:
    def run() -> None:
        obs, _ = env.reset(seed=0)
        for _ in range(STEPS):
            obs, _, over, *_ = env.step(np.where(obs["ready"], obs["duration"], np.inf).argmin(axis=-1))
            if over is True:
                obs, _ = env.reset()

    return run


def in_a_scan(
    reset: Callable[..., Any], step: Callable[..., Any], given: Any, axis: int | None, steps: int = STEPS
) -> float:
    """`reset(given, key)` and `step(given, key, state, action)` return the state and the observation."""

    def episode(given: Any, key: Any) -> Any:
        def turn(now: Any, key: Any) -> Any:
            return tuple(step(given, key, now[0], SPT(now[1]))[:2]), None

        return jax.lax.scan(turn, tuple(reset(given, key)), jax.random.split(key, steps))[0]

    batched, keys = jax.jit(jax.vmap(episode, (axis, 0))), jax.random.split(jax.random.key(0), MEMBERS)
    return timed(lambda: batched(given, keys), MEMBERS * steps)


def column(name: str) -> dict[str, float]:
    env = shockjax.make(name)
    pool, auto = env.arithmetic.put(shockjax.stack(list(map(env.sample, range(MEMBERS))))), shockjax.AutoReset(env)
    shortest = int(pool.jobs.routes.length.sum(axis=1).min())
    cells = {
        f'Gymnasium, `backend="{backend}"`': timed(
            on_host(gymnasium.make("ShockJax/Shop-v0", instance=name, backend=backend)), STEPS
        )
        for backend in ("numpy", "jax")
    }
    many = gymnasium.make_vec("ShockJax/Shop-v0", MEMBERS, instance=name)
    cells[f"`make_vec`, {MEMBERS} members"] = timed(on_host(many), MEMBERS * STEPS)
    cells["Native"] = in_a_scan(lambda s, _: env.reset(s), lambda s, _, *now: env.step(s, *now), pool, 0, shortest)
    cells["`AutoReset`"] = in_a_scan(auto.reset, lambda pool, _, *now: auto.step(pool, *now), pool, None)
    if find_spec("gymnax"):
        from shockjax.gymnax import Environment

        nax = Environment(env, pool=pool, flat=False)
        cells["gymnax"] = in_a_scan(
            lambda params, key: nax.reset(key, params)[::-1],
            lambda params, *now: nax.step(*now, params)[1::-1],
            nax.default_params,
            None,
        )
    return cells


if __name__ == "__main__":
    names = sys.argv[1:] or ["shop/ta01", "shop/dynamic"]
    columns = list(map(column, names))
    print(f"jax {jax.__version__}\n\n| |", " | ".join(names), "|\n|" + "---|" * (len(names) + 1))
    for label in columns[0]:
        print(f"| {label} |", " | ".join(f"{cells[label]:.3g}" for cells in columns), "|")
