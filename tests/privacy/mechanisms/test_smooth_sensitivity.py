import itertools

import numpy as np
import pytest

from sksynthbayes.privacy.mechanisms.smooth_sensitivity import (
    compute_achieved_delta,
    compute_smooth_sensitivity,
)


@pytest.mark.parametrize("beta", [0.1, 0.8])
@pytest.mark.parametrize(("size", "rank"), [(3, 2), (3, 3), (4, 2), (4, 4)])
def test_smooth_sensitivity_matches_brute_force(size, rank, beta):
    tables = np.array(list(itertools.product(range(5), repeat=size)), dtype=float)
    statistic = np.sort(tables)[:, rank - 1]
    hamming = (tables[:, None] != tables).sum(axis=2)
    local = np.where(hamming == 1, abs(statistic[:, None] - statistic), 0).max(axis=1)
    expected = (local * np.exp(-beta * hamming)).max(axis=1)
    np.testing.assert_allclose(
        compute_smooth_sensitivity(np.sort(tables), rank, 0, 4, beta), expected
    )


def test_smooth_sensitivity_is_positive_under_ties():
    assert compute_smooth_sensitivity(np.ones((1, 50_000)), 25_000, 0, 4, 0.5) > 0


@pytest.mark.parametrize(
    ("epsilon", "worst"), [(1, 6e-7), (5, 8e-6), (10, 5e-5), (20, 6e-4)]
)
def test_achieved_delta_matches_reference_values(epsilon, worst):
    assert float(f"{compute_achieved_delta(epsilon, 1e-4):.0e}") == worst
