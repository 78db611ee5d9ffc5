import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit, log_expit, softmax

from sksynthbayes.models import BayesianLogisticRegression as Logistic
from sksynthbayes.models.glm._design import DenseDesign, SparseDesign


def make_data(seed=0, n=600, n_classes=2):
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.normal(size=(n, 2)), rng.random(n) < 0.3])
    scores = X @ rng.normal(size=(3, n_classes)) * 0.6
    return X, (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)


def make_one_hot_data(seed, n=8000):
    """Rare levels, a column far from zero, and a skewed one that is mostly zero."""
    rng = np.random.default_rng(seed)
    frequencies = np.geomspace(1, 0.003, 20)
    levels = [
        np.eye(20)[rng.choice(20, n, p=frequencies / frequencies.sum())]
        for _ in range(2)
    ]
    gains = (rng.random(n) < 0.1) * rng.lognormal(size=n)
    X = np.column_stack([*levels, 1e6 + rng.normal(size=n), gains])
    log_odds = X[:, :40] @ np.sin(np.arange(40)) + X[:, 40] - 1e6 + gains
    return X, rng.random(n) < expit(log_odds)


def get_posterior_sd(model):
    return np.sqrt(model.posterior_covariance_.diagonal())


def assert_same_fit(model, other, tolerance):
    assert_allclose(
        (model.posterior_mean_ - other.posterior_mean_) / get_posterior_sd(other),
        0,
        atol=tolerance,
    )
    assert_allclose(get_posterior_sd(model), get_posterior_sd(other), rtol=tolerance)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_flat_prior_matches_statsmodels(n_classes, fit_intercept):
    X, y = make_data(n_classes=n_classes)
    exact = sm.MNLogit(y, sm.add_constant(X) if fit_intercept else X).fit(disp=0)
    model = Logistic(1e6, fit_intercept).fit(X, y)
    assert_allclose(model.posterior_mean_, exact.params.T.ravel(), atol=1e-6)
    assert_allclose(model.posterior_covariance_, exact.cov_params(), atol=1e-5)


def test_numeric_prior_is_on_raw_coefficients_with_the_intercept():
    X, y = make_data(n=30)
    X += 5
    model = Logistic(prior_scale=0.7).fit(X, y)
    design, mode = sm.add_constant(X), model.posterior_mean_
    p = expit(design @ mode)
    assert_allclose(design.T @ (y - p), mode / 0.49, atol=1e-6)
    precision = design.T * p * (1 - p) @ design + np.eye(4) / 0.49
    assert_allclose(model.posterior_covariance_, np.linalg.inv(precision), atol=1e-4)


@given(st.integers(-8, 8), st.integers(0, 9), st.booleans())
def test_automatic_prior_is_invariant_to_units_and_offsets(
    power, offset, is_multiclass
):
    X, y = make_data(n=80, n_classes=2 + is_multiclass)
    transformed = (X + 10.0**offset) * 10.0**power
    expected = Logistic().fit(X, y).predict_proba(X)
    assert_allclose(
        Logistic().fit(transformed, y).predict_proba(transformed), expected, atol=1e-5
    )


def generate_ill_conditioned_designs():
    rng = np.random.default_rng(0)
    x = rng.normal(size=3000)
    rare = np.arange(3000) < 20
    outlier = np.append(987_654_321, 5e4 + 1e4 * x[1:])
    year = 2000 + 10 * x
    yield "strong", x[:, None], 8 * x
    yield "rare level", np.column_stack([x, rare]), x - 3 + 5 * rare
    yield "outlier", outlier[:, None], np.append(1e5, x[1:])
    yield "year and its square", np.column_stack([year, year**2]), x**2 - 1


@pytest.mark.parametrize(
    ("name", "X", "log_odds"), list(generate_ill_conditioned_designs())
)
def test_automatic_prior_does_not_shrink(name, X, log_odds):
    y = np.random.default_rng(1).random(len(X)) < expit(log_odds)
    # The outlier is fitted perfectly, so omitting it changes nothing.
    kept = np.abs(log_odds) < 1e3
    exact = sm.GLM(y[kept], sm.add_constant(X[kept]), sm.families.Binomial()).fit()
    model = Logistic().fit(X, y)
    assert_allclose((model.posterior_mean_ - exact.params) / exact.bse, 0, atol=0.1)
    assert_allclose(get_posterior_sd(model), exact.bse, rtol=0.03)


def test_automatic_prior_is_invariant_to_class_order():
    X, y = make_data(n=25, n_classes=3)
    first, second = Logistic().fit(X, y), Logistic().fit(X, 2 - y)
    assert_allclose(
        first.conditional_proba([first.posterior_mean_], X),
        second.conditional_proba([second.posterior_mean_], X)[..., ::-1],
        atol=1e-6,
    )


@pytest.mark.parametrize("count", [1, 1e9])
def test_separable_data_give_finite_intervals(count):
    X, y = [[-2], [-1], [1], [2]], [0, 0, 1, 1]
    model = Logistic().fit(X, y, sample_weight=[count] * 4)
    assert np.isfinite(model.credible_interval()).all()
    assert list(model.predict(X)) == y


