"""The error due to the finite number and size of the data sets."""

import numpy as np

from ..._utils.typing import Array
from ._intervals import compute_mixture_interval
from ._variance import (
    compute_corrected_variance,
    compute_monte_carlo_error,
    compute_rubin_widening,
    decompose_variance,
)

AUTO_DATASET_COUNTS = (50, 100, 200, 400, 800, 1600)
_ENDPOINT_TOLERANCE = 0.05
_N_RESAMPLES = 50
_MAX_RESAMPLED_DRAWS = 20_000


def _divide_or_default(numerator: Array, denominator: Array, default: float) -> Array:
    return np.divide(
        numerator,
        denominator,
        out=np.full_like(numerator, default),
        where=denominator > 0,
    )


def estimate_endpoint_errors(draws: Array, level: float) -> Array:
    """Return each interval's larger endpoint standard error, over its width."""
    m, rng = len(draws), np.random.default_rng(0)
    draws = draws[:, : max(_MAX_RESAMPLED_DRAWS // m, 2)]
    resampled = [
        compute_mixture_interval(draws[rng.integers(m, size=m)], level)
        for _ in range(_N_RESAMPLES)
    ]
    widths = np.ptp(compute_mixture_interval(draws, level), axis=1)
    return _divide_or_default(
        np.std(resampled, axis=0, ddof=1).max(axis=1), widths, 0.0
    )


def has_stable_endpoints(draws: Array) -> bool:
    """Return whether every 95% interval's endpoint error is within tolerance."""
    return bool(estimate_endpoint_errors(draws, 0.95).max() <= _ENDPOINT_TOLERANCE)


def compute_accuracy_columns(
    draws: Array, size_ratio: float | None, level: float
) -> dict[str, Array]:
    """Return the columns of the accuracy report, from (m, k, n_parameters) `draws`."""
    m = len(draws)
    within, between = decompose_variance(draws)
    unbiased = between * m / (m - 1)
    inflation = np.full_like(within, np.nan)
    if size_ratio is not None:
        corrected = compute_corrected_variance(unbiased, within, size_ratio)
        inflation = np.sqrt(_divide_or_default(unbiased + within, corrected, 1.0))
    return {
        "mc_error": compute_monte_carlo_error(unbiased, m),
        "end_error": estimate_endpoint_errors(draws, level),
        "n_datasets_inflation": compute_rubin_widening(within, between, m, level),
        "size_ratio_inflation": inflation,
    }
