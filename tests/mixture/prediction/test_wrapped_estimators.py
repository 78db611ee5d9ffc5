"""Intervals, attributes and searches of mixtures of scikit-learn's estimators."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.compose import TransformedTargetRegressor
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from sksynthbayes import (
    BayesianLinearRegression,
    BayesianLogisticRegression,
    MixturePosteriorEstimator,
    NoiseAwareSynthesizer,
    Numeric,
    score_interval_efficiency,
)
from sksynthbayes.mixture.sources._interactions import _sort_by_importance


def make_table(seed, n_rows=1000):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 3, n_rows)
    return pd.DataFrame({"x": x, "y": np.exp(x + rng.normal(0, 0.3, n_rows))})


def fit_tables(estimator, tables):
    return MixturePosteriorEstimator(estimator, random_state=0).fit_synthetic(
        tables, target="y"
    )


@pytest.mark.parametrize(
    "estimator",
    [
        DecisionTreeRegressor(),  # Its own rows' residuals are all zero.
        TransformedTargetRegressor(
            BayesianLinearRegression(), func=np.log, inverse_func=np.exp
        ),
    ],
)
def test_any_regressor_covers_new_outcomes_in_each_third(estimator):
    mixture, new = fit_tables(estimator, map(make_table, range(8))), make_table(9, 3000)
    lower, upper = mixture.predict_interval(new, 0.9).T
    coverages = new["y"].between(lower, upper).groupby(pd.qcut(new["x"], 3)).mean()
    np.testing.assert_allclose(coverages, 0.9, atol=0.04)  # 3.3 standard errors.
    assert lower.min() > 0
    mean, sd = mixture.predict(new, return_std=True)
    assert np.std((new["y"] - mean) / sd) == pytest.approx(1, abs=0.1)


def test_variance_of_a_wrapped_regressor_splits_as_it_was_generated():
    rng, shifts = np.random.default_rng(0), np.linspace(-1, 1, 10)
    tables = [pd.DataFrame({"x": 0, "y": rng.normal(s, 2, 1000)}) for s in shifts]
    parts = fit_tables(DummyRegressor(), tables).predict_uncertainty(tables[0][:1])
    assert parts.between == pytest.approx(shifts.var(), abs=0.08)
    assert parts.outcome == pytest.approx(4, rel=0.2)  # From 500 rows.


def test_zero_probabilities_of_trees_give_an_interval_near_their_range():
    counts = [0, 0, 0, 1, 2, 3, 5, 6, 8, 11]
    x = np.arange(2000) < 1000
    tables = [pd.DataFrame({"x": x, "y": ~x | (np.arange(2000) < k)}) for k in counts]
    mixture = fit_tables(DecisionTreeClassifier(), tables)
    lower, upper = mixture.predict_interval(tables[0][:1])[0, 1]
    assert lower == 0
    assert 0.011 < upper < 0.03


def test_attributes_are_means_over_the_components_that_have_them():
    tables = [make_table(seed, 100) for seed in range(3)]
    mixture = fit_tables(LinearRegression(), tables)
    expected = np.mean([np.polyfit(t["x"], t["y"], 1) for t in tables], axis=0)
    np.testing.assert_allclose([*mixture.coef_, mixture.intercept_], expected)
    assert not hasattr(mixture, "feature_importances_")
    assert not hasattr(mixture, "decision_function")
    assert not hasattr(MixturePosteriorEstimator(), "coef_")


def test_interactions_of_the_strongest_features_are_listed_first():
    slopes = np.array([0.1, 5, 1, 3])
    ordered = _sort_by_importance(
        [(0, 1), (0, 2), (1, 3), (2, 3)], lambda changed: slopes[changed].sum()[None]
    )
    assert ordered == [(1, 3), (2, 3), (0, 1), (0, 2)]


class CountingClassifier(BayesianLogisticRegression):
    n_fits = 0

    def _fit(self, *arguments):
        CountingClassifier.n_fits += 1
        return super()._fit(*arguments)


def test_search_prefers_more_and_larger_data_sets_and_fits_each_once(tmp_path):
    rows = make_table(0).gt([1.5, 5]).astype(int)
    X, y = rows[["x"]], rows["y"]
    release = NoiseAwareSynthesizer(np.inf).fit(X, y).release_
    mixture = MixturePosteriorEstimator(
        CountingClassifier(), release, random_state=0, memory=str(tmp_path)
    )
    grid = {"n_datasets": [3, 12], "size_ratio": [1, 100]}
    search = GridSearchCV(mixture, grid, scoring=score_interval_efficiency, cv=2)
    search.fit(X, y)
    assert CountingClassifier.n_fits == 2 * 12
    assert search.best_params_ == {"n_datasets": 12, "size_ratio": 100}
    # At a large size ratio, only Student's t and the error of the mean remain.
    expected = stats.norm.ppf(0.975) / stats.t.ppf(0.975, 11) / np.sqrt(1 + 1 / 12)
    assert search.best_score_ == pytest.approx(expected, rel=0.05)
    uncached = mixture.set_params(memory=None, **search.best_params_).fit(X, y)
    np.testing.assert_array_equal(
        uncached.component_draws_, search.best_estimator_.component_draws_
    )


def test_predictions_and_intervals_stay_within_the_published_range():
    table = make_table(0, 300)
    synthesizer = NoiseAwareSynthesizer(np.inf, domain={"y": Numeric(0, 50)})
    mixture = MixturePosteriorEstimator(
        BayesianLinearRegression(), synthesizer, n_datasets=2
    ).fit(table[["x"]], table["y"])
    new = pd.DataFrame({"x": [0, 2, 1000]})
    unclipped = np.mean([part.predict(new) for part in mixture.estimators_], axis=0)
    assert unclipped[0] < 0 < 50 < unclipped[2]
    predictions = mixture.predict(new)
    assert predictions[1] == pytest.approx(unclipped[1])
    for values in (predictions, mixture.predict_interval(new)):
        assert 0 <= values.min() < values.max() <= 50
