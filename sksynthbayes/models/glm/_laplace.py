"""The posterior of a generalised linear model, and its Laplace approximation."""

import warnings
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack
from sklearn.exceptions import ConvergenceWarning

from ..._utils.typing import Array
from ..distributions import NormalPosterior
from ._design import GramSource
from ._likelihoods import Likelihood

# The Newton decrement is the squared distance to the mode, in posterior sds.
_TOLERANCE = 1e-7
_COSTLY_TOLERANCE = 1e-5
_MAX_ITERATIONS = 500
_CHEAP_HESSIAN = 500_000  # Rows times squared parameters.
_MIN_CONVERGENCE_RATIO = 0.5
_BATCH_ENTRIES = 2**16


@dataclass
class LogPosterior:
    """A likelihood and a normal prior, over flat working coefficients."""

    design: GramSource
    likelihood: Likelihood
    prior_mean: Array
    prior_precision: Array

    def __call__(self, points: Array) -> Array:
        """Return the log density of each row of `points`."""
        matrix, n_outputs = self.design.matrix, self.likelihood.n_outputs
        offsets = points - self.prior_mean
        values = -0.5 * ((offsets @ self.prior_precision) * offsets).sum(axis=1)
        size = max(_BATCH_ENTRIES // (matrix.shape[0] * n_outputs), 1)
        for start in range(0, len(points), size):
            batch = points[start : start + size].reshape(-1, matrix.shape[1])
            predictor = (batch @ matrix.T).reshape(-1, n_outputs, matrix.shape[0])
            values[start : start + size] += self.likelihood.compute_log_likelihood(
                predictor
            )[0]
        return values

    def compute_value_and_gradient(self, point: Array) -> tuple[float, Array, Array]:
        """Return the log density, its gradient and the rows' expected outcomes."""
        matrix, likelihood = self.design.matrix, self.likelihood
        predictor = point.reshape(likelihood.n_outputs, -1) @ matrix.T
        value, mean = likelihood.compute_log_likelihood(predictor)
        residuals = likelihood.weighted_outcomes - likelihood.weights * mean
        offset = point - self.prior_mean
        prior_gradient = self.prior_precision @ offset
        gradient = (residuals @ matrix).ravel() - prior_gradient
        return float(value - 0.5 * offset @ prior_gradient), gradient, mean

    def compute_covariance_factor(self, mean: Array) -> Array:
        """Factorise the inverse curvature, where `mean` are the expected outcomes."""
        information = self.likelihood.compute_information(self.design, mean)
        return compute_inverse_factor(information + self.prior_precision)


def compute_inverse_factor(precision: Array) -> Array:
    """Return the upper triangular F for which F F' is the inverse of `precision`."""
    root, failed = lapack.dpotrf(precision)
    if failed or not np.isfinite(root).all():
        raise ValueError(
            "The posterior is numerically singular: the features are too extreme or "
            "too collinear for this prior. Standardise X, drop redundant columns, or "
            "use prior_scale='auto'."
        )
    return lapack.dtrtri(root)[0]


def _compute_quasi_newton_step(
    gradient: Array, factor: Array, history: list[tuple[Array, Array]]
) -> Array:
    """Apply the inverse curvature `factor`, updated by BFGS, to the gradient."""
    coefficients = []
    for displacement, gradient_change in reversed(history):
        coefficients.append(displacement @ gradient / (displacement @ gradient_change))
        gradient = gradient - coefficients[-1] * gradient_change
    step = factor @ (gradient @ factor)
    for (displacement, gradient_change), coefficient in zip(
        history, reversed(coefficients), strict=True
    ):
        step += (
            coefficient - gradient_change @ step / (displacement @ gradient_change)
        ) * displacement
    return step


@np.errstate(over="ignore", invalid="ignore")  # The line search rejects overflows.
def fit_laplace_approximation(
    posterior: LogPosterior,
    start: Array,
    warm_start: NormalPosterior | None = None,
    min_tolerance: float = 0.0,
) -> NormalPosterior:
    """Return the normal approximation at the mode, with an upper triangular factor.

    `warm_start` is the same for similar data, and is used if its mode has a higher
    density than `start`. Where the Hessian is costly, it is formed only when BFGS
    stalls, and at the end. `min_tolerance` can loosen the limit on the Newton decrement
    before the last step.
    """
    point, factor = start, None
    value, gradient, mean = posterior.compute_value_and_gradient(start)
    if (
        warm_start is not None
        and (warm := posterior.compute_value_and_gradient(warm_start.mean))[0] > value
    ):
        point = warm_start.mean
        factor = warm_start.factor
        (value, gradient, mean) = warm
    is_hessian_cheap = mean.shape[1] * len(start) ** 2 <= _CHEAP_HESSIAN
    tolerance = max(
        _TOLERANCE if is_hessian_cheap else _COSTLY_TOLERANCE, min_tolerance
    )
    history: list[tuple[Array, Array]] = []
    decrements: list[float] = []
    for _ in range(_MAX_ITERATIONS):
        is_stale = factor is None or is_hessian_cheap
        if factor is not None and not is_hessian_cheap:
            step = _compute_quasi_newton_step(gradient, factor, history)
            decrement = float(step @ gradient)
            is_stale = not decrement > tolerance / 4 or (
                len(decrements) > 1
                and decrement > _MIN_CONVERGENCE_RATIO**2 * decrements[-2]
            )
        if factor is None or is_stale:
            factor = posterior.compute_covariance_factor(mean)
            history = []
            decrements = []
            step = factor @ (gradient @ factor)
            decrement = float(step @ gradient)
            if decrement < tolerance:
                return NormalPosterior(point + step, factor)
        decrements.append(decrement)
        min_value = value - 1e-12 * (abs(value) + 1)  # Tolerate rounding errors.
        while (
            not (trial := posterior.compute_value_and_gradient(point + step))[0]
            >= min_value
        ):
            step = step / 4
            if not np.isfinite(step).all():
                raise ValueError("The likelihood overflows. Rescale X and y.")
        if not is_hessian_cheap and step @ (gradient_change := gradient - trial[1]) > 0:
            history.append((step, gradient_change))
        point = point + step
        value, gradient, mean = trial
    warnings.warn(
        "The search for the posterior mode did not converge. Standardise X, or use "
        "a smaller prior_scale.",
        ConvergenceWarning,
        stacklevel=2,
    )
    return NormalPosterior(point, posterior.compute_covariance_factor(mean))
