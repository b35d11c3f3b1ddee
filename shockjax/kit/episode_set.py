"""A fixed set of episodes with their reference costs, on which agents and policies are scored."""

import math
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field
from numbers import Real
from pathlib import Path
from typing import Any

from shockjax.core.compile_cache import keep_compiled_code
from shockjax.core.env import Env
from shockjax.core.errors import InputError
from shockjax.core.files import PathLike, cache_folder
from shockjax.kit.contestants import AGENTS_REGIME, open_contestant
from shockjax.kit.quick import LEADERBOARD, QUICK_EPISODES, settle
from shockjax.kit.results import Comparison, Row, Score, rss_table
from shockjax.scoring.caching import caching_in
from shockjax.scoring.contestants import Contestant, name_of
from shockjax.scoring.episode_sets import Episodes, is_whole, numbered_episodes
from shockjax.scoring.references import references
from shockjax.scoring.statistics import CONFIDENCE, RESAMPLES
from shockjax.submission import LIMITS
from shockjax.supply.definition import Task
from shockjax.supply.env import SupplyEnv, supply_only
from shockjax.supply.episodes import DEV_ROOT
from shockjax.supply.information.regimes import regime_named

CPU_BUDGET_S = dict(LIMITS.cpu_budget_s)
MAX_RESAMPLES = 10_000_000
Budget = bool | float | None  # of CPU seconds a week; True is the server's


def _opened(task: PathLike | SupplyEnv) -> Task:
    if isinstance(task, Env):
        return supply_only(task).task
    if not isinstance(task, str | os.PathLike):
        raise InputError(f"the task is a network's name or file, or an environment, not {task!r:.80}")
    return Task.open(task)


def _cache(asked: PathLike | bool | None) -> Path | None:
    if isinstance(asked, str | os.PathLike):
        return Path(asked).absolute()
    return None if asked is False else cache_folder()


def _check_jobs(n_jobs: int) -> None:
    if not (is_whole(n_jobs, -(2**31)) and n_jobs):
        raise InputError(f"n_jobs is a number of workers, or -1 for one on each core, not {n_jobs!r}")


def _with_aliases(reference: Row, task: Task) -> Row:
    """Add the names under which the benchmark reports the same facts. No episode is ever left out."""
    known = {name: value for name, value in reference.items() if name != "fingerprint"}
    aliases = {"J_oracle_cents": reference["J_clairvoyant_cents"], "omega_hash": reference["fingerprint"]}
    return known | aliases | {"generator_id": task.digest, "excluded": None}


