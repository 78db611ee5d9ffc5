"""The conjugate posterior of a linear regression with unknown variance."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag
from scipy.special import stdtrit

from ..._utils.typing import Array
from ._conjugate_gaussian import compute_expected_variance, compute_variance_quantiles
from ._normal import NormalPosterior


@dataclass(frozen=True)
class NormalInverseGamma:
    """Coefficients, then a noise variance that is scaled inverse χ²(dof, variance).

    `unit_posterior` is the distribution of the coefficients at a noise variance of 1.
    Moments that `dof` is too small for are infinite.
    """

    unit_posterior: NormalPosterior
    dof: float
    variance: float

    @property
    def mean(self) -> Array:
        return np.append(
            self.unit_posterior.mean, compute_expected_variance(self.variance, self.dof)
        )

    @property
    def covariance(self) -> Array:
        expected = compute_expected_variance(self.variance, self.dof)
        if self.dof <= 2:
            return np.diag(np.full(len(self.mean), np.inf))
        variance_of_variance = (
            2 * expected**2 / (self.dof - 4) if self.dof > 4 else np.inf
        )
        return block_diag(
            expected * self.unit_posterior.covariance, variance_of_variance
        )

    def compute_student_quantiles(
        self, center: Array, sd: Array, probabilities: Array
    ) -> Array:
        """Return quantiles of quantities that are N(center, sd²) at unit variance."""
        offsets = np.sqrt(self.variance) * stdtrit(self.dof, probabilities)
        return center[:, None] + np.outer(sd, offsets)

    def compute_quantiles(self, probabilities: Array) -> Array:
        return np.vstack(
            [
                self.compute_student_quantiles(
                    self.unit_posterior.mean, self.unit_posterior.sd, probabilities
                ),
                compute_variance_quantiles(self.variance, self.dof, probabilities),
            ]
        )

    def sample(self, n_samples: int, rng: np.random.Generator) -> Array:
        variance = self.dof * self.variance / rng.chisquare(self.dof, (n_samples, 1))
        noise = rng.standard_normal((n_samples, len(self.unit_posterior.mean)))
        return np.hstack(
            [self.unit_posterior.unstandardize(np.sqrt(variance) * noise), variance]
        )
