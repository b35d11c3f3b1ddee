"""Reading one member of a batch in place gives what taking it out does."""

import subprocess
import sys

import chex
import jax
import jax.numpy as jnp
import numpy as np

from shockjax.core.members import on_member
from shockjax.core.trees import take


def test_values_and_gradients_are_those_of_the_member_taken_out():
    rng = np.random.default_rng(0)
    batch = {"table": jnp.float32(rng.random((4, 5, 3))), "weight": jnp.float32(rng.random(4))}

    def work(member, row):
        picked = jax.jit(lambda table: jax.lax.dynamic_index_in_dim(table, row, 0, False))(member["table"])
        summed = jax.lax.scan(lambda total, one: (total + one * one, None), picked, member["table"])[0]
        return {"sum": jax.nn.relu(summed * member["weight"]), "whole": member["table"], "fixed": 2.0}

    def both_ways(run):
        def total(batch, place, row):
            result = run(lambda member: work(member, row), batch, place)
            return result["sum"].sum(), result

        rows = np.int32([0, 4, -2, 9])  # one counts from the end, and one lies beyond it
        return jax.jit(jax.vmap(jax.grad(total, has_aux=True), (None, 0, 0)))(batch, np.int32([3, 0, 1, 3]), rows)

    with jax.enable_checks():
        ours = both_ways(on_member)
    chex.assert_trees_all_close(ours, both_ways(lambda function, batch, place: function(take(batch, place))), rtol=1e-6)


def test_the_first_use_of_a_pool_leaves_traced_code_valid():
    code = """
import jax
traces = []
function = jax.jit(lambda: traces.append(1))
function.trace()
import shockjax.core.members
function.trace()
assert traces == [1]
"""
    subprocess.run([sys.executable, "-c", code], check=True)
