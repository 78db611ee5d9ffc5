"""The ranges of continuous columns, and the histograms that are kept."""

import numpy as np
import pandas as pd
import pytest

from sksynthbayes import Numeric
from sksynthbayes.domain.containers import read_table
from sksynthbayes.domain.validation.specs import read_column_specs
from sksynthbayes.privacy.domain_learning.histograms import ValueHistogram, count_values
from sksynthbayes.privacy.domain_learning.location import read_magnitudes
from tests.learning_tools import draw_probabilities, learn_column, sample_numbers

N_ROWS = 10_000
SEEDS = range(6)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize(
    ("offset", "unit"),
    [(0, 1), (-40, 1), (1e6, 10), (1.7e9, 100), (0, 1e-12), (1e15, 1e6)],
)
def test_a_normal_column_is_found_at_any_offset(offset, unit, rng):
    values = offset + unit * rng.normal(size=N_ROWS)
    errors, far_shares = [], []
    for seed in SEEDS:
        scores = (sample_numbers(learn_column(values, seed)) - offset) / unit
        draws = scores.reshape(10, -1)
        errors.append([scores.mean(), np.median(draws.std(axis=1)) - 1])
        far_shares.append(np.mean(np.abs(draws) > 6, axis=1))
    # Only some draws have outliers, and they average under half a noise sd of rows.
    assert np.median(far_shares) == 0
    assert np.mean(far_shares) < 0.001
    assert np.mean(far_shares, axis=1).max() < 0.0025
    # Noise of sd 50 in the bins out to 3 sds gives each moment an error of about 0.04.
    assert np.sqrt(np.mean(np.square(errors), axis=0)).max() < 0.08


@pytest.mark.parametrize("sign", [1, -1])
def test_a_skewed_column_keeps_its_sign_and_its_logs(sign, rng):
    values = rng.lognormal(6, 1, N_ROWS)
    for seed in SEEDS:
        sample = sign * sample_numbers(learn_column(sign * values, seed))
        assert sample.min() > 0
        assert np.log(sample).mean() == pytest.approx(6, abs=0.12)
        assert np.log(sample).std() == pytest.approx(1, abs=0.12)


def test_a_tail_across_zero_is_not_clipped(rng):
    values = rng.normal(30, 17, N_ROWS)
    for seed in SEEDS:
        sample = sample_numbers(learn_column(values, seed))
        assert np.mean(sample < 0) == pytest.approx(np.mean(values < 0), abs=0.02)


def test_a_mostly_missing_column_keeps_its_values(rng):
    values = np.where(rng.random(4000) < 0.9, np.nan, rng.normal(50, 10, 4000))
    for seed in SEEDS:
        column = learn_column(values, seed)
        assert column.density.probabilities[-1] == pytest.approx(0.9, abs=0.05)
        assert np.median(sample_numbers(column)) == pytest.approx(50, abs=15)


@pytest.mark.parametrize("outlier", [np.inf, -np.inf, 999_999.0, "cluster"])
def test_outliers_do_not_change_the_quartiles(outlier, rng):
    values = rng.normal(40, 10, N_ROWS)
    values[:400] = rng.normal(4e4, 1e4, 400) if outlier == "cluster" else outlier
    for seed in SEEDS:
        sample = sample_numbers(learn_column(values, seed, epsilon=3))
        quartiles = np.quantile(sample[sample < 1000], [0.25, 0.75])
        np.testing.assert_allclose(quartiles, [33.3, 46.7], atol=1.5)


def test_a_far_cluster_is_found_and_its_position_is_uncertain(rng):
    values = rng.lognormal(3, 0.5, N_ROWS)
    values[:400] = rng.normal(2000, 20, 400)  # At 250 rows, 1 release in 10 misses it.
    shares = []
    for seed in SEEDS:
        column = learn_column(values, seed)
        draws = np.array([draw_probabilities(column, rng) for _ in range(50)])
        centres = np.nan_to_num(column.codec.centres)
        shares.append(draws.mean(axis=0) @ (centres > 1000))
        assert (draws @ centres).std() > 0.03 * values.mean()
    # A count's noise sd is 0.0055 of the rows. Both tolerances are 3.3 standard errors.
    np.testing.assert_allclose(shares, 0.04, atol=0.018)
    assert np.mean(shares) == pytest.approx(0.04, abs=0.0075)


