"""Learns the prior variance of each group of weights, by expectation propagation.

A group's log sd is normal around a centre that all groups of its kind share, so weak
features shrink together while a clear effect stays unshrunk. Both are integrated on a
grid. Each group then gets the variance that reproduces its posterior second moment,
which, unlike the likelihood's maximum, is never zero.

References
----------
Minka (2001), "Expectation Propagation for approximate Bayesian inference", UAI 17.

Kass and Steffey (1989), "Approximate Bayesian inference in conditionally independent
hierarchical models", JASA 84.
"""

import numpy as np
from scipy.special import softmax

from ..._utils.typing import Array
from ..distributions import NormalPosterior
from ..glm._laplace import compute_inverse_factor
from ._prior import GroupKind

# Sds are in log odds, log ratios, or sds of the outcome.
_LOG_SDS = np.linspace(np.log(1e-3), np.log(30), 32)
_VARIANCES = np.exp(2 * _LOG_SDS)
_INTERCEPT_SD = 10.0
# Of all the groups of a kind together: more features do not make a target more certain.
_TOTAL_SDS = {GroupKind.MAIN: 0.5, GroupKind.SMOOTH: 0.25, GroupKind.ROUGH: 0.08}
_CENTRE_LOG_SD, _GROUP_LOG_SD = 0.8, 1.0
_TRANSITION = softmax(-(((_LOG_SDS - _LOG_SDS[:, None]) / _GROUP_LOG_SD) ** 2) / 2, 1)
_DAMPING = 0.6  # Undamped, groups that share evidence oscillate.
_TOLERANCE = 0.1  # On a log variance.
_MAX_ITERATIONS = 10


def _compute_median_sd(kinds: Array, kind: GroupKind) -> float:
    return _TOTAL_SDS[kind] / max(int((kinds == kind).sum()), 1) ** 0.5


def make_initial_variances(kinds: Array) -> Array:
    """Return a variance for each group, from which `learn_variances` can start."""
    sds = np.full(len(kinds), _INTERCEPT_SD)
    for kind in _TOTAL_SDS:
        sds[kinds == kind] = np.exp(_GROUP_LOG_SD) * _compute_median_sd(kinds, kind)
    return sds**2


def solve_normal_model(
    information: Array, gradient: Array, variances: Array
) -> NormalPosterior:
    """Return the posterior under independent priors with these `variances`.

    The log likelihood of the weights w is w·gradient - w·information·w / 2.
    """
    factor = compute_inverse_factor(information + np.diag(1 / variances))
    return NormalPosterior(factor @ (gradient @ factor), factor)


def _evaluate_grid(mean: Array, factor: Array, variance: float) -> tuple[Array, Array]:
    """Return a group's log likelihood and second moment, at each variance of the grid.

    `mean` and `factor` are its posterior under the prior `variance`.
    """
    remaining, axes = np.linalg.eigh(factor @ factor.T)
    remaining = remaining.clip(1e-14 * variance, variance)
    precisions, gradients = 1 / remaining - 1 / variance, mean @ axes / remaining
    spreads = 1 / (1 / _VARIANCES[:, None] + precisions)
    logs = gradients**2 * spreads + np.log(spreads / _VARIANCES[:, None])
    return logs.sum(axis=1) / 2, ((gradients * spreads) ** 2 + spreads).sum(axis=1)


def _infer_scales(log_likelihoods: Array, median_sd: float) -> Array:
    """Return the posterior on the grid, for each of the groups of one kind."""
    likelihoods = softmax(log_likelihoods, axis=1)
    evidence = np.log(likelihoods @ _TRANSITION.T)
    log_prior = -(((_LOG_SDS - np.log(median_sd)) / _CENTRE_LOG_SD) ** 2) / 2
    centres = softmax(log_prior + evidence.sum(axis=0) - evidence, axis=1)
    posterior = centres @ _TRANSITION * likelihoods
    return posterior / posterior.sum(axis=1, keepdims=True)


def _infer_group_scales(
    posterior: NormalPosterior, groups: Array, kinds: Array, variances: Array
) -> tuple[Array, Array]:
    """Return each group's probabilities and second moments, at each sd of the grid."""
    members = (np.flatnonzero(groups == group) for group in range(len(kinds)))
    logs, moments = np.array(
        [
            _evaluate_grid(posterior.mean[own], posterior.factor[own], variance)
            for own, variance in zip(members, variances, strict=True)
        ]
    ).swapaxes(0, 1)
    probabilities = np.zeros(logs.shape)
    for kind in _TOTAL_SDS:
        median_sd = _compute_median_sd(kinds, kind)
        probabilities[kinds == kind] = _infer_scales(logs[kinds == kind], median_sd)
    return probabilities, moments


def learn_variances(
    information: Array,
    gradient: Array,
    groups: Array,
    kinds: Array,
    variances: Array,
    order: int = 2,
) -> Array:
    """Return each group's prior variance, starting from `variances`.

    The likelihood is that of `solve_normal_model`. `groups` has each weight's group.
    The variance reproduces the moment of this `order` of the group's norm.
    """
    for _ in range(_MAX_ITERATIONS):
        posterior = solve_normal_model(information, gradient, variances[groups])
        scales, moments = _infer_group_scales(posterior, groups, kinds, variances)
        changes = np.zeros(len(kinds))
        for group in np.flatnonzero(kinds != GroupKind.INTERCEPT):
            expected = (scales[group] @ moments[group] ** (order / 2)) ** (2 / order)
            log_sd = np.interp(np.log(expected), np.log(moments[group]), _LOG_SDS)
            changes[group] = 2 * log_sd - np.log(variances[group])
        variances = variances * np.exp(_DAMPING * changes)
        if np.abs(changes).max() < _TOLERANCE:
            break
    return variances


def compute_shrinkage_errors(
    posterior: NormalPosterior, groups: Array, kinds: Array, variances: Array
) -> Array:
    """Return how the mean moves with one posterior sd of each group's log variance.

    The columns extend the factor of `posterior`, which takes `variances` as known.
    """
    scales, _ = _infer_group_scales(posterior, groups, kinds, variances)
    sds = 2 * np.sqrt((scales @ _LOG_SDS**2 - (scales @ _LOG_SDS) ** 2).clip(0))
    gradients = np.eye(len(kinds))[groups] * posterior.mean[:, None] / variances
    return posterior.factor @ (posterior.factor.T @ gradients) * sds
