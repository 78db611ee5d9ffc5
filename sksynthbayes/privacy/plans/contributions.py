"""Bounds what one unit of a weighted or grouped table adds to any sum.

A row's *contribution* is its weight over `max_weight`, scaled down where its unit's
total would exceed 1. A unit then adds a convex combination of single rows and zero,
so every mechanism keeps the sensitivity that it has for one row.

References
----------
Amin, Kulesza, Muñoz Medina and Vassilvitskii (2019), "Bounding User Contributions: A
Bias-Variance Trade-off in Differential Privacy", ICML.
"""

import numpy as np
import pandas as pd

from ..._utils.typing import Array
from ...domain.validation.survey_design import SurveyDesign
from ..accounting.accountant import Accountant
from ..mechanisms.thresholded_histogram import ThresholdedHistogram
from ..noise import Noise

PURPOSE = "weights and groups"
_COARSE_SHARE, _FINE_SHARE = 0.02, 0.05  # Of rho.
_COARSE_EDGES = 4.0 ** np.arange(-20, 31)
_FINE_STEPS = 2.0 ** (np.arange(-6, 19) / 3)  # Around the last coarse bin's lower edge.
_SIGNIFICANT = 5.0  # Some empty coarse bin exceeds it with probability 1e-5.
_TYPICAL_TRIMMED_SHARE = 0.02


def _count_totals(totals: Array, edges: Array) -> Array:
    """Count the positive totals in bins that are closed above, and open at the ends."""
    bins = edges[1:-1].searchsorted(totals[totals > 0] * (1 - 1e-9))
    return np.bincount(bins, minlength=len(edges) - 1)


def release_max_weight(design: SurveyDesign, accountant: Accountant) -> float:
    """Return a unit's total weight beyond which noise hides the remaining units."""
    totals, rho = design.compute_totals(), accountant.rho
    counts, scale = accountant.release_histogram(
        PURPOSE, _count_totals(totals, _COARSE_EDGES), _COARSE_SHARE * rho
    )
    last = np.flatnonzero(counts > _SIGNIFICANT * scale).max(initial=counts.argmax())
    edges = _COARSE_EDGES[last] * _FINE_STEPS
    counts, scale = accountant.release_histogram(
        PURPOSE, _count_totals(totals, edges), _FINE_SHARE * rho
    )
    occupied = ThresholdedHistogram.from_noisy(edges, counts, scale)
    return float(_COARSE_EDGES[last + 1] if occupied is None else occupied.edges[-1])


def estimate_size(design: SurveyDesign) -> float:
    """Return the contributions' likely sum. It is private, and only rejects input."""
    totals = design.compute_totals()
    limit = np.quantile(totals[totals > 0], 1 - _TYPICAL_TRIMMED_SHARE)
    return float((totals / limit).clip(max=1).sum())


def draw_contributions(
    design: SurveyDesign, max_weight: float, resolution: int, noise: Noise
) -> Array:
    """Return each row's contribution, as a whole number of 1 / `resolution`.

    Systematic rounding, with a uniform offset for each unit, leaves a row's
    contribution unbiased and a unit's sum at most `resolution`.
    """
    units = design.units
    offsets = noise.draw_uniforms(units.max() + 1)
    shares = design.weights / design.compute_totals().clip(max_weight)[units]
    cumulative = pd.Series(shares * resolution).groupby(units).cumsum()
    rounded = np.floor(cumulative + offsets[units]).clip(upper=resolution)
    rounded = rounded.groupby(units).cummax()  # Rounding errors must not reverse it.
    return (rounded - rounded.groupby(units).shift(fill_value=0)).to_numpy(np.int64)
