"""Exported submissions, played as the server plays them."""

import ast
import sys
import zipfile
from functools import cache
from pathlib import Path

import jax
import numpy as np
import pytest

import shockjax
from shockjax import portable
from shockjax.contract.game import Game
from shockjax.kit.playing import open_agent, play
from shockjax.learn.policy import NeuralPolicy, Perceptron
from shockjax.learn.ppo import PPOConfig
from shockjax.learn.runs import load_run, save_policy
from shockjax.submission import SubmissionError, extract_submission
from tests.helpers import DATA, NETWORKS, borrowed, made, network_json, unusual, written

EXACT = {"exact": True, "backend": "numpy"}
IDLE = "class Agent:\n    def __init__(self, config):\n        pass\n\n    def act(self, observation):\n        pass\n"


def random_run(env, folder):
    """A run whose policy heeds every feature, unlike an untrained one."""
    rng, fields = np.random.default_rng(0), {name: box.shape[0] for name, box in env.observation_space.items()}
    actor, centre = Perceptron((16, 8), len(env.network.slots)), rng.random(sum(fields.values()), np.float32)
    weights = jax.tree.map(
        lambda like: rng.normal(0, 0.6 / len(like) ** 0.5, like.shape).astype(np.float32),
        jax.eval_shape(actor.init, jax.random.key(0), centre),
    )
    policy = NeuralPolicy(weights, centre, centre / 4 + 0.1, actor, tuple(sorted(fields)))
    save_policy(folder, env, PPOConfig(hidden=actor.hidden), policy, 0)
    return policy


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    @cache
    def export(env):
        folder = tmp_path_factory.mktemp("run")
        policy = random_run(env, folder)
        shockjax.export_submission(folder, folder / "submission.zip")
        extract_submission(folder / "submission.zip", folder / "agent")
        return policy, folder

    yield export
    shockjax.unload_agent()


def follow(env, scenario, policy, agent, observe, advance):
    """Check the agent's features and flows against the native ones in every week. Gives the fields that varied."""
    (state, obs), varied = env.reset(scenario), set()
    for week in range(env.horizon):
        seen, before = observe(), obs
        features, flows = agent.look(seen)[0], agent.act(seen)["flows"]
        assert set(features) == set(obs)
        for name in obs:
            np.testing.assert_allclose(features[name], obs[name], atol=2e-6, err_msg=f"{name}, week {week + 1}")
        state, obs, *_, info = env.step(scenario, state, np.asarray(policy(obs)))
        np.testing.assert_allclose(flows, info["orders"].flows, rtol=1e-4, atol=1e-5 * (1 + flows.max()))
        advance({"flows": info["orders"].flows})
        varied |= {name for name in obs if (obs[name] != before[name]).any()}
    return varied


def follow_game(env, scenario, policy, folder):
    game = Game(env.task)
    episode, agent = game.start(scenario), shockjax.load_agent_class(folder / "agent")(game.config(0))
    return follow(env, scenario, policy, agent, episode.observation, lambda action: episode.step(game.orders(action)))


@pytest.mark.parametrize(("name", "numbers"), [("small", [76, 106]), ("full", [10])])
def test_the_zip_sees_and_does_what_the_native_policy_does(name, numbers, exported):
    env = made(name, regime="standard", **EXACT)
    varied = set().union(*(follow_game(env, env.episode(number), *exported(env)) for number in numbers))
    assert set(env.observation_space) - varied == {"backlog"}  # which is empty on the built-in networks


def test_one_zip_of_a_graph_policy_does_on_every_network_what_the_native_policy_does(tmp_path):
    shockjax.export_submission(DATA / "policy-v2.npz", tmp_path / "submission.zip")
    extract_submission(tmp_path / "submission.zip", tmp_path / "agent")
    for name in NETWORKS:
        env = made(name, regime="standard", action="pulses", observation="graph", **EXACT)
        varied = follow_game(env, env.episode(10), load_run(DATA / "policy-v2.npz", env)[1], tmp_path)
    assert varied == set(env.observation_space)
    shockjax.unload_agent()


def test_so_it_does_on_a_users_network_and_without_warnings(exported, tmp_path):
    tiny = made("tiny", **EXACT)
    env = shockjax.make(
        written(tmp_path, unusual(network_json("tiny"), "base_first")),
        generator=tiny.task.settings.model_dump(mode="json"),
        **EXACT,
    )
    varied = follow_game(env, borrowed(tiny.episode(5), env), *exported(env))
    assert {"backlog", "queue", "forecast"} <= varied and "warning" not in varied


@pytest.mark.parametrize("name", ["tiny", "small"])
def test_so_it_does_in_the_originals_environment(name, exported):
    original = pytest.importorskip("shockbench_flow_gym", reason="needs the shockbench extra, on Python 3.12 or 3.13")
    from shockbench_flow.hosting.tasks import scenario, task_generator
    from shockbench_flow_agent.shim import load_agent_class, unload_agent
    from shockbench_flow_gym.env import ShockBenchFlowEnv

    env = made(name, regime="standard", **EXACT)
    policy, folder = exported(env)
    theirs = ShockBenchFlowEnv(task_generator(name)[0], omega_source=scenario(name, 3), regime="standard")
    (obs, info), idle = theirs.reset(seed=0), {part: np.zeros(box.shape) for part, box in theirs.action_space.items()}
    agent_class, seen = load_agent_class(folder / "agent"), [obs]
    try:
        agent = agent_class(original.agent_config_from_reset(theirs, obs, info))
        follow(env, env.episode(3), policy, agent, seen.pop, lambda sent: seen.append(theirs.step(idle | sent)[0]))
        cost = original.play_episode(theirs, agent_class, seed=0)
    finally:
        unload_agent()
    assert cost == pytest.approx(-shockjax.rollout(env, policy, env.episode(3)).returns, rel=1e-5)


