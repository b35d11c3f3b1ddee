"""A policy's file: its weights, with the task that it was trained on."""

from collections.abc import Callable
from functools import partial
from itertools import count, takewhile
from pathlib import Path
from typing import Any, Literal

import jax
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from shockjax.core.errors import InputError
from shockjax.core.files import Archive, PathLike, Section, validate, write_archive
from shockjax.core.types import Array
from shockjax.learn.graph_policy import GraphPolicy
from shockjax.learn.policy import NeuralPolicy, Perceptron
from shockjax.portable.messages import TABLES
from shockjax.supply.definition import Task
from shockjax.supply.env import SupplyEnv
from shockjax.supply.generator.settings import Settings
from shockjax.supply.graph_layout import graph_layout
from shockjax.supply.network import Network
from shockjax.supply.observations import CompactLayout

VERSION = 2
POLICY_FILE = "policy.npz"

SupplyPolicy = NeuralPolicy | GraphPolicy


class Header(Section):
    env: str
    regime: str
    intensity: float
    network: dict[str, Any]
    generator: dict[str, Any]
    policy: Literal["perceptron", "graph"] = "perceptron"
    training: dict[str, Any]  # the method's settings, for the record
    steps: int


def _fields(env: SupplyEnv) -> dict[str, int]:
    return CompactLayout(env.task.atlas).sizes(env.regime)


def _layout(env: SupplyEnv) -> tuple[object, ...]:
    """What gives each input and output of a policy its meaning."""
    return env.network.slots, env.network.stocks.names, env.network.straits


def policy_arrays(policy: SupplyPolicy) -> dict[str, Array]:
    return flatten_dict(policy.weights | {"centre": policy.centre, "spread": policy.spread}, sep=".")


def save_policy(folder: PathLike, env: SupplyEnv, config: Section, policy: SupplyPolicy, steps: int) -> None:
    task = env.task
    header = Header(
        env=task.name,
        regime=env.regime.name,
        intensity=task.intensity,
        network=task.network.content,
        generator=task.settings.model_dump(mode="json"),
        policy="graph" if isinstance(policy, GraphPolicy) else "perceptron",
        training=config.model_dump(mode="json"),
        steps=steps,
    )
    write_archive(Path(folder, POLICY_FILE), "policy", VERSION, header, policy_arrays(policy))


def read_weights(archive: Archive, name: str, shape: tuple[int | None, ...]) -> Array:
    if not np.isfinite(values := archive.array(name, shape)).all():
        raise InputError(f"{archive.path}: {name!r} has entries that are not numbers")
    if "spread" in name and not (values > 0).all():
        raise InputError(f"{archive.path}: {name!r} has entries that are not positive")
    return values.astype(np.float32)


def _graph_policy(archive: Archive, env: SupplyEnv) -> GraphPolicy:
    layout, read = graph_layout(env.task), partial(read_weights, archive)
    rounds, width = read("round_bias", (None, None)).shape
    weights = {name: read(name, shape) for name, shape in GraphPolicy.shapes(layout, width, rounds).items()}
    centre, spread = (
        {name: read(f"{scale}.{name}", layout.shapes[name][1:]) for name in TABLES} for scale in ("centre", "spread")
    )
    return GraphPolicy(weights, centre, spread, layout)


def _perceptron(archive: Archive, env: SupplyEnv) -> NeuralPolicy:
    fields, read = _fields(env), partial(read_weights, archive)
    biases = takewhile(archive.arrays.__contains__, (f"params.Dense_{depth}.bias" for depth in count()))
    features, hidden = (sum(fields.values()),), tuple(len(read(name, (None,))) for name in biases)[:-1]
    actor, centre = Perceptron(hidden, len(env.network.slots)), read("centre", features)
    shapes = flatten_dict(jax.eval_shape(actor.init, jax.random.key(0), centre), sep=".")
    weights = unflatten_dict({name: read(name, like.shape) for name, like in shapes.items()}, sep=".")
    return NeuralPolicy(weights, centre, read("spread", features), actor, tuple(sorted(fields)))


def load_run(
    path: PathLike, env: SupplyEnv | Callable[[str], SupplyEnv] | None = None
) -> tuple[SupplyEnv, SupplyPolicy]:
    """The environment and policy of a run's folder or policy file.

    A graph policy plays any other `env`. For a perceptron, that must have the same layout, and a regime that shows
    all that the policy reads. `env` may also be a function of the name of the run's regime.
    """
    archive = Archive(Path(path, POLICY_FILE) if Path(path).is_dir() else path)
    if archive.holds("shop policy"):
        raise InputError(f"{path} was trained on job shops, and only a supply network's policy is scored or exported")
    header = archive.header("policy", VERSION, Header)
    settings = validate(Settings, header.generator, archive.path)
    task = Task(header.env, Network(header.network, archive.path), settings, header.intensity, archive.path)
    own = SupplyEnv(task, regime=header.regime)
    env = env(header.regime) if callable(env) else env
    if header.policy == "graph":
        return env or own, _graph_policy(archive, env or own)
    if env is not None and _layout(env) != _layout(own):
        raise InputError(f"{path} was trained on {header.env}, whose slots and stocks are not those of {env.task.name}")
    if env is not None and (missing := sorted(name for name, _ in _fields(own).items() - _fields(env).items())):
        raise InputError(
            f"{path} was trained on {header.env} in the regime {header.regime!r}, and reads fields that differ or are"
            f" missing on {env.task.name} in the regime {env.regime.name!r}: {', '.join(missing)}"
        )
    return env or own, _perceptron(archive, own)
