"""The regression posterior: a Gaussian mixture with a residual variance each."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri
from sklearn.utils import gen_batches

from ..._utils.typing import Array
from ...models import get_interval_probabilities

_BATCH_ENTRIES = 200_000  # Array entries in a batch, to bound memory.


@dataclass(frozen=True)
class GaussianMixture:
    """A posterior of coefficients θ and residual variance v.

    With probability ``weights[k]``, v is ``variances[k]`` and θ is ``means[k]``
    plus ``roots[k]`` times a standard normal vector.
    """

    weights: Array
    means: Array
    roots: Array
    variances: Array

    @property
    def mean(self) -> Array:
        """The posterior mean of θ."""
        return self.weights @ self.means

    @property
    def sd(self) -> Array:
        """The posterior sd of θ, by the law of total variance."""
        within = (self.roots**2).sum(axis=-1)
        return np.sqrt(self.weights @ (within + (self.means - self.mean) ** 2))

    def rescale(self, matrix: Array, offset: Array, y_scale: float) -> GaussianMixture:
        """Return the posterior of ``matrix @ θ + offset`` and ``y_scale**2 * v``."""
        return GaussianMixture(
            self.weights,
            self.means @ matrix.T + offset,
            matrix @ self.roots,
            self.variances * y_scale**2,
        )

    def sample(self, rng: np.random.Generator, size: int) -> Array:
        """Return `size` independent draws of θ."""
        components = rng.choice(len(self.weights), size, p=self.weights)
        draws = rng.standard_normal((size, self.means.shape[1]))
        for k in np.unique(components):
            rows = components == k
            draws[rows] = self.means[k] + draws[rows] @ self.roots[k].T
        return draws

    def compute_intervals(
        self, rows: Array, level: float, *, predictive: bool
    ) -> Array:
        """Return central intervals of ``rows @ θ``, plus a residual if `predictive`."""
        limits, tail = np.empty((len(rows), 2)), get_interval_probabilities(level)[0]
        step = max(1, _BATCH_ENTRIES // self.means.size)
        for batch in gen_batches(max(len(rows), 1), step):
            block = rows[batch]
            projected = block @ self.roots
            variances = np.einsum("knd,knd->nk", projected, projected)
            sds = np.sqrt(variances + predictive * self.variances)
            means = block @ self.means.T
            limits[batch, 0] = _find_mixture_quantile(self.weights, means, sds, tail)
            limits[batch, 1] = -_find_mixture_quantile(self.weights, -means, sds, tail)
        return limits


def _find_mixture_quantile(
    weights: Array, means: Array, sds: Array, probability: float
) -> Array:
    """Return a quantile of each row's normal mixture, by Newton steps in a bracket."""
    component_quantiles = means + sds * ndtri(probability)
    low = component_quantiles.min(axis=1)
    high = component_quantiles.max(axis=1)
    point = component_quantiles @ weights
    for _ in range(60):
        z = (point[:, None] - means) / sds
        residual = ndtr(z) @ weights - probability
        has_converged = np.abs(residual) < 1e-6 * probability
        if has_converged.all():
            break
        low = np.where(residual < 0, point, low)
        high = np.where(residual < 0, high, point)
        density = (np.exp(-(z**2) / 2) / sds) @ weights / np.sqrt(2 * np.pi)
        newton = point - residual / np.maximum(density, 1e-300)
        step = np.where((low < newton) & (newton < high), newton, (low + high) / 2)
        point = np.where(has_converged, point, step)
    return point
