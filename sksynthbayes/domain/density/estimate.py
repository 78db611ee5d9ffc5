"""One number's distribution over its codes, estimated from noisy histograms."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..._utils.typing import Array
from ..numbers import NumberCodec
from .curves import Bins, CurvePosterior, fit_curves, sum_outer
from .outliers import Outliers, fit_outliers
from .smoothing import fit_smooth_counts
from .tails import build_remainder_prior, build_tail_prior, compress_edges, locate_bulk

MIN_NOISE_SCALE = 0.1
"""Replaces a noise sd of 0, so that a count of one row is significant."""

_SIGNIFICANT = 4.0  # In noise sds: an empty bin passes 3 times in 100,000.
_LOCATED = 3.7  # The signal at which domain learning accepts a column's magnitude.
# A tail starts where it holds enough rows to estimate a shape, within these limits.
_TAIL_SIGNAL, _MIN_TAIL_ROWS, _USUAL_TAIL_SHARE = 40.0, 100.0, 0.4
# Under little noise it still takes the customary outer tenth, up to this many rows. A
# shorter tail cannot distinguish a flat density with a sharp end from a declining one.
_MIN_TAIL_SHARE, _SUFFICIENT_TAIL_ROWS = 0.1, 1000.0
# It starts earlier if it needs to include this many significant bins, to show a slope.
_MIN_TAIL_BINS, _MAX_TAIL_SHARE = 2, 0.5
_MAX_LAST_BIN_SHARE = 0.7  # With more of the rows, its cells may contain the mode.
_MIN_TAIL_CELLS = 2
# A false far cluster can multiply the sd by 100, and dozens of far bins are tested. A
# bin whose inner neighbour is under the first signal must therefore exceed the second,
# which an empty bin does 3 times in 10 million.
_OCCUPIED, _CERTAIN = 2.0, 5.0
_TOTAL_ERROR = 0.3  # The relative sd of the initial estimate of a tail's row count.
# The spread of a remainder beside one value: a count's median is then 1 to 20.
_MIN_REMAINDER_STEPS = 3
_MIN_COUNT = 1e-9  # Keeps every probability positive.


@dataclass(frozen=True, eq=False)
class CodeHistogram:
    """Noisy row counts in groups of one column's codes.

    Attributes
    ----------
    bins : ndarray of shape (n_codes,)
        Each code's index in `counts`, or -1 if the code was not counted.
    counts : ndarray of shape (n_bins,)
        The noisy counts.
    noise_scale : float
        The noise sd of each count.
    """

    bins: Array
    counts: Array
    noise_scale: float

    @property
    def design(self) -> Array:
        """The 0-1 matrix of shape (n_bins, n_codes) that sums codes into bins."""
        return (self.bins == np.arange(len(self.counts))[:, None]).astype(float)


@dataclass(frozen=True, eq=False)
class _Tail:
    """The `codes` of a tail or of a remainder, and which of them draws change.

    `mean` includes the expected `outliers`. `certain_clusters` are the codes of each
    significant bin that the tail does not explain.
    """

    codes: Array
    is_uncertain: Array
    posterior: CurvePosterior
    outliers: Outliers
    mean: Array
    certain_clusters: list[Array]


@dataclass(frozen=True, eq=False)
class ColumnDensity:
    """A number's estimated distribution, with the uncertainty of its tails.

    Attributes
    ----------
    probabilities : ndarray of shape (n_codes,)
        Positive, with a sum of 1. In the tails they are posterior means.
    """

    probabilities: Array
    tails: tuple[_Tail, ...] = ()

    def draw_log_ratios(
        self, rng: np.random.Generator, has_outliers: bool = True
    ) -> Array:
        """Return the log of one posterior draw's density over `probabilities`.

        It is 0 in the bulk, and -inf beyond a drawn end of the support.
        """
        ratios = np.ones(len(self.probabilities))
        for tail in self.tails:
            drawn = tail.posterior.draw_counts(rng)
            drawn += has_outliers * tail.outliers.draw_counts(rng)
            drawn /= tail.mean
            ratios[tail.codes[tail.is_uncertain]] = drawn[tail.is_uncertain]
            for codes in tail.certain_clusters:
                # The rows may be anywhere in the bin, even at one value.
                shares = self.probabilities[codes] / self.probabilities[codes].sum()
                ratios[codes] = rng.dirichlet(shares) / shares
        with np.errstate(divide="ignore"):
            return np.log(ratios)


def fit_density(
    codec: NumberCodec, histograms: Sequence[CodeHistogram], n_rows: float
) -> ColumnDensity:
    """Estimate the distribution of `codec`'s codes in a table of about `n_rows` rows.

    Without histograms, all codes are equally probable.
    """
    designs = [histogram.design for histogram in histograms]
    if codec.n_codes == 1 or not any(design.any() for design in designs):
        return ColumnDensity(np.full(codec.n_codes, 1 / codec.n_codes))
    design = np.vstack(designs)
    counts = np.concatenate([histogram.counts for histogram in histograms])
    scales = np.concatenate(
        [
            np.full(len(h.counts), max(h.noise_scale, MIN_NOISE_SCALE))
            for h in histograms
        ]
    )
    is_remainder = np.concatenate(
        [_find_remainders(h, len(codec.edges[1:])) for h in histograms]
    )
    is_used = design.any(axis=1)
    bins = _pool_bins(*(a[is_used] for a in (design, counts, scales, is_remainder)))
    smooth = fit_smooth_counts(codec, bins, n_rows).clip(_MIN_COUNT)
    if remainder := _fit_remainder(codec, smooth, bins, n_rows):
        fits = [remainder]
    else:
        ends = (_fit_end(*end, smooth, bins) for end in _list_directions(codec))
        fits = [fit for fit in ends if fit]
    estimate = smooth.copy()
    for tail, rows in fits:
        estimate[tail.codes] = rows
    return ColumnDensity(estimate / estimate.sum(), tuple(tail for tail, _ in fits))


def _find_remainders(histogram: CodeHistogram, n_ranges: int) -> Array:
    """Return which bins count all of the histogram's ranges, up to the last range."""
    bins = histogram.bins[:n_ranges]
    is_remainder = np.zeros(len(histogram.counts), dtype=bool)
    if n_ranges and len(counted := np.unique(bins[bins >= 0])) == 1:
        is_remainder[counted] = np.count_nonzero(bins >= 0) > 1 and bins[-1] >= 0
    return is_remainder


