import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import softmax

from sksynthbayes.models import (
    BayesianGaussian,
    GaussianBelief,
    gaussian_statistics,
    update_gaussian,
)

RNG = np.random.default_rng(0)
ROWS = RNG.normal(size=(25, 3)) @ [[2, 1, 0], [0, 1, -30], [0, 0, 20]] + 1
COLUMN = ROWS[:, :1]


def test_default_intervals_equal_t_and_chi2_intervals():
    summary = BayesianGaussian().fit(pd.DataFrame(ROWS, columns=list("abc"))).summary()
    for name, column in zip("abc", ROWS.T, strict=True):
        limits = summary.loc[[f"mean[{name}]", f"variance[{name}]"], ["lower", "upper"]]
        mean_interval = stats.ttest_1samp(column, 0).confidence_interval()
        variance_interval = 25 * column.var() / stats.chi2(24).isf([0.025, 0.975])
        assert_allclose(limits, [mean_interval, variance_interval])
    assert summary.index[4] == "covariance[a, b]"


@pytest.mark.parametrize("known", [{}, {"known_mean": 0.5}, {"known_variance": 4.0}])
def test_the_three_conjugate_models_match_a_grid(known):
    axes = [
        known.get("known_mean", np.linspace(-5, 7, 301)),
        known.get("known_variance", np.geomspace(0.3, 100, 301)),
    ]
    mean, variance = (axis.ravel() for axis in np.meshgrid(*axes))
    log_grid = stats.norm.logpdf(COLUMN, mean, np.sqrt(variance)).sum(axis=0)
    unknown = {}
    if "known_mean" not in known:
        log_grid += stats.norm.logpdf(mean, 3, np.sqrt(variance / 2))
        unknown["mean"] = mean
    if "known_variance" not in known:
        log_grid += stats.invgamma.logpdf(variance, 2, scale=3) + np.log(variance)
        unknown["variance"] = variance
    grid, points = softmax(log_grid), np.array(list(unknown.values()))
    model = BayesianGaussian(
        **known, prior_mean=3, prior_count=2, prior_variance=1.5, prior_dof=4
    ).fit(COLUMN)
    assert list(model.parameter_names_) == list(unknown)
    assert_allclose(model.posterior_mean_, points @ grid, rtol=1e-6)
    covariance = np.cov(points, aweights=grid, ddof=0)
    assert_allclose(model.posterior_covariance_, covariance, atol=1e-6)


def test_multivariate_posterior_matches_scipys_inverse_wishart():
    n, rng = 60_000, np.random.default_rng(1)
    matrices = stats.invwishart(24 + 2, 24 * np.cov(ROWS.T)).rvs(n, random_state=rng)
    noise = np.linalg.cholesky(matrices / 25) @ rng.normal(size=(n, 3, 1))
    exact = np.hstack(
        [ROWS.mean(axis=0) + noise[..., 0], matrices[:, *np.triu_indices(3)]]
    )
    model = BayesianGaussian().fit(ROWS)
    for draws in (exact, model.sample_posterior(n, random_state=2)):
        below = (draws[..., None] < model.credible_interval(0.9)).mean(axis=0)
        assert_allclose(below - [0.05, 0.95], 0, atol=4.5 * np.sqrt(0.05 * 0.95 / n))
        centered = draws - model.posterior_mean_
        products = centered[:, :, None] * centered[:, None]
        errors = products.mean(axis=0) - model.posterior_covariance_
        assert (np.abs(errors) < 4.5 * products.std(axis=0) / np.sqrt(n)).all()


def test_known_covariance_gives_the_normal_posterior():
    covariance = np.cov(ROWS.T)
    model = BayesianGaussian(known_variance=covariance).fit(ROWS)
    assert_allclose(model.posterior_covariance_, covariance / 25)
    expected = stats.norm(ROWS.mean(axis=0), stats.sem(ROWS)).interval(0.95)
    assert_allclose(model.credible_interval().T, expected)


@given(
    st.integers(2, 23),
    st.sampled_from([0.0, 0.5, np.inf]),
    st.sampled_from([0.0, 3.0, np.inf]),
)
def test_updating_in_two_parts_equals_updating_once(split, count, dof):
    def update_with_rows(belief, rows):
        return update_gaussian(belief, *gaussian_statistics(rows, np.ones(len(rows))))

    prior = GaussianBelief(np.arange(3.0), count, np.eye(3), dof)
    once = update_with_rows(prior, ROWS)
    twice = update_with_rows(update_with_rows(prior, ROWS[:split]), ROWS[split:])
    for name, value in vars(once).items():
        assert_allclose(getattr(twice, name), value)


def test_variance_interval_is_invariant_to_large_offsets():
    intervals = [
        BayesianGaussian().fit(COLUMN + x).credible_interval() for x in (0, 1e10)
    ]
    assert_allclose(intervals[0][1], intervals[1][1], rtol=1e-5)
