"""Conversion of private input to numbers, with errors that quote none of it."""

import contextlib
from typing import Any

import numpy as np
from scipy.sparse import issparse

from ..._utils.typing import Array


def check_private_numbers(values: Any, name: str, ndim: int | None = None) -> Array:
    """Return `values` as finite floats, with `ndim` axes if that is given.

    NumPy and scikit-learn print the offending value, or the whole array, in
    their errors. These name only the parameter, the column and the remedy.
    """
    if issparse(values):
        raise TypeError(f"{name} is sparse, which is not supported: use .toarray().")
    array = None
    with contextlib.suppress(TypeError, ValueError):
        array = np.asarray(values)
    if array is None:
        raise ValueError(f"The rows of {name} must all have the same length.")
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} must hold real numbers.")
    if ndim is not None and array.ndim != ndim:
        raise ValueError(
            f"{name} must have {ndim} dimension(s), not {array.ndim}. Reshape your "
            "data so that it has one row for each record."
        )
    numbers = _convert_to_floats(array)
    if isinstance(numbers, np.ndarray):
        return numbers
    if array.ndim == 2:
        labels = list(getattr(values, "columns", range(array.shape[1])))
        for label, column in zip(labels, array.T, strict=True):
            if isinstance(error := _convert_to_floats(column), Exception):
                name, numbers = f"Column {label!r} of {name}", error
                break
    raise type(numbers)(f"{name} {numbers}")


def _convert_to_floats(array: Array) -> Array | Exception:
    """Return finite floats, or an unraised error, whose traceback shows no value."""
    remedy = "Encode it as numbers, and drop or fill missing values."
    if array.dtype.kind in "mM":
        return ValueError(f"holds dates or durations. {remedy}")
    try:
        with np.errstate(over="ignore"):  # An overflow is rejected below, as infinity.
            numbers = array.astype(np.float64, copy=False)
    except TypeError:
        return TypeError(
            "holds an object that is not numeric: each argument must be a string "
            f"that represents a number, or a number. {remedy}"
        )
    except ValueError, OverflowError:
        return ValueError(f"holds a value that is not a number. {remedy}")
    if not np.isfinite(numbers).all():
        return ValueError("contains NaN or infinity. Drop or fill those records.")
    return numbers


def check_private_column(values: Any, name: str) -> Array:
    """Return `values`, a vector or a table of one column, as finite floats."""
    numbers = check_private_numbers(values, name)
    if numbers.size == 0 or numbers.ndim == 0 or numbers.shape[1:] not in ((), (1,)):
        raise ValueError(
            f"{name} must hold one number for each of one or more people. Pass a "
            "single column."
        )
    return numbers.ravel()
