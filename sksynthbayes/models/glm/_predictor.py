"""The linear predictor: its coefficients, and its posterior moments at new rows."""

from typing import Any

import numpy as np

from ..._utils.typing import Array
from .._predictive import map_row_blocks
from ..distributions import NormalPosterior


def compute_linear_predictor(coefficients: Array, X: Any) -> Array:
    """Apply raw `coefficients` (..., n_columns) to `X`, giving (..., n_rows).

    A coefficient beyond the number of features is the leading intercept.
    """
    flat = coefficients.reshape(-1, coefficients.shape[-1])
    first = flat.shape[1] - X.shape[1]
    # Each row's draws are contiguous in memory, which speeds up reductions over them.
    predictor = X @ np.ascontiguousarray(flat[:, first:].T)
    if first:
        predictor += flat[:, 0].copy()
    return predictor.T.reshape(*coefficients.shape[:-1], X.shape[0])


def compute_predictor_moments(normal: NormalPosterior, X: Any) -> tuple[Array, Array]:
    """Return the mean and variance of each row's linear predictor under `normal`."""

    def compute_variances(rows: Array) -> Array:
        loadings = compute_linear_predictor(normal.factor.T, rows)
        return np.einsum("ij,ij->j", loadings, loadings)

    variances = map_row_blocks(compute_variances, X, len(normal.mean))
    return compute_linear_predictor(normal.mean, X), variances


class CoefficientsMixin:
    """Provides `coef_` and `intercept_` for a model with a linear predictor."""

    n_features_in_: int

    def _get_coefficient_means(self) -> Array:
        """Return the posterior means, with any intercept first on the last axis."""
        raise NotImplementedError

    @property
    def coef_(self) -> Array:
        """The posterior mean of the features' coefficients."""
        return self._get_coefficient_means()[..., -self.n_features_in_ :]

    @property
    def intercept_(self) -> Any:
        """The posterior mean of the intercept, or 0 if the model has none."""
        means = self._get_coefficient_means()
        return np.sum(means[..., : -self.n_features_in_], axis=-1)
