import os
import stat
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats.contingency import association

from sksynthbayes import Description, NoiseAwareSynthesizer, Regression, compare_release
from sksynthbayes.evaluation._binning import build_bins
from tests.provider_tools import fit_synthesizer, make_people

MARKUP = "</style></td><script>alert('&amp;')</script><img src=x>"


class ReportParser(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.texts = set(), set(), []
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.texts.append(data)


@pytest.fixture(scope="module")
def table():
    people = make_people(2000)
    return people.assign(**{MARKUP: np.where(people["owner"], MARKUP, "plain")})


@pytest.fixture(scope="module")
def release(table):
    """Every pair is independent in it, though the last two columns are equal."""
    return fit_synthesizer(table, 5, domain="observed", marginals=[]).release_


@pytest.fixture(scope="module")
def comparison(release, table):
    analyses = {MARKUP: Regression("age ~ owner")}
    return compare_release(release, table, analyses, n_datasets=6, random_state=0)


def test_real_statistics_match_scipy_and_statsmodels(comparison, table):
    shares = table["sex"].value_counts(normalize=True)
    assert comparison.shares["sex",]["real"].tolist() == [*shares[["Female", "Male"]]]
    expected = association(pd.crosstab(table["sex"], table["owner"]))
    assert comparison.pairs.loc[("sex", "owner"), "real_association"] == pytest.approx(
        expected
    )
    interval = smf.ols("age ~ owner", table).fit(cov_type="HC0").conf_int()
    np.testing.assert_allclose(
        comparison.analyses[MARKUP][["real_lower", "real_upper"]], interval, rtol=1e-4
    )


def test_a_lost_relationship_is_the_most_distant_pair(comparison):
    assert comparison.pairs.index[0] == ("owner", MARKUP)
    worst = comparison.pairs.iloc[0]
    assert worst["real_association"] == pytest.approx(1)
    assert worst["distance"] > 0.3 > 0.04 > worst["sampling_distance"]
    assert comparison.margins["distance"].max() < 0.06
    assert "('age', 'owner')" in comparison.notes[0]


def test_report_is_confidential_self_contained_and_escaped(comparison, tmp_path):
    comparison.save(path := tmp_path / "report.html")
    comparison.save(path)
    report = ReportParser(path)
    assert not report.tags & {"script", "img", "link", "iframe", "a"}
    assert not report.attributes & {"src", "href"}
    assert report.texts.count(MARKUP) > 3
    assert {"CONFIDENTIAL. ", str(comparison.privacy)} <= {*report.texts}
    assert os.name == "nt" or stat.S_IMODE(path.stat().st_mode) == 0o600
    path.write_text("<!DOCTYPE html><p>Another page.")
    with pytest.raises(FileExistsError):
        comparison.save(path)


def test_unpublished_and_missing_values_have_their_own_bins(release, table):
    real = pd.DataFrame({"sex": ["Male", " male", "X", None], "age": [1, 1, 1, None]})
    shares = compare_release(release, real, columns=[*real], n_datasets=2).shares
    assert shares["sex",]["real"].to_dict() == {
        ("Female",): 0,
        ("Male",): 0.5,
        ("(missing)",): 0.25,
        ("(other levels)",): 0.25,
    }
    assert shares["age",]["real"].tolist() == [0.75, 0.25]


def test_another_table_is_rejected(release, table):
    with pytest.raises(ValueError, match="lacks the column 'age'"):
        compare_release(release, table.drop(columns="age"))
    with pytest.raises(ValueError, match="Column 'age' holds integer values"):
        compare_release(release, table.assign(age="old"), n_datasets=2)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.lists(st.integers(-3, 60) | st.just(0), min_size=1, max_size=80))
def test_each_number_lies_within_the_label_of_its_bin(release, numbers):
    bins = build_bins(release.schema.codecs[0], values := pd.Series(numbers))
    assert len(bins.labels) <= 21
    for number, index in zip(numbers, bins.assign(values), strict=True):
        ends = [*map(int, bins.labels[index].split(" to "))]
        assert ends[0] <= number <= ends[-1]


def test_a_survey_is_compared_with_its_weighted_rows(table):
    survey = table[["sex"]].assign(weight=np.where(table["sex"] == "Male", 3, 1))
    fitted = NoiseAwareSynthesizer(np.inf).fit(survey, sample_weight="weight")
    with pytest.raises(ValueError, match="fitted with sample_weight"):
        compare_release(fitted, survey)
    comparison = compare_release(
        fitted, survey, Description(["sex"]), sample_weight="weight", n_datasets=2
    )
    expected = np.average(survey["sex"] == "Male", weights=survey["weight"])
    (analysis,) = comparison.analyses.values()
    assert comparison.shares["sex",]["real"].iloc[1] == pytest.approx(expected)
    assert analysis.loc["share(sex=Male)", "real_mean"] == pytest.approx(expected)


def test_values_just_above_a_point_mass_are_outside_its_bin(release):
    bins = build_bins(release.schema.codecs[0], pd.Series([0] * 50 + [*range(20, 70)]))
    assert bins.assign(pd.Series([0, 1, 20])).tolist() == [0, 1, 1]
