"""One number's density, from histograms of known distributions."""

import numpy as np
import pytest
from scipy import stats

from sksynthbayes.domain.column_type import ColumnType
from sksynthbayes.domain.density.estimate import CodeHistogram, fit_density
from sksynthbayes.domain.kinds import ValueKind
from sksynthbayes.domain.numbers import NumberCodec

N_ROWS, NOISE_SCALE = 20_000, 40.0
LONG_EDGES = np.sinh(np.linspace(0, 7, 60)) / 2


def build_codec(edges):
    cells = np.c_[edges[:-1], edges[1:]]
    column_type = ColumnType(ValueKind.FLOAT, "float64")
    return NumberCodec(
        "x", column_type, cells, np.eye(len(cells)), None, (-np.inf, np.inf)
    )


def fit_noisy_density(distribution, edges, seed, noise_scale=NOISE_SCALE):
    """Return the density, from a fine and a coarse histogram, and the exact counts."""
    rng = np.random.default_rng(seed)
    exact = rng.multinomial(N_ROWS, np.diff(np.r_[0, distribution.cdf(edges[1:-1]), 1]))
    histograms = []
    for size in (1, 4):
        bins = np.arange(len(exact)) // size
        counts = rng.normal(np.bincount(bins, exact), noise_scale)
        histograms.append(CodeHistogram(bins, counts, noise_scale))
    return fit_density(build_codec(edges), histograms, N_ROWS), exact


def draw_weights(density, n_draws):
    rng = np.random.default_rng(0)
    ratios = np.exp([density.draw_log_ratios(rng) for _ in range(n_draws)])
    return density.probabilities * ratios


@pytest.mark.parametrize(
    "distribution", [stats.lognorm(1), stats.expon(), stats.lomax(3, scale=3)]
)
def test_draws_cover_the_mean_excess_in_the_tail(distribution):
    excesses = (build_codec(LONG_EDGES).centres - distribution.ppf(0.99)).clip(0)
    is_covered = []
    for seed in range(30):
        density, exact = fit_noisy_density(distribution, LONG_EDGES, seed)
        low, high = np.quantile(draw_weights(density, 100) @ excesses, [0.025, 0.975])
        is_covered.append(low < exact @ excesses / N_ROWS < high)
    assert sum(is_covered) >= 25  # At a coverage of 0.95, fewer has probability 0.003.


def test_the_probabilities_are_the_mean_of_the_draws():
    density, _ = fit_noisy_density(stats.lognorm(1), LONG_EDGES, 0)
    draws = draw_weights(density, 4000)
    is_frequent = (draws > 0).mean(axis=0) > 0.05
    errors = np.abs(draws.mean(axis=0) - density.probabilities)
    assert (errors <= 4.5 * draws.std(axis=0) / 4000**0.5 + 1e-12)[is_frequent].all()
    assert (density.probabilities > 0).all()
    assert density.probabilities.sum() == pytest.approx(1)
    assert (draws[:, 5:15] == density.probabilities[5:15]).all()  # The bulk.


@pytest.mark.parametrize(
    ("distribution", "limit"), [(stats.uniform(-2, 4), 2.5), (stats.norm(), 6)]
)
def test_empty_cells_get_negligible_probability(distribution, limit):
    edges = np.sinh(np.linspace(-6, 6, 121))
    is_far = np.abs(build_codec(edges).centres) > limit
    for seed in range(10):
        density, _ = fit_noisy_density(distribution, edges, seed)
        assert N_ROWS * density.probabilities[is_far].sum() < NOISE_SCALE / 4


def test_clipped_rows_stay_in_the_end_cell():
    density, exact = fit_noisy_density(stats.expon(), np.linspace(0, 3, 40), 0)
    assert N_ROWS * density.probabilities[-1] == pytest.approx(exact[-1], rel=0.15)
    assert draw_weights(density, 50)[:, -1].min() > 0


def test_censored_rows_do_not_start_a_tail():
    edges = np.arange(0.5, 60)
    exact = N_ROWS * np.diff(stats.norm(12, 3.5).cdf(np.r_[-np.inf, edges[1:]]))
    exact[17], exact[18:] = exact[17:].sum(), 0
    for seed in range(10):
        counts = np.random.default_rng(seed).normal(exact, NOISE_SCALE)
        histogram = CodeHistogram(np.arange(len(exact)), counts, NOISE_SCALE)
        density = fit_density(build_codec(edges), [histogram], N_ROWS)
        assert N_ROWS * density.probabilities[18:].sum() < 1


def test_without_noise_the_density_is_the_histogram_within_sampling_error():
    density, exact = fit_noisy_density(stats.gamma(3), LONG_EDGES, 0, noise_scale=0.0)
    errors = np.abs(N_ROWS * density.probabilities - exact)
    assert (errors < 3 * np.sqrt(exact + 1)).all()


def test_without_histograms_the_codes_are_equally_probable():
    density = fit_density(build_codec(np.arange(5.0)), [], N_ROWS)
    np.testing.assert_allclose(density.probabilities, 0.25)
    assert not density.draw_log_ratios(np.random.default_rng(0)).any()
