"""Weighted descriptive statistics of one variable."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from .._utils.typing import Array
from ..domain.expressions import Expression, ExpressionError, Value
from ._dataset import Rows
from ._levels import Levels, is_categorical

_QUARTILES = {"q25": 0.25, "median": 0.5, "q75": 0.75}


@dataclass(frozen=True, eq=False)
class Variable:
    """An expression to describe. `levels` is None if it is a number."""

    expression: Expression
    levels: Levels | None

    def list_statistics(self) -> list[tuple[str, bool]]:
        """Return each statistic's name, and whether it cannot be negative."""
        text = self.expression.text
        if self.levels is not None:
            return [(f"share({text}={level})", True) for level in self.levels.values]
        return [(f"{s}({text})", s == "sd") for s in ("mean", "sd", *_QUARTILES)]

    def evaluate(self, rows: Rows) -> Array:
        """Return the numbers, or the levels' indices, with NaN where missing."""
        value = self.expression.evaluate(rows)
        if self.levels is None:
            return np.where(np.isfinite(value), value, np.nan)
        return np.where(pd.isna(value), np.nan, self.levels.encode(value))

    def compute_statistics(self, values: Array, weights: Array) -> Array:
        """Return the statistics of `values`, which are sorted and not missing."""
        cumulative = weights.cumsum()
        total = cumulative[-1]
        if self.levels is not None:
            size = len(self.levels.values) + 1  # The first counts unlisted levels.
            return np.bincount(values.astype(int) + 1, weights, size)[1:] / total
        mean = weights @ values / total
        variance = weights @ (values - mean) ** 2 / max(total - 1, total / 2)
        ranks = cumulative.searchsorted(total * np.array([*_QUARTILES.values()]))
        return np.array([mean, variance**0.5, *values[ranks]])

    def compute_features(self, values: Array, statistics: Array) -> Array:
        """Return the functions of `values` whose means determine `statistics`."""
        if self.levels is not None:
            return values == np.arange(len(statistics))[:, None]
        deviations = values - statistics[0]
        return np.vstack([deviations, deviations**2, values <= statistics[2:, None]])


def check_describable(expression: Expression, value: Value) -> None:
    """Raise ExpressionError unless `value` holds numbers or levels."""
    if not is_categorical(value) and not isinstance(value, np.ndarray):
        raise ExpressionError(
            f"{expression.role} names {expression.text!r}, which holds times. Use "
            "year(...) or month(...) of it, or an Estimand."
        )
