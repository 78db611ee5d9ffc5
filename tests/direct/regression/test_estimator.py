import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks

from sksynthbayes.direct import DistributedLinearRegression, RegressionParty
from sksynthbayes.privacy.accounting.budget import BudgetExceededError, PrivacyBudget
from sksynthbayes.privacy.noise import Noise

BOUNDS = {"x_bound": [(900, 1100), (0, 0.01)], "y_bound": (250, 650)}
TRUTH = np.array([-600.0, 1.0, 1e4])
METHODS = ["noise-aware", "fast", "fixed-s", "normal-x", "bernstein-sheldon", "adassp"]


def simulate_rows(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    z = rng.multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], n_rows)
    X = [1000, 0.005] + z * [30, 0.0015]
    return X, TRUTH[0] + X @ TRUTH[1:] + rng.normal(0, 30, n_rows)


def get_expected_failed_checks(estimator):
    if estimator.epsilon == np.inf or estimator.noise_seed is not None:
        return {}
    return dict.fromkeys(
        [
            "check_fit_idempotent",
            "check_regressor_data_not_an_array",
            "check_regressors_int",
            "check_supervised_y_2d",
        ],
        "It compares two fits, whose secret noise must differ.",
    )


@parametrize_with_checks(
    [
        DistributedLinearRegression(float("inf")),
        DistributedLinearRegression(x_bound=(-5, 5), y_bound=5),
        DistributedLinearRegression(x_bound=(-5, 5), y_bound=5, noise_seed=0),
    ],
    expected_failed_checks=get_expected_failed_checks,
)
def test_scikit_learn_estimator_checks_pass(estimator, check):
    check(estimator)


@pytest.mark.parametrize("n_rows", [15, 300])
def test_infinite_epsilon_matches_least_squares(n_rows):
    X, y = simulate_rows(n_rows)
    model = DistributedLinearRegression(np.inf, prior_scale=1e4).fit(X, y, parties=3)
    ols = sm.OLS(y, sm.add_constant(X)).fit()
    np.testing.assert_allclose(np.r_[model.intercept_, model.coef_], ols.params, 1e-6)
    np.testing.assert_allclose(
        model.credible_interval(0.9).T / ols.bse,
        ols.conf_int(0.1).T / ols.bse,
        atol=0.02,
    )
    expected = ols.get_prediction(sm.add_constant(X)).conf_int(obs=True, alpha=0.1)
    np.testing.assert_allclose(
        model.predict_interval(X, 0.9), expected, atol=0.02 * ols.scale**0.5
    )


@pytest.mark.parametrize("method", METHODS)
def test_every_method_matches_least_squares_without_noise(method):
    X, y = simulate_rows(4000)
    ols = sm.OLS(y, sm.add_constant(X)).fit()
    model = DistributedLinearRegression(
        np.inf, method=method, n_iterations=300, random_state=0, **BOUNDS
    ).fit(X, y, parties=2)
    assert (
        abs(np.r_[model.intercept_, model.coef_] - ols.params) < 0.3 * ols.bse
    ).all()
    for name in ("sample_posterior", "credible_interval", "summary"):
        assert hasattr(model, name) == (method != "adassp")


@pytest.mark.parametrize(
    ("epsilon", "neighbors"), [(0.2, "replace"), (2.0, "replace"), (2.0, "add-remove")]
)
def test_default_intervals_cover_in_original_units(epsilon, neighbors):
    covered, (X_new, y_new) = [], simulate_rows(100, seed=999)
    for seed in range(60):
        model = DistributedLinearRegression(
            epsilon,
            neighbors=neighbors,
            party_labels=range(3),
            noise_seed=1000 + seed,
            **BOUNDS,
        ).fit(*simulate_rows(3000, seed), parties=np.arange(3000) % 3)
        low, high = model.credible_interval(0.9).T
        limits = model.predict_interval(X_new, 0.9)
        inside = (limits[:, 0] < y_new) & (y_new < limits[:, 1])
        covered.append([*((low < TRUTH) & (high > TRUTH)), inside.mean()])
    assert np.mean(covered, axis=0).min() > 0.9 - 3 * (0.09 / 60) ** 0.5
    assert epsilon < 1 or high[1] - low[1] < 0.5


