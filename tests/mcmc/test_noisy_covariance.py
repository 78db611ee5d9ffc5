"""The Gibbs sampler of noisy moments, against importance sampling from its prior."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import softmax

from sksynthbayes.mcmc import noisy_covariance as denoising


def sample_prior_covariances(size, n_draws, rng):
    weights = denoising._MEAN**0.75 * (size * denoising._MEAN <= 0.5)
    indices = rng.choice(len(weights), (n_draws, 1), p=weights / weights.sum())
    shape, mean = denoising._SHAPE[indices], denoising._MEAN[indices]
    values = rng.gamma(shape, mean / shape, (n_draws, size))
    axes = np.linalg.qr(rng.normal(size=(n_draws, size, size)))[0]
    return axes * values[:, None] @ axes.mT


@pytest.mark.parametrize("size", [1, 2, 3])
def test_posterior_matches_importance_sampling(size):
    rng, sd, n_draws = np.random.default_rng(size), 0.04, 300_000
    first = np.array([0.35, -0.2, 0.1])[:size]
    # Not positive definite, as noisy moments often are.
    noisy = np.array([[0.12, 0.07, 0], [0.07, 0.01, -0.03], [0, -0.03, 0.05]])
    second = noisy[:size, :size] + np.outer(first, first)

    covariances = sample_prior_covariances(size, n_draws, rng)
    means = rng.normal(first, sd, (n_draws, size))
    residuals = second - covariances - means[:, :, None] * means[:, None]
    i, j = np.triu_indices(size)
    noise_sds = np.where(i == j, 2**0.5 * sd, sd)
    log_weights = stats.norm.logpdf(residuals[:, i, j], scale=noise_sds).sum(axis=1)
    weights = softmax(log_weights - size * (means**2).sum(axis=1) / 2)
    proposed = np.column_stack([means, covariances[:, i, j]])
    expected = weights @ proposed
    expected_sd = np.sqrt(weights @ (proposed - expected) ** 2)

    moments = np.block([[1, first], [first[:, None], second]])
    drawn, roots, diagnostics = denoising.denoise_moments(
        np.tile(moments, (6, 1, 1)), np.full(6, sd), 1.0, rng
    )
    actual = np.concatenate([drawn, (roots @ roots.mT)[..., i, j]], axis=-1)
    error = np.sqrt(1 / (6 * diagnostics.min_ess) + weights @ weights)
    assert diagnostics.converged
    assert (np.abs(actual.mean(axis=(0, 1)) - expected) < 4 * error * expected_sd).all()
    np.testing.assert_allclose(actual.std(axis=(0, 1)), expected_sd, rtol=4 * error)


def test_posterior_sd_equals_the_noise_sd_at_low_noise():
    rng, sd, radius = np.random.default_rng(0), 1e-5, 4.0
    moments = np.diag([1.0, 0.5, 1.0, 2.0])
    means, roots, _ = denoising.denoise_moments(
        moments[None], np.array([sd]), radius, rng
    )
    errors = ((roots @ roots.mT)[:, 0] - moments[1:, 1:]) / sd
    np.testing.assert_allclose(errors.var(axis=0), 1 + np.eye(3), rtol=0.2)
    np.testing.assert_allclose(means.std(axis=0), sd, rtol=0.1)


@pytest.mark.parametrize("mean", [-30.0, -1.0, 4.0])
def test_sample_positive_normal_matches_truncnorm(mean):
    rng = np.random.default_rng(0)
    draws = denoising.sample_positive_normal(np.full(5000, mean), 2.0, rng)
    distribution = stats.truncnorm(-mean / 2, np.inf, mean, 2)
    assert stats.kstest(draws, distribution.cdf).pvalue > 1e-3
