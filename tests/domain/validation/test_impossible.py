import numpy as np
import pandas as pd
import pytest

from sksynthbayes import Categorical, Numeric, load_release
from tests.provider_tools import fit_synthesizer

N_ROWS = 3000


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    age = rng.integers(0, 80, N_ROWS)
    works = (age >= 16) & (rng.random(N_ROWS) < 0.7)
    return pd.DataFrame(
        {
            "age": age,
            "job": np.where(works, rng.choice(["clerk", "smith"], N_ROWS), None),
            "pay": np.where(works, rng.uniform(10, 50, N_ROWS), 0.0),
            "day": pd.to_datetime(18_000 + 20 * age, unit="D"),
        }
    )


CASES = {
    "integer range": (
        {"age": Numeric(high=15), "job": ["clerk", "smith"]},
        lambda t: (t["age"] <= 15) & t["job"].notna(),
    ),
    "float range and missing": (
        {"job": None, "pay": Numeric(low=0.5)},
        lambda t: t["job"].isna() & (t["pay"] >= 0.5),
    ),
    "one number": (
        {"job": "smith", "pay": 0},
        lambda t: (t["job"] == "smith") & (t["pay"] == 0),
    ),
    "dates": (
        {"day": Numeric(high="2020-01-01"), "job": "clerk"},
        lambda t: (t["day"] <= "2020-01-01") & (t["job"] == "clerk"),
    ),
    "one column": ({"pay": Numeric(1, 9)}, lambda t: t["pay"].between(1, 9)),
}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize(
    "parameters",
    [{}, {"marginals": [], "neighbors": "add-remove"}, {"epsilon": np.inf}],
    ids=str,
)
def test_no_sample_violates_a_rule(table, case, parameters, tmp_path):
    rule, find_violations = CASES[case]
    fitted = fit_synthesizer(
        table[[*rule]], impossible=[rule], **{"epsilon": 2} | parameters
    )
    fitted.save(tmp_path / "release")
    release = load_release(tmp_path / "release")
    for columns in None, [*rule]:
        for sample in release.sample_datasets(
            3, 20_000, columns=columns, random_state=0
        ):
            assert not find_violations(sample).any()


def test_combined_rules_exclude_only_impossible_rows(table):
    fitted = fit_synthesizer(table, 5, impossible=[rule for rule, _ in CASES.values()])
    sample = fitted.sample(30_000)
    assert not any(
        find_violations(sample).any() for _, find_violations in CASES.values()
    )
    assert sample["job"].isna().mean() == pytest.approx(0.44, abs=0.05)
    assert sample.loc[sample["job"].notna(), "age"].min() == 16


def test_a_whole_number_in_a_rule_is_not_sampled_from_the_range_around_it():
    pay = np.random.default_rng(0).integers(0, 200, N_ROWS)
    table, rule = (
        pd.DataFrame({"pay": pay, "saves": pay % 3 > 0}),
        {"pay": 0, "saves": True},
    )
    sample = fit_synthesizer(table, domain=[Numeric(0, 199)], impossible=[rule]).sample(
        50_000
    )
    assert sample.query("saves")["pay"].min() == 1


def test_a_rule_adds_no_value_outside_the_bounds(table):
    rule = {"age": [200, 2.5], "job": "clerk"}
    fitted = fit_synthesizer(table[[*rule]], domain=[Numeric(0, 79)], impossible=rule)
    assert fitted.domain_["age"].point_masses == ()


def test_pooled_rows_are_checked_against_the_rules(table):
    domain = {"job": Categorical(["clerk", None], other="rest")}
    with pytest.raises(ValueError, match="declared impossible"):
        fit_synthesizer(
            table, domain=domain, impossible=[{"job": "rest", "age": Numeric(20)}]
        )


def test_a_misspelt_level_is_reported(table):
    rule = {"job": "Clerk", "age": Numeric(high=15)}
    assert "names 'Clerk'" in str(
        fit_synthesizer(table[[*rule]], impossible=[rule]).privacy_
    )
