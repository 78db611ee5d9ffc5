"""The normal posterior of the parameters, with the sums linearised at one pool."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from .._utils.typing import Array
from .features import BATCH_SIZE, StackedDesign
from .pool import Pool
from .prior import Basis

# The dense block has this many parameters, or as many as keep its
# Jacobian within `_MAX_JACOBIAN_SIZE` entries. Its cost grows with their square.
_MAX_DENSE_SIZE = 512
_MAX_JACOBIAN_SIZE = 2**24
# Conjugate gradients stop when the estimated excess of chi-square is under this share
# of its initial value, and under `_MAX_ERROR` a sum. The rest stays at its prior.
_TOLERANCE, _MAX_ERROR = 0.05, 0.025
_MAX_ITERATIONS = 20
_MIN_EIGENVALUE = 1e-5  # Of the search directions' correlations.
_TINY = 1e-100


@dataclass(frozen=True, eq=False)
class DenseBlock:
    """The rows of Jᵀ at `indices`, and their block of the likelihood's Hessian."""

    indices: Array
    responses: Array
    hessian: Array


@dataclass(frozen=True, eq=False)
class Linearization:
    """The Jacobian J of the sums in the parameters, and the precisions of the sums.

    All arrays have a batch on the last axis.
    """

    basis: Basis
    design: StackedDesign
    pool: Pool
    precisions: Array

    @cached_property
    def _weights(self) -> Array:
        return self.pool.weights.astype(np.float32)

    def _compute_covariances(self, values: Array, is_needed: Array) -> Array:
        centred = values - self._weights @ values / self._weights.sum()
        centred *= self._weights[:, None]
        return self.design.accumulate(centred, is_needed)

    def compute_response(self, log_ratios: Array) -> Array:
        """Return the first-order change in the sums, as rows gain these log weights."""
        return self._compute_covariances(log_ratios, self.precisions)

    def apply_jacobian(self, parameters: Array) -> Array:
        """Return J @ parameters."""
        coefficients = self.basis.expand_parameters(parameters)
        return self.compute_response(self.design.evaluate(coefficients))

    def compute_gradient(self, residuals: Array) -> Array:
        """Return Jᵀ @ (precisions * residuals)."""
        scaled = (self.precisions[:, None] * residuals).astype(np.float32)
        values = self.design.evaluate(scaled)
        return self.basis.reduce_sums(
            self._compute_covariances(values, self.basis.is_spanned)
        )

    def draw_noise(self, rng: np.random.Generator) -> Array:
        """Return a batch of normal noise with the sums' precisions."""
        roots = np.sqrt(np.where(self.precisions, self.precisions, 1))[:, None]
        return rng.standard_normal((len(roots), BATCH_SIZE)) / roots

    def estimate_diagonal(self, noise: Array) -> Array:
        """Return the Hessian's diagonal, from a batch of random `noise` on the sums."""
        return (self.compute_gradient(noise).astype(float) ** 2).mean(axis=1)

    def build_dense_block(
        self, variances: Array, rng: np.random.Generator
    ) -> DenseBlock:
        """Return the block of the parameters that the data constrain the most."""
        size = len(self.precisions)
        signals = self.estimate_diagonal(self.draw_noise(rng)) * variances
        count = min(_MAX_DENSE_SIZE, _MAX_JACOBIAN_SIZE // size)
        indices = np.sort(np.argsort(-signals)[:count])
        responses = np.empty((len(indices), size))
        for start in range(0, len(indices), BATCH_SIZE):
            own = indices[start : start + BATCH_SIZE]
            units = np.zeros((self.basis.size, BATCH_SIZE), np.float32)
            units[own, np.arange(len(own))] = 1
            responses[start : start + BATCH_SIZE] = self.apply_jacobian(units).T[
                : len(own)
            ]
        scaled = responses * np.sqrt(self.precisions)
        return DenseBlock(indices, responses, scaled @ scaled.T)


class LeastSquares:
    """Minimises ‖residuals - J x‖² and ‖x - means‖², weighted by their precisions.

    The dense block is eliminated exactly. Block conjugate gradients solve for the
    other parameters, so each column of a batch gains from the others' directions.

    References
    ----------
    O'Leary (1980), "The block conjugate gradient algorithm and related methods",
    Linear Algebra and its Applications 29.
    """

    def __init__(
        self,
        linearization: Linearization,
        block: DenseBlock,
        variances: Array,
        rng: np.random.Generator,
    ) -> None:
        self.linearization, self.variances = linearization, variances[:, None]
        self._block = block
        self._factor = cho_factor(block.hessian + np.diag(1 / variances[block.indices]))
        self._is_sparse = np.ones((len(variances), 1), bool)
        self._is_sparse[block.indices] = False
        self._diagonal = 1 / self.variances
        if self._is_sparse.any():
            noise = linearization.draw_noise(rng)
            noise -= self._fit_block(noise)[1]
            self._diagonal += linearization.estimate_diagonal(noise)[:, None]

    def choose_start(self, draws: Array) -> Array:
        """Return the parameters from which to solve, given `draws` of the prior.

        They are those draws, so that what the solver leaves undone only widens the
        posterior, but no further from the centre than its iterations can return.
        """
        ratios = np.sqrt(self._diagonal * self.variances)  # Prior over posterior sd.
        return draws * np.minimum(1, _MAX_ITERATIONS / ratios)

    def _fit_block(
        self, residuals: Array, prior_gradient: Array | float = 0
    ) -> tuple[Array, Array]:
        """Return the dense parameters that fit `residuals`, and their sums."""
        responses, precisions = self._block.responses, self.linearization.precisions
        right = responses @ (precisions[:, None] * residuals) + prior_gradient
        solution = cho_solve(self._factor, right, check_finite=False)
        return solution, (solution.T @ responses).T  # Thrice as fast as the transpose.

    def solve(self, residuals: Array, means: Array) -> tuple[Array, Array]:
        """Return x and J @ x."""
        linear, dense = self.linearization, self._block.indices
        prior_gradient = means / self.variances
        solution = np.zeros(means.shape)
        solution[dense], response = self._fit_block(residuals, prior_gradient[dense])
        if not self._is_sparse.any():
            return solution, response
        gradient = self._is_sparse * (
            linear.compute_gradient(residuals - response) + prior_gradient
        )
        direction = conjugator = np.zeros(gradient.shape)
        for iteration in range(_MAX_ITERATIONS):
            scaled = gradient / self._diagonal
            errors = np.einsum("ij,ij->j", gradient, scaled)
            if not iteration:
                tolerances = (_TOLERANCE * errors).clip(
                    _TINY, _MAX_ERROR * len(response)
                )
            if (errors <= tolerances).all():
                break
            direction = scaled - direction @ (conjugator.T @ scaled)
            change = linear.apply_jacobian(direction)
            compensation, absorbed = self._fit_block(change)
            change = change - absorbed
            product = linear.compute_gradient(change) + direction / self.variances
            product *= self._is_sparse
            inverse = _invert_gram(direction.T @ product)
            step, conjugator = inverse @ (direction.T @ gradient), product @ inverse
            solution += direction @ step
            solution[dense] -= compensation @ step
            response += change @ step
            gradient -= product @ step
        return solution, response


def _invert_gram(gram: Array) -> Array:
    """Return the pseudo-inverse on the directions that float32 products resolve."""
    roots = np.sqrt(np.abs(gram.diagonal()).clip(_TINY))
    values, vectors = np.linalg.eigh((gram + gram.T) / 2 / np.outer(roots, roots))
    is_kept = values > _MIN_EIGENVALUE
    vectors = vectors[:, is_kept] / roots[:, None]
    return vectors / values[is_kept] @ vectors.T
