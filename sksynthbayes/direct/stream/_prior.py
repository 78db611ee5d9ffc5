"""The prior of a stream's mean and sd. A particle is a row (mean, log sd)."""

import numpy as np
from scipy.special import softmax

from ..._utils.typing import Array
from ...mcmc.weights import logsumexp, sample_categorical

_MEAN_POWERS = np.arange(2, 13)
_SD_POWERS = np.arange(-9, 12.5, 0.5)


class StreamPrior:
    """Independent μ ~ N(mean, sd²) and σ² ~ IG(shape, scale).

    A prior of None is a mixture of these over many powers of ten.
    A single component would be misspecified for data in other units.
    """

    def __init__(
        self,
        mean_prior: tuple[float, float] | None,
        variance_prior: tuple[float, float] | None,
    ) -> None:
        if mean_prior is None:
            self._center, self._variances = 0.0, 100.0**_MEAN_POWERS
            self._mean_log_weights = -2 * np.log(_MEAN_POWERS - 1)
        else:
            self._center, self._variances = mean_prior[0], np.square(mean_prior[1:])
            self._mean_log_weights = np.zeros(1)
        if variance_prior is None:
            self._shape, self._scales = 1.0, 100.0**_SD_POWERS
            self._sd_log_weights = -np.log1p(((_SD_POWERS - 1) / 2) ** 2)
        else:
            self._shape, self._scales = variance_prior[0], np.array(variance_prior[1:])
            self._sd_log_weights = np.zeros(1)

    def _compute_mean_terms(self, particles: Array) -> Array:
        """Return the joint log density of each mean and each component."""
        distances = (particles[:, :1] - self._center) ** 2 / self._variances
        return self._mean_log_weights - 0.5 * (np.log(self._variances) + distances)

    def _compute_sd_terms(self, particles: Array) -> Array:
        """Return the joint log density of each log sd and each component."""
        logs = self._sd_log_weights + self._shape * (
            np.log(self._scales) - 2 * particles[:, 1:]
        )
        return logs - self._scales * np.exp(-2 * particles[:, 1:])

    def compute_log_density(self, particles: Array) -> Array:
        """Return the log density of each particle, up to a constant."""
        return logsumexp(self._compute_mean_terms(particles)) + logsumexp(
            self._compute_sd_terms(particles)
        )

    def sample_particles(self, rng: np.random.Generator, size: int) -> Array:
        """Return `size` particles from the prior."""
        variances = rng.choice(self._variances, size, p=softmax(self._mean_log_weights))
        scales = rng.choice(self._scales, size, p=softmax(self._sd_log_weights))
        precisions = np.maximum(rng.gamma(self._shape, size=size), 1e-40) / scales
        mean = rng.normal(self._center, np.sqrt(variances))
        return np.column_stack([mean, -np.log(precisions) / 2])

    def run_gibbs_step(
        self, rng: np.random.Generator, particles: Array, values: Array
    ) -> Array:
        """Draw each particle's μ, then σ, given its own column of `values`."""
        count, variance = len(values), np.exp(2 * particles[:, 1])
        prior_variance = self._variances[
            sample_categorical(rng, self._compute_mean_terms(particles))
        ]
        posterior_variance = 1 / (1 / prior_variance + count / variance)
        total = self._center / prior_variance + values.sum(axis=0) / variance
        mean = rng.normal(posterior_variance * total, np.sqrt(posterior_variance))

        residuals = values - mean
        scale = self._scales[sample_categorical(rng, self._compute_sd_terms(particles))]
        scale = scale + np.einsum("tn,tn->n", residuals, residuals) / 2
        variance = scale / rng.gamma(self._shape + count / 2, size=len(mean))
        return np.column_stack([mean, np.log(variance) / 2])
