"""Linear programs, built from index arrays and solved by HiGHS.

Exported planners carry this file, so at run time it imports only NumPy, SciPy and, relatively, its neighbours.
"""

from __future__ import annotations

from functools import cache
from importlib import import_module
from importlib.util import find_spec
from itertools import product
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .errors import SolverError

if TYPE_CHECKING:
    from shockjax.core.types import Array, Float, Int

LOWER, BASIC, UPPER = range(3)
COST_SCALE = 1e-3  # HiGHS's tolerances are absolute, and prices reach millions
WARM_OPTIONS = {
    "primal_feasibility_tolerance": 1e-5,
    "dual_feasibility_tolerance": 1e-5,
    "dual_simplex_cost_perturbation_multiplier": 0.0,  # it would break ties otherwise than last time
    "simplex_dual_edge_weight_strategy": 1,  # Devex; the default first spends a solve on each row of a given basis
}


class Solution(NamedTuple):
    cost: float
    values: Float[Array, " columns"]


class Hint(NamedTuple):
    """Where a solve ended, block by block: what is basic or at a bound, and the rows' prices."""

    columns: list[Int[Array, " *block"]]
    rows: list[Int[Array, " *block"]]
    prices: list[Float[Array, " *block"]]  # the change of the cost with the row's limit


@cache
def _highs() -> Any:
    """HiGHS's own package or, in ShockBench's image, the copy inside SciPy."""
    return import_module("highspy._core" if find_spec("highspy") else "scipy.optimize._highspy._core")


class Program:
    """Minimise a cost over non-negative columns. Columns and rows come in blocks of any shape."""

    def __init__(self) -> None:
        self.cost, self.upper = np.zeros(0), np.zeros(0)
        self.row_lower, self.row_upper = np.zeros(0), np.zeros(0)
        self.entries: list[list[Array]] = []
        self.column_blocks: list[Array] = []
        self.row_blocks: list[Array] = []

    def columns(self, cost: Array, upper: Array = np.inf) -> Int[Array, " *block"]:
        cost, upper = np.broadcast_arrays(cost, upper)
        self.cost, self.upper = np.append(self.cost, cost), np.append(self.upper, upper)
        self.column_blocks.append(np.arange(self.cost.size - cost.size, self.cost.size).reshape(cost.shape))
        return self.column_blocks[-1]

    def rows(self, lower: Array, upper: Array) -> Int[Array, " *block"]:
        lower, upper = np.broadcast_arrays(lower, upper)
        self.row_lower, self.row_upper = np.append(self.row_lower, lower), np.append(self.row_upper, upper)
        self.row_blocks.append(np.arange(self.row_lower.size - lower.size, self.row_lower.size).reshape(lower.shape))
        return self.row_blocks[-1]

    def at_most(self, limit: Array) -> Int[Array, " *block"]:
        return self.rows(-np.inf, limit)

    def equal(self, value: Array) -> Int[Array, " *block"]:
        return self.rows(value, value)

    def add(self, rows: Array, columns: Array, weight: Array = 1.0) -> None:
        """Add weighted columns to rows; the three broadcast together."""
        self.entries.append([part.ravel() for part in np.broadcast_arrays(rows, columns, weight)])

    def matrix(self) -> Any:
        from scipy.sparse import csc_array

        rows, columns, weights = (np.concatenate(part) for part in zip(*self.entries, strict=True))
        matrix = csc_array((weights.astype(float), (rows, columns)), shape=(self.row_lower.size, self.cost.size))
        matrix.eliminate_zeros()
        return matrix

    def solve(self, what: str, methods: tuple[str, ...] = ("simplex",)) -> Solution:
        highs = _load(self.matrix(), self.cost, (0 * self.cost, self.upper), (self.row_lower, self.row_upper))
        values = _optimum(highs, what, methods)
        return Solution(float(self.cost @ values), values)


def _load(matrix: Any, cost: Array, columns: tuple[Array, Array], rows: tuple[Array, Array]) -> Any:
    api, (height, width) = _highs(), matrix.shape
    highs = api._Highs()
    highs.setOptionValue("output_flag", False)
    form = int(api.MatrixFormat.kColwise), int(api.ObjSense.kMinimize), 0.0
    entries = matrix.indptr, matrix.indices, matrix.data
    highs.passModel(width, height, matrix.nnz, *form, cost, *columns, *rows, *entries, np.zeros(width, np.int32))
    return highs


