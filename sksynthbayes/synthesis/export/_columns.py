"""Columns in the types that R, Stata and spreadsheets share, and their code book."""

from collections.abc import Iterator, Sequence
from enum import StrEnum
from typing import Any

import numpy as np
import pandas as pd

from ...domain.kinds import ValueKind
from ...domain.levels import LevelCodec
from ...domain.schema import Codec


class ExportType(StrEnum):
    """The type of an exported column, as the code book names it."""

    CATEGORY = "category"
    ORDERED = "ordered category"
    BOOLEAN = "boolean"
    INTEGER = "integer"
    NUMBER = "number"
    DATE = "date"
    DATETIME = "datetime"


# The exported type of each kind of value that is not a label, and its unit.
_CONVERSIONS = {
    ValueKind.BOOL: (ExportType.BOOLEAN, "1 is true, 0 is false"),
    ValueKind.INTEGER: (ExportType.INTEGER, None),
    ValueKind.FLOAT: (ExportType.NUMBER, None),
    ValueKind.DATE: (ExportType.DATE, None),
    ValueKind.DATETIME: (ExportType.DATETIME, "local clock time"),
    ValueKind.PERIOD: (ExportType.DATETIME, "start of the period"),
    ValueKind.DURATION: (ExportType.NUMBER, "seconds"),
    ValueKind.TIME: (ExportType.NUMBER, "seconds since midnight"),
}
_CODE_BOOK_FIELDS = [
    *("variable", "column", "type", "unit", "can_be_missing"),
    *("minimum", "maximum", "code", "level"),
]


class ExportColumn:
    """Converts the sampled values of `codec`. Its `labels` are empty for a quantity."""

    def __init__(self, codec: Codec) -> None:
        self.codec = codec
        self.labels: list[str] = []
        self.unit: str | None = None
        is_label = codec.type.is_category or codec.type.kind not in _CONVERSIONS
        if isinstance(codec, LevelCodec) and is_label:
            is_ordered = codec.type.is_ordered
            self.type = ExportType.ORDERED if is_ordered else ExportType.CATEGORY
            self.labels = _format_levels(codec.levels)
        elif isinstance(codec, LevelCodec) and isinstance(codec.other, str):
            self.type, self.labels = ExportType.CATEGORY, _format_levels(codec.levels)
        else:
            self.type, self.unit = _CONVERSIONS[codec.type.kind]

    def convert_values(self, values: pd.Series) -> pd.Series:
        """Return `values` as categories, numbers, or datetimes without a zone."""
        codec, kind = self.codec, self.codec.type.kind
        if self.type in (ExportType.CATEGORY, ExportType.ORDERED):
            assert isinstance(codec, LevelCodec)
            is_present = np.array([level is not None for level in codec.levels])
            codes = np.where(is_present, is_present.cumsum() - 1, -1)
            dtype = pd.CategoricalDtype(
                pd.Index(self.labels, dtype=str), self.type == ExportType.ORDERED
            )
            return pd.Series(
                pd.Categorical.from_codes(codes[codec.encode(values)], dtype=dtype)
            )
        if self.type in (ExportType.BOOLEAN, ExportType.INTEGER):
            return values.astype("Int64")
        if kind == ValueKind.PERIOD:
            return values.dt.start_time
        numbers = codec.type.to_numbers(values)
        if self.type == ExportType.NUMBER:
            return pd.Series(numbers)
        spans = np.round(numbers * 1e6).astype("timedelta64[us]")
        return pd.Series(np.datetime64(0, "us") + spans)

    def iter_entries(self, variable: str) -> Iterator[dict[str, Any]]:
        """Yield the code book's rows: one for each label, or one for a quantity."""
        codec = self.codec
        values = self.convert_values(codec.decode(np.arange(codec.n_codes)))
        entry = {
            "variable": variable,
            "column": str(codec.name),
            "type": str(self.type),
            "unit": self.unit,
            "can_be_missing": int(values.hasnans),
        }
        for code, label in enumerate(self.labels):
            yield entry | {"code": code, "level": label}
        if not self.labels:
            yield entry | self._find_range(values)

    def _find_range(self, values: pd.Series) -> dict[str, Any]:
        if values.isna().all():
            return {}
        if not isinstance(self.codec, LevelCodec):
            numeric = self.codec.declaration
            ends = [numeric.low, numeric.high, *numeric.point_masses]
            numbers = self.codec.type.convert_declared_values(ends)
            values = self.convert_values(self.codec.type.from_numbers(numbers))
        low, high = values.min(), values.max()
        if self.type == ExportType.DATE:
            low, high = low.date(), high.date()
        return {"minimum": low, "maximum": high}


def _format_levels(levels: Sequence[Any]) -> list[str]:
    """Return a distinct label for each level but the missing one."""
    present = [level for level in levels if level is not None]
    labels = [*map(str, present)]
    return labels if len(set(labels)) == len(labels) else [*map(repr, present)]


def build_code_book(
    columns: Sequence[ExportColumn], variables: Sequence[str]
) -> pd.DataFrame:
    """Return the description of `columns`, which the files name `variables`."""
    pairs = zip(columns, variables, strict=True)
    entries = [entry for own, name in pairs for entry in own.iter_entries(name)]
    return pd.DataFrame(entries, columns=_CODE_BOOK_FIELDS, dtype=object)
