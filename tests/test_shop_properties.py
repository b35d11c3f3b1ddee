"""What holds in every shop, under dense random events and a random agent.

SHOCKJAX_THOROUGH=50 plays fifty times as many shops, and compiles every combination of parts.
"""

import itertools
import os
from collections import Counter
from functools import cache

import jax
import numpy as np
import pytest

from shockjax.core.spaces import Dict
from shockjax.core.trees import leaves, stack, take
from shockjax.shop import EventBased, FixedIncrement, Instance, ShopEnv, check_schedule, metrics, solve
from shockjax.shop.events import EVENT_TYPES
from shockjax.shop.observations import Durations, JobShopLabObservation
from shockjax.shop.rewards import JobShopLabReward, Makespan, Tardiness
from tests.random_shops import RawOrders, random_episode, random_shop

THOROUGH = int(os.environ.get("SHOCKJAX_THOROUGH", 1))
ACTIONS = {"orders": RawOrders, "job": "job", "job_and_machine": "job_and_machine", "binary": "binary"}
STEPS = 2000
TIME_RULES = {
    "events": EventBased(max_steps=STEPS),
    "ones": FixedIncrement(max_steps=STEPS),
    "tenths": FixedIncrement(0.7, max_steps=STEPS),
}


class BothObservations:
    def __init__(self, kernel):
        self.parts = Durations(kernel), JobShopLabObservation(kernel)
        self.space = Dict({name: box for part in self.parts for name, box in dict(part.space).items()})

    def __call__(self, scenario, world):
        return {name: value for part in self.parts for name, value in part(scenario, world).items()}


class AllRewards:
    def __init__(self, kernel):
        self.parts = {"makespan": Makespan(kernel), "tardiness": Tardiness(kernel), "lab": JobShopLabReward(kernel)}

    def __call__(self, *step):
        return {name: part(*step) for name, part in self.parts.items()}


def environment(shops, seed, **chosen):
    """On NumPy, with parts that the seed picks."""
    rng = np.random.default_rng([seed, 1])
    options = {
        "action": ACTIONS[rng.choice(["orders", "orders", *ACTIONS])],
        "rules": TIME_RULES[rng.choice(["events", "events", *TIME_RULES])],
        "exact": bool(rng.integers(2)),
        "lookahead": float(rng.choice([0, 0, 2])),
    }
    fixed = {"observation": BothObservations, "reward": AllRewards, "record": True, "backend": "numpy"}
    return ShopEnv(shops, **fixed | options | chosen)


def assert_identical(ours, theirs, where):
    paths = [path for path, _ in jax.tree.leaves_with_path(ours)]
    for path, one, other in zip(paths, jax.tree.leaves(ours), jax.tree.leaves(theirs), strict=True):
        one, other = np.asarray(one), np.asarray(other)
        assert (one.dtype, one.shape, one.tobytes()) == (other.dtype, other.shape, other.tobytes()), (where, path)


def assert_observed(schedule, obs, where):
    work, down, now = schedule.work, schedule.downtime, schedule.now
    truths = {
        "machine_running": work.machine[(work.start <= now) & (now < work.end)],
        "machine_down": down.machine[(down.start <= now) & (now < down.end)],
        "job_running": work.job[now < work.end],
    }
    for name, true in truths.items():
        assert set(np.flatnonzero(obs[name])) == set(true), (where, name)
    done = work.job[(work.end <= now) & ~work.interrupted]
    assert np.array_equal(obs["job_progression"], np.bincount(done, minlength=len(schedule.due))), where


@cache
def played(seed):
    shop = random_shop(seed)
    env = environment(shop, seed)
    return shop, env, env.sample(0), *random_episode(env, env.sample(0), seed)


