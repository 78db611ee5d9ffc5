import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import log_expit, softmax
from sklearn.linear_model import LogisticRegression

from sksynthbayes import (
    BayesianGaussian,
    BayesianLogisticRegression,
    NoiseAwareSynthesizer,
    total_variation,
)
from sksynthbayes.mixture.posterior._intervals import compute_mixture_interval
from tests.mixture.tables import make_binary_release, make_binary_table, make_mixture

PAPER_MODEL = BayesianLogisticRegression(10**0.5, fit_intercept=False)


def sample_exact_posterior(measurement, n_rows, rng, n_chains=2000):
    """Sample the true counts by Metropolis, and the coefficients on a grid.

    This is appendix C of Räisä, Jälkö and Honkela (2025). A flat Dirichlet prior
    makes all tables equally likely; with hundreds of rows a cell, any wide one does.
    """
    noisy, scale = measurement.values.ravel(), measurement.noise_scale
    counts = rng.multinomial(n_rows, noisy / noisy.sum(), n_chains)
    for _ in range(400):
        change = np.zeros(8, int)
        change[rng.choice(8, 2, replace=False)] = 1, -1
        proposal = counts + change * rng.normal(0, 1.5 * scale, (n_chains, 1)).astype(
            int
        )
        log_ratio = ((counts - noisy) ** 2 - (proposal - noisy) ** 2).sum(1) / (
            2 * scale**2
        )
        accepted = (np.log(rng.random(n_chains)) < log_ratio) & (proposal.min(1) >= 0)
        counts[accepted] = proposal[accepted]
    axis = np.arange(-1, 1, 0.025)
    grid = np.stack(np.meshgrid(1 + axis, axis), -1).reshape(-1, 2)
    x1, x2, y = np.indices((2, 2, 2)).reshape(3, -1)
    cells = log_expit((2 * y - 1) * (grid @ [x1, x2]))
    density = softmax(counts @ cells.T - (grid**2).sum(1) / 20, axis=1).mean(0)
    draws = rng.choice(grid, 100_000, p=density)
    return draws + rng.uniform(-0.0125, 0.0125, draws.shape)


@pytest.mark.slow
@pytest.mark.parametrize("epsilon", [0.3, 1.0])
def test_toy_matches_the_exact_posterior(epsilon):
    m, release = 800, make_binary_release(make_binary_table(1), epsilon)
    (measurement,) = release.measurements_
    exact = sample_exact_posterior(measurement, 2000, np.random.default_rng(0))
    fitted = make_mixture(PAPER_MODEL, n_datasets=m, size_ratio=100).fit_synthetic(
        release
    )
    summary, sd = fitted.summary(), exact.std(axis=0)
    # Four standard errors, with the oracle's 2,000 chains counted too.
    error = 4 * np.sqrt(1 / m + 1 / 2000)
    assert (np.abs(summary["mean"] - exact.mean(axis=0)) < error * sd).all()
    assert np.allclose(summary["sd"], sd, rtol=error / 2**0.5)
    endpoints = np.quantile(exact, [0.025, 0.975], axis=0).T
    assert (2.67 * error * sd > np.abs(fitted.credible_interval() - endpoints).T).all()
    assert (total_variation(fitted, exact) < 0.1).all()


