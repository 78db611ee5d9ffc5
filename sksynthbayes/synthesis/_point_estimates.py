"""Marks and detects the tables that `sample(point_estimate=True)` returned."""

from typing import Any
from weakref import WeakValueDictionary

import pandas as pd

_ATTRIBUTE = "sksynthbayes.point_estimate"
# Only pandas has metadata, which propagates through copies and selections.
_TABLES_BY_ID: WeakValueDictionary[int, Any] = WeakValueDictionary()


def mark_point_estimate[T](table: T) -> T:
    """Record that `table` comes from a release's point estimate, and return it."""
    if isinstance(table, pd.DataFrame):
        table.attrs[_ATTRIBUTE] = True
    else:
        _TABLES_BY_ID[id(table)] = table
    return table


def check_not_point_estimate(table: Any) -> None:
    """Raise ValueError if `table` is marked as a point estimate."""
    if _ATTRIBUTE in getattr(table, "attrs", ()) or id(table) in _TABLES_BY_ID:
        raise ValueError(
            "source holds a table from sample(point_estimate=True). Such tables share "
            "one error, so intervals from them are too narrow. Pass the release "
            "itself, or release.sample_datasets(...)."
        )
