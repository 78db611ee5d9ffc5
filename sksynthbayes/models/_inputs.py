"""Checks and reductions of the data that the models are given."""

from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from .._utils.features import get_feature_names
from .._utils.typing import Array

MAX_PARAMETERS = 10_000


def check_parameter_count(n_parameters: int) -> None:
    """Raise ValueError if `n_parameters` exceeds `MAX_PARAMETERS`."""
    if n_parameters > MAX_PARAMETERS:
        raise ValueError(
            f"The model has {n_parameters} parameters, and the limit is "
            f"{MAX_PARAMETERS}. Use fewer features or classes, for example by "
            "pooling rare levels with OneHotEncoder(min_frequency=...)."
        )


def check_weights(sample_weight: Any, n_rows: int) -> Array:
    """Return frequency weights as floats of shape (n_rows,)."""
    if sample_weight is None:
        return np.ones(n_rows)
    weights = np.asarray(sample_weight, dtype=float)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise ValueError(
            f"sample_weight must have one count per row, shape ({n_rows},), "
            f"got shape {weights.shape}."
        )
    if not (weights.min() >= 0 and weights.max() < np.inf):
        raise ValueError("sample_weight must hold finite, non-negative counts.")
    if not weights.any():
        raise ValueError("sample_weight is zero for every row; one must be positive.")
    return np.ascontiguousarray(weights)


def check_finite(estimator: Any, X: Any) -> None:
    """Raise ValueError for the first column of `X` with NaN or infinity."""
    with np.errstate(over="ignore", invalid="ignore"):
        sums = X.data.sum() if sparse.issparse(X) else np.ones(len(X)) @ X
        if np.isfinite(sums).all():
            return
        column = np.argmin(np.isfinite(np.ones(X.shape[0]) @ X))
    raise ValueError(
        f"Column {get_feature_names(estimator)[column]!r} of X contains NaN or "
        "infinity. Drop those rows, or impute them, for example with SimpleImputer."
    )


def _check_no_text_column(X: Any) -> None:
    """Raise ValueError for the first column of `X` with text that is not a number."""
    for name, column in nw.from_native(X, eager_only=True).to_dict().items():
        if column.dtype.is_numeric():
            continue
        try:
            np.array([value for value in column if isinstance(value, str)], dtype=float)
        except ValueError as error:
            raise ValueError(
                f"Column {name!r} of X holds text, and the models need numbers. "
                "Encode it, for example with OneHotEncoder in a Pipeline."
            ) from error


def _validate_features(estimator: Any, X: Any, **options: Any) -> Any:
    accepts_sparse = estimator.__sklearn_tags__().input_tags.sparse
    try:
        return validate_data(
            estimator,
            X,
            accept_sparse="csr" if accepts_sparse else False,
            dtype=np.float64,
            ensure_all_finite=False,
            **options,
        )
    except ValueError:
        if nw.dependencies.is_into_dataframe(X):
            # An error in the feature names takes precedence over one in the values.
            validate_data(estimator, X, skip_check_array=True, **options)
            _check_no_text_column(X)
        raise


def check_training_data(
    estimator: Any, X: Any, y: Any, sample_weight: Any
) -> tuple[Any, Any, Array]:
    """Validate the arguments of `fit`, and record the features on `estimator`."""
    checked = _validate_features(estimator, X, y=y)
    X, y = (checked, None) if y is None else checked
    check_finite(estimator, X)
    return X, y, check_weights(sample_weight, X.shape[0])


def check_new_data(estimator: Any, X: Any) -> Any:
    """Validate rows against the features that `estimator` was fitted to."""
    check_is_fitted(estimator)
    X = _validate_features(estimator, X, reset=False)
    check_finite(estimator, X)
    return X


def check_draws_and_rows(estimator: Any, parameters: Any, X: Any) -> tuple[Array, Any]:
    """Validate the arguments of the `conditional_*` methods."""
    X = check_new_data(estimator, X)
    return check_draws(estimator, parameters), X


def check_draws(estimator: Any, parameters: Any) -> Array:
    """Return `parameters` as floats of shape (n_draws, n_parameters)."""
    parameters = np.asarray(parameters, dtype=float)
    expected = len(estimator.posterior_mean_)
    if parameters.ndim != 2 or parameters.shape[1] != expected:
        raise ValueError(
            f"parameters must have shape (n_draws, {expected}), as from "
            f"sample_posterior, got shape {parameters.shape}."
        )
    return parameters


def encode_classes(y: Array) -> tuple[Array, Array]:
    """Return the sorted classes, and each row's class index."""
    if y.dtype.kind == "f" and (y % 1).any():
        raise ValueError(
            "Unknown label type: y is continuous, and a classifier needs class "
            "labels. For a real-valued target, use BayesianLinearRegression."
        )
    codes, labels = pd.factorize(y)  # Hashing is faster than sorting.
    if y.dtype == object:
        if codes.min() < 0:
            raise ValueError("y has missing labels. Drop those rows.")
        check_classification_targets(labels[:1])
    classes, ranks = np.unique(labels, return_inverse=True)
    if len(classes) < 2:
        raise ValueError(
            "y has only one class, and at least two are needed. To declare a class "
            "that was not observed, add a row of it with sample_weight 0."
        )
    return classes, ranks[codes]


def check_numeric_target(y: Array) -> Array:
    """Return a regression target as finite floats."""
    try:
        y = y.astype(float, copy=False)
    except ValueError as error:
        raise ValueError(
            "y must be numeric for a regression. For class labels, use "
            "BayesianLogisticRegression."
        ) from error
    if not np.isfinite(y).all():
        raise ValueError("y contains NaN or infinity. Drop those rows.")
    return y


def drop_zero_weight_rows(X: Any, y: Any, weights: Array) -> tuple[Any, Any, Array]:
    """Drop the rows of weight zero."""
    if weights.all():
        return X, y, weights
    row_indices = np.flatnonzero(weights)
    return X[row_indices], None if y is None else y[row_indices], weights[row_indices]


def merge_duplicate_rows(X: Array, y: Any, weights: Array) -> tuple[Array, Any, Array]:
    """Return the distinct rows of dense `X` and numeric `y`, in a fixed order."""
    table = np.ascontiguousarray(X if y is None else np.column_stack([X, y]))
    keys = table.view(np.dtype((np.void, table.itemsize * table.shape[1]))).ravel()
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return X[first], None if y is None else y[first], np.bincount(inverse, weights)
