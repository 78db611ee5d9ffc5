"""Locates the bulk of a number: first its magnitudes, then by subdividing bins."""

from dataclasses import dataclass, replace

import numpy as np

from ..._utils.typing import Array
from ...domain.validation.specs import NumberSpec
from .budget import ColumnBudget
from .histograms import ValueHistogram, count_values
from .significance import CERTAIN, SIGNIFICANT, SUSPECTED

_BASE, _MAX_POWER = 4.0, 167  # Magnitudes beyond 1e100 are clipped.
_USUAL_MAGNITUDES = (1e-4, 1e10)  # Hold most data, so they need less evidence.
# Both rounds need only find bins with a large share of the rows.
_MAGNITUDE_SIGNAL, _SPLIT_SIGNAL = 50.0, 30.0  # Rows, in noise sds.
_MIN_UNITS, _MAX_UNITS = 0.03, 0.6
_MAX_KEPT_RATIO = _BASE**8  # The range of the magnitudes that stay as measurements.
_CONCLUSIVE = 6.5  # In noise sds: 1 false positive in 30 million histograms.
_HEAVY_SHARE = 0.4  # A bin with more of the rows leaves their spread unresolved.
_CONCENTRATED_SHARE = 0.75
_PARTS, _CONCENTRATED_PARTS = 6, 32
_MAX_SPLIT_ROUNDS = 12  # Enough to resolve 15 significant digits.
_MIN_RELATIVE_WIDTH = 1e-13  # Near the precision of a float.


@dataclass(frozen=True, eq=False)
class Location:
    """Disjoint increasing intervals that hold rows, with estimated row counts."""

    lows: Array
    highs: Array
    counts: Array

    @classmethod
    def empty(cls) -> Location:
        """Return a location without intervals."""
        return cls(*np.empty((3, 0)))

    @property
    def total(self) -> float:
        """The estimated rows in all intervals."""
        return float(self.counts.sum())

    @property
    def sign(self) -> int:
        """1 or -1 if all intervals are on that side of zero, and otherwise 0."""
        return 1 if self.lows[0] >= 0 else -1 if self.highs[-1] <= 0 else 0

    def select(self, mask: Array) -> Location:
        """Return the intervals in `mask`."""
        return Location(self.lows[mask], self.highs[mask], self.counts[mask])

    def select_isolated(self) -> Location:
        """Return the intervals that adjoin no other, except the heaviest of all."""
        has_gap = np.r_[True, self.lows[1:] > self.highs[:-1], True][
            : len(self.lows) + 1
        ]
        is_lighter = self.counts < self.counts.max(initial=0)
        return self.select(has_gap[:-1] & has_gap[1:] & is_lighter)

    def subtract_rows(self, counts: dict[float, float]) -> Location:
        """Return the intervals that still hold rows without `counts` at some values."""
        remaining = self.counts.copy()
        for value, count in counts.items():
            is_inside = (self.lows <= value) & (value <= self.highs)
            remaining[np.flatnonzero(is_inside)[-1:]] -= count
        return Location(self.lows, self.highs, remaining).select(remaining > 0)

    def compute_quantiles(self, levels: list[float]) -> Array:
        """Return the quantiles, for rows that are uniform within each interval."""
        above = self.counts.cumsum()
        cumulative = np.c_[above - self.counts, above].ravel()
        ends = np.c_[self.lows, self.highs].ravel()
        return np.interp(np.multiply(levels, above[-1]), cumulative, ends)


def measure_magnitudes(
    values: Array,
    named: Array,
    count: float,
    budget: ColumnBudget,
    cost_factor: float = 1.0,
) -> ValueHistogram:
    """Count about `count` sorted `values` by sign and power of 4, and at `named`."""
    powers = _BASE ** np.arange(-_MAX_POWER, _MAX_POWER + 1)
    edges = np.r_[-powers[::-1], 0.0, powers]
    units = budget.compute_units(count / _MAGNITUDE_SIGNAL, _MIN_UNITS, _MAX_UNITS)
    noisy = budget.release_histogram(
        count_values(values, edges, named), cost_factor * units
    )
    return ValueHistogram(edges, named, *noisy)


def read_magnitudes(
    histogram: ValueHistogram, spec: NumberSpec, n_rows: float
) -> Location:
    """Return the significant bins of `measure_magnitudes`, within the bounds."""
    low, high = spec.low, spec.high
    lows, highs = histogram.edges[:-1], histogram.edges[1:]
    signals = histogram.bin_counts / histogram.scale
    minimum, maximum = _USUAL_MAGNITUDES
    is_usual = (np.abs(lows) > minimum) & (np.abs(lows) < maximum)
    is_possible = (highs > low) & (lows <= high)
    is_found = is_possible & (signals > np.where(is_usual, SIGNIFICANT, CERTAIN))
    # An isolated bin needs more evidence if others explain most of the rows.
    if (is_certain := is_found & (signals > CERTAIN)).any():
        is_found &= np.convolve(is_certain, np.ones(5), "same") > 0
    # An isolated bin is a false positive if the others already explain all rows.
    named = histogram.named_counts
    explained = named[named > SIGNIFICANT * histogram.scale].sum()
    unexplained = (n_rows - explained) / histogram.scale - signals[is_found].sum()
    is_ambiguous = is_found & (signals < _CONCLUSIVE) & (unexplained < -signals / 2)
    is_found &= ~is_ambiguous | (np.convolve(is_found, np.ones(3), "same") > 1)
    if not is_found.any() and unexplained > SIGNIFICANT:
        is_found = _find_symmetric_bins(signals * is_possible, is_usual) & is_possible
    return Location(
        lows[is_found].clip(low),
        highs[is_found].clip(None, high),
        histogram.bin_counts[is_found].astype(float),
    )


