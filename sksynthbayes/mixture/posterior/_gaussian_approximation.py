"""A normal posterior, corrected for the inflation from a finite size ratio."""

from dataclasses import dataclass

import numpy as np

from ..._utils.typing import Array, Seed
from ..._utils.validation import check_option, check_sample_size, make_rng
from ...models import PosteriorSummaryMixin
from ._draws import ComponentDraws
from ._intervals import compute_student_interval
from ._variance import (
    apply_equation_16,
    compute_corrected_variance,
    compute_monte_carlo_error,
)


@dataclass(frozen=True, eq=False)
class GaussianApproximation(PosteriorSummaryMixin):
    """A normal posterior, from `MixturePosteriorEstimator.gaussian_approximation`.

    Its intervals are widened for the finite number of data sets, and its summary has
    the further column "mc_error".

    Attributes
    ----------
    mean : ndarray of shape (n_parameters,)
        The mean.
    covariance : ndarray of shape (n_parameters, n_parameters)
        The covariance.
    parameter_names : ndarray of shape (n_parameters,)
        The parameters' names.
    mc_error : ndarray of shape (n_parameters,)
        The standard error of `mean` that more data sets would remove.
    n_datasets : int
        The number of data sets that it was computed from.
    """

    mean: Array
    covariance: Array
    parameter_names: Array
    mc_error: Array
    n_datasets: int

    @property
    def parameter_names_(self) -> Array:
        """`parameter_names`, as every posterior of the library names it."""
        return self.parameter_names

    @property
    def sd(self) -> Array:
        """The standard deviation of each parameter."""
        return np.sqrt(self.covariance.diagonal())

    def sample_posterior(self, n_samples: int, random_state: Seed = None) -> Array:
        """Draw parameters from the normal distribution.

        Parameters
        ----------
        n_samples : int
            The number of draws.
        random_state : int, Generator or None, default=None
            Makes the result repeatable.

        Returns
        -------
        ndarray of shape (n_samples, n_parameters)
            Independent draws.
        """
        # B − W can have negative eigenvalues, even where its diagonal is positive.
        eigenvalues, eigenvectors = np.linalg.eigh(
            _compute_correlation(self.covariance)
        )
        factor = eigenvectors * np.sqrt(eigenvalues.clip(0))
        factor /= np.linalg.norm(factor, axis=1, keepdims=True).clip(1e-150)
        shape = check_sample_size(n_samples, len(self.mean)), len(self.mean)
        standard = make_rng(random_state).standard_normal(shape)
        return self.mean + self.sd * (standard @ factor.T)

    def _compute_interval(self, level: float) -> Array:
        variance = self.sd**2 + self.mc_error**2
        return compute_student_interval(self.mean, variance, self.n_datasets - 1, level)

    def _compute_mean_and_sd(self) -> tuple[Array, Array]:
        return self.mean, self.sd

    def _compute_extra_columns(self) -> dict[str, Array]:
        return {"mc_error": self.mc_error}


def _compute_correlation(covariance: Array) -> Array:
    sd = np.sqrt(covariance.diagonal()).clip(1e-150)
    return covariance / sd / sd[:, None]


def approximate_posterior(
    posterior: ComponentDraws, means: Array, size_ratio: float | None, method: str
) -> GaussianApproximation:
    """Return the normal approximation of `posterior`, given its components' `means`."""
    draws, names = posterior.draws, posterior.parameter_names_
    check_option("method", method, ("auto", "equation16", "subtract"))
    m, k, n_parameters = draws.shape
    between = np.cov(means.T).reshape(n_parameters, n_parameters)
    residuals = (draws - draws.mean(axis=1, keepdims=True)).reshape(-1, n_parameters)
    within = residuals.T @ residuals / (m * (k - 1))
    if method == "subtract":
        covariance = between - within
        if (is_negative := covariance.diagonal() < 0).any():
            raise ValueError(
                f"method='subtract' gives {names[is_negative][0]!r} a negative "
                "variance. Use method='auto', or raise size_ratio or n_datasets."
            )
    elif size_ratio is None:
        raise ValueError(
            f"method={method!r} needs the size of the real table. Pass n_original to "
            "fit_synthetic."
        )
    elif method == "equation16":
        covariance = apply_equation_16(between, size_ratio)
    else:
        sd = np.sqrt(
            compute_corrected_variance(
                between.diagonal(), within.diagonal(), size_ratio
            )
        )
        covariance = _compute_correlation(between + within) * np.outer(sd, sd)
    mc_error = compute_monte_carlo_error(between.diagonal(), m)
    return GaussianApproximation(means.mean(axis=0), covariance, names, mc_error, m)
