"""Row operations on columns by name, and an analysis's features and target."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._utils.typing import Array
from ..analysis import Analysis, parse_analysis
from ..domain.column_type import ColumnType
from ..domain.containers import Values, take_rows, write_table
from ..domain.kinds import ValueKind
from ..domain.names import check_names

type DatasetLoader = Callable[[bool], tuple[Values, Array | None]]
"""Returns one data set, and its row counts or None. The argument allows counts."""


def concatenate_rows(parts: Sequence[Values]) -> Values:
    """Concatenate the rows of `parts`, which have the same columns."""
    return {
        name: pd.concat([part[name] for part in parts], ignore_index=True)
        for name in parts[0]
    }


def check_features(
    types: Mapping[Hashable, ColumnType], features: Any, target: Hashable | None
) -> list[Hashable]:
    """Return the features among the columns `types`; by default all but the target.

    `features` may be an `Analysis`, which stands for the columns that it reads.
    """
    names = [*types]
    if isinstance(features, Analysis):
        columns = parse_analysis(features, types).columns
        return [name for name in names if str(name) in columns]
    if target is not None:
        check_names("target", [target], names)
    if features is None:
        features = [name for name in names if name != target]
    features = check_names("features", features, names)
    if target in features:
        raise ValueError(
            f"The target {target!r} is also in features; remove it from features."
        )
    return features


@dataclass(frozen=True, eq=False)
class ColumnLayout:
    """The features and the target, and the container that the estimator receives.

    `categorical` lists the features that have levels, even if these are numbers.
    """

    container: str
    types: dict[Hashable, ColumnType]
    features: list[Hashable]
    target: Hashable | None
    categorical: list[Hashable]

    def get_features(self, values: Values) -> Any:
        """Return the features of `values`."""
        columns = {name: values[name] for name in self.features}
        return write_table(self.container, columns, self.types)

    def get_target(self, values: Values) -> Array | None:
        """Return the target of `values`, which must have no missing value."""
        if self.target is None:
            return None
        column, column_type = values[self.target], self.types[self.target]
        is_numpy_dtype = isinstance(column.dtype, np.dtype) and column.dtype != object
        # scikit-learn accepts no intervals, periods or times of day as labels.
        if column_type.native == "U" or column_type.kind in (
            ValueKind.INTERVAL,
            ValueKind.PERIOD,
            ValueKind.TIME,
        ):
            return column.to_numpy(str)
        if (
            column_type.kind == ValueKind.FLOAT
            and column_type.is_untyped
            and not is_numpy_dtype
        ):
            return pd.to_numeric(column.astype(object)).to_numpy()
        numpy_dtypes = {
            ValueKind.BOOL: bool,
            ValueKind.INTEGER: int,
            ValueKind.FLOAT: float,
        }
        return column.to_numpy(
            None if is_numpy_dtype else numpy_dtypes.get(column_type.kind)
        )

    def drop_missing_targets(
        self, values: Values, counts: Array | None = None
    ) -> tuple[Values, Array | None]:
        """Drop the rows whose target is missing."""
        if self.target is None or not values[self.target].hasnans:
            return values, counts
        is_present = values[self.target].notna().to_numpy()
        return take_rows(values, is_present), None if counts is None else counts[
            is_present
        ]
