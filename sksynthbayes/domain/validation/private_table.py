"""Private X and y, for callers that may see their types but not their values."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import column_or_1d, validate_data

from ..containers import convert_to_array, get_target_name, read_table
from .parsing_errors import reject_empty_rows
from .specs import get_public_type, parse_domain
from .targets import check_target


class PrivateTable:
    """Runs checks on the values, which either raise or return nothing.

    Attributes
    ----------
    container : str
        The kind of table that `X` is.
    declarations : dict
        The `Categorical` or `Numeric` of each declared column.
    types : dict
        The public type of each column.
    target : hashable or None
        The name of `y`.
    """

    def __init__(self, X: Any, y: Any, domain: Any) -> None:
        if (
            y is not None
            and not hasattr(y, "columns")
            and convert_to_array(y).ndim != 1
        ):
            column_or_1d(np.empty(convert_to_array(y).shape), warn=True)
        self._table = table = read_table(X, y)
        # scikit-learn rejects column names of mixed types.
        validate_data(BaseEstimator(), X, skip_check_array=True)
        self.container = table.container
        self.declarations = parse_domain(domain, table.types)
        self.types = {
            name: get_public_type(column_type, self.declarations.get(name))
            for name, column_type in table.types.items()
        }
        self.target = None if y is None else get_target_name(y)
        reject_empty_rows(table, self.declarations)

    def _has_nonfinite(self, name: Hashable) -> bool:
        values = self._table.columns[name]
        if values.dtype.kind == "f":
            with np.errstate(all="ignore"):
                return not np.isfinite(values.to_numpy(float, na_value=np.nan)).all()
        return bool(pd.isna(values).any())

    def check_target(self, estimator_type: str) -> None:
        """Reject a target that a "classifier" or a "regressor" cannot learn."""
        if self._has_nonfinite(self.target):
            raise ValueError("Input y contains NaN or infinity. Drop those rows.")
        values = self._table.columns[self.target]
        check_target(values, self._table.types[self.target], estimator_type)

    def require_finite(self, errors: Mapping[Hashable, Exception]) -> None:
        """Raise a column's entry in `errors` if it holds NaN or infinity."""
        for name, error in errors.items():
            if self._has_nonfinite(name):
                raise error
