"""Gaussian approximations, combining rules and the accuracy diagnostics."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.exceptions import ConvergenceWarning

from sksynthbayes import (
    BayesianGaussian,
    BayesianLogisticRegression,
    NoiseAwareSynthesizer,
    combine_estimates,
    total_variation,
)
from sksynthbayes.mixture import _components
from sksynthbayes.mixture.posterior._accuracy import estimate_endpoint_errors
from sksynthbayes.mixture.posterior._intervals import compute_mixture_interval
from tests.mixture.tables import make_binary_release, make_binary_table, make_mixture

MODEL = BayesianLogisticRegression(10**0.5, fit_intercept=False)
N_REPEATS = 60


def contains_truth(endpoints):
    lower, upper = np.asarray(endpoints).T
    return (lower < [1, 0]) & (upper > [1, 0])


@pytest.fixture(scope="module")
def releases():
    """At this epsilon the noise has about four times the sampling variance."""
    return [
        make_binary_release(make_binary_table([seed, 1]), 0.25, seed=seed)
        for seed in range(N_REPEATS)
    ]


@pytest.mark.slow
@pytest.mark.parametrize("c", [1, 10])
def test_corrected_intervals_have_nominal_coverage_with_privacy(releases, c):
    coverage = {"auto": [], "floored": [], "raghunathan": []}
    for seed, release in enumerate(releases):
        fitted = make_mixture(MODEL, n_datasets=15, size_ratio=c, random_state=seed)
        components = fitted.fit_synthetic(release).estimators_
        coverage["auto"].append(
            contains_truth(fitted.gaussian_approximation().credible_interval())
        )
        points = [component.posterior_mean_ for component in components]
        variances = [component.posterior_covariance_ for component in components]
        for rule in ("floored", "raghunathan"):
            table = combine_estimates(points, variances, c, rule=rule)
            coverage[rule].append(contains_truth(table[["lower", "upper"]]))
    for name, covered in coverage.items():
        assert np.mean(covered) > 0.95 - 3 * (0.95 * 0.05 / (2 * N_REPEATS)) ** 0.5, (
            name
        )


@pytest.mark.slow
def test_only_equation_16_shrinks_the_privacy_noise(releases):
    m = 400
    target, small = (
        make_mixture(MODEL, n_datasets=m, size_ratio=c, random_state=c).fit_synthetic(
            releases[0]
        )
        for c in (1000, 1)
    )
    ratios = {
        method: small.gaussian_approximation(method).sd / target.summary()["sd"]
        for method in ("auto", "subtract", "equation16")
    }
    tolerance = 4 * 1.2 / m**0.5
    assert np.allclose([ratios["auto"], ratios["subtract"]], 1, atol=tolerance)
    assert (ratios["equation16"] < 0.87 * ratios["auto"]).all()


@pytest.fixture(scope="module")
def exact_fits():
    """A mixture at c = 1 without privacy, and the real rows' posterior."""
    table, synthesizer = make_binary_table(0), NoiseAwareSynthesizer(np.inf)
    data = table[["x1", "x2"]], table["y"]
    fitted = make_mixture(MODEL, synthesizer, n_datasets=600, size_ratio=1).fit(*data)
    return fitted, BayesianLogisticRegression(**MODEL.get_params()).fit(*data)


@pytest.mark.parametrize("method", ["auto", "equation16", "subtract"])
def test_every_method_recovers_real_posterior_without_privacy(exact_fits, method):
    fitted, real = exact_fits
    normal = fitted.gaussian_approximation(method)
    # B − W has twice the relative error of B.
    error = 4 * (1 if method == "equation16" else 2) * (2 / 600) ** 0.5
    scale = real.posterior_covariance_.max()
    assert np.allclose(
        normal.covariance, real.posterior_covariance_, atol=error * scale
    )
    assert (np.abs(normal.mean - real.posterior_mean_) < 4 * normal.mc_error).all()
    draws = normal.sample_posterior(40_000, random_state=0)
    assert np.allclose(np.cov(draws.T), normal.covariance, atol=0.03 * scale)
    assert normal.summary().columns.equals(fitted.summary().columns)


def test_accuracy_report_shows_threefold_variance_at_size_ratio_1(exact_fits):
    report = exact_fits[0].accuracy_report()
    assert np.allclose(report["size_ratio_inflation"], 3**0.5, rtol=0.1)
    assert np.allclose(report["n_datasets_inflation"], 1, atol=0.005)
    assert np.allclose(report["mc_error"], exact_fits[0].summary()["mc_error"])


def test_unidentified_parameter_keeps_prior_sd(binary_release):
    tables = [
        t.assign(blank=0) for t in binary_release.sample_datasets(5, random_state=0)
    ]
    fitted = make_mixture(MODEL).fit_synthetic(tables, target="y", n_original=2000)
    assert fitted.gaussian_approximation().sd[-1] == pytest.approx(10**0.5, rel=0.05)
    with pytest.raises(ValueError, match="negative variance"):
        fitted.gaussian_approximation("subtract")


def test_endpoint_errors_match_empirical_sd():
    rng = np.random.default_rng(0)
    draws = rng.normal(size=(100, 1, 300)) + 0.4 * rng.normal(size=(100, 10, 300))
    endpoints = compute_mixture_interval(draws, 0.95)
    actual = endpoints.std(axis=0).mean() / np.ptp(endpoints, axis=1).mean()
    # The maximum over two endpoints is biased upward.
    assert 0.9 < estimate_endpoint_errors(draws, 0.95).mean() / actual < 1.35


