import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special
from scipy.special import softmax

from sksynthbayes.mcmc.weights import (
    compute_effective_size,
    logsumexp,
    resample_particles,
)


@given(
    st.lists(st.floats(-900, 900), min_size=1), st.integers(1, 50), st.integers(0, 99)
)
def test_resampled_counts_are_within_one_of_their_expectation(logs, size, seed):
    indices = resample_particles(np.random.default_rng(seed), np.array(logs), size)
    counts = np.bincount(indices, minlength=len(logs))
    assert (abs(counts - size * softmax(logs)) < 1 + 1e-9).all()


def test_effective_size_matches_the_kish_formula():
    assert compute_effective_size(np.log([1, 1, 2]) - 5000) == pytest.approx(16 / 6)


@given(st.lists(st.floats(-1e4, 1e4), min_size=1))
def test_logsumexp_matches_scipy(logs):
    assert logsumexp(np.array(logs)) == pytest.approx(special.logsumexp(logs))
