"""A job shop in the lab."""

import math
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from shockjax.core.errors import InputError
from shockjax.core.rollout import Policy, rollout
from shockjax.core.trees import take, tree_map
from shockjax.core.types import Array, Float, Key
from shockjax.kit.contestants import is_run
from shockjax.kit.planners import PlannerFactory
from shockjax.lab.domain import Domain, Items, Played, Player, Variant, filled, round_step
from shockjax.lab.shop_draws import EVENT_TYPES, Draws
from shockjax.lab.shop_edits import Roomier, job_names, only_shop
from shockjax.lab.shop_items import COMPONENTS, critical_path, itemised, late_jobs
from shockjax.scoring.contestants import name_of
from shockjax.shop.dispatching import RULES, Rule, rule
from shockjax.shop.env import Instances, ShopEnv
from shockjax.shop.figures import metrics
from shockjax.shop.generator import DynamicShops
from shockjax.shop.intensities import UpTo
from shockjax.shop.rewards import Makespan, Tardiness
from shockjax.shop.scenario import Scenario, Sizes, sizes_of
from shockjax.shop.schedule import Schedule
from shockjax.shop.world import jobs_now

OBJECTIVES: dict[type, str] = {Makespan: "makespan", Tardiness: "tardiness"}
BASELINES = {"makespan": "mwkr", "tardiness": "atc"}
INTENSITIES = (0.5, 1, 2, 4)  # times the shop's own
MOST_PERIODS = 100
BATCH_ENTRIES, LARGEST_BATCH = 1 << 20, 64  # of scenarios


def _usual_end(scenario: Scenario) -> float:
    """A time by which a sound schedule is well over."""
    work, arrival = scenario.jobs.routes.work_left[:, 0] / scenario.groups.speed.mean(), scenario.arrival
    busy = work.sum() / scenario.machine_exists.sum() + work.max()
    return max(1.5 * float(max(busy, (arrival + work)[arrival < np.inf].max())), 1e-6)


def _can_draw(shops: Any, intensity: float) -> bool:
    """A high one may ask for a change to more than every job."""
    try:
        return bool(UpTo(shops, intensity))
    except InputError:
        return False


def _lookahead(regime: Any) -> float:
    try:
        return float(regime)
    except (TypeError, ValueError):
        raise InputError(f"a shop's information regime is a lookahead, such as 0 or 50, not {regime!r}") from None