def _pool_bins(
    design: Array, counts: Array, scales: Array, is_remainder: Array
) -> Bins:
    """Merge the repeated counts of each bin, so that tests use all of its evidence."""
    keys = [row.tobytes() for row in design]
    firsts = {key: index for index, key in enumerate(keys)}
    rows, groups = np.unique([firsts[key] for key in keys], return_inverse=True)
    precisions = np.bincount(groups, scales**-2.0)
    pooled = np.bincount(groups, counts / scales**2) / precisions
    return Bins(design[rows], pooled, precisions**-0.5, is_remainder[rows])


def _list_directions(codec: NumberCodec) -> list[tuple[Array, Array, float]]:
    """Return the ranges' codes, increasing edges and greatest shape, towards each end.

    A tail that approaches zero without reaching it is modelled on the log scale.
    Even a density that is a power of x has only an exponential tail there, of shape 0.
    """
    edges = codec.edges
    if len(edges) <= 2 * _MIN_TAIL_CELLS:
        return []
    codes = np.arange(len(edges) - 1)
    return [
        (order, -np.log(ends / ends[0]), 0.0) if ends[-1] < 0 else (order, ends, np.inf)
        for order, ends in [(codes, edges), (codes[::-1], -edges[::-1])]
    ]


def _find_significant_bins(design: Array, signals: Array) -> Array:
    """Return which bins hold rows; `design` has its cells in outward order."""
    firsts, is_counted = design.argmax(axis=1), design.any(axis=1)
    is_certain = signals >= min(_CERTAIN, signals[is_counted].max(initial=0))
    is_far = firsts > firsts[is_counted & is_certain].max(initial=0)
    is_occupied = design[signals > _OCCUPIED].any(axis=0)
    is_isolated = is_far & ~is_occupied[firsts - 1]
    return is_counted & (signals > _SIGNIFICANT) & ~is_isolated


def _find_threshold(
    smooth: Array, design: Array, is_significant: Array, scales: Array
) -> int:
    """Return the index of the tail's first cell, which is the first cell of a bin."""
    outer = sum_outer(smooth)
    is_counted = design.any(axis=1)
    target = max(_TAIL_SIGNAL * scales[is_counted].min(initial=np.inf), _MIN_TAIL_ROWS)
    target = max(target, min(_MIN_TAIL_SHARE * outer[0], _SUFFICIENT_TAIL_ROWS))
    start = np.count_nonzero(outer > min(target, _USUAL_TAIL_SHARE * outer[0])) - 1
    firsts = design.argmax(axis=1)
    significant = np.unique(firsts[is_significant])
    start = min([start, *significant[-_MIN_TAIL_BINS:]])
    firsts = np.unique(firsts[is_counted])
    is_outer = outer[firsts] < _MAX_TAIL_SHARE * outer[0]
    # A tail that starts beyond the last significant bin would be fitted to noise alone.
    last = significant[-1] if len(significant) else len(smooth)
    is_usable = outer[firsts] < _MAX_LAST_BIN_SHARE * outer[0]
    is_usable |= design[is_significant & (design.sum(axis=1) == 1)].any(axis=0)[firsts]
    firsts = firsts[is_outer | ((firsts >= last) & is_usable)]
    if not len(firsts):
        return len(smooth)
    return int(firsts[max(firsts.searchsorted(start, "right") - 1, 0)])


