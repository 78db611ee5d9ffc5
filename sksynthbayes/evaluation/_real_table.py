"""A real table with its weights and groups, which is analysed without privacy."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import narwhals as nw
import numpy as np
import pandas as pd
from sklearn.base import clone

from .._utils.typing import Array
from .._utils.validation import check_sample_size
from ..analysis import Analysis
from ..domain.containers import Table, convert_to_array, read_table
from ..domain.validation.survey_design import SurveyDesign, split_design
from ._analyses import INTERVAL_COLUMNS


def _select_rows(X: Any, indices: Array) -> Any:
    if isinstance(X, pd.DataFrame):
        return X.take(indices)
    if nw.dependencies.is_into_dataframe(X):
        return nw.from_native(X, eager_only=True)[indices].to_native()
    return convert_to_array(X)[indices]


@dataclass(frozen=True, eq=False)
class RealTable:
    """The rows `X` in the user's container, without the columns of their `design`."""

    X: Any
    design: SurveyDesign

    @classmethod
    def read(cls, X: Any, sample_weight: Any, groups: Any) -> Self:
        """Return the table that `fit(X, sample_weight=..., groups=...)` would see."""
        X, design = split_design(X, sample_weight, groups)
        if design is None:
            n_rows = read_table(X).n_rows
            design = SurveyDesign(np.ones(n_rows), np.arange(n_rows), False, False)
        return cls(X, design)

    @cached_property
    def table(self) -> Table:
        """The columns of `X`."""
        return read_table(self.X)

    @property
    def fit_parameters(self) -> dict[str, Array]:
        """The arguments of `fit` that give the design."""
        design, parameters = self.design, {}
        if design.is_weighted:
            parameters["sample_weight"] = design.weights
        if design.is_grouped:
            parameters["groups"] = design.units
        return parameters

    def resize(self, n_samples: int, rng: np.random.Generator) -> Self:
        """Return `n_samples` rows of whole units, each used about equally often."""
        n_rows = check_sample_size(n_samples, len(self.table.columns))
        units = self.design.units
        n_units = units.max() + 1
        order = np.argsort(rng.permutation(n_units)[units], stable=True)
        copies, ranks = np.divmod(np.arange(n_rows), len(order))
        indices = order[ranks]
        design = replace(
            self.design,
            weights=self.design.weights[indices],
            units=pd.factorize(units[indices] + copies * n_units)[0],
        )
        return replace(self, X=_select_rows(self.X, indices), design=design)

    def draw_replicate_weights(self, count: int, rng: np.random.Generator) -> Array:
        """Return the rows' weights in `count` Bayesian bootstrap draws of the units."""
        units = self.design.units
        factors = rng.standard_exponential((count, units.max() + 1))
        return factors[:, units] * self.design.weights

    def summarize_analysis(self, analysis: Analysis, level: float) -> pd.DataFrame:
        """Return the intervals of `analysis` without privacy."""
        fitted = clone(analysis).fit(self.X, **self.fit_parameters)
        return fitted.summary(level)[INTERVAL_COLUMNS]
