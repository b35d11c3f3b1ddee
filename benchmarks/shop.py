"""Operations a CPU-second, beside Jumanji's JobShop at the better of its batch sizes. Both sides replay MWKR's schedule
under `jit` and `vmap`, and build their observation on every step. Jumanji takes a step for each unit of time, so the
short times of ft06 suit it. The last shop has ten times the jobs of ta01.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import shockjax
from benchmarks.step import from_python
from benchmarks.timing import ON_CPU, installed, row, timed, timed_row
from shockjax.core.files import cache_folder, write_bytes
from shockjax.shop import Schedule, ShopEnv, rule

BATCH = 256 if ON_CPU else 16384
LARGE = "150 x 15"
PEER_BATCHES = {"ft06": (128,), "ta01": (8, 128), "ta41": (8, 32), LARGE: (4,)}


def made(name: str) -> ShopEnv:
    if name != LARGE:
        return shockjax.make(f"shop/{name}")
    rng, path = np.random.default_rng(0), cache_folder() / "large.txt"
    jobs = [np.stack([rng.permutation(15), rng.integers(1, 100, 15)], axis=1).ravel() for _ in range(150)]
    write_bytes(path, "\n".join(" ".join(map(str, line)) for line in [(150, 15), *jobs]).encode())
    return shockjax.make(path)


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


def compare(name: str) -> None:
    env, peer = made(name), None
    recording = env.with_options(record=True, backend="numpy")
    played = shockjax.rollout(recording, rule("mwkr"), recording.sample(0))
    schedule, actions = recording.schedule(recording.sample(0), played.state), played.info["job"][played.played]
    if installed("jumanji"):
        sizes = PEER_BATCHES[name] if ON_CPU else (4096,)
        peer, size = max((timed(jumanji_episode(env, schedule, n), n * len(actions))[0], n) for n in sizes)
        row(name, f"Jumanji, batch of {size:,}", peer, peer)

    def batched(what: str, env: ShopEnv) -> None:
        row(name, what, timed(our_episode(env, actions, BATCH), BATCH * len(actions))[0], peer)

    batched(f"`vmap(env.step)` in `lax.scan`, batch of {BATCH:,}", env)
    if name == "ta01":
        batched("The same, with JobShopLab's observation", env.with_parts(observation="jobshoplab"))
        for backend in ("jax", "numpy"):
            single = env.with_options(backend=backend)
            play = from_python(single.step, one := single.sample(0), single.reset(one)[0], list(actions))
            timed_row(name, f'`env.step` from Python, `backend="{backend}"`', play, len(actions))


def measure() -> None:
    for name in PEER_BATCHES:
        compare(name)