def test_draws_agree_with_the_intervals():
    model = DistributedLinearRegression(noise_seed=0, **BOUNDS).fit(
        *simulate_rows(2000)
    )
    draws = model.sample_posterior(20_000, random_state=0)
    low, high = model.credible_interval(0.8).T
    np.testing.assert_allclose(
        [(draws < low).mean(0), (draws > high).mean(0)], 0.1, 0.1
    )


def test_summary_matches_the_posterior_draws():
    model = DistributedLinearRegression(noise_seed=0, **BOUNDS).fit(
        *simulate_rows(2000)
    )
    table, draws = model.summary(0.8), model.sample_posterior(40_000, random_state=0)
    assert table.index.tolist() == ["intercept", "x0", "x1"]
    np.testing.assert_allclose(table["mean"], np.r_[model.intercept_, model.coef_])
    np.testing.assert_allclose(table["sd"], draws.std(axis=0), rtol=0.02)
    np.testing.assert_allclose(table[["lower", "upper"]], model.credible_interval(0.8))


def test_fit_summaries_equals_fit():
    X, y = simulate_rows(900)
    table = pd.DataFrame(X, columns=["pressure", "flow"])
    noise = np.random.default_rng(3)
    party = RegressionParty(noise_seed=noise, **BOUNDS)
    texts = [party.summarize(table[k::3], y[k::3]).to_json() for k in range(3)]
    analyst = DistributedLinearRegression().fit_summaries(texts)
    end_to_end = DistributedLinearRegression(noise_seed=3, **BOUNDS)
    end_to_end.fit(table, y, parties=np.array(list("abc") * 300))
    np.testing.assert_allclose(analyst.predict(table), end_to_end.predict(table))
    assert analyst.parameter_names_.tolist() == ["intercept", "pressure", "flow"]
    with pytest.raises(ValueError, match="same order"):
        analyst.predict(table[["flow", "pressure"]])


