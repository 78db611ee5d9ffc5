"""Rows of features that follow the copula, corrected by tables of dependent pairs.

The copula gives a feature one latent, so it cannot show that some combinations of
levels hardly occur. The rows say little about the effects that only those combinations
separate, and a curvature that ignores this makes their intervals too narrow.
"""

from collections.abc import Sequence

import numpy as np

from ..._utils.typing import Array
from ...domain.levels import LevelCodec
from ...domain.schema import Codec
from ...inference.calibration import Calibrator
from ...inference.features import Axis
from ...inference.pool import Pool, resample_systematically
from ...inference.problem import NoisySum, Problem, Variable
from ._copula import Copula
from ._queries import RowQueries

_MAX_CELL_ERROR = 0.004  # Of the rows, so that a combination of 1% shows.
_MIN_CORRELATION = 0.3
_N_BINS = 8  # Of a number.
_CANDIDATES_PER_ROW = 4  # Calibration leaves about a third of them effective.


def select_pairs(
    copula: Copula, codecs: Sequence[Codec], signal: float
) -> list[tuple[int, int]]:
    """Return the most correlated pairs, as many as `signal` resolves.

    `signal` is the number of rows over the noise sd of one table that has the whole
    budget. The copula already describes two numbers of many values.
    """
    is_discrete = np.array(
        [isinstance(c, LevelCodec) or c.n_codes <= _N_BINS for c in codecs]
    )
    strengths = np.abs(np.triu(copula.root @ copula.root.T, 1))
    strengths *= is_discrete | is_discrete[:, None]
    count = min(
        int((_MAX_CELL_ERROR * signal) ** 2),
        np.count_nonzero(strengths > _MIN_CORRELATION),
        len(codecs),
    )
    return [divmod(int(i), len(codecs)) for i in np.argsort(-strengths, None)[:count]]


def _build_axis(column: int, codec: Codec, copula: Copula) -> Axis:
    """Return a bin for each level, or bins between a number's quantiles."""
    shares, order = copula.probabilities[column], copula.orders[column]
    bins = np.arange(len(order))
    if not isinstance(codec, LevelCodec) and len(order) > _N_BINS:
        ranks = shares[order].cumsum() - shares[order] / 2
        bins[order] = np.unique((_N_BINS * ranks).astype(int), return_inverse=True)[1]
    return Axis.from_bins(column, bins, int(bins.max()) + 1)


def _measure_table(
    queries: RowQueries, first: Axis, second: Axis, rho: float
) -> NoisySum:
    def find_cells(features: Array, _: Array) -> Array:
        codes = features[[first.column, second.column]]
        rows = first.indices[codes[0]].astype(int)
        cells = rows * second.size + second.indices[codes[1]]
        return np.where(codes.min(axis=0) < 0, -1, cells)

    counts, sd = queries.release_histogram(find_cells, first.size * second.size, rho)
    return NoisySum((first, second), counts, np.full(len(counts), sd))


def measure_dependent_rows(
    queries: RowQueries,
    copula: Copula,
    codecs: Sequence[Codec],
    pairs: Sequence[tuple[int, int]],
    rho: float,
    n_rows: int,
) -> Array:
    """Spend `rho` on the tables of `pairs`, and return codes of rows that fit them."""
    axes = [_build_axis(j, codec, copula) for j, codec in enumerate(codecs)]
    sums = [
        _measure_table(queries, axes[i], axes[j], rho / len(pairs)) for i, j in pairs
    ]
    variables = []
    for axis, shares in zip(axes, copula.probabilities, strict=True):
        counts = queries.n_rows * axis.sum_by_knot(shares)
        sums.append(NoisySum((axis,), counts, np.zeros(axis.size)))
        values = np.full(len(shares), np.nan)
        variables.append(Variable(shares, values, np.isfinite(values)))
    problem = Problem(variables, sums, [], queries.n_rows)
    rng, size = np.random.default_rng(0), _CANDIDATES_PER_ROW * n_rows
    codes = copula.draw_codes(size, rng, True).astype(np.uint16)
    pool = Pool(codes, np.full(size, queries.n_rows / size))
    design = problem.features.bind(codes)
    calibrator = Calibrator(problem, design, pool, problem.values)
    pool, _ = calibrator.calibrate_pool(design, pool, problem.values)
    return codes[:, resample_systematically(pool.weights, n_rows, rng)]
