"""The budget that `fit` spends, and the data that a fitted mixture stores."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from sksynthbayes import (
    BayesianLinearRegression,
    BayesianLogisticRegression,
    EmceeEstimator,
    NoiseAwareSynthesizer,
    PrivacyBudget,
    TableEncoder,
)
from tests.mixture.tables import (
    BINARY_DOMAIN,
    make_binary_table,
    make_mixture,
    make_survey_data,
)

X, Y = make_survey_data(2000)
RECORDED_ROWS = []


def make_encoded_pipeline(final):
    return make_pipeline(TableEncoder(), final)


def make_column_pipeline(transformer, column="job"):
    columns = make_column_transformer((transformer, [column]))
    return make_pipeline(columns, BayesianLogisticRegression())


def record_rows(rows):
    RECORDED_ROWS.append(rows)
    return rows


def test_private_values_are_not_stored_or_passed_to_estimator():
    rng = np.random.default_rng(0)
    rows = X[["job"]].assign(pay=rng.normal(5e4, 1e4, len(X)))
    rows.loc[0] = "Zebediah", 987_654_321.0
    y = Y.mask(Y.index == 1, "Quasimodo").astype("category")
    recording_pipeline = make_pipeline(
        FunctionTransformer(record_rows),
        *make_encoded_pipeline(BayesianLogisticRegression()),
    )
    fitted = make_mixture(
        recording_pipeline, NoiseAwareSynthesizer(3.0), n_datasets=2
    ).fit(rows, y)
    assert fitted.classes_.tolist() == ["no", "yes"]
    recorded = pd.concat(RECORDED_ROWS)
    assert "Zebediah" not in set(recorded["job"])
    assert not recorded["pay"].isin(rows["pay"]).any()
    fitted.predict(rows)
    pickled = pickle.dumps(fitted)
    assert b"nurse" in pickled
    assert b"Zebediah" not in pickled
    assert b"Quasimodo" not in pickled
    assert not any(value.tobytes() in pickled for value in rows["pay"].to_numpy()[:200])


class TransposedDrawsEstimator(BayesianLogisticRegression):
    def sample_posterior(self, n_samples):
        return super().sample_posterior(n_samples).T


def compute_summed_log_likelihood(theta, X, y):
    return -np.sum((X[:, 0] - theta[0]) ** 2)


@pytest.mark.parametrize(
    ("settings", "data", "message"),
    [
        ({"n_datasets": 1}, (X, Y), "n_datasets"),
        ({"n_datasets": "many"}, (X, Y), "unless 'auto'"),
        ({"n_datasets": "auto", "estimator": LogisticRegression()}, (X, Y), "a number"),
        ({"size_ratio": 0}, (X, Y), "size_ratio"),
        ({"n_jobs": 0}, (X, Y), "n_jobs"),
        ({"random_state": -1}, (X, Y), "random_state"),
        ({"estimator": BayesianLogisticRegression}, (X, Y), "fit method"),
        ({"estimator": FrozenEstimator(LogisticRegression())}, (X, Y), "frozen"),
        ({}, (X,), "requires y"),
        ({}, (X, X["age"].rename("y") / 7), "BayesianLinearRegression"),
        ({}, (X, Y.mask(Y.index == 0)), "y contains NaN"),
        (
            {"estimator": make_encoded_pipeline(BayesianLinearRegression())},
            (X, Y),
            "needs numbers",
        ),
        ({"estimator": BayesianLogisticRegression()}, (X, Y), "'job' holds text"),
        ({"estimator": LogisticRegression()}, (X, Y), "'job' holds text"),
        (
            {"estimator": make_encoded_pipeline(LogisticRegression(alpha=-1))},
            (X, Y),
            "'alpha' parameter",
        ),
        (
            {"estimator": make_encoded_pipeline(BayesianLogisticRegression(-1))},
            (X, Y),
            "prior_scale",
        ),
        (
            {"estimator": make_encoded_pipeline(TransposedDrawsEstimator())},
            (X, Y),
            "must return the shape",
        ),
        (
            {
                "estimator": make_encoded_pipeline(
                    EmceeEstimator(compute_summed_log_likelihood, initial=1)
                )
            },
            (X, Y),
            "per row",
        ),
        (
            {"estimator": make_column_pipeline(OneHotEncoder(), "jobs")},
            (X, Y),
            "Did you mean 'job'",
        ),
        (
            {"estimator": make_column_pipeline(OneHotEncoder(drop=1))},
            (X, Y),
            "'drop' parameter",
        ),
        (
            {"estimator": make_column_pipeline(StandardScaler())},
            (X, Y),
            "could not convert",
        ),
        (
            {"estimator": make_pipeline(LogisticRegression(), LogisticRegression())},
            (X, Y),
            "should be transformers",
        ),
        (
            {"estimator": BayesianLogisticRegression()},
            (X[["age"]].mask(X["age"] > 50), Y),
            "'age' contains NaN",
        ),
    ],
)
def test_invalid_configuration_spends_no_budget(settings, data, message):
    budget = PrivacyBudget(1.0, 1e-6)
    invalid_mixture = make_mixture(
        synthesizer=NoiseAwareSynthesizer(budget=budget), **settings
    )
    with pytest.raises((ValueError, TypeError), match=message):
        invalid_mixture.fit(*data)
    assert budget.spent_epsilon == 0


def test_misspelt_level_is_rejected_with_declared_domain():
    budget = PrivacyBudget(1.0, 1e-6)
    synthesizer = NoiseAwareSynthesizer(
        domain={"job": X["job"].unique()}, budget=budget
    )
    with pytest.raises(ValueError, match="Nurse"):
        make_mixture(
            make_column_pipeline(OneHotEncoder(drop=["Nurse"])), synthesizer
        ).fit(X[["job"]], Y)
    assert budget.spent_epsilon == 0


def test_value_dependent_error_passes_dry_run_and_keeps_release():
    budget = PrivacyBudget(3.0, 1e-6)
    failed = make_mixture(
        make_column_pipeline(OneHotEncoder(drop=["Nurse"])),
        NoiseAwareSynthesizer(3.0, budget=budget),
    )
    with pytest.raises(ValueError, match="kept in synthesizer_"):
        failed.fit(X[["job"]], Y)
    with pytest.raises(NotFittedError):
        failed.summary()
    retried = make_mixture(
        make_column_pipeline(OneHotEncoder(drop=["nurse"]))
    ).fit_synthetic(failed.synthesizer_)
    assert len(retried.summary()) == 3
    assert budget.spent_epsilon == 3


@pytest.mark.parametrize("use", ["release", "frozen", "unfrozen"])
def test_grid_search_is_charged_only_for_refits(use):
    budget, table = PrivacyBudget(10.0, 1e-6), make_binary_table(0)
    data = table[["x1"]], table["y"]
    domain = {name: BINARY_DOMAIN[name] for name in ("x1", "y")}
    fitted = NoiseAwareSynthesizer(domain=domain, budget=budget).fit(*data)
    options = {
        "release": fitted.release_,
        "frozen": FrozenEstimator(fitted),
        "unfrozen": fitted,
    }
    grid = {"n_datasets": [2, 3], "size_ratio": [5]}
    search = GridSearchCV(
        make_mixture(None, options[use]), grid, cv=2, error_score="raise"
    )
    assert search.fit(*data).best_estimator_.size_ratio_ == 5
    assert budget.spent_epsilon == 1 + (2 * 2 + 1) * (use == "unfrozen")


def test_fit_with_release_ignores_row_values(survey_release):
    first, second = (
        make_mixture(None, survey_release).fit(*make_survey_data(n, n)) for n in (5, 50)
    )
    assert np.array_equal(first.component_draws_, second.component_draws_)
