"""Fidelity of samples, under each neighbouring relation and without privacy."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from sksynthbayes import NoiseAwareSynthesizer, Numeric
from tests.provider_tools import NEIGHBORS, fit_synthesizer, make_people

N_ROWS = 20_000
SHAPES = {
    "skewed": lambda rng: rng.lognormal(10, 1, N_ROWS),
    "far from zero": lambda rng: 1e9 + rng.normal(0, 300, N_ROWS),
    "negative": lambda rng: -5 - rng.exponential(0.01, N_ROWS),
    "70% zeros": lambda rng: rng.gamma(2, 500, N_ROWS) * (rng.random(N_ROWS) < 0.3),
    "two humps": lambda rng: rng.normal(rng.choice([0, 8], N_ROWS)),
    "counts": lambda rng: rng.poisson(3, N_ROWS),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("epsilon", [1, np.inf])
def test_numbers_keep_their_distribution(shape, epsilon):
    values = SHAPES[shape](np.random.default_rng(0))
    sample = fit_synthesizer(pd.DataFrame({"x": values}), epsilon).sample(100_000)["x"]
    # Sampling error alone exceeds 0.015 once in a thousand times.
    assert stats.ks_2samp(sample, values).statistic < 0.02
    assert (sample == 0).mean() == pytest.approx((values == 0).mean(), abs=0.015)


def test_declared_steps_and_point_masses_are_sampled_exactly():
    rng = np.random.default_rng(0)
    prices = np.where(rng.random(3000) < 0.4, 9.99, rng.uniform(0, 20, 3000).round(2))
    domain = [Numeric(0, 20, bins=4, step=0.01, point_masses=[9.99])]
    sample = fit_synthesizer(pd.DataFrame({"price": prices}), domain=domain).sample()[
        "price"
    ]
    assert sample.equals(sample.round(2))
    assert (sample == 9.99).mean() == pytest.approx(0.4, abs=0.06)


def test_add_remove_row_count_estimate_matches_its_noise():
    table = make_people(1000)[["owner"]]
    fits = [
        fit_synthesizer(table, 0.5, seed=seed, neighbors="add-remove")
        for seed in range(30)
    ]
    errors = np.array([len(fitted.sample()) - 1000 for fitted in fits])
    sd = fits[0].measurements_[0].noise_scale * 2**0.5  # Two cells are summed.
    assert abs(errors.mean()) < 4 * sd / 30**0.5
    assert errors.std() == pytest.approx(sd, rel=4 / 60**0.5)
    assert len(fit_synthesizer(table, 0.5).sample()) == 1000


@pytest.mark.parametrize("neighbors", NEIGHBORS)
def test_single_row_table_can_be_fitted_and_sampled(neighbors):
    fitted = fit_synthesizer([[True, False]], neighbors=neighbors)
    assert "noise dominates" in str(fitted.privacy_)
    assert fitted.sample(7).shape == (7, 2)


def test_without_privacy_the_whole_joint_distribution_is_kept():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.random((60, 2)) < 0.5, columns=["a", "b"])
    table = table.assign(parity=table["a"] ^ table["b"], x=rng.normal(size=60))
    fitted = NoiseAwareSynthesizer(np.inf, random_state=0).fit(table)
    sample = fitted.sample(5000)
    assert (sample["parity"] == sample["a"] ^ sample["b"]).all()
    assert sample["x"].between(table["x"].min(), table["x"].max()).all()
    assert str(fitted.privacy_).startswith("No privacy guarantee: epsilon is infinite")


def test_without_privacy_datasets_vary_as_the_posterior_predictive():
    table = pd.DataFrame({"flag": np.arange(200) < 60})
    datasets = fit_synthesizer(table, np.inf).sample_datasets(400, 1000)
    means = [sample["flag"].mean() for sample in datasets]
    exact = stats.betabinom(1000, 60, 140)
    assert np.mean(means) == pytest.approx(0.3, abs=4 * exact.std() / 1000 / 20)
    assert np.std(means) == pytest.approx(exact.std() / 1000, rel=4 / 800**0.5)


def test_published_domain_can_be_declared_for_the_next_fit():
    table = make_people(5000).assign(pay=np.random.default_rng(0).gamma(3, 100, 5000))
    fitted = fit_synthesizer(table)
    first = fitted.domain_
    second = fit_synthesizer(table, domain=first)
    # Declared numbers still get histograms, but need not be located.
    assert second.privacy_.shares["domain"] < fitted.privacy_.shares["domain"]
    assert second.domain_["sex"] == first["sex"]
    assert second.sample()["pay"].between(first["pay"].low, first["pay"].high).all()


def test_input_table_is_unmodified_and_index_is_ignored():
    table = make_people(2000).set_axis([f"person {i % 900}" for i in range(2000)])
    before = table.copy()
    sample = fit_synthesizer(table[["age"]], y=table["owner"]).sample(5)
    pd.testing.assert_frame_equal(table, before)
    assert sample.index.equals(pd.RangeIndex(5))
