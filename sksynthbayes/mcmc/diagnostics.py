"""Convergence diagnostics of Markov chains."""

import warnings
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata
from sklearn.exceptions import ConvergenceWarning
lazy from arviz_stats.base import array_stats

from .._utils.typing import Array

MAX_RHAT = 1.05
MIN_ESS = 200


@dataclass(frozen=True)
class Diagnostics:
    """The worst convergence diagnostics over all sampled quantities.

    Attributes
    ----------
    max_rhat : float
        The largest rank-normalised split R-hat.
    min_ess : float
        The smallest bulk effective sample size.
    """

    max_rhat: float
    min_ess: float

    @property
    def converged(self) -> bool:
        """Whether R-hat is at most 1.05 and the effective size at least 200."""
        return self.max_rhat <= MAX_RHAT and self.min_ess >= MIN_ESS


def warn_unless_converged(
    diagnostics: Diagnostics, problem: str, remedy: str, stacklevel: int
) -> None:
    """Warn if R-hat is high or the effective size low.

    `stacklevel` counts from the caller, as if that called `warnings.warn` itself.
    """
    if not diagnostics.converged:
        warnings.warn(
            f"{problem}: R-hat is {diagnostics.max_rhat:.2f} (at most {MAX_RHAT} is "
            f"needed) and the effective sample size {diagnostics.min_ess:.0f} (at "
            f"least {MIN_ESS}). {remedy}",
            ConvergenceWarning,
            stacklevel=stacklevel + 1,
        )


def compute_diagnostics(draws: Array) -> Diagnostics:
    """Return the diagnostics of `draws`, of shape (n_quantities, n_chains, n_draws).

    Constant quantities are ignored.

    References
    ----------
    Vehtari, Gelman, Simpson, Carpenter and Bürkner, "Rank-Normalization, Folding, and
    Localization: An Improved R-hat for Assessing Convergence of MCMC", 2021.
    """
    varying = draws[np.ptp(draws, axis=(1, 2)) > 0]
    if len(varying) == 0:
        return Diagnostics(1.0, float(draws.shape[1] * draws.shape[2]))
    # ArviZ would rank one quantity at a time, which takes ten times as long.
    bulk = _compute_normal_scores(varying)
    tail = _compute_normal_scores(
        abs(varying - np.median(varying, (1, 2), keepdims=True))
    )
    rhats = [array_stats.rhat(scores, method="split") for scores in (bulk, tail)]
    return Diagnostics(
        float(np.nanmax(rhats)), float(np.min(array_stats.ess(bulk, method="mean")))
    )


def _compute_normal_scores(draws: Array) -> Array:
    ranks = rankdata(draws.reshape(len(draws), -1), axis=1)
    return ndtri((ranks - 3 / 8) / (ranks.shape[1] + 1 / 4)).reshape(draws.shape)