def _find_symmetric_bins(signals: Array, is_usual: Array) -> Array:
    """Return the bins of two adjacent magnitudes and both signs, if significant.

    A column centred on zero divides its rows among four bins, each insignificant.
    """
    sums = np.convolve(signals + signals[::-1], np.ones(2), "valid") / 2
    sums *= is_usual[1:] & (np.arange(len(sums)) > len(sums) // 2)
    is_found = np.zeros(len(signals), dtype=bool)
    is_found[sums.argmax() + np.arange(2)] = sums.max() > SIGNIFICANT
    return (is_found | is_found[::-1]) & (signals > 0)


def crop_magnitudes(histogram: ValueHistogram, location: Location) -> ValueHistogram:
    """Return the magnitude bins around `location`, and the named values."""
    start = stop = 0
    if location.total and location.sign:
        ends = np.abs([location.lows[0], location.highs[-1]])
        minimum, maximum = ends.min() / _BASE, ends.max() * _BASE
        magnitudes = location.sign * histogram.edges
        inside = np.flatnonzero(
            (magnitudes >= max(minimum, maximum / _MAX_KEPT_RATIO))
            & (magnitudes <= maximum)
        )
        start, stop = (inside[0], inside[-1]) if len(inside) else (0, 0)
    counts = np.r_[histogram.bin_counts[start:stop], histogram.named_counts]
    edges = histogram.edges[start : stop + (stop > start)]
    return replace(histogram, edges=edges, counts=counts)


def read_isolated_bins(
    histogram: ValueHistogram, opposite: list[int], step: float | None
) -> Location:
    """Return the occupied bins of several values that a gap separates from the bulk.

    The bins `opposite` are beyond zero, which counts as a gap.
    """
    signals = histogram.bin_counts / histogram.scale
    runs = np.cumsum(signals < SUSPECTED)
    is_isolated = runs != runs[signals.argmax()]
    is_isolated[opposite] = True
    is_isolated &= (signals > CERTAIN) & (np.diff(histogram.edges) > 1.5 * (step or 0))
    bins = Location(histogram.edges[:-1], histogram.edges[1:], histogram.bin_counts)
    return bins.select(is_isolated)


def split_heavy_bins(
    location: Location,
    values: Array,
    masses: Array,
    step: float | None,
    budget: ColumnBudget,
) -> Location:
    """Subdivide the heaviest interval until the spread of `values` is resolved."""
    n_parts = _PARTS
    for _ in range(_MAX_SPLIT_ROUNDS):
        lows, highs, counts = location.lows, location.highs, location.counts
        finest = np.maximum(_MIN_RELATIVE_WIDTH * np.abs(highs), _PARTS * (step or 0))
        quartiles = location.compute_quantiles([0.25, 0.75])
        finest = np.maximum(finest, np.ptp(quartiles) / _PARTS)
        weights = counts * (highs - lows > finest)
        index = int(weights.argmax())
        count = weights[index]
        units = budget.compute_units(count / _SPLIT_SIGNAL, _MIN_UNITS, _MAX_UNITS / 2)
        is_detectable = count > SIGNIFICANT * budget.compute_scale(units)
        if count < _HEAVY_SHARE * location.total or not is_detectable:
            break
        edges = np.linspace(lows[index], highs[index], n_parts + 1)
        edges[-1] = np.nextafter(edges[-1], np.inf)  # It may be a declared bound.
        exact = count_values(values, edges, masses)[:n_parts]
        noisy, scale = budget.release_histogram(exact, units)
        parts = _denoise_parts(noisy, scale, count)
        is_kept = parts > 0
        location = Location(
            np.r_[lows[:index], edges[:-1][is_kept], lows[index + 1 :]],
            np.r_[highs[:index], edges[1:][is_kept], highs[index + 1 :]],
            np.r_[counts[:index], parts[is_kept], counts[index + 1 :]],
        )
        is_concentrated = parts.max() > _CONCENTRATED_SHARE * location.total
        n_parts = _CONCENTRATED_PARTS if is_concentrated else _PARTS
    return location


def _denoise_parts(counts: Array, scale: float, total: float) -> Array:
    """Return non-negative counts that sum to `total`.

    The significant parts are used alone if they explain `total`; otherwise so is the
    shortest run of parts around the largest that does.
    """
    required = max(total - SIGNIFICANT * scale, _CONCENTRATED_SHARE * total)
    parts = np.where(counts > CERTAIN * scale, counts, 0.0)
    if parts.sum() < required:
        parts = np.where(counts > SIGNIFICANT * scale, counts, 0.0)
    if parts.sum() < required:
        cumulative = np.r_[0, counts.cumsum()]
        start, stop = 0, len(counts)
        for length in range(1, len(counts)):
            sums = cumulative[length:] - cumulative[:-length]
            if sums.max() >= required:
                start, stop = int(sums.argmax()), int(sums.argmax()) + length
                break
        parts[start:stop] = counts[start:stop].clip(max(scale, 1) / 2)
    return parts * total / parts.sum()
