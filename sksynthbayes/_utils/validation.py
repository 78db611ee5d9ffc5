"""Argument validation, with errors that name the argument and its valid values."""

from collections.abc import Callable, Collection, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
lazy from sklearn.utils import check_scalar

from .limits import MAX_SAMPLE_ROWS, MAX_SAMPLE_VALUES
from .messages import format_values
from .typing import Seed

type ParameterCheck = Callable[[str, Any], Any]


class InvalidParameterError(ValueError):
    """An argument or an estimator's parameter has an invalid type or value."""


def check_parameters(
    estimator: Any, checks: Mapping[str, ParameterCheck]
) -> dict[str, Any]:
    """Apply each of `checks` to the parameter of its name, and return the results."""
    return {
        name: check(name, getattr(estimator, name)) for name, check in checks.items()
    }


def allow_none(check: ParameterCheck) -> ParameterCheck:
    """Return a variant of `check` that also accepts None."""
    return lambda name, value: None if value is None else check(name, value)


def _check_number(
    name: str, value: Any, number_type: type, requirement: str, **bounds: Any
) -> None:
    """Apply `check_scalar`, reject NaN and bool too, and state `requirement`."""
    try:
        check_scalar(value, name, number_type, **bounds)
        is_valid = not isinstance(value, bool) and value == value
    except TypeError, ValueError:
        is_valid = False
    if not is_valid:
        raise InvalidParameterError(f"{name} must be {requirement}, got {value!r}.")


def check_count(
    name: str, value: Any, minimum: int = 1, maximum: int | None = None
) -> int:
    """Return `value` if it is an integer from `minimum` to `maximum`."""
    requirement = f"an integer of at least {minimum}"
    _check_number(name, value, Integral, requirement, min_val=minimum)
    if maximum is not None and value > maximum:
        raise InvalidParameterError(
            f"{name} must be at most {maximum:,}, got {value:,}."
        )
    return int(value)


def get_row_limit(column_count: int) -> int:
    """Return the maximum row count of a sample with `column_count` columns."""
    return min(MAX_SAMPLE_ROWS, MAX_SAMPLE_VALUES // max(column_count, 1))


def check_sample_size(n_samples: Any, column_count: int, minimum: int = 1) -> int:
    """Return `n_samples` if that many rows of `column_count` columns may be drawn."""
    row_count = check_count("n_samples", n_samples, minimum)
    if row_count > (limit := get_row_limit(column_count)):
        raise InvalidParameterError(
            f"n_samples must be at most {limit:,} for {column_count} column(s), got "
            f"{row_count:,}. Lower it, or draw several smaller samples."
        )
    return row_count


def check_positive(name: str, value: Any, *, allow_inf: bool = False) -> float:
    """Return `value` if it is a positive number."""
    _check_number(
        name,
        value,
        Real,
        "a positive number" if allow_inf else "a positive, finite number",
        min_val=0,
        max_val=np.inf,
        include_boundaries="right" if allow_inf else "neither",
    )
    return float(value)


def check_fraction(name: str, value: Any) -> float:
    """Return `value` if it lies strictly between 0 and 1."""
    _check_number(
        name,
        value,
        Real,
        "a number strictly between 0 and 1",
        min_val=0,
        max_val=1,
        include_boundaries="neither",
    )
    return float(value)


def check_option(name: str, value: Any, options: Collection[str]) -> str:
    """Return `value` if it is one of `options`."""
    if not isinstance(value, str) or value not in options:
        raise InvalidParameterError(
            f"{name} must be one of {format_values(options)}, got {value!r}."
        )
    return value


def check_flag(name: str, value: Any) -> bool:
    """Return `value` if it is True or False."""
    if not isinstance(value, bool | np.bool_):
        raise InvalidParameterError(f"{name} must be True or False, got {value!r}.")
    return bool(value)


def check_interval(name: str, interval: object) -> tuple[float, float]:
    """Return `interval` as a finite low and a greater, finite high."""
    try:
        low, high = map(float, np.asarray(interval, dtype=float))
    except TypeError, ValueError:
        low = high = np.nan
    if not 0 < high - low < np.inf:
        raise InvalidParameterError(
            f"{name} must be a pair (low, high) of finite numbers with low < high, "
            f"got {interval!r}."
        )
    return low, high


def check_not_empty(name: str, shape: tuple[int, ...]) -> None:
    """Raise scikit-learn's error message if `shape` has no rows or no columns."""
    for count, unit in zip(shape, ("sample", "feature"), strict=True):
        if count == 0:
            raise ValueError(
                f"{name} has 0 {unit}(s) (shape={shape}) while a minimum of 1 is "
                "required."
            )


def make_rng(seed: Seed, name: str = "random_state") -> np.random.Generator:
    """Return a NumPy generator from any seed type of NumPy or scikit-learn."""
    if isinstance(seed, np.random.RandomState):
        seed = int(seed.randint(2**31 - 1))
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError) as error:
        raise InvalidParameterError(
            f"{name} must be None, a non-negative integer or a NumPy generator, "
            f"got {seed!r}."
        ) from error
