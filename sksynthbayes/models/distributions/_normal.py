"""The multivariate normal posterior."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri
from scipy.stats import qmc

from ..._utils.typing import Array

_N_INTEGRATION_DRAWS = 2048


@dataclass(frozen=True)
class NormalPosterior:
    """A normal distribution with covariance `factor @ factor.T`.

    Unlike the covariance, the factor stays accurate when features have large offsets.
    """

    mean: Array
    factor: Array

    @property
    def covariance(self) -> Array:
        return self.factor @ self.factor.T

    @property
    def sd(self) -> Array:
        return np.linalg.norm(self.factor, axis=1)

    def compute_quantiles(self, probabilities: Array) -> Array:
        return self.mean[:, None] + np.outer(self.sd, ndtri(probabilities))

    def sample(self, n_samples: int, rng: np.random.Generator) -> Array:
        return self.unstandardize(
            rng.standard_normal((n_samples, self.factor.shape[1]))
        )

    def unstandardize(self, standard: Array) -> Array:
        """Map rows from the standard normal's coordinates to the parameters'."""
        return self.mean + standard @ self.factor.T

    def get_integration_draws(self) -> Array:
        """Return deterministic quasi-Monte Carlo draws, in antithetic pairs."""
        engine = qmc.MultivariateNormalQMC(np.zeros(self.factor.shape[1]), seed=0)
        half = engine.random(_N_INTEGRATION_DRAWS // 2)
        return self.unstandardize(np.vstack([half, -half]))