def test_individually_insignificant_magnitudes_are_detected_jointly(rng):
    values = np.sort(rng.normal(size=2000))
    (spec,) = read_column_specs(read_table(pd.DataFrame({"x": values})), None, False)
    powers = 4.0 ** np.arange(-20, 20)
    edges, named = np.r_[-powers[::-1], 0, powers], np.array([np.nan])
    counts = count_values(values, edges, named)
    histogram = ValueHistogram(edges, named, counts, counts.max() / 3)
    location = read_magnitudes(histogram, spec, len(values))
    assert location.lows.tolist() == [-4, -1, 0.25, 1]


def test_no_edge_reveals_an_outlier(rng):
    values = rng.normal(100, 2, N_ROWS)
    values[0] = 987_654_321
    assert max(learn_column(values, seed).codec.edges[-1] for seed in SEEDS) < 200


@pytest.mark.slow
@pytest.mark.parametrize("declared", [None, Numeric(0, 1e7)])
@pytest.mark.parametrize("name", ["lognormal", "exponential", "uniform"])
def test_intervals_of_the_sd_cover_it(name, declared, rng):
    values = 100 * getattr(rng, name)(size=N_ROWS)
    is_covered = []
    for seed in range(12):
        column = learn_column(values, seed, declared)
        centres = np.nan_to_num(column.codec.centres)
        draws = np.array([draw_probabilities(column, rng) for _ in range(100)])
        sds = np.sqrt(draws @ centres**2 - (draws @ centres) ** 2)
        # The draws hold the bulk fixed, whose own error is about 3%.
        low, high = np.quantile(sds, [0.025, 0.975]) * [0.97, 1.03]
        is_covered.append(low < values.std() < high)
        assert np.median(sds) < 2 * values.std()
    assert sum(is_covered) >= 9  # At a coverage of 0.95, fewer has probability 0.002.


@pytest.mark.parametrize("max_cells", [2, 7, 40, 512])
@pytest.mark.parametrize("decimals", [0, 9])
def test_without_noise_the_histograms_count_the_codes(max_cells, decimals, rng):
    values = pd.Series(rng.lognormal(5, 1, 3000).round(decimals))
    values[:600], values[600:900] = 0, np.nan
    column = learn_column(values, epsilon=np.inf, max_cells=max_cells, is_alone=True)
    codec = column.codec
    exact = np.bincount(codec.encode(values), minlength=codec.n_codes)
    assert np.count_nonzero(codec.widths) <= max_cells
    assert any((histogram.bins >= 0).all() for histogram in column.histograms)
    for histogram in column.histograms:
        is_counted = histogram.bins >= 0
        expected = np.bincount(histogram.bins[is_counted], exact[is_counted])
        np.testing.assert_array_equal(histogram.counts, expected)
    mean = np.nansum(column.density.probabilities * codec.centres) / 0.9
    assert mean == pytest.approx(values.mean(), rel=0.1)


def test_kept_counts_differ_from_the_codes_by_their_stated_noise(rng):
    values = pd.Series(rng.gamma(3, 8, N_ROWS).round())
    residuals = []
    for seed in range(10):
        column = learn_column(values, seed)
        exact = np.bincount(column.codec.encode(values), minlength=column.codec.n_codes)
        residuals += [
            (h.counts - h.design @ exact) / h.noise_scale for h in column.histograms
        ]
    scores = np.concatenate(residuals)
    assert scores.mean() == pytest.approx(0, abs=4 / len(scores) ** 0.5)
    assert scores.var() == pytest.approx(1, abs=4 * (2 / len(scores)) ** 0.5)


def test_declared_bounds_and_point_masses_are_honoured(rng):
    values = np.where(rng.random(N_ROWS) < 0.1, -9, rng.normal(45, 20, N_ROWS))
    for seed in SEEDS:
        column = learn_column(values, seed, Numeric(25, 64, point_masses=[-9]))
        sample = sample_numbers(column)
        assert np.mean(sample == -9) == pytest.approx(0.1, abs=0.025)
        assert sample[sample != -9].min() >= 25
        assert sample.max() <= 64