def test_mismatched_or_duplicate_summaries_raise():
    X, y = simulate_rows(50)
    first = RegressionParty(**BOUNDS).summarize(X, y)
    other = RegressionParty(x_bound=2000, y_bound=700).summarize(X, y)
    for model, summaries, message in [
        (DistributedLinearRegression(), [first, other], "x_bound"),
        (DistributedLinearRegression(), [first, first.to_json()], "twice"),
        (DistributedLinearRegression(), [], "one or more"),
        (DistributedLinearRegression(**BOUNDS), [other], "another x_bound"),
        (DistributedLinearRegression(method="adassp"), [first], "'split'"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.fit_summaries(summaries)


def test_random_state_never_seeds_the_noise():
    X, y = simulate_rows(200)
    first, second = (
        DistributedLinearRegression(random_state=0, **BOUNDS).fit(X, y) for _ in "ab"
    )
    assert not np.allclose(first.coef_, second.coef_)
    assert (first.privacy_.epsilon, first.privacy_.delta) == (1.0, 1e-9)
    seeded = DistributedLinearRegression(noise_seed=0, **BOUNDS).fit(X, y)
    reread = DistributedLinearRegression().fit_summaries(
        [seeded.summaries_[0].to_json()]
    )
    assert "No privacy guarantee" in str(reread.privacy_)


@pytest.mark.parametrize("neighbors", ["replace", "add-remove"])
def test_the_fit_depends_on_the_rows_only_through_the_noise(monkeypatch, neighbors):
    monkeypatch.setattr(
        Noise, "add_gaussian", lambda _, values, scale: np.ones_like(values)
    )
    X, y = simulate_rows(100)
    model = DistributedLinearRegression(neighbors=neighbors, **BOUNDS)
    before = pickle.dumps(clone(model).fit(X, y))
    X[0], y[0] = 987654321, 987654321
    rows = slice(None) if neighbors == "replace" else slice(1, None)
    assert pickle.dumps(clone(model).fit(X[rows], y[rows])) == before


@pytest.mark.parametrize(
    ("settings", "parties", "message"),
    [
        ({"x_bound": None}, None, "x_bound is required"),
        ({"y_bound": None}, None, "y_bound is required"),
        ({"x_bound": [(0, 1), (1, 0)]}, None, "column 1"),
        ({"x_bound": [(0, 1)]}, None, "list of 2"),
        ({"x_bound": {0: (0, 1)}}, None, r"columns \[1\]"),
        ({"y_bound": -1}, None, "y_bound"),
        ({"epsilon": 0}, None, "epsilon"),
        ({"delta": 1}, None, "delta"),
        ({"method": "ols"}, None, "method"),
        ({"release": "plain"}, None, "release"),
        ({"variance_prior": 3}, None, "variance_prior"),
        ({"random_state": "a"}, None, "random_state"),
        ({"method": "normal-x", "neighbors": "add-remove"}, None, "row counts"),
        ({"method": "normal-x"}, 10, "noise-aware"),
        ({"neighbors": "add-remove"}, 2, "one label"),
        ({}, 21, "parties"),
        ({}, [0, 1], "parties"),
        ({}, [None] + [1] * 19, "missing"),
    ],
)
def test_invalid_parameters_raise_before_noise_is_sampled(
    monkeypatch, settings, parties, message
):
    monkeypatch.delattr(Noise, "add_gaussian")
    with pytest.raises(ValueError, match=message):
        DistributedLinearRegression(**BOUNDS | settings).fit(
            *simulate_rows(20), parties
        )


def test_budget_is_charged_once_per_valid_fit():
    budget, (X, y) = PrivacyBudget(1.5), simulate_rows(50)
    with pytest.raises(ValueError, match="x_bound"):
        DistributedLinearRegression(budget=budget).fit(X, y)
    model = DistributedLinearRegression(budget=budget, **BOUNDS).fit(X, y, parties=3)
    model.fit_summaries(model.summaries_)
    with pytest.raises(BudgetExceededError):
        clone(model).fit(X, y)
    assert budget.spent_epsilon == 1


def test_short_chains_emit_convergence_warning():
    model = DistributedLinearRegression(
        method="normal-x", n_iterations=20, noise_seed=0, random_state=0, **BOUNDS
    )
    with pytest.warns(ConvergenceWarning, match="n_iterations"):
        model.fit(*simulate_rows(500))
    assert model.diagnostics_.min_ess < 200


def test_collinear_features_and_too_few_rows_give_wide_intervals():
    X, y = simulate_rows(200)
    duplicated = DistributedLinearRegression(np.inf).fit(X[:, [0, 0]], y)
    single = DistributedLinearRegression(np.inf).fit(X[:, [0]], y)
    assert duplicated.coef_.sum() == pytest.approx(single.coef_[0], rel=1e-3)
    assert (
        np.diff(duplicated.credible_interval())[1]
        > 20 * np.diff(single.credible_interval())[1]
    )
    underdetermined = DistributedLinearRegression(np.inf, **BOUNDS).fit(X[:3], y[:3])
    assert (np.diff(underdetermined.predict_interval(X[:3])) > 200).all()


@given(st.floats(-6, 6), st.floats(-6, 6), st.floats(-1e3, 1e3))
def test_predictions_are_equivariant_to_units(log_x, log_y, shift):
    X, y = simulate_rows(300)
    a, b = 10**log_x, 10**log_y
    plain = DistributedLinearRegression(noise_seed=0, **BOUNDS).fit(X, y)
    scaled = DistributedLinearRegression(
        x_bound=a * (np.array(BOUNDS["x_bound"]) + shift),
        y_bound=b * np.array(BOUNDS["y_bound"]),
        noise_seed=0,
    ).fit(a * (X + shift), b * y)
    np.testing.assert_allclose(
        scaled.predict_interval(a * (X[:5] + shift)) / b,
        plain.predict_interval(X[:5]),
        atol=0.01,
    )
