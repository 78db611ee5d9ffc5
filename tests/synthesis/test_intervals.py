"""Intervals cover where model-based errors, or a single table's, are too small."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from sksynthbayes import BayesianLinearRegression, MixturePosteriorEstimator
from tests.provider_tools import fit_synthesizer


@pytest.mark.parametrize("epsilon", [10, np.inf])
def test_slope_sd_matches_robust_error_under_heteroscedasticity(epsilon):
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, 4000)
    table = pd.DataFrame({"x": x, "y": x + rng.normal(0, 0.1 + x**2)})
    real = sm.OLS(table["y"], sm.add_constant(x)).fit()
    assert real.HC0_se.iloc[1] > 1.4 * real.bse.iloc[1]
    mixture = MixturePosteriorEstimator(BayesianLinearRegression(), random_state=0)
    slope = (
        mixture.fit_synthetic(fit_synthesizer(table, epsilon), target="y")
        .summary()
        .loc["x"]
    )
    # The sd of 100 data sets has an error of 7%.
    assert 0.8 < slope["sd"] / real.HC0_se.iloc[1] < 1.6
    assert abs(slope["mean"] - real.params.iloc[1]) < 2 * slope["sd"]


def test_subgroup_slope_is_uncertain_without_naming_the_columns():
    """The two groups' slopes differ, which no pair of columns shows."""
    rng = np.random.default_rng(0)
    x, error = rng.standard_normal((2, 50_000))
    group = rng.random(len(x)) < 0.5
    table = pd.DataFrame(
        {"group": group, "x": x, "y": (0.3 + 0.06 * group) * x + error}
    )
    slopes = [
        np.polyfit(*rows.loc[rows["group"], ["x", "y"]].T.to_numpy(), 1)[0]
        for rows in fit_synthesizer(table).sample_datasets(48, random_state=0)
    ]
    assert np.std(slopes) > 2 * np.sqrt(2 / 25_000)  # Twice the sampling error's part.
    assert abs(np.mean(slopes) - 0.36) < 2 * np.std(slopes)


def test_pairs_with_more_cells_than_rows_are_left_unmeasured():
    table = pd.DataFrame(np.random.default_rng(0).integers(500, size=(4000, 3)))
    synthesizer = fit_synthesizer(table, domain=[list(range(500))] * 3)
    assert [m.columns for m in synthesizer.measurements_] == [(0,), (1,), (2,)]
    assert synthesizer.sample(100).shape == (100, 3)
