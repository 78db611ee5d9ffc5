"""A regression's predictions for new rows, given draws of its parameters."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags

from ..._utils.typing import Array, Seed
from ..._utils.validation import make_rng
from ...domain.containers import read_table
from .._dataset import Dataset
from .._estimate import Estimate
from .._spec import list_columns
from ._factors import CategoricalFactor
from ._model import RegressionModel


class OutcomeModel(BaseEstimator):
    """`model`, fitted as `estimates`, in the protocol of `models.predictive_interval`.

    The methods take the rows that `encode_rows` returns.
    """

    def __init__(self, model: RegressionModel, estimates: Sequence[Estimate]) -> None:
        self.model = model
        self.estimates = estimates

    @property
    def classes_(self) -> Array:
        """The outcome's classes, if it has any."""
        if (classes := self.model.outcome.classes) is None:
            raise AttributeError("The outcome is a number, and so has no classes_.")
        return pd.Index(classes.values, tupleize_cols=False).to_numpy()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "classifier" if hasattr(self, "classes_") else "regressor"
        return tags

    def select_columns(self, X: Any) -> pd.DataFrame:
        """Return the columns of the table `X` that the formula's right side reads."""
        needed = list_columns(self.model.spec.predictors)
        if isinstance(X, pd.DataFrame) and needed:  # Others may have any dtype.
            selected = X.loc[:, [str(name) in needed for name in X]]
            X = selected if selected.shape[1] else X
        table = read_table(X)
        rows = Dataset.from_values(table.columns, is_synthetic=False).rows
        if absent := [name for name in needed if name not in rows]:
            raise ValueError(f"X lacks the column(s) {absent}, which the formula uses.")
        return pd.DataFrame({name: rows[name] for name in needed}, range(table.n_rows))

    def encode_rows(self, table: pd.DataFrame) -> Array:
        """Return the design matrix, with the offset last. New levels are pooled."""
        design = self.model.design
        values = design.evaluate_factors(table)
        for expression, (_, is_defined) in values.items():
            factor = design.factors[expression]
            if (
                isinstance(factor, CategoricalFactor)
                and factor.levels.pooled is not None
            ):
                # The index -1 of an unlisted level is that of the pooled one.
                is_defined = is_defined | table[expression.columns].notna().all(axis=1)
            if not is_defined.all():
                row = table[expression.columns].iloc[np.argmin(is_defined)].to_dict()
                raise ValueError(
                    f"{expression.text!r} is missing, not finite or a new level for "
                    f"the row of X with {row}. Correct or drop that row."
                )
        return design.assemble(values, len(table)).T

    def _compute_mean(self, parameters: Array, X: Array) -> Array:
        return self.model.outcome.family.compute_mean(parameters, X.T[:-1], X.T[-1])

    def _pool_dispersion(self) -> Array:
        return np.concatenate([estimate.dispersion for estimate in self.estimates])

    def conditional_proba(self, parameters: Array, X: Array) -> Array:
        """Return class probabilities, of shape (n_draws, n_rows, n_classes)."""
        mean = self._compute_mean(parameters, X).swapaxes(1, 2)
        return np.concatenate([1 - mean, mean], axis=2) if mean.shape[2] == 1 else mean

    def conditional_moments(self, parameters: Array, X: Array) -> tuple[Array, Array]:
        """Return a new outcome's mean and variance, each (n_draws, n_rows)."""
        mean, family = (
            self._compute_mean(parameters, X)[:, 0],
            self.model.outcome.family,
        )
        return mean, family.compute_variance(mean, self._pool_dispersion())

    def conditional_sample(
        self, parameters: Array, X: Array, random_state: Seed = None
    ) -> Array:
        """Return one new outcome for each draw and row."""
        mean, family = (
            self._compute_mean(parameters, X)[:, 0],
            self.model.outcome.family,
        )
        return family.draw_outcomes(
            mean, self._pool_dispersion(), make_rng(random_state)
        )

    def predict(self, X: Array) -> Array:
        """Return the expected outcome or the class probabilities, at the estimates."""
        parameters = np.array([estimate.posterior_mean_ for estimate in self.estimates])
        if hasattr(self, "classes_"):
            return self.conditional_proba(parameters, X).mean(axis=0)
        return self._compute_mean(parameters, X)[:, 0].mean(axis=0)
