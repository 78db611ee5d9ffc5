"""Features that are products of the entries of one vector for each row."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from ..._utils.typing import Array
from .base import UNCONSTRAINED

# A step that fails is halved, and at last dropped, so the rest of its batch proceeds.
_STEP_FACTORS = (0.5,) * 10 + (0, 0)


class ProductDesign(ABC):
    """The entries `triangle` of u uᵀ for each of `n_rows` rows; see `Design`."""

    def __init__(self, triangle: tuple[Array, Array], n_rows: int) -> None:
        self._triangle, self._n_rows = triangle, n_rows

    @abstractmethod
    def _compute_vectors(self) -> Array:
        """Return each row's u, which starts with 1, in float32."""

    @cached_property
    def _clipped(self) -> Array:
        return self._compute_vectors()

    @cached_property
    def _matrix(self) -> Array:
        """The transpose of Ψ, which only batches need."""
        vectors, (rows, columns) = self._clipped.T.copy(), self._triangle
        return vectors[rows] * vectors[columns]

    def _build_form(self, coefficients: Array) -> Array:
        form = np.zeros(2 * [self._triangle[1].max() + 1], np.float32)
        form[self._triangle] = coefficients
        return form

    def evaluate(self, coefficients: Array) -> Array:
        """Return each row's quadratic form."""
        if not coefficients.any():
            shape = self._n_rows, *coefficients.shape[1:]
            return np.zeros(shape, coefficients.dtype)
        if coefficients.ndim == 2:
            return self._matrix.T @ coefficients
        return self._evaluate_form(self._clipped, coefficients)

    def _evaluate_form(self, vectors: Array, coefficients: Array) -> Array:
        products = vectors @ self._build_form(coefficients)
        return np.einsum("ij,ij->i", products, vectors).astype(float)

    def accumulate(self, weights: Array) -> Array:
        """Return the weighted sums of the products."""
        if weights.ndim == 2:
            return self._matrix @ weights
        weighted = self._clipped * weights.astype(np.float32)[:, None]
        return (weighted.T @ self._clipped)[self._triangle].astype(float)

    def compute_curvature(self, weights: Array, penalties: Array) -> Any:
        """Return the Cholesky factor of the penalised Hessian, if it is needed."""
        if penalties.min() == UNCONSTRAINED:
            return None
        means = (self.accumulate(weights) / weights.sum()).astype(np.float32)
        centred = self._matrix - means[:, None]
        centred *= np.sqrt(weights, dtype=np.float32)
        hessian = (centred @ centred.T).astype(float)
        # The second term exceeds the rounding error of float32 sums.
        return cho_factor(hessian + np.diag(penalties + 1e-4 * hessian.diagonal()))

    def tilt_weights(
        self,
        weights: Array,
        multipliers: Array,
        targets: Array,
        penalties: Array,
        curvature: Any,
    ) -> Array:
        """Take a Newton step, halved until the convex dual objective falls."""
        if curvature is None:
            return np.zeros(targets.shape)
        totals = weights.sum(axis=0)
        penalties = penalties[:, None] if weights.ndim == 2 else penalties
        residuals = targets - self.accumulate(weights) - penalties * multipliers
        step = cho_solve(curvature, residuals)
        change = self.evaluate(step.astype(weights.dtype))
        largest = change.max(axis=0)
        change -= largest
        rounding = np.finfo(weights.dtype).resolution * totals
        for factor in _STEP_FACTORS:
            tilted = weights * np.exp(change)
            ratios = tilted.sum(axis=0, dtype=float) / totals
            with np.errstate(divide="ignore"):
                growth = totals * (np.log(ratios) + largest)
            gain = (step * (targets - penalties * (multipliers + step / 2))).sum(axis=0)
            if (is_descent := (ratios > 0) & (growth <= gain + rounding)).all():
                np.divide(tilted, ratios, out=weights)
                multipliers += step
                break
            shares = np.where(is_descent, 1, factor).astype(np.float32)
            step, change, largest = step * shares, change * shares, largest * shares
        return residuals
