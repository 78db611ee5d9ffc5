import numpy as np
import pytest

from sksynthbayes.domain.whitening import Whitening
from sksynthbayes.privacy.accounting.accountant import Accountant
from sksynthbayes.privacy.mechanisms.class_moments import ClassMoments
from sksynthbayes.privacy.mechanisms.moments import (
    DIAGONAL_NOISE,
    release_moment_sums,
    sum_whitened_products,
)
from sksynthbayes.privacy.noise import Noise
from tests.provider_tools import NEIGHBORS


class ZeroNoise(Noise):
    def add_discrete_gaussian(self, counts, scale):
        self.in_noise_units = counts / scale
        return counts


@pytest.mark.parametrize("neighbors", NEIGHBORS)
@pytest.mark.parametrize("radius", [1.5, 6.0])
def test_the_sensitivity_is_attained_and_never_exceeded(neighbors, radius):
    whitening, noise = Whitening(np.zeros(2), np.eye(2), radius), ZeroNoise()
    angles = np.linspace(0, 2 * np.pi, 90)
    rows = [*(1e3 * np.column_stack([np.cos(angles), np.sin(angles)]))]
    rows += [[1e200, -1e200], [np.inf, 1.0], [np.nan, 1e9], [0.1, 0.2]]
    inputs = []
    with np.errstate(over="ignore", invalid="ignore"):
        for row in rows:
            sums = sum_whitened_products([np.array([row])], whitening)
            release_moment_sums(
                sums, radius, 0.5, Accountant(1.0, 0.0, neighbors, noise)
            )
            inputs.append(noise.in_noise_units)
    others = np.array(inputs) if neighbors == "replace" else 0.0
    # At rho = 1/2, the noise sd equals the sensitivity.
    assert 0.98 < np.linalg.norm(np.array(inputs)[:, None] - others, axis=-1).max() <= 1


def test_the_noisy_sums_have_the_stated_error():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(5000, 3)) @ rng.normal(size=(3, 3)) + 1e6
    errors = []
    for seed in range(60):
        accountant = Accountant(0.01, 0.0, "replace", Noise(seed))
        bounds = 1e6 + np.outer([-20, 20], np.ones(3))
        moments = ClassMoments([rows], np.array([len(rows)]), bounds, True, accountant)
        (whitening,), (sums,), scale = moments.measure(
            np.full(3, 1e6), np.full(3, 2.0), 0.01
        )
        whitened = np.column_stack([np.ones(len(rows)), whitening(rows)])
        error = (sums - whitened.T @ whitened) / np.where(np.eye(4), DIAGONAL_NOISE, 1)
        errors.append(error[np.triu_indices(4)][1:] / scale)
    assert np.mean(errors) == pytest.approx(0, abs=4 / 540**0.5)
    assert np.std(errors) == pytest.approx(1, abs=4 / 1080**0.5)
