"""One round of scores: which directions to measure, and what the answer says."""

from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np
from scipy.linalg import solve_triangular

from ..._utils.typing import Array
from ...models.additive import WeightDesign
from ._scores import Score


def compute_block_gram(design: WeightDesign, curvatures: Array) -> Array:
    """Return the sum over rows of each (n_outputs, n_outputs) curvature ⊗ z zᵀ."""
    n_outputs, size = curvatures.shape[1], design.n_columns
    blocks = np.empty((n_outputs, size, n_outputs, size))
    for i, j in combinations_with_replacement(range(n_outputs), 2):
        weights = np.ascontiguousarray(curvatures[:, i, j])
        blocks[i, :, j] = blocks[j, :, i] = design.compute_gram(weights)
    return blocks.reshape(n_outputs * size, -1)


def choose_directions(covariance: Array, metric: Array, precision: float) -> Array:
    """Return the functions to measure, as columns of weights.

    They are the principal axes of the posterior `covariance` under `metric`. Water
    filling divides the round's total `precision` among them, which minimises the
    expected loss: the most uncertain axes all end equally uncertain, and the others
    get nothing.
    """
    root = np.linalg.cholesky(covariance)
    variances, axes = np.linalg.eigh(root.T @ metric @ root)
    order = np.flatnonzero(variances > 1e-12 * variances[-1])[::-1]
    precisions = 1 / variances[order]
    levels = (precision + precisions.cumsum()) / np.arange(1, len(order) + 1)
    size = max(int(np.count_nonzero(levels > precisions)), 1)
    gains = (levels[size - 1] - precisions[:size]) / precision
    return root @ axes[:, order[:size]] * np.sqrt(gains * precisions[:size])


@dataclass(frozen=True, eq=False)
class ScoreRound:
    """The noisy sum of each row's residual ⊗ its normalised `directions`.

    `pilot` has the weights at which the residuals were taken: (n_outputs, n_weights).
    """

    score: Score
    pilot: Array
    directions: Array
    values: Array
    noise_sd: float

    def linearize(
        self, pool: WeightDesign, n_rows: float, weights: Array, predictor: Array
    ) -> LinearRound:
        """Return the sum's expansion around `weights`, from the rows `pool`.

        `predictor` has each row's value under a posterior draw around `weights`. So the
        sum is matched on average over the posterior, and not only at its mode.
        """
        score, n_outputs = self.score, len(weights)
        pilot, functions = pool.matrix @ self.pilot.T, pool.matrix @ self.directions
        factors = score.compute_scales(pilot) / np.linalg.norm(functions, axis=1)
        factors *= n_rows / len(factors)
        residuals = score.compute_means(predictor) - score.compute_means(pilot)
        expected = (residuals.T * factors @ functions).ravel()
        gram = compute_block_gram(
            pool, factors[:, None, None] * score.compute_curvature(predictor)
        )
        projection = np.kron(np.eye(n_outputs), self.directions.T)
        jacobian = projection @ gram
        values = self.values - expected + jacobian @ weights.ravel()
        return LinearRound(self, values, jacobian, gram, jacobian @ projection.T)


@dataclass(frozen=True, eq=False)
class LinearRound:
    """A round as a linear model: `values` = `jacobian` · weights + error.

    `gram` and `projected_gram` give the size and the shape of the curvature's error.
    """

    source: ScoreRound
    values: Array
    jacobian: Array
    gram: Array
    projected_gram: Array

    def whiten(self, weights: Array) -> Array:
        """Return [jacobian, values] with errors of unit covariance, near `weights`."""
        offset, size = weights - self.source.pilot.ravel(), len(self.values)
        errors = offset @ self.gram @ offset / size * self.projected_gram
        errors *= self.source.score.curvature_error**2
        root = np.linalg.cholesky(errors + self.source.noise_sd**2 * np.eye(size))
        stacked = np.column_stack([self.jacobian, self.values])
        return solve_triangular(root, stacked, lower=True)
