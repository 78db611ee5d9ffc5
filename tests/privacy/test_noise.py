"""OpenDP cannot be seeded, so its bounds fail randomly once in 10^8 runs."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from sksynthbayes import NoiseAwareSynthesizer, load_release
from sksynthbayes.privacy.noise import Noise
from tests.provider_tools import fit_synthesizer, make_people

MIN_P_VALUE = 1e-9


@pytest.mark.parametrize("seed", [None, 0])
@pytest.mark.parametrize("scale", [0.6, 3.0])
def test_integer_noise_is_discrete_gaussian(seed, scale):
    noise = Noise(seed).add_discrete_gaussian(np.full(8000, 7), scale) - 7
    support = np.arange(-60, 61)
    distribution = np.exp(-(support**2) / (2 * scale**2))
    end = int(2.5 * scale)
    expected = np.bincount(
        support.clip(-end, end) + end, distribution / distribution.sum()
    )
    observed = np.bincount(noise.clip(-end, end) + end)
    assert stats.chisquare(observed, 8000 * expected).pvalue > MIN_P_VALUE


@pytest.mark.parametrize("seed", [None, 0])
@pytest.mark.parametrize(
    "method, distribution", [("add_gaussian", "norm"), ("add_laplace", "laplace")]
)
def test_real_noise_has_the_stated_distribution(seed, method, distribution):
    noisy = getattr(Noise(seed), method)(np.full((2, 1500), 5.0), 2.0)
    assert stats.kstest((noisy.ravel() - 5) / 2, distribution).pvalue > MIN_P_VALUE


@pytest.mark.parametrize("neighbors, squared", [("replace", 2), ("add-remove", 1)])
def test_a_fit_draws_the_noise_that_it_accounts_for(neighbors, squared):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(0, 70, (50_000, 2)), columns=["a", "b"])
    domain = {"a": range(70), "b": range(70)}
    fitted = NoiseAwareSynthesizer(20, domain=domain, neighbors=neighbors).fit(table)
    (measurement,) = fitted.measurements_
    noise = measurement.values - pd.crosstab(table["a"], table["b"]).to_numpy()

    rho = fitted.privacy_.rho * fitted.privacy_.shares["marginals"]
    assert measurement.noise_scale**2 == pytest.approx(squared / (2 * rho))
    support = np.arange(-20, 21)
    distribution = np.exp(-(support**2) * rho / squared)
    variance, fourth = (np.average(support**k, weights=distribution) for k in (2, 4))
    error = np.sqrt((fourth - variance**2) / noise.size)
    assert np.mean(noise**2) == pytest.approx(variance, abs=6 * error)


def test_random_state_never_seeds_the_noise():
    domain = {"age": range(18, 80)}
    synthesizer = NoiseAwareSynthesizer(domain=domain, random_state=0)
    tables = []
    for _ in range(2):
        np.random.seed(0)  # noqa: NPY002
        synthesizer.fit(make_people(3000)[["age"]])
        tables.append(synthesizer.measurements_[0].values)
    assert (tables[0] != tables[1]).mean() > 0.5
    assert synthesizer.privacy_.epsilon == 1


def test_noise_seed_repeats_the_noise_and_removes_the_guarantee(tmp_path):
    first, second = (fit_synthesizer(make_people(3000), seed=0) for _ in range(2))
    for actual, expected in zip(first.measurements_, second.measurements_, strict=True):
        np.testing.assert_array_equal(actual.values, expected.values)
    first.save(tmp_path / "release")
    for privacy in first.privacy_, load_release(tmp_path / "release").privacy_:
        assert privacy.epsilon == np.inf
        assert str(privacy).startswith("No privacy guarantee: noise_seed")