def _optimum(
    highs: Any, what: str, methods: tuple[str, ...] = ("simplex",), presolves: tuple[str, ...] = ("choose", "off")
) -> Float[Array, " columns"]:
    """By the first method that finds one. Presolve can leave a singular basis, so it may have to go."""
    for method, presolve in product(methods, presolves):
        highs.setOptionValue("solver", method)
        highs.setOptionValue("presolve", presolve)
        highs.run()
        if (status := highs.getModelStatus()) == _highs().HighsModelStatus.kOptimal:
            return np.array(highs.getSolution().col_value)
        highs.clearSolver()
    raise SolverError(f"{what}: HiGHS reports '{highs.modelStatusToString(status)}'")


class Solver:
    """Solves a program from where a similar one ended, and again after changes to its bounds.

    Each inequality gets a column for its value, and the hint's prices are taken out of the costs. That moves no
    optimum. But the hint's basic columns now cost nothing, so however HiGHS completes them to a basis, the dual
    simplex method starts from the old prices. With a hint, all solves together may take only so many `steps`.
    """

    def __init__(self, program: Program, what: str, hint: Hint | None = None, steps: int = 2**31 - 1) -> None:
        from scipy.sparse import csc_array, hstack

        lower, upper = program.row_lower, program.row_upper
        self.program, self.what, self.steps = program, what, steps if hint else None
        self.loose = loose = np.flatnonzero(lower < upper)
        own = csc_array((-np.ones(len(loose)), loose, np.arange(len(loose) + 1)), shape=(len(lower), len(loose)))
        matrix, level = hstack([program.matrix(), own], "csc"), np.where(lower < upper, 0, upper)
        self.prices = COST_SCALE * np.concatenate(hint.prices, axis=None) if hint else np.zeros(len(lower))
        cost = np.pad(COST_SCALE * program.cost, (0, len(loose))) - matrix.T @ self.prices
        self.lower, self.upper = np.append(0 * program.cost, lower[loose]), np.append(program.upper, upper[loose])
        self.highs = _load(matrix, cost, (self.lower, self.upper), (level, level))
        if hint:
            self._start_from(np.concatenate(hint.columns, axis=None), np.concatenate(hint.rows, axis=None))
        for option, value in WARM_OPTIONS.items() if hint else ():
            self.highs.setOptionValue(option, value)

    def _start_from(self, columns: Int[Array, " columns"], rows: Int[Array, " rows"]) -> None:
        status, basis = _highs().HighsBasisStatus, _highs().HighsBasis()
        named = np.array([status.kLower, status.kBasic, status.kUpper], object)
        basis.col_status = named[np.append(columns, rows[self.loose])].tolist()
        rows[self.loose] = LOWER
        basis.row_status, basis.alien = named[rows].tolist(), True
        self.highs.setBasis(basis)

    def limit(self, columns: Int[Array, " picks"], lower: Array, upper: Array) -> None:
        self.lower[columns], self.upper[columns] = lower, upper
        self.highs.changeColsBounds(len(columns), columns, self.lower[columns], self.upper[columns])

    def solve(self) -> Float[Array, " columns"]:
        if self.steps is None:
            self.values = _optimum(self.highs, self.what)
        else:
            self.highs.setOptionValue("simplex_iteration_limit", self.steps)
            self.values = _optimum(self.highs, self.what, presolves=("off",))
            self.steps -= self.highs.getInfo().simplex_iteration_count
        return self.values[: self.program.cost.size]

    def hint(self) -> Hint:
        program, found = self.program, self.highs.getBasicVariables()[1]
        columns = np.where((self.values >= self.upper) & (self.values != self.lower), UPPER, LOWER)
        rows = np.full(len(self.prices), LOWER)
        columns[found[found >= 0]], rows[-1 - found[found < 0]] = BASIC, BASIC
        rows[self.loose] = np.where(rows[self.loose] == BASIC, BASIC, columns[program.cost.size :])
        prices = (self.prices + self.highs.getSolution().row_dual) / COST_SCALE
        return Hint(
            [columns[block] for block in program.column_blocks],
            [rows[block] for block in program.row_blocks],
            [prices[block] for block in program.row_blocks],
        )
