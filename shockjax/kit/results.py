"""The score of an agent and the comparison of two, under ShockBench's names, and their reports."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

import numpy as np

from shockjax.core.types import Array, Float
from shockjax.scoring import statistics
from shockjax.scoring.contestants import first_error
from shockjax.scoring.statistics import CONFIDENCE, LEVEL_WEIGHTS, RESAMPLES, Sample, savings

Row = dict[str, Any]
QUICK_NOTE = "Note: these are not the leaderboard's numbers, which need its naive rule and its harm levels."


@dataclass(frozen=True)
class Score:
    """`rss` is the score: 0 for the naive rule and 1 for the clairvoyant plan. `str` gives a report."""

    agent: str
    task: str
    regime: str
    rss: float | None
    pooled: bool  # whether episodes weigh by harm level
    rss_by_stratum: dict[int, float | None]
    rss_all: float | None  # with all episodes weighing the same
    interval: tuple[float, float] | None
    level: float  # of the interval
    episodes: int
    excluded: tuple[int, ...]
    fallback_weeks: int
    cpu_weeks: int  # the fallback weeks that were over the CPU budget
    weeks: int
    invalid_entries: int
    cost_usd: float  # the mean of an episode, like the next two
    naive_cost_usd: float
    oracle_cost_usd: float
    cpu_budget_s: float | None
    source: str
    entropy: int
    rows: tuple[Row, ...] = field(repr=False)
    boot: Float[Array, " resamples"] = field(repr=False, compare=False)
    quick: bool = False

    @classmethod
    def of(
        cls, rows: Sequence[Row], level: float = CONFIDENCE, n_boot: int = RESAMPLES, seed: int = 0, **labels: Any
    ) -> "Score":
        """From rows that hold both an episode's references and what the agent did on it."""
        costs = [row["J_policy_cents"] for row in rows]
        boot = Sample(*savings(rows, costs)).resampled(n_boot, seed)
        for name in ("fallback_weeks", "cpu_weeks", "weeks", "invalid_entries"):
            labels[name] = sum(row[name] for row in rows)
        return cls(
            **rss_table(rows, costs),
            **labels,
            interval=statistics.interval(boot, level),
            level=level,
            episodes=len(rows),
            excluded=(),
            cost_usd=fmean(costs) / 100,
            naive_cost_usd=fmean(row["J_naive_cents"] for row in rows) / 100,
            oracle_cost_usd=fmean(row["J_clairvoyant_cents"] for row in rows) / 100,
            rows=tuple(rows),
            boot=boot,
        )

    @property
    def J_cents(self) -> list[int]:
        return [row["J_policy_cents"] for row in self.rows]

    @property
    def clairvoyant_cost_usd(self) -> float:
        return self.oracle_cost_usd

    @property
    def first_error(self) -> str | None:
        return first_error([row["episode"] for row in self.rows], [row["first_error"] for row in self.rows])

    def __str__(self) -> str:
        several = self.episodes > 1
        lines = [
            f"{self.agent} on {self.task}: {self.episodes} episode{'s' * several} from {self.source},"
            f" root {self.entropy}, regime {self.regime}",
            f"Score: {figure(self.rss)} (0 is the naive rule, 1 the clairvoyant plan)",
            *_interval_lines(self.interval if several else None, self.level),
        ]
        weights = ", ".join(f"{weight:.0%}" for weight in LEVEL_WEIGHTS)
        lines.append(f"  the harm levels weigh {weights}" if self.pooled else "  all episodes weigh the same")
        if self.rss_by_stratum:
            levels = ", ".join(f"{level}: {figure(value)}" for level, value in self.rss_by_stratum.items())
            lines.append(f"  by harm level, calmest first: {levels}")
        lines.append(
            f"An episode costs ${self.cost_usd:,.0f} on average; under the naive rule ${self.naive_cost_usd:,.0f},"
            f" under the clairvoyant plan ${self.oracle_cost_usd:,.0f}"
        )
        return "\n".join([*lines, *self.troubles(), *[QUICK_NOTE] * self.quick])

    def troubles(self) -> list[str]:
        """The lines of the report on fallback weeks and dropped requests."""
        lines = [f"Fallback weeks, which the naive rule played instead: {self.fallback_weeks} of {self.weeks}"]
        if self.cpu_budget_s is not None:
            lines.append(f"  over the CPU budget of {self.cpu_budget_s:g} s a week: {self.cpu_weeks}")
        if self.first_error:
            lines.append(f"  first error: {self.first_error}")
        if self.fallback_weeks == self.weeks:
            lines.append("  the agent played no week at all, so this is the naive rule's score")
        if self.invalid_entries:
            lines.append(
                f"Dropped {self.invalid_entries} invalid requests: negative or not finite, on a banned route (see"
                " `action_mask`), or with an unknown release mode"
            )
        return lines


@dataclass(frozen=True)
class Comparison:
    """`diff` is a's score minus b's. `p_a_better` is the share of resamples that a wins, and not a p-value."""

    a: Score
    b: Score
    diff: float | None
    interval: tuple[float, float] | None
    level: float
    p_a_better: float | None

    @classmethod
    def of(cls, a: Score, b: Score) -> "Comparison":
        """From scores on the same episodes and resamples."""
        leads = a.boot - b.boot
        leads = leads[np.isfinite(leads)]
        diff = None if a.rss is None or b.rss is None else a.rss - b.rss
        wins = float(np.mean(leads > 0)) if leads.size else None
        return cls(a, b, diff, statistics.interval(leads, a.level), a.level, wins)

    def __str__(self) -> str:
        lines = []
        for letter, score in zip("AB", (self.a, self.b), strict=True):
            lines.append(f"{letter}: {score.agent} scores {figure(score.rss)} in regime {score.regime}")
            lines += [f"  {line}" for line in score.troubles() if score.fallback_weeks or score.invalid_entries]
        lines += [f"A - B: {figure(self.diff)}", *_interval_lines(self.interval, self.level)]
        if self.p_a_better is not None:
            lines.append(f"  A is ahead on {self.p_a_better:.0%} of the resamples")
        if self.interval and self.interval[0] <= 0 <= self.interval[1]:
            lines.append("  the interval includes 0, so these episodes do not show which is better")
        return "\n".join([*lines, *[QUICK_NOTE] * self.a.quick])


def rss_table(references: Sequence[Mapping[str, Any]], costs: Sequence[int]) -> dict[str, Any]:
    sample = Sample(*savings(references, costs))
    return {
        "rss": sample.value,
        "pooled": sample.weighted and sample.value is not None,
        "rss_all": sample.unweighted,
        "rss_by_stratum": sample.by_level if references[0]["stratum"] else {},
    }


def figure(value: float | None) -> str:
    return "none" if value is None else f"{value:z.4f}"


def _interval_lines(interval: tuple[float, float] | None, level: float) -> list[str]:
    if interval is None:
        return []
    return [f"  {level:.0%} interval, from resampling the episodes: {figure(interval[0])} to {figure(interval[1])}"]
