"""Gymnasium environments with shockbench-flow's observation and action. Importing this registers them."""

from importlib.util import find_spec

import gymnasium

from shockjax.gym import wrappers
from shockjax.gym.env import ShockJaxEnv
from shockjax.gym.play import agent_config_from_reset, play_episode
from shockjax.gym.vector import ShockJaxVectorEnv
from shockjax.supply.definition import built_in_names


def _register() -> list[str]:
    ids = []
    for space in ["ShockJax", *([] if find_spec("shockbench_flow_gym") else ["ShockBench"])]:
        for name in built_in_names():
            ids.append(f"{space}/{name.removeprefix('supply/').title()}-v0")
            gymnasium.register(
                ids[-1],
                "shockjax.gym.env:ShockJaxEnv",
                vector_entry_point="shockjax.gym.vector:ShockJaxVectorEnv",
                kwargs={"task": name},
            )
    return ids


ENV_IDS = _register()
make, make_vec, make_env = gymnasium.make, gymnasium.make_vec, ShockJaxEnv

__all__ = [
    "ENV_IDS",
    "ShockJaxEnv",
    "ShockJaxVectorEnv",
    "agent_config_from_reset",
    "make",
    "make_env",
    "make_vec",
    "play_episode",
    "wrappers",
]
