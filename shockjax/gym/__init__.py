"""Gymnasium environments for supply networks, as shockbench-flow has them, and for shops. Importing registers them."""

from importlib.util import find_spec

import gymnasium

from shockjax.gym import wrappers
from shockjax.gym.env import ShockJaxEnv
from shockjax.gym.play import agent_config_from_reset, play_episode
from shockjax.gym.shop import ShopGymEnv, ShopVectorEnv
from shockjax.gym.vector import ShockJaxVectorEnv
from shockjax.registry import shop_names
from shockjax.supply.definition import built_in_names


def _register(space: str, name: str, single: type, vector: type, **options: str) -> str:
    entry, vector_entry = (f"{kind.__module__}:{kind.__name__}" for kind in (single, vector))
    id_ = f"{space}/{name.rpartition('/')[2].title()}-v0"
    gymnasium.register(id_, entry, vector_entry_point=vector_entry, kwargs=options)
    return id_


ENV_IDS = [
    *(
        _register(space, name, ShockJaxEnv, ShockJaxVectorEnv, task=name)
        for space in ["ShockJax", *([] if find_spec("shockbench_flow_gym") else ["ShockBench"])]
        for name in built_in_names()
    ),
    _register("ShockJax", "shop", ShopGymEnv, ShopVectorEnv),
    *(_register("ShockJax", name, ShopGymEnv, ShopVectorEnv, instance=name) for name in shop_names()),
]
make, make_vec, make_env = gymnasium.make, gymnasium.make_vec, ShockJaxEnv

__all__ = [
    "ENV_IDS",
    "ShockJaxEnv",
    "ShockJaxVectorEnv",
    "ShopGymEnv",
    "ShopVectorEnv",
    "agent_config_from_reset",
    "make",
    "make_env",
    "make_vec",
    "play_episode",
    "wrappers",
]
