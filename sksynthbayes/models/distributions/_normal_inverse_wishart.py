"""The conjugate posterior of a Gaussian, as a distribution of parameter vectors."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag
from scipy.special import chdtri, stdtrit
from sklearn.utils import gen_batches

from ..._utils.typing import Array
from ._conjugate_gaussian import (
    GaussianBelief,
    compute_expected_variance,
    compute_variance_quantiles,
    draw_gaussians,
)

# Consecutive Fibonacci numbers give a low-discrepancy lattice on a square.
_LATTICE_SIZE, _LATTICE_STRIDE = 10946, 6765
_BLOCK_ENTRIES = 2**22


@dataclass(frozen=True)
class NormalInverseWishart:
    """A belief as a distribution of the unknown means, then the upper triangle."""

    belief: GaussianBelief

    @property
    def means(self) -> Array:
        """The indices of the unknown means."""
        return np.arange(len(self.belief.mean) * (self.belief.count < np.inf))

    @property
    def pairs(self) -> tuple[Array, ...]:
        """The rows and columns of the unknown covariances."""
        return np.triu_indices(len(self.belief.mean) * (self.belief.dof < np.inf))

    @property
    def mean(self) -> Array:
        expected = compute_expected_variance(self.belief.variance, self.belief.dof)
        return np.append(self.belief.mean[self.means], expected[self.pairs])

    @property
    def covariance(self) -> Array:
        dof, (i, j) = self.belief.dof, self.pairs
        if dof <= 2:
            return np.diag(np.full(len(self.mean), np.inf))
        expected = compute_expected_variance(self.belief.variance, dof)
        mean_block = expected[np.ix_(self.means, self.means)] / self.belief.count
        if dof <= 4 or len(i) == 0:
            return block_diag(mean_block, np.diag(np.full(len(i), np.inf)))
        cross_products = expected[np.ix_(i, i)] * expected[np.ix_(j, j)]
        cross_products += expected[np.ix_(i, j)] * expected[np.ix_(j, i)]
        joint = (
            2 * np.outer(expected[i, j], expected[i, j]) + (dof - 2) * cross_products
        )
        return block_diag(mean_block, joint / ((dof - 1) * (dof - 4)))

    def compute_quantiles(self, probabilities: Array) -> Array:
        belief, (i, j) = self.belief, self.pairs
        errors = np.sqrt(belief.variance.diagonal() / belief.count)
        offsets = np.outer(errors, stdtrit(belief.dof, probabilities))
        mean_block = (belief.mean[:, None] + offsets)[self.means]
        if len(i) == 0:
            return mean_block
        entries = compute_variance_quantiles(
            belief.variance[i, j], belief.dof, probabilities
        )
        if (is_pair := i != j).any():
            entries[is_pair] = self._compute_covariance_quantiles(
                i[is_pair], j[is_pair], probabilities
            )
        return np.vstack([mean_block, entries])

    def _compute_covariance_quantiles(
        self, i: Array, j: Array, probabilities: Array
    ) -> Array:
        """Integrate a covariance as a variance times an independent t slope."""
        variance, dof = self.belief.variance, self.belief.dof
        index = np.arange(_LATTICE_SIZE)
        grid = (index + 0.5) / _LATTICE_SIZE
        variance_ratio = dof / chdtri(dof, grid)
        slope = stdtrit(dof + 1, grid)[index * _LATTICE_STRIDE % _LATTICE_SIZE]
        determinants = variance[i, i] * variance[j, j] - variance[i, j] ** 2
        slope_scales = np.sqrt(determinants.clip(0) / (dof + 1))
        return np.array(
            [
                np.quantile(
                    (center + slope_scale * slope) * variance_ratio, probabilities
                )
                for center, slope_scale in zip(
                    variance[i, j], slope_scales, strict=True
                )
            ]
        )

    def sample(self, n_samples: int, rng: np.random.Generator) -> Array:
        size, (i, j) = _BLOCK_ENTRIES // self.belief.variance.size + 1, self.pairs
        blocks = []
        for batch in gen_batches(n_samples, size):
            means, roots = draw_gaussians(self.belief, batch.stop - batch.start, rng)
            entries = (roots @ roots.mT)[:, i, j] if len(i) else means[:, :0]
            blocks.append(np.hstack([means[:, self.means], entries]))
        return np.vstack(blocks)
