"""A run's folder: the policy with the task that it was trained on, and the learning curve."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from shockjax.core.errors import InputError
from shockjax.core.files import Archive, PathLike, Section, validate, write_archive, write_bytes
from shockjax.learn.policy import NeuralPolicy, Perceptron
from shockjax.learn.ppo import PPOConfig
from shockjax.learn.training import Checkpoint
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


def save_policy(folder: PathLike, env: SupplyEnv, config: PPOConfig, checkpoint: Checkpoint) -> None:
    task, policy = env.task, checkpoint.policy
    header = Header(
        env=task.name,
        regime=env.regime.name,
        intensity=task.intensity,
        network=task.network.content,
        generator=task.settings.model_dump(mode="json"),
        training=config,
        steps=checkpoint.steps,
    )
    arrays = flatten_dict(policy.weights, sep=".") | {"centre": policy.centre, "spread": policy.spread}
    write_archive(Path(folder, POLICY_FILE), "policy", VERSION, header, arrays)


def load_run(path: PathLike, env: SupplyEnv | None = None) -> tuple[SupplyEnv, NeuralPolicy]:
    """The environment and policy of a run's folder or policy file.

    Another `env` must have the same layout, and a regime that shows all that the policy reads.
    """
    archive = Archive(Path(path, POLICY_FILE) if Path(path).is_dir() else path)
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


def save_curve(folder: PathLike, name: str, curve: Sequence[Checkpoint]) -> None:
    from matplotlib.figure import Figure

    lines = [f"{point.steps},{point.seconds:.1f},{point.cost:.0f},{point.naive_cost:.0f}\n" for point in curve]
    write_bytes(Path(folder, "curve.csv"), "".join(["steps,seconds,cost_usd,naive_cost_usd\n", *lines]).encode())

    figure, image = Figure(figsize=(7, 4), layout="constrained"), io.BytesIO()
    axes = figure.subplots()
    axes.plot([point.steps / 1e6 for point in curve], [point.cost / 1e9 for point in curve], label="PPO")
    axes.axhline(curve[0].naive_cost / 1e9, color="grey", linestyle="--", label="naive rule")
    axes.set(xlabel="million weeks of training", ylabel="cost of a validation episode, billion USD")
    axes.set_title(name, parse_math=False)
    axes.legend()
    figure.savefig(image, format="png", dpi=120)
    write_bytes(Path(folder, "curve.png"), image.getvalue())