def _fit_remainder(
    codec: NumberCodec, smooth: Array, bins: Bins, n_rows: float
) -> tuple[_Tail, Array] | None:
    """Return one curve for all ranges, if only the point masses locate their rows.

    Beside several point masses, one significant bin is an unlisted value, not a bulk.
    """
    codes = np.flatnonzero(codec.widths)
    masses = codec.centres[(codec.widths == 0) & ~np.isnan(codec.centres)]
    points, _ = bins.select_cells(np.flatnonzero(codec.widths == 0))
    bins, _ = bins.select_cells(codes)
    is_significant = bins.signals > _LOCATED
    if not len(bins.counts) or is_significant.sum() >= min(len(masses), _MIN_TAIL_BINS):
        return None
    located = codec.cells[codes][bins.design[is_significant].any(axis=0)]
    known = np.r_[masses, located.ravel()]
    spread = max(np.ptp(known) / 2, _MIN_REMAINDER_STEPS * (codec.step or 0))
    if not spread:
        return None
    prior = build_remainder_prior(codec.edges, (known.min() + known.max()) / 2, spread)
    # The rows that are at no point mass are a further count of the ranges.
    is_single = points.design.sum(axis=1) == 1
    total = n_rows - smooth[codec.widths == 0].sum()
    error = np.hypot(np.linalg.norm(points.scales[is_single]), bins.scales.min())
    posterior = fit_curves(prior, bins.add_total(total, error), smooth[codes])
    return _build_tail(
        codes, codec.edges, spread, posterior, smooth, bins, is_significant
    )


def _fit_end(
    codes: Array, edges: Array, max_shape: float, smooth: Array, bins: Bins
) -> tuple[_Tail, Array] | None:
    """Return the tail at the end of `codes` and its row counts, if it can be fitted."""
    design = bins.design[:, codes]
    is_significant = _find_significant_bins(design, bins.signals)
    start = _find_threshold(smooth[codes], design, is_significant, bins.scales)
    spread = np.inf  # Towards zero, 2% of real tails had far outliers, so none do here.
    if max_shape:
        edges = compress_edges(edges, smooth[codes])
        spread = np.ptp(locate_bulk(edges, smooth[codes])) / 2
    codes, edges = codes[start:], edges[start:]
    bins, is_inside = bins.select_cells(codes)
    if len(codes) < _MIN_TAIL_CELLS or not is_inside.any():
        return None
    if (np.diff(edges) <= 0).any():  # The log scale exceeded the float precision.
        return None
    is_significant = is_significant[is_inside]
    firsts = bins.design.argmax(axis=1)
    stops = len(codes) - bins.design[:, ::-1].argmax(axis=1)
    min_cells = int(firsts[is_significant].max(initial=0)) + 1
    # Censored rows adjoin the significant bins. Elsewhere they would fit the noise.
    is_adjacent = firsts <= stops[is_significant].max(initial=0)
    max_censored = int(stops[is_adjacent & (bins.signals > _OCCUPIED)].max(initial=0))
    prior = build_tail_prior(edges, smooth[codes], min_cells, max_censored, max_shape)
    total = smooth[codes].sum()
    posterior = fit_curves(
        prior, bins.add_total(total, _TOTAL_ERROR * total), smooth[codes]
    )
    return _build_tail(codes, edges, spread, posterior, smooth, bins, is_significant)


def _build_tail(
    codes: Array,
    edges: Array,
    spread: float,
    posterior: CurvePosterior,
    smooth: Array,
    bins: Bins,
    is_significant: Array,
) -> tuple[_Tail, Array]:
    """Add the outliers that `posterior` does not explain, and estimate each cell."""
    design, counts, scales = bins.design, bins.counts, bins.scales
    sizes, significant = design.sum(axis=1), np.flatnonzero(is_significant)
    mean = posterior.compute_mean().clip(_MIN_COUNT)
    outliers = fit_outliers(edges, spread, mean, bins, ~is_significant)
    mean += outliers.mean

    estimate, is_uncertain = mean.copy(), np.ones(len(codes), dtype=bool)
    # No bin exceeds what its count allows, as the gaps between heaps would.
    allowed = (counts.clip(0) + _SIGNIFICANT / 2 * scales) / (design @ mean)
    estimate *= np.where(design > 0, allowed[:, None], 1.0).min(axis=0).clip(None, 1)
    certain = []
    # A significant bin keeps its own count, which preserves heaps and clusters.
    for index in significant[np.argsort(-sizes[significant], kind="stable")]:
        is_member = design[index] > 0
        estimate[is_member] *= (
            smooth[codes][is_member].sum() / estimate[is_member].sum()
        )
        # The model cannot describe the uncertainty of a bin that it does not explain.
        is_unexplained = mean[is_member].sum() < counts[index] / _SIGNIFICANT
        if is_unexplained:
            estimate[is_member] = smooth[codes][is_member]
            certain.append(codes[is_member])
        if sizes[index] == 1 or is_unexplained:
            is_uncertain[is_member] = False
    tail = _Tail(codes, is_uncertain, posterior, outliers, mean, certain)
    return tail, estimate.clip(_MIN_COUNT)
