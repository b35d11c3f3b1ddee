"""A shop policy's file: its weights, and how it was trained."""

from pathlib import Path
from typing import Annotated, Any, Literal

import jax
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict
from pydantic import Field

from shockjax.core.files import Archive, PathLike, Section, write_archive
from shockjax.learn.dispatcher import FIELDS, Scorer, ShopPolicy
from shockjax.learn.loop import Count, Share
from shockjax.learn.ppo import CommonConfig, Width
from shockjax.learn.runs import POLICY_FILE, read_weights
from shockjax.shop.outlook import WIDTHS

KIND, VERSION = "shop policy", 1


class ShopConfig(CommonConfig):
    """The defaults are for makespan."""

    steps: Count = 36_000_000
    scenarios: Annotated[int, Field(ge=1, le=2**16)] = 8
    copies: Annotated[int, Field(ge=2)] = 16
    validation: Annotated[int, Field(ge=1, le=2**16)] = 64
    checkpoints: Count = 10
    hidden: Annotated[tuple[Width, ...], Field(min_length=2, max_length=16)] = (48, 48)
    epochs: Count = 1
    minibatches: Count = 16
    learning_rate: Share = 2e-3
    trace: Share = 1.0
    entropy: Annotated[float, Field(ge=0, le=1)] = 0.04  # its weight in the loss
    slots: Annotated[int, Field(ge=2)] = 4  # jobs of a conflict that training chooses among
    temperature: Annotated[float, Field(gt=0, le=100)] = 1.0  # of samples after training


class TardinessConfig(ShopConfig):
    steps: Count = 3_000_000
    scenarios: Annotated[int, Field(ge=1, le=2**16)] = 4
    copies: Annotated[int, Field(ge=2)] = 8
    checkpoints: Count = 5
    trace: Share = 0.95
    entropy: Annotated[float, Field(ge=0, le=1)] = 0.005
    slots: Annotated[int, Field(ge=2)] = 8


CONFIGS = {"makespan": ShopConfig, "tardiness": TardinessConfig}


class Header(Section):
    env: str
    objective: Literal["makespan", "tardiness"]
    generator: dict[str, Any]
    training: ShopConfig
    steps: int


def save_shop_policy(folder: PathLike, header: Header, policy: ShopPolicy) -> None:
    arrays = flatten_dict(policy.weights, sep=".")
    for part, centre, spread in zip(("jobs", "shop"), policy.centre, policy.spread, strict=True):
        arrays |= {f"{part}.centre": centre, f"{part}.spread": spread}
    write_archive(Path(folder, POLICY_FILE), KIND, VERSION, header, arrays)


def load_shop_policy(path: PathLike) -> ShopPolicy:
    """The policy of a run's folder or policy file. It plays any shop."""
    archive = Archive(Path(path, POLICY_FILE) if Path(path).is_dir() else path)
    header = archive.header(KIND, VERSION, Header)
    widths = [sum(WIDTHS[name] for name in names) for names in FIELDS[header.objective]]
    centre, spread = (
        [
            read_weights(archive, f"{part}.{name}", (width,))
            for part, width in zip(("jobs", "shop"), widths, strict=True)
        ]
        for name in ("centre", "spread")
    )
    scorer = Scorer(header.training.hidden)
    like = jax.eval_shape(scorer.init, jax.random.key(0), centre[0][None], np.ones(1, bool))
    weights = {name: read_weights(archive, name, leaf.shape) for name, leaf in flatten_dict(like, sep=".").items()}
    return ShopPolicy(
        unflatten_dict(weights, sep="."), centre, spread, scorer, header.objective, header.training.temperature
    )
