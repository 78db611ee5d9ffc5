import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import config_context
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from sksynthbayes import (
    BayesianLinearRegression,
    BayesianLogisticRegression,
    EmceeEstimator,
    NoiseAwareSynthesizer,
    TableEncoder,
)
from sksynthbayes.mixture._introspection import FREQUENCY_WEIGHT_ESTIMATORS
from tests.mixture.tables import (
    UnweightedLogisticRegression,
    make_binary_table,
    make_mixture,
    make_survey_data,
)

EXACT = NoiseAwareSynthesizer(np.inf)


class MinimalEstimator:
    """Only fit and sample_posterior, for the share of ones in the first column."""

    def fit(self, X):
        self.ones, self.n_rows = np.asarray(X)[:, 0].sum(), len(X)

    def sample_posterior(self, n_samples):
        rng = np.random.default_rng(self.ones)
        return rng.beta(self.ones, self.n_rows - self.ones, n_samples)


def test_weighted_fit_equals_expanded_row_fit():
    data = make_binary_table(0)[["x1", "x2"]], make_binary_table(0)["y"]
    counted, expanded = (
        make_mixture(model(), EXACT).fit(*data)
        for model in (BayesianLogisticRegression, UnweightedLogisticRegression)
    )
    assert np.allclose(counted.component_draws_, expanded.component_draws_, atol=1e-5)


def test_counts_and_rows_of_a_private_release_agree(binary_release):
    m = 150
    counted, expanded = (
        make_mixture(model(), n_datasets=m, size_ratio=2)
        .fit_synthetic(binary_release)
        .summary()
        for model in (BayesianLogisticRegression, UnweightedLogisticRegression)
    )
    error = np.hypot(counted["mc_error"], expanded["mc_error"])
    assert (np.abs(counted["mean"] - expanded["mean"]) < 4 * error).all()
    assert np.allclose(counted["sd"], expanded["sd"], rtol=4 / m**0.5)


@pytest.mark.parametrize("estimator_class", FREQUENCY_WEIGHT_ESTIMATORS)
def test_frequency_weights_equal_repeated_rows(estimator_class):
    rng, model = np.random.default_rng(0), estimator_class()
    X, y, counts = (
        rng.integers(3, size=(30, 2)),
        np.arange(30) % 2,
        rng.integers(1, 50, 30),
    )
    weighted = clone(model).fit(X, y, sample_weight=counts)
    repeated = clone(model).fit(X.repeat(counts, axis=0), y.repeat(counts))
    method = "predict_proba" if is_classifier(model) else "predict"
    assert np.allclose(
        getattr(weighted, method)(X), getattr(repeated, method)(X), atol=1e-3
    )


def test_gradient_boosting_on_expanded_rows_recovers_cell_means(binary_release):
    model = HistGradientBoostingClassifier(max_iter=30, learning_rate=0.3)
    fitted = make_mixture(model, n_datasets=4, size_ratio=2).fit_synthetic(
        binary_release
    )
    shares = make_binary_table(0).groupby(["x1", "x2"])["y"].mean()
    cells = shares.index.to_frame(index=False)
    assert np.allclose(fitted.predict_proba(cells)[:, 1], shares, atol=0.07)


def test_estimator_needs_only_fit_and_sample_posterior(binary_release):
    fitted = make_mixture(MinimalEstimator(), n_datasets=20).fit_synthetic(
        binary_release, ["x1"]
    )
    ((lower, upper),) = fitted.credible_interval(0.999)
    assert 0.4 < lower < make_binary_table(0)["x1"].mean() < upper < 0.6
    assert fitted.parameter_names_.tolist() == ["theta0"]


def test_default_estimator_names_parameters_after_columns(survey_release):
    with config_context(transform_output="pandas"):
        summary = (
            make_mixture(n_datasets=20).fit_synthetic(survey_release).summary(0.999)
        )
    truth = {
        "intercept": -2,
        "age": 0.05,
        "job=clerk": 0,
        "job=pilot": 1.5,
        "smokes": -1,
    }
    assert summary.index.tolist() == [*truth]
    assert pd.Series(truth).between(summary["lower"], summary["upper"]).all()


def test_column_transformer_is_fitted_once_and_names_the_parameters(survey_release):
    encoder = make_column_transformer(
        (StandardScaler(), ["age"]),
        (OneHotEncoder(drop=["nurse"]), ["job"]),
        verbose_feature_names_out=False,
    )
    model = make_pipeline(
        encoder, "passthrough", make_pipeline(BayesianLogisticRegression())
    )
    fitted = make_mixture(model).fit_synthetic(survey_release)
    assert fitted.parameter_names_.tolist() == [
        "intercept",
        "age",
        "job_clerk",
        "job_pilot",
    ]
    assert len({id(pipeline[0]) for pipeline in fitted.estimators_}) == 1
    assert fitted.summary().loc["age", "mean"] == pytest.approx(
        0.05 * 40 / 12**0.5, abs=0.15
    )


@pytest.mark.parametrize("model", [BayesianLogisticRegression(), LogisticRegression()])
def test_rare_class_and_level_are_aligned_across_components(model):
    X = pd.DataFrame({"group": ["a", "b"] * 150 + ["rare"]})
    y = np.array(["p"] * 150 + ["z"] * 149 + ["odd", "p"])
    pipeline = make_pipeline(OneHotEncoder(drop="first"), model)
    fitted = make_mixture(pipeline, EXACT, n_datasets=12, size_ratio=0.3).fit(X, y)
    assert fitted.classes_.tolist() == ["odd", "p", "z"]
    assert all(
        part.classes_.tolist() == ["odd", "p", "z"] for part in fitted.estimators_
    )
    assert np.allclose(fitted.predict_proba(X[:1]), [0, 0.5, 0.5], atol=0.08)
    assert fitted.predict_proba(X[-1:]).shape == (1, 3)


