"""Rows that the noise hides beyond a tail's curve."""

import numpy as np
import pytest
from scipy import stats

from sksynthbayes.domain.density.curves import Bins
from sksynthbayes.domain.density.outliers import fit_outliers
from sksynthbayes.domain.density.tails import compress_edges
from tests.domain.density.test_estimate import (
    build_codec,
    draw_weights,
    fit_noisy_density,
)


@pytest.mark.parametrize(
    ("distribution", "edges"),
    [
        (  # Its 20 outliers hold 6% of the variance.
            stats.Mixture(
                [stats.Normal(), stats.Normal(sigma=8)], weights=[0.999, 0.001]
            ),
            np.sinh(np.linspace(-4.5, 4.5, 100)),
        ),
        (stats.lognorm(3), np.r_[0, np.geomspace(1e-4, 1e7, 100)]),
    ],
)
def test_draws_cover_a_variance_that_rests_on_hidden_rows(distribution, edges):
    squares, is_covered = build_codec(edges).centres ** 2, []
    for seed in range(30):
        density, exact = fit_noisy_density(distribution, edges, seed)
        weights = draw_weights(density, 200)
        high = np.quantile(weights @ squares / weights.sum(axis=1), 0.975)
        is_covered.append(exact @ squares / exact.sum() < high)
    assert sum(is_covered) >= 25  # At a coverage of 0.95, fewer has probability 0.003.


def test_posterior_odds_are_proportional_to_the_likelihoods():
    edges, size = np.linspace(0, 30, 31), 30
    curve = 3000 * np.diff(stats.expon.cdf(edges))
    counts = np.random.default_rng(0).normal(curve, 20)
    bins = Bins(np.eye(size), counts, np.full(size, 20.0), np.zeros(size, bool))
    outliers = fit_outliers(edges, 1.0, curve, bins, np.ones(size, bool))
    sds = np.sqrt(20**2 + curve + (curve / 10) ** 2)
    logs = stats.norm.logpdf(counts, curve + outliers.counts, sds).sum(axis=1)
    assert np.ptp(np.log(outliers.probabilities) - logs) < 1e-9


@pytest.mark.parametrize(("log_sd", "power"), [(0.5, 1), (2, 1 / 2), (4, 1 / 4)])
def test_edges_are_compressed_to_a_log_sd_of_one(log_sd, power):
    edges = np.geomspace(1e-9, 1e9, 4000)
    counts = np.diff(stats.lognorm(log_sd).cdf(edges))
    np.testing.assert_allclose(compress_edges(edges, counts), edges**power, rtol=1e-3)
