"""Priors for the rows that no significant bin locates: a tail, or a remainder.

Excesses over a high threshold are generalised Pareto, and may be truncated, as in a
sample of ages 25 to 64, or censored, as by top coding.

References
----------
Pickands, "Statistical Inference Using Extreme Order Statistics", 1975.
"""

import numpy as np
from scipy.special import boxcox, ndtr

from ..._utils.typing import Array
from .curves import CurvePrior

# Shape -1 is uniform, about -0.2 normal, 0 exponential, and 0.3 to 0.6 fits incomes.
_SHAPES = np.r_[-1.0, -0.75, np.arange(-5, 9) / 10, 1.0, 1.25]
_SHAPE_MEAN, _SHAPE_SD = 0.1, 0.35
# The median excess before truncation, relative to the observed one. The large values
# give a flat density up to the truncation point.
_MEDIAN_RATIOS = np.r_[0.35, 0.45, np.geomspace(0.55, 1.8, 13), 2.2, 3.0, 5.0, 10.0]
# Long tails of real columns are nearer lognormal than Pareto: their cumulative hazard H
# is convex in log x. A positive shape therefore uses H (1 + taper * shape * H).
_TAPER = 0.04  # At 0.07, intervals on the sd of real wealth columns were too short.
# With truncation at 0.5, draws of normal columns lost 3% of their variance. Top coding
# is taken to be half as common.
_TRUNCATION_PROBABILITY, _CENSORING_PROBABILITY = 0.33, 0.15
# A remainder is normal in asinh((x - centre) / spread): near the known values, or
# lognormal beyond them. A median at 6 spreads is 2 prior sds away.
_REMAINDER_MEANS, _REMAINDER_MEAN_SD = np.linspace(-6, 6, 49), 1.25
_REMAINDER_SDS = np.array([0.25, 0.4, 0.65, 1.0])


def locate_bulk(edges: Array, counts: Array) -> Array:
    """Return the quantiles of `counts` at the normal scores -1, 0 and 1."""
    cumulative = np.r_[0, counts.cumsum()]
    return np.interp(cumulative[-1] * ndtr([-1, 0, 1]), cumulative, edges)


def compress_edges(edges: Array, counts: Array) -> Array:
    """Return a power of positive `edges`, under which `counts` have a log sd up to 1.

    The priors of a tail then also suit a column that spans many orders of magnitude.
    """
    if edges[0] < 0:
        return edges
    _, median, upper = locate_bulk(edges, counts)
    return edges ** (1 / max(np.log(upper / median), 1))


def build_tail_prior(
    edges: Array, estimate: Array, min_cells: int, max_censored: int, max_shape: float
) -> CurvePrior:
    """Return the prior of a tail between increasing `edges`.

    `estimate` is an initial estimate for each cell. The first `min_cells` cells are
    always retained, and a censored tail has `max_censored` cells at most. Shapes above
    `max_shape` are excluded.
    """
    excesses = edges - edges[0]
    median = np.interp(estimate.sum() / 2, np.r_[0, estimate.cumsum()], excesses)
    shares, log_weights = _build_curves(excesses / median)
    log_weights[np.repeat(max_shape < _SHAPES, len(_MEDIAN_RATIOS))] = -np.inf
    # The quantile at which a tail stops is uniform.
    stops = np.arange(min_cells, len(edges))
    stop_shares = np.c_[shares[:, stops[:-1] - 1], shares[:, -2:].sum(axis=1)]
    probabilities = np.c_[
        _TRUNCATION_PROBABILITY * stop_shares,
        _CENSORING_PROBABILITY * stop_shares[:, stops <= max_censored],
        np.full(len(shares), 1 - _TRUNCATION_PROBABILITY - _CENSORING_PROBABILITY),
    ]
    is_censored = np.arange(probabilities.shape[1]) >= len(stops)
    stops = np.r_[stops, stops[stops <= max_censored], len(edges)]
    with np.errstate(divide="ignore"):
        log_weights = log_weights[:, None] + np.log(probabilities)
    return CurvePrior(shares, stops, is_censored, log_weights)


def build_remainder_prior(edges: Array, centre: float, spread: float) -> CurvePrior:
    """Return the prior of the rows between `edges`, beside values around `centre`."""
    means, sds = (
        a.reshape(-1, 1) for a in np.meshgrid(_REMAINDER_MEANS, _REMAINDER_SDS)
    )
    shares = np.diff(ndtr((np.arcsinh((edges - centre) / spread) - means) / sds))
    totals = shares.sum(axis=1, keepdims=True).clip(1e-300)
    # Each curve is conditioned on the range, so its weight is that of the range.
    log_weights = np.log(totals) - (means / _REMAINDER_MEAN_SD) ** 2 / 2
    shares = np.c_[shares / totals, np.zeros(len(shares))]
    return CurvePrior(shares, np.array([len(edges)]), np.zeros(1, bool), log_weights)


def _build_curves(excesses: Array) -> tuple[Array, Array]:
    """Return each curve's shares and log prior; `excesses` have a median of 1."""
    shapes = _SHAPES[:, None, None]
    scaled = excesses / _MEDIAN_RATIOS[:, None] * boxcox(2.0, shapes)
    with np.errstate(divide="ignore", invalid="ignore"):
        hazards = np.log1p((shapes * scaled).clip(-1)) / shapes
    hazards = np.where(shapes, hazards, scaled).clip(max=1e3)
    survival = np.exp(-hazards * (1 + _TAPER * shapes.clip(0) * hazards))
    shares = -np.diff(survival, append=0).reshape(-1, len(excesses))
    shape_prior = np.log(np.gradient(_SHAPES))
    shape_prior -= ((_SHAPES - _SHAPE_MEAN) / _SHAPE_SD) ** 2 / 2
    scale_prior = np.log(np.gradient(np.log(_MEDIAN_RATIOS)))
    return shares.clip(0), np.add.outer(shape_prior, scale_prior).ravel()