@dataclass
class EpisodeSet:
    """Make one with `build`. `references` has a row for each episode, with its harm level and two reference costs."""

    task: str
    regime: str
    entropy: int
    source: str
    episodes: tuple[int, ...]
    references: tuple[Row, ...] = field(repr=False)
    fq_replications: int
    cut_draws: int
    cache_dir: Path | None
    verbose: bool
    quick: bool  # whether the settings differ from the leaderboard's
    _chosen: Episodes = field(repr=False, compare=False)
    _asked_regime: str | None = field(repr=False)
    _parts: dict[str, Any] = field(repr=False)  # of a policy's environment
    _envs: dict[str | None, SupplyEnv] = field(repr=False, compare=False, default_factory=dict)

    @classmethod
    def build(
        cls,
        task: PathLike | SupplyEnv = "tiny",
        episodes: str | int | Sequence[int] = "dev",
        *,
        regime: str | None = None,
        entropy: int = DEV_ROOT,
        source: str | None = None,
        fq_replications: int | None = None,
        cut_draws: int | None = None,
        n_jobs: int = -1,
        cache_dir: PathLike | bool | None = None,
        verbose: bool = False,
        quick: bool = False,
    ) -> "EpisodeSet":
        """`"dev"`, the first so many episodes of the root `entropy`, or a list of their numbers.

        Unless `regime` or an environment given as the task says otherwise, agents play in `standard` and policies in
        their own regime. `quick` takes the benchmark's rough naive rule and no harm levels, and four episodes for
        `"dev"`. With `cache_dir=False` nothing is read or kept.
        """
        _check_jobs(n_jobs)
        env, dev = task if isinstance(task, SupplyEnv) else None, isinstance(episodes, str) and episodes == "dev"
        regime = regime_named(regime).name if regime is not None else env.regime.name if env else None
        own, replications, draws = settle(_opened(task), fq_replications, cut_draws, quick)
        if dev and not (quick or draws):
            raise InputError("the dev split is chosen by harm level, so it cannot go with cut_draws=0")
        folder = _cache(cache_dir)
        if cache_dir is None and (entropy != DEV_ROOT or "dev" not in own.shipped):
            keep_compiled_code()
        with caching_in(folder):
            chosen = numbered_episodes(own, QUICK_EPISODES if dev and quick else episodes, entropy, source)
            rows = _counted(references(chosen, n_jobs, levels=draws > 0), "References", chosen, verbose)
            found = tuple(_with_aliases(row, own) for row in rows)
        return cls(
            task=own.name.removeprefix("supply/") if own.folder else own.name,
            regime=regime or AGENTS_REGIME,
            entropy=chosen.root,
            source=chosen.source,
            episodes=tuple(chosen.numbers),
            references=found,
            fq_replications=replications,
            cut_draws=draws,
            cache_dir=folder,
            verbose=verbose,
            quick=(replications, draws) != tuple(LEADERBOARD.values()),
            _chosen=chosen,
            _asked_regime=regime,
            _parts=env.choices if env else {},
        )

    def _env(self, regime: str | None) -> SupplyEnv:
        """Where policies play. It is kept, so that each compiles once."""
        if regime not in self._envs:
            self._envs[regime] = SupplyEnv(self.definition, regime=regime, exact=True, **self._parts)
        return self._envs[regime]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_envs": {}}

    @property
    def definition(self) -> Task:
        """The network, generator and intensity."""
        return self._chosen.task

    def _budget(self, cpu_budget: Budget) -> float | None:
        if cpu_budget is None or cpu_budget is False:
            return None
        if cpu_budget is True and self.task not in CPU_BUDGET_S:
            raise InputError(f"the server has no CPU budget for {self.task}: give cpu_budget in seconds")
        if not (isinstance(cpu_budget, Real) and 0 < cpu_budget < math.inf):
            raise InputError(f"cpu_budget is False, True or a positive number of seconds, not {cpu_budget!r}")
        return CPU_BUDGET_S[self.task] if cpu_budget is True else float(cpu_budget)

    def enter(
        self, agent: Any, cpu_budget: Budget = False, n_jobs: int = 1, isolated: bool | None = None
    ) -> AbstractContextManager[Contestant]:
        """Check an agent or a policy, and get it ready for `rows_of`."""
        _check_jobs(n_jobs)
        options = {"cpu_budget": self._budget(cpu_budget), "n_jobs": n_jobs}
        return open_contestant(agent, self._env, self._asked_regime, isolated, **options)

    def rows_of(self, contestant: Contestant) -> list[Row]:
        with caching_in(self.cache_dir):
            outcomes = list(_counted(contestant.play(self._chosen), "Played", self._chosen, self.verbose))
        return [
            {
                "episode": reference["episode"],
                "J_policy_cents": outcome.cost_cents,
                "fallback_weeks": len(outcome.fallbacks),
                "cpu_weeks": sum(cause == "cpu" for _, cause in outcome.fallbacks),
                "fallbacks": [list(pair) for pair in outcome.fallbacks],
                "invalid_entries": outcome.invalid,
                "first_error": outcome.first_error,
                "weeks": self.definition.network.weeks,
                "seconds": round(outcome.seconds, 3),
                "omega_hash": reference["omega_hash"],
            }
            for reference, outcome in zip(self.references, outcomes, strict=True)
        ]

    def play(
        self, agent: Any, *, cpu_budget: Budget = False, n_jobs: int = 1, isolated: bool | None = None
    ) -> list[Row]:
        """A row for each episode, with the agent's cost and fallback weeks. The arguments are those of `score`."""
        with self.enter(agent, cpu_budget, n_jobs, isolated) as contestant:
            return self.rows_of(contestant)

    def rss(self, J_cents: Iterable[int]) -> dict[str, Any]:
        """The score of these costs, one for each episode: `rss`, `pooled`, `rss_all` and `rss_by_stratum`."""
        try:
            costs = [int(cost) for cost in J_cents]
        except (TypeError, ValueError, OverflowError) as error:
            raise InputError(f"the costs must be finite numbers of cents: {error}") from None
        if len(costs) != len(self.episodes):
            raise InputError(f"{len(costs)} costs were given for {len(self.episodes)} episodes")
        return rss_table(self.references, costs)

    def _scores(
        self, agents: Sequence[Any], names: Sequence[str | None], level: float, n_boot: int, seed: int, *how: Any
    ) -> list[Score]:
        if not (isinstance(level, Real) and 0 < level < 1):
            raise InputError(f"level is the interval's coverage, between 0 and 1, not {level!r}")
        if not (is_whole(n_boot) and n_boot <= MAX_RESAMPLES and is_whole(seed)):
            raise InputError(f"n_boot (to {MAX_RESAMPLES:,}) and seed are whole numbers, not {n_boot!r} and {seed!r}")
        labels = {name: getattr(self, name) for name in ("task", "source", "entropy", "quick")}
        with ExitStack() as stack:
            contestants = [stack.enter_context(self.enter(agent, *how)) for agent in agents]
            return [
                Score.of(
                    [known | row for known, row in zip(self.references, self.rows_of(contestant), strict=True)],
                    level,
                    n_boot,
                    seed,
                    agent=name_of(agent) if name is None else str(name),
                    regime=contestant.regime,
                    cpu_budget_s=getattr(contestant, "cpu_budget", None),
                    **labels,
                )
                for agent, name, contestant in zip(agents, names, contestants, strict=True)
            ]

    def score(
        self,
        agent: Any,
        *,
        name: str | None = None,
        cpu_budget: Budget = False,
        n_jobs: int = 1,
        isolated: bool | None = None,
        level: float = CONFIDENCE,
        n_boot: int = RESAMPLES,
        seed: int = 0,
    ) -> Score:
        """Score an agent (a class, factory, agent.py, folder or zip) or a policy (JAX, "naive", "max" or a run).

        A week over `cpu_budget` goes to the naive rule. Folders and zips are `isolated` by default. `level`, `n_boot`
        and `seed` set the bootstrap interval.
        """
        return self._scores([agent], [name], level, n_boot, seed, cpu_budget, n_jobs, isolated)[0]

    def compare(
        self,
        a: Any,
        b: Any,
        *,
        names: Sequence[str] | None = None,
        cpu_budget: Budget = False,
        n_jobs: int = 1,
        isolated: bool | None = None,
        level: float = CONFIDENCE,
        n_boot: int = RESAMPLES,
        seed: int = 0,
    ) -> Comparison:
        """Score two on the same episodes and resamples, so that the luck they share cancels."""
        if names is not None and (isinstance(names, str) or len(names) != 2):
            raise InputError(f"names takes two names, not {names!r}")
        scores = self._scores([a, b], names or [None, None], level, n_boot, seed, cpu_budget, n_jobs, isolated)
        return Comparison.of(*scores)


def _counted(results: Iterator[Any], title: str, chosen: Episodes, verbose: bool) -> Iterator[Any]:
    for done, (number, result) in enumerate(zip(chosen.numbers, results, strict=True), 1):
        if verbose:
            print(f"{title}: episode {number}, {done} of {len(chosen.numbers)}", flush=True)
        yield result
