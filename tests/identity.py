"""Exact mode gives the same bits in NumPy, under jit and under vmap. For a long check:

python -m tests.identity WEEKS
"""

import sys

import jax
import numpy as np

from shockjax.core.trees import leaves, stack, take
from tests.helpers import made, random_orders, steps


class Identity:
    def __init__(self, name):
        self.numpy = made(name, action="quantities", observation="levels", exact=True, backend="numpy")
        self.jax = made(name, action="quantities", observation="levels", exact=True)
        self.batched = jax.jit(jax.vmap(self.jax.step))

    def check(self, scenarios, rng, batch_sizes):
        """Compare every week of these episodes under wild orders, and return how many weeks that was."""
        orders = [random_orders(self.numpy, rng, wild=True) for _ in scenarios]
        expected = [list(steps(self.numpy, *pair)) for pair in zip(scenarios, orders, strict=True)]
        scenarios = [self.jax.adopt(scenario) for scenario in scenarios]
        for scenario, own, weeks in zip(scenarios, orders, expected, strict=True):
            for found, week in zip(steps(self.jax, scenario, own), weeks, strict=True):
                assert bits(found) == bits(week)
        with jax.enable_x64(True):
            for size in batch_sizes:
                batch, actions = self.jax.arithmetic.put(stack(scenarios[:size])), stack(orders[:size])
                state, _ = jax.vmap(self.jax.reset)(batch)
                for week in range(self.jax.horizon):
                    found = self.batched(batch, state, take(actions, np.s_[:, week]))
                    state = found.state
                    assert bits(found) == bits(stack([weeks[week] for weeks in expected[:size]]))
        return len(scenarios) * self.jax.horizon


def bits(step):
    info = {name: step.info[name] for name in ("costs_cents", "salvage_cents", "reward_cents", "invalid", "sent")}
    return [(np.asarray(leaf).dtype, np.asarray(leaf).tobytes()) for leaf in leaves((step.state, step.reward, info))]


if __name__ == "__main__":
    for name, share in (("tiny", 0.5), ("small", 0.35), ("full", 0.15)):
        identity, weeks, rng = Identity(name), 0, np.random.default_rng(0)
        while weeks < share * int(sys.argv[1]):
            weeks += identity.check([identity.numpy.sample(seed) for seed in range(weeks, weeks + 32)], rng, (1, 5, 32))
        print(f"{name}: {weeks} weeks identical on {jax.default_backend()}, jax {jax.__version__}", flush=True)
