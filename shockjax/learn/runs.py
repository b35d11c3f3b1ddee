"""A policy's file: its weights, with the task that it was trained on."""

from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from shockjax.core.errors import InputError
from shockjax.core.files import Archive, PathLike, Section, validate, write_archive
from shockjax.learn.policy import NeuralPolicy, Perceptron
from shockjax.learn.ppo import PPOConfig
from shockjax.supply.definition import Task
from shockjax.supply.env import SupplyEnv
from shockjax.supply.generator.settings import Settings
from shockjax.supply.network import Network
from shockjax.supply.observations import CompactLayout

VERSION = 1
POLICY_FILE = "policy.npz"


class Header(Section):
    env: str
    regime: str
    intensity: float
    network: dict[str, Any]
    generator: dict[str, Any]
    training: PPOConfig
    steps: int


def _fields(env: SupplyEnv) -> dict[str, int]:
    return CompactLayout(env.task.atlas).sizes(env.regime)


def _layout(env: SupplyEnv) -> tuple[object, ...]:
    """What gives each input and output of a policy its meaning."""
    return env.network.slots, env.network.stocks.names, env.network.straits


def save_policy(folder: PathLike, env: SupplyEnv, config: PPOConfig, policy: NeuralPolicy, steps: int) -> None:
    task = env.task
    header = Header(
        env=task.name,
        regime=env.regime.name,
        intensity=task.intensity,
        network=task.network.content,
        generator=task.settings.model_dump(mode="json"),
        training=config,
        steps=steps,
    )
    arrays = flatten_dict(policy.weights, sep=".") | {"centre": policy.centre, "spread": policy.spread}
    write_archive(Path(folder, POLICY_FILE), "policy", VERSION, header, arrays)


def load_run(path: PathLike, env: SupplyEnv | None = None) -> tuple[SupplyEnv, NeuralPolicy]:
    """The environment and policy of a run's folder or policy file.

    Another `env` must have the same layout, and a regime that shows all that the policy reads.
    """
    archive = Archive(Path(path, POLICY_FILE) if Path(path).is_dir() else path)
    if archive.holds("shop policy"):
        raise InputError(f"{path} was trained on job shops, and only a supply network's policy is scored or exported")
    header = archive.header("policy", VERSION, Header)
    settings = validate(Settings, header.generator, archive.path)
    task = Task(header.env, Network(header.network, archive.path), settings, header.intensity)
    own = SupplyEnv(task, regime=header.regime)
    fields = _fields(own)
    if env is not None and _layout(env) != _layout(own):
        raise InputError(f"{path} was trained on {header.env}, whose slots and stocks are not those of {env.task.name}")
    if env is not None and (missing := sorted(name for name, _ in fields.items() - _fields(env).items())):
        raise InputError(
            f"{path} was trained on {header.env} in the regime {header.regime!r}, and reads fields that differ or are"
            f" missing on {env.task.name} in the regime {env.regime.name!r}: {', '.join(missing)}"
        )

    def read(name: str, shape: tuple[int, ...]) -> Any:
        if not np.isfinite(values := archive.array(name, shape)).all():
            raise InputError(f"{archive.path}: {name!r} has entries that are not numbers")
        return values.astype(np.float32)

    features = (sum(fields.values()),)
    actor, centre = Perceptron(header.training.hidden, len(own.network.slots)), read("centre", features)
    shapes = flatten_dict(jax.eval_shape(actor.init, jax.random.key(0), centre), sep=".")
    weights = unflatten_dict({name: read(name, like.shape) for name, like in shapes.items()}, sep=".")
    return env or own, NeuralPolicy(weights, centre, read("spread", features), actor, tuple(sorted(fields)))
