"""Smooth sensitivity of an order statistic."""

from functools import lru_cache

import numpy as np

from ..._utils.typing import Array

# A constant lower bound keeps the bound smooth, and stops ties from removing all noise.
_FLOOR = 1e-12


def compute_smoothing_rate(epsilon: float, delta: float) -> float:
    """Return β, the maximum change of the log noise scale between neighbours."""
    return float(epsilon / (2 * np.log(2 / delta)))


def compute_smooth_sensitivity(
    ordered: Array, rank: int, low: float, high: float, beta: float
) -> Array:
    """Return the β-smooth sensitivity of the `rank`-th smallest value, from 1.

    `ordered` is sorted along its last axis and lies in [low, high]. Leading axes
    hold separate data sets.

    References
    ----------
    Nissim, Raskhodnikova and Smith, "Smooth Sensitivity and Sampling in Private Data
    Analysis", 2007.
    """
    size = ordered.shape[-1]
    padded = np.empty((size + 2, ordered[..., 0].size))
    padded[0], padded[1:-1], padded[-1] = low, ordered.reshape(-1, size).T, high
    largest = np.full(padded.shape[1], _FLOOR * (high - low))
    for distance in range(size + 1):
        discount = np.exp(-beta * distance)
        if (high - low) * discount <= largest.min():
            break
        # All pairs of indices around `rank` that lie `distance` + 1 apart.
        first, last = max(rank - distance - 1, 0), min(rank, size - distance) + 1
        differences = (
            padded[first + distance + 1 : last + distance + 1] - padded[first:last]
        )
        np.maximum(largest, discount * differences.max(axis=0), out=largest)
    return largest.reshape(ordered.shape[:-1])


@lru_cache
def compute_achieved_delta(epsilon: float, delta: float) -> float:
    """Return the worst δ of Laplace noise of scale 2·S_β/ε, calibrated to (ε, δ).

    The usual choice of β stops being valid at large ε, where this exceeds `delta`.
    """
    beta = compute_smoothing_rate(epsilon, delta)
    if beta > 20:
        return 1.0
    # Dense near 0, where the narrower density is concentrated.
    y = np.sinh(np.linspace(-1, 1, 20_001) * np.arcsinh(1e3 * (40 - np.log(delta))))
    y /= 1e3
    density, max_delta = np.exp(-np.abs(y)) / 2, 0.0
    for ratio in np.exp(np.linspace(-beta, beta, 11)):
        for shift in (0.0, epsilon / 2 * min(1.0, ratio)):
            log_excess = epsilon - np.abs(y - shift) / ratio - np.log(ratio) + np.abs(y)
            excess_density = -density * np.expm1(np.minimum(log_excess, 0.0))
            max_delta = max(max_delta, float(np.trapezoid(excess_density, y)))
    return max_delta
