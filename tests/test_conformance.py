"""`check_env` passes the built-in parts, and each of its checks catches a broken one."""

from dataclasses import dataclass
from functools import partial

import jax
import numpy as np
import pytest

import shockjax
from shockjax import ConformanceError, check_env, shop
from shockjax.core.files import data_folder
from shockjax.core.spaces import Box
from shockjax.shop.actions import JobChoice
from shockjax.shop.scenario import Kind
from tests.helpers import made

WORKSHOP = data_folder() / "examples" / "workshop"
TINY = shop.Instance.of_jobs("tiny", [[{0: 2}, {1: 3}], [{0: 1}]], 2)
ALWAYS = {"types", "spaces", "rewards", "absorbing", "ending"}
plain = partial(shockjax.make, WORKSHOP, backend="numpy")


def showing(value):
    """An observation of one number."""

    class Shown:
        space = Box(0, 1e6, ())

        def __init__(self, kernel):
            pass

        def __call__(self, scenario, world):
            return value(scenario, world)

    return Shown


def masking(change):
    class Masked(JobChoice):
        def mask(self, scenario, world):
            return change(super().mask(scenario, world))

    return Masked


@dataclass(frozen=True)
class Endless(shop.EventBased):
    def terminated(self, kernel, scenario, world):
        return world.now < 0


@dataclass(frozen=True)
class Widening(shop.EventBased):
    def advance(self, kernel, scenario, world, orders):
        world, info = super().advance(kernel, scenario, world, orders)
        return world._replace(turn=world.turn._replace(declines=world.turn.declines + 0.5)), info


@dataclass(frozen=True)
class Weak(shop.EventBased):
    def start(self, kernel, scenario):
        return super().start(kernel, scenario)._replace(makespan=jax.numpy.asarray(0.0))


class Restless(shop.ShopEnv):
    def step(self, scenario, state, action):
        step = super().step(scenario, state, action)
        return step._replace(reward=step.reward - 1)


def next_breakdown(within):
    def value(scenario, world):
        time = scenario.events.time
        soon = (scenario.events.kind == Kind.BREAKDOWN) & (time > world.now) & (time <= world.now + within)
        return soon.sum(dtype=np.float32)

    return showing(value)


def on_the_host(scenario, world):
    return jax.pure_callback(lambda now: now, world.now, world.now)


def across_the_batch(scenario, world):
    return jax.pure_callback(lambda now: now * np.float32(now.size), world.now, world.now, vmap_method="expand_dims")


BROKEN = [
    ("spaces", lambda: plain(observation=showing(lambda scenario, world: 5 - world.now))),
    ("spaces", lambda: plain(observation=showing(lambda scenario, world: world.free))),
    ("spaces", lambda: plain(observation=showing(lambda scenario, world: np.float64(1)))),
    ("types: .*declines is int32", lambda: shockjax.make(TINY, rules=Widening)),
    ("types", lambda: plain(reward=lambda scenario, before, after, info: after.free)),
    ("rewards", lambda: plain(reward=lambda scenario, before, after, info: after.now * np.nan)),
    ("masks: .* allows no action", lambda: plain(action=masking(np.zeros_like))),
    ("masks: .* allows the illegal", lambda: plain(action=masking(np.ones_like))),
    ("masks: .* forbids the legal", lambda: plain(action=masking(lambda mask: mask & (mask.cumsum() == 1)))),
    ("ending", lambda: plain(rules=Endless)),
    ("absorbing", lambda: Restless(TINY, backend="numpy")),
    ("lookahead", lambda: plain(observation=showing(lambda scenario, world: scenario.jobs.routes.work.sum()))),
    ("lookahead", lambda: plain(observation=showing(lambda scenario, world: scenario.reroutes.work.sum()))),
    ("lookahead", lambda: plain(observation=next_breakdown(2), lookahead=1)),
    ("runs", lambda: plain(reward=lambda scenario, before, after, info: info["absent"])),
    ("jit", lambda: shockjax.make(TINY, observation=showing(lambda scenario, world: np.float32(world.now)))),
    (
        "types: .* weakly typed",
        lambda: shockjax.make(TINY, rules=Weak, observation=showing(lambda _, world: world.now)),
    ),
    ("vmap: a batch raises", lambda: shockjax.make(TINY, observation=showing(on_the_host))),
    ("vmap: .* differs", lambda: shockjax.make(TINY, observation=showing(across_the_batch))),
]


@pytest.mark.parametrize(("fault", "broken"), BROKEN, ids=[fault for fault, _ in BROKEN])
def test_each_check_catches_a_broken_part(fault, broken):
    with pytest.raises(ConformanceError, match=f"^{fault}"):
        check_env(broken())


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"lookahead": 2, "observation": next_breakdown(2)},
        {"lookahead": 3, "action": "job_and_machine", "reward": "tardiness", "exact": True},
        {"rules": "fixed_increment", "observation": "jobshoplab", "reward": "jobshoplab", "record": True},
    ],
)
def test_the_built_in_shop_parts_conform(options):
    assert set(check_env(plain(**options))) == ALWAYS | {"masks", "lookahead"}


def test_a_compiled_shop_conforms():
    env = shockjax.make(data_folder() / "examples" / "jobshoplab.yaml")
    assert set(check_env(env)) == ALWAYS | {"jit", "vmap"}


def test_a_network_conforms_and_a_broken_one_does_not():
    env = made("tiny", backend="numpy")
    scenarios = [env.episode(0)]
    assert set(check_env(env, scenarios)) == ALWAYS
    with pytest.raises(ConformanceError, match="rewards"):
        check_env(env.with_parts(reward=lambda *_: np.float32("inf")), scenarios, lambda obs: env.action_space.low)
