"""Operations scheduled per CPU-second, beside Jumanji's JobShop.

    taskset -c 0 python benchmarks/shop_speed.py [INSTANCE ...]

Both sides replay the same schedule, MWKR's, under `jit` and `vmap`, and build their observation on every step. Each
member of a batch has its own copy of the instance. Without `jumanji` and `dm-tree`, only our side is timed.
"""

import sys
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from speed import ON_CPU, timed

import shockjax
from shockjax.shop import Schedule, ShopEnv, rule

BATCHES = (16, 64, 256, 4096) if ON_CPU else (4096, 65536)
PEER_BATCHES = (8, 32, 128) if ON_CPU else (4096,)


def copies(tree: Any, count: int, axis: int = 0) -> Any:
    return jax.tree.map(lambda leaf: jnp.asarray(np.repeat(np.expand_dims(leaf, axis), count, axis)), tree)


def replayed(step: Callable[..., tuple[Any, Any]], fixed: Any, first: Any, actions: Any, batch: int) -> Callable:
    """An episode in a compiled loop. `step` returns the state and all that the agent gets, which the loop carries."""

    @jax.jit
    def episode(fixed: Any, first: Any, actions: Any) -> Any:
        def advance(carry: Any, action: Any) -> tuple[Any, None]:
            return jax.vmap(step)(fixed, carry[0], action), None

        return jax.lax.scan(advance, advance((first, None), actions[0])[0], actions[1:])[0]

    inputs = copies(fixed, batch), copies(first, batch), copies(actions, batch, 1)
    return lambda: episode(*inputs)


def jumanji_episode(env: ShopEnv, schedule: Schedule, batch: int) -> Callable:
    from jumanji.environments.packing.job_shop import JobShop, generator

    scenario, work, sizes = env.sample(0), schedule.work, env.sizes
    routes = scenario.jobs.routes

    class Given(generator.RandomGenerator):
        def __call__(self, key: Any) -> Any:
            state = super().__call__(key)
            state.ops_machine_ids = scenario.groups.machine[routes.group[:, :-1], 0]
            state.ops_durations = routes.work[:, :-1].astype(np.int32)
            state.ops_mask = jnp.ones_like(state.ops_mask)
            return state

    theirs = JobShop(Given(sizes.jobs, sizes.machines, sizes.operations, int(routes.work.max())))
    actions = np.full((int(schedule.makespan), sizes.machines), sizes.jobs, np.int32)
    actions[work.start.astype(int), work.machine] = work.job
    first = theirs.reset(jax.random.PRNGKey(0))[0]
    episode = replayed(lambda _, state, action: theirs.step(state, action), None, first, actions, batch)
    assert (episode()[0].scheduled_times[0][work.job, work.operation] == work.start).all()
    return episode


def our_episode(env: ShopEnv, actions: Any, batch: int) -> Callable:
    def step(scenario: Any, state: Any, action: Any) -> tuple[Any, Any]:
        state, *shown = env.step(scenario, state, action)
        return state, shown

    scenario = env.sample(0)
    episode = replayed(step, scenario, env.reset(scenario)[0], actions, batch)
    assert episode()[0].terminated.all()
    return episode


def measure(name: str) -> None:
    env, peer = shockjax.make(f"shop/{name}"), 0.0
    recording = env.with_options(record=True, backend="numpy")
    played = shockjax.rollout(recording, rule("mwkr"), recording.sample(0))
    schedule, actions = recording.schedule(recording.sample(0), played.state), played.info["job"][played.played]

    def row(interface: str, batch: int, episode: Callable) -> float:
        rate = batch * len(actions) / timed(episode)[0]
        ratio = f"{rate / peer:.1f}" if peer else ""
        print(f"| {name} | {interface} | {batch} | {rate:,.0f} | {ratio} |", flush=True)
        return rate

    if find_spec("jumanji"):
        peer = max([row("Jumanji", batch, jumanji_episode(env, schedule, batch)) for batch in PEER_BATCHES])
    for batch in BATCHES:
        row("`vmap(env.step)` in `lax.scan`", batch, our_episode(env, actions, batch))
    scenarios = copies(env.sample(0), batch := BATCHES[-2])
    row(
        "The same, JobShopLab's observation",
        batch,
        our_episode(env.with_parts(observation="jobshoplab"), actions, batch),
    )
    row("`rollout` of MWKR", batch, lambda: shockjax.rollout(env, rule("mwkr"), scenarios))
    for backend in ("jax", "numpy"):
        single = env.with_options(backend=backend)

        def from_python(env: ShopEnv = single) -> Any:
            state, _ = env.reset(scenario := env.sample(0))
            for action in actions:
                state = env.step(scenario, state, action).state
            return state

        row(f"`env.step` from Python, {backend}", 1, from_python)


if __name__ == "__main__":
    print(f"jax {jax.__version__} on {jax.default_backend()}\n")
    print("| Instance | Interface | Batch | Operations a second | Times Jumanji's best |\n|---|---|--:|--:|--:|")
    for instance in sys.argv[1:] or ("ft06", "ta01", "ta41"):
        measure(instance)
