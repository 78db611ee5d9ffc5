"""The score of a coded row: its term in an analysis's estimating equations."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..._utils.typing import Array
from ..regression._families import FAMILIES, Observations
from ._lookup import CodeGrid

type Table = Any
"""A LookupTable, or on the private rows an ExactTable."""


@dataclass(frozen=True, eq=False)
class ScoreFunction:
    """An analysis's estimating function at a pilot estimate. It holds only arrays.

    Attributes
    ----------
    terms : list of LookupTable
        A regression's design matrix; or, without a family, the scores themselves.
    conditions : list of LookupTable
        A row's score is 0 where any of them is 0.
    family : str or None
        The likelihood whose gradient is the score.
    n_classes : int
        The number of the outcome's classes, or 0.
    responses : list of LookupTable
        The outcome, and then the offsets.
    parameters : ndarray
        The pilot estimate of a regression.
    """

    terms: Sequence[Table]
    conditions: Sequence[Table]
    family: str | None = None
    n_classes: int = 0
    responses: Sequence[Table] = ()
    parameters: Array = field(default_factory=lambda: np.empty(0))

    @np.errstate(all="ignore")
    def __call__(self, codes: Array) -> Array:
        """Map codes of shape (n_columns, n_rows) to scores, (n_rows, size).

        A score is 0 where it is not finite.
        """
        scores = np.concatenate([table.evaluate(codes) for table in self.terms])
        is_used = np.ones(codes.shape[1], bool)
        if self.family is not None:
            family = FAMILIES[self.family](self.n_classes)
            y, *offsets = (table.evaluate(codes)[0] for table in self.responses)
            is_used = np.isfinite(y)
            if family.has_classes:
                y = np.where(is_used, y, 0).astype(int)
            offset = sum(offsets, np.zeros(len(y)))
            data = Observations(scores, offset, y, np.ones(len(y)))
            scores = family.compute_gradients(self.parameters, data)
        for table in self.conditions:
            is_used &= table.evaluate(codes)[0] != 0
        scores[:, ~(is_used & np.isfinite(scores.sum(axis=0)))] = 0
        return scores.T

    def resolve_values(self, grid: CodeGrid, columns: Sequence[int]) -> ScoreFunction:
        """Return the function of rows that hold the values of `columns`, not codes."""
        terms, conditions, responses = (
            [grid.resolve_table(table, columns) for table in tables]
            for tables in (self.terms, self.conditions, self.responses)
        )
        return replace(self, terms=terms, conditions=conditions, responses=responses)
