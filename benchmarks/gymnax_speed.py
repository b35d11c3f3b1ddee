"""Steps a CPU-second in a compiled loop. The peer is our native step, which is handed each episode's scenario; gymnax
looks it up in a pool on every step, and resets at the end.
"""

from functools import partial
from typing import Any

import jax
import numpy as np

import shockjax
from benchmarks.networks import episodes, made, shares
from benchmarks.step import BATCHES, in_a_scan
from benchmarks.timing import timed_row
from shockjax.core.trees import take
from shockjax.shop import rule

NEEDS = ("gymnax",)


def compare(name: str, native: Any, pool: Any, actions: np.ndarray, size: int) -> None:
    from shockjax.gymnax import Environment

    env, members = Environment(native, pool=jax.device_put(pool)), np.arange(size) % len(actions)
    batch, actions = jax.device_put((take(pool, members), actions[members].swapaxes(0, 1)))

    def episode(key: Any, actions: Any, params: Any) -> Any:
        def turn(carry: Any, inputs: Any) -> Any:
            obs, state, reward, *_ = env.step(inputs[0], carry[1], inputs[1], params)
            return (obs, state), reward

        return jax.lax.scan(turn, env.reset(key, params), (jax.random.split(key, len(actions)), actions))

    keys, steps = jax.random.split(jax.random.key(0), size), size * len(actions)
    peer = timed_row(name, f"Native, batch of {size:,}", partial(in_a_scan(native), batch, actions), steps)
    play = partial(jax.jit(jax.vmap(episode, (0, 1, None))), keys, actions, env.default_params)
    timed_row(name, f"gymnax, batch of {size:,}", play, steps, peer)


def measure() -> None:
    compare("small", made("small"), episodes("small"), shares("small"), BATCHES["small"])
    shop, host = (shockjax.make("shop/ta01", backend=backend) for backend in ("jax", "numpy"))
    played = shockjax.rollout(host, rule("spt"), host.sample(0))
    compare("shop/ta01", shop, shockjax.stack([shop.sample(0)]), played.info["job"][played.played][None], 256)
