"""Whole episodes in one compiled call."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from shockjax.core.env import Env, Step
from shockjax.core.errors import InputError
from shockjax.core.middleware import Info, State
from shockjax.core.trees import stack, take, tree_map
from shockjax.core.types import Array, Bool, Float, Key, Tree

Policy = Callable[..., Tree]
Keep = Callable[[State, Tree, Tree, Step], Tree]
CHUNK_BYTES, CHUNK_RANGE = 3 << 20, (96, 512)  # of states and observations; episodes


class Rollout(NamedTuple):
    """Leading axes are (episode, step), or (step) for a single scenario. Steps after the end hold zeros."""

    state: State  # the last one
    reward: Float[Array, "*episodes steps"]
    played: Bool[Array, "*episodes steps"]
    info: Info
    kept: Tree

    @property
    def returns(self) -> Float[Array, " *episodes"]:
        return np.asarray(self.reward, np.float64).sum(axis=-1)


def play(env: Env, policy: Policy, scenario: Tree, key: Key = None, keep: Keep | None = None) -> Rollout:
    """One episode, as a pure function. `keep(state, obs, action, step)` picks what else to return of each step."""
    jax = env.arithmetic.jax

    def advance(carry: tuple[State, Tree], key: Key) -> tuple[tuple[State, Tree], Tree]:
        state, obs = carry
        action = policy(obs) if key is None else policy(obs, key)
        step = env.step(scenario, state, action)
        kept = keep(state, obs, action, step) if keep else None
        return (step.state, step.obs), (step.reward, ~(state.terminated | state.truncated), step.info, kept)

    if env.ends_early:
        return _until_over(env, advance, env.reset(scenario), key)
    carry, keys = env.reset(scenario), None if key is None else _split(key, env.horizon)
    if jax:
        # A gradient then keeps only each step's state, and computes the rest again: that is smaller and quicker.
        carry, rows = jax.lax.scan(jax.checkpoint(advance, prevent_cse=False), carry, keys, length=env.horizon)
        return Rollout(carry[0], *rows)
    steps = []
    for number in range(env.horizon):
        carry, row = advance(carry, take(keys, number))
        steps.append(row)
    return Rollout(carry[0], *stack(steps))


def _until_over(env: Env, advance: Callable[..., Any], carry: tuple[State, Tree], key: Key) -> Rollout:
    """The same rows as a scan to the horizon, but only steps that some episode still plays are computed."""
    ar, xp = env.arithmetic, env.arithmetic.xp

    def next_row(carry: tuple[State, Tree], number: Array) -> tuple[tuple[State, Tree], Tree]:
        return advance(carry, None if key is None else _folded(key, number))

    def write(number: Array, played: Array, rows: Array, row: Array) -> Array:
        if ar.jax:
            return ar.jax.lax.dynamic_update_index_in_dim(rows, xp.where(played, row, xp.zeros_like(row)), number, 0)
        rows[number] = row
        return rows

    def step(loop: tuple[Array, tuple[State, Tree], Tree]) -> tuple[Array, tuple[State, Tree], Tree]:
        number, (carry, row) = loop[0], next_row(loop[1], loop[0])
        return number + 1, carry, tree_map(partial(write, number, row[1]), loop[2], row)

    zero = xp.zeros((), np.int32)
    like = ar.jax.eval_shape(next_row, carry, zero)[1] if ar.jax else tree_map(np.asarray, next_row(carry, zero)[1])
    rows = tree_map(lambda row: xp.zeros((env.horizon, *row.shape), row.dtype), like)
    _, carry, rows = ar.repeat(lambda loop: ~(loop[1][0].terminated | loop[1][0].truncated), step, (zero, carry, rows))
    return Rollout(carry[0], *rows)


def _folded(key: Key, number: Array) -> Key:
    import jax

    return jax.random.fold_in(key, number)


def _split(key: Key, count: int) -> Key:
    import jax

    return jax.random.split(key, count)


def _chunk_size(env: Env, scenarios: Tree) -> int:
    """As many episodes as keep a core's cache warm, but enough to fill its vectors."""
    jax = env.arithmetic.jax
    one = tree_map(lambda rows: jax.ShapeDtypeStruct(rows.shape[1:], rows.dtype), scenarios)
    held = sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(jax.eval_shape(env.reset, one)))
    return int(np.clip(CHUNK_BYTES // held, *CHUNK_RANGE))


@lru_cache(maxsize=16)
def _player(env: Env, parts: tuple[tuple[str, Any], ...], keep: Keep | None, devices: tuple) -> Callable[..., Rollout]:
    env = env.with_parts(**dict(parts))

    def one(policy: Policy, scenario: Tree, key: Key) -> Rollout:
        return play(env, policy, scenario, key, keep)

    if not (jax := env.arithmetic.jax):
        return one
    from shockjax.core.batching import in_chunks
    from shockjax.core.devices import across, mesh_of

    def many(policy: Policy, batch: Tree) -> Rollout:
        most = _chunk_size(env, batch[0]) if devices[0].platform == "cpu" else len(batch[0].overflow)
        return in_chunks(lambda member: one(policy, *member), batch, most)

    return jax.jit(across(mesh_of(devices), many))


def _on_devices(player: Callable[..., Rollout], policy: Policy, batch: Tree, count: int, devices: tuple) -> Rollout:
    from shockjax.core.devices import on_host, placed

    spare = -count % len(devices)
    if spare:
        batch = take(batch, np.arange(count + spare) % count)
    result = player(*placed(devices, policy, batch))
    if len({device.process_index for device in devices}) > 1:
        result = on_host(result)
    return take(result, slice(count)) if spare else result


def rollout(
    env: Env, policy: Policy, scenarios: Tree, key: Key = None, keep: Keep | None = None, everywhere: bool = False
) -> Rollout:
    """Play a scenario, or a batch of them, to the end. All local devices share a batch; a CPU plays it in chunks.

    The policy is `policy(obs)`, or `policy(obs, key)` if a key is given. If it has a dict `parts`, those parts
    replace the environment's. It is compiled once, so weights that change must be its pytree leaves:
    `jax.tree_util.Partial(apply, weights)`.

    With `everywhere`, all processes of `jax.distributed` make this same call, share the work, and get the whole result.
    """
    if not callable(policy):
        raise InputError(f"a policy is a function of the observation, not {policy!r:.60}")
    ar, batch_shape = env.arithmetic, np.shape(scenarios.overflow)
    if len(batch_shape) > 1 or 0 in batch_shape:
        raise InputError(f"rollout takes one scenario or a batch along one axis, not the shape {batch_shape}")
    env.check(scenarios)
    count, devices = batch_shape[0] if batch_shape else 1, ()
    if ar.jax:
        devices = tuple(ar.jax.devices() if everywhere else ar.jax.local_devices()[:count])
    player = _player(env, tuple(getattr(policy, "parts", {}).items()), keep, devices)
    with ar.precision(scenarios):
        scenarios = scenarios if batch_shape else tree_map(lambda leaf: leaf[None], scenarios)
        batch = (scenarios, None if key is None else _split(key, count))
        if ar.jax:
            is_tree = not ar.jax.tree_util.all_leaves([policy])
            result = _on_devices(player, policy if is_tree else ar.jax.tree_util.Partial(policy), batch, count, devices)
        else:
            result = stack([player(policy, *take(batch, episode)) for episode in range(count)])
        return result if batch_shape else take(result, 0)
