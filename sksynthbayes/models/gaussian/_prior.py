"""Conversion of an estimator's prior parameters to a `GaussianBelief`."""

from functools import partial
from typing import Any

import numpy as np

from ..._utils.typing import Array
from ..._utils.validation import (
    InvalidParameterError,
    ParameterCheck,
    allow_none,
    check_parameters,
    check_positive,
)
from ..distributions import GaussianBelief


def _check_float_array(name: str, value: Any, shapes: list[tuple[int, ...]]) -> Array:
    array = np.asarray(value)
    is_numeric = array.dtype.kind in "iuf"
    if not (is_numeric and array.shape in [(), *shapes] and np.isfinite(array).all()):
        raise InvalidParameterError(
            f"{name} must be a finite number, or an array of shape "
            f"{' or '.join(map(str, shapes))}, got {value!r}."
        )
    return array.astype(float)


def _check_mean(name: str, value: Any, n_features: int) -> Array:
    return _check_float_array(name, value, [(n_features,)]) + np.zeros(n_features)


def _check_covariance(name: str, value: Any, n_features: int) -> Array:
    matrix = _check_float_array(name, value, [(n_features,), (n_features, n_features)])
    if matrix.ndim < 2:
        matrix = matrix * np.eye(n_features)
    if (matrix.diagonal() > 0).all():
        sd = np.sqrt(matrix.diagonal())
        scaled = matrix / sd / sd[:, None]
        if np.allclose(scaled, scaled.T) and np.linalg.eigvalsh(scaled)[0] > 0:
            return matrix
    raise InvalidParameterError(
        f"{name} must be positive, or as a matrix symmetric and positive definite, "
        f"got {value!r}."
    )


def _check_prior_weight(name: str, value: Any) -> float:
    return 0.0 if value is None else check_positive(name, value)


def make_gaussian_prior(estimator: Any, n_features: int) -> GaussianBelief:
    """Check the prior parameters that `estimator` shares with `BayesianGaussian`."""
    if estimator.known_mean is not None and estimator.known_variance is not None:
        raise ValueError(
            "With both known_mean and known_variance there is nothing to infer. "
            "Set one of them to None."
        )
    check_mean = partial(_check_mean, n_features=n_features)
    check_covariance = partial(_check_covariance, n_features=n_features)
    checks: dict[str, ParameterCheck] = {
        "prior_mean": check_mean,
        "prior_count": _check_prior_weight,
        "prior_variance": check_covariance,
        "prior_dof": _check_prior_weight,
        "known_mean": allow_none(check_mean),
        "known_variance": allow_none(check_covariance),
    }
    values = check_parameters(estimator, checks)
    mean, count = values["prior_mean"], values["prior_count"]
    variance, dof = values["prior_variance"], values["prior_dof"]
    if values["known_mean"] is not None:
        mean, count = values["known_mean"], np.inf
    if values["known_variance"] is not None:
        variance, dof = values["known_variance"], np.inf
    return GaussianBelief(mean, count, variance, dof)
