"""The job shop as a domain of the training loop, and a policy's comparison with the dispatching rules."""

from typing import Any, NamedTuple

import jax
import numpy as np
from scipy.stats import t as student

from shockjax.core.errors import InputError, ShockjaxError
from shockjax.core.files import PathLike
from shockjax.core.rollout import Policy, rollout
from shockjax.core.roots import EVALUATION_ROOT, episode_keys
from shockjax.core.trees import take
from shockjax.core.types import Array, Float, Key, Tree
from shockjax.learn.dispatcher import Categorical, ShopPolicy
from shockjax.learn.ppo import PPO
from shockjax.learn.shop_runs import Header, ShopConfig, save_shop_policy
from shockjax.learn.tails import MixedShops
from shockjax.scoring.statistics import CONFIDENCE
from shockjax.shop.dispatching import RULES, rule
from shockjax.shop.env import ShopEnv
from shockjax.shop.generator import ClassicShops, DynamicShops, RandomShops
from shockjax.shop.instance import Instance
from shockjax.shop.outlook import Outlook
from shockjax.shop.scenario import Scenario

AT_ONCE = 64  # episodes
MOST_SLOTS = 2**23  # in the experience of one update, which is then about 2 GB


def shops_like(instance: Instance) -> RandomShops:
    """What to train on for this shop: classic ones of its size if all is known at the start, else dynamic ones."""
    if len(instance.scenario.events.time) or instance.scenario.arrival.any():
        return DynamicShops()
    return ClassicShops(len(instance.job_ids), len(instance.machines))


def costs(env: ShopEnv, policy: Policy, scenarios: Scenario, key: Key = None) -> Float[Array, " episodes"]:
    """Minus each episode's return: its makespan or total tardiness."""
    parts = []
    for first in range(0, len(scenarios.overflow), AT_ONCE):
        own_key = None if key is None else jax.random.fold_in(key, first)
        played = rollout(env, policy, take(scenarios, slice(first, first + AT_ONCE)), own_key)
        if not played.state.terminated.all():
            raise ShockjaxError(f"an episode of {env.name} was truncated, so its cost is not known")
        parts.append(0 - played.returns)
    return np.concatenate(parts)


def _numbered_rule(number: Array, obs: Tree, key: Key) -> Array:
    return jax.lax.switch(number, list(map(rule, RULES)), obs, key)


def _of_rules(env: ShopEnv, scenarios: Scenario) -> dict[str, Float[Array, " episodes"]]:
    """The rules go by number, so that all share one compilation. `env` has the default parts, which they need."""
    policies = {name: jax.tree_util.Partial(_numbered_rule, np.int32(n)) for n, name in enumerate(RULES)}
    return {name: costs(env, policy, scenarios, jax.random.key(0)) for name, policy in policies.items()}


class Saving(NamedTuple):
    """The mean of a rule's cost, and of what the policy saves on the same scenarios."""

    cost: float
    saving: float
    interval: tuple[float, float] | None  # Student's, of the saving


class Standing(NamedTuple):
    objective: str
    episodes: int
    cost: float
    best_rule: str
    rules: dict[str, Saving]

    def as_dict(self) -> dict[str, Any]:
        return self._asdict() | {"rules": {name: saving._asdict() for name, saving in self.rules.items()}}


def against_rules(shops: RandomShops, policy: Policy, episodes: int = 256) -> Standing:
    """Play the policy and all ten rules on fresh scenarios that training and validation never use."""
    env = ShopEnv(shops)
    scenarios = jax.jit(jax.vmap(env.sample))(episode_keys(EVALUATION_ROOT, range(episodes)))
    own = costs(env, policy, scenarios)

    def saving(theirs: Float[Array, " episodes"]) -> Saving:
        mean, interval = float((theirs - own).mean()), None
        if episodes > 1:
            half = float(student.ppf((1 + CONFIDENCE) / 2, episodes - 1) * (theirs - own).std(ddof=1) / episodes**0.5)
            interval = mean - half, mean + half
        return Saving(float(theirs.mean()), mean, interval)

    rules = {name: saving(theirs) for name, theirs in _of_rules(env, scenarios).items()}
    return Standing(shops.objective, episodes, float(own.mean()), min(rules, key=lambda name: rules[name].cost), rules)


def _at_random(obs: Tree, key: Key) -> Array:
    return obs["job"][jax.random.categorical(key, jax.numpy.where(obs["job"] >= 0, 0.0, -np.inf))]


def _observation(state: Tree, obs: Tree, action: Tree, step: Tree) -> Tree:
    return obs


class ShopDomain:
    """Trains for the objective of these shops."""

    def __init__(self, shops: RandomShops, config: ShopConfig) -> None:
        self.shops, self.config = shops, config
        self._plain = ShopEnv(MixedShops(shops, config.intensities) if config.intensities else shops)
        self.env = self._plain.with_parts(
            **ShopPolicy.parts | {"observation": Outlook(self._plain.kernel, config.slots)}
        )
        self.identity: dict[str, Any] = {"env": shops.name, "generator": shops.settings.model_dump(mode="json")}
        self.method = PPO(self.env, config, Categorical(config.entropy))
        if (slots := self.method.steps_per_update * config.seeds * min(config.slots, shops.sizes.jobs)) > MOST_SLOTS:
            raise InputError(
                f"an update would hold {slots:,} slots, past the limit of {MOST_SLOTS:,}: lower scenarios, copies or"
                " seeds, or train on smaller shops, as the policy plays any size"
            )
        self._best_rule: float | None = None

    def first_policy(self, scenarios: Scenario, key: Key) -> ShopPolicy:
        explored = rollout(self.env, _at_random, scenarios, jax.random.fold_in(key, 0), _observation)
        seen = {name: np.asarray(rows)[np.asarray(explored.played)] for name, rows in explored.kept.items()}
        return ShopPolicy.create(key, seen, self.config.hidden, self.shops.objective)

    def measure(self, policy: ShopPolicy, scenarios: Scenario) -> dict[str, float]:
        if self._best_rule is None:
            self._best_rule = min(float(each.mean()) for each in _of_rules(self._plain, scenarios).values())
        return {self.shops.objective: float(costs(self._plain, policy, scenarios).mean()), "best_rule": self._best_rule}

    def save(self, folder: PathLike, policy: ShopPolicy, steps: int) -> None:
        header = Header(objective=self.shops.objective, training=self.config, steps=steps, **self.identity)  # type: ignore[arg-type]
        save_shop_policy(folder, header, policy)
