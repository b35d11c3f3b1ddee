"""Changing scenarios, in either domain."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, Protocol

import numpy as np

from shockjax.core.env import Env
from shockjax.core.errors import InputError
from shockjax.core.files import PathLike
from shockjax.core.trees import stack, tree_map
from shockjax.core.types import Tree
from shockjax.lab.disruptions import Disruption
from shockjax.lab.domain import as_batch
from shockjax.lab.places import Place
from shockjax.lab.shop_edits import ShopEditor
from shockjax.lab.supply_edits import SupplyEditor
from shockjax.shop.env import ShopEnv
from shockjax.supply.env import SupplyEnv


class Editor(Protocol):
    """All scenarios are in NumPy, and `scenarios` is a batch."""

    first_moment: float

    def calm(self) -> Tree:
        """One scenario without events."""

    def load(self, path: PathLike) -> Tree:
        """A saved scenario, even one with more events than the environment has room for."""

    def assets(self, name: str | None = None) -> list[Place]:
        """All that can be lost, or what has this name."""

    def last_moment(self, scenarios: Tree) -> float:
        """The last start that is worth a try."""

    def resolved(self, given: Disruption) -> list[Disruption]:
        """One for each target, with exact names, a start and a duration. The methods below take only such."""

    def with_room(self, scenarios: Tree, disruptions: Sequence[Disruption]) -> tuple[Any, Tree]:
        """An environment and the same scenarios, with buffers that can take disruptions like these."""

    def added(self, scenario: Tree, disruptions: Sequence[Disruption]) -> Tree:
        """The scenario with these disruptions, for which `with_room` has made room."""

    def events(self, scenario: Tree) -> list[dict[str, Any]]:
        """The rows of its event table, with names."""

    def removed(self, scenario: Tree, row: int) -> Tree:
        """The scenario without one of those rows."""


@lru_cache(maxsize=16)
def editor_of(env: Env) -> Editor:
    if isinstance(env, SupplyEnv):
        return SupplyEditor(env)
    if isinstance(env, ShopEnv):
        return ShopEditor(env)
    raise InputError(f"this needs an environment that shockjax.make built, not {env!r:.80}")


def calm(env: Env) -> Tree:
    """A scenario without events: a network with its mean demand, or the jobs of a shop's `sample(0)`."""
    return editor_of(env).calm()


def host_batch(env: Env, scenarios: Tree = None) -> Tree:
    """A scenario, a list or a batch as a batch in NumPy, at the environment's precision. None is the calm one."""
    if isinstance(scenarios, list) and scenarios:
        scenarios = stack(scenarios)
    scenarios = calm(env) if scenarios is None else scenarios
    if env.arithmetic.is_traced(scenarios):
        raise InputError("a what-if may have to enlarge buffers, so apply it outside jit and vmap: it takes a batch")
    env.check(batch := as_batch(env, scenarios))
    return tree_map(lambda leaf: np.asarray(leaf, env.arithmetic.dtype if leaf.dtype.kind == "f" else None), batch)
