"""New rows give the result of their canonical form, or an error naming the column."""

import datetime
import io
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils import estimator_checks

from sksynthbayes import (
    BayesianLogisticRegression,
    Categorical,
    NoiseAwareSynthesizer,
    PrivacyBudget,
    TableEncoder,
    load_release,
)
from tests.mixture.tables import make_mixture

EXACT = NoiseAwareSynthesizer(np.inf)
ROW_COUNT = 600


def make_table():
    rng = np.random.default_rng(0)
    days = pd.Series(pd.to_datetime(rng.integers(18_000, 19_000, ROW_COUNT), unit="D"))
    return pd.DataFrame(
        {
            "town": rng.choice(["Oslo", "Zürich"], ROW_COUNT, p=[0.7, 0.3]),
            "code": pd.Categorical(rng.choice([1, 2, 3], ROW_COUNT)),
            "flag": rng.random(ROW_COUNT) < 0.5,
            "children": rng.choice(["0", "1", "2", "3+"], ROW_COUNT),
            "age": rng.integers(20, 60, ROW_COUNT),
            "day": days,
            "month": days.sample(
                frac=1, random_state=0, ignore_index=True
            ).dt.to_period("M"),
            "wait": pd.to_timedelta(rng.integers(1, 99, ROW_COUNT), unit="h"),
            "start": [datetime.time(hour) for hour in rng.integers(6, 12, ROW_COUNT)],
        }
    )


X = make_table()
Y = np.random.default_rng(1).random(ROW_COUNT) < np.where(X["town"] == "Oslo", 0.2, 0.7)


@pytest.fixture(scope="module")
def fitted():
    return make_mixture(None, EXACT, n_datasets=2).fit(X, Y)


@pytest.fixture(scope="module", params=["mixture", "encoder"])
def predict(request, fitted):
    is_mixture = request.param == "mixture"
    return fitted.predict_proba if is_mixture else TableEncoder().fit(X).transform


@pytest.mark.parametrize(
    "name, values",
    [
        ("town", X["town"].str.lower()),
        ("town", X["town"] + " "),
        ("town", X["town"].str.normalize("NFD").astype("category")),
        ("code", X["code"].astype(float)),
        ("flag", X["flag"].astype(int)),
        ("age", X["age"].astype(str)),
        ("day", X["day"].dt.date),
        *((name, X[name].astype(str)) for name in ("day", "month", "wait", "start")),
    ],
)
def test_equivalent_representation_gives_same_result(predict, name, values):
    np.testing.assert_allclose(predict(X.assign(**{name: values})), predict(X))


@pytest.mark.parametrize(
    "name, values, message",
    [
        ("code", X["code"].astype(str), "has text values.*were number"),
        (
            "flag",
            X["flag"].map({True: "yes", False: "no"}),
            "has text values.*were bool",
        ),
        ("children", 1, "has number values.*were text"),
        ("age", X["day"], "must hold numbers"),
        ("day", X["day"].astype("int64"), "must hold dates.*integer"),
        ("day", X["day"].dt.strftime("%d/%m/%Y"), "must hold dates"),
        ("day", "01/02/2020", "must hold dates"),
        ("day", "Feb-20", "must hold dates"),
        ("day", X["day"].astype(object).mask(X.index == 3, "?"), "must hold dates"),
        ("day", X["day"].dt.tz_localize("UTC"), "must hold dates.*time zone"),
        ("month", X["day"].dt.to_period("D"), "must hold periods"),
        ("month", "Feb-20", "must hold periods"),
        ("wait", 5, "must hold durations"),
        ("wait", "5", "must hold durations"),
        ("start", "noon", "must hold times of day"),
    ],
)
def test_ambiguous_representation_error_names_column(predict, name, values, message):
    with pytest.raises(ValueError, match=f"Column '{name}' {message}"):
        predict(X.assign(**{name: values}))


def test_declared_numeric_codes_reject_text():
    synthesizer = NoiseAwareSynthesizer(np.inf, domain={"age": Categorical()})
    model = make_mixture(None, synthesizer, n_datasets=2).fit(X[["age"]], Y)
    with pytest.raises(ValueError, match=r"'age' has text values.*were number"):
        model.predict(X[["age"]].astype(str))


@pytest.mark.parametrize("name", ["town", "age", "day"])
def test_missing_values_in_complete_column_warn_or_raise(fitted, name):
    with pytest.raises(ValueError, match=f"'{name}' is empty"):
        fitted.predict(X.assign(**{name: np.nan}))
    with pytest.warns(UserWarning, match=f"'{name}' have missing values") as caught:
        result = fitted.predict_proba(X.assign(**{name: X[name].mask(X.index == 0)}))
    assert [warning.filename for warning in caught] == [__file__]
    np.testing.assert_allclose(result[1:], fitted.predict_proba(X)[1:])


def test_column_that_had_missing_values_may_be_empty():
    rows = X[["age"]].mask(pd.DataFrame({"age": Y}))
    model = make_mixture(None, EXACT, n_datasets=2).fit(rows, Y)
    assert model.predict(rows.assign(age=None)).all()


