"""The results of Räisä, Jälkö and Honkela (2025) on Gaussians, without privacy."""

import numpy as np
import pytest
from scipy import stats

from sksynthbayes import (
    BayesianGaussian,
    GaussianSynthesizer,
    MixturePosteriorEstimator,
    total_variation,
)

N_ROWS, VARIANCE, M = 100, 4.0, 500
X = np.random.default_rng(0).normal(1, VARIANCE**0.5, (N_ROWS, 1))
REAL_POSTERIOR = stats.norm(X.mean(), (VARIANCE / N_ROWS) ** 0.5)
KNOWN = {"known_variance": VARIANCE}
VARIANCE_ERROR = (2 / M) ** 0.5  # Of a variance between M data sets, relative to it.


def fit_mixture(provider, analyst, c, m=M):
    synthesizer = GaussianSynthesizer(np.inf, **provider)
    mixture = MixturePosteriorEstimator(
        BayesianGaussian(**analyst), synthesizer, n_datasets=m, size_ratio=c
    )
    return mixture.set_params(random_state=0).fit(X)


@pytest.fixture(scope="module", params=[1, 4, 20])
def congenial_mixture(request):
    return fit_mixture(KNOWN, KNOWN, request.param)


def test_variance_is_too_large_by_1_plus_2_over_c(congenial_mixture):
    c = congenial_mixture.size_ratio
    ratio = congenial_mixture.component_draws_.var() / REAL_POSTERIOR.var()
    assert ratio == pytest.approx(1 + 2 / c, abs=3.5 * (1 + 1 / c) * VARIANCE_ERROR)


def test_equation_16_recovers_the_real_posterior(congenial_mixture):
    corrected = congenial_mixture.gaussian_approximation("equation16")
    ratio = corrected.sd[0] ** 2 / REAL_POSTERIOR.var()
    assert ratio == pytest.approx(1, abs=3.5 * VARIANCE_ERROR)
    assert abs(corrected.mean[0] - X.mean()) < 3.5 * corrected.mc_error[0]


@pytest.mark.parametrize("provider", [KNOWN, {}], ids=["known", "unknown"])
def test_wrong_known_variance_gives_the_providers_posterior(provider):
    wrong = {"known_variance": 1.0}
    mixture = fit_mixture(provider, wrong, 20)
    student = stats.t(N_ROWS - 1, X.mean(), stats.sem(X[:, 0]))
    target = REAL_POSTERIOR if provider else student
    means = [component.posterior_mean_[0] for component in mixture.estimators_]
    assert stats.kstest(means, target.cdf).pvalue > 1e-3
    # The analyst's own posterior is half as wide, which is a distance of 0.32.
    assert total_variation(mixture, BayesianGaussian(**wrong).fit(X)) > 0.25


@pytest.mark.parametrize("d", [0.0, 1.0, 2.0])
def test_known_mean_error_d_shifts_variance_by_d_squared(d):
    summary = fit_mixture(
        {"known_mean": 1.0}, {"known_mean": 1.0 + d}, 20, m=200
    ).summary()
    providers = ((X - 1) ** 2).sum() / (N_ROWS - 2)
    shift = summary.loc["variance", "mean"] - providers
    assert shift == pytest.approx(d**2, abs=3.5 * summary.loc["variance", "mc_error"])
