"""Time every interface beside shockbench-flow, per CPU-second.

    taskset -c 0 python benchmarks/speed.py [NETWORK ...]

Both sides play the same scenarios with the same random shares. Each figure is the median of several repeats, after
one call that compiles. Without the `shockbench` extra, only our side is timed.
"""

import platform
import sys
import time
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import jax
import numpy as np

import shockjax
from shockjax.core.trees import take

# Batch sizes for the step and for the draw. On a CPU the best ones keep the work in the cache.
CPU_BATCHES = {
    "tiny": ((64, 512, 4096), (16, 64)),
    "small": ((32, 144, 4096), (16, 64)),
    "full": ((8, 40, 512), (8, 64)),
}
GPU_BATCHES = {"tiny": ((65536,), (4096,)), "small": ((16384,), (4096,)), "full": ((4096,), (1024,))}
SCENARIOS = 8  # the benchmark's episodes 16 to 23
ON_CPU = jax.default_backend() == "cpu"
clock = time.process_time if ON_CPU else time.perf_counter


def seconds(work: Callable[[], Any]) -> float:
    began = clock()
    jax.block_until_ready(work())
    return clock() - began


def timed(work: Callable[[], Any]) -> tuple[float, float]:
    """The median seconds of a call, and how much longer the first one took."""
    first, repeats = seconds(work), [seconds(work)]
    while len(repeats) < 3 or sum(repeats) < 1.5:
        repeats.append(seconds(work))
    return float(np.median(repeats)), max(first - float(np.median(repeats)), 0)


def original_rates(name: str, shares: np.ndarray) -> tuple[float, float]:
    """Weeks a second through its Gymnasium step, and scenarios a second."""
    import gymnasium
    import shockbench_flow_gym  # noqa: F401
    from shockbench_flow.hosting.tasks import scenario

    ours, theirs = (
        shockjax.make(f"supply/{name}", exact=True, backend="numpy"),
        gymnasium.make(f"ShockBench/{name.title()}-v0"),
    )
    idle, spent = {part: np.zeros(space.shape, space.dtype) for part, space in theirs.action_space.items()}, 0.0
    for number, own in enumerate(shares[:SCENARIOS], 16):
        weeks = iter(own)
        played = shockjax.rollout(ours, lambda obs, weeks=weeks: next(weeks), ours.episode(number))
        theirs.reset(options={"episode": number})
        for flows in played.info["orders"].flows:
            began = time.process_time()
            theirs.step(idle | {"flows": flows})
            spent += time.process_time() - began
    began = time.process_time()
    for number in range(SCENARIOS):
        scenario(name, number, entropy=1)
    return SCENARIOS * ours.horizon / spent, SCENARIOS / (time.process_time() - began)


def stepper(step: Callable[..., Any], scenario: Any, state: Any, actions: list[Any]) -> Callable[[], Any]:
    """An episode driven from Python, which waits for each reward as a user's loop does."""

    def episode() -> None:
        now = state
        for action in actions:
            now, _, reward, *_ = step(scenario, now, action)
            np.asarray(reward)

    return episode


def scanner(env: Any) -> Callable[..., Any]:
    """An episode inside one compiled loop. Each observation is carried to the next week, so it has to be built."""

    def episode(scenario: Any, actions: Any) -> Any:
        def week(carry: Any, action: Any) -> Any:
            state, obs = carry
            step = env.step(scenario, state, action + 1e-12 * sum(field.sum() for field in obs.values()))
            return (step.state, step.obs), step.reward

        return jax.lax.scan(week, env.reset(scenario), actions)

    return jax.jit(jax.vmap(episode))


def measure(name: str) -> None:
    env, (step_batches, draw_batches) = shockjax.make(f"supply/{name}"), (CPU_BATCHES if ON_CPU else GPU_BATCHES)[name]
    shares = np.random.default_rng(0).random((SCENARIOS, env.horizon, *env.action_space.shape), np.float32)
    their_weeks, their_draws = original_rates(name, shares) if find_spec("shockbench_flow") else (np.nan, np.nan)

    def report(interface: str, size: int, work: Callable[[], Any], drawing: bool = False) -> None:
        spent, compiling = timed(work)
        rate, peer = (size / spent, their_draws) if drawing else (size * env.horizon / spent, their_weeks)
        print(f"| {name} | {interface} | {size} | {rate:,.0f} | {rate / peer:,.1f} | {compiling:.1f} |", flush=True)

    print(f"| {name} | shockbench-flow, Gymnasium `step` | 1 | {their_weeks:,.0f} | 1 | |")
    episodes = shockjax.stack([env.episode(16 + number) for number in range(SCENARIOS)])
    for size in step_batches:
        members = np.arange(size) % SCENARIOS
        batch, actions = jax.device_put((take(episodes, members), shares[members]))
        state, scan = jax.jit(jax.vmap(env.reset))(batch)[0], scanner(env)
        weekly = list(actions.swapaxes(0, 1))
        report("`vmap(env.step)` in `lax.scan`", size, lambda s=scan, b=batch, a=actions: s(b, a))
        report("`jit(vmap(env.step))` from Python", size, stepper(jax.jit(jax.vmap(env.step)), batch, state, weekly))

    size = step_batches[len(step_batches) // 2]
    for label, player in (("", env), (", exact", env.exactly())):
        batch, naive = (
            player.arithmetic.put(take(episodes, np.arange(size) % SCENARIOS)),
            shockjax.baseline(player, "naive"),
        )
        report(
            f"`rollout` of the naive rule{label}", size, lambda e=player, p=naive, b=batch: shockjax.rollout(e, p, b)
        )
    for label, player in (("JAX", env), ("NumPy, exact", shockjax.make(f"supply/{name}", exact=True, backend="numpy"))):
        one = player.episode(16)
        report(f"`env.step`, {label}", 1, stepper(player.step, one, player.reset(one)[0], list(shares[0])))

    print(f"| {name} | shockbench-flow, scenario draw | 1 | {their_draws:,.2f} | 1 | |")
    seeds = iter(range(10**6))
    for size in draw_batches:
        draw = jax.jit(lambda seed, size=size: jax.vmap(env.sample)(jax.random.split(jax.random.key(seed), size)))
        report("`jit(vmap(env.sample))`", size, lambda draw=draw: draw(next(seeds)), drawing=True)
    report("`env.sample`", 1, lambda: env.sample(next(seeds)), drawing=True)


if __name__ == "__main__":
    print(f"{jax.devices()[0].device_kind}, Python {platform.python_version()}, jax {jax.__version__}\n")
    print("| Network | Interface | Batch | Weeks or draws a second | Times the original | Compile, s |")
    print("|---|---|--:|--:|--:|--:|")
    for network in sys.argv[1:] or CPU_BATCHES:
        measure(network)
