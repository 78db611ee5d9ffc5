"""The additive models, against known curves, least squares and a brute-force grid."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, softmax
from scipy.stats import gamma

from sksynthbayes import (
    BayesianAdditiveClassifier,
    BayesianAdditiveRegressor,
    BayesianLogisticRegression,
    check_posterior_estimator,
)
from sksynthbayes.models.additive import build_effect_prior, share_between_knots
from sksynthbayes.models.additive._shrinkage import _VARIANCES, _evaluate_grid
from sksynthbayes.plotting import EffectDisplay

N_ROWS = 3000
GROUP_EFFECTS = {"a": -0.5, "b": 0.0, "c": 0.5}


def make_features(seed):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "x": rng.uniform(-2, 2, N_ROWS),
            "group": rng.choice([*GROUP_EFFECTS], N_ROWS),
            "noise": rng.normal(size=N_ROWS),
        }
    )


def compute_predictor(X):
    return (np.sin(1.5 * X["x"]) + X["group"].map(GROUP_EFFECTS)).to_numpy()


@pytest.fixture(scope="module")
def classifier():
    X = make_features(0)
    y = np.random.default_rng(1).random(N_ROWS) < expit(compute_predictor(X))
    return BayesianAdditiveClassifier().fit(X, y)


@pytest.mark.parametrize(
    "model", [BayesianAdditiveClassifier(), BayesianAdditiveRegressor(n_knots=6)]
)
def test_models_follow_the_posterior_protocol(model):
    check_posterior_estimator(model)


def test_bands_cover_a_known_curve_and_a_null_effect_is_shrunk(classifier):
    curve = classifier.summarize_effect("x")
    errors = (curve["mean"] - np.sin(1.5 * curve.index)) / curve["sd"]
    assert np.abs(errors).max() < 3.5  # Of 16 normal errors, with probability 0.99.
    assert curve["sd"].median() < 0.15
    # A spline of 16 free knots would have a root mean square of 0.15.
    assert classifier.summarize_effect("noise")["mean"].abs().median() < 0.05
    assert np.argsort(classifier.feature_importances_).tolist() == [2, 1, 0]


def test_effect_display_draws_the_summary(classifier):
    display = EffectDisplay.from_estimator(classifier, "x")
    expected = classifier.summarize_effect("x")["mean"].reset_index().to_numpy()
    np.testing.assert_allclose(display.lines_[0].get_xydata(), expected)
    with pytest.raises(ValueError, match="Did you mean 'group'"):
        EffectDisplay.from_estimator(classifier, "grup")


def test_three_classes_recover_their_probabilities():
    X = make_features(2)
    predictor = compute_predictor(X)
    expected = softmax(np.c_[0 * predictor, predictor, -X["x"]], axis=1)
    ranks = np.random.default_rng(3).random((N_ROWS, 1))
    model = BayesianAdditiveClassifier().fit(X, (expected.cumsum(1) < ranks).sum(1))
    # About 20 effective parameters give an error of sqrt(20 / 3000) / 3 = 0.027.
    assert np.std(model.predict_proba(X[:100]) - expected[:100]) < 0.04
    assert model.summarize_effect("group").index.names == ["group", "class"]


def test_intervals_follow_a_skewed_target_whose_spread_changes():
    def build_outcomes(X):
        shapes = np.where(X["noise"] > 0, 16, 2)
        return gamma(shapes, scale=np.exp(compute_predictor(X)) / shapes)

    X, X_new = make_features(4), make_features(5)[:1500]
    y = build_outcomes(X).rvs(random_state=np.random.default_rng(14))
    model = BayesianAdditiveRegressor().fit(X, y)
    limits = model.predict_interval(X_new, 0.9).T
    coverages = pd.Series(np.ptp(build_outcomes(X_new).cdf(limits), axis=0))
    assert model.link_ == "log"
    assert limits.min() > 0
    # A group's quantiles come from 1,000 rows or more: a standard error of 0.01.
    for groups in (pd.qcut(model.predict(X_new), 3), X_new["noise"] > 0):
        np.testing.assert_allclose(coverages.groupby(groups).mean(), 0.9, atol=0.04)


def test_effect_sd_is_that_of_a_difference_of_unequally_variable_means():
    rng = np.random.default_rng(6)
    is_rare = np.arange(N_ROWS) < 300
    y = rng.normal(5.0 * is_rare, np.where(is_rare, 4, 1))
    model = BayesianAdditiveRegressor().fit(pd.DataFrame({"rare": is_rare}), y)
    expected = np.sqrt(y[is_rare].var() / 300 + y[~is_rare].var() / 2700)
    sd = model.summarize_effect("rare")["sd"].sum()  # The two have opposite signs.
    assert sd == pytest.approx(expected, rel=0.1)  # A pooled variance gives 0.4 times.


def test_dates_missing_values_and_new_values_are_predicted_within_the_range():
    rng = np.random.default_rng(7)
    days = rng.integers(0, 700, 400)
    X = pd.DataFrame(
        {
            "day": pd.Series(np.datetime64("2020-01-01") + days).mask(days % 5 == 0),
            "city": rng.choice(["Oslo", "Turku", None], 400),
            "constant": 1.0,
            "empty": np.nan,
        }
    )
    y = np.where(days % 5 == 0, -3, days / 100) + rng.normal(0, 0.1, 400)
    model = BayesianAdditiveRegressor().fit(X, y)
    new = X[:3].assign(day=pd.to_datetime(["2020-07-19", None, "2100-01-01"]), city="?")
    np.testing.assert_allclose(model.predict(new), [2, -3, 7], atol=0.15)
    assert {"day missing", "city=Oslo"} <= {*model.parameter_names_}


def test_fit_like_shares_the_parameters_and_checks_the_classes(classifier):
    X = make_features(8)[:500]
    other = BayesianAdditiveClassifier().fit_like(classifier, X, X["x"] > 0)
    assert other.parameter_names_.tolist() == classifier.parameter_names_.tolist()
    with pytest.raises(ValueError, match="reference has"):
        other.fit_like(classifier, X, X["group"])


@pytest.mark.parametrize(
    "model", [BayesianAdditiveClassifier, BayesianLogisticRegression]
)
def test_balanced_class_weight_gives_the_closed_form_probabilities(model):
    X, y, counts = [[0], [0], [1], [1]], [0, 1, 0, 1], [7000, 500, 2000, 500]
    fitted = model(class_weight="balanced").fit(X, y, sample_weight=counts)
    expected = np.log([0.5 / (7 / 9), 0.5 / (2 / 9)])
    np.testing.assert_allclose(
        fitted.decision_function([[0], [1]]), expected, atol=0.01
    )


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (BayesianAdditiveRegressor(n_knots=1), "n_knots"),
        (BayesianAdditiveRegressor(link="log"), "never negative"),
        (BayesianAdditiveRegressor(categorical=["z"]), "categorical names 'z'"),
        (BayesianAdditiveClassifier(class_weight="even"), "class_weight"),
    ],
)
def test_invalid_parameters_are_named(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(pd.DataFrame({"x": [1, 2, 3]}), [-1, 1, 1])


def test_scale_likelihood_matches_the_marginal_normal_density():
    rng = np.random.default_rng(9)
    design, y = rng.normal(size=(6, 3)), rng.normal(size=6)
    covariance = np.linalg.inv(design.T @ design + np.eye(3) / 0.5)
    logs, _ = _evaluate_grid(
        covariance @ design.T @ y, np.linalg.cholesky(covariance), 0.5
    )
    marginals = np.eye(6) + _VARIANCES[:, None, None] * (design @ design.T)
    expected = -(np.linalg.slogdet(marginals)[1] + np.linalg.inv(marginals) @ y @ y) / 2
    np.testing.assert_allclose(logs - logs[0], expected - expected[0], atol=1e-8)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.sets(st.integers(-99, 99), min_size=2, max_size=8), st.floats(-200, 200))
def test_knot_shares_interpolate_and_prior_functions_are_centred(values, number):
    knots = np.sort([*values]).astype(float)
    entries = share_between_knots(np.array([number]), knots, len(knots))
    actual = sum(knots[indices] ** 3 * shares for indices, shares in entries)
    np.testing.assert_allclose(actual, np.interp(number, knots, knots**3), atol=1e-6)
    shares = softmax(np.r_[knots, 0] / 50)
    for group in build_effect_prior(knots, shares):
        np.testing.assert_allclose(shares @ group.loadings, 0, atol=1e-12)
