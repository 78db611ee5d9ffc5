"""The weights and the groups of a table's rows."""

from dataclasses import dataclass
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from ..._utils.typing import Array
from ..containers import read_table
from ..levels import factorize_levels
from ..names import check_names

_WEIGHT_RANGE = 1e-9, 1e9  # Of a typical weight.
_MAX_WEIGHT = 1e100  # Larger ones are clipped, so that sums and squares stay finite.


@dataclass(frozen=True, eq=False, repr=False)
class SurveyDesign:
    """Each row's weight, and the index of its *unit*: its group, or else itself."""

    weights: Array
    units: Array
    is_weighted: bool
    is_grouped: bool

    def compute_totals(self) -> Array:
        """Return the total weight of each unit."""
        return np.bincount(self.units, self.weights)

    def compute_effective_weights(self) -> Array:
        """Return the weights, scaled to sum to Kish's effective number of units."""
        totals = self.compute_totals()
        return self.weights * (totals.sum() / (totals @ totals))


def _read_vector(role: str, values: Any, n_rows: int) -> pd.Series:
    if nw.dependencies.is_into_series(values):
        values = values.to_frame()
    elif not hasattr(values, "columns"):
        is_list = isinstance(values, list | tuple)
        values = np.asarray(values, dtype=object if is_list else None)
        values = values[:, None] if values.ndim == 1 else values
    if values.shape != (n_rows, 1):
        raise ValueError(
            f"{role} must be a column's name, or hold one value for each of the "
            f"{n_rows:,} rows."
        )
    (column,) = read_table(values).columns.values()
    return column


def _check_weights(column: pd.Series) -> Array:
    weights = pd.to_numeric(column.astype(object), errors="coerce")
    weights = weights.to_numpy(float, na_value=np.nan)
    if column.dtype.kind in "mM" or not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError(
            "sample_weight must hold finite numbers that are not negative, without "
            "missing values or text. Give a row the weight 0 to leave it out."
        )
    if not weights.any():
        raise ValueError("sample_weight must not be zero for all rows.")
    if not _WEIGHT_RANGE[0] <= np.median(weights[weights > 0]) <= _WEIGHT_RANGE[1]:
        raise ValueError(
            "The median of sample_weight must lie between 1e-9 and 1e9. Multiply the "
            "weights by a constant, which changes no estimate."
        )
    return weights.clip(max=_MAX_WEIGHT)


def _check_groups(column: pd.Series) -> Array:
    indices, labels = factorize_levels(column)
    if None in labels or "" in labels:
        raise ValueError(
            "groups has missing or empty labels. Give every row the label of its "
            "person, or drop those rows."
        )
    return indices


def split_design(
    X: Any, sample_weight: Any, groups: Any
) -> tuple[Any, SurveyDesign | None]:
    """Return `X` without the columns that the arguments name, and the design."""
    arguments = {"sample_weight": sample_weight, "groups": groups}
    if sample_weight is None and groups is None:
        return X, None
    if named := {role: v for role, v in arguments.items() if isinstance(v, str)}:
        if not hasattr(X, "columns"):
            raise ValueError(
                f"{next(iter(named))} names a column, so X must be a DataFrame."
            )
        frame = nw.from_native(X, eager_only=True)
        for role, name in named.items():
            check_names(role, name, frame.columns)
            arguments[role] = frame.select(name).to_native()
        X = frame.drop(*set(named.values())).to_native()
    n_rows = read_table(X).n_rows
    weights, units = np.ones(n_rows), np.arange(n_rows)
    if sample_weight is not None:
        column = _read_vector("sample_weight", arguments["sample_weight"], n_rows)
        weights = _check_weights(column)
    if groups is not None:
        units = _check_groups(_read_vector("groups", arguments["groups"], n_rows))
    return X, SurveyDesign(
        weights, units, sample_weight is not None, groups is not None
    )
