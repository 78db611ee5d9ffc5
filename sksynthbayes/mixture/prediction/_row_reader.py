"""Conversion of the rows to predict to the types and levels seen in `fit`."""

import warnings
from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from ..._utils.messages import format_values, warn_at_caller
from ...domain.canonical import factorize_values
from ...domain.column_type import ColumnType
from ...domain.containers import Values, read_table, take_rows
from ...domain.kinds import ValueKind
from ...domain.levels import OTHER
from ...domain.validation.parsing_errors import reject_unsplit_lines
from ...domain.validation.prediction_input import LevelReader, read_numbers
from .._layout import ColumnLayout


class _LevelMapper:
    """Replaces each unknown level by the pooled one, or else by the most common."""

    def __init__(self, name: Hashable, values: pd.Series, pooled_level: Any) -> None:
        indices, levels = factorize_values(values)
        self._values = values.iloc[np.unique(indices, return_index=True)[1]]
        self._reader = LevelReader(name, levels, pooled_level)
        self._default = int(np.bincount(indices).argmax())
        if pooled_level is not None and pooled_level in levels:
            self._default = levels.index(pooled_level)

    def __call__(self, values: pd.Series) -> pd.Series:
        indices = self._reader.read_indices(values, self._default)
        return self._values.iloc[indices].reset_index(drop=True)


def _convert_quantity(
    name: Hashable, values: pd.Series, input_type: ColumnType, fitted_type: ColumnType
) -> tuple[pd.Series, ColumnType]:
    """Return numbers or times in a dtype that the estimator accepts, and their type."""
    numbers = read_numbers(name, values, fitted_type)
    if fitted_type.kind in (ValueKind.INTEGER, ValueKind.FLOAT):
        # New rows may hold floats or missing values where the release had integers.
        if values.dtype.kind in "biuf":
            return values.reset_index(drop=True), input_type
        return pd.Series(numbers), ColumnType(ValueKind.FLOAT, "float64")
    if (input_type.kind, input_type.dtype) == (fitted_type.kind, fitted_type.dtype):
        return values.reset_index(drop=True), fitted_type
    low, high = fitted_type.limits
    if ((numbers < low) | (numbers > high)).any():
        raise ValueError(
            f"Column {name!r} has a value outside the range of {fitted_type.dtype}, "
            "its dtype in fit. Clip it."
        )
    return fitted_type.from_numbers(numbers), fitted_type


class RowReader:
    """Selects the features, and replaces the levels that were never published.

    Levels that are numbers stay as they are, unless they were pooled or `transform`
    rejects new ones: a model that is linear in them can predict between them.
    """

    def __init__(
        self,
        layout: ColumnLayout,
        representative_rows: Values,
        pooled_levels: Mapping[Hashable, Any],
        transform: Callable[[Any], Any],
    ) -> None:
        def rejects_unseen_value(name: Hashable) -> bool:
            rows, column_type = (
                take_rows(representative_rows, np.arange(2)),
                layout.types[name],
            )
            largest = np.nanmax(
                column_type.to_numbers(representative_rows[name]), initial=0
            )
            try:
                with warnings.catch_warnings(action="ignore"):
                    rows[name] = column_type.from_numbers(np.full(2, largest + 1))
                    transform(layout.get_features(rows))
            except ValueError, KeyError, IndexError:
                return True
            return False

        self._layout = layout
        self._level_mappers = {
            name: _LevelMapper(
                name, representative_rows[name], pooled_levels.get(name, OTHER)
            )
            for name in layout.features
            if name in pooled_levels or not layout.types[name].is_quantity
        }
        self._mapped_names = {
            name
            for name in self._level_mappers
            if not layout.types[name].is_quantity
            or pooled_levels[name] is not None
            or rejects_unseen_value(name)
        }
        # A declared `other` level includes missing values too.
        self._complete_names = {
            name
            for name in layout.features
            if not representative_rows[name].hasnans
            and pooled_levels.get(name) in (None, OTHER)
        }

    def select_features(self, X: Any) -> Any:
        """Return the features of `X`: by name in a table, by position in an array."""
        rows = self._select_columns(X)
        self._check_missing_values(rows)
        return rows

    def _check_missing_values(self, rows: Any) -> None:
        """Check the columns that had no missing value in `fit`.

        An empty one raises ValueError. A partly missing one only warns, because the
        release omits missing values that are rare.
        """
        columns = read_table(rows).columns.values()
        incomplete = []
        for name, values in zip(self._layout.features, columns, strict=True):
            if name in self._complete_names and values.hasnans:
                if values.isna().all():
                    raise ValueError(
                        f"Column {name!r} is empty (all NaN), but the synthetic data "
                        "has no missing value in it. Fill it in, or fit without it, or "
                        "declare in the synthesizer's domain that it can be missing."
                    )
                incomplete.append(name)
        if incomplete:
            warn_at_caller(
                f"Column(s) {format_values(incomplete, max_count=8)} have missing "
                "values, but the synthetic data has none there. Predictions for those "
                "rows use an imputed value, and their intervals ignore that. "
                "Fill them in, or declare in the synthesizer's domain that they can be "
                "missing.",
                UserWarning,
            )

    def _select_columns(self, X: Any) -> Any:
        features = self._layout.features
        if nw.dependencies.is_into_dataframe(X) and self._layout.container != "numpy":
            frame = nw.from_native(X, eager_only=True)
            if absent := [name for name in features if name not in frame.columns]:
                if len(frame.columns) == 1 < len(features):
                    reject_unsplit_lines(read_table(X))
                raise ValueError(
                    f"X lacks the column(s) {absent}, which the model uses."
                )
            if isinstance(X, pd.DataFrame):
                return X[features]
            return frame.select([*map(str, features)]).to_native()
        table = read_table(X)
        if len(table.columns) != len(features):
            raise ValueError(
                f"X has {len(table.columns)} features, but MixturePosteriorEstimator "
                f"is expecting {len(features)} features as input."
            )
        return X if hasattr(X, "shape") else pd.DataFrame(table.columns)

    def convert_rows(self, rows: Any) -> Any:
        """Return selected `rows` in the estimator's container, with known levels."""
        table, layout = read_table(rows), self._layout
        values, types = {}, dict(layout.types)
        for name, input_name in zip(layout.features, table.columns, strict=True):
            column = table.columns[input_name]
            if name in self._level_mappers:
                values[name] = self._level_mappers[name](
                    column
                )  # Checks the values' type.
            if name not in self._mapped_names:
                values[name], types[name] = _convert_quantity(
                    name, column, table.types[input_name], types[name]
                )
        return replace(layout, types=types).get_features(values)