def test_auto_adds_datasets_until_endpoints_are_stable(binary_release, monkeypatch):
    fitted = make_mixture(MODEL, n_datasets="auto", size_ratio=100).fit_synthetic(
        binary_release
    )
    assert 50 < fitted.n_datasets_ == len(fitted.estimators_) < 1600
    assert fitted.accuracy_report()["end_error"].max() <= 0.05
    half = fitted.component_draws_[: fitted.n_datasets_ // 2]
    assert estimate_endpoint_errors(half, 0.95).max() > 0.05
    monkeypatch.setattr(_components, "AUTO_DATASET_COUNTS", (5, 10))
    with pytest.warns(ConvergenceWarning, match="still unstable after 10 "):
        fitted.fit_synthetic(binary_release)


def test_external_tables_require_n_original():
    rng = np.random.default_rng(0)
    tables = [rng.normal(rng.normal(0, 0.1), 1, (500, 1)) for _ in range(30)]
    fitted = make_mixture(BayesianGaussian(known_variance=1.0))
    fitted.fit_synthetic(iter(tables), n_original=100)
    assert (fitted.size_ratio_, fitted.n_datasets_) == (5, 30)
    between = np.var([table.mean() for table in tables], ddof=1)
    normal = fitted.gaussian_approximation("equation16")
    assert normal.covariance.item() == pytest.approx(between / 1.2)
    fitted.fit_synthetic(tables)
    assert fitted.accuracy_report()["size_ratio_inflation"].isna().all()
    with pytest.raises(ValueError, match="Pass n_original"):
        fitted.gaussian_approximation()


def test_statsmodels_fits_combine_like_the_mixture(binary_release):
    datasets = binary_release.sample_datasets(12, 10_000, random_state=0)
    fits = [smf.logit("y ~ x1 + x2 - 1", table).fit(disp=0) for table in datasets]
    points = [fit.params for fit in fits]
    table = combine_estimates(points, [fit.bse[::-1] ** 2 for fit in fits], 5)
    full = combine_estimates(points, [fit.cov_params() for fit in fits], 5)
    pd.testing.assert_frame_equal(table, full)
    fitted = make_mixture(MODEL).fit_synthetic(
        list(datasets), target="y", n_original=2000
    )
    normal = fitted.gaussian_approximation("subtract")
    real = 5 * np.mean(
        [e.posterior_covariance_.diagonal() for e in fitted.estimators_], 0
    )
    variance = np.maximum(normal.sd**2, real) + normal.mc_error**2
    assert table.index.tolist() == ["x1", "x2"]
    assert np.allclose(table["mean"], normal.mean, atol=0.001)
    assert np.allclose(table["sd"] ** 2, variance, rtol=0.02)


def test_combining_rules_match_closed_form():
    points = [1.0, 2.0, 3.0]  # B = 1.
    floored = combine_estimates(points, [0.5] * 3, 4).iloc[0]
    assert floored["sd"] ** 2 == pytest.approx(4 * 0.5 + 1 / 3)
    assert floored["upper"] == pytest.approx(2 + stats.t(2).ppf(0.975) * floored["sd"])
    raghunathan = combine_estimates(points, [0.5] * 3, 4, rule="raghunathan").iloc[0]
    assert raghunathan["sd"] ** 2 == pytest.approx(4 / 3 - 0.5)
    assert raghunathan["dof"] == pytest.approx(2 * (1 - 0.5 / (4 / 3)) ** 2)
    negative = combine_estimates(points, [2.0] * 3, 4, rule="raghunathan").iloc[0]
    assert negative["upper"] == pytest.approx(2 + stats.norm.ppf(0.975) * 8**0.5)


@given(st.integers(2, 20), st.floats(0.1, 100), st.floats(1e-4, 1e4))
def test_floored_variance_exceeds_real_data_variance(m, c, variance):
    points = np.random.default_rng(m).normal(size=m)
    assert combine_estimates(points, [variance] * m, c)["sd"].item() ** 2 > c * variance


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1.0], [1.0], 1), "at least 2"),
        (([1, 2], [1, 1, 1], 1), "both have the shape"),
        (([1, 2], [1, -1], 1), "not be negative"),
        (([[1, 2], [1]], [1, 1], 1), "same number of values"),
        (([pd.Series({"a": 1}), pd.Series({"b": 1})], [1, 1], 1), "every quantity"),
        (([1, 2], [1, 1], 0), "size_ratio"),
    ],
)
def test_invalid_estimates_raise_specific_error(arguments, message):
    with pytest.raises(ValueError, match=message):
        combine_estimates(*arguments)


@pytest.mark.parametrize(
    "other",
    [stats.norm(), stats.norm(0.2), stats.norm(0, 3), stats.cauchy(), stats.norm(30)],
)
def test_total_variation_matches_quadrature(other):
    grid = np.linspace(-40, 40, 100_001)
    overlap = np.trapezoid(np.minimum(stats.norm.pdf(grid), other.pdf(grid)), grid)
    distance = total_variation(stats.norm(), other)
    assert distance == pytest.approx([1 - overlap], abs=4 / 100_000**0.5)


def test_total_variation_handles_point_masses_and_rejects_invalid_input():
    draws = np.repeat([0.0, 1.0], [5000, 15_000])
    assert total_variation(draws, 1 - draws) == pytest.approx([0.5], abs=0.01)
    with pytest.raises(ValueError, match=r"1 parameter.*second 2"):
        total_variation(draws, draws.reshape(-1, 2))
    with pytest.raises(ValueError, match="second must have a sample_posterior"):
        total_variation(draws, None)
