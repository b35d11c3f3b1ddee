"""PPO, with the rollout and the update compiled as one function.

Most of an episode's cost is the scenario's doing. So each scenario is played by several copies of the policy, and
rewards and values count only as they differ from the other copies' in the same step.

Devices share first the scenarios and then each minibatch, so their number changes only the rounding.
"""

from functools import partial
from typing import Annotated, Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
import optax
from pydantic import Field

from shockjax.core.devices import across, mean_across, mesh_for, whole
from shockjax.core.env import Env
from shockjax.core.rollout import play
from shockjax.core.types import Array, Bool, Float, Int, Key, Tree
from shockjax.learn.loop import Count, Share
from shockjax.learn.policy import NeuralPolicy, Perceptron
from shockjax.learn.tails import TailConfig, tail_weights

Width = Annotated[int, Field(ge=1, le=4096)]


class CommonConfig(TailConfig):
    """What PPO reads, whatever the distribution of actions."""

    copies: Annotated[int, Field(ge=2, le=2**16)] = 8
    hidden: Annotated[tuple[Width, ...], Field(max_length=16)] = (128, 128)
    epochs: Count = 2
    minibatches: Count = 8
    learning_rate: Share = 1e-3  # falls to zero
    discount: Share = 1.0
    trace: Share = 0.9  # the lambda of generalised advantage estimation
    clip: Share = 0.2


class PPOConfig(CommonConfig):
    noise: Share = 0.3  # the first deviation of an action; it is learned


class Distribution(Protocol):
    """How a kind of policy explores. The policy has `weights` to learn, `replace`, and `features(obs)`."""

    def first_noise(self, policy: Any) -> Tree:
        """Parameters that are learned beside the weights."""

    def draw(self, policy: Any, log_noise: Tree, obs: Tree, key: Key) -> Array: ...

    def assess(self, policy: Any, log_noise: Tree, features: Tree, action: Array) -> tuple[Array, Float[Array, ""]]:
        """The log density of each action, and a penalty for the loss. After an episode's end, all inputs are zero."""

    def summary(self, features: Tree) -> Float[Array, "... copies entries"]:
        """What the critic sees."""


class Gaussian:
    """Around the policy's shares, with one learned deviation for each."""

    def __init__(self, noise: float) -> None:
        self.noise = noise

    def first_noise(self, policy: NeuralPolicy) -> Float[Array, " slots"]:
        return jnp.full(policy.actor.outputs, np.log(self.noise), np.float32)

    def draw(self, policy: NeuralPolicy, log_noise: Array, obs: Tree, key: Key) -> Float[Array, " slots"]:
        noise = jax.random.normal(key, (log_noise.size + -log_noise.size % 32,), np.float32)
        return policy.mean(policy.features(obs)) + jnp.exp(log_noise) * noise[: log_noise.size]

    def assess(self, policy: NeuralPolicy, log_noise: Array, features: Array, action: Array) -> tuple[Array, Array]:
        mean = policy.mean(features)
        density = (-0.5 * ((action - mean) * jnp.exp(-log_noise)) ** 2 - log_noise).sum(axis=-1)
        # Far outside [0, 1] every action is clipped alike, and nothing would ever bring the mean back.
        return density, 0.01 * (jax.nn.relu(abs(mean - 0.5) - 0.75) ** 2).sum(axis=-1).mean()

    def summary(self, features: Array) -> Array:
        return features


class Learner(NamedTuple):
    policy: Any
    critic: Tree
    log_noise: Tree
    optimiser: Tree


class Experience(NamedTuple):
    """Each field's first axes are moments and copies."""

    features: Tree
    action: Array
    played: Bool[Array, "*moments copies"]
    log_density: Float[Array, "*moments copies"]
    advantage: Float[Array, "*moments copies"]
    target: Float[Array, "*moments copies"]


def _relative(values: Float[Array, "... copies"]) -> Float[Array, "... copies"]:
    return values - values.mean(axis=-1, keepdims=True)


def _swapped(tree: Tree) -> Tree:
    return jax.tree.map(lambda rows: rows.swapaxes(0, 1), tree)


def advantages(
    reward: Float[Array, "steps ..."], value: Float[Array, "steps ..."], discount: float, trace: float
) -> Array:
    """Generalised advantage estimates for whole episodes, after whose last step nothing follows."""
    surprise = reward + discount * jnp.concatenate([value[1:], jnp.zeros_like(value[:1])]) - value
    return jax.lax.scan(
        lambda later, now: (now + discount * trace * later,) * 2, 0 * surprise[0], surprise, reverse=True
    )[1]


