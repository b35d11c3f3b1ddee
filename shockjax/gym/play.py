"""An `Agent` in a Gymnasium environment."""

from collections.abc import Callable, Mapping
from typing import Any


def agent_config_from_reset(env: Any, obs: Any, info: Mapping[str, Any]) -> dict[str, Any]:
    """What `Agent(config)` gets for the episode that `obs, info = env.reset()` began."""
    return env.unwrapped.game.config(info["policy_seed"])


def play_episode(
    env: Any, agent_class: Callable[[dict[str, Any]], Any], episode: int | None = None, *, seed: int | None = None
) -> float:
    """The cost of one episode in dollars. Unlike in a score, an error in the agent is raised."""
    obs, info = env.reset(seed=seed, options=None if episode is None else {"episode": episode})
    agent, reward_cents = agent_class(agent_config_from_reset(env, obs, info)), 0
    while True:
        obs, _, terminated, truncated, info = env.step(agent.act(obs))
        reward_cents += info["reward_cents"]
        if terminated or truncated:
            return -reward_cents / 100
