"""Conflicts, the learners' observation, and training for shops."""

import json
from pathlib import Path

import jax
import numpy as np
import pytest

import shockjax
from shockjax import InputError
from shockjax.learn.dispatcher import ShopPolicy
from shockjax.learn.shop_runs import load_shop_policy
from shockjax.learn.shop_training import shops_like
from shockjax.shop import Instance, ShopEnv, read_instance, solve
from shockjax.shop.conflicts import OneConflict
from tests.helpers import DATA
from tests.random_shops import random_shop
from tests.test_cli import run as run

AGENTS = Path(__file__).parents[1] / "agents"
# Without idle time, job 0 takes machine 0 first, and the makespan is 21.
PAYS_TO_WAIT = Instance.of_jobs("wait", [[{0: 10}], [{1: 1}, {0: 1}, {1: 10}]], 2)


def made(shop, **options):
    return ShopEnv(shop, backend="numpy", exact=True, **ShopPolicy.parts | options)


def members(obs):
    return obs["job"][obs["job"] >= 0].tolist()


def seen(env, scenario):
    """The time and the observation of each step, for an agent that picks the last job of every conflict."""
    played = shockjax.rollout(env, lambda obs: obs["job"].max(), scenario, keep=lambda s, obs, *_: (s.world.now, obs))
    return jax.tree.map(lambda rows: rows[played.played], played.kept)


def test_a_machine_is_held_for_the_job_that_is_chosen():
    env = made(PAYS_TO_WAIT)
    scenario = env.sample(0)
    (state, obs), rows = env.reset(scenario), []
    for job in (1, 1, 1, 0, 1):
        conflict = members(obs)
        state, obs, _, terminated, _, info = env.step(scenario, state, job)
        rows.append((conflict, info["job"], info["start"]))
    assert rows == [([1], 1, 0), ([0, 1], -1, -1), ([0, 1], 1, 1), ([0], 0, 2), ([1], 1, 2)]
    assert terminated and info["makespan"] == 12


@pytest.mark.parametrize("action", [0, -1, 2, 0.5])
def test_a_job_outside_the_conflict_changes_nothing(action):
    env = made(PAYS_TO_WAIT)
    state, _ = env.reset(scenario := env.sample(0))
    step = env.step(scenario, state, action)
    assert step.info["illegal"]
    jax.tree.map(np.testing.assert_array_equal, step.state.world, state.world)
    strict = env.with_parts(rules=OneConflict(truncation_active=True, truncation_joker=0))
    assert strict.step(scenario, state, action).truncated and not strict.step(scenario, state, 1).truncated


@pytest.mark.parametrize("lookahead", [0, 3])
def test_any_choice_of_members_ends_in_a_feasible_schedule(lookahead):
    rng, held = np.random.default_rng(0), []

    def keen_to_wait(obs):
        assert space.contains(obs)
        slot = np.argmax((obs["job"] >= 0) * (1 + obs["flow"][:, 0] + 1.5 * rng.random(len(obs["job"]))))
        held.append(obs["flow"][slot, 0] > 0)
        return obs["job"][slot]

    for seed in range(24):
        space = made(shop := random_shop(seed)).observation_space
        solve(shop, keen_to_wait, backend="numpy", lookahead=lookahead, **ShopPolicy.parts)  # it checks the schedule
    assert sum(held) > 10


