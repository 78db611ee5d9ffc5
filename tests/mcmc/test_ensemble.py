import numpy as np
import pytest
from numpy.testing import assert_allclose

from sksynthbayes.mcmc.ensemble import sample_ensemble


def assert_standard_normal(values, ess):
    assert_allclose(values.mean(axis=0), 0, atol=4.5 / np.sqrt(ess))
    assert_allclose(values.var(axis=0), 1, atol=4.5 * np.sqrt(2 / ess))


@pytest.mark.parametrize("size", [1, 5, 20])
def test_adapts_to_a_shifted_correlated_normal(size):
    rng = np.random.default_rng(size)
    whitening = np.eye(size) / 2 + np.tril(rng.normal(size=(size, size)), -1) / size

    def compute_log_density(points):
        return -0.5 * (((points - 2) @ whitening) ** 2).sum(axis=1)

    chain = sample_ensemble(compute_log_density, size, rng)
    assert chain.diagnostics.min_ess >= 1000 and not chain.is_bounded
    assert_allclose(chain.log_density, compute_log_density(chain.draws))
    assert_standard_normal((chain.draws - 2) @ whitening, chain.diagnostics.min_ess)


def test_samples_a_banana_shaped_density():
    def transform_to_normal(points):
        return np.column_stack([points[:, 0], points[:, 1] - points[:, 0] ** 2])

    chain = sample_ensemble(
        lambda points: -0.5 * (transform_to_normal(points) ** 2).sum(axis=1),
        2,
        np.random.default_rng(0),
    )
    assert_standard_normal(transform_to_normal(chain.draws), chain.diagnostics.min_ess)


def test_draws_are_determined_by_the_rng():
    first, repeated, other = (
        sample_ensemble(lambda x: -np.abs(x[:, 0]), 1, np.random.default_rng(seed), 20)
        for seed in (0, 0, 1)
    )
    assert np.array_equal(first.draws, repeated.draws)
    assert not np.array_equal(first.draws, other.draws)