class PPO:
    """An episode counts as `env.horizon` steps, even if it ends sooner. `PPOConfig` needs no `distribution`."""

    def __init__(self, env: Env, config: Any, distribution: Distribution | None = None) -> None:
        self.env, self.config, self.distribution = env, config, distribution or Gaussian(config.noise)
        self.steps_per_update = config.scenarios * config.copies * env.horizon
        self.updates = -(-config.steps // self.steps_per_update)
        self.minibatches = min(config.minibatches, config.scenarios * env.horizon)
        rate = optax.linear_schedule(config.learning_rate, 0, self.updates * config.epochs * self.minibatches)
        self.optimiser = optax.chain(optax.clip_by_global_norm(1.0), optax.adam(rate))
        self.critic, self.mesh = Perceptron(config.hidden, 1), mesh_for(config.scenarios)
        self.update = jax.jit(self._update)

    def start(self, policy: Any, key: Key) -> Learner:
        def first_critic(key: Key) -> Tree:
            obs = jax.vmap(self.env.observation_space.sample)(key[None])
            return self.critic.init(key, self.distribution.summary(policy.features(obs)))

        critic, log_noise = jax.jit(first_critic)(key), self.distribution.first_noise(policy)
        return Learner(policy, critic, log_noise, self.optimiser.init((policy.weights, critic, log_noise)))

    def _value(self, critic: Tree, features: Tree, played: Bool[Array, "... copies"]) -> Float[Array, "... copies"]:
        value: Array = self.critic.apply(critic, self.distribution.summary(features))[..., 0]  # type: ignore[call-overload]
        return _relative(jnp.where(played, value, 0) if self.env.ends_early else value)

    def _episodes(self, learner: Learner, batch: tuple[Tree, Key]) -> tuple[Tree, ...]:
        """What the copies did in these scenarios, with the axes scenarios, steps and copies."""
        policy = learner.policy
        explore = partial(self.distribution.draw, policy, learner.log_noise)

        def episode(scenario: Tree, key: Key) -> tuple[Array, Array, Tree, Array]:
            result = play(
                self.env, explore, scenario, key, lambda state, obs, action, step: (policy.features(obs), action)
            )
            return result.reward, result.played, *result.kept

        reward, played, features, action = jax.vmap(jax.vmap(episode, (None, 0), 1), (0, 0), 1)(*batch)
        density, _ = self.distribution.assess(policy, learner.log_noise, features, action)
        return _swapped((reward, played, features, action, density, self._value(learner.critic, features, played)))

    def _experience(self, learner: Learner, scenarios: Tree, key: Key) -> tuple[Experience, Float[Array, ""]]:
        config = self.config
        keys = jax.random.split(key, config.scenarios * config.copies).reshape(config.scenarios, config.copies)
        episodes = across(self.mesh, self._episodes)(learner, (scenarios, keys))
        episodes = jax.lax.with_sharding_constraint(episodes, whole(self.mesh))
        reward, played, features, action, density, value = _swapped(episodes)
        gain = _relative(reward)
        advantage = advantages(gain / (gain.sum(axis=0).std() + 1e-12), value, config.discount, config.trace)
        weighted = advantage * tail_weights(config, reward.sum(axis=0).mean(axis=-1))[:, None]
        scaled = weighted / (weighted.std() + 1e-12)
        experience = Experience(features, action, played, density, scaled, advantage + value)
        return jax.tree.map(lambda rows: rows.reshape(-1, *rows.shape[2:]), experience), reward.sum(axis=0).mean()

    def _loss(self, trained: tuple[Tree, Tree, Tree], policy: Any, batch: Experience) -> Float[Array, ""]:
        weights, critic, log_noise = trained
        policy = policy.replace(weights=weights)
        density, penalty = self.distribution.assess(policy, log_noise, batch.features, batch.action)
        ratio = jnp.exp(jnp.minimum(density - batch.log_density, 5))
        clipped = jnp.clip(ratio, 1 - self.config.clip, 1 + self.config.clip)
        gain = jnp.minimum(ratio * batch.advantage, clipped * batch.advantage).mean()
        return -gain + ((self._value(critic, batch.features, batch.played) - batch.target) ** 2).mean() + penalty

    def _slope(self, shared: tuple[Tree, Any, Experience], moments: Int[Array, " moments"]) -> Tree:
        trained, policy, experience = shared
        return jax.grad(self._loss)(trained, policy, jax.tree.map(lambda rows: rows[moments], experience))

    def _update(self, learner: Learner, scenarios: Tree, key: Key) -> tuple[Learner, Float[Array, ""]]:
        """Play the scenarios and learn from them. Also returns the mean return of those episodes."""
        play_key, *orders = jax.random.split(key, 1 + self.config.epochs)
        experience, mean_return = self._experience(learner, scenarios, play_key)

        def learn(learner: Learner, moments: Array) -> tuple[Learner, None]:
            trained = (learner.policy.weights, learner.critic, learner.log_noise)
            slope_of = self._slope if len(moments) % self.mesh.size else mean_across(self.mesh, self._slope)
            slope = slope_of((trained, learner.policy, experience), moments)
            change, optimiser = self.optimiser.update(slope, learner.optimiser)
            weights, critic, log_noise = optax.apply_updates(trained, change)
            return Learner(learner.policy.replace(weights=weights), critic, log_noise, optimiser), None

        moments = len(experience.action)
        shuffled = [jax.random.permutation(order, moments)[: moments - moments % self.minibatches] for order in orders]
        batches = jnp.stack(shuffled).reshape(len(orders) * self.minibatches, -1)
        return jax.lax.scan(learn, learner, batches)[0], mean_return
