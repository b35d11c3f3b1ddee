"""Evolution strategies. They need only returns, so they refine any policy under the true rules.

Two policies that differ from the learner's by opposite noise play the same scenario, so the difference of their
returns is the noise's doing and not the scenario's.
"""

from typing import Annotated, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax.flatten_util import ravel_pytree
from pydantic import Field

from shockjax.core.devices import mean_across, mesh_for
from shockjax.core.env import Env
from shockjax.core.rollout import play
from shockjax.core.types import Array, Float, Key, Tree
from shockjax.learn.loop import Count, Share
from shockjax.learn.tails import TailConfig, tail_weights


class EvolutionConfig(TailConfig):
    steps: Count = 2_000_000
    scenarios: Annotated[int, Field(ge=1, le=2**16)] = 32  # one for each pair
    checkpoints: Count = 20
    noise: Share = 0.02  # the deviation of a weight
    learning_rate: Share = 1e-3  # falls to zero


class Learner(NamedTuple):
    policy: Tree
    optimiser: Tree


class Evolution:
    """For a policy that is a Flax dataclass with `weights`. `env` has the policy's parts."""

    def __init__(self, env: Env, config: EvolutionConfig) -> None:
        self.env, self.config, self.mesh = env, config, mesh_for(config.scenarios)
        self.steps_per_update = 2 * config.scenarios * env.horizon
        self.updates = -(-config.steps // self.steps_per_update)
        rate = optax.linear_schedule(config.learning_rate, 0, self.updates)
        self.optimiser = optax.adam(rate, eps=1e-12)

    def start(self, policy: Tree, key: Key) -> Learner:
        return Learner(policy, self.optimiser.init(policy.weights))

    def _slope(self, policy: Tree, batch: Tree) -> tuple[Tree, Array]:
        """An estimate of the way downhill for the return, and the mean return."""
        (scenarios, words), (weights, unflatten) = batch, ravel_pytree(policy.weights)
        noise = jax.vmap(lambda key: jax.random.normal(key, weights.shape, weights.dtype))(
            jax.random.wrap_key_data(words)
        )

        def episode(shift: Array, scenario: Tree) -> Array:
            shifted = policy.replace(weights=unflatten(weights + self.config.noise * shift))
            return play(self.env, shifted, scenario).reward.sum()

        ahead, behind = jax.lax.map(lambda shifts: jax.vmap(episode)(shifts, scenarios), jnp.stack([noise, -noise]))
        lead = jnp.sign(ahead - behind) * jnp.sqrt(abs(ahead - behind))  # so that no single episode decides
        lead = lead * tail_weights(self.config, ahead + behind, self.mesh)
        return unflatten(-lead @ noise / len(noise)), (ahead + behind).mean() / 2

    def update(self, learner: Learner, scenarios: Tree, key: Key) -> tuple[Learner, Float[Array, ""]]:
        policy, words = learner.policy, jax.random.key_data(jax.random.split(key, self.config.scenarios))
        slope, mean_return = mean_across(self.mesh, self._slope)(policy, (scenarios, words))
        change, optimiser = self.optimiser.update(slope, learner.optimiser)
        return Learner(policy.replace(weights=optax.apply_updates(policy.weights, change)), optimiser), mean_return
