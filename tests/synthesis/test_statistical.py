"""Statistics of numeric columns in a default release, against the real rows."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.stats import chi2
from scipy.stats import t as student
from sklearn.neighbors import NearestNeighbors

from sksynthbayes import (
    BayesianLinearRegression,
    BayesianLogisticRegression,
    MixturePosteriorEstimator,
    NoiseAwareSynthesizer,
    Numeric,
    load_release,
)
from sksynthbayes.datasets import load_adult

N_DATASETS = 30


def make_correlated_table(n_rows):
    """A large offset, a skewed column, 70% zeros, and a close linear fit."""
    rng = np.random.default_rng(0)
    a, b, c, error = rng.standard_normal((4, n_rows))
    table = pd.DataFrame(
        {
            "offset": 1e6 + 10 * a,
            "skewed": np.exp(0.4 * (0.8 * a + 0.6 * b)),
            "zeros": np.maximum(c + 0.5 * b - 0.6, 0),
        }
    )
    return table.assign(y=3 * a + 4 * table["skewed"] - table["zeros"] + error)


def make_release(table, epsilon):
    return NoiseAwareSynthesizer(epsilon, noise_seed=0, random_state=0).fit(table)


@pytest.mark.slow
@pytest.mark.parametrize("epsilon", [1000, np.inf])
@pytest.mark.parametrize("is_linear", [True, False])
def test_binning_bias_of_slopes_is_below_half_an_sd(epsilon, is_linear):
    table = make_correlated_table(4000)
    model, reference = BayesianLinearRegression(), sm.OLS
    if not is_linear:
        table["y"] = table["y"] + np.random.default_rng(1).logistic(0, 3, 4000) > 4
        model, reference = BayesianLogisticRegression(), sm.Logit
    X = table.drop(columns="y")
    real = reference(table["y"], sm.add_constant(X - X.mean())).fit()
    mixture = MixturePosteriorEstimator(model, n_datasets=N_DATASETS, random_state=0)
    summary = mixture.fit_synthetic(make_release(table, epsilon), target="y").summary()
    slopes = summary.loc[X.columns]
    gaps = (slopes["mean"] - real.params[1:]) / slopes["sd"]
    assert np.all(np.abs(gaps) < 0.5 + 3 / N_DATASETS**0.5)
    ratios = slopes["sd"] / real.bse[1:]
    assert np.all(ratios > 1 - 3 / (2 * N_DATASETS) ** 0.5)


def test_sampled_rows_do_not_duplicate_pool_rows():
    """Rows from one row of the pool, a tenth of them here, would share their cells."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.standard_normal((2000, 8)), columns=[*"abcdefgy"])
    table["y"] += table["a"]
    release = make_release(table, 10).release_
    sample = release.sample(random_state=0)
    cells = np.array([c.encode(sample[c.name]) for c in release.schema.codecs]).T
    nearest = NearestNeighbors(n_neighbors=1, metric="hamming").fit(cells)
    # By chance, about one row in 5,000 shares six cells of eight with another.
    assert np.mean(nearest.kneighbors()[0] <= 2 / 8) < 0.005
    # More rows than the pool has must be resampled with repeats, and then separated.
    sample = release.sample(30_000, random_state=0)
    cells = pd.DataFrame([c.encode(sample[c.name]) for c in release.schema.codecs]).T
    assert cells.duplicated().mean() < 0.005


def test_samples_preserve_point_mass_with_sparse_tail():
    columns = ["age", "workclass", "capital-gain", "hours-per-week", "income"]
    table = load_adult()[columns][:15_000]
    synthesizer = make_release(table, 1)

    def compute_zero_share(**subset):
        datasets = synthesizer.sample_datasets(10, random_state=0, **subset)
        return np.array([(rows["capital-gain"] == 0).mean() for rows in datasets])

    together, alone = compute_zero_share(), compute_zero_share(columns=["capital-gain"])
    assert abs(together.mean() - alone.mean()) < 4 * alone.std() * (2 / 10) ** 0.5


def test_table_of_many_cells_keeps_its_slope():
    rng = np.random.default_rng(0)
    x, error = rng.standard_normal((2, 20_000))
    table = pd.DataFrame({"x": x, "y": 0.4 * x + error})
    synthesizer = NoiseAwareSynthesizer(
        0.4,
        domain=dict.fromkeys("xy", Numeric(-3, 3, bins=20)),
        marginals=[("x", "y")],
        noise_seed=0,
        random_state=0,
    ).fit(table)
    mixture = MixturePosteriorEstimator(
        BayesianLinearRegression(), n_datasets=N_DATASETS, random_state=0
    )
    slope = mixture.fit_synthetic(synthesizer, target="y").summary().loc["x"]
    assert abs(slope["mean"] - 0.4) < 3 * slope["sd"] < 0.3


def test_skewed_collinear_columns_keep_their_means_and_slope():
    rng = np.random.default_rng(0)
    side = np.exp(rng.normal(0, 0.2, 20_000))
    errors = np.exp(rng.normal(0, [[0.01], [0.02], [0.2]], (3, len(side))))
    table = pd.DataFrame(
        {"x": side * errors[0], "weight": side**3 * errors[1], "y": side**4 * errors[2]}
    )
    datasets = make_release(table, 1).sample_datasets(
        12, columns=[*table], random_state=0
    )

    def compute_statistics(rows):
        return [*rows.mean(), np.polyfit(rows["weight"], rows["y"], 1)[0]]

    draws = np.array([compute_statistics(rows) for rows in datasets])
    gaps = (draws.mean(axis=0) - compute_statistics(table)) / draws.std(axis=0, ddof=1)
    assert np.all(np.abs(gaps) < student.isf(0.002, 11))


@pytest.mark.slow
def test_level_effect_on_small_residual_is_covered():
    """The level's slopes on the two close numbers are steep, and nearly cancel."""
    errors = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        x, error = rng.standard_normal((2, 20_000))
        flag = rng.random(len(x)) < 0.05
        table = pd.DataFrame({"flag": flag, "x": x, "y": 5 * x + 1.5 * flag + error})
        synthesizer = NoiseAwareSynthesizer(0.5, noise_seed=seed, random_state=seed)
        mixture = MixturePosteriorEstimator(
            BayesianLinearRegression(), n_datasets=15, random_state=seed
        ).fit_synthetic(synthesizer.fit(table), target="y")
        mean, sd = mixture.summary().loc["flag", ["mean", "sd"]]
        errors.append((mean - 1.5) / sd)
    assert np.sum(np.square(errors)) < chi2.isf(1e-3, len(errors))


def test_release_gives_the_same_rows_after_loading(tmp_path):
    table = load_adult()[["age", "workclass", "hours-per-week", "income"]][:8000]
    release = make_release(table, 1).release_
    release.save(tmp_path / "adult.release")
    again = load_release(tmp_path / "adult.release")
    pd.testing.assert_frame_equal(release.sample(100, 0), again.sample(100, 0))
