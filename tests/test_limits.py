"""Requests beyond a limit are rejected before spending, with a valid remedy."""

import re

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.tree import DecisionTreeClassifier

from sksynthbayes import (
    BayesianLinearRegression,
    GaussianSynthesizer,
    NoiseAwareSynthesizer,
    PrivacyBudget,
    check_calibration,
    check_model,
)
from tests.mixture.tables import make_binary_release, make_binary_table, make_mixture

TABLE = make_binary_table(0)
X, Y = TABLE[["x1", "x2"]], TABLE["y"]


@pytest.fixture(scope="module")
def release():
    return make_binary_release(TABLE)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_datasets": 10**9}, "n_datasets.* at most 100,000"),
        ({"size_ratio": 1e18}, "size_ratio must be at most 1,000,000,000"),
        (
            {"size_ratio": 1e6, "estimator": DecisionTreeClassifier()},
            "size_ratio=.* more than 100,000,000 rows",
        ),
    ],
)
def test_oversized_mixture_is_rejected_before_spending(options, message, release):
    budget = PrivacyBudget(1.0)
    oversized = make_mixture(
        synthesizer=NoiseAwareSynthesizer(budget=budget), **options
    )
    with pytest.raises(ValueError, match=message):
        oversized.fit(X, Y)
    assert budget.spent_epsilon == 0
    with pytest.raises(ValueError, match=message):
        oversized.fit_synthetic(release)


def test_gaussian_release_has_the_row_limit_for_any_estimator():
    budget = PrivacyBudget(1.0)
    synthesizer = GaussianSynthesizer(budget=budget)
    with pytest.raises(ValueError, match="more than 100,000,000 rows"):
        make_mixture(BayesianLinearRegression(), synthesizer, size_ratio=1e6).fit(X, Y)
    assert budget.spent_epsilon == 0


def test_count_weighted_fit_accepts_maximum_size_ratio(release):
    low, high = (
        make_mixture(size_ratio=1e9).fit_synthetic(release).credible_interval()[1]
    )
    assert 0.3 < low < 1 < high < 1.7


def test_oversized_sample_is_rejected_with_the_remedy(release):
    fitted = make_mixture().fit_synthetic(release)
    for draw in (
        release.sample,
        lambda count: release.sample(count, point_estimate=True),
        lambda count: release.sample_datasets(2, count),
        fitted.sample_posterior,
        fitted.gaussian_approximation().sample_posterior,
        BayesianLinearRegression().fit(X, Y).sample_posterior,
    ):
        with pytest.raises(ValueError, match=r"at most 100,000,000 .* smaller samples"):
            draw(10**10)


def test_dataset_limit_applies_to_every_entry_point(release):
    fitted = make_mixture().fit_synthetic(release)
    for draw in (
        release.sample_datasets,
        lambda count: check_model(release, n_datasets=count),
        lambda count: check_calibration(fitted, n_repeats=count),
    ):
        with pytest.raises(ValueError, match="at most 100,000,"):
            draw(10**9)


@pytest.mark.parametrize(
    "options", [{}, {"epsilon": 0.3}, {"neighbors": "add-remove"}], ids=str
)
@pytest.mark.filterwarnings("ignore::sksynthbayes.NoiseDominatesWarning")
def test_stated_row_count_is_accepted(options):
    def make_table(row_count):
        rng = np.random.default_rng(0)
        table = pd.DataFrame(rng.normal(size=(row_count, 2)), columns=["u", "v"])
        return table.assign(w=rng.choice(["a", "b"], row_count), z="c")

    synthesizer = NoiseAwareSynthesizer(noise_seed=0, **options)
    with pytest.raises(ValueError, match="too few samples") as error:
        synthesizer.fit(make_table(200))
    row_count = int(re.search(r"needs about (\d+) rows", str(error.value))[1])
    with pytest.raises(ValueError, match="too few samples"):
        synthesizer.fit(make_table(int(0.95 * row_count)))
    assert synthesizer.fit(make_table(row_count)).sample(5).shape == (5, 4)


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.DataFrame, pa.table, np.asarray])
def test_point_estimate_tables_are_not_mixed(convert):
    synthesizer = NoiseAwareSynthesizer(noise_seed=0).fit(convert(TABLE == 1))
    target = [*synthesizer.domain_][-1]
    tables = [synthesizer.sample(), synthesizer.sample()]
    assert make_mixture().fit_synthetic(tables, target=target).n_datasets_ == 2
    tables.append(synthesizer.sample(point_estimate=True))
    with pytest.raises(ValueError, match="point_estimate=True"):
        make_mixture().fit_synthetic(tables, target=target)


def test_derived_dataframe_is_still_a_point_estimate(release):
    tables = [release.sample(point_estimate=True)[["x1", "y"]].copy() for _ in range(2)]
    with pytest.raises(ValueError, match="point_estimate=True"):
        make_mixture().fit_synthetic(tables, target="y")
