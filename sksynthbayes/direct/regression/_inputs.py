"""Checks of the rows, bounds and parties that a regression is given."""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import column_or_1d

from ..._utils.typing import Array
from ..._utils.validation import (
    check_count,
    check_flag,
    check_interval,
    check_not_empty,
    check_positive,
)
from ...privacy.mechanisms.private_values import check_private_numbers
from ...privacy.mechanisms.regression_units import FEATURE_SPAN, Units

MAX_FEATURES = 500


def get_column_names(X: Any) -> tuple[str, ...] | None:
    """Return the names of a table's columns, if all are strings."""
    names = tuple(getattr(X, "columns", ()))
    return names if names and all(isinstance(name, str) for name in names) else None


def check_rows(X: ArrayLike, y: ArrayLike) -> tuple[Array, Array]:
    """Return private rows as floats, with errors that quote none of them."""
    if y is None:
        raise ValueError("This requires y to be passed, but the target y is None.")
    features = check_private_numbers(X, "X", ndim=2)
    check_not_empty("X", features.shape)
    if features.shape[1] > MAX_FEATURES:
        raise ValueError(f"X has over {MAX_FEATURES} columns. Keep fewer features.")
    target = column_or_1d(check_private_numbers(y, "y"), warn=True)
    if len(target) != len(features):
        raise ValueError("X and y have inconsistent numbers of samples.")
    return features, target


def make_units(
    x_bound: Any,
    y_bound: Any,
    fit_intercept: bool,
    n_features: int,
    names: tuple[str, ...] | None,
) -> Units:
    """Convert the user's bounds to centres and scales."""
    fit_intercept = check_flag("fit_intercept", fit_intercept)
    for name, bound in (("x_bound", x_bound), ("y_bound", y_bound)):
        if bound is None:
            raise ValueError(
                f"{name} is required, because reading it from the rows would leak "
                "them. Declare what is publicly known: x_bound=[(low, high), ...] "
                "with a pair for each feature, and y_bound=(low, high)."
            )

    def compute_center_and_scale(name: str, bound: Any) -> tuple[float, float]:
        if isinstance(bound, Real):
            return 0.0, check_positive(name, bound)
        low, high = check_interval(name, bound)
        if fit_intercept:
            return low / 2 + high / 2, (high - low) / 2
        return 0.0, max(-low, high)  # Centring requires an intercept.

    if isinstance(x_bound, Real):
        norm = check_positive("x_bound", x_bound)
        features = [(0.0, float(norm / np.sqrt(n_features)))] * n_features
    else:
        labels: tuple[Any, ...] = (*(names or range(n_features)),)
        features = [
            compute_center_and_scale(f"x_bound for column {label!r}", bound)
            for label, bound in zip(
                labels, _get_bound_pairs(x_bound, labels), strict=True
            )
        ]
    return Units(
        tuple(center for center, _ in features),
        tuple(scale / FEATURE_SPAN for _, scale in features),
        *compute_center_and_scale("y_bound", y_bound),
        fit_intercept,
    )


def _get_bound_pairs(x_bound: Any, labels: tuple[Any, ...]) -> list[Any]:
    """Return one (low, high) for each feature."""
    if isinstance(x_bound, Mapping):
        if missing := [label for label in labels if label not in x_bound]:
            raise ValueError(f"x_bound has no (low, high) for the columns {missing}.")
        return [x_bound[label] for label in labels]
    pairs = list(x_bound) if np.iterable(x_bound) else []
    if len(pairs) == 2 and all(isinstance(end, Real) for end in pairs):
        return [pairs] * len(labels)
    if len(pairs) != len(labels) or not all(np.iterable(pair) for pair in pairs):
        raise ValueError(
            "x_bound must be a bound on a row's norm, one (low, high) for all "
            f"features, or a list of {len(labels)} such pairs, got {x_bound!r}."
        )
    return pairs


def split_parties(
    parties: Any, party_labels: Any, n_rows: int, neighbors: str
) -> list[Array]:
    """Return the row indices of each party."""
    if parties is None:
        return [np.arange(n_rows)]
    if isinstance(parties, Integral):
        count = check_count("parties", parties)
        if count > 1 and neighbors == "add-remove":
            raise ValueError(
                "With neighbors='add-remove', one new row would shift every block. "
                "Give parties as one label for each row, and set party_labels."
            )
        if count > n_rows:
            raise ValueError("parties must not exceed the number of rows.")
        return np.split(np.arange(n_rows), n_rows // count * np.arange(1, count))
    labels = np.asarray(parties)
    if labels.shape != (n_rows,) or pd.isna(labels).any():
        raise ValueError(
            "parties must be a number of blocks, or one label for each row with none "
            "missing."
        )
    if party_labels is not None:
        known_labels = _check_party_labels(party_labels)
    elif neighbors == "replace":
        known_labels = pd.Index(pd.factorize(labels, sort=True)[1])
    else:
        raise ValueError(
            "With neighbors='add-remove', the labels that occur in parties are "
            "private: one row can add a party. List all parties in party_labels."
        )
    codes = known_labels.get_indexer(labels)
    if (codes < 0).any():
        raise ValueError("parties holds a label that is not in party_labels. Add it.")
    row_counts = np.bincount(codes, minlength=len(known_labels))
    if neighbors == "replace" and not row_counts.all():
        raise ValueError(
            "With neighbors='replace', each party needs a row. Remove the parties "
            "without rows from party_labels."
        )
    return np.split(np.argsort(codes, kind="stable"), row_counts.cumsum()[:-1])


def _check_party_labels(party_labels: Any) -> pd.Index:
    labels = pd.Index(party_labels if np.ndim(party_labels) == 1 else [])
    if labels.empty or labels.has_duplicates:
        raise ValueError(
            f"party_labels must be a list of distinct labels, got {party_labels!r}."
        )
    return labels


def compute_observed_range(values: Array) -> Array:
    """Return each column's range, for fits without privacy."""
    low, high = values.min(axis=0), values.max(axis=0)
    margin = np.where(low == high, np.maximum(np.abs(low), 1.0), 0.0)
    return np.stack([low - margin, high + margin], axis=-1)
