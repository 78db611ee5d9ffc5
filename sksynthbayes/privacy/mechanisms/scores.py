"""Noisy sums of any function of a row, which is clipped to the unit ball.

The function must treat each row alone. Nothing else is assumed of it: a row on which
it raises, or returns a wrong shape or a value that is not finite, counts as zero.
"""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

import numpy as np

from ..._utils.typing import Array
from ...domain.whitening import Whitening
from ..accounting.accountant import Accountant
from .marginals import measure_table
from .moments import BLOCK_ROWS, release_moment_sums, sum_whitened_products

type RowFunction = Callable[[Array], Array]
"""Maps rows of shape (n_columns, n_rows) to vectors of shape (n_rows, size)."""

PURPOSE = "analyses"
LOG_NORM_EDGES = np.log(2) / 2 * np.arange(-8, 13)
"""The inner edges of the histogram of norms: half octaves, from 1/16 to 64."""

# Truncation to this grid moves a mean by less than its sampling error, up to 1e7 rows.
_GRID = 2**14


@contextmanager
def suppress_warnings() -> Iterator[None]:
    """Suppress warnings, which would depend on the private rows."""
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        yield


def _evaluate_rows(function: RowFunction, rows: Array, size: int) -> Array:
    """Return the vectors. Bisection isolates the rows that cause a failure."""
    n_rows = rows.shape[1]
    with suppress(Exception):
        vectors = np.asarray(function(rows.copy()), float)
        if vectors.shape == (n_rows, size):
            is_finite = np.isfinite(vectors).all(axis=1, keepdims=True)
            return np.where(is_finite, vectors, 0)
    if n_rows < 2:
        return np.zeros((n_rows, size))
    halves = np.array_split(rows, 2, axis=1)
    return np.vstack([_evaluate_rows(function, half, size) for half in halves])


class ScoreMeter:
    """Holds private `rows`, of shape (n_columns, n_rows), and spends on their sums.

    `weights` are the rows' contributions, in multiples of 1 / WEIGHT_UNIT.
    """

    def __init__(
        self, rows: Array, accountant: Accountant, weights: Array | None = None
    ) -> None:
        self._rows, self._accountant, self._weights = rows, accountant, weights

    def _iter_blocks(self, function: RowFunction, size: int) -> Iterator[Array]:
        for start in range(0, self._rows.shape[1], BLOCK_ROWS):
            block = self._rows[:, start : start + BLOCK_ROWS]
            yield _evaluate_rows(function, block, size)

    def release_norms(
        self, function: RowFunction, whitening: Whitening, rho: float
    ) -> tuple[Array, float]:
        """Return noisy counts of the whitened, unclipped norms, and their sd."""
        unclipped = replace(whitening, radius=2 * np.exp(LOG_NORM_EDGES[-1]))
        bins = [np.empty(0, int)]
        with suppress_warnings():
            for block in self._iter_blocks(function, len(whitening.centre)):
                vectors = unclipped(block)
                logs = np.log(np.einsum("ij,ij->i", vectors, vectors)) / 2
                bins.append(LOG_NORM_EDGES.searchsorted(logs))
        basis = np.eye(len(LOG_NORM_EDGES) + 1)
        return measure_table(
            PURPOSE,
            [np.concatenate(bins)],
            [basis],
            rho,
            self._accountant,
            self._weights,
        )

    def release_sums(
        self, function: RowFunction, whitening: Whitening, rho: float
    ) -> tuple[Array, float]:
        """Return noisy sums of products of 1 and the whitened vectors, and their sd.

        With a radius of 1 under "replace", second moments add no noise to the first.
        """
        blocks = self._iter_blocks(function, len(whitening.centre))
        with suppress_warnings():
            exact = sum_whitened_products(blocks, whitening, self._weights, _GRID)
        return release_moment_sums(
            exact,
            whitening.radius,
            rho,
            self._accountant,
            self._weights is not None,
            PURPOSE,
            _GRID,
        )
