"""The canonical form of a level, which depends on no other row of its column."""

import datetime
import math
import sys
import unicodedata
from collections.abc import Iterable
from decimal import Decimal
from enum import Enum
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from .._utils.typing import Array
from .kinds import ValueKind

# In order of precedence: a datetime is a date, and bool and timedelta64 are integers.
_KINDS: dict[ValueKind, Any] = {
    ValueKind.TEXT: str,
    ValueKind.BOOL: bool | np.bool_,
    ValueKind.DATETIME: datetime.datetime | np.datetime64,
    ValueKind.DATE: datetime.date,
    ValueKind.DURATION: datetime.timedelta | np.timedelta64,
    ValueKind.TIME: datetime.time,
    ValueKind.PERIOD: pd.Period,
    ValueKind.INTERVAL: pd.Interval,
    ValueKind.FLOAT: Real | Decimal,
}
SUPPORTED_KINDS = frozenset(_KINDS)


def get_kind(value_type: type) -> str:
    """Return the kind of a scalar type, or its name if it is not supported.

    All numbers are of kind "float": one row could turn integers into floats.
    """
    kinds = (kind for kind, base in _KINDS.items() if issubclass(value_type, base))
    return next(kinds, f"{value_type.__name__} object")


def has_enums(objects: Iterable[Any]) -> bool:
    """Return whether any of `objects` is a member of an enumeration."""
    return any(issubclass(value_type, Enum) for value_type in set(map(type, objects)))


def to_scalar(value: Any) -> Any:
    """Return `value` as a Python or pandas scalar, and a missing value as None."""
    match value:
        case Enum():
            return to_scalar(value.value)
        case _ if pd.api.types.is_scalar(value) and pd.isna(value):
            return None
        case np.datetime64():
            return pd.Timestamp(value)
        case np.timedelta64():
            return pd.Timedelta(value)
        case np.floating():
            return float(value)
        case np.generic():
            return value.item()
    return value


def canonicalize_level(value: Any, is_typed: bool = False) -> Any:
    """Return the one representation of all values that are the same level as `value`.

    Text is NFC, trimmed, with single spaces. `is_typed` says that the dtype fixes the
    scalar type. Otherwise whole numbers become `int`, other numbers `float`, and
    times get one unit and zone.
    """
    match value := to_scalar(value):
        case str():
            # Interned, as a pickle records which strings are the same object.
            return sys.intern(unicodedata.normalize("NFC", " ".join(str.split(value))))
        case pd.Interval():
            left, right = (
                canonicalize_level(end, is_typed) for end in (value.left, value.right)
            )
            return pd.Interval(left, right, value.closed)
        case float() if is_typed:
            return value + 0.0  # Turns -0.0 into 0.0.
        case _ if is_typed or isinstance(value, bool):
            return value
        case int():
            return int(value)
        case Real() | Decimal():
            return _canonicalize_number(value)
        case datetime.datetime():
            timestamp = pd.Timestamp(value)
            if timestamp.tz is not None:
                timestamp = timestamp.tz_convert("UTC")
            timestamp = timestamp.as_unit("ns" if timestamp.nanosecond else "us")
            return timestamp.replace(fold=0)
        case datetime.date():
            return datetime.date(value.year, value.month, value.day)
        case datetime.timedelta():
            duration = pd.Timedelta(value)
            return duration.as_unit("ns" if duration.nanoseconds else "us")
        case datetime.time():
            return value.replace(fold=0)
    return value


def _canonicalize_number(value: Any) -> int | float:
    number = float(value)
    if math.isfinite(number) and value == int(value):
        return int(value)  # Exact, where a float would round.
    return int(number) if number.is_integer() else number


def factorize_values(values: pd.Series) -> tuple[Array, list[Any]]:
    """Return each row's index into a list of scalars, which may hold equal entries."""
    dtype = values.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        # Through the codes: a missing value would turn integer categories into floats.
        indices, codes = pd.factorize(values.cat.codes.to_numpy())
        categories = iter(dtype.categories.take(codes[codes >= 0]))
        found = [None if code < 0 else next(categories) for code in codes]
    elif dtype == np.dtype(object) or getattr(dtype, "storage", None) == "python":
        # Keyed by type too, as equality across types is not transitive.
        objects = values.tolist()
        keys = [*zip(map(type, objects), objects, strict=True)]
        index_of = {key: index for index, key in enumerate(dict.fromkeys(keys))}
        indices = np.fromiter(map(index_of.__getitem__, keys), np.intp, len(keys))
        found = [value for _, value in index_of]
    else:
        if isinstance(dtype, np.dtype) and dtype.kind == "f":
            with np.errstate(all="ignore"):  # A warning would depend on the values.
                values = values.astype(float)
        indices, found = pd.factorize(values, use_na_sentinel=False)
    return indices, [*map(to_scalar, found)]
