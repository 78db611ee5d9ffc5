"""Zero-mean normal priors on the working coefficients of a linear model."""

from typing import Any

import numpy as np

from ..._utils.typing import Array
from ..._utils.validation import InvalidParameterError, check_positive
from ._design import Design

_OUTLIER_RATIO = 2.0  # Of sd to mean absolute deviation; it is 1.25 for a normal.
_MIN_RIDGE = 1e-4


def check_prior_scale(name: str, prior_scale: Any) -> float | None:
    """Return the scale as a number, or None for "auto"."""
    if not isinstance(prior_scale, str):
        return check_positive(name, prior_scale)
    if prior_scale != "auto":
        raise InvalidParameterError(
            f"{name} must be 'auto' or a positive number, got {prior_scale!r}."
        )
    return None


def compute_raw_precision(design: Design) -> Array:
    """Return the precision that makes every raw coefficient standard normal."""
    transform = design.make_raw_transform()
    return transform.T @ transform


def _compute_weighted_median(values: Array, weights: Array) -> float:
    return np.quantile(values, 0.5, weights=weights, method="inverted_cdf")


def _compute_center_and_scale(values: Array, weights: Array) -> tuple[float, float]:
    """Return the mean and sd, or the median and MAD if outliers dominate them."""
    total = weights.sum()
    mean = weights @ values / total
    distance = np.abs(values - mean)
    sd = np.sqrt(weights @ distance**2 / total)
    if sd <= _OUTLIER_RATIO * (weights @ distance) / total:
        return mean, sd
    median = _compute_weighted_median(values, weights)
    differs = values != median
    return median, _compute_weighted_median(
        np.abs(values[differs] - median), weights[differs]
    )


def compute_column_scales(design: Design) -> tuple[Array, Array, Array]:
    """Return each column's centre, its typical change, and whether it is continuous.

    A two-valued column changes by its range, however rare one of the values is.
    """
    center = design.weights @ design.matrix / design.total_weight
    column_scale = design.compute_binary_ranges()
    unknown = np.flatnonzero(np.isnan(column_scale))
    is_continuous = np.zeros(design.n_columns, bool)
    for j, (values, weights) in zip(
        unknown, design.iterate_weighted_columns(unknown), strict=True
    ):
        low, high = values.min(), values.max()
        is_continuous[j] = ((values != low) & (values != high)).any()
        if is_continuous[j]:
            center[j], column_scale[j] = _compute_center_and_scale(values, weights)
        else:
            column_scale[j] = high - low
    if not design.n_intercepts:
        column_scale = np.maximum(column_scale, np.abs(center))
    is_constant = column_scale == 0
    column_scale[is_constant] = np.maximum(
        np.abs(center + design.shift)[is_constant], 1
    )
    return center, column_scale, is_continuous


def _compute_correlation(design: Design, columns: Array) -> Array:
    """Return the columns' correlations, with more shrinkage for fewer rows."""
    if design.n_intercepts:
        gram = design.compute_gram(design.weights, np.append(0, columns))
        moments = (
            gram[1:, 1:] - np.outer(gram[0, 1:], gram[0, 1:]) / design.total_weight
        )
    else:
        moments = design.compute_gram(design.weights, columns)
    norms = np.sqrt(np.maximum(moments.diagonal(), np.finfo(float).tiny))
    ridge = min(max((len(columns) / design.total_weight) ** 2, _MIN_RIDGE), 1.0)
    correlation = (1 - ridge) * moments / norms / norms[:, None]
    np.fill_diagonal(correlation, 1.0)
    return correlation


def compute_automatic_precision(
    design: Design, intercept_scale: float, scale: float
) -> Array:
    """Return the precision of a prior that does not depend on the features' units.

    The linear predictor has sd `intercept_scale` at the centre of the data, and a
    typical change in a feature moves it by `scale`. Correlated features may have
    large coefficients that cancel, so, as in Zellner's g-prior, the precision
    follows their correlation.
    """
    center, column_scale, is_continuous = compute_column_scales(design)
    precision = np.eye(design.n_columns)
    # With no intercept, any column may have to cancel the offset of another.
    coupled = np.flatnonzero(is_continuous | (not design.n_intercepts))
    if len(coupled) > 1:
        precision[np.ix_(coupled, coupled)] = _compute_correlation(design, coupled)
    precision *= np.outer(column_scale, column_scale) / scale**2
    if design.n_intercepts:
        precision[0, 0] = 0
        precision += np.outer(center, center) / intercept_scale**2
    return precision
