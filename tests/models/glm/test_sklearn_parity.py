"""The models behave as scikit-learn's counterparts do."""

import numpy as np
import pytest
from sklearn import config_context
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import (
    BayesianRidge,
    LinearRegression,
    LogisticRegression,
    PoissonRegressor,
)
from sklearn.model_selection import cross_validate

from sksynthbayes import (
    BayesianLinearRegression,
    BayesianLogisticRegression,
    BayesianPoissonRegression,
)

RNG = np.random.default_rng(0)
X = RNG.normal(size=(400, 2))


@pytest.mark.parametrize(
    "cls",
    [BayesianLinearRegression, BayesianLogisticRegression, BayesianPoissonRegression],
)
def test_sample_weight_is_routed_without_a_request(cls):
    y, weights = (X[:, 0] > np.sin(np.arange(400))).astype(int), np.arange(400) % 3
    train, test = np.split(np.arange(400), 2)
    with config_context(enable_metadata_routing=True):
        result = cross_validate(
            cls(random_state=0),
            X,
            y,
            cv=[(train, test)],
            params={"sample_weight": weights},
            return_estimator=True,
        )
    expected = cls(random_state=0).fit(X[train], y[train], weights[train])
    assert result["estimator"][0].posterior_mean_ == pytest.approx(
        expected.posterior_mean_
    )
    assert result["test_score"] == pytest.approx(
        [expected.score(X[test], y[test], weights[test])]
    )


def test_return_std_matches_bayesian_ridge():
    y = X @ [2, -1] + np.random.default_rng(1).normal(0, 0.5, len(X))
    rows = np.array([[0, 0], [1, -1], [30, 30]])
    model = BayesianLinearRegression().fit(X, y)
    mean, std = model.predict(rows, return_std=True)
    assert mean == pytest.approx(model.predict(rows))
    expected = BayesianRidge().fit(X, y).predict(rows, return_std=True)[1]
    assert std == pytest.approx(expected, rel=0.01)
    assert std[2] > 2 * std[0]


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize(
    ("cls", "reference", "n_values"),
    [
        (BayesianLinearRegression, LinearRegression(), 5),
        (BayesianPoissonRegression, PoissonRegressor(alpha=0, tol=1e-8), 5),
        (BayesianLogisticRegression, LogisticRegression(alpha=0, tol=1e-8), 2),
        (BayesianLogisticRegression, LogisticRegression(alpha=0, tol=1e-8), 3),
    ],
)
def test_coef_and_intercept_match_scikit_learn(cls, reference, n_values, fit_intercept):
    noise = np.random.default_rng(1).normal(1, 1, len(X))
    y = np.digitize(X[:, 0] + noise, np.arange(n_values - 1))
    model = cls(1e4, fit_intercept)
    with pytest.raises(NotFittedError):
        _ = model.coef_
    model.fit(X, y)
    reference.set_params(fit_intercept=fit_intercept).fit(X, y)
    for name in ("coef_", "intercept_"):
        expected = getattr(reference, name)
        if n_values == 3:  # Softmax coefficients are identified up to a shift.
            expected = expected - expected[0]
        assert np.shape(getattr(model, name)) == np.shape(expected)
        np.testing.assert_allclose(getattr(model, name), expected, atol=1e-4)
