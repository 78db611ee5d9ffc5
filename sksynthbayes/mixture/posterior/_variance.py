"""The variance rules for m data sets at the size ratio c.

B is the variance between the data sets' estimates, and W is the mean variance within
a data set.

References
----------
Raghunathan, Reiter and Rubin (2003). Multiple imputation for statistical disclosure
limitation. Journal of Official Statistics, 19(1).

Räisä, Jälkö and Honkela (2025). On consistent Bayesian inference from synthetic data.
Journal of Machine Learning Research, 26.

Rubin (1987). Multiple Imputation for Nonresponse in Surveys. Wiley.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtri, stdtrit

from ..._utils.typing import Array
from ...models import get_interval_probabilities

_TINY = np.finfo(float).tiny
_MIN_BETWEEN_SHARE = 1e-4  # Keeps Rubin's degrees of freedom finite.

type CombiningRule = Callable[[Array, Array, int, float], tuple[Array, Array]]
"""Maps B, W, m and c to a total variance and its degrees of freedom."""


def decompose_variance(draws: Array) -> tuple[Array, Array]:
    """Return the variance within and between the components of (m, k, ...) `draws`."""
    return draws.var(axis=1).mean(axis=0), draws.mean(axis=1).var(axis=0)


def compute_monte_carlo_error(between: Array, m: int) -> Array:
    """Return the standard error of the mean of `m` estimates, sqrt(B / m)."""
    return np.sqrt(between / m)


def apply_equation_16(between: Array, size_ratio: float) -> Array:
    """Return B / (1 + 1/c): equation 16 of Räisä, Jälkö and Honkela (2025)."""
    return between / (1 + 1 / size_ratio)


def compute_corrected_variance(
    between: Array, within: Array, size_ratio: float
) -> Array:
    """Return B − W, subject to two lower bounds that hold for any analysis.

    Equation 16 is exact without privacy noise, which only adds variance. And the real
    rows' posterior variance is at least min(c, 1) W, which is the active bound where
    the prior dominates.
    """
    lower_bound = np.maximum(
        apply_equation_16(between, size_ratio), min(size_ratio, 1) * within
    )
    return np.maximum(between - within, lower_bound)


def apply_floored_rule(
    between: Array, within: Array, m: int, size_ratio: float
) -> tuple[Array, Array]:
    """Return the variance max(B − W, cW) + B/m, and m − 1 degrees of freedom."""
    total = np.maximum(between - within, size_ratio * within) + between / m
    return total, np.full(len(total), m - 1.0)


def apply_raghunathan_rule(
    between: Array, within: Array, m: int, size_ratio: float
) -> tuple[Array, Array]:
    """Return the variance (1 + 1/m)B − W, or cW where it is not positive, and dof."""
    total = (1 + 1 / m) * between - within
    is_positive = total > 0
    dof = np.full(len(total), np.inf)
    dof[is_positive] = (m - 1) * (
        total[is_positive] / (total + within)[is_positive]
    ) ** 2
    return np.where(is_positive, total, size_ratio * within), dof


COMBINING_RULES: dict[str, CombiningRule] = {
    "floored": apply_floored_rule,
    "raghunathan": apply_raghunathan_rule,
}


def compute_rubin_widening(
    within: Array, between: Array, m: int, level: float
) -> Array:
    """Return the width of Rubin's (1987) t interval, over that of a normal one."""
    upper = get_interval_probabilities(level)[1]
    inflated = between * (m + 1) / (m - 1)
    total = within + inflated + _TINY
    dof = (m - 1) / np.maximum(inflated / total, _MIN_BETWEEN_SHARE) ** 2
    sd_ratio = np.sqrt(total / (within + between + _TINY))
    return sd_ratio * stdtrit(dof, upper) / ndtri(upper)
