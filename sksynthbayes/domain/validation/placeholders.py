"""Public values of a column's type, for dry runs before any budget is spent."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from ..column_type import DAY, ColumnType
from ..declarations import Numeric
from ..kinds import ValueKind
from ..levels import LevelCodec, factorize_levels
from ..numbers import convert_bounds, round_to_step

_PLACEHOLDER_LEVELS: dict[ValueKind, tuple[Any, ...]] = {
    ValueKind.BOOL: (False, True),
    ValueKind.TEXT: ("a", "b", "c"),
}


def make_placeholder_column(
    name: Hashable, column_type: ColumnType, declared: Any, is_class: bool
) -> tuple[pd.Series, bool]:
    """Return values that a column could hold, and whether they are its domain."""
    levels = getattr(declared, "levels", None)
    is_domain_known = levels is not None or column_type.kind == ValueKind.BOOL
    if levels is None and column_type.is_number:
        unit = (
            DAY if column_type.is_time and column_type.kind != ValueKind.TIME else 1.0
        )
        numbers = unit * (np.arange(2) if is_class else np.arange(1, 41))
        if isinstance(declared, Numeric):
            bounds = convert_bounds(declared, column_type)
            if is_domain_known := bool(np.isfinite(bounds).all()):
                numbers = round_to_step(np.linspace(*bounds, 40), column_type.step)
        levels = factorize_levels(column_type.from_numbers(numbers))[1]
    codec = LevelCodec(
        name, column_type, tuple(levels or _PLACEHOLDER_LEVELS[column_type.kind])
    )
    return codec.decode(np.arange(codec.n_codes)), is_domain_known


def repeat_values(
    values: pd.Series, n_rows: int, rng: np.random.Generator
) -> pd.Series:
    """Return `n_rows` of `values` in random order, each about equally often."""
    indices = rng.permutation(max(n_rows, len(values)))[:n_rows] % len(values)
    return values.iloc[indices].reset_index(drop=True)
