"""Groups of rows that may exist beyond what a tail's curve explains.

A curve is fitted where the counts exceed the noise. Real columns often have a few dozen
rows far beyond its extrapolation, which hold much of their variance.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, ndtri, softmax

from ..._utils.typing import Array
from .curves import Bins

# An insignificant bin is a possible cluster, at this false positive rate for a tail.
_FALSE_CLUSTER_RATE = 1e-4
# Its log odds are half the squared signal, less the log of the bin count and this
# penalty: a prior of 1% for each tail, and 1 in 7 for the size.
_CLUSTER_PENALTY = 6.5
# Scattered outliers have an exponential excess over the tail's last visible rows, with
# one of these multiples of those rows' mean excess.
_SCALE_RATIOS = np.array([2, 4, 8, 16])
_VISIBLE_SIGNAL = 8.0  # The count of the last visible rows, in noise sds.
_RANKS = (np.arange(16) + 0.5) / 16
# The odds of each scale and each octave of the outliers' count. They fall with the
# square of that mean excess below `_LONG_TAIL` spreads of the column. In 380 tails of
# real columns, 30% of the long ones had outliers, and 7% of the others.
_ODDS, _LONG_TAIL = 0.016, 0.6
_MAX_SHARE = 0.1  # Of the tail's rows.


@dataclass(frozen=True, eq=False)
class Outliers:
    """Each row of `counts` has a group's cells, and exists with its probability."""

    counts: Array
    probabilities: Array

    @property
    def mean(self) -> Array:
        """The expected row count in each cell."""
        return self.probabilities @ self.counts

    def draw_counts(self, rng: np.random.Generator) -> Array:
        """Return the row count in each cell, for one draw of the groups."""
        return (rng.random(len(self.counts)) < self.probabilities) @ self.counts


def fit_outliers(
    edges: Array, spread: float, curve: Array, bins: Bins, is_tested: Array
) -> Outliers:
    """Return the posterior of the rows beside the counts `curve` between `edges`.

    They are clustered in one bin, or scattered. Only the bins `is_tested` are evidence.
    `spread` is that of the column's bulk; if it is infinite, none are scattered.
    """
    clusters = _fit_clusters(curve, bins, is_tested)
    estimate = curve + clusters.mean
    groups, excess = _list_scattered_groups(edges, estimate, bins.scales.min())
    expected, added = bins.design @ estimate, groups @ bins.design.T
    gains = added * (bins.counts - expected - added / 2)
    log_odds = gains @ (is_tested * bins.compute_precisions(expected))
    odds = _ODDS * min(excess / spread / _LONG_TAIL, 1) ** 2
    with np.errstate(divide="ignore"):
        log_odds += np.log(odds)
    return Outliers(
        np.vstack([clusters.counts, groups]),
        np.r_[clusters.probabilities, softmax(np.r_[0, log_odds])[1:]],
    )


def _fit_clusters(curve: Array, bins: Bins, is_tested: Array) -> Outliers:
    """Return a cluster for each bin whose count is improbably far above `curve`."""
    excesses, n_tests = bins.counts - bins.design @ curve, max(is_tested.sum(), 1)
    signals = excesses / bins.scales
    is_possible = is_tested & (signals > -ndtri(_FALSE_CLUSTER_RATE / n_tests))
    clusters = bins.design * (excesses / bins.design.sum(axis=1))[:, None]
    log_odds = signals**2 / 2 - np.log(n_tests) - _CLUSTER_PENALTY
    return Outliers(clusters[is_possible], expit(log_odds[is_possible]))


def _list_scattered_groups(
    edges: Array, counts: Array, noise_sd: float
) -> tuple[Array, float]:
    """Return each size and scale of outliers as cell counts, and the visible excess."""
    edges, cumulative = edges - edges[0], np.r_[0, counts.cumsum()]
    total = cumulative[-1]
    beyond = min(_VISIBLE_SIGNAL * noise_sd, total / 2) * np.r_[1, _RANKS]
    start, *visible = np.interp(total - beyond, cumulative, edges)
    excess = np.mean(visible) - start
    scales = _SCALE_RATIOS[:, None] * excess
    shares = -np.diff(np.exp(-(edges[:-1] - start).clip(0) / scales), append=0)
    sizes = 2 ** np.arange(np.log2(_MAX_SHARE * total))
    return np.multiply.outer(sizes, shares).reshape(-1, len(counts)), excess
