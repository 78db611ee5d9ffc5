import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse, stats
from scipy.special import softmax

from sksynthbayes.models import BayesianLinearRegression as Linear


def make_data(n=40, noise=1.0):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=(n, 2)), np.arange(n) < 2])
    return X, 3 + X @ [1, -2, 30] + noise * rng.normal(size=n)


@pytest.mark.parametrize(("n", "noise"), [(6, 1), (40, 1), (40, 1e-8), (20_000, 0.1)])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_default_prior_gives_the_least_squares_intervals(n, noise, fit_intercept):
    X, y = make_data(n, noise)
    design = sm.add_constant(X)
    exact = sm.OLS(y, design).fit()
    features = X if fit_intercept else design
    model = Linear(fit_intercept=fit_intercept).fit(features, y)
    intervals = model.credible_interval(0.9)
    errors = (intervals[:-1] - exact.conf_int(0.1)) / exact.bse[:, None]
    assert_allclose(errors, 0, atol=0.15)
    assert_allclose(
        intervals[-1], exact.ssr / stats.chi2(n - 4).isf([0.05, 0.95]), rtol=0.1
    )
    expected = exact.get_prediction(design[:5]).conf_int(obs=True, alpha=0.1)
    actual = model.predict_interval(features[:5], 0.9)
    assert_allclose(actual, expected, rtol=0, atol=0.15 * np.sqrt(exact.scale))


def test_numeric_prior_matches_a_grid():
    x, y = np.arange(1.0, 13), np.random.default_rng(0).normal(np.arange(12))
    b, v = np.meshgrid(np.linspace(-2, 3, 801), np.geomspace(0.01, 300, 801))
    squares = ((y - b[..., None] * x) ** 2).sum(axis=-1) + (b / 0.2) ** 2
    grid = softmax(-squares / (2 * v) - 13 / 2 * np.log(v)).ravel()
    points = np.column_stack([b.ravel(), v.ravel()])
    model = Linear(0.2, fit_intercept=False).fit(x[:, None], y)
    assert_allclose(model.posterior_mean_, grid @ points, rtol=1e-4)
    covariance = np.cov(points.T, aweights=grid, ddof=0)
    assert_allclose(model.posterior_covariance_, covariance, rtol=1e-3, atol=1e-6)


@given(st.integers(-8, 8), st.integers(-8, 8), st.integers(0, 8))
def test_automatic_prior_is_invariant_to_units_and_offsets(x_power, y_power, offset):
    X, y = make_data()
    transformed = (X + 10.0**offset) * 10.0**x_power
    model = Linear().fit(transformed, (y + 10.0**offset) * 10.0**y_power)
    actual = model.predict_interval(transformed) / 10.0**y_power - 10.0**offset
    assert_allclose(actual, Linear().fit(X, y).predict_interval(X), atol=1e-4)


def test_redundant_one_hot_columns_cost_no_degrees_of_freedom():
    rng = np.random.default_rng(0)
    X = np.eye(60)[rng.integers(59, size=4000)]  # The last level never occurs.
    y = X @ rng.normal(size=60) + rng.normal(size=4000)
    exact = sm.OLS(y, X[:, :59]).fit()
    model = Linear().fit(sparse.csr_array(X), y)
    intervals = model.predict_interval(np.eye(60))
    expected = exact.get_prediction(np.eye(59)).conf_int(obs=True)
    assert_allclose(intervals[:59], expected, atol=2e-3)
    assert y.std() * 10 < intervals[59, 1] < y.std() * 100


def test_intervals_cover_with_more_features_than_rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1020, 50))
    y = X[:, 0] + rng.normal(size=1020)
    low, high = Linear().fit(X[:20], y[:20]).predict_interval(X[20:], 0.9).T
    assert np.isfinite(high - low).all()
    assert np.mean((low < y[20:]) & (y[20:] < high)) >= 0.9


def test_draws_follow_the_exact_marginals():
    model = Linear().fit(*make_data(8))
    draws = model.sample_posterior(40_000, random_state=0)
    below = (draws[..., None] < model.credible_interval(0.9)).mean(axis=0)
    assert_allclose(below - [0.05, 0.95], 0, atol=4 * np.sqrt(0.05 * 0.95 / 40_000))


def test_unobserved_level_has_a_wide_interval_on_noiseless_data():
    model = Linear().fit(np.eye(3)[:2], [1.0, 2.0], sample_weight=[100, 100])
    widths = np.diff(model.predict_interval(np.eye(3)))[:, 0]
    assert widths[:2].max() < 1e-9 and widths[2] > 10
