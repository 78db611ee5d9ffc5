import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats

from sksynthbayes.models import BayesianPoissonRegression as Poisson


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("rate", [0.2, 5, 1e9])
def test_default_prior_matches_statsmodels_on_unscaled_data(rate, fit_intercept):
    rng = np.random.default_rng(0)
    z, group = rng.normal(size=2000), rng.random(2000) < 0.02
    y = rng.poisson(rate * np.exp(0.5 * z + 2 * group))
    X = np.column_stack([np.ones(2000), 5e4 + 1e4 * z, group])
    counts = rng.integers(1, 4, 2000)
    exact = sm.GLM(y, X, sm.families.Poisson(), freq_weights=counts).fit(maxiter=20)
    model = Poisson(fit_intercept=fit_intercept).fit(
        X[:, int(fit_intercept) :], y, counts
    )
    assert_allclose((model.posterior_mean_ - exact.params) / exact.bse, 0, atol=0.05)
    assert_allclose(model.summary()["sd"], exact.bse, rtol=0.01)


def test_emcee_matches_the_gamma_posterior_and_its_negative_binomial():
    model = Poisson(1e4, fit_intercept=False, method="emcee", random_state=0)
    model.fit([[1], [1]], [2, 4])
    ess = model.diagnostics_.min_ess
    below = stats.gamma(6, scale=1 / 2).cdf(np.exp(model.credible_interval(0.8)[0]))
    assert_allclose(below, [0.1, 0.9], atol=4 * np.sqrt(0.09 / ess))
    assert_allclose(model.predict([[1]]), 3, atol=4 * np.sqrt(1.5 / ess))
    expected = stats.nbinom(6, 2 / 3).interval(0.8)
    assert_allclose(model.predict_interval([[1]], 0.8)[0], expected)


def test_prediction_is_the_mean_rate_and_not_the_rate_at_the_mean():
    model = Poisson().fit([[0], [1]], [2, 3])
    a, b = model.sample_posterior(200_000, random_state=0).T
    rates = np.exp(a + b)
    error = 4 * rates.std() / np.sqrt(len(rates))
    assert_allclose(model.predict([[1]]), rates.mean(), atol=error)
    assert rates.mean() - np.exp(model.posterior_mean_.sum()) > 10 * error


def test_unobserved_level_has_the_prior_sd_and_a_bounded_prediction():
    model = Poisson().fit([[0]], [2], sample_weight=[1000])
    assert_allclose(model.summary()["sd"], [2000**-0.5, 2.5], rtol=1e-3)
    assert model.predict([[1]])[0] < 50


def test_level_without_events_has_a_small_rate():
    model = Poisson().fit([[0], [1]], [2, 0], sample_weight=[1000, 50])
    assert 0 < model.predict([[1]])[0] < 3 / 50
