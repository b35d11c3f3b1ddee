"""Layouts and chunks that make a batch quick must not change what it computes."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import shockjax
from shockjax.core import rollout as rollouts
from shockjax.core.arithmetic import Arithmetic, Groups
from shockjax.core.batch_last import batch_last
from shockjax.core.batching import in_chunks
from shockjax.core.trees import leaves, take
from shockjax.supply.book import book_of, table_of
from tests.helpers import made


@pytest.mark.parametrize("count", [5, 64, 65, 100])
def test_chunks_give_the_results_and_gradients_of_one_batch(count):
    def member(inputs):
        x, key = inputs
        return {"value": x**2 + jax.random.uniform(key), "key": key, "empty": x[:0]}

    def total(x, mapped):
        result = mapped((x, keys))
        return result["value"].sum(), result | {"key": jax.random.key_data(result["key"])}

    x, keys = np.arange(2.0 * count, dtype=np.float32).reshape(count, 2), jax.random.split(jax.random.key(0), count)
    chunked, whole = (
        jax.jit(jax.grad(total, has_aux=True), static_argnums=1)(x, mapped)
        for mapped in (lambda batch: in_chunks(member, batch, 32), jax.vmap(member))
    )
    jax.tree.map(np.testing.assert_array_equal, chunked, whole)


def test_a_rollout_in_chunks_gives_each_episode_its_own_key(monkeypatch):
    def at_random(obs, key):
        return jax.random.categorical(key, jnp.where(obs["action_mask"], 0, -np.inf))

    env = shockjax.make("shop/ft06")
    scenarios, returns = shockjax.stack([env.sample(0)] * 70), []
    for most in (32, 128):
        monkeypatch.setattr(rollouts, "CHUNK_RANGE", (most, most))
        returns.append(shockjax.rollout(env.with_parts(), at_random, scenarios, jax.random.key(0)).returns)
    assert np.array_equal(*returns) and len(set(returns[0])) > 5


def test_the_batch_last_layout_agrees_with_vmap():
    ar, rng = Arithmetic(), np.random.default_rng(0)
    even, skewed = Groups(rng.permutation(40) % 9, 10), Groups(np.minimum(np.arange(40), 20), 21)

    def function(x, flags, table, row, shared):
        picked = ar.entries(table, row + np.arange(3), np.arange(3))
        fixed = ar.entries(table, np.arange(3), np.arange(3))
        sums = ar.total(jnp.where(flags, x, shared), even), ar.total(ar.pick(x, np.arange(40) - 1), skewed)
        return picked + fixed, sums, table * x[:8], flags & (x > row), shared + 1, x.sum()

    whole = [rng.integers(0, 9, shape).astype(np.float32) for shape in ((7, 40), (7, 40), (7, 12, 8), 40)]
    inputs = whole[0], whole[1] > 4, whole[2], np.arange(7, dtype=np.int32), whole[3]
    ours, plain = (jax.jit(jax.vmap(f, (0, 0, 0, 0, None)))(*inputs) for f in (batch_last(function), function))
    jax.tree.map(np.testing.assert_array_equal, ours, plain)


def test_the_book_and_its_table_play_alike_and_a_cut_episode_keeps_its_book():
    env = made("small", exact=True, backend="numpy").with_parts(rules=shockjax.Rules(max_steps=30))
    queues, scenario, rng = env.network.queues, env.episode(3), np.random.default_rng(0)
    state = rebuilt = env.reset(scenario)[0]
    for action in rng.random((31, *env.action_space.shape)):
        table = table_of(env.arithmetic, queues, rebuilt.world.book, rebuilt.world.week)
        rebuilt = rebuilt._replace(world=rebuilt.world._replace(book=book_of(queues, table)))
        before, state, rebuilt = state, *(env.step(scenario, one, action).state for one in (state, rebuilt))
        assert np.array_equal(state.world.transit, rebuilt.world.transit)
    assert all(len(np.unique(take(table, kind)[:, :-3])) > 9 for kind in (queues.plain, queues.thinned))
    assert all(map(np.array_equal, leaves(before), leaves(state)))
