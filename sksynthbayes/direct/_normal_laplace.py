"""Densities of a normal value plus Laplace noise, with or without clipping.

Both are based on T(a) = E[exp(−k(a − Z)); Z < a] = exp(k²/2 − ka)·Φ(a − k), where Z is
standard normal and k is the normal's sd over the noise scale.
"""

import numpy as np
from scipy.special import log_ndtr, ndtr

from .._utils.typing import Array


def compute_normal_logpdf(
    x: Array | float, mean: Array | float, sd: Array | float
) -> Array:
    """Return the log density of N(mean, sd²)."""
    return -0.5 * np.square((x - mean) / sd) - np.log(sd * np.sqrt(2 * np.pi))


def _factor_tail_integral(a: Array, k: Array) -> tuple[Array, Array]:
    """Return e and f with T(a) = exp(e)·f, where neither overflows."""
    gap = k - a
    exponent, factor = k * (k / 2 - a), ndtr(-gap)
    # Φ would underflow: use the series of Mills' ratio.
    if (is_far_tail := gap > 30).any():
        inverse = 1 / np.maximum(gap, 30)
        square = inverse * inverse
        series = inverse * (1 - square * (1 - square * (3 - 15 * square)))
        np.copyto(exponent, -0.5 * a * a, where=is_far_tail)
        np.copyto(factor, series / np.sqrt(2 * np.pi), where=is_far_tail)
    return exponent, factor


def _compute_tail_integral(a: Array, k: Array) -> Array:
    exponent, factor = _factor_tail_integral(a, k)
    return np.exp(np.maximum(exponent, -600.0)) * factor  # Underflow is slow.


def compute_normal_laplace_logpdf(
    y: Array | float, mean: Array, sd: Array, scale: float
) -> Array:
    """Return the log density of N(mean, sd²) plus Laplace noise of `scale`."""
    a = (y - mean) / sd
    exponent, factor = _factor_tail_integral(np.stack([a, -a]), sd / scale)
    return np.logaddexp(*(exponent + np.log(factor))) - np.log(2 * scale)


def compute_answer_logpdf(
    answer: Array, low: Array, high: Array, mean: Array, sd: Array, epsilon: float
) -> Array:
    """Return the log density of clip(x, low, high) + Laplace((high − low)/ε).

    Here x ~ N(mean, sd²), and all arrays broadcast. Without noise, an answer at a limit
    gets its log probability. It is twice as fast if all answers are beyond the same
    limit.
    """
    below, above = (low - mean) / sd, (mean - high) / sd
    if epsilon == np.inf:
        log_limit_mass = log_ndtr(np.where(answer <= low, below, above))
        is_inside = (low < answer) & (answer < high)
        return np.where(
            is_inside, compute_normal_logpdf(answer, mean, sd), log_limit_mass
        )

    inside, scale = np.minimum(np.maximum(answer, low), high), (high - low) / epsilon
    z, k = (inside - mean) / sd, sd / scale

    def integrate_side(z: Array, limit: Array, distance: Array) -> Array:
        """Return the contribution of values on one side of the answer."""
        if not distance.any():
            return ndtr(limit)
        # The unclipped term plus the correction for the clipped tail. Both are
        # positive, which avoids cancellation.
        correction = np.maximum(ndtr(limit) - _compute_tail_integral(limit, k), 0.0)
        return _compute_tail_integral(z, k) + correction * np.exp(-distance / scale)

    total = integrate_side(z, below, inside - low) + integrate_side(
        -z, above, high - inside
    )
    # The total is at least exp(−ε), so the 1e-300 matters only for ε above 600.
    return np.log(total + 1e-300) - (
        np.abs(answer - inside) / scale + np.log(2 * scale)
    )
