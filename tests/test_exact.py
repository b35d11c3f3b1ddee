import jax
import numpy as np
import pytest

import shockjax
from tests.helpers import made, random_orders, slow, steps
from tests.identity import Identity

pytestmark = pytest.mark.optimised


@pytest.mark.parametrize(("name", "batch_sizes"), [("tiny", (1, 9)), slow("small", (3,)), ("full", (2,))])
def test_numpy_jit_and_vmap_give_the_same_bits(name, batch_sizes):
    identity = Identity(name)
    scenarios = [identity.numpy.episode(number) for number in range(max(batch_sizes))]
    assert identity.check(scenarios, np.random.default_rng(0), batch_sizes) == len(scenarios) * identity.jax.horizon


def test_a_scenario_that_xla_folds_into_constants_changes_nothing():
    env = made("tiny", action="quantities", observation="levels", exact=True)
    plain = made("tiny", action="quantities", observation="levels", exact=True, backend="numpy")
    scenario, orders = plain.episode(2), random_orders(plain, np.random.default_rng(1), wild=True)

    def episode():
        return jax.lax.scan(
            lambda state, action: env.step(scenario, state, action)[::5], env.reset(scenario)[0], orders
        )

    with jax.enable_x64(True):
        cents = np.asarray(jax.jit(episode)()[1]["reward_cents"])
    assert cents.tolist() == [step.info["reward_cents"] for step in steps(plain, scenario, orders)]


def test_exact_mode_under_a_32_bit_trace_says_what_to_do():
    env = made("tiny", action="quantities", observation="levels", exact=True)
    with pytest.raises(shockjax.InputError, match="enable_x64"):
        jax.jit(env.reset)(made("tiny").episode(0))
