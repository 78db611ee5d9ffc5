"""One row's effect on the sums is bounded, whatever the row function does."""

import warnings

import numpy as np
import pytest

from sksynthbayes.domain.whitening import Whitening
from sksynthbayes.privacy.accounting.accountant import Accountant
from sksynthbayes.privacy.mechanisms.scores import ScoreMeter
from sksynthbayes.privacy.noise import Noise
from tests.provider_tools import NEIGHBORS

WHITENING = Whitening(np.zeros(2), np.array([[2.0, 0.5], [0.0, 1.0]]), 1.0)
VECTORS = np.array(
    [
        [0.1, -0.2],
        [0.3, 0.1],
        [1e9, 0],
        [-1e9, 0],
        [0, 1e150],
        [1e308, 1e308],
        [np.nan, 1],
        [np.inf, -np.inf],
    ]
)
RAISES, WRONG_SHAPE, WARNS = range(len(VECTORS), len(VECTORS) + 3)
SHARED_CODES = np.arange(101) % 2


def compute_vectors(codes):
    if (codes == RAISES).any():
        raise KeyError("A private value.")
    if (codes == WARNS).any():
        warnings.warn("A private value.", stacklevel=1)
    vectors = VECTORS.take(codes[0], axis=0, mode="clip")
    return vectors[:, :1] if (codes == WRONG_SHAPE).any() else vectors


class RecordingNoise(Noise):
    def add_discrete_gaussian(self, counts, scale):
        self.standardized = counts / scale
        return counts


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("neighbors", NEIGHBORS)
@pytest.mark.parametrize(
    "mechanism", [ScoreMeter.release_sums, ScoreMeter.release_norms]
)
def test_worst_rows_reach_the_claimed_rho_and_never_exceed_it(mechanism, neighbors):
    def standardize_input(*extra_codes):
        codes = np.insert(SHARED_CODES, 40, np.array(extra_codes, int))[None]
        accountant = Accountant(1.0, 0.0, neighbors, noise := RecordingNoise())
        mechanism(ScoreMeter(codes, accountant), compute_vectors, WHITENING, 0.5)
        return noise.standardized

    inputs = np.array([standardize_input(code) for code in range(WARNS + 1)])
    others = inputs[:, None] if neighbors == "replace" else standardize_input()
    losses = ((inputs - others) ** 2).sum(axis=-1) / 2
    assert 0.49 < losses.max() <= 0.5


def test_sums_equal_those_of_the_clipped_vectors():
    codes = np.r_[np.arange(40_000) % 5, RAISES, 6][None]
    exact = Accountant(np.inf, 0.0, "replace", Noise())
    sums, _ = ScoreMeter(codes, exact).release_sums(compute_vectors, WHITENING, np.inf)
    vectors = VECTORS[codes[0, :-2]] @ WHITENING.matrix
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True).clip(1)
    np.testing.assert_allclose(sums[0, 1:], vectors.sum(axis=0), atol=1)
    np.testing.assert_allclose(sums[1:, 1:], vectors.T @ vectors, atol=2)