def test_the_originals_validator_passes_it_without_a_warning(exported, capsys):
    theirs = pytest.importorskip("shockbench_flow_agent.submission", reason="needs the shockbench extra")
    assert theirs.main([str(exported(made("tiny", regime="standard", **EXACT))[1] / "submission.zip")]) == 0
    assert "WARNING" not in capsys.readouterr().out


def test_the_zip_holds_the_packages_own_source_and_imports_only_numpy(exported, tmp_path):
    folder = exported(made("tiny", regime="standard", **EXACT))[1]
    with zipfile.ZipFile(folder / "submission.zip") as zipped:
        copies = {Path(name).name: zipped.read(name) for name in zipped.namelist() if name.startswith("portable/")}
    assert copies == {path.name: path.read_bytes() for path in Path(portable.__file__).parent.glob("*.py")}
    imported = set()
    for node in (node for source in copies.values() for node in ast.parse(source).body):
        if isinstance(node, ast.Import | ast.ImportFrom) and not getattr(node, "level", 0):
            imported |= {node.module} if isinstance(node, ast.ImportFrom) else {alias.name for alias in node.names}
    assert imported - sys.stdlib_module_names == {"numpy"}
    shockjax.export_submission(folder / "policy.npz", tmp_path / "again.zip")
    assert (tmp_path / "again.zip").read_bytes() == (folder / "submission.zip").read_bytes()


def test_isolated_it_costs_what_the_policy_does_and_refuses_what_it_was_not_trained_for(exported):
    env = made("tiny", regime="standard", **EXACT)
    (policy, folder), scenario, small = exported(env), env.episode(2), made("small", **EXACT)
    with open_agent(folder / "submission.zip") as entrant:
        played = play(entrant, Game(env.task), scenario, 0)
    assert played.fallback_weeks == () and played.invalid == 0
    assert played.cost_cents / 100 == pytest.approx(-shockjax.rollout(env, policy, scenario).returns, rel=1e-5)

    agent_class = shockjax.load_agent_class(folder / "agent")
    with pytest.raises(ValueError, match=r"trained on .*tiny.* cannot play .*small"):
        agent_class(Game(small.task).config(0))
    for regime, message in {"prediction_free": "no warnings", "blackout_to_end": "hidden"}.items():
        game = Game(env.task, regime)
        episode = game.start(scenario)
        while episode.week < env.horizon:
            episode.step(game.orders({"flows": np.zeros(20)}))
        with pytest.raises(ValueError, match=message):
            agent_class(game.config(0)).act(episode.observation())


@pytest.mark.parametrize("regime", ["clairvoyant", "informed", "coverage_1", "blackout_3w"])
def test_a_run_keeps_its_regime_and_is_not_exported_if_the_server_lacks_its_signals(regime, tmp_path):
    random_run(made("tiny", regime=regime, **EXACT), tmp_path)
    assert load_run(tmp_path)[0].regime.name == regime
    with pytest.raises(shockjax.InputError, match=f"{regime}.*--regime standard"):
        shockjax.export_submission(tmp_path, tmp_path / "submission.zip")
    assert not (tmp_path / "submission.zip").exists()


def test_a_policy_ignores_signals_that_it_never_had_and_misses_those_that_it_had(exported):
    plain, standard = made("tiny", **EXACT), made("tiny", regime="standard", **EXACT)
    policy, scenario = load_run(DATA / "policy-v1.npz", standard)[1], plain.episode(0)
    np.testing.assert_array_equal(*(policy(env.reset(scenario)[1]) for env in (plain, standard)))
    warned, folder = exported(standard)
    for use in (lambda: load_run(folder, plain), lambda: warned(plain.reset(scenario)[1])):
        with pytest.raises(shockjax.InputError, match=r"regime.*warning"):
            use()


def test_an_agents_folder_is_zipped_and_a_bad_one_replaces_nothing(tmp_path):
    (tmp_path / "agent.py").write_text(IDLE)
    (tmp_path / "policy.npz").write_bytes(b"the agent's own")
    target = tmp_path / "submission.zip"
    first, second = (shockjax.export_submission(tmp_path, target) for _ in range(2))
    assert first == second and [name for name, _ in second.files] == ["agent.py", "policy.npz"]

    before = target.read_bytes()
    with pytest.raises(shockjax.InputError, match=r"must end in \.zip"):
        shockjax.export_submission(tmp_path, tmp_path / "policy.npz")
    (tmp_path / "agent.py").write_text("agent = None")
    with pytest.raises(SubmissionError, match="Agent"):
        shockjax.export_submission(tmp_path, target)
    assert target.read_bytes() == before and (tmp_path / "policy.npz").read_bytes() == b"the agent's own"
