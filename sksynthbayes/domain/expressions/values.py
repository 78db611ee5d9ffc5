"""The types of an expression's values, and conversions between them."""

from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype
from pandas.arrays import BooleanArray

from ..._utils.typing import Array

type Value = Any
"""A float array, a BooleanArray, a Series of text, categories or times, or a str."""

_NUMERIC_KINDS = {"integer", "floating", "mixed-integer-float", "decimal"}


def read_column(column: pd.Series) -> Value:
    """Return `column` in the representation of its type."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.reset_index(drop=True)
    kind = infer_dtype(column, skipna=True)
    if kind == "boolean":
        return pd.array(column, dtype="boolean")
    if kind in _NUMERIC_KINDS:
        return column.to_numpy(float, na_value=np.nan)
    if kind == "date":
        column = column.astype("datetime64[us]")
    return column.reset_index(drop=True)


def is_numeric(value: Value) -> bool:
    """Return whether `convert_to_numbers` accepts `value`."""
    if isinstance(dtype := getattr(value, "dtype", None), pd.CategoricalDtype):
        return infer_dtype(dtype.categories) in {*_NUMERIC_KINDS, "boolean"}
    return isinstance(value, np.ndarray | BooleanArray)


def convert_to_numbers(value: Value) -> Array:
    """Return floats, with NaN for missing values and 1 for true."""
    if not is_numeric(value):
        raise TypeError("it requires numbers, and an operand holds text or times")
    if isinstance(value, pd.Series):
        value = value.astype(object)
    if isinstance(value, np.ndarray):
        return value
    return value.to_numpy(float, na_value=np.nan)


def require_condition(value: Value) -> BooleanArray:
    """Return `value` if it holds booleans."""
    if not isinstance(value, BooleanArray):
        raise TypeError("it requires a condition, such as age >= 65 or member == 1")
    return value


def make_condition(is_true: Any, is_missing: Any) -> BooleanArray:
    """Return booleans that are missing where `is_missing`."""
    return BooleanArray(np.array(is_true, bool), np.array(is_missing, bool))


def broadcast_literal(literal: str | float | bool, n_rows: int) -> Value:
    """Return the value of `literal` on `n_rows` rows."""
    if isinstance(literal, bool):
        return make_condition(np.full(n_rows, literal), np.zeros(n_rows))
    return literal if isinstance(literal, str) else np.full(n_rows, literal, float)
