"""Reuse of a chain for a similar target, by Pareto-smoothed importance sampling."""

from dataclasses import replace

import numpy as np
lazy from arviz_stats.base import array_stats

from .._utils.typing import Array
from .ensemble import TARGET_ESS, Chain, LogDensity
from .weights import resample_systematically

MAX_PARETO_K = 0.7
MIN_REUSED_ESS = TARGET_ESS // 2


def _smooth_weights(log_ratios: Array, efficiency: float) -> tuple[Array, float]:
    """Return normalised weights, and the Pareto shape of the ratios' upper tail."""
    ratios = np.exp(log_ratios - log_ratios.max())
    if ratios.mean() > 0.9:  # Nearly uniform weights have no tail to fit.
        return ratios / ratios.sum(), -np.inf
    if ratios.sum() < 10:  # The weights are degenerate.
        return ratios / ratios.sum(), np.inf
    with np.errstate(all="ignore"):
        # psislw takes leave-one-out log-likelihoods, which are minus the log ratios.
        log_weights, shape = array_stats.psislw(-log_ratios, r_eff=efficiency)
    return np.exp(log_weights), float(shape)


def reweight_chain(
    chain: Chain, log_density: LogDensity, rng: np.random.Generator
) -> Chain | None:
    """Resample `chain` so that it follows another density, if that is reliable.

    Parameters
    ----------
    chain : Chain
        Draws from a similar distribution, in the same coordinates.
    log_density : callable
        Maps points (n_points, n_dimensions) to the new log densities, never NaN.
    rng : Generator
        The source of randomness.

    Returns
    -------
    Chain or None
        None if the Pareto shape exceeds 0.7, if the effective size would be below
        500, or if `chain` has not converged or is bounded: reweighting cannot recover
        mass outside its support.

    References
    ----------
    Vehtari, Simpson, Gelman, Yao and Gabry, "Pareto Smoothed Importance Sampling",
    2024.

    Examples
    --------
    >>> from sksynthbayes.mcmc.ensemble import sample_ensemble
    >>> rng = np.random.default_rng(0)
    >>> chain = sample_ensemble(lambda x: -0.5 * x[:, 0] ** 2, 1, rng)
    >>> reweight_chain(chain, lambda x: -0.6 * x[:, 0] ** 2, rng).draws.shape
    (2048, 1)
    >>> reweight_chain(chain, lambda x: -0.5 * (x[:, 0] - 5) ** 2, rng) is None
    True
    """
    if chain.is_bounded or not chain.diagnostics.converged:
        return None
    values = log_density(chain.draws)
    if not np.isfinite(values).all():
        return None
    size, ess = len(values), min(chain.diagnostics.min_ess, len(values))
    weights, shape = _smooth_weights(values - chain.log_density, ess / size)
    if not shape <= MAX_PARETO_K:
        return None
    # Systematic resampling keeps nearly every draw when the weights are nearly equal.
    indices = resample_systematically(rng, weights, size)
    ess *= size / float(np.sum(np.bincount(indices) ** 2))
    if ess < MIN_REUSED_ESS:
        return None
    diagnostics = replace(chain.diagnostics, min_ess=ess)
    return Chain(chain.draws[indices], values[indices], diagnostics, is_bounded=False)
