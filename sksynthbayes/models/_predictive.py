"""Predictions integrated over parameter draws, a block of rows at a time.

These functions work on any estimator with `conditional_proba`, or with
`conditional_moments` and `conditional_sample`, and on draws from any source.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.utils import gen_batches

from .._utils.progress import track_progress
from .._utils.typing import Array, Seed
from .._utils.validation import check_fraction, make_rng

_BLOCK_ENTRIES = 2**20


def get_interval_probabilities(level: float) -> Array:
    """Return the probabilities at the two limits of a central interval.

    Parameters
    ----------
    level : float
        The probability inside the interval.

    Returns
    -------
    ndarray of shape (2,)
        The probability below each limit.
    """
    tail = (1 - check_fraction("level", level)) / 2
    return np.array([tail, 1 - tail])


def convert_to_decision(probabilities: Array) -> Array:
    """Return two classes' log odds, or more classes' log probabilities."""
    logs = np.log(probabilities.clip(np.finfo(float).tiny))
    return logs[:, 1] - logs[:, 0] if logs.shape[1] == 2 else logs


def map_row_blocks(
    function: Callable[[Any], Array], X: Any, entries_per_row: int
) -> Array:
    """Apply a function to blocks of rows, so that its memory is bounded.

    Parameters
    ----------
    function : callable
        Maps a block of rows to an array with one entry for each, on its first axis.
    X : {array-like, sparse matrix, DataFrame} of shape (n_rows, n_features)
        The rows.
    entries_per_row : int
        The number of array entries that `function` allocates for each row.

    Returns
    -------
    ndarray of shape (n_rows, ...)
        The concatenated results.
    """
    if sparse.issparse(X):
        X = X.tocsr()
    elif not hasattr(X, "shape"):
        X = np.asarray(X)
    rows = getattr(X, "iloc", X)
    batches = gen_batches(max(X.shape[0], 1), max(_BLOCK_ENTRIES // entries_per_row, 1))
    tracked = track_progress([*batches], "Predicting blocks of rows")
    return np.concatenate([function(rows[batch]) for batch in tracked])


def _count_entries_per_row(estimator: Any, parameters: Array) -> int:
    return len(parameters) * len(getattr(estimator, "classes_", [None]))


def predictive_mean(estimator: Any, parameters: Array, X: Any) -> Array:
    """Average the predictions of `estimator` over parameter draws.

    Parameters
    ----------
    estimator : fitted classifier or regressor
        Supplies the model, but not the parameters.
    parameters : ndarray of shape (n_draws, n_parameters)
        Equally weighted draws.
    X : {array-like, sparse matrix} of shape (n_rows, n_features)
        The rows to predict.

    Returns
    -------
    ndarray of shape (n_rows, n_classes) or (n_rows,)
        Class probabilities, or the expected outcome.

    Examples
    --------
    >>> from sksynthbayes.models import BayesianLogisticRegression, predictive_mean
    >>> model = BayesianLogisticRegression().fit([[0], [1]], [0, 1])
    >>> predictive_mean(model, [[0.0, -1.0], [0.0, 1.0]], [[3]]).round(2)
    array([[0.5, 0.5]])
    """

    def average_predictions(rows: Any) -> Array:
        if is_classifier(estimator):
            return estimator.conditional_proba(parameters, rows).mean(axis=0)
        return estimator.conditional_moments(parameters, rows)[0].mean(axis=0)

    return map_row_blocks(
        average_predictions, X, _count_entries_per_row(estimator, parameters)
    )


def _select_tail_order_statistics(values: Array, tail: float) -> Array:
    """Return the order statistics along axis 0 that exclude `tail` on each side.

    A further draw falls below the k-th of n with probability k / (n + 1).
    """
    rank = max(int(tail * (len(values) + 1) + 1e-9), 1)
    ordered = np.moveaxis(values, 0, -1).copy(order="C")
    ordered.sort()  # Vectorised, and so faster than partitioning twice.
    return ordered[..., [rank - 1, -rank]]


def predictive_interval(
    estimator: Any,
    parameters: Array,
    X: Any,
    level: float = 0.95,
    random_state: Seed = 0,
) -> Array:
    """Find central intervals on class probabilities, or on a new observation.

    A regressor contributes one observation per draw. With the optional method
    `conditional_quantile(parameters, X, probabilities)` these are stratified,
    and so more accurate than those of `conditional_sample`.

    Parameters
    ----------
    estimator : fitted classifier or regressor
        Supplies the model, but not the parameters.
    parameters : ndarray of shape (n_draws, n_parameters)
        Equally weighted draws. Use at least 50 / (1 - level) of them.
    X : {array-like, sparse matrix} of shape (n_rows, n_features)
        The rows to predict.
    level : float, default=0.95
        The probability inside each interval.
    random_state : int, Generator or None, default=0
        Seeds a regressor's observations.

    Returns
    -------
    ndarray of shape (n_rows, n_classes, 2) or (n_rows, 2)
        Lower and upper limits.

    Examples
    --------
    >>> from sksynthbayes.models import BayesianLogisticRegression, predictive_interval
    >>> model = BayesianLogisticRegression().fit([[0], [1]], [0, 1])
    >>> predictive_interval(model, model.sample_posterior(1000), [[3]]).shape
    (1, 2, 2)
    """
    tail = get_interval_probabilities(level)[0]
    rng = make_rng(random_state)
    strata = (rng.permutation(len(parameters)) + 0.5) / len(parameters)

    def compute_limits(rows: Any) -> Array:
        if is_classifier(estimator):
            values = estimator.conditional_proba(parameters, rows)
        elif hasattr(estimator, "conditional_quantile"):
            values = estimator.conditional_quantile(parameters, rows, strata)
        else:
            values = estimator.conditional_sample(parameters, rows, random_state=rng)
        return _select_tail_order_statistics(values, tail)

    return map_row_blocks(
        compute_limits, X, _count_entries_per_row(estimator, parameters)
    )
