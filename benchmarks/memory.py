"""Peak memory of a process that draws a batch of scenarios in one call and plays them to the end (Linux).

python benchmarks/memory.py [NETWORK] [ENVIRONMENTS]
"""

import resource
import sys

import jax

import shockjax

name, count = [*sys.argv[1:], *["small", "4096"][len(sys.argv) - 1 :]]
env = shockjax.make(f"supply/{name}")
scenarios = jax.jit(jax.vmap(env.sample))(jax.random.split(jax.random.key(0), int(count)))
state, _ = jax.jit(jax.vmap(env.reset))(scenarios)
step, actions = jax.jit(jax.vmap(env.step)), jax.numpy.full((int(count), *env.action_space.shape), 0.5)
for _ in range(env.horizon):
    state = step(scenarios, state, actions).state
assert state.terminated.all()
held = sum(leaf.nbytes for leaf in jax.tree.leaves((scenarios, state)))
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
print(f"{count} {name} environments: {held / 1e9:.2f} GB of scenarios and states, {peak / 1e9:.2f} GB at the peak")
