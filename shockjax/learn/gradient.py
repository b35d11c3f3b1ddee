"""Training by the gradient of an episode's cost, taken through the simulator.

Three things make that gradient useful. It does not pass through the policy's inputs, where it would grow from week
to week. The grids' priority is softened, less and less, so that it shows what more fuel would do for the fabs. And
it goes on flowing to an action that is at its limit.
"""

from dataclasses import replace
from typing import Annotated, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from pydantic import Field

from shockjax.core.devices import mean_across, mesh_for
from shockjax.core.rollout import play
from shockjax.core.types import Array, Float, Key, Tree
from shockjax.learn.graph_policy import GraphPolicy
from shockjax.learn.loop import Count, Share
from shockjax.learn.tails import TailConfig, tail_weights
from shockjax.portable.messages import squeezed
from shockjax.supply.env import SupplyEnv
from shockjax.supply.softening import Softened

FIRM = 2.5  # a leaning beyond this is all but at its action's limit, and is pulled back
WARM_UP = 20  # updates
OUTLIER = 1.5  # a gradient is cut to so many times the usual length


class GradientConfig(TailConfig):
    steps: Count = 1_000_000
    scenarios: Annotated[int, Field(ge=1, le=2**16)] = 8
    checkpoints: Count = 20
    width: Annotated[int, Field(ge=1, le=1024)] = 32  # of a new policy's layers
    rounds: Annotated[int, Field(ge=1, le=16)] = 2  # in which its stocks hear their neighbours
    learning_rate: Share = 4e-3  # falls to zero in the second half
    first_softness: Share = 0.06
    last_softness: Share = 0.015
    restraint: Annotated[float, Field(ge=0)] = 0.003  # the price of leanings beyond `FIRM`


class Learner(NamedTuple):
    policy: GraphPolicy
    optimiser: optax.ScaleByAdamState
    usual_length: Float[Array, ""]  # of a gradient


def _passing_clip(action: Array) -> Array:
    """Clipped to [0, 1], with the derivative that it had before."""
    held = jax.lax.stop_gradient(action)
    return jnp.clip(held, 0, 1) + (action - held)


class Gradient:
    """`env` has the policy's parts and a reward of about unit size."""

    def __init__(self, env: SupplyEnv, config: GradientConfig) -> None:
        self.env, self.config, self.mesh = env, config, mesh_for(config.scenarios)
        self.steps_per_update = config.scenarios * env.horizon
        self.updates = -(-config.steps // self.steps_per_update)
        self.adam = optax.scale_by_adam(b2=0.99)

    def start(self, policy: GraphPolicy, key: Key) -> Learner:
        return Learner(policy, self.adam.init(policy.weights), np.zeros((), np.float32))

    def _loss(self, weights: Tree, policy: GraphPolicy, progress: Array, scenarios: Tree) -> tuple[Array, Array]:
        """Of these episodes, with their mean return."""
        env, config = self.env, self.config
        softened = env.with_parts(
            action=lambda scenario, world, leanings: env.action(
                scenario, world, _passing_clip(squeezed(jnp, leanings))
            ),
            observation=lambda scenario, world: env.observation(scenario, jax.lax.stop_gradient(world)),
            rules=Softened(softness=config.first_softness * (config.last_softness / config.first_softness) ** progress),
        )
        lean = replace(policy, weights=weights).leanings
        played = jax.vmap(lambda one: play(softened, lean, one, keep=lambda state, obs, action, step: action))(
            scenarios
        )
        astray = (jax.nn.relu(abs(played.kept) - FIRM) ** 2).mean()
        returns = played.reward.sum(axis=1)
        gain = (tail_weights(config, returns, self.mesh)[:, None] * played.reward).mean()
        return config.restraint * astray - gain, returns.mean()

    def _slope(self, shared: tuple[GraphPolicy, Array], scenarios: Tree) -> tuple[Tree, Array]:
        return jax.grad(self._loss, has_aux=True)(shared[0].weights, *shared, scenarios)

    def update(self, learner: Learner, scenarios: Tree, key: Key) -> tuple[Learner, Float[Array, ""]]:
        policy, done = learner.policy, learner.optimiser.count.astype(np.float32)
        progress = done / self.updates
        slope, mean_return = mean_across(self.mesh, self._slope)((policy, progress), scenarios)

        length = optax.tree.norm(slope) + 1e-12
        usual = jnp.where(done > 0, learner.usual_length, length)
        slope = optax.tree.scale(1 / jnp.maximum(length, OUTLIER * usual), slope)
        change, optimiser = self.adam.update(slope, learner.optimiser)
        rate = self.config.learning_rate * jnp.minimum(jnp.minimum((done + 1) / WARM_UP, 1), 2 * (1 - progress))
        policy = replace(policy, weights=optax.tree.add_scale(policy.weights, -rate, change))
        return Learner(policy, optimiser, 0.95 * usual + 0.05 * jnp.minimum(length, 2 * usual)), mean_return
