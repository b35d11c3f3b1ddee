"""Search for the set of at most so many moves that costs most. It knows nothing of domains."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations, islice, product, repeat

import numpy as np

from shockjax.core.types import Array, Float

Move = tuple[int, ...]  # a target, a start, a duration and a severity, each as its place among the choices
Case = tuple[Move, ...]  # sorted, and without repeats
TARGET, START = range(2)
SURVEY_SHARE = 0.2  # of the budget
ROUNDS, LEAST_ROUND = 24, 4
PARENT_RANK = 4  # the mean, among the leaders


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
        self.shape, self.count, self.cost_of, self.rng = shape, count, cost_of, np.random.default_rng(seed)
        self.size = sum(math.comb(math.prod(shape), moves) for moves in range(1, count + 1))
        self.costs: dict[Case, float] = {}

    def _try(self, proposals: Iterator[Sequence[Move]], number: int) -> None:
        """The first so many that are new."""
        cases: dict[Case, None] = {}
        while len(cases) < number:
            if (case := tuple(sorted(set(next(proposals))))) not in self.costs:
                cases[case] = None
        self.costs |= zip(cases, self.cost_of(list(cases)).tolist(), strict=True)

    def _any_move(self) -> Move:
        return tuple(self.rng.integers(self.shape).tolist())

    def _at_random(self) -> Iterator[list[Move]]:
        while True:
            yield [self._any_move() for _ in range(self.count)]

    def _survey(self) -> Iterator[list[Move]]:
        """Random cases in which all targets take turns."""
        turns = (target for _ in repeat(None) for target in self.rng.permutation(self.shape[TARGET]).tolist())
        for _ in range(self.size):
            yield [(target, *self._any_move()[1:]) for target in islice(turns, self.count)]
        yield from self._at_random()

    def _shifted(self, move: Move, by: int) -> Move:
        return (move[TARGET], min(max(move[START] + by, 0), self.shape[START] - 1), *move[2:])

    def _varied(self, case: list[Move], donor: Case) -> list[Move]:
        rng, (move, *others) = self.rng, [case[place] for place in self.rng.permutation(len(case))]
        kept = others if len(case) == self.count else case
        step = int(rng.choice([-1, 1]) * self.shape[START] ** (rng.random() ** 2))
        lent, fresh = donor[rng.integers(len(donor))], self._any_move()
        beside = (others or [move])[0][START]
        part = int(rng.integers(2, len(move)))
        variations = (
            [*others, self._shifted(move, step)],
            [self._shifted(one, step) for one in case],
            [*kept, lent],
            [*kept, (lent[TARGET], beside, *move[2:])],
            [*kept, self._shifted((others or [move])[0], step)],
            [*kept, (fresh[TARGET], *move[1:])],
            [*kept, (fresh[TARGET], beside, *move[2:])],
            [*others, (*move[:part], fresh[part], *move[part + 1 :])],
            others or [fresh],
        )
        return variations[rng.choice(len(variations), p=np.array([5, 3, 2, 2, 1, 2, 2, 2, 1]) / 20)]

    def _offspring(self) -> Iterator[list[Move]]:
        """Small changes to the leading cases. A change that gives a known case is changed further."""
        leading = leaders(self.costs)

        def leader(mean_rank: float) -> Case:
            return leading[(self.rng.geometric(1 / mean_rank) - 1) % len(leading)]

        while True:
            case = list(leader(PARENT_RANK))
            for _ in range(3):
                yield (case := self._varied(case, leader(4 * PARENT_RANK)))
                if tuple(sorted(set(case))) not in self.costs:
                    break
            else:
                yield next(self._at_random())

    def enumerate(self) -> None:
        moves = list(product(*map(range, self.shape)))
        self._try((case for size in range(1, self.count + 1) for case in combinations(moves, size)), self.size)

    def sample(self, budget: int) -> None:
        self._try(self._at_random(), budget)

    def evolve(self, budget: int) -> None:
        self._try(self._survey(), math.ceil(SURVEY_SHARE * budget))
        while left := budget - len(self.costs):
            self._try(self._offspring(), min(max(budget // ROUNDS, LEAST_ROUND), left))
