"""Steps a CPU-second in `rollout`: the naive rule's weeks, beside shockbench-flow's step, and MWKR's operations."""

from functools import partial

import jax
import numpy as np
import psutil

import shockjax
from benchmarks.networks import EPISODES, episodes, made, original_step
from benchmarks.timing import cells, timed_row
from shockjax.core.trees import leaves, take
from shockjax.shop import rule

COUNTS = {"small": (64, 1024, 16384), "full": (64, 1024), "shop/ta01": (64, 16384)}


def measure() -> None:
    for name, counts in COUNTS.items():
        if name.startswith("shop/"):
            env, policy, peer = shockjax.make(name), rule("mwkr"), None
            some = shockjax.stack([env.sample(0)] * len(EPISODES))
            steps = int(some.jobs.routes.length[0].sum())
        else:
            env, some, peer = made(name), episodes(name), original_step(name)
            policy, steps = shockjax.baseline(env, "naive"), env.horizon
        for count in counts:
            needed = 2 * count * sum(leaf[0].nbytes for leaf in leaves(some))
            if needed > psutil.virtual_memory().available:
                cells(name, f"{count:,} episodes: skipped, as they need {needed / 1e9:.0f} GB", "", "", "")
                continue
            members = np.arange(count) % len(EPISODES)
            batch = jax.tree.map(lambda leaf, members=members: jax.device_put(take(leaf, members)), some)
            timed_row(name, f"{count:,} episodes", partial(shockjax.rollout, env, policy, batch), count * steps, peer)
