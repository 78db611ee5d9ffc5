import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.calibration import CalibratedClassifierCV
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.utils import estimator_html_repr

from sksynthbayes import (
    BayesianLinearRegression,
    BayesianLogisticRegression,
    Categorical,
    EmceeEstimator,
    NoiseAwareSynthesizer,
    TableEncoder,
)
from tests.mixture.tables import (
    UnweightedLogisticRegression,
    make_binary_release,
    make_binary_table,
    make_mixture,
    make_survey_data,
)

CELLS = pd.DataFrame({"x1": [0, 0, 1, 1], "x2": [0, 1, 0, 1]})
EXACT = NoiseAwareSynthesizer(np.inf)


def test_predictions_integrate_over_the_posterior():
    extrapolated_rows = 4 * CELLS  # Where a plug-in of the mean would be overconfident.
    design = np.column_stack([np.ones(4), extrapolated_rows])
    noisy = make_mixture(BayesianLogisticRegression(), n_datasets=100).fit_synthetic(
        make_binary_release(make_binary_table(0), 0.05)
    )
    draws = noisy.sample_posterior(40_000, random_state=0)
    probabilities = expit(draws @ design.T)
    assert np.allclose(
        noisy.predict_proba(extrapolated_rows)[:, 1],
        probabilities.mean(axis=0),
        atol=0.01,
    )
    assert (
        np.abs(expit(design @ draws.mean(axis=0)) - probabilities.mean(axis=0)).max()
        > 0.03
    )

    endpoints = noisy.predict_interval(extrapolated_rows, level=0.8)
    inside = (
        (endpoints[:, 1, 0] < probabilities) & (probabilities < endpoints[:, 1, 1])
    ).mean(axis=0)
    assert np.allclose(inside, 0.81, atol=0.04)
    assert np.allclose(endpoints[:, 0], 1 - endpoints[:, 1, ::-1])

    parts, mean = (
        noisy.predict_uncertainty(extrapolated_rows),
        probabilities.mean(axis=0),
    )
    assert np.allclose(parts.total[:, 1], mean * (1 - mean), atol=0.005)
    assert np.allclose(
        (parts.within + parts.between)[:, 1], probabilities.var(axis=0), rtol=0.1
    )
    assert (parts.between > 5 * parts.within).all()


def make_linear_data(n_rows, seed):
    rng = np.random.default_rng(seed)
    X = rng.uniform(0, 10, (n_rows, 1))
    return X, 3 + 2 * X[:, 0] + rng.normal(size=n_rows)


@pytest.mark.parametrize(
    "model",
    [
        BayesianLinearRegression(),
        EmceeEstimator(
            lambda t, X, y: -0.5 * (y - t[0] - t[1] * X[:, 0]) ** 2,
            initial=2,
            moments=lambda t, X: (t[0] + t[1] * X[:, 0], 1.0),
        ),
    ],
    ids=["conjugate", "emcee"],
)
def test_regression_intervals_cover_new_rows(model):
    fitted = make_mixture(model, EXACT, n_datasets=4).fit(*make_linear_data(1500, 0))
    X, y = make_linear_data(3000, 1)
    lower, upper = fitted.predict_interval(X, level=0.9).T
    assert np.mean((lower < y) & (y < upper)) == pytest.approx(0.9, abs=0.03)
    assert np.allclose(fitted.predict(X), 3 + 2 * X[:, 0], atol=0.2)
    assert np.allclose(fitted.predict_uncertainty(X[:5]).outcome, 1, atol=0.15)


def test_non_bayesian_predictions_are_averaged(binary_release):
    fitted = make_mixture(LogisticRegression()).fit_synthetic(binary_release)
    each = np.array([part.predict_proba(CELLS) for part in fitted.estimators_])
    assert np.allclose(fitted.predict_proba(CELLS), each.mean(axis=0))
    assert np.allclose(fitted.predict_uncertainty(CELLS).between, each.var(axis=0))
    regressor = make_mixture(LinearRegression()).fit_synthetic(binary_release)
    assert np.allclose(regressor.predict(CELLS), each.mean(axis=0)[:, 1], atol=0.02)
    assert np.isin(regressor.predict_interval(CELLS), [0, 1]).all()


@pytest.mark.parametrize("encoder", [TableEncoder(), OneHotEncoder()], ids=repr)
def test_pooled_and_unseen_levels_are_accepted(encoder):
    X, y = make_survey_data()
    rare = [f"job {i}" for i in range(len(X))]
    X = X[["job"]].mask(X[["job"]] == "pilot", pd.Series(rare), axis=0)
    model = make_pipeline(encoder, BayesianLogisticRegression())
    fitted = make_mixture(model, NoiseAwareSynthesizer(3.0, noise_seed=0)).fit(X, y)
    new = pd.DataFrame({"job": ["<other>", "job 3", "poet", None, "nurse"]})
    with pytest.warns(UserWarning, match="'job' have missing values"):
        probabilities = fitted.predict_proba(new)[:, 1]
    assert np.ptp(probabilities[:4]) < 1e-12
    assert probabilities[0] > probabilities[4] + 0.2


