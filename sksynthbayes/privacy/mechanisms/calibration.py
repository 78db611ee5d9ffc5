"""Conversions between the sd of continuous Gaussian noise and (ε, δ)."""

from functools import lru_cache

import numpy as np
from scipy.optimize import brentq
from scipy.special import log_ndtr, ndtr


def compute_gaussian_delta(epsilon: float, sigma: float) -> float:
    """Return the δ at `epsilon` of noise of sd `sigma` per unit of sensitivity."""
    gap, shift = 0.5 / sigma, epsilon * sigma
    return float(ndtr(gap - shift) - np.exp(epsilon + log_ndtr(-gap - shift)))


@lru_cache
def compute_gaussian_sigma(epsilon: float, delta: float) -> float:
    """Return the smallest (ε, δ)-private sd per unit of L2 sensitivity.

    This is the analytic Gaussian mechanism.

    References
    ----------
    Balle and Wang, "Improving the Gaussian Mechanism for Differential Privacy:
    Analytical Calibration and Optimal Denoising", 2018.
    """
    if epsilon == np.inf:
        return 0.0
    root = brentq(
        lambda log_sigma: compute_gaussian_delta(epsilon, np.exp(log_sigma)) - delta,
        -40,
        60,
    )
    return float(np.exp(root + 1e-11))  # Round up by the solver's tolerance.


def compute_gaussian_epsilon(mu: float, delta: float) -> float:
    """Return the ε at `delta` of μ-Gaussian differential privacy.

    References
    ----------
    Dong, Roth and Su, "Gaussian Differential Privacy", 2022.
    """
    if mu == np.inf:
        return np.inf
    if compute_gaussian_delta(0.0, 1 / mu) <= delta:
        return 0.0
    return float(
        brentq(
            lambda eps: compute_gaussian_delta(eps, 1 / mu) - delta, 0.0, mu * (mu + 40)
        )
    )
