"""Combining rules for point estimates from fully synthetic data sets."""

from typing import Any

import pandas as pd

from ..._utils.validation import check_option, check_positive
from ._estimates import read_estimates
from ._intervals import compute_student_interval
from ._variance import COMBINING_RULES


def combine_estimates(
    estimates: Any,
    variances: Any,
    size_ratio: float,
    *,
    level: float = 0.95,
    rule: str = "floored",
) -> pd.DataFrame:
    """Combine ordinary fits to m synthetic data sets into one interval each.

    Let B be the variance of the estimates, W their mean variance and c the size
    ratio. Each data set must come from its own posterior draw.

    Parameters
    ----------
    estimates : array-like of shape (m,) or (m, n_quantities)
        The estimates, such as a list of statsmodels' `params`. Each may be a matrix
        with a column for each equation, as from `mnlogit`.
    variances : array-like of the same shape, or (m, n_quantities, n_quantities)
        Their squared standard errors, or their covariance matrices. Series and
        DataFrames are aligned by name.
    size_ratio : float
        The rows in each data set, as a multiple of the real table's.
    level : float, default=0.95
        The probability inside each interval.
    rule : {"floored", "raghunathan"}, default="floored"
        "floored" has the variance max(B − W, cW) + B/m, with m − 1 degrees of
        freedom. "raghunathan" (Raghunathan, Reiter and Rubin, 2003) has
        (1 + 1/m)B − W, with degrees of freedom that fall to 0 with it, so its
        intervals can be very wide when m and c are small. Where that variance is not
        positive, it is replaced by cW, and the interval is normal.

    Returns
    -------
    DataFrame of shape (n_quantities, 5)
        The columns "mean", "sd", "lower", "upper" and "dof". DataFrames of
        estimates give an index of (equation, parameter).

    References
    ----------
    Raghunathan, Reiter and Rubin (2003). Multiple imputation for statistical
    disclosure limitation. Journal of Official Statistics, 19(1).

    Examples
    --------
    >>> from sksynthbayes import combine_estimates
    >>> table = combine_estimates([0.9, 1.0, 1.1, 1.2], [0.001] * 4, size_ratio=10)
    >>> table.round(2).to_dict("records")
    [{'mean': 1.05, 'sd': 0.14, 'lower': 0.6, 'upper': 1.5, 'dof': 3.0}]
    """
    size_ratio = check_positive("size_ratio", size_ratio)
    check_option("rule", rule, COMBINING_RULES)
    estimates, variances, names = read_estimates(estimates, variances)
    m, within = len(estimates), variances.mean(axis=0)
    mean, between = estimates.mean(axis=0), estimates.var(axis=0, ddof=1)
    total, dof = COMBINING_RULES[rule](between, within, m, size_ratio)
    lower, upper = compute_student_interval(mean, total, dof, level).T
    index = pd.RangeIndex(len(mean)) if names is None else names
    return pd.DataFrame(
        {"mean": mean, "sd": total**0.5, "lower": lower, "upper": upper, "dof": dof},
        index=index if index.nlevels > 1 else index.rename("parameter"),
    )
