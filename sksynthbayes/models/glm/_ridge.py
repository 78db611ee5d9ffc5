"""Conjugate inference for linear regression, by weighted ridge regression."""

import numpy as np

from ..._utils.typing import Array
from ..distributions import NormalInverseGamma, NormalPosterior
from ._design import Design
from ._laplace import compute_inverse_factor
from ._priors import compute_automatic_precision, compute_raw_precision

_AUTOMATIC_SCALE = 10.0
_RANK_TOLERANCE = 1e-13
_N_REFINEMENTS = 2
_MIN_RELATIVE_VARIANCE = 1e-32  # That of rounding errors.


class _Ridge:
    """Weighted least squares of `y` under multiples of one quadratic penalty.

    It works in the eigenvectors of the Gram matrix, with the redundant directions set
    exactly to zero. In those directions only the penalty, however small, determines the
    solution.
    """

    def __init__(self, design: Design, y: Array, penalty: Array) -> None:
        self.design, self.y = design, y
        gram = design.compute_gram(design.weights)
        norms = np.sqrt(
            gram.diagonal() + (design.compute_binary_ranges() == 0) * penalty.diagonal()
        )
        values, vectors = np.linalg.eigh(gram / norms / norms[:, None])
        self.is_identified = values > _RANK_TOLERANCE * values[-1]
        self.gram = np.diag(values * self.is_identified)
        self.basis = vectors / norms[:, None]
        self.penalty = self.basis.T @ penalty @ self.basis

    def solve(self, strength: float) -> tuple[NormalPosterior, float, float]:
        """Return the fit at unit variance, its sum of squares and effective size."""
        matrix, weights = self.design.matrix, self.design.weights
        penalty = strength * self.penalty
        factor = compute_inverse_factor(self.gram + penalty)
        point, residuals = np.zeros(len(factor)), self.y
        # Refining on the residuals removes the error of the normal equations.
        for _ in range(_N_REFINEMENTS):
            gradient = self.is_identified * (
                (weights * residuals) @ matrix @ self.basis
            )
            point += factor @ ((gradient - penalty @ point) @ factor)
            residuals = self.y - matrix @ (self.basis @ point)
        return (
            NormalPosterior(self.basis @ point, self.basis @ factor),
            float(weights @ residuals**2 + point @ penalty @ point),
            float(self.gram.diagonal() @ (factor**2).sum(axis=1)),
        )


def _fit_with_automatic_prior(
    design: Design, y: Array
) -> tuple[NormalPosterior, float, float]:
    """Return the coefficients at unit variance, the dof and the variance's scale.

    The prior belongs on the scale of y, but a conjugate one is in units of the noise.
    A first pass with a nearly flat prior therefore estimates the noise.
    """
    prior_mean = np.zeros(design.n_columns)
    if design.n_intercepts:
        prior_mean[0] = design.weights @ y / design.total_weight
    y = y - prior_mean[0]
    y_variance = design.weights @ y**2 / design.total_weight
    # The range allows for a large effect of a rare level.
    prior_variance = max(_AUTOMATIC_SCALE**2 * y_variance, np.ptp(y) ** 2) or 1.0
    ridge = _Ridge(design, y, compute_automatic_precision(design, 1.0, 1.0))
    variance = min_variance = _MIN_RELATIVE_VARIANCE * prior_variance
    for _ in range(2):
        fit, squares, size = ridge.solve(variance / prior_variance)
        # As in least squares, each coefficient that the data determine costs one dof.
        # With no residual dof, the noise may be as large as all of y's variation.
        dof = max(design.total_weight - size, 1.0)
        dof_deficit = round(dof - design.total_weight + size, 6)
        variance = max((squares + dof_deficit * y_variance) / dof, min_variance)
    return NormalPosterior(prior_mean + fit.mean, fit.factor), dof, variance


def fit_linear_model(
    design: Design, y: Array, prior_scale: float | None
) -> NormalInverseGamma:
    """Return the posterior of the raw coefficients; None is the automatic prior."""
    if prior_scale is None:
        fit, dof, variance = _fit_with_automatic_prior(design, y)
    else:
        fit, squares, _ = _Ridge(design, y, compute_raw_precision(design)).solve(
            prior_scale**-2
        )
        dof, variance = design.total_weight, squares / design.total_weight
    to_raw = design.make_raw_transform()
    unit = NormalPosterior(to_raw @ fit.mean, to_raw @ fit.factor)
    return NormalInverseGamma(unit, float(dof), float(variance))
