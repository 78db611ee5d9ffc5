import traceback

import numpy as np
import pandas as pd
import polars as pl
import pytest

from sksynthbayes.privacy.mechanisms.private_values import check_private_numbers

SECRET = "987654321"


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (pd.DataFrame({"age": [1, 2], "name": ["1", f"Ann{SECRET}"]}), "'name'"),
        (pl.DataFrame({"age": [1, 2], "name": ["1", f"Ann{SECRET}"]}), "'name'"),
        (pd.DataFrame({"pay": [float(SECRET), np.nan]}), "'pay'.*NaN"),
        (pd.DataFrame({"a": [1, 2], "pay": pd.array([1, None], "Int64")}), "'pay'"),
        (pd.DataFrame({"born": pd.to_datetime(["2001-02-03"])}), "'born'.*dates"),
        ([[float(SECRET), np.inf]], "Column 1"),
        ([float(SECRET)], "Reshape"),
        ([[float(SECRET), 1j]], "Complex"),
        ([[float(SECRET), 1], [2]], "same length"),
    ],
)
def test_errors_name_the_column_and_quote_no_value(values, message):
    with pytest.raises((ValueError, TypeError), match=message) as caught:
        check_private_numbers(values, "X", ndim=2)
    assert caught.value.__context__ is None
    assert SECRET not in "".join(traceback.format_exception(caught.value))
