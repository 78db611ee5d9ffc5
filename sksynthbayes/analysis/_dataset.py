"""Rows with frequency weights, on which every analysis is computed."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from .._utils.typing import Array
from ..domain.expressions import Expression
from ..inference.pool import resample_systematically

type Rows = Mapping[str, pd.Series]
"""A Series for each column. Expressions name columns by text, so the keys are too."""


@dataclass(frozen=True, eq=False)
class Dataset:
    """`rows`, each of which stands for `weights` observations.

    With `units`, the weights are a survey's, and rows of one unit are dependent.
    """

    rows: Rows
    weights: Array
    is_synthetic: bool
    units: Array | None = None

    @classmethod
    def from_values(
        cls,
        values: Mapping[Hashable, pd.Series],
        weights: Array | None = None,
        *,
        is_synthetic: bool,
    ) -> Self:
        """Return the data set of `values`; without `weights`, each row counts once."""
        rows = {str(k): column.reset_index(drop=True) for k, column in values.items()}
        if weights is None:
            weights = np.ones(len(next(iter(rows.values()))))
        return cls(rows, np.asarray(weights, float), is_synthetic)

    def take(self, indices: Array) -> Self:
        """Return the rows at `indices`, which may be a boolean mask."""
        if indices.dtype == bool and indices.all():
            return self
        rows = {
            name: pd.Series(column.array[indices], dtype=column.dtype, copy=False)
            for name, column in self.rows.items()
        }
        units = None if self.units is None else self.units[indices]
        return replace(self, rows=rows, weights=self.weights[indices], units=units)

    def select(self, where: Expression | None) -> Self:
        """Return the rows that satisfy `where`, or raise ValueError if none does."""
        if where is None:
            return self
        if not (is_selected := where.select_rows(self.rows)).any():
            raise ValueError(
                f"No row satisfies where={where.text!r}"
                + " in a synthetic data set" * self.is_synthetic
                + ", so the subgroup is empty. Widen the condition."
            )
        return self.take(is_selected)

    def resample(self, n_rows: int, rng: np.random.Generator) -> Self:
        """Return `n_rows` unweighted rows, in the proportions of `weights`."""
        indices = rng.permutation(resample_systematically(self.weights, n_rows, rng))
        return replace(self.take(indices), weights=np.ones(n_rows), units=None)

    def draw_bootstrap_weights(self, rng: np.random.Generator) -> Array:
        """Return the weights of one Bayesian bootstrap replicate, by unit if given."""
        if self.units is None:
            return rng.standard_gamma(self.weights)
        return self.weights * rng.standard_exponential(self.units.max() + 1)[self.units]

    def merge_rows(self, columns: Sequence[str]) -> Self:
        """Return one row for each distinct combination of `columns`."""
        groups = np.zeros(len(self.weights), int)
        for name in columns:
            codes, uniques = pd.factorize(self.rows[name], use_na_sentinel=False)
            groups = pd.factorize(groups * len(uniques) + codes)[0]
        merged = self.take(np.unique(groups, return_index=True)[1])
        return replace(merged, weights=np.bincount(groups, self.weights))

    def find_missing(self, columns: Sequence[str]) -> Array:
        """Return the mask of the rows that lack a value in any of `columns`."""
        return np.any([self.rows[name].isna().to_numpy() for name in columns], axis=0)
