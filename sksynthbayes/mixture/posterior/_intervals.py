"""Credible intervals from a finite number of mixture components."""

from typing import Any

import numpy as np
from scipy.special import ndtri, stdtrit

from ..._utils.typing import Array
from ...models import get_interval_probabilities
from ._variance import compute_rubin_widening, decompose_variance

_MAX_NORMAL_COMPONENTS = 10  # Up to this many, the interval is a t interval.


def pool_draws(draws: Array) -> Array:
    """Return the components' (m, k, ...) `draws` as one sample, (m k, ...)."""
    return draws.reshape(-1, *draws.shape[2:])


def compute_student_interval(
    mean: Array, variance: Array, dof: Any, level: float
) -> Array:
    """Return central t intervals of shape (..., 2)."""
    half_width = stdtrit(dof, get_interval_probabilities(level)[1]) * np.sqrt(variance)
    return np.stack([mean - half_width, mean + half_width], axis=-1)


def compute_mixture_interval(draws: Array, level: float) -> Array:
    """Return intervals of shape (..., 2), from draws of shape (m, k, ...).

    The plain quantiles are too narrow, since m components only estimate
    the mixture's centre and spread. So they are scaled to the width of Rubin's
    t interval for multiple imputations, and averaged with it when m is small.

    References
    ----------
    Rubin (1987). Multiple Imputation for Nonresponse in Surveys. Wiley.
    """
    endpoints, m = get_interval_probabilities(level), len(draws)
    within, between = decompose_variance(draws)
    pooled = np.sort(np.moveaxis(pool_draws(draws), 0, -1), axis=-1)
    size, mean = pooled.shape[-1], pooled.mean(axis=-1, keepdims=True)
    rank = max(round(endpoints[0] * size - 0.5), 0)
    quantiles = pooled[..., [rank, -1 - rank]]
    normal_offsets = np.sqrt(within + between)[..., None] * ndtri(endpoints)
    normal_weight = min(1, _MAX_NORMAL_COMPONENTS / m)
    widening = compute_rubin_widening(within, between, m, level)[..., None]
    interval = mean + widening * (
        normal_weight * normal_offsets + (1 - normal_weight) * (quantiles - mean)
    )
    # A discrete quantity, such as a median age, has mass at the quantile itself.
    first = np.moveaxis(draws[:, 0], 0, -1)
    is_atom = (first[..., None] == quantiles[..., None, :]).sum(axis=-2) > 1
    is_inside = np.sign(quantiles - interval) == [-1, 1]
    return np.where(is_atom & is_inside, quantiles, interval)


def compute_parameter_interval(draws: Array, is_positive: Array, level: float) -> Array:
    """Return mixture intervals, computed on the log scale where `is_positive`."""
    # Variances and ratios are far closer to normal in logs, and stay positive.
    is_log_scale = is_positive & (draws.min(axis=(0, 1)) > 0)
    endpoints = compute_mixture_interval(
        np.log(draws, where=is_log_scale, out=draws.copy()), level
    )
    return np.exp(endpoints, where=is_log_scale[:, None], out=endpoints)
