"""A supply network in the lab."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from shockjax.contract.game import shared_game
from shockjax.core.errors import InputError
from shockjax.core.rollout import Policy, rollout
from shockjax.core.roots import EVALUATION_ROOT
from shockjax.core.trees import stack, take, tree_map
from shockjax.core.types import Array, Tree
from shockjax.kit import playing
from shockjax.kit.contestants import AGENTS_REGIME, AgentContestant, open_contestant, policy_seed
from shockjax.lab.domain import Domain, Items, Played, Player, Variant, filled
from shockjax.lab.supply_weeks import COMPONENTS, Ledger, Weeks
from shockjax.scoring.contestants import PolicyContestant, name_of
from shockjax.scoring.episode_sets import bytes_of
from shockjax.scoring.references import BASELINES, baseline
from shockjax.shop.dispatching import Rule
from shockjax.supply.env import SupplyEnv
from shockjax.supply.events import EVENT_TYPES
from shockjax.supply.information.regimes import DEFAULT_REGIME, REGIMES, regime_named
from shockjax.supply.scenario import Scenario, alike
from shockjax.supply.scenario_files import PRECISE, calm_scenario
from shockjax.supply.shipping import Orders

INTENSITIES = (0.62, 0.79, 0.95, 0.97)  # the benchmark's
BATCH_BYTES, LARGEST_BATCH = 48 << 20, 128  # of scenarios in float64
AGENT_BATCH = 8


def _played(info: dict[str, Array], fallbacks: Array) -> Played:
    costs, salvage = (np.asarray(info[name], np.float64)[: len(fallbacks)] for name in ("costs", "salvage"))
    return Played(np.concatenate([costs, 0 - salvage[..., None]], axis=-1), costs.sum(axis=-1), fallbacks)


def _without_tables(scenarios: Scenario) -> Scenario:
    """The built-in parts read no table of events or threads, so they need not compile again for another size."""
    nothing: Any = None
    return scenarios._replace(events=nothing, information=scenarios.information._replace(threads=nothing))


class SupplyDomain(Domain):
    env: SupplyEnv
    baseline, unit, time_unit, period = "naive", "dollars", "weeks", 1.0
    rivals = ("naive", "clairvoyant")
    components, event_types, regimes = COMPONENTS, EVENT_TYPES, tuple(REGIMES)

    def __init__(self, env: SupplyEnv) -> None:
        self.env, self.name, self.periods = env, env.task.name, env.network.weeks
        self.intensity = env.task.intensity
        self.intensities = tuple(sorted({self.intensity, *INTENSITIES}))
        self.default_intensities = self.intensities[self.intensities.index(self.intensity) :][:2]
        fitting = max(BATCH_BYTES // bytes_of(calm_scenario(env.task)), 1)
        self.batch = min(1 << (fitting.bit_length() - 1), LARGEST_BATCH)
        self._in_regime = cache(lambda name: env.with_regime(name or env.regime))
        self._rule = cache(baseline)

    @cached_property
    def ledger(self) -> Ledger:
        return Ledger(self.env.network)

    @cached_property
    def _draws(self) -> Any:
        from shockjax.lab.supply_draws import Draws

        return Draws(self.env.task, self.batch)

    def variants(self, numbers: Sequence[int], variants: Sequence[Variant]) -> Iterator[Scenario]:
        for scenarios in self._draws(numbers, variants):
            self.env.check(scenarios)
            yield scenarios

    def _joined(self, batches: Sequence[Scenario]) -> Scenario:
        """At a high intensity, a batch may have outgrown the usual buffers."""
        if len({(one.events.type.shape[1], one.information.threads.type.shape[1]) for one in batches}) == 1:
            return super()._joined(batches)
        batches = tree_map(np.asarray, list(batches))
        return stack(alike([take(batch, place) for batch in batches for place in range(len(batch.overflow))]))

    def itemised(self, scenario: Scenario, trace: Weeks, by_job: bool = False) -> Items:
        if by_job:
            raise InputError("a network has no jobs: its costs are by node")
        weeks, nodes = range(1, self.periods + 1), self.env.network.graph.nodes
        return Items(trace.costs, trace.total, list(weeks), list(nodes), list(COMPONENTS))

    def clairvoyant(self, scenario: Scenario) -> Weeks:
        self.env.check(scenario)
        return self.ledger.clairvoyant(scenario)

    @contextmanager
    def open(self, agent: Any, regime: str | None = None) -> Iterator[Player]:
        """An environment that was made in another regime than the default holds all agents to it."""
        if regime is not None or self.env.regime.name != DEFAULT_REGIME:
            regime = regime_named(self.env.regime if regime is None else regime).name
        name = Path(name_of(agent)).name or name_of(agent)
        if isinstance(agent, str) and agent in BASELINES:
            yield PolicyPlayer(self, name, self._in_regime(regime), lambda env: self._rule(env, agent))
            return
        if isinstance(agent, Rule):
            raise InputError(f"the rule {agent.name} schedules shops, and {self.name} is a supply network")
        if isinstance(agent, str | os.PathLike) and not os.path.exists(agent):
            raise InputError(
                f"{name_of(agent)!r} is neither a run's folder nor an agent, nor one of {', '.join(BASELINES)}"
            )
        with open_contestant(agent, self._in_regime, regime) as contestant:
            if isinstance(contestant, PolicyContestant):
                player = PolicyPlayer(self, name, self._in_regime(contestant.regime), lambda env: contestant.policy)
                player.has_odd_regime = regime is None and player.regime not in (DEFAULT_REGIME, AGENTS_REGIME)
                yield player
            else:
                assert isinstance(contestant, AgentContestant)
                yield AgentPlayer(self, name, contestant)


class PolicyPlayer(Player):
    """A policy plays whole batches, in the environment's own precision."""

    domain: SupplyDomain

    def __init__(self, domain: SupplyDomain, name: str, env: SupplyEnv, policy: Callable[[SupplyEnv], Policy]) -> None:
        self.domain, self.name, self.regime, self.env, self._policy_for = domain, name, env.regime.name, env, policy

    def _play(self, scenarios: Scenario, numbers: Sequence[int]) -> Played:
        env, ar, policy = self.env, self.env.arithmetic, self._policy_for(self.env)
        if all(isinstance(part, str | None) for part in (env.choices | getattr(policy, "parts", {})).values()):
            scenarios = _without_tables(scenarios)
        batch = ar.put(filled(scenarios, self.domain.batch) if ar.jax else scenarios)
        return _played(rollout(env, policy, batch).info, np.zeros(len(numbers), int))

    def trace(self, scenario: Scenario, number: int = 0) -> Weeks:
        env = self.env.exactly()
        played = rollout(env, self._policy_for(env), env.arithmetic.put(scenario))
        if not np.all(played.played):
            raise InputError("a trace needs whole episodes, and these rules end them early")
        orders = tree_map(np.asarray, played.info["orders"])
        return self.domain.ledger.replayed(scenario, [take(orders, week) for week in range(self.domain.periods)])


