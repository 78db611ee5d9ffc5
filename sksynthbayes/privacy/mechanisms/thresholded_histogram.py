"""The occupied range of a noisy histogram, and an extrapolation of its upper tail."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..._utils.typing import Array
from ...domain.density.estimate import MIN_NOISE_SCALE

# In noise sds. An empty bin exceeds the first with probability 3e-6; a bin beside an
# occupied one needs only the second.
_SIGNIFICANT, _ADJACENT = 4.5, 2.5
_STEEP_SIGNAL = 10  # After a bin this large, an empty one indicates a sharp end.
_MAX_POOLED_BINS = 5  # A thin tail is significant only in the sum of several bins.
_MAX_EXTRAPOLATION = 3  # In widths of the last bin.


@dataclass(frozen=True, eq=False)
class ThresholdedHistogram:
    """The occupied bins of a noisy histogram.

    Attributes
    ----------
    edges, counts : ndarray
        The edges of those bins, and their positive counts.
    outer_count : float
        The noisy count of the two bins above them.
    scale : float
        The noise sd of a bin.
    """

    edges: Array
    counts: Array
    outer_count: float
    scale: float

    @classmethod
    def from_noisy(cls, edges: Array, counts: Array, scale: float) -> Self | None:
        """Return the range of the significant bins, or None if there are none."""
        scale = max(scale, MIN_NOISE_SCALE)
        significant = np.flatnonzero(counts > _SIGNIFICANT * scale)
        if not len(significant):
            return None
        start, stop = significant[0], significant[-1] + 1
        while _has_further_rows(counts[::-1], len(counts) - start, scale):
            start -= 1
        while _has_further_rows(counts, stop, scale):
            stop += 1
        kept = counts[start:stop].clip(scale / 10)
        return cls(edges[start : stop + 1], kept, counts[stop:][:2].sum(), scale)

    @property
    def total(self) -> float:
        """The row count of all bins."""
        return float(self.counts.sum())

    def compute_quantile(self, level: float) -> float:
        """Return a quantile, for rows that are uniform within each bin."""
        cumulative = np.r_[0, self.counts.cumsum()]
        return float(np.interp(level * cumulative[-1], cumulative, self.edges))

    def extrapolate_upper_bound(self) -> float:
        """Return where an exponential tail has `scale` / 8 rows remaining."""
        # The occupied bins end where the noise is negative, so `outer_count` is low.
        selection_bias_correction = 1.5 * min(self.total / (100 * self.scale), 1.0)
        outer_count = max(
            self.outer_count + selection_bias_correction * self.scale, 0.7 * self.scale
        )
        decay = np.log1p(self.counts[-1] / outer_count)  # Per bin width.
        n_widths = min(np.log(8 * outer_count / self.scale) / decay, _MAX_EXTRAPOLATION)
        return float(self.edges[-1] + n_widths * (self.edges[-1] - self.edges[-2]))


def _has_further_rows(counts: Array, stop: int, scale: float) -> bool:
    """Return whether the first bins from index `stop` have a significant sum."""
    is_steep = counts[:stop][-2:].max() > _STEEP_SIGNAL * scale
    sums = counts[stop : stop + (1 if is_steep else _MAX_POOLED_BINS)].cumsum()
    return bool((sums > _ADJACENT * scale * np.sqrt(np.arange(len(sums)) + 1)).any())
