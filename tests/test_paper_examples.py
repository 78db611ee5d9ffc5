"""examples/paper: its baselines against independent answers, and a quick run."""

from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.special import softmax

from sksynthbayes import BayesianLogisticRegression

ROOT = Path(__file__).parents[1]


@pytest.fixture
def import_example(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    monkeypatch.syspath_prepend(ROOT / "examples" / "paper")
    return import_module


@pytest.mark.slow
def test_quick_mode_draws_every_figure(import_example, tmp_path, capsys):
    import_example("reproduce").main(
        ["--quick", "--jobs", "1", "--output", str(tmp_path)]
    )
    files = sorted(tmp_path.iterdir())
    assert [f.name for f in files] == [f"figure{n:02}.png" for n in range(2, 15)]
    for file in files:
        with Image.open(file) as image:
            assert len(image.getcolors()) > 10
    printed = capsys.readouterr().out
    assert "Figure 14" in printed
    assert "NaN" not in printed


def test_exact_sampler_matches_importance_sampling_from_the_prior(
    import_example, monkeypatch
):
    exact, rng = import_example("baseline_exact"), np.random.default_rng(0)
    monkeypatch.setattr(exact, "GENERATOR_PRIOR_SCALE", 1.0)
    noisy, sd, n_rows = np.array([14.0, -3, 6, 9, 1, 2, 12, -1]), 6.0, 40

    x1, x2, y = np.indices((2, 2, 2)).reshape(3, -1)
    terms = np.array([x1, x2, y, x1 * x2, x1 * y, x2 * y, x1 * x2 * y])
    tables = rng.multinomial(n_rows, softmax(rng.normal(size=(200_000, 7)) @ terms, 1))
    weights = softmax(-((tables - noisy) ** 2).sum(axis=1) / (2 * sd**2))
    mean = weights @ tables
    spread = np.sqrt(weights @ (tables - mean) ** 2)

    draws = exact.sample_counts(np.tile(noisy, (20, 1)), sd, n_rows, 1000, rng)
    assert (draws.sum(axis=-1) == n_rows).all()
    chains = draws.mean(axis=1)
    error = np.sqrt(chains.var(axis=0) / 20 + spread**2 * (weights @ weights))
    assert (np.abs(chains.mean(axis=0) - mean) < 4 * error).all()
    np.testing.assert_allclose(draws.std(axis=(0, 1)), spread, rtol=0.08)


@pytest.fixture
def toy_fit(import_example):
    table = import_example("workloads").make_toy_table(np.random.default_rng(0))
    model = BayesianLogisticRegression(10**0.5, fit_intercept=False)
    return table, model.fit(table[["x1", "x2"]], table["y"])


def test_vectorised_laplace_fit_matches_the_library(import_example, toy_fit):
    table, model = toy_fit
    counts = table.value_counts().sort_index().to_numpy()
    mode, covariance = import_example("baseline_exact").fit_laplace(counts)
    np.testing.assert_allclose(mode, model.posterior_mean_, atol=1e-4)
    np.testing.assert_allclose(covariance, model.posterior_covariance_, rtol=1e-3)


def test_dp_glm_without_noise_is_least_squares_on_twice_the_signs(
    import_example, toy_fit
):
    rows, rng = toy_fit[0].to_numpy(), np.random.default_rng(0)
    X, y = rows[:, :2], rows[:, 2]
    (draws,) = import_example("baseline_dp_glm").sample_dp_glm(
        X[None], y[None], 1e9, 10_000, rng
    )
    sd = 2 * np.sqrt(np.linalg.inv(X.T @ X).diagonal())
    expected = np.linalg.lstsq(X, 2 * (2 * y - 1))[0]
    assert (np.abs(draws.mean(axis=0) - expected) < 0.06 * sd).all()
    np.testing.assert_allclose(draws.std(axis=0), sd, rtol=0.04)


def test_dpvi_without_noise_is_the_mean_field_posterior(import_example, toy_fit):
    table, model = toy_fit
    counts = table.value_counts()
    rows, repeated = np.array([*counts.index]), np.tile(counts, (20, 1))
    means, sds = import_example("baseline_dpvi").fit_dpvi(
        rows[:, :2], rows[:, 2], repeated, 1e15, 2000, np.random.default_rng(0)
    )
    mean_field = np.linalg.inv(model.posterior_covariance_).diagonal() ** -0.5
    assert (np.abs(means.mean(axis=0) - model.posterior_mean_) < mean_field / 4).all()
    np.testing.assert_allclose(sds.mean(axis=0), mean_field, rtol=0.08)
