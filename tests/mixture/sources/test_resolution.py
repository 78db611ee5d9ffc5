"""The density within a number's cells."""

import numpy as np
import pytest

from sksynthbayes.mixture.sources._resolution import draw_subcell_shares


@pytest.mark.parametrize("shape", [10, 1000])
def test_halves_of_cells_vary_as_in_the_process_that_made_the_counts(shape):
    rng, n_cells = np.random.default_rng(0), 4000
    halves = rng.standard_gamma(shape / 2, (n_cells, 2))
    shares = draw_subcell_shares(100 * halves.sum(axis=1), np.ones(n_cells), rng)
    expected = np.std(halves[:, 0] / halves.sum(axis=1))
    # Each sd has a Monte Carlo error of 1.1%, and the roughness one of 1.5%.
    assert shares[:, :2].sum(axis=1).std() == pytest.approx(expected, rel=0.08)


@pytest.mark.parametrize("counts", [[5.0], [5.0, 0.0], [0.0, 0.0, 0.0, 7.0]])
def test_few_or_empty_cells_have_valid_shares(counts):
    widths, rng = np.ones(len(counts)), np.random.default_rng(0)
    shares = draw_subcell_shares(np.array(counts), widths, rng)
    np.testing.assert_allclose(shares.sum(axis=1), 1)
