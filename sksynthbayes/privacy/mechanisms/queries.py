"""Noisy sums, counts and moments of row functions that earlier answers chose.

As in `scores`, a row on which the function fails, or is not finite, counts as zero.
"""

import numpy as np

from ..._utils.typing import Array
from ...domain.whitening import Whitening
from .moments import release_moment_sums, sum_whitened_products
from .scores import RowFunction, ScoreMeter, suppress_warnings

PURPOSE = "prediction"
_GRID = 2**16  # Vectors are truncated to multiples of 1 / _GRID, so sums are exact.


class QueryMeter(ScoreMeter):
    """Holds private rows, which can be read only through noisy sums."""

    @property
    def remaining_rho(self) -> float:
        """The rho that further queries may spend in all."""
        return self._accountant.remaining * (1 - 1e-7)

    @property
    def spent(self) -> dict[str, float]:
        """The rho of each purpose so far."""
        return dict(self._accountant.spent)

    @property
    def neighbors(self) -> str:
        """The neighbouring relation of the guarantee."""
        return self._accountant.neighbors

    @property
    def sum_sensitivity(self) -> float:
        """The most that one person moves a sum of vectors in the unit ball."""
        return 2.0 if self._accountant.neighbors == "replace" else 1.0

    def release_vector_sum(
        self, function: RowFunction, size: int, rho: float
    ) -> tuple[Array, float]:
        """Return the noisy sum of vectors clipped to the unit ball, and its sd.

        Unlike `release_sums`, it has no products, whose number is the square of `size`.
        """
        total = np.zeros(size, np.int64)
        with suppress_warnings():
            for vectors in self._iter_blocks(function, size):
                norms = np.linalg.norm(vectors, axis=1, keepdims=True) * (1 + 1e-9)
                total += (
                    (vectors * (_GRID / norms.clip(1))).astype(np.int64).sum(axis=0)
                )
        sensitivity = self.sum_sensitivity * _GRID
        noisy, scale = self._accountant.release(PURPOSE, total, sensitivity, rho)
        return noisy / _GRID, scale / _GRID

    def release_counts(
        self, function: RowFunction, n_bins: int, rho: float
    ) -> tuple[Array, float]:
        """Return noisy counts of the values 1 to `n_bins`, and their sd."""
        counts = np.zeros(n_bins + 2, np.int64)
        with suppress_warnings():
            for values in self._iter_blocks(function, 1):
                bins = values[:, 0].clip(0, n_bins + 1).astype(int)
                counts += np.bincount(bins, minlength=len(counts))
        return self._accountant.release_histogram(PURPOSE, counts[1:-1], rho)

    def release_moments(
        self, function: RowFunction, size: int, radius: float, rho: float
    ) -> tuple[Array, float]:
        """Return the noisy sums of products of 1 and clipped vectors, and their sd."""
        clipping = Whitening(np.zeros(size), np.eye(size), radius)
        with suppress_warnings():
            exact = sum_whitened_products(self._iter_blocks(function, size), clipping)
        return release_moment_sums(
            exact, radius, rho, self._accountant, purpose=PURPOSE
        )