def test_intervals_become_text_labels():
    X, _ = make_survey_data(300)
    bands = pd.cut(X["age"], [0, 40, 80]).rename("band")
    fitted = make_mixture(None, EXACT, n_datasets=2).fit(X, bands)
    assert fitted.score(X, bands.astype(str)) > 0.97


def test_tables_with_different_levels_and_classes_are_aligned():
    common = pd.DataFrame({"group": [*"aab"] * 20, "y": [*"pq"] * 30})
    tables = [common, pd.concat([common, pd.DataFrame({"group": ["c"], "y": ["r"]})])]
    fitted = make_mixture().fit_synthetic(tables, target="y")
    assert fitted.classes_.tolist() == [*"pqr"]
    assert fitted.parameter_names_[-1] == "group=c[r]"
    assert fitted.component_draws_.shape[::2] == (2, 6)


def test_drawn_datasets_set_the_number_size_and_columns(survey_release):
    datasets = survey_release.sample_datasets(3, 8000, columns=["job", "owns"])
    fitted = make_mixture().fit_synthetic(datasets)
    assert (fitted.n_datasets_, fitted.size_ratio_) == (3, 2)
    assert fitted.feature_names_in_.tolist() == ["job"]


def test_containers_give_the_same_posterior():
    X, y = make_survey_data(500)
    polars = pl.from_pandas(X), pl.from_pandas(y)
    fits = [make_mixture(None, EXACT).fit(*data) for data in [(X, y), polars]]
    assert np.allclose(fits[0].component_draws_, fits[1].component_draws_)
    assert np.allclose(fits[0].predict_proba(polars[0]), fits[1].predict_proba(X))
    with pytest.warns(UserWarning, match="feature names"):
        by_position = fits[0].predict_proba(X.to_numpy())
    assert np.allclose(by_position, fits[0].predict_proba(X))


def test_sparse_encoding_is_made_dense_for_an_estimator_that_needs_it():
    X, y = pd.DataFrame({"group": [*"abcdefgh"] * 50}), np.arange(400) % 8 < 3
    model = make_pipeline(TableEncoder(), HistGradientBoostingClassifier(max_iter=20))
    assert make_mixture(model, EXACT, n_datasets=2).fit(X, y).score(X, y) == 1


def test_verbose_shows_both_progress_bars(capsys):
    table = make_binary_table(0)
    synthesizer = NoiseAwareSynthesizer(domain="observed", noise_seed=0)
    quiet = make_mixture(None, synthesizer).fit(table[["x1"]], table["y"])
    assert capsys.readouterr() == ("", "")
    quiet.set_params(verbose=1).fit(table[["x1"]], table["y"])
    output = capsys.readouterr().err
    assert "Solving the posterior" in output
    assert "Fitting data sets: 100%" in output
    assert "8/8" in output


@pytest.mark.filterwarnings("ignore:The chain has not converged")
def test_unconverged_chains_are_counted(binary_release):
    model = EmceeEstimator(
        lambda t, X, y: -((X[:, 0] - t[0]) ** 2), initial=1, max_steps=10
    )
    with pytest.warns(ConvergenceWarning, match="chains of 2 of the 2 data sets"):
        make_mixture(model, n_datasets=2).fit_synthetic(binary_release, ["x1"])


class VariableSizeEstimator(BaseEstimator):
    def fit(self, X, y=None):
        self.size_ = 1 + int(np.sum(np.asarray(X))) % 100
        return self

    def sample_posterior(self, n_samples):
        return np.zeros((n_samples, self.size_))


@pytest.mark.parametrize(
    ("estimator", "arguments", "message"),
    [
        (None, {"features": ["agee"]}, "Did you mean 'age'"),
        (None, {"features": ["owns"]}, "also in features"),
        (None, {"source": "file.release"}, "load_release"),
        (None, {"source": make_binary_table(0)}, "One table is not enough"),
        (None, {"source": [make_binary_table(0)]}, "at least 2"),
        (None, {"source": [make_binary_table(0)] * 2}, "target="),
        (
            None,
            {
                "source": [make_binary_table(0), make_binary_table(0)[["y"]]],
                "target": "y",
            },
            "table 1 names",
        ),
        (None, {"source": [make_binary_table(0)] * 2, "n_original": 0}, "n_original"),
        (BayesianLinearRegression(), {"features": ["age"]}, "regressor needs numbers"),
        (VariableSizeEstimator(), {"features": ["age"]}, "differs between data sets"),
    ],
)
def test_invalid_source_raises_specific_error(
    survey_release, estimator, arguments, message
):
    with pytest.raises(ValueError, match=message):
        make_mixture(estimator).fit_synthetic(**{"source": survey_release} | arguments)


@given(
    st.lists(
        st.tuples(st.sampled_from(["a", "b", "c", None]), st.none() | st.floats(-9, 9)),
        min_size=1,
    )
)
def test_encoded_columns_match_feature_names(rows):
    table = pd.DataFrame(rows, columns=["g", "x"]).astype({"x": float})
    encoder = TableEncoder(sparse_output=False).set_output(transform="pandas")
    encoded = encoder.fit_transform(table)
    expected = {f"g={level}": table["g"] == level for level in "abc"}
    expected |= {f"{name} missing": table[name].isna() for name in table}
    expected["x"] = table["x"].fillna(np.nan_to_num(table["x"].mean()))
    assert all(np.allclose(encoded[name], expected[name]) for name in encoded)
    assert encoded.shape[1] == table["g"].nunique(dropna=False) + table["x"].hasnans
