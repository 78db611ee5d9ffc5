"""The posterior of the prior's scales, on a grid of half octaves.

A parameter's prior sd is its term's scale, times a decay to the power of its depth,
times a local factor that gives it a Student t distribution. The data enter through
each parameter's cavity likelihood, which is normal (Minka, 2001).

References
----------
Minka (2001), "Expectation Propagation for approximate Bayesian inference", UAI 17.
MacKay (1992), "Bayesian Interpolation", Neural Computation 4.
"""

import numpy as np
from scipy.special import softmax

from ..._utils.typing import Array
from .basis import Basis

_STEP = np.log(2) / 2
_LOG_SDS = _STEP * np.arange(-20, 13)  # From 0.001 to 64, in units of log odds.
_VARIANCES = np.exp(2 * _LOG_SDS)
_DEGREES_OF_FREEDOM = 4
# Grid steps lost at each depth: 0 for white noise, 1 for Brownian motion, and 3 for
# its integral. Real relations have steps, so none is taken to be smoother.
_DECAYS, _DECAY_PRIOR = np.arange(4), np.array([0.15, 0.35, 0.35, 0.15])
_MAX_DEPTH = 10
_MAX_LOG_GROWTH = 1.0  # Of a scale in one update; past it the cost is exponential.
# The lognormal hyperprior of a term's scale. A column's interactions share one
# variance, so their median falls with the root of their number.
_MAIN_MEDIAN, _MAIN_LOG_SD = 1.5, 0.4
# The moments' scale is not learned. One close regression makes a few entries of the
# precision matrix large together, and a scale learned from the rest would flatten it.
_MOMENT_SD = 2.0
_INTERACTION_MEDIAN, _INTERACTION_LOG_SD = 1.3, 0.45


def _compute_local_transition() -> Array:
    """Return P(parameter's sd | its sd without the local factor)."""
    logs = _LOG_SDS - _LOG_SDS[:, None]
    return softmax(-_DEGREES_OF_FREEDOM * (logs + np.exp(-2 * logs) / 2), axis=1)


_LOCAL = _compute_local_transition()
_SHIFTED = (  # The grid index for each depth, decay and term scale.
    np.arange(len(_LOG_SDS))
    - np.multiply.outer(np.arange(_MAX_DEPTH + 1), _DECAYS)[..., None]
).clip(0)


class Scales:
    """The scales' posterior, given a normal likelihood of each parameter.

    Parameters
    ----------
    basis : Basis
        The parameters.
    precisions, gradients : ndarray of shape (n_parameters,)
        The log likelihood of a parameter w is gradient * w - precision * w² / 2.
    previous : Scales or None
        The scales under which those likelihoods were computed.

    Attributes
    ----------
    variances : ndarray of shape (n_parameters,)
        The normal prior that gives each parameter the same posterior mean.
    """

    def __init__(
        self, basis: Basis, precisions: Array, gradients: Array, previous: Scales | None
    ) -> None:
        self._terms, self._depths = basis.terms, basis.depths.clip(max=_MAX_DEPTH)
        self._precisions, self._gradients = precisions, gradients
        posterior_variances = _VARIANCES / (1 + np.outer(precisions, _VARIANCES))
        logs = gradients[:, None] ** 2 * posterior_variances
        logs += np.log(posterior_variances / _VARIANCES)
        self._likelihoods = softmax(logs / 2, axis=1).astype(np.float32) + 1e-30
        evidence = self._likelihoods @ _LOCAL.T

        by_depth = np.zeros((len(basis.orders), _MAX_DEPTH + 1, len(_LOG_SDS)))
        np.add.at(by_depth, (self._terms, self._depths), np.log(evidence))
        if previous is not None:
            by_depth -= previous._compute_penalties(precisions)
        joint = sum(by_depth[:, d, shifted] for d, shifted in enumerate(_SHIFTED))
        self._joint = _apply_hyperprior(joint + np.log(_DECAY_PRIOR)[:, None], basis)

        marginals = np.stack(
            [np.tensordot(self._joint, np.eye(len(_LOG_SDS))[s]) for s in _SHIFTED], 1
        )
        self._mean_log_sds = marginals @ _LOG_SDS
        posterior = marginals[self._terms, self._depths] / evidence @ _LOCAL
        posterior *= self._likelihoods
        self._mean_variances = (posterior * posterior_variances).sum(axis=1)
        ratios = (posterior * posterior_variances / _VARIANCES).sum(axis=1)
        self.variances = self._mean_variances / ratios

    def _compute_penalties(self, precisions: Array) -> Array:
        """Return the cost of moving the scale at each term and depth.

        Cavity likelihoods count shared evidence once for each parameter, so they hold
        only near these scales. The cost supplies the curvature of MacKay's (1992)
        update, and leaves the fixed point where it is.
        """
        shares = precisions * self.variances / (1 + precisions * self.variances)
        curvatures = np.zeros(self._mean_log_sds.shape)
        np.add.at(curvatures, (self._terms, self._depths), shares * (1 - shares))
        moves = _LOG_SDS - self._mean_log_sds[..., None]
        excess = (moves - _MAX_LOG_GROWTH).clip(0) / _STEP
        return curvatures[..., None] * moves**2 + (curvatures > 0)[
            ..., None
        ] * np.expm1(2 * excess)

    def draw_prior_mean(self, rng: np.random.Generator) -> Array:
        """Return a random mean for the normal prior, from one draw of the scales.

        With it and perturbed data, a parameter's mode has the mean and the variance
        of its posterior under the drawn scale.
        """
        joint = self._joint.reshape(len(self._joint), _SHIFTED[0].size)
        chosen = _draw_indices(joint, rng)[self._terms]
        centres = _SHIFTED.reshape(_MAX_DEPTH + 1, -1)[self._depths, chosen]
        drawn = _VARIANCES[_draw_indices(_LOCAL[centres] * self._likelihoods, rng)]
        drawn = drawn / (1 + self._precisions * drawn)
        means = (drawn - self._mean_variances) * self._gradients
        sds = np.sqrt((drawn - self._mean_variances**2 * self._precisions).clip(0))
        return rng.normal(means, sds) * self.variances / self._mean_variances


def _apply_hyperprior(log_likelihoods: Array, basis: Basis) -> Array:
    """Return each term's posterior of its decay and scale."""
    is_main = basis.orders == 1
    degree = 2 * (basis.orders > 1).sum() / max(is_main.sum(), 1)
    median = _INTERACTION_MEDIAN / np.sqrt(max(degree, 1))
    main, default = (
        softmax(-(((_LOG_SDS - np.log(centre)) / sd) ** 2) / 2)
        for centre, sd in [(_MAIN_MEDIAN, _MAIN_LOG_SD), (median, _INTERACTION_LOG_SD)]
    )
    priors = np.where(is_main[:, None], main, default)[:, None]
    logs = log_likelihoods + np.log(priors)
    is_fixed = np.abs(_LOG_SDS - np.log(_MOMENT_SD)) < _STEP / 2
    logs[basis.orders == 0] = np.where(is_fixed, 0, -np.inf)
    return softmax(logs, axis=(1, 2))


def _draw_indices(weights: Array, rng: np.random.Generator) -> Array:
    cumulative = weights.cumsum(axis=1)
    return (cumulative < cumulative[:, -1:] * rng.random((len(weights), 1))).sum(axis=1)
