"""Reads a column at prediction as it was read in fit, or raises an error."""

from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from ..._utils.typing import Array
from ..canonical import factorize_values, get_kind
from ..column_type import ColumnType, infer_kinds
from ..kinds import ValueKind
from ..matching import AMBIGUOUS, UNKNOWN, LevelIndex, get_match_key

_NUMBERS = (
    {ValueKind.INTEGER, ValueKind.FLOAT, ValueKind.BOOL},
    "numbers",
    "pandas.to_numeric",
)
_DATES = (
    {ValueKind.DATETIME, ValueKind.DATE},
    "dates",
    "pandas.to_datetime(..., format=...), with a time zone only if fit had one",
)
# By the kind in fit: the kinds accepted beside text, their name, and the converter.
_CONVERSIONS = {
    ValueKind.INTEGER: _NUMBERS,
    ValueKind.FLOAT: _NUMBERS,
    ValueKind.DATETIME: _DATES,
    ValueKind.DATE: _DATES,
    ValueKind.DURATION: (
        {ValueKind.DURATION},
        "durations",
        "pandas.to_timedelta(..., unit=...)",
    ),
    ValueKind.TIME: (
        {ValueKind.TIME},
        "times of day",
        "pandas.to_datetime(..., format=...).dt.time",
    ),
    ValueKind.PERIOD: (
        {ValueKind.PERIOD},
        "periods",
        ".dt.to_period(...), at the frequency of fit",
    ),
}


def read_numbers(name: Hashable, values: pd.Series, fitted_type: ColumnType) -> Array:
    """Return `values` as `fitted_type.to_numbers` does, if they have one reading."""
    accepted_kinds, description, converter = _CONVERSIONS[fitted_type.kind]
    kinds = set() if pd.isna(values.array).all() else infer_kinds(values)
    if not kinds:
        return np.full(len(values), np.nan)
    if kinds - {ValueKind.TEXT} <= accepted_kinds:
        with suppress(TypeError, ValueError, OverflowError):
            return fitted_type.to_numbers(values)
    raise ValueError(
        f"Column {name!r} must hold {description}, as it did in fit, but it has "
        f"{' and '.join(sorted(kinds))} values that are invalid or ambiguous as such. "
        f"Convert it with {converter}."
    )


def describe_level_types(levels: Iterable[Any]) -> set[str]:
    """Return the names of the types among `levels`. Only equal types can match."""
    names = set()
    for key in map(get_match_key, levels):
        if key is not None:
            kind = get_kind(type(key))
            zone = "zoned " if getattr(key, "tzinfo", None) else ""
            frequency = f"[{key.freqstr}]" if kind == ValueKind.PERIOD else ""
            names.add(
                zone + ("number" if kind == ValueKind.FLOAT else kind) + frequency
            )
    return names


class LevelReader:
    """Finds each value of the column `name` among the `levels` of fit.

    The `pooled` level, which may be text among numbers, sets no expected type.
    """

    def __init__(self, name: Hashable, levels: Sequence[Any], pooled: Any) -> None:
        self._name, self._index = name, LevelIndex(levels)
        self._types = describe_level_types(v for v in levels if v != pooled)

    def read_indices(self, values: pd.Series, default: int) -> Array:
        """Return each value's index, with `default` for a new level of a known type."""
        row_indices, found = factorize_values(values)
        indices = np.array([*map(self._index.get_index, found)], dtype=np.intp)
        new_types = describe_level_types(
            found[index] for index in np.flatnonzero(indices == UNKNOWN)
        )
        if self._types and (unexpected := new_types - self._types):
            raise ValueError(
                f"Column {self._name!r} has {' and '.join(sorted(unexpected))} values, "
                f"but its levels in fit were {' and '.join(sorted(self._types))} "
                "values. Convert it to the type that it had in fit, for example with "
                "read_csv(..., dtype=...), .astype or .map."
            )
        if (indices == AMBIGUOUS).any():
            raise ValueError(
                f"Column {self._name!r} has a value that matches several levels, which "
                "differ only in letter case. Spell it as one of them."
            )
        return np.where(indices == UNKNOWN, default, indices)[row_indices]