class AgentPlayer(Player):
    """An agent plays one episode at a time, in exact mode. The naive rule takes each week in which it fails."""

    domain: SupplyDomain

    def __init__(self, domain: SupplyDomain, name: str, contestant: AgentContestant) -> None:
        self.domain, self.name, self.regime, self.entrant = domain, name, contestant.regime, contestant.entrant

    @property
    def at_once(self) -> int:
        return min(AGENT_BATCH, self.domain.batch)

    def _orders(self, scenario: Scenario, number: int) -> tuple[list[Orders], int]:
        """Each week's orders, and in how many weeks they were the naive rule's."""
        orders: list[Orders] = []
        game = shared_game(self.domain.env.task, self.regime)
        seed = policy_seed(EVALUATION_ROOT, int(number), self.entrant.sha256)
        played = playing.play(self.entrant, game, PRECISE.put(scenario), seed, watch=orders.append)
        if not self.first_error:  # one episode's tracebacks are enough
            sys.stderr.write(played.facts["stderr"])
        self.first_error = self.first_error or (played.first_error and f"episode {number}, {played.first_error}")
        return orders, len(played.fallback_weeks)

    def _play(self, scenarios: Scenario, numbers: Sequence[int]) -> Played:
        def one(scenario: Scenario, number: int) -> Tree:
            orders, fallbacks = self._orders(scenario, number)
            return self.domain.ledger.steps(scenario, orders), fallbacks

        batch = tree_map(np.asarray, scenarios)
        return _played(*stack([one(take(batch, place), number) for place, number in enumerate(numbers)]))

    def trace(self, scenario: Scenario, number: int = 0) -> Weeks:
        return self.domain.ledger.replayed(scenario, self._orders(scenario, number)[0])
