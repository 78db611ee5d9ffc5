import numpy as np
from arviz_stats.base import array_stats
from numpy.testing import assert_allclose

from sksynthbayes.mcmc.diagnostics import compute_diagnostics


def test_diagnostics_detect_offset_and_autocorrelated_chains():
    rng = np.random.default_rng(0)
    draws = rng.standard_normal((2, 4, 500))
    assert compute_diagnostics(draws).converged
    assert_allclose(compute_diagnostics(draws).min_ess, 2000, rtol=0.2)
    assert not compute_diagnostics(draws + np.arange(4)[:, None]).converged
    assert not compute_diagnostics(np.repeat(draws[..., :20], 25, axis=2)).converged
    assert compute_diagnostics(np.ones((1, 4, 500))).converged


def test_diagnostics_equal_the_rank_normalised_ones_of_arviz():
    rng = np.random.default_rng(0)
    draws = rng.standard_cauchy((5, 4, 100)).cumsum(axis=2).round()
    for quantities in (draws, np.diff(draws[..., 1:]) * np.arange(1, 5)[:, None]):
        diagnostics = compute_diagnostics(quantities)
        assert_allclose(diagnostics.max_rhat, array_stats.rhat(quantities).max())
        assert_allclose(diagnostics.min_ess, array_stats.ess(quantities).min())
