"""PPO, with the rollout and the update compiled as one function.

Most of an episode's cost is the scenario's doing. So each scenario is played by several copies of the policy, and
rewards and values count only as they differ from the other copies' in the same week.
"""

from typing import Annotated, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from pydantic import Field

from shockjax.core.env import Env
from shockjax.core.rollout import play
from shockjax.core.types import Array, Float, Key, Tree
from shockjax.learn.loop import Count, Share, TrainingConfig
from shockjax.learn.policy import NeuralPolicy, Perceptron


class PPOConfig(TrainingConfig):
    copies: Annotated[int, Field(ge=2)] = 8
    hidden: tuple[Count, ...] = (128, 128)
    epochs: Count = 2
    minibatches: Count = 8
    learning_rate: Share = 1e-3  # falls to zero
    noise: Share = 0.3  # the first deviation of an action; it is learned
    discount: Share = 1.0
    trace: Share = 0.9  # the lambda of generalised advantage estimation
    clip: Share = 0.2


class Learner(NamedTuple):
    policy: NeuralPolicy
    critic: Tree
    log_noise: Float[Array, " slots"]
    optimiser: Tree


class Experience(NamedTuple):
    features: Float[Array, "*moments copies features"]
    action: Float[Array, "*moments copies slots"]
    log_density: Float[Array, "*moments copies"]
    advantage: Float[Array, "*moments copies"]
    target: Float[Array, "*moments copies"]


def _relative(values: Float[Array, "... copies"]) -> Float[Array, "... copies"]:
    return values - values.mean(axis=-1, keepdims=True)


def _log_density(action: Array, mean: Array, log_noise: Array) -> Float[Array, " *batch"]:
    return (-0.5 * ((action - mean) * jnp.exp(-log_noise)) ** 2 - log_noise).sum(axis=-1)


def advantages(
    reward: Float[Array, "steps ..."], value: Float[Array, "steps ..."], discount: float, trace: float
) -> Array:
    """Generalised advantage estimates for whole episodes, after whose last step nothing follows."""
    surprise = reward + discount * jnp.concatenate([value[1:], jnp.zeros_like(value[:1])]) - value
    return jax.lax.scan(
        lambda later, now: (now + discount * trace * later,) * 2, 0 * surprise[0], surprise, reverse=True
    )[1]


class PPO:
    def __init__(self, env: Env, config: PPOConfig) -> None:
        self.env, self.config = env, config
        self.steps_per_update = config.scenarios * config.copies * env.horizon
        self.updates = -(-config.steps // self.steps_per_update)
        self.minibatches = min(config.minibatches, config.scenarios * env.horizon)
        rate = optax.linear_schedule(config.learning_rate, 0, self.updates * config.epochs * self.minibatches)
        self.optimiser = optax.chain(optax.clip_by_global_norm(1.0), optax.adam(rate))
        self.critic = Perceptron(config.hidden, 1)
        self.update = jax.jit(self._update)

    def start(self, policy: NeuralPolicy, key: Key) -> Learner:
        critic = jax.jit(self.critic.init)(key, policy.centre)
        log_noise = jnp.full(policy.actor.outputs, np.log(self.config.noise), np.float32)
        return Learner(policy, critic, log_noise, self.optimiser.init((policy.weights, critic, log_noise)))

    def _value(self, critic: Tree, features: Float[Array, "... copies features"]) -> Float[Array, "... copies"]:
        return _relative(self.critic.apply(critic, features)[..., 0])  # type: ignore[call-overload]

    def _experience(self, learner: Learner, scenarios: Tree, key: Key) -> tuple[Experience, Float[Array, ""]]:
        policy, config = learner.policy, self.config

        def explore(obs: Tree, key: Key) -> Array:
            noise = jax.random.normal(key, (learner.log_noise.size + -learner.log_noise.size % 32,), np.float32)
            return policy.mean(policy.features(obs)) + jnp.exp(learner.log_noise) * noise[: learner.log_noise.size]

        def episode(scenario: Tree, key: Key) -> tuple[Array, Array, Array]:
            played = play(
                self.env, explore, scenario, key, lambda state, obs, action, step: (policy.features(obs), action)
            )
            return played.reward, *played.kept

        keys = jax.random.split(key, config.scenarios * config.copies).reshape(config.scenarios, config.copies)
        reward, features, action = jax.vmap(jax.vmap(episode, (None, 0), 1), (0, 0), 1)(scenarios, keys)
        gain, value = _relative(reward), self._value(learner.critic, features)
        advantage = advantages(gain / (gain.sum(axis=0).std() + 1e-12), value, config.discount, config.trace)
        density = _log_density(action, policy.mean(features), learner.log_noise)
        experience = Experience(features, action, density, advantage / (advantage.std() + 1e-12), advantage + value)
        return jax.tree.map(lambda rows: rows.reshape(-1, *rows.shape[2:]), experience), reward.sum(axis=0).mean()

    def _loss(self, trained: tuple[Tree, Tree, Array], policy: NeuralPolicy, batch: Experience) -> Float[Array, ""]:
        weights, critic, log_noise = trained
        mean = policy.replace(weights=weights).mean(batch.features)  # type: ignore[attr-defined]
        ratio = jnp.exp(jnp.minimum(_log_density(batch.action, mean, log_noise) - batch.log_density, 5))
        clipped = jnp.clip(ratio, 1 - self.config.clip, 1 + self.config.clip)
        gain = jnp.minimum(ratio * batch.advantage, clipped * batch.advantage).mean()
        # Far outside [0, 1] every action is clipped alike, and nothing would ever bring the mean back.
        astray = (jax.nn.relu(abs(mean - 0.5) - 0.75) ** 2).sum(axis=-1).mean()
        return -gain + ((self._value(critic, batch.features) - batch.target) ** 2).mean() + 0.01 * astray

    def _update(self, learner: Learner, scenarios: Tree, key: Key) -> tuple[Learner, Float[Array, ""]]:
        """Play the scenarios and learn from them. Also returns the mean return of those episodes."""
        play_key, *orders = jax.random.split(key, 1 + self.config.epochs)
        experience, mean_return = self._experience(learner, scenarios, play_key)

        def learn(learner: Learner, moments: Array) -> tuple[Learner, None]:
            trained = (learner.policy.weights, learner.critic, learner.log_noise)
            slope = jax.grad(self._loss)(trained, learner.policy, jax.tree.map(lambda rows: rows[moments], experience))
            change, optimiser = self.optimiser.update(slope, learner.optimiser)
            weights, critic, log_noise = optax.apply_updates(trained, change)
            return Learner(learner.policy.replace(weights=weights), critic, log_noise, optimiser), None  # type: ignore[attr-defined]

        moments = len(experience.action)
        shuffled = [jax.random.permutation(order, moments)[: moments - moments % self.minibatches] for order in orders]
        batches = jnp.stack(shuffled).reshape(len(orders) * self.minibatches, -1)
        return jax.lax.scan(learn, learner, batches)[0], mean_return
