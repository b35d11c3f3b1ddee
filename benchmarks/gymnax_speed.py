"""Time the gymnax environment's batched step beside the native one, per CPU-second.

    taskset -c 0 python benchmarks/gymnax_speed.py [NETWORK ...]

Each side plays an episode with the same random shares; the gymnax side also resets at its end. The native
side is handed each environment's scenario; the gymnax side looks it up in the default pool on every step.
"""

import platform
import sys
from collections.abc import Callable
from typing import Any

import gymnax
import jax
from speed import CPU_BATCHES, GPU_BATCHES, ON_CPU, scanner, stepper, timed

import shockjax.gymnax  # noqa: F401
from shockjax.core.trees import take


def gymnax_scanner(env: Any) -> Callable[..., Any]:
    """An episode and its reset inside one compiled loop. Each observation feeds the next action, so it is built."""

    def episode(key: Any, actions: Any, params: Any) -> Any:
        def week(carry: Any, inputs: Any) -> Any:
            (obs, state), (key, action) = carry, inputs
            obs, state, reward, *_ = env.step(key, state, action + 1e-12 * obs.sum(), params)
            return (obs, state), reward

        return jax.lax.scan(week, env.reset(key, params), (jax.random.split(key, len(actions)), actions))

    return jax.jit(jax.vmap(episode, (0, 0, None)))


def measure(name: str, size: int, env: Any, params: Any) -> None:
    native, keys = env.env, jax.random.split(jax.random.key(0), size)
    actions = jax.random.uniform(jax.random.key(1), (size, native.horizon, *native.action_space.shape))
    weekly, state = list(actions.swapaxes(0, 1)), jax.vmap(env.reset, (0, None))(keys, params)[1]
    batch, ours, theirs = take(params.pool, state.episode), scanner(native), gymnax_scanner(env)
    step = jax.jit(jax.vmap(lambda params, *rest: env.step(*rest, params), (None, 0, 0, 0)))

    def gymnax_step(params: Any, state: Any, action: Any) -> Any:
        obs, state, reward, *_ = step(params, keys, state, action)
        return state, obs, reward

    loops = {
        "in `lax.scan`": (lambda: ours(batch, actions), lambda: theirs(keys, actions, params)),
        "from Python": (
            stepper(jax.jit(jax.vmap(native.step)), batch, state.state, weekly),
            stepper(gymnax_step, params, state, weekly),
        ),
    }
    for loop, works in loops.items():
        (own, _), (spent, compiling) = map(timed, works)
        rates = " | ".join(f"{size * native.horizon / seconds:,.0f}" for seconds in (own, spent))
        print(f"| {name} | {loop} | {size} | {rates} | {own / spent:.2f} | {compiling:.1f} |", flush=True)


if __name__ == "__main__":
    print(f"{jax.devices()[0].device_kind}, Python {platform.python_version()}, jax {jax.__version__}\n")
    print("| Network | Loop | Batch | Native, weeks a second | gymnax, weeks a second | Ratio | gymnax compile, s |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for network in sys.argv[1:] or CPU_BATCHES:
        made = gymnax.make(f"supply/{network}")
        for batch_size in (CPU_BATCHES if ON_CPU else GPU_BATCHES)[network][0][:2]:
            measure(network, batch_size, *made)
