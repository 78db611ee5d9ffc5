"""Regression methods that take each noisy S as exact, and so need no chain."""

import numpy as np
from scipy.special import softmax

from ..._utils.typing import Array
from ._gaussian_mixture import GaussianMixture
from ._model import LinearEquations, NoisySums, RegressionPrior, decompose_symmetric

_GRID_SIZE = 48


def fit_fast(
    sums: NoisySums, prior: RegressionPrior, variance: float = 1 / 3
) -> GaussianMixture:
    """Bayes-fixedS-fast: v is fixed too, at that of a uniform y.

    References
    ----------
    Alparslan, Yıldırım and Birbil, "Differentially Private Distributed Bayesian Linear
    Regression with MCMC", 2023, arXiv:2301.13778.
    """
    variances = np.array([variance])
    equations = LinearEquations.from_parties(*decompose_symmetric(sums.xx), sums)
    means, roots = equations.compute_posterior(variances, prior.coefficient_variance)
    return GaussianMixture(np.ones(1), means, roots, variances)


def fit_fixed_s(
    sums: NoisySums, prior: RegressionPrior, ridge: float = 1.0
) -> GaussianMixture:
    """Return the posterior of MCMC-fixedS, by a grid over v in place of a chain.

    References
    ----------
    Alparslan, Yıldırım and Birbil, "Differentially Private Distributed Bayesian Linear
    Regression with MCMC", 2023, arXiv:2301.13778.
    """
    values, vectors = decompose_symmetric(sums.xx)
    equations = LinearEquations.from_parties(values + ridge, vectors, sums)
    grid = np.log(prior.typical_variance) + np.linspace(-12, 12, _GRID_SIZE)
    for _ in range(3):  # Each pass narrows the grid to the high-density region.
        variances = np.exp(grid)
        means, roots = equations.compute_posterior(
            variances, prior.coefficient_variance
        )
        log_weights = (
            prior.compute_log_density(variances)
            + equations.compute_log_likelihoods(means, variances).sum(axis=1)
            - 0.5 * (means**2).sum(axis=1) / prior.coefficient_variance
            + np.linalg.slogdet(roots).logabsdet
        )
        support, step = grid[log_weights > log_weights.max() - 15], grid[1] - grid[0]
        grid = np.linspace(support[0] - step, support[-1] + step, _GRID_SIZE)
    return GaussianMixture(softmax(log_weights), means, roots, variances)


def fit_adassp(sums: NoisySums, deltas: Array) -> Array:
    """Return the ridge estimate of adaSSP, with one ridge term for each party.

    References
    ----------
    Wang, "Revisiting Differentially Private Linear Regression: Optimal and Adaptive
    Prediction & Estimation in Unbounded Domain", 2018.
    """
    size, failure_probability = sums.xy.shape[1], 0.05
    eigenvalue_bound = np.maximum(
        sums.extra - sums.extra_sd * np.sqrt(np.log(6 / deltas)), 0
    )
    required_eigenvalue = sums.gram_sd[:, 0, 0] * np.sqrt(
        size * np.log(2 * size**2 / failure_probability)
    )
    ridge = np.maximum(required_eigenvalue - eigenvalue_bound, 0).sum()
    matrix = sums.xx.sum(axis=0) + ridge * np.eye(size)
    return np.linalg.lstsq(matrix, sums.xy.sum(axis=0))[0]
