"""Search for the set of at most so many moves that costs most. It knows nothing of domains."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations, product

import numpy as np

from shockjax.core.types import Array, Float

Move = tuple[int, ...]  # a target, a start, a duration and a severity, each as its place among the choices
Case = tuple[Move, ...]  # sorted, and with no target twice
TARGET, START = range(2)
SURVEY_SHARE = 0.2  # of the budget
ROUNDS, LEAST_ROUND = 24, 4
RETRIES = 8
PARENT_RANK = 2.5  # the mean, among the leaders


def _case_of(moves: Sequence[Move]) -> Case:
    """Of two moves for one target, the later counts."""
    return tuple(sorted({move[TARGET]: move for move in moves}.values()))


def leaders(costs: dict[Case, float]) -> list[Case]:
    """The costliest case for each choice of targets, costliest first. Of equal ones, the smallest leads."""
    best: dict[tuple[int, ...], Case] = {}
    for case in sorted(costs, key=lambda case: (-costs[case], len(case))):
        best.setdefault(tuple(move[TARGET] for move in case), case)
    return list(best.values())


class Search:
    """`shape` has the number of choices for each part of a move. No case is tried twice."""

    def __init__(
        self, shape: Move, count: int, cost_of: Callable[[list[Case]], Float[Array, " cases"]], seed: int
    ) -> None:
        self.shape, self.count, self.cost_of = shape, min(count, shape[TARGET]), cost_of
        self.rng, self.sizes = np.random.default_rng(seed), range(1, self.count + 1)
        self.size = sum(math.comb(shape[TARGET], moves) * math.prod(shape[1:]) ** moves for moves in self.sizes)
        self.costs: dict[Case, float] = {}

    def _try(self, proposals: Iterator[Sequence[Move]], number: int) -> None:
        """The first so many that are new."""
        cases: dict[Case, None] = {}
        while len(cases) < number:
            if (case := _case_of(next(proposals))) not in self.costs:
                cases[case] = None
        self.costs |= zip(cases, self.cost_of(list(cases)).tolist(), strict=True)

    def _any_move(self) -> Move:
        return tuple(self.rng.integers(self.shape).tolist())

    def _at_random(self, in_turns: bool = False) -> Iterator[list[Move]]:
        """Cases of the full size, and smaller ones once those repeat. `in_turns` leaves no target out for long."""
        seen = set(self.costs)
        while True:
            order = self.rng.permutation(self.shape[TARGET]).tolist()
            for first in range(0, len(order) - self.count + 1 if in_turns else 1, self.count):
                case = [(target, *self._any_move()[1:]) for target in order[first : first + self.count]]
                yield case[: self.rng.choice(self.sizes)] if _case_of(case) in seen else case
                seen.add(_case_of(case))

    def _shifted(self, move: Move, by: int) -> Move:
        return (move[TARGET], min(max(move[START] + by, 0), self.shape[START] - 1), *move[2:])

    def _retimed(self, move: Move) -> Move:
        return (move[TARGET], self._any_move()[START], *move[2:])

    def _varied(self, case: Case, donor: Case) -> list[Move]:
        rng, (move, *others) = self.rng, [case[place] for place in self.rng.permutation(len(case))]
        kept = others if len(case) == self.count else [move, *others]
        step = int(rng.choice([-1, 1]) * self.shape[START] ** (rng.random() ** 2))
        lent, fresh = donor[rng.integers(len(donor))], self._any_move()
        beside = (others or [move])[0][START]
        part = int(rng.integers(2, len(move)))
        variations = (
            [*others, self._shifted(move, step)],
            [self._shifted(one, step) for one in case],
            [self._retimed(one) for one in case],
            [*others, self._retimed(move)],
            [*kept, lent],
            [*kept, (lent[TARGET], beside, *move[2:])],
            [*kept, (fresh[TARGET], *move[1:])],
            [*kept, (fresh[TARGET], beside, *move[2:])],
            [*others, (*move[:part], fresh[part], *move[part + 1 :])],
            others or [fresh],
        )
        return variations[rng.choice(len(variations), p=np.array([4, 2, 3, 2, 2, 2, 2, 1, 1, 1]) / 20)]

    def _offspring(self) -> Iterator[Sequence[Move]]:
        """Small changes to the leading cases. Where those are all known, any case."""
        leading, strangers = leaders(self.costs), self._at_random()

        def leader(mean_rank: float) -> Case:
            return leading[(self.rng.geometric(1 / mean_rank) - 1) % len(leading)]

        while True:
            parent = leader(PARENT_RANK)
            for _ in range(RETRIES):
                yield (case := _case_of(self._varied(parent, leader(4 * PARENT_RANK))))
                if case not in self.costs:
                    break
            else:
                yield next(strangers)

    def enumerate(self) -> None:
        by_target = [list(product([target], *map(range, self.shape[1:]))) for target in range(self.shape[TARGET])]
        choices = (some for size in self.sizes for some in combinations(by_target, size))
        self._try((case for some in choices for case in product(*some)), self.size)

    def sample(self, budget: int) -> None:
        self._try(self._at_random(), budget)

    def evolve(self, budget: int) -> None:
        self._try(self._at_random(in_turns=True), math.ceil(SURVEY_SHARE * budget))
        while left := budget - len(self.costs):
            self._try(self._offspring(), min(max(budget // ROUNDS, LEAST_ROUND), left))