@pytest.mark.parametrize(
    ("levels", "transformer", "equivalent_level"),
    [
        ([0, 1, 2], OneHotEncoder(), 1),
        (Categorical([0, 1, 2], other=2), FunctionTransformer(), 2),
        ([0, 1, 2], FunctionTransformer(), None),
    ],
)
def test_unseen_numeric_level_is_mapped_or_extrapolated(
    levels, transformer, equivalent_level
):
    X = pd.DataFrame({"size": [0, 1, 1, 1, 2] * 200})
    y = np.random.default_rng(0).random(1000) < expit(X["size"] - 1)
    model = make_pipeline(transformer, BayesianLogisticRegression())
    synthesizer = NoiseAwareSynthesizer(np.inf, domain={"size": levels})
    fitted = make_mixture(model, synthesizer).fit(X, y.to_numpy())
    probabilities = fitted.predict_proba(pd.DataFrame({"size": [0, 1, 2, 3]}))[:, 1]
    if equivalent_level is None:
        assert probabilities[3] == pytest.approx(expit(2), abs=0.06)
    else:
        assert probabilities[3] == pytest.approx(probabilities[equivalent_level])


def test_new_rows_are_read_by_name(survey_release):
    fitted = make_mixture().fit_synthetic(survey_release)
    X, y = make_survey_data(5)
    shuffled = X.assign(owns=y).iloc[:, ::-1].set_axis([*"abcde"])
    assert np.array_equal(fitted.predict_proba(shuffled), fitted.predict_proba(X))
    with pytest.raises(ValueError, match=r"lacks the column\(s\) \['job'\]"):
        fitted.predict(X.drop(columns="job"))
    with pytest.raises(ValueError, match="'age' must hold numbers"):
        fitted.predict(X.assign(age="old"))
    with pytest.raises(ValueError, match="'age' contains infinity"):
        fitted.predict(X.assign(age=np.inf))


def measure_peak_bytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("method", ["predict_interval", "predict_uncertainty"])
def test_memory_does_not_grow_with_rows_times_draws(survey_release, method):
    predict = getattr(make_mixture().fit_synthetic(survey_release), method)
    X = make_survey_data(20_000)[0]
    few, many = (measure_peak_bytes(lambda n=n: predict(X[:n])) for n in (2000, 20_000))
    assert many - few < 300 * 18_000  # The draws alone would take 16,000 bytes a row.


def test_million_rows_are_encoded_in_blocks():
    X = pd.DataFrame({"town": pd.Categorical(np.arange(1_000_000) % 200)})
    model = make_pipeline(OneHotEncoder(sparse_output=False), LogisticRegression())
    fitted = make_mixture(model, EXACT, n_datasets=2).fit(
        X[:2000], np.arange(2000) % 3 == 0
    )
    assert (
        measure_peak_bytes(lambda: fitted.predict_interval(X)) < 150e6
    )  # Encoded: 1.6 GB.


@pytest.mark.parametrize("given", [False, True])
def test_memory_does_not_grow_with_the_datasets(binary_release, given):
    class LazyTables(list):
        def __getitem__(self, index):
            return make_binary_table(index, 20_000)

    def fit_mixture(m):
        source = LazyTables(range(m)) if given else binary_release
        make_mixture(UnweightedLogisticRegression(), n_datasets=m).fit_synthetic(
            source, target="y"
        )

    few, many = (measure_peak_bytes(lambda m=m: fit_mixture(m)) for m in (3, 15))
    assert many - few < 20_000 * 3 * 8  # Twelve more cost less than one data set.


def test_mixture_composes_with_sklearn_utilities(survey_release):
    X, y = make_survey_data(600, seed=1)
    model = make_mixture(None, survey_release, n_datasets=3)
    assert cross_val_score(model, X, y, cv=2, scoring="roc_auc").min() > 0.68
    calibrated = CalibratedClassifierCV(model, cv=2).fit(X, y)
    assert calibrated.score(X, y) > 0.62
    fitted = make_pipeline(FunctionTransformer(), model).fit(X, y)
    drops = permutation_importance(
        fitted, X, y, scoring="neg_log_loss", n_repeats=2, random_state=0
    )
    assert (drops.importances_mean > 0.01).all()
    assert np.array_equal(
        pickle.loads(pickle.dumps(fitted)).predict(X), fitted.predict(X)
    )

    nested = make_mixture(
        make_pipeline(TableEncoder(), BayesianLogisticRegression()), EXACT
    )
    nested.set_params(estimator__bayesianlogisticregression__prior_scale=1e-4)
    assert np.allclose(nested.fit(X, y).predict_proba(X), 0.5, atol=0.05)
    assert "BayesianLogisticRegression" in estimator_html_repr(nested)
