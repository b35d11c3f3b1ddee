"""Linear programs, built from index arrays and solved by HiGHS."""

from itertools import product
from typing import NamedTuple

import numpy as np

from shockjax.core.errors import SolverError
from shockjax.core.types import Array, Float, Int


class Solution(NamedTuple):
    cost: float
    values: Float[Array, " columns"]


class Program:
    """Minimise a cost over non-negative columns. Columns and rows come in blocks of any shape."""

    def __init__(self) -> None:
        self.cost, self.upper = np.zeros(0), np.zeros(0)
        self.row_lower, self.row_upper = np.zeros(0), np.zeros(0)
        self.entries: list[list[Array]] = []

    def columns(self, cost: Array, upper: Array = np.inf) -> Int[Array, " *block"]:
        cost, upper = np.broadcast_arrays(cost, upper)
        self.cost, self.upper = np.append(self.cost, cost), np.append(self.upper, upper)
        return np.arange(self.cost.size - cost.size, self.cost.size).reshape(cost.shape)

    def rows(self, lower: Array, upper: Array) -> Int[Array, " *block"]:
        lower, upper = np.broadcast_arrays(lower, upper)
        self.row_lower, self.row_upper = np.append(self.row_lower, lower), np.append(self.row_upper, upper)
        return np.arange(self.row_lower.size - lower.size, self.row_lower.size).reshape(lower.shape)

    def at_most(self, limit: Array) -> Int[Array, " *block"]:
        return self.rows(-np.inf, limit)

    def equal(self, value: Array) -> Int[Array, " *block"]:
        return self.rows(value, value)

    def add(self, rows: Array, columns: Array, weight: Array = 1.0) -> None:
        """Add weighted columns to rows; the three broadcast together."""
        self.entries.append([part.ravel() for part in np.broadcast_arrays(rows, columns, weight)])

    def solve(self, what: str, methods: tuple[str, ...] = ("simplex",)) -> Solution:
        """The optimum by the first of HiGHS's methods that finds one. Presolve can leave a singular basis behind."""
        import highspy
        from scipy.sparse import csc_array

        rows, columns, weights = (np.concatenate(part) for part in zip(*self.entries, strict=True))
        matrix = csc_array((weights.astype(float), (rows, columns)), shape=(self.row_lower.size, self.cost.size))
        matrix.eliminate_zeros()
        model = highspy.HighsLp()
        model.num_row_, model.num_col_ = matrix.shape
        model.col_cost_, model.col_lower_, model.col_upper_ = self.cost, np.zeros_like(self.cost), self.upper
        model.row_lower_, model.row_upper_ = self.row_lower, self.row_upper
        model.a_matrix_.start_, model.a_matrix_.index_ = matrix.indptr, matrix.indices
        model.a_matrix_.value_ = matrix.data
        for method, presolve in product(methods, ("choose", "off")):
            solver = highspy.Highs()
            solver.setOptionValue("output_flag", False)
            solver.setOptionValue("solver", method)
            solver.setOptionValue("presolve", presolve)
            solver.passModel(model)
            solver.run()
            if solver.getModelStatus() == highspy.HighsModelStatus.kOptimal:
                values = np.array(solver.getSolution().col_value)
                return Solution(float(self.cost @ values), values)
        raise SolverError(f"{what}: HiGHS reports '{solver.modelStatusToString(solver.getModelStatus())}'")
