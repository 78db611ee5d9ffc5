"""Noisy first and second moments of rows that lie in a ball."""

from collections.abc import Iterable

import numpy as np

from ..._utils.typing import Array
from ...domain.whitening import Whitening
from ..accounting.accountant import WEIGHT_UNIT, Accountant

PURPOSE = "moments"
DIAGONAL_NOISE = 10 / 7
"""The noise sd on the diagonal, relative to the rest; just over √2."""

BLOCK_ROWS = 2**14  # A block's sums are exact in float64.
_GRID = 4096  # Values are truncated to multiples of 1 / _GRID, so sums are exact.


def sum_whitened_products(
    blocks: Iterable[Array],
    whitening: Whitening,
    weights: Array | None = None,
    grid: int = _GRID,
) -> Array:
    """Return the exact, private sums of u uᵀ as integers, for `release_moment_sums`.

    `weights` are the contributions of all rows, in multiples of 1 / WEIGHT_UNIT.
    """
    size = whitening.matrix.shape[1] + 1
    sums, start = np.zeros((size, size), dtype=np.int64), 0
    for block in blocks:
        rows = np.column_stack(
            [np.full(len(block), grid), np.trunc(whitening(block) * grid)]
        )
        weighted = rows.T if weights is None else rows.T * weights[start:][: len(rows)]
        sums += (weighted @ rows).astype(np.int64)
        start += len(rows)
    return sums


def release_moment_sums(
    sums: Array,
    radius: float,
    rho: float,
    accountant: Accountant,
    is_weighted: bool = False,
    purpose: str = PURPOSE,
    grid: int = _GRID,
) -> tuple[Array, float]:
    """Return noisy product `sums` of rows within `radius`, and the noise sd.

    Leading axes are disjoint groups of rows, which cost no more than one group.
    """
    # With the diagonal weighted by at most 1 / √2, a row's vector has the squared
    # norm R² + R⁴ / 2 or less, and two rows' vectors lie at most R² + 1 apart.
    # That holds in different groups too, as 2 R² + R⁴ is less than (R² + 1)².
    squared = radius**2 * (1 + 1e-9)
    bound = (
        squared + 1
        if accountant.neighbors == "replace"
        else (squared + squared**2 / 2) ** 0.5
    )
    i, j = (index[1:] for index in np.triu_indices(sums.shape[-1]))
    row_unit = grid**2 * (WEIGHT_UNIT if is_weighted else 1)
    weights, unit = np.where(i == j, 7, 10), 10 * row_unit
    weighted = sums[..., i, j] * weights
    noisy, scale = accountant.release(purpose, weighted, bound * unit, rho)
    result = np.zeros(sums.shape)
    result[..., i, j] = result[..., j, i] = noisy / (weights * row_unit)
    return result, scale / unit
