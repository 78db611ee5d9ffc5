"""Descriptions and estimands of a real table."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from sksynthbayes import Description, Estimand
from tests.analysis.tables import make_survey

TABLE = make_survey(600)
TABLE["exposure"] = TABLE["exposure"].mask(TABLE.index % 5 == 0)


def test_description_agrees_with_pandas():
    description = Description(["exposure", "region"], by="smoker", where="age < 60")
    summary = description.fit(TABLE).summary()
    expected = {}
    for level, rows in TABLE[TABLE["age"] < 60].groupby("smoker"):
        x = rows["exposure"].dropna()
        quartiles = np.quantile(x, [0.25, 0.5, 0.75], method="inverted_cdf")
        values = [x.mean(), x.std(), *quartiles, rows["exposure"].isna().mean()]
        names = ["mean", "sd", "q25", "median", "q75", "missing"]
        shares = rows["region"].value_counts(normalize=True)
        expected[f"smoker={level}"] = pd.concat(
            [
                pd.Series(values, [f"{name}(exposure)" for name in names]),
                shares.rename("share(region={})".format),
            ]
        )
        error = summary.loc[f"mean(exposure) | smoker={level}", "sd"]
        assert_allclose(error, x.sem(), rtol=0.1)
    expected["smoker=yes - smoker=no"] = expected["smoker=yes"] - expected["smoker=no"]
    flat = {f"{s} | {g}": v for g, own in expected.items() for s, v in own.items()}
    assert summary["mean"].to_dict() == pytest.approx(flat)


def test_default_columns_omit_times_and_groups():
    table = TABLE[["is_urban", "health", "member"]].assign(day=pd.Timestamp("2020"))
    names = Description(by="member").fit(table).parameter_names_
    assert [name for name in names if name.endswith("| member=0")] == [
        f"share({level}) | member=0"
        for level in (
            "is_urban=False",
            "is_urban=True",
            "health=poor",
            "health=fair",
            "health=good",
        )
    ]


def test_expressions_and_several_grouping_columns():
    summary = Description("log(wage)", by=["age >= 65", "smoker"]).fit(TABLE).summary()
    rows = TABLE.query("age >= 65 and smoker == 'no'")
    mean = summary.loc["mean(log(wage)) | age >= 65=True, smoker=no", "mean"]
    assert_allclose(mean, np.log(rows["wage"]).mean())


def test_estimand_has_bootstrap_errors():
    def average(table):
        return table["age"].mean()

    summary = Estimand(average, "age").fit(TABLE).summary()
    assert summary.loc["average", "mean"] == TABLE["age"].mean()
    assert_allclose(summary["sd"], TABLE["age"].sem(), rtol=0.12)


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda table: len(table), ["estimand"]),
        (lambda table: {"a": 1, ("b", 2): 2}, ["a", "b, 2"]),
        (pd.DataFrame.count, ["age"]),
    ],
)
def test_estimand_names_its_results(function, expected):
    assert (
        Estimand(function, ["age"]).fit(TABLE[:9]).parameter_names_.tolist() == expected
    )


@pytest.mark.parametrize(
    ("analysis", "message"),
    [
        (Description(["wgae"]), "Did you mean 'wage'"),
        (Description([]), "at least one column"),
        (Description(["age", "age"]), "must not repeat"),
        (Description("age", by="wage"), "limit is 100"),
        (Description("log(visits)"), "not finite"),
        (Description("day"), "holds times"),
        (Description("age", where="age < 0"), "subgroup is empty"),
        (Estimand("gini", ["wage"]), "must be callable"),
        (Estimand(len, ["wgae"]), "Did you mean 'wage'"),
        (Estimand(lambda table: table, ["wage"]), "must return a number"),
        (Estimand(lambda table: np.nan, ["wage"]), "no finite value"),
    ],
)
def test_invalid_analyses_are_explained(analysis, message):
    with pytest.raises(ValueError, match=message):
        analysis.fit(TABLE.assign(day=pd.Timestamp("2020")))
