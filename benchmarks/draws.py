"""Scenarios a CPU-second, with their weekly conditions and news. Each side draws its own, from the same law."""

import time
from itertools import count

import jax

from benchmarks.networks import TRIPLE, made
from benchmarks.timing import ON_CPU, installed, row, timed_row

BATCH, PEER_DRAWS = 32 if ON_CPU else 1024, 5


def original_rate(name: str) -> float:
    from shockbench_flow.hosting.tasks import scenario

    scenario(name, PEER_DRAWS, entropy=1)  # builds its generator
    began = time.process_time()
    for number in range(PEER_DRAWS):
        scenario(name, number, entropy=1)
    return PEER_DRAWS / (time.process_time() - began)


def measure() -> None:
    seeds = count()
    for name in ("tiny", "small", "full"):
        if peer := original_rate(name) if installed("shockbench_flow") else None:
            row(name, "shockbench-flow", peer, peer)
        draw = jax.jit(jax.vmap(made(name).sample))

        def batch(draw: jax.stages.Wrapped = draw) -> object:
            return draw(jax.random.split(jax.random.key(next(seeds)), BATCH))

        timed_row(name, f"`jit(vmap(env.sample))`, batch of {BATCH:,}", batch, BATCH, peer)
    timed_row(TRIPLE, "`env.sample`", lambda: made(TRIPLE).sample(next(seeds)), 1)
