import itertools

import numpy as np
import pytest

from sksynthbayes.privacy.mechanisms.calibration import compute_gaussian_sigma
from sksynthbayes.privacy.mechanisms.regression_sums import (
    compute_pair_sensitivity,
    plan_noise,
    release_regression_sums,
)
from sksynthbayes.privacy.mechanisms.regression_units import Units
from sksynthbayes.privacy.noise import Noise

UNITS = Units((0.0, 0.0), (1.0, 1.0), 0.0, 1.0, False)
SIGMA = compute_gaussian_sigma(1.0, 1e-6)


class RecordingNoise(Noise):
    """Records its inputs in units of the noise sd, and returns a constant."""

    def __init__(self):
        self.inputs = []

    def add_gaussian(self, values, scale):
        self.inputs.append(values / scale)
        return np.full_like(values, -0.7)


def record_noise_inputs(rows, release, neighbors):
    recorder, rows = RecordingNoise(), np.array(rows)
    output = release_regression_sums(
        rows[:, :2], rows[:, 2], UNITS, release, 1.0, 1e-6, neighbors, recorder
    )
    return np.concatenate(recorder.inputs), output


def generate_extreme_rows():
    """Rows on, inside and far outside the bounds."""
    for angle, norm, y in itertools.product(
        np.arange(12) * np.pi / 6,
        (0.0, 1.41, UNITS.row_bound, 1e300),
        (-1e300, 0, 1e300),
    ):
        yield [norm * np.cos(angle), norm * np.sin(angle), y]


@pytest.mark.parametrize("neighbors", ["replace", "add-remove"])
@pytest.mark.parametrize("release", ["balanced", "plain", "joint", "split"])
def test_neighbouring_inputs_differ_by_at_most_the_sensitivity(release, neighbors):
    others = [[1.0, 0.5, 0.2], [-0.3, 1.0, 0.1]]
    base, base_output = record_noise_inputs(others, release, neighbors)
    runs = [
        record_noise_inputs([*others, row], release, neighbors)
        for row in generate_extreme_rows()
    ]
    inputs = np.array([noise_input for noise_input, _ in runs])
    differences = inputs[:, None] - inputs if neighbors == "replace" else inputs - base

    if release == "split":  # Three releases: S, z and the least eigenvalue.
        sigma, parts = compute_gaussian_sigma(1 / 3, 1e-6 / 3), [[0, 1, 3], [2, 4], [5]]
    else:
        sigma, parts = SIGMA, [slice(None)]
    worst = (
        max(np.linalg.norm(differences[..., part], axis=-1).max() for part in parts)
        * sigma
    )
    assert 0.95 < worst <= 1 + 1e-9
    # With constant noisy values, the output is independent of the rows.
    expected = base_output if neighbors == "add-remove" else runs[0][1]
    for _, output in runs:
        np.testing.assert_equal(output, expected)


@pytest.mark.parametrize("y_bound", [0.5, 1.0, 3.0])
def test_replace_sensitivity_is_attained_and_never_exceeded(y_bound):
    angles = np.linspace(0, np.pi, 2001)
    x, other = np.array([1.0, 0]), np.c_[np.cos(angles), np.sin(angles)]
    squares = ((np.outer(x, x) - other[:, None] * other[..., None]) ** 2).sum((1, 2))
    squares += y_bound**2 * ((x - other) ** 2).sum(axis=1)
    assert compute_pair_sensitivity(1, y_bound, "replace") == pytest.approx(
        squares.max() ** 0.5, rel=1e-6
    )


@pytest.mark.parametrize(
    ("neighbors", "sd"), [("add-remove", 55.68), ("replace", 78.77)]
)
def test_power_plant_noise_sd_matches_reference_values(neighbors, sd):
    plan = plan_noise("plain", 4, 4.16664, 1.0, 1 / 7655, neighbors)
    assert plan.gram[0, 0] == pytest.approx(sd, abs=0.01)


def test_adassp_eigenvalue_noise_sd_matches_its_reference_value():
    plan = plan_noise("split", 2, 1.0, 1.0, 1e-9, "replace")
    assert plan.extra == pytest.approx(16.3, abs=0.05)


@pytest.mark.parametrize("release", ["balanced", "plain", "joint", "split"])
def test_empirical_noise_sd_matches_the_noise_plan(release):
    noise, level = Noise(0), (1.0, 1e-6, "add-remove")
    draws = [
        release_regression_sums(
            np.zeros((1, 2)), np.zeros(1), UNITS, release, *level, noise
        )
        for _ in range(600)
    ]
    plans = [plan_noise(release, 2, radius, *level) for radius, _, _ in draws]
    plan = plans[0]
    grams = [
        gram * plan.gram / np.maximum(own.gram, 1e-300)
        for (_, gram, _), own in zip(draws, plans, strict=True)
    ]
    tolerance = 4 / (2 * 600) ** 0.5
    np.testing.assert_allclose(np.std(grams, axis=0), plan.gram, tolerance)
    assert np.std([d[2] for d in draws]) == pytest.approx(plan.extra, rel=tolerance)