def test_the_observation_shows_nothing_of_the_future():
    compared = 0
    for seed in set(range(1, 30)) - {9, 18, 27}:
        whole = random_shop(seed)
        cut = whole.arrivals[len(whole.arrivals) // 2].time + 1.25
        past = [event for event in whole.events if event.time < cut]
        short = Instance("past", whole.machines, past, whole.horizon, whole.flexible)
        env = made([whole, short])
        (times, ours), (_, theirs) = (seen(env, env.adopt(shop)) for shop in (whole, short))
        steps = min((times < cut).sum(), len(theirs["job"]))
        compared += steps
        for name in ours:
            np.testing.assert_allclose(ours[name][:steps], theirs[name][:steps], atol=1e-9, err_msg=f"{seed} {name}")
    assert compared > 50


def test_the_observation_ignores_the_unit_of_time_and_padding():
    rng = np.random.default_rng(0)
    jobs = [[(int(machine), int(rng.integers(1, 9))) for machine in rng.permutation(3)] for _ in range(4)]
    own, slower = (Instance.of_jobs("", [[{m: t * unit} for m, t in job] for job in jobs], 3) for unit in (1, 64))
    env, roomy = made(own), made([slower, read_instance("ft06")])
    ours, theirs = seen(env, env.sample(0))[1], seen(roomy, roomy.adopt(slower))[1]
    for name, rows in ours.items():
        np.testing.assert_allclose(rows, theirs[name][:, : rows.shape[1]], atol=1e-9, err_msg=name)


def test_a_given_shop_only_sets_what_is_generated():
    assert shops_like(read_instance("la01")).settings.model_dump() == {"jobs": 10, "machines": 5}
    assert shops_like(random_shop(1)).objective == "tardiness"


def test_training_beats_the_rules_and_its_run_schedules(run, tmp_path):
    (tmp_path / "small.json").write_text('{"scenarios": 8, "copies": 8, "validation": 64, "checkpoints": 1}')
    trained = run("train shop/ft06 --steps 60000 --config small.json --episodes 64 --json")
    assert trained["env"] == "shop/classic" and len(trained["rules"]) == 10
    assert all(rule["interval"][0] > 0 for rule in trained["rules"].values())
    assert trained["instance"]["gap"] == pytest.approx(trained["instance"]["makespan"] / 55 - 1)
    assert json.loads((tmp_path / trained["run"] / "score.json").read_text()) == trained
    scheduled = run(f"schedule shop/ft06 --policy {trained['run']} --json")
    assert scheduled["makespan"] == trained["instance"]["makespan"] and len(scheduled["operations"]) == 36


def test_the_best_of_exactly_so_many_samples_is_kept(monkeypatch):
    played = []

    def noted(*arguments):
        played.extend(-(result := shockjax.rollout(*arguments)).returns)
        return result

    monkeypatch.setattr("shockjax.shop.solving.rollout", noted)
    monkeypatch.setattr("shockjax.shop.solving.SAMPLES_AT_ONCE", 3)
    for samples in (1, 4, 8):
        played.clear()
        assert solve("shop/ft06", "random", samples=samples).metrics.makespan == min(played[:samples])
    assert played[:3] != played[3:6]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train shop/ft06 --episodes some", "a number from 1"),
        ("train shop/ft06 --method gradient", "trains with PPO"),
        ("train shop/ta71 --seeds 64", "past the limit"),
        ("train shop/ft06 --regime standard", "an option of supply networks"),
        ("schedule shop/ft06 --samples 4", "with --policy"),
        ("schedule shop/ft06 --rule spt --policy x", "either"),
        ("schedule shop/ft06 --policy absent", "cannot read absent"),
        (f"schedule shop/ft06 --policy {DATA / 'policy-v1.npz'}", "not a shockjax shop policy"),
        (f"schedule shop/ft06 --policy {DATA / 'shop-policy-v1.npz'} --samples 0", "from 1 to"),
    ],
)
def test_bad_options_are_refused(run, tmp_path, line, message):
    assert message in run(line, status=2)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("path", [AGENTS / "shop-makespan", DATA / "shop-policy-v1.npz"], ids=["shipped", "stored"])
def test_a_stored_policy_beats_the_rules_on_a_shop_of_another_size(path):
    ours = solve("shop/abz6", jax.jit(load_shop_policy(path).__call__), backend="numpy", **ShopPolicy.parts)
    assert ours.metrics.makespan < min(solve("shop/abz6", name).metrics.makespan for name in ("spt", "mor"))


def test_damaged_weights_are_refused(tmp_path):
    arrays = dict(np.load(DATA / "shop-policy-v1.npz"))
    np.savez(tmp_path / "policy.npz", **arrays | {"jobs.spread": 0 * arrays["jobs.spread"]})
    with pytest.raises(InputError, match=r"jobs\.spread"):
        load_shop_policy(tmp_path)
