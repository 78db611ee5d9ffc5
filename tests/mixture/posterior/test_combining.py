"""`combine_estimates` aligns labelled estimates and variances by name."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from pandas.testing import assert_frame_equal

from sksynthbayes import combine_estimates

POINT = pd.Series({"a": 1.0, "b": 5.0})
COVARIANCE = pd.DataFrame([[0.01, 0.1], [0.1, 4.0]], ["a", "b"], ["a", "b"])


@pytest.mark.parametrize(
    ("point", "variance"),
    [
        (POINT, COVARIANCE.iloc[::-1, ::-1]),
        (POINT[::-1], COVARIANCE.iloc[::-1, ::-1]),
        (POINT[::-1], COVARIANCE),
        (POINT, COVARIANCE.iloc[::-1]),
        (POINT[::-1], COVARIANCE.iloc[::-1, ::-1].to_numpy()),
        (POINT[::-1], [4.0, 0.01]),
    ],
)
def test_result_is_invariant_to_term_order(point, variance):
    table = combine_estimates([POINT, point], [COVARIANCE, variance], size_ratio=1)
    assert table["mean"].to_dict() == POINT.to_dict()
    assert table["sd"].tolist() == pytest.approx([0.1, 2.0])


def test_mismatched_variance_names_are_rejected():
    renamed = COVARIANCE.rename(index={"b": "c"}, columns={"b": "c"})
    with pytest.raises(ValueError, match="estimates and variances cannot be aligned"):
        combine_estimates([POINT] * 2, [COVARIANCE, renamed], size_ratio=1)


@pytest.mark.parametrize("formulas", [["x", "x"], ["x + z", "z + x"]])
def test_multinomial_logit_is_pooled_equation_by_equation(formulas):
    rng, fits = np.random.default_rng(0), []
    for formula in formulas * 2:
        table = pd.DataFrame(rng.normal(size=(300, 2)), columns=["x", "z"])
        table["y"] = np.digitize(table["x"] + rng.logistic(size=300), [-1, 1])
        fits.append(smf.mnlogit(f"y ~ {formula}", table).fit(disp=False))
    points = [fit.params for fit in fits]
    pooled = combine_estimates(points, [fit.bse**2 for fit in fits], 1)
    assert len(pooled) == points[0].size
    for equation in (0, 1):
        expected = combine_estimates(
            [fit.params[equation] for fit in fits],
            [fit.bse[equation] ** 2 for fit in fits],
            1,
        )
        assert_frame_equal(pooled.loc[equation], expected)
    assert_frame_equal(
        combine_estimates(points, [fit.cov_params() for fit in fits], 1), pooled
    )
    arrays = combine_estimates(
        [fit.params.to_numpy() for fit in fits[::2]],
        [fit.cov_params().to_numpy() for fit in fits[::2]],
        1,
    )
    expected = combine_estimates(points[::2], [fit.bse**2 for fit in fits[::2]], 1)
    assert arrays.to_numpy() == pytest.approx(expected.to_numpy())
