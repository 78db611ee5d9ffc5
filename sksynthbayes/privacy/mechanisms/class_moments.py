"""Noisy moments of each class, with a clipping radius that follows the tails.

Every round first measures a histogram of the whitened rows' norms, which determines the
radius, and then the sums inside it. Early rounds only improve the whitening.

References
----------
Biswas, Dong, Kamath and Ullman, "CoinPress: Practical Private Mean and Covariance
Estimation", 2020, for the iterative whitening.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import chdtri

from ..._utils.typing import Array
from ...domain.whitening import Whitening
from ..accounting.accountant import Accountant, compute_count_scale
from .moments import BLOCK_ROWS, release_moment_sums, sum_whitened_products
from .thresholded_histogram import ThresholdedHistogram

PURPOSE = "clipping radius"
# Rows are scaled to fit this radius, so it only trades the noise in the first
# moments against that in the second.
RADIUS = 4.0
_EARLY_NORMS, _EARLY_SUMS, _LAST_NORMS = 0.03, 0.25, 0.1  # Shares of the budget.
_MAX_EARLY_ROUNDS = 4
_EARLY_QUANTILE = 0.95
_TAIL_RANGE_FACTOR = 8  # The histogram's range, in multiples of the learned bounds.
_WIDEST_BIN = 0.7  # In the log norm.
_NORM_RANGE = 1e5  # From the histogram's last edge down to its first.


def _iter_blocks(rows: Array) -> Iterator[Array]:
    return (rows[i : i + BLOCK_ROWS] for i in range(0, len(rows), BLOCK_ROWS))


def count_early_rounds(n_columns: int, n_rows: float, rho: float) -> int:
    """Return how many rounds to spend on whitening, from public sizes alone."""
    if n_rows < 20 * compute_count_scale(_EARLY_NORMS * rho, "replace"):
        return 0
    # One round can widen a narrow direction by 1 / error, and k rounds by
    # (error √k)⁻ᵏ, which is greatest at this k.
    error = chdtri(n_columns, 0.05) * (n_columns / (2 * _EARLY_SUMS * rho)) ** 0.5
    best = (n_rows / error) ** 2 / np.e
    return int(np.clip(np.ceil(best), 1, min(_MAX_EARLY_ROUNDS, n_columns + 1)))


class ClassMoments:
    """Measures the rows of disjoint classes, which together cost as much as one.

    Parameters
    ----------
    groups : list of ndarray of shape (n_rows, n_columns)
        The private rows of each class.
    counts : ndarray of shape (n_classes,)
        The public or noisy number of rows in each.
    bounds : ndarray of shape (2, n_columns)
        A public box around the rows.
    is_tight : bool
        Whether the box holds all rows. Otherwise a tail may lie beyond it.
    accountant : Accountant
        Adds the noise.
    """

    def __init__(
        self,
        groups: Sequence[Array],
        counts: Array,
        bounds: Array,
        is_tight: bool,
        accountant: Accountant,
    ) -> None:
        self._groups, self._counts, self._bounds = groups, counts.clip(1), bounds
        self._accountant, self._range_factor = (
            accountant,
            1 if is_tight else _TAIL_RANGE_FACTOR,
        )

    def measure(
        self, centre: Array, spread: Array, rho: float
    ) -> tuple[list[Whitening], Array, float]:
        """Return each class's whitening, its noisy sums of u uᵀ, and their noise sd.

        u is 1 and the whitened row. `centre` and `spread` are public estimates.
        """
        whitenings = [Whitening(centre, np.diag(1 / spread), np.inf)] * len(
            self._groups
        )
        largest, remaining = self._counts.max(), rho
        n_rounds = count_early_rounds(len(centre), largest, rho)
        for _ in range(n_rounds):
            norms = self._release_norms(whitenings, _EARLY_NORMS * rho)
            radii = [n.compute_quantile(_EARLY_QUANTILE) if n else None for n in norms]
            clipped, sums, scale = self._release_clipped_sums(
                whitenings, radii, _EARLY_SUMS * rho / n_rounds
            )
            whitenings = [
                _update_whitening(clipped[k], sums[k], scale)
                if histogram
                else whitenings[k]
                for k, histogram in enumerate(norms)
            ]
            remaining -= (_EARLY_NORMS + _EARLY_SUMS / n_rounds) * rho

        radii = [None for _ in whitenings]
        if largest > 10 * compute_count_scale(
            _LAST_NORMS * rho, self._accountant.neighbors
        ):
            norms = self._release_norms(whitenings, _LAST_NORMS * rho)
            radii = [_extrapolate_radius(n) if n else None for n in norms]
            remaining -= _LAST_NORMS * rho
        return self._release_clipped_sums(whitenings, radii, remaining)

    def _compute_max_norm(self, whitening: Whitening) -> float:
        """Return a radius that clips no row inside the bounds."""
        farthest = np.abs(self._bounds - whitening.centre).max(axis=0)
        return float(np.linalg.norm(farthest @ np.abs(whitening.matrix)))

    def _release_norms(
        self, whitenings: Sequence[Whitening], rho: float
    ) -> list[ThresholdedHistogram | None]:
        """Return each class's histogram of norms, or None if it is insignificant."""
        # Bins are as narrow as the noise allows, in sds of a normal row's log norm.
        noise = (
            compute_count_scale(rho, self._accountant.neighbors) / self._counts.max()
        )
        step = np.clip(60 * noise, 0.5, 1.6) * 0.7 / self._bounds.shape[1] ** 0.5
        depths = np.arange(0, np.log(_NORM_RANGE), min(step, _WIDEST_BIN))
        unit_edges = np.r_[0, np.exp(-depths[::-1])]
        counts = np.zeros((len(whitenings), len(unit_edges) - 1), dtype=int)
        edges = [
            unit_edges * self._range_factor * self._compute_max_norm(each)
            for each in whitenings
        ]
        for k, whitening in enumerate(whitenings):
            inside = replace(whitening, radius=edges[k][-1])
            for block in _iter_blocks(self._groups[k]):
                bins = edges[k][1:-1].searchsorted(
                    np.linalg.norm(inside(block), axis=1)
                )
                counts[k] += np.bincount(bins, minlength=counts.shape[1])
        noisy, scale = self._accountant.release_histogram(PURPOSE, counts, rho)
        histograms = [
            ThresholdedHistogram.from_noisy(class_edges, row, scale)
            for class_edges, row in zip(edges, noisy, strict=True)
        ]
        # A histogram of under half of its class does not determine the tail.
        return [
            norms if norms and norms.total > count / 2 else None
            for norms, count in zip(histograms, self._counts, strict=True)
        ]

    def _release_clipped_sums(
        self, whitenings: Sequence[Whitening], radii: Sequence[float | None], rho: float
    ) -> tuple[list[Whitening], Array, float]:
        """Clip each class to its radius, or not at all, and release the sums."""
        clipped = []
        for whitening, radius in zip(whitenings, radii, strict=True):
            max_norm = self._compute_max_norm(whitening)
            factor = RADIUS / min(
                radius or 1.5 * max_norm, self._range_factor * max_norm
            )
            clipped.append(
                Whitening(whitening.centre, whitening.matrix * factor, RADIUS)
            )
        exact = map(
            sum_whitened_products, map(_iter_blocks, self._groups), clipped, strict=True
        )
        sums, scale = release_moment_sums(
            np.array([*exact]), RADIUS, rho, self._accountant
        )
        sums[:, 0, 0] = self._counts
        return clipped, sums, scale


