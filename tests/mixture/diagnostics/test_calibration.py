"""check_calibration: calibrated analyses pass, and others are flagged."""

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from scipy import stats
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression

from sksynthbayes import (
    BayesianGaussian,
    BayesianLogisticRegression,
    GaussianSynthesizer,
    MixturePosteriorEstimator,
    UnmeasuredMarginalWarning,
    check_calibration,
)
from sksynthbayes.mixture.diagnostics import _calibration
from tests.provider_tools import fit_synthesizer

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(RNG.integers(2, size=(2000, 2)), columns=["a", "b"])
TABLE["y"] = (RNG.logistic(TABLE["a"] - TABLE["b"]) > 0).astype(int)
NORMAL_ROWS = RNG.normal(size=(100, 1))


@pytest.fixture(autouse=True)
def reduce_truth_row_count(monkeypatch):
    monkeypatch.setattr(_calibration, "_TRUTH_ROWS", 40_000)


@pytest.fixture(scope="module")
def release():
    """A release that measures a with y and with b, but not b with y."""
    return fit_synthesizer(
        TABLE, domain="observed", marginals=[("a", "y"), ("a", "b")]
    ).release_


def fit_mixture(estimator, source, *columns, m=10):
    mixture = MixturePosteriorEstimator(estimator, n_datasets=m, random_state=0)
    return mixture.fit_synthetic(source, *columns)


def test_calibrated_analysis_passes(release):
    mixture = fit_mixture(BayesianLogisticRegression(), release, ["a"], "y")
    check = check_calibration(mixture, n_repeats=15, random_state=0)
    assert check.passed
    assert repr(check).startswith("Passed")
    assert check.summary["width_ratio"].between(1, 2).all()


def test_analysis_that_needs_an_unmeasured_pair_is_flagged(release):
    with pytest.warns(UnmeasuredMarginalWarning):
        mixture = fit_mixture(BayesianLogisticRegression(), release, ["a", "b"], "y")
    check = check_calibration(mixture, n_repeats=3, random_state=0)
    assert not check.passed
    assert "did not measure [('b', 'y')]" in repr(check)
    assert check.summary.loc["b", "width_ratio"] > 5


@pytest.fixture(scope="module")
def exact_synthesizer():
    return GaussianSynthesizer(np.inf, known_variance=1.0).fit(NORMAL_ROWS)


def test_coverage_matches_closed_form_under_biased_prior(exact_synthesizer):
    # The prior has the weight of one data set, and is 4 real sds from the mean. So
    # the components' means shrink halfway to it, and their spread halves.
    prior = {"prior_mean": NORMAL_ROWS.mean() + 0.4, "prior_count": 1000}
    mixture = fit_mixture(
        BayesianGaussian(known_variance=1.0, **prior), exact_synthesizer, m=20
    )
    check = check_calibration(mixture, n_repeats=40, random_state=0)
    assert check.overconfident == ["mean"]
    assert "overconfident" in repr(check)

    # In real sds: the truth, from 50 times the rows, keeps 5/6 of its distance.
    bias, spread = 4 * (1 / 2 - 1 / 6), np.hypot(1 / 2, 1 / 3)
    half_width = stats.t.ppf(0.975, 19) * np.sqrt(1.1 / 4 * 1.05 + 1 / 20)
    expected = np.diff(stats.norm(bias, spread).cdf([-half_width, half_width]))[0]
    covered_count = round(40 * check.summary.loc["mean", "coverage"])
    assert stats.binomtest(covered_count, 40, expected).pvalue > 1e-3


def test_coverage_is_nominal_at_every_level_without_privacy(exact_synthesizer):
    mixture = fit_mixture(BayesianGaussian(known_variance=1.0), exact_synthesizer, m=5)
    check = check_calibration(mixture, n_repeats=100, level=0.75, random_state=0)
    assert 0.75 in check.levels
    for level, covered_count in zip(
        check.levels, check.covered.sum(axis=0)[:, 0], strict=True
    ):
        assert stats.binomtest(covered_count, 100, level).pvalue > 1e-4


@pytest.mark.parametrize("kind", ["gaussian", "joint"])
def test_results_are_independent_of_n_jobs(kind):
    if kind == "joint":
        mixture = fit_mixture(None, fit_synthesizer(TABLE, np.inf), ["a"], "y", m=3)
    else:
        private = GaussianSynthesizer(30.0, domain="observed").fit(NORMAL_ROWS)
        mixture = fit_mixture(BayesianGaussian(), private, m=3)
    with parallel_config("threading"):
        one, other = (
            check_calibration(mixture, n_repeats=2, n_jobs=n, random_state=0)
            for n in (1, 2)
        )
    np.testing.assert_array_equal(one.width_ratios, other.width_ratios)


def test_invalid_input_raises_specific_error(release):
    with pytest.raises(ValueError, match="must be a fitted"):
        check_calibration(release)
    with pytest.raises(NotFittedError):
        check_calibration(MixturePosteriorEstimator())
    with pytest.raises(TypeError, match="has no posterior"):
        check_calibration(fit_mixture(LogisticRegression(), release, ["a"], "y", m=2))
    with pytest.raises(ValueError, match="needs a release"):
        check_calibration(fit_mixture(BayesianGaussian(), [NORMAL_ROWS, NORMAL_ROWS]))
    with pytest.raises(ValueError, match="level"):
        check_calibration(fit_mixture(None, release, ["a"], "y", m=2), level=95)