@given(st.integers(0, 1000), st.integers(2, 3), st.sampled_from(["auto", 2.0]))
def test_weights_equal_repeated_rows(seed, n_classes, prior_scale):
    X, y = make_data(seed, 60, n_classes)
    counts = np.random.default_rng(seed).integers(0, 6, len(y))
    counts[np.unique(y, return_index=True)[1]] += 1
    assert_same_fit(
        Logistic(prior_scale).fit(X, y, counts),
        Logistic(prior_scale).fit(X.repeat(counts, axis=0), y.repeat(counts)),
        1e-3,
    )


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix, sparse.coo_array])
def test_compiled_sparse_path_matches_the_dense_one(container, monkeypatch):
    X, y = make_one_hot_data(0)
    counts = np.arange(len(y)) % 4
    with monkeypatch.context() as patch:
        patch.setattr("sksynthbayes.models.glm._base.make_design", DenseDesign)
        expected = Logistic().fit(X, y, counts)
    monkeypatch.delattr(DenseDesign, "_build_matrix")
    model = Logistic().fit(container(X), y, counts)
    assert_same_fit(model, expected, 5e-3)
    assert_allclose(
        model.predict_proba(container(X)), expected.predict_proba(X), atol=1e-3
    )


def test_warm_start_forms_one_hessian_and_reaches_the_same_fit(monkeypatch):
    reference = Logistic().fit(*make_one_hot_data(0, 30_000))
    X, y = make_one_hot_data(1, 30_000)
    expected, gram, calls = Logistic().fit(X, y), SparseDesign.compute_gram, []

    def count_gram_calls(self, weights, columns=None):
        calls.append(columns is None)
        return gram(self, weights, columns)

    monkeypatch.setattr(SparseDesign, "compute_gram", count_gram_calls)
    assert_same_fit(Logistic().fit_from(reference, X, y), expected, 5e-3)
    assert sum(calls) == 1


def test_incompatible_reference_does_not_change_the_fit():
    X, y = make_data()
    for other in [(X * 1e-6, 1 - y), (X[:, :1], y), make_data(n_classes=3)]:
        model = Logistic().fit_from(Logistic().fit(*other), X, y)
        assert_same_fit(model, Logistic().fit(X, y), 1e-3)


def test_emcee_matches_a_grid_where_laplace_does_not():
    X, y, counts = np.array([[0], [0], [1]]), np.array([0, 1, 1]), np.array([6, 4, 8])
    axis = np.linspace(-16, 16, 641)
    a, b = np.meshgrid(axis, axis, indexing="ij")
    likelihood = 6 * log_expit(-a) + 4 * log_expit(a) + 8 * log_expit(a + b)
    grid = softmax(likelihood - (a**2 + b**2) / 18)
    mean = np.array([np.sum(grid * a), np.sum(grid * b)])
    exact_sd = np.sqrt([np.sum(grid * a**2), np.sum(grid * b**2)] - mean**2)
    model = Logistic(3.0, method="emcee", random_state=0).fit(X, y, counts)
    error = 4 / np.sqrt(model.diagnostics_.min_ess)
    assert_allclose((model.posterior_mean_ - mean) / exact_sd, 0, atol=error)
    assert_allclose(get_posterior_sd(model), exact_sd, rtol=error)
    laplace = Logistic(3.0).fit(X, y, counts)
    assert abs(laplace.posterior_mean_[1] - mean[1]) > error * exact_sd[1]
    assert not hasattr(laplace, "diagnostics_")


@pytest.mark.parametrize("n_classes", [2, 3])
def test_predictions_integrate_over_the_posterior(n_classes):
    X, y = make_data(n=30, n_classes=n_classes)
    model, new = Logistic().fit(X, y), 2 * X[:6]
    draws = model.sample_posterior(100_000, random_state=0)
    scores = draws.reshape(len(draws), -1, 4) @ sm.add_constant(new).T
    proba = softmax(np.insert(scores, 0, 0, axis=1), axis=1).swapaxes(1, 2)
    assert_allclose(model.conditional_proba(draws, new), proba, atol=1e-12)
    assert_allclose(model.predict_proba(new), proba.mean(axis=0), atol=0.008)
    plug_in = model.conditional_proba([model.posterior_mean_], new)[0]
    assert np.abs(plug_in - proba.mean(axis=0)).max() > 0.03
    below = (proba[..., None] < model.predict_interval(new, 0.8)).mean(axis=0)
    assert_allclose(below - [0.1, 0.9], 0, atol=4 * np.sqrt(0.09 / 2048))


def test_binary_probabilities_match_quadrature():
    model = Logistic().fit(*make_data(n=40))
    new = make_data(n=20)[0] * np.geomspace(0.1, 30, 20)[:, None]
    design, z = sm.add_constant(new), np.linspace(-9, 9, 20_001)
    exact_sd = np.sqrt(np.diag(design @ model.posterior_covariance_ @ design.T))
    exact = softmax(-(z**2) / 2) @ expit(
        design @ model.posterior_mean_ + np.outer(z, exact_sd)
    )
    assert_allclose(model.predict_proba(new)[:, 1], exact, atol=1e-6)


def test_extreme_log_odds_do_not_overflow():
    model = Logistic().fit(*make_data())
    proba = model.conditional_proba([[1e4, 0, 0, 0], [-1e4, 0, 0, 0]], [[0, 0, 0]])
    assert_allclose(proba[:, 0], [[0, 1], [1, 0]])


def test_zero_weight_class_has_named_parameters_and_low_probability():
    X = pd.DataFrame({"age": [20, 30, 40, 50, 60]})
    model = Logistic().fit(X, ["a", "b", "a", "b", "c"], [50, 50, 50, 50, 0])
    assert list(model.summary().index) == [
        "intercept[b]",
        "age[b]",
        "intercept[c]",
        "age[c]",
    ]
    assert model.get_parameter_names(["years"])[1] == "years[b]"
    assert model.conditional_proba([model.posterior_mean_], X)[0, :, 2].max() < 0.01


def test_fitted_estimator_stores_no_rows():
    assert len(pickle.dumps(Logistic().fit(*make_data(n=20_000)))) < 2000
