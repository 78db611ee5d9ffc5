"""The codes of a categorical column."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .._utils.messages import format_values
from .._utils.typing import Array
from .canonical import canonicalize_level, factorize_values
from .column_type import INFERRED, ColumnType
from .declarations import Categorical, convert_to_list
from .kinds import ValueKind
from .matching import LevelIndex

OTHER = "<other>"


def factorize_levels(values: pd.Series) -> tuple[Array, list[Any]]:
    """Return each row's index among the distinct canonical levels, and those levels."""
    row_indices, found = factorize_values(values)
    dtype = values.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        # Whether numeric categories are floats depends on the private category list.
        dtype = dtype.categories.dtype
        dtype = np.dtype(object) if dtype.kind == "f" else dtype
    is_typed = dtype != np.dtype(object)
    index_of: dict[Any, int] = {}
    indices = [
        index_of.setdefault(canonicalize_level(value, is_typed), len(index_of))
        for value in found
    ]
    return np.array(indices, dtype=np.intp)[row_indices], [*index_of]


def sort_levels(levels: Iterable[Any], order: Sequence[Any] = ()) -> list[Any]:
    """Sort levels as in `order`, or else by value, which reveals no row order.

    The missing value is last.
    """
    ranks = {level: rank for rank, level in enumerate(order)}
    return sorted(levels, key=lambda level: (level is None, ranks.get(level, level)))


@dataclass(frozen=True, eq=False)
class LevelCodec:
    """Encodes one categorical column as the indices of its levels.

    Attributes
    ----------
    name : hashable
        The column.
    type : ColumnType
        How it is stored.
    levels : tuple
        The value of each code. None is the missing value.
    other : object
        The level that takes unlisted values, or None if they are an error.
    tentative : tuple of int
        Codes that are published only if the noisy counts show them.
    """

    name: Hashable
    type: ColumnType
    levels: tuple[Any, ...]
    other: Any = None
    tentative: tuple[int, ...] = ()

    @property
    def n_codes(self) -> int:
        """The number of codes."""
        return len(self.levels)

    @property
    def basis(self) -> Array:
        """Each code is counted at its own knot."""
        return np.eye(self.n_codes)

    @property
    def declaration(self) -> Categorical:
        """The domain in the form that users declare it."""
        return Categorical(self.levels, other=self.other, ordered=self.type.is_ordered)

    @property
    def ranks(self) -> Array:
        """The rank of each level; NaN if it is unordered, missing or pooled."""
        is_ranked = [
            self.type.is_ordered and v not in (None, OTHER) for v in self.levels
        ]
        return np.where(is_ranked, np.arange(self.n_codes), np.nan)

    def can_publish(self, code: int) -> bool:
        """Return whether the dtype can hold this code's level."""
        return self.levels[code] != OTHER or self.type.kind == ValueKind.TEXT

    def select_codes(self, codes: Array) -> LevelCodec:
        """Return the codec of the `codes` in this mask, with none tentative."""
        levels = tuple(
            level for level, kept in zip(self.levels, codes, strict=True) if kept
        )
        other = self.other if self.other in levels else None
        return replace(self, levels=levels, other=other, tentative=())

    @cached_property
    def _index(self) -> LevelIndex:
        return LevelIndex(self.levels)

    def encode(self, values: pd.Series) -> Array:
        """Return the code of each value."""
        row_indices, found = factorize_values(values)
        codes = np.array([*map(self._index.get_index, found)], dtype=int)
        if (is_unlisted := codes < 0).any():
            if self.other is None:
                self._reject_unlisted([found[i] for i in np.flatnonzero(is_unlisted)])
            codes[is_unlisted] = self._index.get_index(self.other)
        return codes.astype(np.uint16)[row_indices]

    def _reject_unlisted(self, unlisted: list[Any]) -> None:
        if all(value is None for value in unlisted):
            raise ValueError(
                f"Column {self.name!r} has missing values. Add None to its declared "
                "levels, or fill them in."
            )
        range_hint = " For a range, declare Numeric(low, high)." * self.type.is_number
        raise ValueError(
            f"Column {self.name!r} has a value outside its declared levels, "
            f"{format_values(self.levels, max_count=8)}. Check its spelling and type, "
            "or add it to the levels, or pool such values with Categorical(levels, "
            f"other=...).{range_hint}"
        )

    def match_codes(self, selection: Any) -> Array:
        """Return the mask of the codes of one level, or of a list of them."""
        codes = [*map(self._index.get_index, convert_to_list(selection))]
        return np.isin(np.arange(self.n_codes), codes)

    @cached_property
    def _values(self) -> pd.Series:
        """The levels. Untyped categories and lists take their dtype from them."""
        values = pd.Series(self.levels, dtype=object)
        if self.type.is_category:
            categories = pd.Index(
                [level for level in self.levels if level is not None],
                dtype=None if self.type.dtype == "object" else self.type.pandas_dtype,
            )
            return values.astype(pd.CategoricalDtype(categories, self.type.is_ordered))
        if self.type.native == INFERRED and self.type.kind != ValueKind.TEXT:
            return values.infer_objects()
        return values.astype(self.type.pandas_dtype)

    def decode(self, codes: Array, rng: np.random.Generator | None = None) -> pd.Series:
        """Return the level of each code."""
        values = self._values
        return pd.Series(values.array.take(codes), dtype=values.dtype, copy=False)
