"""The regression algorithms on given sums, against grids and closed forms."""

import numpy as np
import pytest
from scipy import stats

from sksynthbayes.direct.regression._chains import (
    BernsteinSheldonChains,
    NormalXChains,
)
from sksynthbayes.direct.regression._fixed import fit_adassp, fit_fast, fit_fixed_s
from sksynthbayes.direct.regression._gaussian_mixture import GaussianMixture
from sksynthbayes.direct.regression._model import (
    NoisySums,
    RegressionPrior,
    decompose_symmetric,
)
from sksynthbayes.direct.regression._noise_aware import _compute_equation_noise

PRIOR = RegressionPrior(coefficient_variance=4, shape=3, scale=2)


def make_sums(gram, sd, n_rows, extra=0.0, extra_sd=0.0):
    gram, ones = np.array(gram, dtype=float), np.ones(len(gram))
    return NoisySums(
        gram, np.full_like(gram, sd), extra * ones, extra_sd * ones, n_rows * ones
    )


GRID_CASE = make_sums([[[45, 30], [30, 0]]], 5.0, 50)


def compute_moments(posterior):
    second = posterior.weights @ posterior.means.ravel() ** 2
    second += posterior.weights @ posterior.roots.ravel() ** 2
    return posterior.mean[0], second - posterior.mean[0] ** 2


def assert_zero_mean(values):
    """Check that independent rows have mean zero."""
    assert (abs(np.mean(values, axis=0)) < 4 * stats.sem(values)).all()


def test_fast_matches_reference_moments():
    posterior = fit_fast(GRID_CASE, PRIOR, variance=1.0)
    assert compute_moments(posterior) == pytest.approx((0.660955, 0.0342717), rel=2e-6)


def test_fast_without_noise_is_the_conjugate_posterior():
    rows = np.random.default_rng(0).normal(size=(12, 3))
    halves = [half.T @ half for half in np.split(rows, 2)]
    posterior = fit_fast(make_sums(halves, 0.0, 6), PRIOR, variance=2.0)
    x, y = rows[:, :2], rows[:, 2]
    covariance = np.linalg.inv(np.eye(2) / 4 + x.T @ x / 2)
    np.testing.assert_allclose(posterior.mean, covariance @ x.T @ y / 2)
    np.testing.assert_allclose(posterior.roots[0] @ posterior.roots[0].T, covariance)


def test_fixed_s_matches_reference_moments():
    mean, variance = compute_moments(fit_fixed_s(GRID_CASE, PRIOR))
    assert (mean, variance**0.5) == pytest.approx((0.6468, 0.1820), abs=1e-4)


def test_normal_x_matches_reference_moments():
    chains = NormalXChains(GRID_CASE, PRIOR, 500, np.random.default_rng(0))
    draws = []
    for iteration in range(400):
        chains.advance_chains((iteration + 1) ** -0.6 if iteration < 100 else 0.0)
        draws.append(chains.theta[:, 0] - 0.6899)
    draws = np.array(draws[150:])
    assert_zero_mean(np.c_[draws.mean(axis=0), (draws**2).mean(axis=0) - 0.2076**2])


def test_normal_x_leaves_the_joint_distribution_invariant():
    rng, n_rows, changes = np.random.default_rng(0), np.array([6.0, 9.0]), []

    def summarize_state(chains):
        logs = np.log(chains.values).sum(axis=-1)
        return np.c_[chains.theta, chains.theta**2, np.log(chains.variance), logs]

    for _ in range(150):
        covariance = stats.invwishart.rvs(3, np.eye(2), random_state=rng)
        theta, variance = rng.normal(0, 2, 2), 2 / rng.gamma(3)
        grams = []
        for count in n_rows.astype(int):
            x = rng.multivariate_normal([0, 0], covariance, count)
            rows = np.c_[x, x @ theta + rng.normal(0, variance**0.5, count)]
            grams.append(rows.T @ rows)
        noise = np.triu(rng.normal(0, 5, (2, 3, 3)))
        sums = make_sums(grams + noise + np.triu(noise, 1).mT, 5.0, n_rows)
        chains = NormalXChains(sums, PRIOR, 8, rng)
        truth = np.tile(np.array(grams)[:, :2, :2], (8, 1, 1, 1))
        chains.values, chains.vectors = decompose_symmetric(truth)
        chains.theta, chains.variance = np.tile(theta, (8, 1)), np.full(8, variance)
        before = summarize_state(chains)
        for _ in range(8):
            chains.advance_chains(0.0)
        changes.append((summarize_state(chains) - before).mean(axis=0))
    assert_zero_mean(changes)


