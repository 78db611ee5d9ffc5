"""A published level's spelling follows from its value and the public dtype alone."""

import datetime
import enum
import warnings
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from sksynthbayes import Categorical, GaussianSynthesizer, NoiseAwareSynthesizer
from tests.provider_tools import fit_synthesizer

REPEATS = 600


class Town(enum.Enum):
    OSLO = "Oslo"


class Grade(enum.IntEnum):
    FIRST = 1


def fit_column(values, declared=None, seed=0):
    return fit_synthesizer(
        pd.DataFrame({"x": values}), 5, seed=seed, domain=[declared or Categorical()]
    )


@pytest.mark.parametrize(
    "first, rest, expected",
    [
        (Town.OSLO, "Oslo", "Oslo"),
        (" Oslo\xa0", "Oslo", "Oslo"),
        ("Zu\u0308rich", "Zürich", "Zürich"),
        (Grade.FIRST, 1.0, 1),
        (-0.0, 0.0, 0),
        (Decimal("9.990"), Decimal("9.99"), 9.99),
        (pd.Interval(0.0, 18.0), pd.Interval(0, 18), pd.Interval(0, 18)),
        (
            datetime.datetime(2020, 1, 1),
            pd.Timestamp(2020, 1, 1),
            pd.Timestamp(2020, 1, 1),
        ),
        (datetime.timedelta(1), np.timedelta64(1, "D"), pd.Timedelta(days=1)),
    ],
    ids=repr,
)
def test_the_first_row_does_not_determine_the_form_of_a_level(first, rest, expected):
    for objects in [first, *[rest] * REPEATS], [rest, *[first] * REPEATS]:
        levels = fit_column(pd.Series(objects, dtype=object)).domain_["x"].levels
        assert repr(levels) == repr((expected,))


def test_a_missing_value_does_not_change_the_form_of_intervals():
    for first in 5, np.nan:
        bands = pd.cut([first, *[5, 30] * REPEATS], [0, 18, 65])
        assert [*map(str, fit_column(bands).domain_["x"].levels)] == [
            "(0, 18]",
            "(18, 65]",
        ]


def test_an_unused_category_or_one_item_of_a_list_changes_no_type():
    codes = [1, 2] * REPEATS
    for table in (
        pd.DataFrame({"x": pd.Categorical(codes, [1, 2, 2.5])}),
        [[code] for code in [2.5, *codes]],
    ):
        fitted = fit_synthesizer(table, 5, domain=[Categorical()])
        assert [repr(domain.levels) for domain in fitted.domain_.values()] == ["(1, 2)"]
        assert np.asarray(fitted.sample()).dtype == np.int64


@pytest.mark.parametrize("dtype", [object, "str", "string[python]", "category"])
def test_text_after_a_nul_character_is_another_level(dtype):
    names = pd.Series(["Ann\0Zebedee", *["Ann", "Bo"] * REPEATS], dtype=dtype)
    assert fit_column(names).domain_["x"].levels == ("Ann", "Bo")


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "equal_values, dtype",
    [
        ([-0.0, 0.0], "double[pyarrow]"),
        ([-0.0, 0.0], "float64"),
        ([Decimal("0.1"), 0.1], object),
    ],
)
def test_the_counts_of_equal_values_add(equal_values, dtype, seed):
    values = pd.Series([*equal_values, 7.5] * REPEATS, dtype=dtype)
    fitted = fit_column(values, seed=seed)
    assert repr(fitted.domain_["x"].levels) == repr((equal_values[1], 7.5))
    assert (fitted.sample(20_000)["x"] == 7.5).mean() == pytest.approx(1 / 3, abs=0.05)


def test_declared_levels_keep_their_spelling_and_match_any_other():
    table = pd.DataFrame({"x": ["oslo", "OSLO ", "Zu\u0308rich", "Zürich"] * REPEATS})
    rule = {"x": "bern"}
    fitted = fit_synthesizer(
        table, 5, domain=[["Oslo", " Zürich", "Bern"]], impossible=[rule]
    )
    shares = fitted.sample(20_000)["x"].value_counts(normalize=True).to_dict()
    assert shares == pytest.approx({"Oslo": 0.5, " Zürich": 0.5}, abs=0.05)


@pytest.mark.parametrize("synthesizer", [NoiseAwareSynthesizer, GaussianSynthesizer])
def test_levels_that_differ_in_case_warn_only_if_both_are_published(synthesizer):
    def fit_towns(towns, **parameters):
        table = pd.DataFrame({"x": np.linspace(0, 1, len(towns)), "town": towns})
        return synthesizer(5, noise_seed=0, random_state=0, **parameters).fit(table)

    towns = ["Oslo", "OSLO", "Oslo "] * REPEATS
    with pytest.warns(UserWarning, match="'town'.*letter case: 'OSLO', 'Oslo'"):
        assert fit_towns(towns).domain_["town"].levels == ("OSLO", "Oslo")
    with warnings.catch_warnings(action="error", category=UserWarning):
        fit_towns(towns, domain={"town": ["Oslo", "OSLO"]})
        rare = fit_towns(["OSLO", *["Oslo", "Bern"] * REPEATS])
    assert rare.domain_["town"].levels == ("Bern", "Oslo")
