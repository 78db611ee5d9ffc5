"""Through the public interface, the draws are centred, consistent and convergent."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from scipy.stats import levene

from sksynthbayes import Numeric
from sksynthbayes.inference import scope
from tests.provider_tools import fit_synthesizer


def make_related_table(n_rows, rng):
    shared = rng.standard_normal(n_rows)
    x, y = (shared + rng.standard_normal((2, n_rows))) * [[3], [2]]
    return pd.DataFrame(
        {
            "x": x.round().astype(int),
            "y": y.round().astype(int),
            "flag": shared + rng.logistic(size=n_rows) > 0.5,
            "group": np.array([*"abc"])[
                np.digitize(x + rng.normal(0, 6, n_rows), [-3, 3])
            ],
        }
    )


def compute_statistics(rows):
    return [rows["x"].mean(), rows["x"].cov(rows["y"])]


@pytest.mark.slow
def test_mean_and_a_covariance_are_centred_over_repeated_noise():
    """Over 72 releases, a score has errors of 0.12 in its mean and 0.1 in its sd."""
    table = make_related_table(3000, np.random.default_rng(0))[["x", "y"]]
    domain = {"x": Numeric(-16, 16), "y": Numeric(-12, 12)}
    errors, sds = [], []
    for seed in range(72):
        datasets = fit_synthesizer(
            table, 0.5, seed=seed, domain=domain
        ).sample_datasets(16, 20_000)
        draws = np.array([compute_statistics(rows) for rows in datasets])
        errors.append(draws.mean(axis=0) - compute_statistics(table))
        sds.append(draws.std(axis=0, ddof=1))
    assert np.all(np.abs(np.mean(errors, axis=0)) < 0.5 * np.mean(sds, axis=0))
    assert np.std(np.divide(errors, sds), axis=0).max() < 1.3


def assert_same_distribution(first, second):
    """Compare means and variances, at a false alarm rate near 1 in 1,000."""
    size, variances = len(first), np.var([first, second], axis=1, ddof=1)
    gaps = np.mean(first, axis=0) - np.mean(second, axis=0)
    assert np.all(np.abs(gaps) < 4 * np.sqrt(variances.sum(axis=0) / size))
    # A covariance has heavy tails over the draws, under which an F test is invalid.
    assert np.all(levene(np.array(first), np.array(second), axis=0).pvalue > 2e-4)


def describe_datasets(synthesizer, seed, columns=None):
    datasets = synthesizer.sample_datasets(48, columns=columns, random_state=seed)
    return [
        [*compute_statistics(rows), compute_statistics(rows[rows["flag"]])[1]]
        for rows in datasets
    ]


@pytest.mark.parametrize("is_wide", [False, True])
def test_column_subset_matches_marginal_of_all_columns(is_wide, monkeypatch):
    if is_wide:  # A wide table models only the columns that are drawn.
        monkeypatch.setattr(scope, "_MAX_WHOLE_SUMS", 0)
    synthesizer = fit_synthesizer(make_related_table(5000, np.random.default_rng(0)))
    assert_same_distribution(
        describe_datasets(synthesizer, 0),
        describe_datasets(synthesizer, 1, ["flag", "y", "x"]),
    )


def test_distribution_is_invariant_to_column_order():
    """At this epsilon the two releases' different noise is negligible."""
    table = make_related_table(5000, np.random.default_rng(0))
    first, second = (
        fit_synthesizer(rows, 1000) for rows in (table, table.iloc[:, ::-1])
    )
    assert_same_distribution(describe_datasets(first, 0), describe_datasets(second, 1))


def test_error_falls_until_a_step_is_resolved_to_one_year():
    rng = np.random.default_rng(0)
    age = rng.integers(0, 90, 10_000)
    table = pd.DataFrame(
        {"age": age, "works": (age >= 15) & (rng.random(10_000) < 0.9)}
    )
    errors = []
    for epsilon in 0.05, 0.5, 20:
        synthesizer = fit_synthesizer(table, epsilon, domain={"age": Numeric(0, 89)})
        rows = synthesizer.sample(200_000, point_estimate=True)
        real, ours = (t.groupby("age")["works"].mean() for t in (table, rows))
        errors.append((real - ours).abs().mean())
    assert all(later < earlier / 1.5 for earlier, later in pairwise(errors))
    assert ours[14] < 0.05 < 0.8 < ours[15]
