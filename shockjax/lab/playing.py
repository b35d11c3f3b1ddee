"""The lab's way in: any environment, and any agent."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from shockjax.core.env import Env
from shockjax.core.errors import InputError
from shockjax.core.types import Tree
from shockjax.lab.domain import Domain, Played, Player
from shockjax.lab.shop_domain import ShopDomain
from shockjax.lab.supply_domain import SupplyDomain
from shockjax.registry import make
from shockjax.shop.env import ShopEnv
from shockjax.supply.env import SupplyEnv


@lru_cache(maxsize=8)
def _domain(env: Env) -> Domain:
    if isinstance(env, SupplyEnv):
        return SupplyDomain(env)
    if isinstance(env, ShopEnv):
        return ShopDomain(env)
    raise InputError(f"the lab plays supply networks and job shops, not a {type(env).__name__}")


def domain_of(env: Any) -> Domain:
    """From an environment, or whatever `make` takes. Calls that share an environment share its compiled code."""
    return env if isinstance(env, Domain) else _domain(env if isinstance(env, Env) else make(env))


@contextmanager
def open_player(env: Any, agent: Any = None, regime: str | None = None) -> Iterator[Player]:
    """Whatever `shockjax score` or `shockjax schedule` plays, and by default the baseline rule.

    A player that is open already stands for itself.
    """
    if isinstance(agent, Player):
        yield agent
        return
    domain = domain_of(env)
    with domain.open(domain.baseline if agent is None else agent, regime) as player:
        yield player


def play(env: Any, agent: Any, scenarios: Tree, regime: str | None = None) -> Played:
    """Play a batch of scenarios. For many calls, `open_player` loads and compiles an agent only once."""
    with open_player(env, agent, regime) as player:
        return player.play(scenarios)
