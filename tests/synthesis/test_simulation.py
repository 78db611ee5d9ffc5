"""Measuring synthetic rows as the provider measured the real ones."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from sksynthbayes import GaussianSynthesizer, NoiseAwareSynthesizer
from sksynthbayes.synthesis._simulation import (
    compute_exact_values,
    compute_noise_sds,
    simulate_release,
)

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(RNG.normal(size=(20_000, 2)) @ [[1, 2], [0, 1]], columns=[*"ab"])
TABLE["kind"] = np.where(RNG.logistic(TABLE["a"]) > 0, "high", "low")
ROWS = dict(TABLE.items())


@pytest.fixture(scope="module", params=[NoiseAwareSynthesizer, GaussianSynthesizer])
def release(request):
    return request.param(noise_seed=0, random_state=0).fit(TABLE).release_


def compute_standardized_noise(release):
    parts = []
    for m, exact in zip(
        release.measurements_, compute_exact_values(release, ROWS), strict=True
    ):
        sds = compute_noise_sds(m)
        counted = np.triu(sds > 0) if m.kind == "moments" else sds > 0
        parts.append((m.values - exact)[counted] / sds[counted])
    return np.concatenate(parts)


def test_real_rows_differ_from_the_release_by_its_noise(release):
    assert "moments" in {m.kind for m in release.measurements_}
    noise = compute_standardized_noise(release)
    assert stats.kstest(noise, "norm").pvalue > 1e-3
    assert np.abs(noise).max() < 4.5


def test_simulated_release_has_new_noise_of_same_scale(release):
    again = simulate_release(release, ROWS, np.random.default_rng(0))
    old, new = compute_standardized_noise(release), compute_standardized_noise(again)
    assert stats.kstest(new, "norm").pvalue > 1e-3
    assert stats.pearsonr(old, new).pvalue > 1e-3
    assert again.sample(random_state=0)["b"].std() == pytest.approx(5**0.5, rel=0.1)
