"""Conjugate inference on a Gaussian's mean and covariance, on plain arrays."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import chdtri

from ..._utils.typing import Array
from ...mcmc.wishart import sample_bartlett_factor


@dataclass(frozen=True)
class GaussianBelief:
    """A normal-inverse-Wishart distribution of a Gaussian's mean and covariance.

    Attributes
    ----------
    mean : ndarray of shape (n_features,)
        The centre of the mean.
    count : float
        The prior sample size of `mean`: given the covariance, that of the mean is the
        covariance over `count`. Zero is a flat prior, and infinity a known mean.
    variance : ndarray of shape (n_features, n_features)
        The scale of the covariance.
    dof : float
        The prior sample size of `variance`. Each variance is scaled inverse χ² with
        `dof` degrees of freedom, for any number of features, so the inverse
        Wishart has `dof + n_features - 1`. Infinity is a known covariance.

    Examples
    --------
    >>> flat = GaussianBelief(np.zeros(1), 0.0, np.zeros((1, 1)), 0.0)
    >>> update_gaussian(flat, 11, np.array([5.0]), np.array([[40.0]]))
    GaussianBelief(mean=array([5.]), count=11.0, variance=array([[4.]]), dof=10.0)
    """

    mean: Array
    count: float
    variance: Array
    dof: float


def gaussian_statistics(X: Array, weights: Array) -> tuple[float, Array, Array]:
    """Reduce weighted rows to their sufficient statistics.

    Parameters
    ----------
    X : ndarray of shape (n_rows, n_features)
        The rows.
    weights : ndarray of shape (n_rows,)
        How often each was observed.

    Returns
    -------
    count : float
        The number of observations.
    mean : ndarray of shape (n_features,)
        Their mean.
    scatter : ndarray of shape (n_features, n_features)
        The sum of the outer products of their deviations from it.

    Examples
    --------
    >>> gaussian_statistics(np.array([[1.0], [3.0]]), np.array([2, 2]))
    (4.0, array([2.]), array([[4.]]))
    """
    count = float(weights.sum())
    origin = X[np.argmax(weights)]  # Gives a constant column a scatter of exactly 0.
    deviations = np.subtract(X, origin, dtype=float)
    offset = weights @ deviations / count
    deviations -= offset
    deviations *= np.sqrt(weights)[:, None]
    return count, origin + offset, deviations.T @ deviations


def update_gaussian(
    prior: GaussianBelief, count: float, mean: Array, scatter: Array
) -> GaussianBelief:
    """Update a belief by the sufficient statistics of some rows.

    Parameters
    ----------
    prior : GaussianBelief
        The prior.
    count : float
        The number of rows.
    mean : ndarray of shape (n_features,)
        Their mean.
    scatter : ndarray of shape (n_features, n_features)
        The sum of the outer products of their deviations from it.

    Returns
    -------
    GaussianBelief
        The posterior.

    Examples
    --------
    >>> known_variance = GaussianBelief(np.zeros(1), 1.0, np.eye(1), np.inf)
    >>> update_gaussian(known_variance, 3, np.array([4.0]), np.eye(1)).mean
    array([3.])
    """
    mean_difference, total = mean - prior.mean, prior.count + count
    data_weight = count / total
    center = (
        prior.mean
        if prior.count == np.inf
        else mean - (1 - data_weight) * mean_difference
    )
    if prior.dof == np.inf:
        return GaussianBelief(center, total, prior.variance, np.inf)
    dof = prior.dof + count - (prior.count == 0)  # A flat mean costs one dof.
    if not dof > 0:
        raise ValueError(
            f"Too few rows to estimate a variance: n_samples = {count:g}. Give more "
            "rows, a prior on the variance, or a known variance."
        )
    squares = prior.dof * prior.variance + scatter
    squares = squares + count * (1 - data_weight) * np.outer(
        mean_difference, mean_difference
    )
    return GaussianBelief(center, total, squares / dof, dof)


def _compute_root(covariance: Array) -> Array:
    """Return R with R R' = `covariance`, which may be singular or badly scaled."""
    sd = np.sqrt(covariance.diagonal())
    divisor = np.where(sd > 0, sd, 1)
    values, vectors = np.linalg.eigh(covariance / divisor / divisor[:, None])
    return sd[:, None] * vectors * np.sqrt(values.clip(0))


def draw_gaussians(
    belief: GaussianBelief, n_draws: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Draw means and covariances from a proper belief.

    Parameters
    ----------
    belief : GaussianBelief
        Its `count` and `dof` must be positive.
    n_draws : int
        The number of draws.
    rng : Generator
        The source of randomness.

    Returns
    -------
    means : ndarray of shape (n_draws, n_features)
        The means.
    roots : ndarray of shape (n_draws, n_features, n_features)
        Each covariance is `root @ root.T`, so `mean + z @ root.T` generates rows from
        standard normal `z`.

    Examples
    --------
    >>> belief = GaussianBelief(np.zeros(2), 10.0, np.eye(2), 9.0)
    >>> means, roots = draw_gaussians(belief, 5, np.random.default_rng(0))
    >>> means.shape, roots.shape
    ((5, 2), (5, 2, 2))
    """
    size = len(belief.mean)
    shape = (n_draws, size, size)
    roots = np.broadcast_to(_compute_root(belief.variance), shape)
    if belief.dof < np.inf:
        bartlett = sample_bartlett_factor(
            rng, np.full(n_draws, belief.dof + size - 1), size
        )
        roots = np.sqrt(belief.dof) * roots @ np.linalg.inv(bartlett.mT)
    noise = roots @ rng.standard_normal((n_draws, size, 1))
    return belief.mean + noise[..., 0] / np.sqrt(belief.count), roots


def compute_expected_variance(variance: Any, dof: float) -> Any:
    """Return the mean of a scaled inverse χ², which is infinite up to 2 `dof`."""
    return variance / (1 - 2 / dof) if dof > 2 else np.full_like(variance, np.inf)


def compute_variance_quantiles(
    variance: Any, dof: float, probabilities: Array
) -> Array:
    """Return quantiles of a scaled inverse χ², along a new last axis."""
    return np.multiply.outer(variance, dof / chdtri(dof, probabilities))