class ShopDomain(Domain):
    """The cost is makespan or tardiness: the environment's reward if it is one of them, and else the shop's own."""

    env: ShopEnv
    unit = time_unit = "time units"
    event_types = tuple(EVENT_TYPES)

    def __init__(self, env: ShopEnv) -> None:
        self.env, self.name, source = env, env.name, env.source
        self.objective = OBJECTIVES.get(type(env.reward), source.objective)
        self.baseline, self.components = BASELINES[self.objective], (self.objective, "unfinished")
        self.rivals, self.is_fixed = (self.baseline,), only_shop(env) is not None
        self.intensity = source.settings.intensity if isinstance(source, DynamicShops) else None
        levels = [self.intensity * factor for factor in INTENSITIES] if self.intensity else []
        self.intensities = tuple(level for level in levels if _can_draw(source, level))
        self.default_intensities = self.intensities
        self._env_for = lru_cache(16)(self._playing_env)

        examples = source.scenarios if isinstance(source, Instances) else None
        entries = env.sizes.jobs * (3 * env.sizes.operations + 8) + 6 * env.sizes.events + 8 * env.sizes.starts
        self.batch = min(1 << (max(BATCH_ENTRIES // entries, 1).bit_length() - 1), LARGEST_BATCH)
        examples = examples or self.draw(min(self.batch, 8))
        end = max(_usual_end(take(examples, place)) for place in range(len(examples.overflow)))
        self.period = round_step(end, MOST_PERIODS)
        self.periods = math.ceil(end / self.period)
        self.regimes = tuple(f"{lookahead:g}" for lookahead in (0, self.period, 5 * self.period, math.inf))

    @cached_property
    def _draws(self) -> Draws:
        return Draws(self.env, self.intensity, self.batch)

    def variants(self, numbers: Sequence[int], variants: Sequence[Variant]) -> Iterator[Scenario]:
        return self._draws(numbers, variants)

    def unshocked(self, variant: Variant) -> Variant:
        return Variant(events=())

    def _playing_env(self, sizes: Sizes, lookahead: float, traced: bool) -> ShopEnv:
        env = self.env
        options: dict[str, Any] = env.options | env.choices | {"lookahead": lookahead, "reward": self.objective}
        options |= {"exact": True, "record": True} if traced else {}
        return ShopEnv(Roomier(env.source, sizes), **options)

    def env_for(self, scenarios: Scenario, lookahead: float, traced: bool = False) -> ShopEnv:
        """An environment with steps enough for these scenarios, and room for the jobs that a what-if has added."""
        own, found = self.env.sizes, sizes_of(scenarios)
        doublings = math.ceil(math.log2(max(found.starts / own.starts, 1)))
        sizes = own._replace(jobs=max(own.jobs, found.jobs), operations=max(own.operations, found.operations))
        return self._env_for(sizes._replace(starts=own.starts << doublings), lookahead, traced)

    def spread(self, start: Float[Array, "*spans"], end: Float[Array, "*spans"]) -> Float[Array, "*spans periods"]:
        """How much of each span of time lies in each period."""
        edges = np.array([-np.inf, *np.arange(1, self.periods) * self.period, np.inf])
        return np.diff(np.clip(edges, start[..., None], np.maximum(start, end)[..., None]))

    @property
    def machine_names(self) -> list[str]:
        shop = only_shop(self.env)
        return shop.machine_ids if shop else [f"M{number}" for number in range(self.env.sizes.machines)]

    def itemised(self, scenario: Scenario, trace: Schedule, by_job: bool = False) -> Items:
        places = job_names(self.env, scenario) if by_job else self.machine_names
        figures = metrics(scenario, trace)
        if self.objective == "tardiness":
            chains, total = late_jobs(trace), figures.total_tardiness
        else:
            chains, total = critical_path(trace), figures.makespan
        costs = itemised(trace, chains, self.spread, len(places), by_job)
        starts = [float(f"{number * self.period:.12g}") for number in range(self.periods)]
        return Items(costs, total, starts, places, list(COMPONENTS))

    @contextmanager
    def open(self, agent: Any, regime: str | None = None) -> Iterator[Player]:
        name = Path(name_of(agent)).name or name_of(agent)
        if isinstance(agent, str | os.PathLike) and os.path.exists(agent) and is_run(agent) and agent not in RULES:
            from shockjax.learn.shop_runs import load_shop_policy

            agent = load_shop_policy(agent)
        elif isinstance(agent, str | os.PathLike):
            try:
                agent = rule(os.fspath(agent))
            except InputError:
                raise InputError(
                    f"{name_of(agent)!r} is neither a run's folder nor one of {', '.join(RULES)}"
                ) from None
        elif isinstance(agent, type | PlannerFactory) or not callable(agent):
            raise InputError(f"a shop is played by a rule, a run's folder or a policy, not by {agent!r:.60}")
        lookahead = self.env.options["lookahead"] if regime is None else _lookahead(regime)
        self._env_for(self.env.sizes, lookahead, False)
        yield ShopPlayer(self, agent.name if isinstance(agent, Rule) else name, agent, lookahead)


class ShopPlayer(Player):
    """What an episode that was cut short is charged for the work that it left is the component `unfinished`."""

    domain: ShopDomain

    def __init__(self, domain: ShopDomain, name: str, policy: Policy, lookahead: float) -> None:
        self.domain, self.name, self.policy, self.lookahead = domain, name, policy, lookahead
        self.regime, self.draws_lots = f"{lookahead:g}", policy == Rule("random")

    def _key(self, number: int) -> Key:
        import jax

        return jax.random.key(int(number)) if self.draws_lots else None

    def _play(self, scenarios: Scenario, numbers: Sequence[int]) -> Played:
        domain, env = self.domain, self.domain.env_for(scenarios, self.lookahead)
        batch = env.arithmetic.put(filled(scenarios, domain.batch) if env.arithmetic.jax else scenarios)
        played = rollout(env, self.policy, batch, self._key(numbers[0]))
        world, jobs, arrival = played.state.world, jobs_now(batch, played.state.world), batch.arrival
        facts = (world.bookings.end, world.makespan, jobs.due, jobs.cancelled_at, arrival, played.returns)
        done, makespan, due, cancelled_at, arrival, returns = (np.asarray(x, float)[: len(numbers)] for x in facts)
        arrival, done = (np.where(arrival < np.inf, time, 0) for time in (arrival, done))
        if domain.objective == "makespan":
            costs = domain.spread(0 * makespan, makespan)
        else:
            costs = domain.spread(due, np.where((cancelled_at == np.inf) & (done > 0), done, due)).sum(axis=1)
        unfinished = np.zeros_like(costs)
        cut_short = ~np.asarray(played.state.terminated)[: len(numbers)]
        unfinished[:, -1] = np.where(cut_short, -returns - costs.sum(axis=1), 0)
        left = np.where(cancelled_at < np.inf, cancelled_at, done)
        strain = domain.spread(arrival, np.minimum(left, domain.periods * domain.period)).sum(axis=1) / domain.period
        return Played(np.stack([costs, unfinished], axis=-1), strain, np.zeros(len(numbers), int))

    def trace(self, scenario: Scenario, number: int = 0) -> Schedule:
        env = self.domain.env_for(scenario, self.lookahead, traced=True)
        scenario = env.arithmetic.put(tree_map(np.asarray, scenario))
        state = rollout(env, self.policy, scenario, self._key(number)).state
        if not state.terminated:
            raise InputError(f"{self.name} did not finish episode {number}: it was truncated after {state.steps} steps")
        return env.schedule(scenario, state)
