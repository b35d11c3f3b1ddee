"""The shop's neural policy: one small network scores each job of a conflict, so it fits a shop of any size."""

from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from shockjax.core.types import Array, Bool, Float, Int, Key, Tree
from shockjax.shop.conflicts import MemberChoice, OneConflict
from shockjax.shop.outlook import Outlook

Observation = Mapping[str, Array]
FIELDS = {"makespan": (("flow",), ("shop",)), "tardiness": (("flow", "deadline"), ("shop", "lateness"))}
NEVER = -1e9  # the score of an empty slot


class Scorer(nn.Module):
    """After the first layer, each job also sees the largest values among all the jobs of the conflict."""

    hidden: tuple[int, ...]

    @nn.compact
    def __call__(self, jobs: Float[Array, "... slots entries"], filled: Bool[Array, "... slots"]) -> Array:
        values = nn.relu(nn.Dense(self.hidden[0])(jobs)) * filled[..., None]
        context = values.max(axis=-2, keepdims=True)
        for depth, width in enumerate(self.hidden[1:]):
            values = nn.Dense(width)(values)
            values = nn.relu(values if depth else values + nn.Dense(width, use_bias=False)(context))
        scores = nn.Dense(1, use_bias=False, kernel_init=nn.initializers.zeros)(values)[..., 0]
        return jnp.where(filled, scores, NEVER)


class Features(NamedTuple):
    jobs: Float[Array, "... slots entries"]
    shop: Float[Array, "... figures"]
    job: Int[Array, "... slots"]
    filled: Bool[Array, "... slots"]


def _inputs(obs: Observation, objective: str) -> list[Array]:
    return [jnp.concatenate([obs[name] for name in names], axis=-1).astype(np.float32) for names in FIELDS[objective]]


@struct.dataclass
class ShopPolicy:
    """A policy for `rollout`. It takes the job with the best score or, with a key, draws one by its score."""

    weights: Tree
    centre: list[Array]  # of the jobs' entries, and of the shop's
    spread: list[Array]
    scorer: Scorer = struct.field(pytree_node=False)
    objective: str = struct.field(pytree_node=False)
    temperature: float = struct.field(pytree_node=False, default=1.0)
    parts: ClassVar[dict[str, Any]] = {"action": MemberChoice, "observation": Outlook, "rules": OneConflict()}

    @classmethod
    def create(cls, key: Key, seen: Observation, hidden: tuple[int, ...], objective: str) -> "ShopPolicy":
        """A policy that scores all jobs alike, with its inputs standardised on these observations."""
        scorer, (jobs, shop) = Scorer(hidden), map(np.asarray, _inputs(seen, objective))
        rows = jobs[seen["job"] >= 0], shop
        centre, spread = [x.mean(axis=0) for x in rows], [np.maximum(x.std(axis=0), 0.05) for x in rows]
        return cls(jax.jit(scorer.init)(key, jobs[0], seen["job"][0] >= 0), centre, spread, scorer, objective)

    def features(self, obs: Observation) -> Features:
        inputs = zip(_inputs(obs, self.objective), self.centre, self.spread, strict=True)
        jobs, shop = ((values - centre) / spread for values, centre, spread in inputs)
        return Features(jobs, shop, obs["job"], obs["job"] >= 0)

    def scores(self, features: Features) -> Float[Array, "... slots"]:
        return self.scorer.apply(self.weights, features.jobs, features.filled)

    def __call__(self, obs: Observation, key: Key = None) -> Int[Array, ""]:
        scores = self.scores(self.features(obs))
        if key is not None:
            scores += self.temperature * jax.random.gumbel(key, scores.shape, np.float32)
        return obs["job"][jnp.argmax(scores)]


class Categorical:
    """PPO's distribution over the jobs of a conflict, with a bonus for its entropy."""

    def __init__(self, entropy: float) -> None:
        self.entropy = entropy

    def first_noise(self, policy: ShopPolicy) -> None:
        return None

    def draw(self, policy: ShopPolicy, log_noise: None, obs: Observation, key: Key) -> Int[Array, ""]:
        return policy(obs, key)

    def assess(self, policy: ShopPolicy, log_noise: None, features: Features, action: Array) -> tuple[Array, Array]:
        logs = jnp.where(features.filled, jax.nn.log_softmax(policy.scores(features)), 0)
        density = jnp.where(features.job == action[..., None], logs, 0).sum(axis=-1)
        return density, self.entropy * (jnp.exp(logs) * logs).sum(axis=-1).mean()

    def summary(self, features: Features) -> Float[Array, "... copies entries"]:
        """The shop's figures and, magnified, how they differ from those of the other copies that still play."""
        playing = features.filled[..., :1].astype(np.float32)
        mean = features.shop.sum(axis=-2, keepdims=True) / jnp.maximum(playing.sum(axis=-2, keepdims=True), 1)
        return jnp.concatenate([features.shop, 5 * (features.shop - mean)], axis=-1)
