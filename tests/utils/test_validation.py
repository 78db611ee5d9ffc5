"""Parameter tables, and the boundary values of the numeric checks."""

from types import SimpleNamespace

import numpy as np
import pytest

from sksynthbayes._utils.validation import (
    InvalidParameterError,
    allow_none,
    check_count,
    check_fraction,
    check_parameters,
    check_positive,
)


@pytest.mark.parametrize("check", [check_count, check_fraction, check_positive])
@pytest.mark.parametrize("value", [0, -1, np.nan, np.inf, True, "1", None, [1]])
def test_invalid_number_error_names_the_parameter(check, value):
    with pytest.raises(InvalidParameterError, match=r"^size must be"):
        check("size", value)


def test_check_parameters_returns_converted_values():
    estimator = SimpleNamespace(size=np.int8(3), scale=None)
    checks = {"size": check_count, "scale": allow_none(check_positive)}
    assert check_parameters(estimator, checks) == {"size": 3, "scale": None}
