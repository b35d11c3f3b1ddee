"""YAML files with JobShopLab's keys."""

import pickle
from dataclasses import dataclass

import pytest

import shockjax
from shockjax import InputError, shop
from shockjax.core.files import data_folder
from shockjax.shop.actions import AcceptOrDecline, JobChoice
from shockjax.shop.observations import Durations, JobShopLabObservation
from shockjax.shop.rewards import Tardiness

FT06 = "compiler: {spec_repository: {dir: shop/ft06}}\n"
WITH_ALL_THAT_IS_NOT_OURS = """
title: "A configuration"
default_loglevel: &level "warning"
state_machine: {loglevel: *level}
compiler:
  loglevel: *level
  repo: SpecRepository
  validator: DummyValidator
  manipulators: [DummyManipulator]
  dsl_repository: {dir: elsewhere.yaml}
  spec_repository: {loglevel: *level, dir: shops/mine}
env:
  loglevel: *level
  middleware: "EventBasedBinaryActionMiddleware"
  observation_factory: BinaryActionObservationFactory
  reward_factory: BinaryActionJsspReward
  action_factory: BinaryJobActionFactory
  render_backend: render_in_dashboard
middleware:
  event_based_binary_action_middleware: {loglevel: *level, truncation_joker: 2, truncation_active: True}
observation_factory:
  binary_action_observation_factory: {loglevel: *level}
  one_that_we_lack: {loglevel: *level}
reward_factory:
  binary_action_jssp_reward: {sparse_bias: 2, dense_bias: 1e-2, truncation_bias: -7}
action_factory:
render_backend:
  render_in_dashboard: {port: 8050}
"""


@pytest.fixture
def configured(tmp_path):
    def make(text, **options):
        (tmp_path / "config.yaml").write_text(text)
        return shockjax.make(tmp_path / "config.yaml", backend="numpy", **options)

    return make


def declining(env):
    return shockjax.rollout(env, lambda obs: 0, env.sample(0))


def test_a_jobshoplab_file_chooses_its_parts_and_their_parameters(configured, tmp_path):
    (tmp_path / "shops").mkdir()
    (tmp_path / "shops" / "mine").write_text("1 2\n0 3 1 4\n")
    env = configured(WITH_ALL_THAT_IS_NOT_OURS)
    assert (type(env.action), type(env.observation), env.sizes.jobs) == (AcceptOrDecline, JobShopLabObservation, 1)
    assert env.rules == shop.EventBased(truncation_active=True, truncation_joker=2)
    for like in (env, pickle.loads(pickle.dumps(env)), env.with_options(exact=True)):
        assert declining(like).reward[:4] == pytest.approx([-0.005, -0.005, -7.005, 0])


def test_our_own_names_work_and_arguments_override_the_file(configured):
    text = "env: {middleware: fixed_increment, action_factory: JobChoice, observation_factory: durations, lookahead: 3}"
    env = configured(f"{FT06}{text}\nmiddleware: {{FixedIncrement: {{increment: 2}}}}", reward="tardiness")
    assert (type(env.action), type(env.observation.shown), type(env.reward)) == (JobChoice, Durations, Tardiness)
    assert env.rules == shop.FixedIncrement(increment=2) and env.kernel.lookahead == 3
    other = shockjax.make("shop/la01", config=data_folder() / "examples" / "jobshoplab.yaml", backend="numpy")
    assert (other.sizes.jobs, other.horizon, type(other.action)) == (10, 300, AcceptOrDecline)


def test_the_factors_limit_an_episode(configured):
    state = declining(configured(FT06 + "env: {max_action_fct: 0.5}")).state
    assert state.truncated and state.steps == 18
    state = declining(configured(FT06 + "env: {max_time_fct: 0.05}")).state
    assert state.truncated and state.world.now == 10  # the times add up to 197


def test_a_file_names_parts_once_they_are_registered(configured, monkeypatch):
    class Toll:
        def __init__(self, kernel, price: float, copy=1):
            self.price = price * copy

        def __call__(self, scenario, before, after, info):
            return after.now * 0 - self.price

    @dataclass(frozen=True)
    class Patient(shop.EventBased):
        patience: int = 1

    text = FT06 + "env: {reward_factory: Toll, middleware: calm}\nmiddleware: {calm: {patience: 4, max_steps: 3}}\n"
    with pytest.raises(InputError, match="no 'calm'"):
        configured(text)
    for role in ("reward", "rules"):
        monkeypatch.setitem(shop.ShopEnv.named_parts, role, dict(shop.ShopEnv.named_parts[role]))
    assert shop.register("reward", Toll) is Toll and shop.register("rules", Patient, "calm")
    env = configured(text + "reward_factory: {toll: {price: 2, copy: 2}}")
    assert env.rules == Patient(4, max_steps=3) and declining(env).returns == -12
    assert shockjax.make("shop/ft06", rules="calm", backend="numpy").rules == Patient()
    with pytest.raises(InputError, match="price: Field required"):
        configured(text)
    for arguments in [("reward", Toll, "Makespan"), ("rules", Toll), ("reward", Patient), ("price", Toll)]:
        with pytest.raises(InputError):
            shop.register(*arguments)


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
FAULTS = {
    "envv: {}": "envv: Extra inputs",
    "env: {max_time_factor: 2}": "env/max_time_factor",
    "env: {max_action_fct: 0}": "env/max_action_fct",
    "env: {reward_factory: BinaryActionJspReward}": "did you mean BinaryActionJsspReward",
    "env: {observation_factory: TasselJsspObservation}": "no 'TasselJsspObservation': choose from",
    "env: {reward_factory: os.system}": "no 'os.system'",
    "middleware: {event_based: {truncation_jokers: 1}}": "truncation_jokers: Extra inputs",
    "middleware: {event_based: {truncation_joker: -1}}": "truncation_joker must be",
    "middleware: {event_based: {truncation_active: maybe}}": "valid boolean",
    "middleware: {event_bassed: {truncation_joker: 1}}": "did you mean event_based",
    "middleware: {truncation_joker: 1}": "one level down",
    "middleware: {fixed_increment: {increment: 2}}": "not used unless",
    "middleware: {event_based: {max_steps: 2}, EventBased: {max_steps: 3}}": "another name",
    "reward_factory: {jobshoplab: {sparse_bias: .nan}}": "finite number",
    "env: {}\nenv: {}": "line 3: the key 'env' appears twice",
    "title: !!python/object/apply:os.getcwd []": "line 2: .* no tags",
    "title: &me [*me]": "inside what it stands for",
    "title: 2001-13-45": "not valid YAML",
    "env:\n\tmiddleware: x": "line 3: this is not valid YAML",
    "title: " + "[" * 50_000: "nested deeper",
    BOMB: "limit of 10,000 values",
    "#" * 300_000: "larger than the limit",
}


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        *((FT06 + text, fault) for text, fault in FAULTS.items()),
        ("", "not a configuration"),
        ("env: {}", "names no shop"),
        ("compiler: {repo: DslRepository}", "not 'DslRepository'"),
        ("compiler: {manipulators: [InstanceRandomizer]}", "not 'InstanceRandomizer'"),
        ("compiler: {spec_repository: {dir: absent.txt}}", "absent.txt"),
    ],
    ids=lambda text: text[-20:],
)
def test_a_bad_file_is_refused(configured, text, fault):
    with pytest.raises(InputError, match=rf"config\.yaml.*{fault}"):
        configured(text)
