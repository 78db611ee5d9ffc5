import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from sksynthbayes.privacy.mechanisms.calibration import (
    compute_gaussian_delta,
    compute_gaussian_epsilon,
    compute_gaussian_sigma,
)


@pytest.mark.parametrize(
    ("epsilon", "delta", "sigma"),
    [
        (1, 1e-5, 3.7306),
        (0.1, 1 / 7655, 23.731),
        (1, 1 / 7655, 3.1185),
        (10, 1 / 7655, 0.44982),
        (np.inf, 1e-9, 0),
    ],
)
def test_sigma_matches_reference_values(epsilon, delta, sigma):
    assert compute_gaussian_sigma(epsilon, delta) == pytest.approx(sigma, rel=3e-5)


def test_delta_is_the_hockey_stick_divergence():
    y = np.linspace(-30, 30, 60_001)
    excess = stats.norm.pdf(y, 0, 2) - np.exp(0.7) * stats.norm.pdf(y, 1, 2)
    expected = np.trapezoid(np.maximum(excess, 0), y)
    assert compute_gaussian_delta(0.7, 2.0) == pytest.approx(expected, rel=1e-5)
    assert compute_gaussian_delta(1.0, 1.0) == pytest.approx(0.127, abs=5e-4)


@given(st.floats(1e-3, 1e3), st.floats(-15, -1))
def test_sigma_is_the_minimum_that_achieves_delta(epsilon, log_delta):
    delta = 10**log_delta
    sigma = compute_gaussian_sigma(epsilon, delta)
    assert compute_gaussian_delta(epsilon, sigma) <= delta * (1 + 1e-9)
    assert compute_gaussian_delta(epsilon, 0.999 * sigma) > delta
    assert compute_gaussian_epsilon(1 / sigma, delta) == pytest.approx(
        epsilon, rel=1e-6
    )