def test_every_schedule_is_feasible_and_the_rewards_sum_to_its_figures():
    seen = Counter()
    for seed in range(200 * THOROUGH):
        shop, env, scenario, _, rows = played(seed) if seed < 200 else played.__wrapped__(seed)
        steps = [step for *_, step in rows]
        schedule, halfway = (env.schedule(scenario, step.state) for step in (steps[-1], steps[len(steps) // 2]))
        assert steps[-1].terminated, seed
        assert check_schedule(shop, schedule) == [], seed
        assert check_schedule(scenario, halfway, partial=True) == [], seed
        assert all(env.observation_space.contains(step.obs) for step in steps[::5]), seed
        assert all(a.info["time"] <= b.info["time"] for a, b in itertools.pairwise(steps)), seed
        assert_observed(halfway, steps[len(steps) // 2].obs, seed)

        figures, tolerance = metrics(scenario, schedule), 1e-13 if env.arithmetic.exact else 1e-5
        for name, figure in (("makespan", figures.makespan), ("tardiness", figures.total_tardiness)):
            total = sum(float(step.reward[name]) for step in steps)
            assert total == pytest.approx(-figure, abs=tolerance * schedule.now * len(shop.job_ids)), (seed, name)
        seen.update(event.event_type for event in shop.events)
        seen["interrupted"] += schedule.work.interrupted.sum()
        seen["no time"] += (schedule.work.start == schedule.work.end).sum()
        seen["illegal"] += sum(step.info["illegal"] for step in steps)
        seen["booked ahead"] += sum(b.info["start"] > a.info["time"] for a, b in itertools.pairwise(steps))
    assert min(seen[name] for name in (*EVENT_TYPES, "interrupted", "no time", "illegal", "booked ahead")) >= 30, seen


def test_an_illegal_action_changes_nothing_but_the_jokers():
    truncated = 0
    for seed in range(80 * THOROUGH):
        shop, active = random_shop(seed), bool(seed % 4)
        limits = {"max_steps": STEPS, "truncation_active": active, "truncation_joker": seed % 5}
        env = environment(shop, seed, rules=(EventBased, FixedIncrement)[seed // 4 % 2](**limits))
        (state, obs), rows = random_episode(env, env.sample(0), seed)
        for _, legal, step in rows:
            assert step.info["illegal"] != legal, seed
            if not legal:
                used = np.int32(state.world.turn.jokers_used + active)
                expected = state.world._replace(turn=state.world.turn._replace(jokers_used=used))
                assert_identical((expected, obs), (step.state.world, step.obs), seed)
                assert step.truncated or step.reward["makespan"] == step.reward["tardiness"] == 0, seed
                assert (step.terminated, step.truncated) == (False, used > seed % 5), seed
                truncated += step.truncated
            state, obs = step.state, step.obs
    assert truncated >= 5


def test_padding_changes_nothing():
    roomy = [random_shop(seed, most_jobs=12, most_events=60) for seed in range(1, 5)]
    for seed in range(200 * THOROUGH)[::2]:
        shop, env, scenario, _, rows = played(seed) if seed < 200 else played.__wrapped__(seed)
        if env.choices["action"] not in (RawOrders, "binary"):  # the others number their actions by the sizes
            continue
        larger = environment([shop, *roomy], seed)
        padded = larger.adopt(shop)
        state, _ = larger.reset(padded)
        for action, _, step in rows:
            state, obs, *outcome = larger.step(padded, state, action)
            cropped = {name: np.asarray(obs[name])[tuple(map(slice, value.shape))] for name, value in step.obs.items()}
            assert_identical((step.obs, *step[2:]), (cropped, *outcome), seed)
        assert_identical(env.schedule(scenario, step.state)[:4], larger.schedule(padded, state)[:4], seed)


def test_nothing_beyond_the_lookahead_shows():
    compared = diverged = 0
    for seed in range(50 * THOROUGH):
        shop = random_shop(seed)
        cut = max(shop.events[len(shop.events) // 2].time, shop.arrivals[0].time)
        rng, events = np.random.default_rng(seed), []
        for event in shop.events:
            if event.time <= cut + 0.1:
                events.append(event)
            elif seed % 3 and rng.random() < 0.7:
                changes = {"time": event.time + rng.integers(3), "duration": 7, "new_process_time": 7, "due_date": 1}
                changes |= {"process_times": [7] * len(getattr(event, "routing", ())), "new_priority": 7}
                events.append(event.model_dump() | changes)
        other = Instance("other", shop.machines, events, shop.horizon, shop.flexible)
        env = environment([shop, other], seed)
        first, rows = random_episode(env, env.adopt(shop), seed)
        state, obs = env.reset(altered := env.adopt(other))
        ours, theirs = [(*first, 0)] + [step[:3] for *_, step in rows], [(state, obs, 0)]
        for action, *_ in rows:
            theirs.append(env.step(altered, theirs[-1][0], action)[:3])
        for one, two in zip(ours, theirs, strict=True):
            early = min(one[0].world.now, two[0].world.now) + env.kernel.lookahead <= cut
            if not early or any(env.kernel.finished(altered, state.world) for state in (one[0], two[0])):
                break  # the end of an episode does tell that no job is left to come
            assert_identical(one[1:], two[1:], seed)
            compared += 1
        diverged += any(not np.array_equal(*pair) for pair in zip(leaves(ours), leaves(theirs), strict=True))
    assert compared > 90 * THOROUGH and diverged > 30 * THOROUGH


FEW = [("orders", "tenths", True, True, 30), ("binary", "jokers", False, True, 30), ("job", "tenths", False, False, 0)]
ALL = [*itertools.product(ACTIONS, ("events", "jokers", "tenths"), (False, True), (False, True), (30,)), FEW[-1]]


@pytest.mark.parametrize(("action", "rules", "exact", "batched", "events"), FEW if THOROUGH == 1 else ALL)
@pytest.mark.optimised
def test_jax_and_numpy_agree_to_the_bit(action, rules, exact, batched, events):
    shops = [random_shop(seed, most_events=events) for seed in range(28 + 2 * THOROUGH)]
    rules = (TIME_RULES | {"jokers": EventBased(max_steps=STEPS, truncation_active=True, truncation_joker=2)})[rules]
    plain = environment(shops, 0, action=ACTIONS[action], rules=rules, exact=exact, lookahead=2.0)
    compiled, scenarios = plain.with_options(backend="jax"), [plain.adopt(shop) for shop in shops]
    episodes = [random_episode(plain, scenario, seed) for seed, scenario in enumerate(scenarios)]
    with jax.enable_x64(exact):
        if not batched:
            for seed, (scenario, (first, rows)) in enumerate(zip(scenarios, episodes, strict=True)):
                ours = compiled.reset(scenario)
                assert_identical(first, ours, seed)
                for move, _, step in rows:
                    assert_identical(step, ours := compiled.step(scenario, ours[0], move), seed)
            return
        batch, step_all = stack(scenarios), jax.jit(jax.vmap(compiled.step))
        ours = jax.jit(jax.vmap(compiled.reset))(batch)
        assert_identical(stack([first for first, _ in episodes]), ours, "reset")
        for number in range(max(len(rows) for _, rows in episodes)):
            moves, _, steps = zip(*(rows[min(number, len(rows) - 1)] for _, rows in episodes), strict=True)
            ours = jax.device_get(step_all(batch, ours[0], np.stack(moves)))
            playing = np.array([number < len(rows) for _, rows in episodes])
            assert_identical(take(stack(steps), playing), take(ours, playing), number)
            assert_identical(stack(steps).state, ours.state, number)


def one_machine(*events):
    arrivals = [
        {"event_type": "ARRIVAL", "time": 0, "job_id": job, "routing": ["M"], "process_times": [10]} for job in "AB"
    ]
    named = [{"event_type": kind, "time": time, "duration": duration} for kind, time, duration in events]
    named = [event | {"machine_id": "M", "job_id": "AB"[n % 2]} for n, event in enumerate(named)]
    return Instance("one machine", [{"id": "M", "group": "G"}], arrivals + named, 100)


@pytest.mark.parametrize(("repair", "downtime"), [(3, [(2, 3), (3, 8)]), (39, [(2, 39), (39, 42)]), (42, [(2, 42)])])
def test_an_early_repair_brings_back_the_maintenance_that_the_breakdown_took_in(repair, downtime):
    shop = one_machine(("PREVENTIVE_MAINTENANCE", 1, 5), ("BREAKDOWN", 2, 40), ("REPAIR_COMPLETION", repair, 0))
    found = solve(shop).schedule.downtime
    assert list(zip(found.start, found.end, strict=True)) == downtime


@pytest.mark.parametrize("action", ["job", "job_and_machine", "binary"])
def test_a_shop_whose_jobs_are_all_cancelled_at_once_ends_without_a_fault(action):
    env = ShopEnv(one_machine(*[("ORDER_CANCELLATION", 0, 0)] * 2), action=action, backend="numpy")
    step = env.step(env.sample(0), env.reset(env.sample(0))[0], int(env.action_space.high))
    assert step.terminated and not step.info["illegal"] and step.reward == 0