@pytest.mark.parametrize("m", [3, 5, 20, 100])
@pytest.mark.parametrize("within", [0.05, 0.5])
def test_intervals_cover_with_few_components(m, within):
    rng, repeats = np.random.default_rng(m), 4000
    truth, centres = rng.normal(size=repeats), rng.normal(size=(m, 1, repeats))
    draws = centres + within * rng.normal(size=(m, max(200 // m, 5), repeats))
    lower, upper = compute_mixture_interval(draws, 0.95).T
    coverage = np.mean((lower < truth) & (truth < upper))
    assert 0.95 - 4 * (0.05 * 0.95 / repeats) ** 0.5 < coverage < 0.985


@given(st.integers(2, 30), st.floats(-1e3, 1e3), st.floats(1e-3, 1e3))
def test_intervals_are_affine_equivariant_and_nested(m, shift, scale):
    draws = np.random.default_rng(m).gamma(2, size=(m, 40, 2))
    endpoints = compute_mixture_interval(draws, 0.9)
    flipped = compute_mixture_interval(shift - scale * draws, 0.9)
    assert np.allclose((shift - flipped[:, ::-1]) / scale, endpoints, atol=1e-6)
    assert ((compute_mixture_interval(draws, 0.99) - endpoints) * [-1, 1] > 0).all()


@pytest.fixture(scope="module")
def fitted(binary_release):
    return make_mixture(PAPER_MODEL, n_datasets=100).fit_synthetic(binary_release)


def test_draws_mix_the_components_equally(fitted):
    means = np.array([c.posterior_mean_ for c in fitted.estimators_])
    sds = np.sqrt([c.posterior_covariance_.diagonal() for c in fitted.estimators_])
    draws = fitted.sample_posterior(20_000, random_state=0)
    for j in range(2):
        component = stats.norm(means[:, j, None], sds[:, j, None])
        ranks = component.cdf(draws[:, j]).mean(axis=0)
        assert stats.kstest(ranks, "uniform").pvalue > 1e-3
    assert fitted.component_draws_.shape == (100, 100, 2)
    assert not np.array_equal(fitted.sample_posterior(3), fitted.sample_posterior(3))


def test_function_intervals_match_transformed_draws(fitted):
    assert np.allclose(
        fitted.credible_interval(function=np.exp), np.exp(fitted.credible_interval())
    )
    difference = fitted.summary(
        function=lambda draws: (draws["x2"] - draws["x1"]).rename("gap")
    )
    direct = np.diff(fitted.sample_posterior(50_000, random_state=0)).ravel()
    assert difference.index.tolist() == ["gap"]
    assert np.allclose(
        difference[["lower", "upper"]],
        np.quantile(direct, [0.025, 0.975]),
        atol=0.2 * direct.std(),
    )
    with pytest.raises(ValueError, match="for each draw"):
        fitted.summary(function=lambda draws: draws.mean())


def test_log_scale_applies_only_to_positive_quantities():
    rng = np.random.default_rng(0)
    tables = [rng.normal(size, size, (2000, 1)) for size in (1, 2, 4)]
    small_mixture = make_mixture(BayesianGaussian()).fit_synthetic(tables)
    assert (small_mixture.component_draws_ > 0).all()
    mean, variance = small_mixture.credible_interval()
    assert mean[0] < 0 < variance[0]
    assert np.allclose(
        small_mixture.credible_interval(function=lambda d: 2 * d["mean"]), 2 * mean
    )
    sd = small_mixture.credible_interval(function=lambda d: np.sqrt(d["variance"]))
    assert np.allclose(sd**2, variance)


def test_arviz_export_preserves_component_draws(fitted):
    tree = fitted.to_arviz()
    values = tree["posterior"]["x1"].values[0]
    dataset_indices = tree["sample_stats"]["dataset"].values[0]
    means = pd.Series(values).groupby(dataset_indices).mean()
    assert np.allclose(means, fitted.component_draws_[..., 0].mean(axis=1))


def test_non_bayesian_estimator_has_no_posterior(binary_release):
    plain = make_mixture(LogisticRegression()).fit_synthetic(binary_release)
    for method in ("summary", "credible_interval", "gaussian_approximation"):
        with pytest.raises(
            TypeError, match=r"no posterior.*BayesianLogisticRegression"
        ):
            getattr(plain, method)()
    assert not hasattr(plain, "component_draws_")
    assert not hasattr(plain, "parameter_names_")


def test_unsupervised_model_without_privacy_has_the_classical_posterior():
    X = pd.DataFrame({"height": np.random.default_rng(0).normal(170, 8, 400)})
    m, c = 300, 20
    fitted = make_mixture(
        BayesianGaussian(), NoiseAwareSynthesizer(np.inf), n_datasets=m, size_ratio=c
    ).fit(X)
    row, error = fitted.summary().loc["mean"], X["height"].sem()
    assert row["mean"] == pytest.approx(X["height"].mean(), abs=4 * error / m**0.5)
    assert row["sd"] == pytest.approx(
        error * (1 + 2 / c) ** 0.5, rel=4 / (2 * m) ** 0.5
    )
    assert not hasattr(fitted, "predict")