def test_value_between_levels_that_differ_in_case_is_rejected():
    rows = X[["town"]].replace("Zürich", "OSLO")
    synthesizer = NoiseAwareSynthesizer(np.inf, domain=[["Oslo", "OSLO"]])
    model = make_mixture(None, synthesizer, n_datasets=2).fit(rows, Y)
    assert model.predict(pd.DataFrame({"town": ["Oslo ", "OSLO "]})).tolist() == [
        False,
        True,
    ]
    with pytest.raises(ValueError, match=r"'town'.*letter case"):
        model.predict(pd.DataFrame({"town": ["oslo"]}))


@pytest.mark.parametrize(
    "encoder, levels",
    [
        (TableEncoder(), ("Oslo ", "Zu\u0308rich")),
        (OneHotEncoder(), ("Oslo ", "Zu\u0308rich")),
        (OneHotEncoder(), ("Oslo", "Oslo ")),
    ],
)
def test_noncanonical_release_levels_are_matched(encoder, levels, tmp_path):
    release = NoiseAwareSynthesizer(np.inf).fit(X[["town"]], Y).release_
    release.schema.codecs[0] = replace(release.schema.codecs[0], levels=levels)
    release.save(tmp_path / "release")
    loaded = load_release(tmp_path / "release")
    assert loaded.domain_["town"].levels == levels
    model = make_mixture(
        make_pipeline(encoder, BayesianLogisticRegression())
    ).fit_synthetic(loaded)
    assert model.predict(pd.DataFrame({"town": levels})).tolist() == [False, True]


def test_decimal_levels_of_a_version_1_release_match_floats():
    release = load_release(
        Path(__file__).parents[2] / "synthesis/fixtures/tree-v1.release"
    )
    model = make_mixture(n_datasets=2).fit_synthetic(release, ["price"], "flag")
    prices = pd.DataFrame({"price": release.domain_["price"].levels})
    expected = model.predict_proba(prices)
    assert expected[0, 1] != pytest.approx(expected[1, 1], abs=1e-6)
    np.testing.assert_allclose(model.predict_proba(prices.astype(float)), expected)


CSV_ROWS = X[["town", "flag", "age", "day"]]
CSV_VARIANTS = {
    "spaces": (CSV_ROWS.assign(town=" " + X["town"]).to_csv(index=False), None),
    "upper case": (
        CSV_ROWS.assign(town=X["town"].str.upper()).to_csv(index=False),
        None,
    ),
    "times": (CSV_ROWS.to_csv(index=False, date_format="%Y-%m-%dT%H:%M"), None),
    "day first": (
        CSV_ROWS.to_csv(index=False, date_format="%d.%m.%Y"),
        "'day' must hold",
    ),
    "semicolons": (CSV_ROWS.to_csv(index=False, sep=";"), "sep="),
}


@pytest.mark.parametrize("variant", CSV_VARIANTS)
def test_csv_variants_are_parsed_or_rejected(variant):
    release = NoiseAwareSynthesizer(np.inf).fit(CSV_ROWS, Y)
    model = make_mixture(n_datasets=2).fit_synthetic(release)
    text, message = CSV_VARIANTS[variant]
    rows = pd.read_csv(io.StringIO(text))
    if message is None:
        np.testing.assert_allclose(
            model.predict_proba(rows), model.predict_proba(CSV_ROWS)
        )
    else:
        with pytest.raises(ValueError, match=message):
            model.predict(rows)


@pytest.mark.parametrize("seed", range(3))
def test_count_target_warns_unless_categorical(seed):
    rng = np.random.default_rng(seed)
    rows, visits = rng.random((4000, 1)) < 0.5, pd.Series(rng.geometric(0.3, 4000) - 1)
    model = make_mixture(None, NoiseAwareSynthesizer(noise_seed=seed), n_datasets=2)
    with pytest.warns(UserWarning, match="BayesianPoissonRegression"):
        model.fit(rows, visits)
    with warnings.catch_warnings(action="error", category=UserWarning):
        model.fit(rows, visits.clip(0, 5).astype("category"))
        model.fit(rows, rng.integers(5, size=4000))


def test_encoder_gives_a_dense_frame_for_many_levels():
    rows = pd.DataFrame({"group": [*"abcdefghij"] * 60})
    assert TableEncoder().set_output(transform="pandas").fit_transform(rows).shape == (
        600,
        9,
    )
    model = make_pipeline(TableEncoder(), BayesianLogisticRegression())
    with config_context(transform_output="pandas"):
        fitted = make_mixture(model, EXACT, n_datasets=2).fit(
            rows, rows["group"].to_numpy() < "d"
        )
        assert fitted.predict(rows[:4]).tolist() == [True, True, True, False]


def test_column_names_of_mixed_types_spend_no_budget():
    budget = PrivacyBudget(1.0)
    rows = pd.DataFrame({"x": X["flag"], 1: X["flag"]})
    with pytest.raises(TypeError, match="string names"):
        make_mixture(None, NoiseAwareSynthesizer(budget=budget)).fit(rows, Y)
    assert budget.spent_epsilon == 0


@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
    ],
)
def test_encoder_checks_input_features(check):
    check("TableEncoder", TableEncoder())
