"""Feature counts and names of fitted estimators, by scikit-learn's convention."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np


def record_features(estimator: Any, names: Sequence[Hashable]) -> None:
    """Set `n_features_in_`, and `feature_names_in_` if all `names` are strings."""
    estimator.n_features_in_ = len(names)
    vars(estimator).pop("feature_names_in_", None)
    if all(isinstance(name, str) for name in names):
        estimator.feature_names_in_ = np.array(names, dtype=object)


def get_feature_names(estimator: Any, input_features: Any = None) -> list[str]:
    """Return `input_features`, or else the names seen in `fit`, or else x0, x1..."""
    n_features = estimator.n_features_in_
    if input_features is None:
        input_features = getattr(estimator, "feature_names_in_", None)
    if input_features is None:
        return [f"x{j}" for j in range(n_features)]
    if len(input_features) != n_features:
        raise ValueError(
            f"input_features should have length equal to the number of features, "
            f"{n_features}, got {len(input_features)}."
        )
    return [str(name) for name in input_features]


def check_input_features(estimator: Any, input_features: Any) -> list[str]:
    """Return `input_features`, which must agree with the features seen in `fit`."""
    fitted_names = getattr(estimator, "feature_names_in_", None)
    if fitted_names is not None and not np.array_equal(fitted_names, input_features):
        raise ValueError("input_features is not equal to feature_names_in_.")
    return get_feature_names(estimator, input_features)
