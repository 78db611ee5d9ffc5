"""The check of an analysis on placeholder rows, before any budget is spent."""

import warnings
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from ..domain.column_type import ColumnType
from ..domain.validation.placeholders import make_placeholder_column, repeat_values
from ._base import Analysis, parse_analysis
from ._dataset import Dataset
from ._levels import Levels
from ._spec import AnalysisSpec

_N_ROWS = 120


def check_analysis(
    analysis: Analysis,
    types: Mapping[Hashable, ColumnType],
    domain: Mapping[Hashable, Any],
) -> AnalysisSpec:
    """Parse `analysis`, and raise any error that it would on every synthetic table."""
    spec, rng, rows = parse_analysis(analysis, types), np.random.default_rng(0), {}
    try:
        for name, own in types.items():
            if str(name) in spec.columns:
                values, _ = make_placeholder_column(name, own, domain.get(name), False)
                rows[name] = repeat_values(values, _N_ROWS, rng)
    except KeyError, TypeError, ValueError, OverflowError:
        return spec  # An unsupported dtype or invalid domain; `fit` reports it.
    levels = {
        str(name): Levels.from_values(declared.levels, declared.other)
        for name, declared in domain.items()
        if getattr(declared, "levels", None) is not None
    }
    try:
        with warnings.catch_warnings(action="ignore"):
            spec.check_types(Dataset.from_values(rows, is_synthetic=True), levels)
    except Exception as error:
        error.add_note("The analysis failed on placeholder rows; no budget was spent.")
        raise
    return spec
