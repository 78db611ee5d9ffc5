"""The default regression posterior, which allows for the noise in every sum.

The pooled sums satisfy ẑ = Ŝθ + (sampling error) + (noise in ẑ) − (noise in Ŝ)·θ.
The last term depends on θ, so the posterior is found as a fixed point.
"""

import numpy as np
from scipy.special import chdtri
from scipy.stats import truncnorm

from ..._utils.typing import Array
from ._gaussian_mixture import GaussianMixture
from ._model import LinearEquations, NoisySums, RegressionPrior

_N_ITERATIONS = 8
# A lattice of quantiles for the three uncertain terms of v.
_QUANTILES = (np.outer([1, 7, 13], np.arange(32)) % 32 + 0.5) / 32


def fit_noise_aware(sums: NoisySums, prior: RegressionPrior) -> GaussianMixture:
    """Return the posterior from balanced releases."""
    gram, noise = sums.gram.sum(axis=0), (sums.gram_sd**2).sum(axis=0)
    values, vectors = sums.decompose_pooled_xx()
    root, inverse_root = (vectors * np.sqrt(values)).T, (vectors / np.sqrt(values)).T

    size = len(values)
    theta, covariance = np.zeros(size), np.zeros((size, size))
    variances = np.array([prior.typical_variance])
    for _ in range(_N_ITERATIONS):
        # Using E[θθᵀ] keeps the intervals wide when θ itself is poorly known.
        errors = _compute_equation_noise(noise, np.outer(theta, theta) + covariance)
        privacy, rotation = np.linalg.eigh(inverse_root @ errors @ inverse_root.T)
        privacy = np.maximum(privacy, 0.0)
        equations = LinearEquations(
            rotation.T @ root,
            rotation.T @ inverse_root @ gram[:-1, -1],
            np.ones(size),
            privacy,
        )
        median_variance = np.median(variances)
        theta, covariance_root = equations.compute_posterior(
            median_variance, prior.coefficient_variance
        )
        covariance = covariance_root @ covariance_root.T
        # Least squares also fits the noise, which reduces the RSS by this amount.
        rss_bias = privacy @ (
            ((equations.design @ covariance_root) ** 2).sum(axis=1)
            / (median_variance + privacy)
        )
        variances = _compute_residual_variances(sums, gram, noise, theta, rss_bias)

    means, roots = equations.compute_posterior(variances, prior.coefficient_variance)
    weights = np.full(len(variances), 1 / len(variances))
    return GaussianMixture(weights, means, roots, variances)


def _compute_equation_noise(noise: Array, second_moment: Array) -> Array:
    """Return the covariance of the privacy noise in ẑ − Ŝθ, given E[θθᵀ]."""
    covariance = noise[:-1, :-1] * second_moment
    diagonal = noise[:-1, :-1] @ np.diag(second_moment) + noise[:-1, -1]
    np.fill_diagonal(covariance, diagonal)
    return covariance


def _compute_residual_variances(
    sums: NoisySums, gram: Array, noise: Array, theta: Array, rss_bias: float
) -> Array:
    """Return equally likely values of v, from the noisy residual sum of squares.

    Without noise these are quantiles of the usual scaled inverse chi-squared
    distribution.
    """
    contrast = np.append(theta, -1.0)
    squares = contrast**2
    rss_variance = 2 * squares @ noise @ squares - squares**2 @ np.diag(noise)
    n_rows = sums.n_rows.sum()
    rss = _compute_truncated_quantiles(
        _QUANTILES[0], contrast @ gram @ contrast + rss_bias, rss_variance, n_rows
    )
    weight = _compute_truncated_quantiles(
        _QUANTILES[1], sums.extra.sum(), np.sum(sums.extra_sd**2), n_rows
    )
    dof = weight - len(theta)
    # With no residual degree of freedom, only the bound |y| ≤ 1 is left.
    variances = np.where(
        dof >= 1, rss / chdtri(np.maximum(dof, 1), _QUANTILES[2]), _QUANTILES[0]
    )
    return np.clip(variances, 1e-14, 1.0)


def _compute_truncated_quantiles(
    quantiles: Array, noisy: float, variance: float, high: float
) -> Array:
    """Return posterior quantiles of a number in [0, high], given `noisy`."""
    if variance == 0:
        return np.full(len(quantiles), np.clip(noisy, 0.0, high))
    sd = np.sqrt(variance)
    return truncnorm.ppf(quantiles, -noisy / sd, (high - noisy) / sd, noisy, sd)
