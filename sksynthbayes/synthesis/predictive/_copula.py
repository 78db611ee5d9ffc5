"""The distribution of the features: their margins, joined by a Gaussian copula.

It supplies the curvature of the additive model, and the features of synthetic rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri
from scipy.stats import norm

from ..._utils.typing import Array
from ._queries import RowQueries

_SQUARED_RADIUS = 1.5  # For each feature. Correlations are little changed by clipping.
_MAX_ERROR = 0.1  # Of a correlation. It grows with the number of features.
_MAX_CORRELATION = 0.999
_MIN_EIGENVALUE = 0.003


@dataclass(frozen=True, eq=False)
class Copula:
    """Each feature's codes are consecutive intervals of one latent normal.

    Attributes
    ----------
    probabilities : sequence of ndarray
        The probability of each feature's codes.
    orders : sequence of ndarray
        Its codes, in the order of their intervals.
    root : ndarray of shape (n_features, n_features)
        A square root of the latent correlation matrix.
    """

    probabilities: Sequence[Array]
    orders: Sequence[Array]
    root: Array

    def draw_codes(
        self, n_rows: int, rng: np.random.Generator, is_stratified: bool = False
    ) -> Array:
        """Return (n_features, n_rows) codes; if stratified, in exact shares."""
        codes = np.empty((len(self.orders), n_rows), np.intp)
        latents = self.root @ rng.standard_normal(codes.shape)
        for own, latent, shares, order in zip(
            codes, latents, self.probabilities, self.orders, strict=True
        ):
            ranks = np.empty(n_rows) if is_stratified else ndtr(latent)
            if is_stratified:
                ranks[latent.argsort()] = (np.arange(n_rows) + rng.random()) / n_rows
            own[:] = order[shares[order].cumsum()[:-1].searchsorted(ranks)]
        return codes


def _compute_latent_means(probabilities: Array, order: Array) -> Array:
    """Return the mean of the latent normal given each code."""
    shares = probabilities[order]
    densities = norm.pdf(ndtri(np.r_[0, shares.cumsum()[:-1], 1].clip(0, 1)))
    means = np.empty(len(order))
    means[order] = -np.diff(densities) / shares.clip(1e-12)
    return means.clip(-4, 4)


def measure_copula(
    queries: RowQueries,
    probabilities: Sequence[Array],
    orders: Sequence[Array],
    ranking: Array,
    rho: float,
) -> Copula:
    """Measure the correlations of as many features of `ranking` as `rho` resolves."""
    max_size = (_MAX_ERROR * queries.n_rows * np.sqrt(2 * rho) - 1) / _SQUARED_RADIUS
    means = [*map(_compute_latent_means, probabilities, orders, strict=True)]
    sds = np.sqrt([p @ m**2 for p, m in zip(probabilities, means, strict=True)])
    chosen = ranking[sds[ranking] > 0.1][: max(int(max_size), 2)]
    correlation = np.eye(len(orders))
    if len(chosen) > 1:

        def compute_scores(features: Array, _: Array) -> Array:
            scores = (np.r_[means[j] / sds[j], 0][features[j]] for j in chosen)
            return np.column_stack([*scores])  # An unpublished code scores 0.

        radius = np.sqrt(_SQUARED_RADIUS * len(chosen))
        sums, scale = queries.release_moments(compute_scores, len(chosen), radius, rho)
        correlation[np.ix_(chosen, chosen)] = _estimate_correlation(
            sums / queries.n_rows, scale / queries.n_rows, sds[chosen]
        )
    return Copula(probabilities, orders, np.linalg.cholesky(correlation))


def _estimate_correlation(moments: Array, error: float, sds: Array) -> Array:
    """Return a positive definite latent correlation, from noisy `moments` of scores."""
    covariance = moments[1:, 1:] - np.outer(moments[0, 1:], moments[0, 1:])
    # Each variance is 1 but for clipping, so a noisy one is shrunk to their mean.
    variances = covariance.diagonal()
    weight = 1 / (1 + (error / _MAX_ERROR * 5) ** 2)
    scales = np.sqrt((weight * variances + (1 - weight) * variances.mean()).clip(0.25))
    observed = covariance / np.outer(scales, scales)
    observed *= 1 - error**2 / (observed**2).clip(error**2)  # The non-negative garrote.
    # Discretising a latent attenuates its correlations by the sd of its means.
    latent = (observed / np.outer(sds, sds)).clip(-_MAX_CORRELATION, _MAX_CORRELATION)
    np.fill_diagonal(latent, 1)
    eigenvalues, axes = np.linalg.eigh(latent)
    latent = axes * eigenvalues.clip(max(error, _MIN_EIGENVALUE)) @ axes.T
    return latent / np.sqrt(np.outer(latent.diagonal(), latent.diagonal()))
