"""How finely to cut each number. Only public sizes and noisy densities enter."""

from collections.abc import Sequence
from math import prod

import numpy as np
from scipy.special import ndtr, ndtri

from ..._utils.limits import MAX_CELLS
from ..._utils.typing import Array
from ...domain.numbers import BASIS_UNIT, NumberCodec
from ..domain_learning import LearnedColumn
from .workload import Columns

MAX_KNOTS = 128
MIN_KNOT_LIMIT = 12
"""The knots that the cell limit reserves for a number."""

_CELL_RANGE, _EXACT_CELLS = (96, 256), 512  # Under 96 cells, a sharp end is blurred.
# Joining more than five numbers leaves each fewer cells than this. Those cells are
# their own knots, which keeps the products of shares within 64-bit counts.
_MIN_SHARED_CELLS = 8
_KNOT_SPREAD = 1.2  # Knots are quantiles of a normal score of this sd.
_END_SHARE = 0.1  # The rows beyond an end knot, in noise sds.


def count_cells(
    column: int,
    n_rows: float,
    rho: float,
    n_levels: Sequence[int | None],
    marginals: Sequence[Columns],
) -> int:
    """Return how many cells make the bias of a slope small beside its error.

    That bias falls with the square of the cells' width, and the error with the root
    of `n_rows`. `n_levels` is None for the numeric columns.
    """
    n_cells = np.clip(8 * n_rows**0.25, *_CELL_RANGE)
    if rho == np.inf:  # Cells of under a few rows only cost time.
        n_cells = np.clip(n_rows / 4, n_cells, _EXACT_CELLS)
    for marginal in marginals:
        if column in marginal and len(marginal) > 2 and n_levels[column] is None:
            sizes = [n_levels[c] for c in marginal]
            capacity = MAX_CELLS / 8 / prod(size or 1 for size in sizes)
            n_cells = min(n_cells, capacity ** (1 / sizes.count(None)))
    return max(int(n_cells), 2)


def count_knots(column: LearnedColumn, signal: float, max_knots: int) -> int:
    """Return a number's knots, for tables whose noise sd is n_rows / `signal`."""
    # The error of a piecewise linear fit balances the noise near this count.
    return int(min(1.5 + (signal * get_masses(column).sum()) ** (1 / 3), max_knots))


def get_masses(column: LearnedColumn) -> Array:
    """Return the probabilities of a column's ranges."""
    if column.density is None or not isinstance(column.codec, NumberCodec):
        return np.empty(0)
    return column.density.probabilities[column.codec.widths > 0]


def build_quantile_basis(column: LearnedColumn, n_knots: int, signal: float) -> Array:
    """Return each code's shares of `n_knots` knots, linear in its normal score."""
    masses = get_masses(column)
    if len(masses) < _MIN_SHARED_CELLS:
        return np.eye(column.codec.n_codes)
    ranks = (masses.cumsum() - masses / 2) / masses.sum()
    end = np.clip(_END_SHARE / (signal * masses.sum()), 1e-6, 0.02)
    scores = ndtri(ranks.clip(end, 1 - end))
    first, last = ndtr(scores[[0, -1]] / _KNOT_SPREAD)
    levels = np.linspace(first, last, max(n_knots, 2))
    return _interpolate(scores, _KNOT_SPREAD * ndtri(levels), column.codec.n_codes)


def build_declared_basis(codec: NumberCodec, bins: int | Array) -> Array:
    """Return each code's shares of the edges of `bins`, linear in its value."""
    centres = codec.centres[codec.widths > 0]
    if len(centres) < _MIN_SHARED_CELLS:
        return np.eye(codec.n_codes)
    if not isinstance(bins, np.ndarray):
        bins = np.linspace(codec.edges[0], codec.edges[-1], bins + 1)
    return _interpolate(centres, np.r_[centres[[0, -1]], bins], codec.n_codes)


def _interpolate(positions: Array, knots: Array, n_codes: int) -> Array:
    """Share each range between two knots, which are moved to the nearest ranges.

    The codes after the ranges are their own knots.
    """
    anchors = np.unique(positions[np.abs(positions - knots[:, None]).argmin(axis=1)])
    indices = np.interp(positions, anchors, np.arange(len(anchors)))
    indices = np.round(indices * BASIS_UNIT) / BASIS_UNIT
    indices = np.r_[indices, len(anchors) + np.arange(n_codes - len(positions))]
    return (1 - np.abs(indices[:, None] - np.arange(indices[-1] + 1))).clip(0)
