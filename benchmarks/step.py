"""Weeks a CPU-second, beside shockbench-flow's Gymnasium step. Both sides play the same episodes with the same random
shares, and build an observation every week.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import jax
import numpy as np

import shockjax
from benchmarks.networks import EPISODES, TRIPLE, episodes, made, original_step, shares
from benchmarks.timing import ON_CPU, row, timed, timed_row
from shockjax.core.trees import leaves, take

CPU_BATCHES = {"tiny": 288, "small": 160, "full": 96, TRIPLE: 96}
BATCHES = CPU_BATCHES if ON_CPU else {"tiny": 65536, "small": 16384, "full": 4096, TRIPLE: 1024}


def from_python(step: Callable[..., Any], scenario: Any, state: Any, actions: list[Any]) -> Callable[[], Any]:
    """An episode driven from Python, which waits for each reward as a user's loop does."""

    def episode() -> None:
        now = state
        for action in actions:
            now, _, reward, *_ = step(scenario, now, action)
            np.asarray(reward)

    return episode


def in_a_scan(env: Any) -> Callable[..., Any]:
    """A batch of episodes in one compiled loop. It carries the observation, so that has to be built."""

    def episode(scenario: Any, actions: Any) -> Any:
        def week(carry: Any, action: Any) -> Any:
            step = env.step(scenario, carry[0], action)
            return (step.state, step.obs), step.reward

        return jax.lax.scan(week, env.reset(scenario), actions)

    return jax.jit(jax.vmap(episode, (0, 1)))


@cache
def bandwidth() -> float:
    """Bytes a second that are read or written when 512 MB are changed in place."""
    array, add = [jax.numpy.zeros(1 << 27)], jax.jit(lambda values: values + 1, donate_argnums=0)
    return timed(lambda: array.append(add(array.pop())) or array, 2 * array[0].nbytes)[0]


def weekly_bytes(env: Any, scenario: Any) -> int:
    """A week reads and writes the state, but for past rows of the book; it reads its rows of the scenario once."""
    state, obs = jax.eval_shape(env.reset, scenario)
    rows = take((scenario.conditions, scenario.outlook, scenario.information.forecast), 0)
    moved = sum(leaf.size * leaf.dtype.itemsize for leaf in leaves((state, state, obs, rows)))
    return moved + 4 * (env.action_space.shape[0] - 2 * state.world.book.history.size)


def exact_mode(name: str, members: np.ndarray, peer: float | None) -> None:
    """Time both backends, and fail unless their states and cents have the same bits."""
    env, host = made(name, exact=True), made(name, exact=True, backend="numpy")
    with jax.enable_x64():
        batch = jax.device_put((take(episodes(name, exact=True), members), shares(name)[members].swapaxes(0, 1)))
        play = partial(in_a_scan(env), *batch)
        timed_row(name, f"The same, exact, batch of {len(members):,}", play, len(members) * env.horizon, peer)
        (states, _), rewards = jax.tree.map(np.asarray, play())
    for place, (number, own) in enumerate(zip(EPISODES, shares(name), strict=True)):
        weeks = iter(own)
        played = shockjax.rollout(host, lambda obs, weeks=weeks: next(weeks), host.episode(number))
        pairs = zip(leaves(take(states, place)), leaves(played.state), strict=True)
        cents = np.rint(100 * rewards[place]), played.info["reward_cents"]
        assert all(np.array_equal(*pair) for pair in (*pairs, cents)), f"JAX and NumPy differ on {name} {number}"
    one = host.episode(EPISODES[0])
    play = from_python(host.step, one, host.reset(one)[0], list(shares(name)[0]))
    timed_row(name, "`env.step` in NumPy, exact: the same bits", play, env.horizon, peer)


def measure() -> None:
    for name, size in BATCHES.items():
        env, members, scenarios = made(name), np.arange(size) % len(EPISODES), episodes(name)
        if peer := original_step(name):
            row(name, "shockbench-flow", peer, peer)
        batch, actions = jax.device_put((take(scenarios, members), shares(name)[members].swapaxes(0, 1)))
        weeks, one = size * env.horizon, take(batch, 0)
        what = f"`vmap(env.step)` in `lax.scan`, batch of {size:,}"
        timed_row(name, what, partial(in_a_scan(env), batch, actions), weeks, peer)
        moved = weekly_bytes(env, take(scenarios, 0))
        what = f"The memory floor: {moved / 1e3:.0f} KB a week at {bandwidth() / 1e9:.0f} GB a second"
        row(name, what, bandwidth() / moved, peer)
        if name in ("small", "full"):
            exact_mode(name, members, peer)
        if name == "small":
            state = jax.jit(jax.vmap(env.reset))(batch)[0]
            play = from_python(jax.jit(jax.vmap(env.step)), batch, state, list(actions))
            timed_row(name, f"`jit(vmap(env.step))` from Python, batch of {size:,}", play, weeks, peer)
            play = from_python(env.step, one, env.reset(one)[0], list(shares(name)[0]))
            timed_row(name, "`env.step` from Python", play, env.horizon, peer)