def test_bernstein_sheldon_without_noise_is_normal_inverse_gamma():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(40, 2))
    rows = np.c_[x, x @ [1, -2] + rng.normal(size=40)]
    halves = [half.T @ half for half in np.split(rows, 2)]
    chains = BernsteinSheldonChains(make_sums(halves, 0.0, 20), PRIOR, 4000, rng)
    chains.advance_chains(0.0)

    precision, xy = x.T @ x + 1.25 * np.eye(2), x.T @ rows[:, 2]
    mean = np.linalg.solve(precision, xy)
    variance = (2 + (rows[:, 2] @ rows[:, 2] - mean @ xy) / 2) / (3 + 20 - 1)
    spread = variance * np.diag(np.linalg.inv(precision))
    errors = chains.theta - mean
    assert_zero_mean(np.c_[errors, errors**2 - spread, chains.variance - variance])


def test_bernstein_sheldon_imputes_sums_by_their_normal_conditional():
    sums = make_sums([[[45, 30], [30, 70]]], 9.0, 50)
    chains = BernsteinSheldonChains(sums, PRIOR, 2, np.random.default_rng(0))
    covariance = np.array([[1.0, 0.5], [0.5, 1.25]])
    draws = chains._draw_gram(np.tile(covariance, (8000, 1, 1)))[
        :, [0, 0, 1], [0, 1, 1]
    ]
    prior = 50 * np.array([[2, 1, 0.5], [1, 1.5, 1.25], [0.5, 1.25, 3.125]])
    gain, expected = prior @ np.linalg.inv(prior + 81 * np.eye(3)), np.r_[50, 25, 62.5]
    errors = draws - expected - gain @ ([45, 30, 70] - expected)
    assert_zero_mean(np.c_[errors, errors**2 - 81 * np.diag(gain)])


def test_adassp_ridge_equals_the_eigenvalue_deficit():
    sums = make_sums([[[45, 30], [30, 0]]], 5.0, 50, extra=12.0, extra_sd=2.0)
    ridge = 5 * np.log(40) ** 0.5 - (12 - 2 * np.log(600) ** 0.5)
    assert fit_adassp(sums, np.array([0.01])) == pytest.approx([30 / (45 + ridge)])


def test_equation_noise_matches_simulation():
    rng, theta = np.random.default_rng(0), np.array([0.5, -2.0])
    sds = np.array([[2.0, 1.4, 3], [1.4, 2, 3], [3, 3, 9]])
    noise = np.triu(rng.normal(0, sds, (20_000, 3, 3)))
    errors = ((noise + np.triu(noise, 1).mT) @ np.r_[theta, -1])[:, :2]
    expected = _compute_equation_noise(sds**2, np.outer(theta, theta))
    assert_zero_mean((errors[:, None] * errors[..., None] - expected).reshape(-1, 4))


@pytest.mark.parametrize("level", [0.1, 0.9, 0.9999])
def test_mixture_intervals_have_the_nominal_tail_probabilities(level):
    weights, means, sds = np.r_[0.7, 0.29, 0.01], np.r_[0, 50, -4], np.r_[1, 0.01, 300]
    mixture = GaussianMixture(weights, means[:, None], sds[:, None, None], np.ones(3))
    limits = mixture.compute_intervals(np.ones((1, 1)), level, predictive=False)
    tails = stats.norm.cdf(limits.T, means, sds) @ weights
    assert [tails[0], 1 - tails[1]] == pytest.approx([(1 - level) / 2] * 2, rel=1e-4)
