"""Positive, smooth row counts that fit noisy sums of them."""

from functools import lru_cache

import numpy as np
from scipy.special import stdtr

from ..._utils.typing import Array
from ..numbers import NumberCodec
from .curves import Bins

# The prior mean is a Student t density with the quartiles of the significant counts, so
# that noise in far bins is not fitted as rows.
_DEGREES_OF_FREEDOM, _SOFT_THRESHOLD = 3, 3.5  # The threshold is in noise sds.
_TOP_FRACTION = 0.9  # Of the strongest bin's signal: the highest threshold.
# The log counts differ from it by a Gaussian process in the cell index. These are the
# sds of its level, its rough part, its smooth part, and one cell by itself.
_LEVEL_SD, _ROUGH_SD, _SMOOTH_SD, _HEAP_SD = 3.0, 1.5, 5.0, 0.2
_MAX_ITERATIONS, _MAX_HALVINGS = 40, 12
_MAX_LOG_STEP = 2.0  # The linearisation of exp is useless beyond this.
_MIN_VARIANCE = 0.1  # A positive estimate cannot match an exact count of 0.
_TOLERANCE = 0.05  # In chi-square.


def fit_smooth_counts(codec: NumberCodec, bins: Bins, n_rows: float) -> Array:
    """Return the posterior mode of each code's row count, by Gauss-Newton steps."""
    n_codes = codec.n_codes
    prior_mean = _build_prior_mean(codec, bins)
    covariance = _build_covariance(int(np.count_nonzero(codec.widths)), n_codes)
    bins = bins.add_total(n_rows, bins.scales.max())
    design, counts, variances = bins.design, bins.counts, bins.scales**2 + _MIN_VARIANCE

    def evaluate_loss(logs: Array, duals: Array) -> float:
        residuals = counts - design @ np.exp(logs)
        return float(residuals @ (residuals / variances) + duals @ (logs - prior_mean))

    # The iterate is logs = prior_mean + covariance @ duals.
    logs, duals = prior_mean, np.zeros(n_codes)
    loss = evaluate_loss(logs, duals)
    for _ in range(_MAX_ITERATIONS):
        jacobian = design * np.exp(logs)
        targets = counts - jacobian @ (1 - logs + prior_mean)
        gram = jacobian @ covariance @ jacobian.T + np.diag(variances)
        dual_step = jacobian.T @ np.linalg.solve(gram, targets) - duals
        step = covariance @ dual_step
        length = _MAX_LOG_STEP / max(step.max(), _MAX_LOG_STEP)
        for _ in range(_MAX_HALVINGS):
            new_loss = evaluate_loss(logs + length * step, duals + length * dual_step)
            if new_loss < loss:
                break
            length /= 2
        else:
            break
        logs, duals = logs + length * step, duals + length * dual_step
        loss, gain = new_loss, loss - new_loss
        if gain < _TOLERANCE * length:
            break
    return np.exp(logs)


def _build_prior_mean(codec: NumberCodec, bins: Bins) -> Array:
    """Return initial log counts, from the rows that clearly exceed the noise."""
    design, counts, scales = bins.design, bins.counts, bins.scales
    threshold = min(_SOFT_THRESHOLD, _TOP_FRACTION * bins.signals.max())
    excesses = ((bins.signals - threshold) * scales).clip(0)
    visible = (design * (excesses / design.sum(axis=1))[:, None]).max(axis=0)
    ceilings = np.where(design > 0, (counts + scales).clip(0)[:, None], np.inf)
    visible = np.minimum(visible, ceilings.min(axis=0))
    expected = visible + scales.min()
    edges = codec.edges
    if (n_ranges := len(edges) - 1) > 0:
        widths, inner = np.diff(edges), visible[:n_ranges]
        weights = inner.copy()
        # Insignificant counts are expected near the point masses, if 2 or more.
        masses = codec.centres[n_ranges:]
        masses = masses[(masses > edges[0]) & (masses < edges[-1])]
        if len(masses) > 1:
            rows = _SOFT_THRESHOLD * scales.min() / len(masses)
            np.add.at(weights, edges.searchsorted(masses) - 1, rows)
        cumulative = np.r_[0, (weights if weights.any() else weights + 1).cumsum()]
        levels = cumulative[-1] * np.array([0.25, 0.5, 0.75])
        lower, median, upper = np.interp(levels, cumulative, edges)
        spread = max(upper - lower, widths.min())
        shares = np.diff(stdtr(_DEGREES_OF_FREEDOM, (edges - median) / spread))
        total = inner.sum() + scales.min()
        expected[:n_ranges] = (inner + total * shares.clip(1e-12)) / 2
    return np.log(expected)


@lru_cache(maxsize=16)
def _build_covariance(n_ranges: int, n_codes: int) -> Array:
    """Return the prior covariance of the log counts: Matérn 1/2 and 3/2 over ranges."""
    positions = np.linspace(0, 1, n_ranges)
    distances = np.abs(np.subtract.outer(positions, positions))
    covariance = _LEVEL_SD**2 * np.eye(n_codes)
    covariance[:n_ranges, :n_ranges] = (
        _LEVEL_SD**2
        + (_ROUGH_SD**2 + _SMOOTH_SD**2 * (1 + distances)) * np.exp(-distances)
        + _HEAP_SD**2 * np.eye(n_ranges)
    )
    return covariance