def _extrapolate_radius(norms: ThresholdedHistogram) -> float:
    """Return a radius beyond which the row count is small beside the noise sd.

    The significant tail is extrapolated as exp(-√norm), which is far heavier than a
    normal one, and about that of a lognormal.
    """
    n_outer = max(norms.outer_count, 0.0)
    last = norms.counts[-1] + n_outer  # The rows past the last bin's inner edge.
    earlier = min(10 * last, 0.7 * norms.total)
    is_coarse = norms.edges[-2] < norms.edges[-1] * np.exp(-0.9 * _WIDEST_BIN)
    if is_coarse or earlier < 2 * last:  # There are too few bins to show a decay.
        return norms.extrapolate_upper_bound()
    start = norms.compute_quantile(1 - (earlier - n_outer) / norms.total) ** 0.5
    end, n_clipped = norms.edges[-2] ** 0.5, max(norms.scale / 8, 0.1)
    extension = (end - start) * np.log(last / n_clipped) / np.log(earlier / last)
    return float(
        np.clip((end + extension) ** 2, norms.edges[-1], 2.2 * norms.edges[-1])
    )


def _update_whitening(whitening: Whitening, sums: Array, scale: float) -> Whitening:
    """Return the map that whitens these noisy moments."""
    moments, size = sums / sums[0, 0], len(sums) - 1
    mean = moments[0, 1:]
    variances, axes = np.linalg.eigh(moments[1:, 1:] - np.outer(mean, mean))
    # The noise of an eigenvalue limits the rescaling of its direction.
    floor = max(scale / sums[0, 0] * size**0.5, 1e-4)
    return Whitening(
        whitening.centre + np.linalg.solve(whitening.matrix.T, mean),
        whitening.matrix @ axes / np.sqrt(variances.clip(0) + floor),
        np.inf,
    )
