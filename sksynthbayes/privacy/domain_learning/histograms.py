"""Noisy histograms of a number's values, and their translation to codes."""

from dataclasses import dataclass

import numpy as np

from ..._utils.typing import Array
from ...domain.density.estimate import MIN_NOISE_SCALE, CodeHistogram
from ...domain.numbers import NumberCodec
from .budget import ColumnBudget
from .significance import LIKELY


def count_values(values: Array, edges: Array, named: Array) -> Array:
    """Count sorted `values` in each half-open bin, then at each distinct `named` value.

    NaN may be named. A row at a named value is in no bin, so each row counts once.
    """
    at_named = values.searchsorted(named, "right") - values.searchsorted(named)
    counts = np.diff(values.searchsorted(edges))
    bins = edges.searchsorted(named, "right") - 1
    is_inside = (bins >= 0) & (bins < len(counts))
    np.subtract.at(counts, bins[is_inside], at_named[is_inside])
    return np.r_[counts, at_named]


@dataclass(frozen=True, eq=False)
class ValueHistogram:
    """Noisy `counts` in the layout of `count_values`, with noise sd `noise_scale`.

    A count of NaN marks a bin that is not used.
    """

    edges: Array
    named: Array
    counts: Array
    noise_scale: float

    @property
    def scale(self) -> float:
        """The noise sd for significance tests, which is never 0."""
        return max(self.noise_scale, MIN_NOISE_SCALE)

    @property
    def bin_counts(self) -> Array:
        """The counts between the edges."""
        return self.counts[: len(self.counts) - len(self.named)]

    @property
    def named_counts(self) -> Array:
        """The counts at the named values."""
        return self.counts[len(self.counts) - len(self.named) :]

    def map_to_codes(self, codec: NumberCodec) -> CodeHistogram:
        """Return the bins that are unions of `codec`'s codes."""
        half_step = (codec.step or 0) / 2
        is_range, n_bins = codec.widths > 0, len(self.bin_counts)
        first = self.edges.searchsorted(
            codec.cells[:, 0] + is_range * half_step, "right"
        )
        last = self.edges.searchsorted(codec.cells[:, 1] - is_range * half_step / 2)
        last = np.where(is_range, last, first)
        bins = np.where((first > 0) & (first <= n_bins), first - 1, -1)
        for code in np.flatnonzero(first != last):  # The cell crosses an edge.
            bins[(bins >= first[code] - 1) & (bins < last[code])] = -1

        # The encoder clips the rows beyond the ranges into the end cells.
        if n_bins and is_range.any():
            low, high = first[0] - 1, last[is_range][-1]
            outside = np.nan_to_num(self.bin_counts)
            outside[bins[~is_range & (bins >= 0)]] = 0
            for index, beyond in [
                (low, outside[: max(low, 0)]),
                (high - 1, outside[high:]),
            ]:
                if beyond.sum() > LIKELY * self.scale * len(beyond) ** 0.5:
                    bins[bins == index] = -1

        is_single = codec.widths < 3 * half_step if half_step else ~is_range
        tolerance = half_step / 2
        for index, value in enumerate(self.named, n_bins):
            matches = (
                np.isnan(codec.centres)
                if np.isnan(value)
                else np.abs(codec.centres - value) <= tolerance
            )
            is_excluded = np.isnan(self.counts[index])
            if is_excluded and not (matches & is_single).any():
                # The count of its bin lacks rows that the codes of that bin hold.
                bins[bins == self.edges.searchsorted(value, "right") - 1] = -1
            bins[matches & is_single] = index
        is_used = np.bincount(bins[bins >= 0], minlength=len(self.counts)) > 0
        used = np.flatnonzero(is_used & ~np.isnan(self.counts))
        renumbered = np.full(len(self.counts) + 1, -1)
        renumbered[used] = np.arange(len(used))
        bins = renumbered[bins]
        return CodeHistogram(bins, self.counts[used].astype(float), self.noise_scale)


def measure_interval(
    values: Array, edges: Array, named: Array, units: float, budget: ColumnBudget
) -> ValueHistogram:
    """Return one noisy count of the `values` between two `edges` and not `named`."""
    count, scale = budget.release_count(
        int(count_values(values, edges, named)[0]), units
    )
    return ValueHistogram(
        edges, named, np.r_[count, np.full(len(named), np.nan)], scale
    )
