"""A process that draws scenarios in batches and plays them all at once to the end, on Linux."""

import jax

from benchmarks.draws import BATCH
from benchmarks.networks import made
from benchmarks.timing import cells, peak_megabytes

COLUMNS = ("Input", "Environments", "Scenarios and states, MB", "The process's peak, MB")
COUNT = 4096


def measure() -> None:
    env = made("small")
    draw, keys = jax.jit(jax.vmap(env.sample)), jax.random.split(jax.random.key(0), (COUNT // BATCH, BATCH))
    scenarios = jax.tree.map(lambda *parts: jax.numpy.concatenate(parts), *map(draw, keys))
    state, _ = jax.jit(jax.vmap(env.reset))(scenarios)
    step, actions = jax.jit(jax.vmap(env.step)), jax.numpy.full((COUNT, *env.action_space.shape), 0.5)
    for _ in range(env.horizon):
        state = step(scenarios, state, actions).state
    assert state.terminated.all()
    held = sum(leaf.nbytes for leaf in jax.tree.leaves((scenarios, state)))
    cells("small", f"{COUNT:,}", f"{held / 1e6:,.0f}", f"{peak_megabytes():,.0f}")
