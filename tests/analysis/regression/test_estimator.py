"""A regression on a real table: its inputs, predictions and errors."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from sksynthbayes import Regression
from tests.analysis.tables import make_survey

TABLE = make_survey()


def cap_age(age):
    return age.clip(upper=50)


def get_means(formula, table=TABLE, **options):
    return Regression(formula, **options).fit(table).summary()["mean"]


def test_analysts_function_survives_clone_and_pickle():
    model = pickle.loads(pickle.dumps(clone(Regression("wage ~ cap_age(age)"))))
    model = pickle.loads(pickle.dumps(model.fit(TABLE)))
    assert_allclose(model.summary()["mean"], get_means("wage ~ minimum(age, 50)"))
    assert not hasattr(clone(model), "parameter_names_")


def test_function_of_other_rows_is_rejected():
    def demean(values):
        return values - values.mean()

    with pytest.raises(ValueError, match="depends on other rows"):
        Regression("wage ~ demean(age)").fit(TABLE)


def test_containers_dot_and_odd_names_give_the_same_fit():
    table = TABLE[["wage", "age", "region"]]
    expected = get_means("wage ~ age + region")
    renamed = table.rename(columns={"age": "age in years", "wage": "class"})
    assert get_means("wage ~ .", table).equals(expected)
    assert_allclose(get_means("wage ~ .", pl.from_pandas(table)), expected)
    assert_allclose(
        get_means("I(class) ~ I(`age in years`) + region", renamed), expected
    )
    assert_allclose(
        get_means("`0` ~ `1`", table.iloc[:, :2].to_numpy()), get_means("wage ~ age")
    )


def test_rows_with_missing_values_are_dropped_before_state_is_learned():
    table = TABLE.assign(
        age=TABLE["age"].mask(TABLE.index % 7 == 0),
        smoker=TABLE["smoker"].mask(TABLE["exposure"] > 1.7),
    )
    formula = "wage ~ center(exposure) + bs(age, df=4) + I(smoker == 'yes')"
    assert_allclose(get_means(formula, table), get_means(formula, table.dropna()))
    indicator = get_means("wage ~ isna(age)", table)
    assert_allclose(indicator.sum(), table["wage"][table["age"].isna()].mean())


def test_pooled_level_is_last_and_takes_new_levels():
    table = TABLE.replace({"region": {"west": "<other>"}})
    model = Regression("wage ~ region").fit(table)
    assert model.parameter_names_[1:].tolist() == [
        "region[T.south]",
        "region[T.<other>]",
    ]
    predictions = model.predict(pd.DataFrame({"region": ["<other>", "east"]}))
    assert_allclose(predictions, table["wage"][table["region"] == "<other>"].mean())


def test_functions_of_the_coefficients():
    model = Regression("smoker ~ age + region", "binomial").fit(TABLE)
    sds = model.summary()[["sd"]].to_numpy()
    errors = (
        np.log(model.credible_interval(function=np.exp)) - model.credible_interval()
    )
    assert np.abs(errors / sds).max() < 0.08  # Four Monte Carlo errors.
    contrast = model.summary(
        function=lambda b: b["region[T.south]"] - b["region[T.west]"]
    )
    recoded = Regression("smoker ~ age + C(region, Treatment('west'))", "binomial")
    assert_allclose(contrast.iloc[0], recoded.fit(TABLE).summary().iloc[-1], rtol=0.03)
    assert_allclose(model.to_arviz().posterior["age"].std(), sds[1], rtol=0.05)


@pytest.mark.parametrize(
    ("outcome", "family", "bounds"),
    [("wage", "gaussian", (0.88, 0.92)), ("visits", "poisson", (0.9, 0.97))],
)
def test_prediction_intervals_cover_new_outcomes(outcome, family, bounds):
    model = Regression(f"{outcome} ~ age + region", family).fit(TABLE)
    rows = make_survey(3000, seed=1)
    lower, upper = model.predict_interval(rows.drop(columns=outcome), 0.9).T
    assert bounds[0] < rows[outcome].between(lower, upper).mean() < bounds[1]


def test_class_intervals_contain_the_probabilities():
    model = Regression("health ~ age", "ordinal").fit(TABLE)
    rows = pd.DataFrame({"age": [18, 90]})
    intervals, probabilities = model.predict_interval(rows), model.predict_proba(rows)
    assert (
        (intervals[..., 0] < probabilities) & (probabilities < intervals[..., 1])
    ).all()
    assert model.predict(rows).tolist() == ["poor", "good"]


def test_average_predictions_and_unit_effects_match_predict():
    model = Regression("smoker ~ I(age >= 40) * region + wage", "binomial").fit(TABLE)

    def average(**columns):
        return model.predict_proba(TABLE.assign(**columns))[:, 1].mean()

    table = model.average_predictions({"age": [30, 50], "region": None})["mean"]
    assert_allclose(table, [average(age=age, region=name) for age, name in table.index])
    assert len(table) == 6
    effect = model.marginal_effects("age").loc["age[+1]", "mean"]
    assert_allclose(effect, average(age=TABLE["age"] + 1) - average())


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("wage ~ aeg", {}, "'aeg', which is not a column. Did you mean 'age'"),
        ("wage ~ age", {"where": "regoin == 'a'"}, "where names 'regoin'"),
        ("wage ~ age", {"where": "region == 'South'"}, "not a level of 'region'"),
        ("wage ~ age", {"where": "age > 200"}, "subgroup is empty"),
        ("wage ~ age", {"where": "age"}, "must be a condition"),
        ("wage ~ age", {"family": "logit"}, "family must be one of"),
        ("wage ~ C(region, Treatment('east'))", {}, "'east', which is not a level"),
        ("wage ~ C(region, levels=['west', 'south'])", {}, "omits the level 'north'"),
        ("wage ~ region", {"where": "region == 'west'"}, "has 1 level"),
        ("np.log(visits) ~ age", {}, "not finite.*visits=0.*log1p"),
        ("wage ~ center(log(visits))", {}, "not finite.*visits=0"),
        ("wage ~ age + I(2 * age)", {}, r"'I\(2 \* age\)'.*collinear"),
        ("smoker ~ age", {}, "must be one number for each row"),
        ("region ~ age", {"family": "binomial"}, "Name the event"),
        ("visits ~ age", {"family": "binomial"}, "not between 0 and 1"),
        ("I(-visits) ~ age", {"family": "poisson"}, "non-negative"),
        ("wage ~ age", {"family": "ordinal"}, "needs 2 to 500"),
        ("region ~ offset(age)", {"family": "multinomial"}, "no offset"),
        ("I(age > 40) ~ age", {"family": "binomial"}, "perfect separation"),
        (
            "smoker ~ age + I(smoker == 'yes' and age > 65)",
            {"family": "binomial"},
            "age > 65.*separation",
        ),
        ("visits ~ I(visits == 0)", {"family": "poisson"}, "perfect separation"),
        ("health ~ I(health == 'good')", {"family": "ordinal"}, "perfect separation"),
        ("region ~ I(region == 'west')", {"family": "multinomial"}, "separation"),
        ("age", {}, "one outcome"),
        ("wage + age ~ region", {}, "one outcome"),
        ("wage ~ age | region", {}, "not supported"),
        ("wage ~ age:offset(exposure)", {}, "offset cannot"),
        ("wage ~ (age + region + smoker)**40", {}, "more than 2,000 terms"),
        ("wage ~ poly(age, 1000000000)", {}, "0 to 50 columns"),
        ("wage ~ C(age):C(visits):C(round(wage))", {}, "limit is 2,000"),
    ],
)
def test_invalid_regressions_are_explained(formula, options, message):
    with pytest.raises(ValueError, match=message):
        Regression(formula, **options).fit(TABLE)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ({"age": [30]}, "lacks the column.*region"),
        ({"age": [np.nan], "region": "west"}, "'age' is missing"),
        ({"age": [30], "region": "east"}, "new level.*east"),
        ({"age": ["old"], "region": "west"}, "one number"),
    ],
)
def test_invalid_rows_to_predict_are_explained(rows, message):
    with pytest.raises(ValueError, match=message):
        Regression("wage ~ age + region").fit(TABLE).predict(pd.DataFrame(rows))


def test_default_effects_omit_times():
    table = TABLE.assign(day=pd.date_range("2020", periods=len(TABLE)))
    model = Regression("wage ~ age + C(year(day))").fit(table)
    assert model.marginal_effects().index.tolist() == ["age"]
    with pytest.raises(ValueError, match="holds times"):
        model.marginal_effects("day")


def test_alphabetical_ordinal_outcome_warns():
    table = TABLE.astype({"health": str})
    with pytest.warns(UserWarning, match="alphabetical"):
        Regression("health ~ age", "ordinal").fit(table)
    listed = "C(health, levels=['poor', 'fair', 'good']) ~ age"
    expected = get_means("health ~ age", family="ordinal")
    assert get_means(listed, table, family="ordinal").equals(expected)


def test_failed_fit_discards_the_previous_one():
    model = Regression("wage ~ age").fit(TABLE)
    with pytest.raises(ValueError, match="not a column"):
        model.fit(TABLE[["wage"]])
    with pytest.raises(NotFittedError):
        model.summary()
