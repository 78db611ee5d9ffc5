"""The levels of categorical values: their order, and checks of those that are named."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.arrays import BooleanArray

from .._utils.messages import format_values
from .._utils.typing import Array
from ..domain.expressions import Expression, ExpressionError, Value, read_column
from ..domain.levels import OTHER, LevelCodec, factorize_levels, sort_levels
from ..domain.schema import Codec
from ._dataset import Rows


@dataclass(frozen=True)
class Levels:
    """Distinct `values` in order. `pooled` is the one for all unlisted values."""

    values: tuple[Any, ...]
    pooled: Any = None

    @classmethod
    def from_values(cls, values: Iterable[Any], pooled: Any = OTHER) -> Self:
        """Return `values` without None. `pooled` is last, so it is no reference."""
        present = [value for value in values if value is not None]
        ordered = sorted(present, key=lambda value: value == pooled)
        return cls(tuple(ordered), pooled if pooled in present else None)

    @classmethod
    def find(cls, value: Value, declared: Levels | None = None) -> Self:
        """Return the levels that occur in `value`: as `declared`, or else sorted."""
        if isinstance(value, np.ndarray):  # As objects, whole numbers become integers.
            value = pd.unique(value).astype(object)
        series = pd.Series(value)
        if declared is None and isinstance(series.dtype, pd.CategoricalDtype):
            declared = cls.from_values(series.cat.categories)
        if declared is None:
            return cls.from_values(sort_levels(factorize_levels(series)[1]))
        indices = np.unique(declared.encode(series))
        present = [declared.values[index] for index in indices if index >= 0]
        return cls.from_values(present, declared.pooled)

    def encode(self, value: Value) -> Array:
        """Return the index of each value's level; -1 if it is missing or unlisted."""
        codes, uniques = pd.factorize(value)
        index_of = {level: index for index, level in enumerate(self.values)}
        return np.array([*(index_of.get(v, -1) for v in uniques), -1])[codes]

    def check_level(self, role: str, column: str, level: Any) -> None:
        """Raise ExpressionError unless `level` is a level of `column`."""
        if level in self.values:
            return
        reason = "Check its spelling."
        if self.pooled is not None:
            reason = (
                f"If it occurs, it was pooled into {self.pooled!r}: ask the provider "
                "to declare it in domain."
            )
        raise ExpressionError(
            f"{role} names {level!r}, which is not a level of {column!r}. The levels "
            f"are {format_values(self.values, max_count=12)}. {reason}"
        )


type ColumnLevels = Mapping[str, Levels]
"""The levels of each column whose levels are known."""


def infer_column_levels(rows: Mapping[Any, pd.Series]) -> ColumnLevels:
    """Return the levels of the text and category columns of `rows`."""
    values = {str(name): read_column(column) for name, column in rows.items()}
    return {
        name: Levels.find(value)
        for name, value in values.items()
        if isinstance(value, pd.Series) and value.dtype.kind not in "Mm"
    }


def get_published_levels(codecs: Iterable[Codec]) -> ColumnLevels:
    """Return the levels of a release's categorical columns."""
    return {
        str(codec.name): Levels.from_values(codec.levels, codec.other)
        for codec in codecs
        if isinstance(codec, LevelCodec)
    }


def find_levels(expression: Expression, rows: Rows, levels: ColumnLevels) -> Levels:
    """Return the levels that `expression` takes on `rows`."""
    if (name := expression.column) is None:
        return Levels.find(expression.evaluate(rows))
    return Levels.find(rows[name], levels.get(name))


def check_named_levels(expressions: Sequence[Expression], levels: ColumnLevels) -> None:
    """Raise ExpressionError if an expression compares a column with an absent level."""
    for expression in expressions:
        for column, level in expression.named_levels:
            known = levels.get(column)
            if known is not None and (
                known.pooled is not None
                or all(isinstance(value, str) for value in known.values)
            ):
                known.check_level(expression.role, column, level)


def is_categorical(value: Value) -> bool:
    """Return whether `value` holds text, categories or booleans."""
    is_series = isinstance(value, pd.Series) and value.dtype.kind not in "Mm"
    return is_series or isinstance(value, BooleanArray)
