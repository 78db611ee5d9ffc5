import numpy as np
from scipy import stats

from sksynthbayes.mcmc.wishart import sample_inverse_wishart_precision


def test_precision_has_wishart_moments():
    scale, size = np.array([[2.0, 0.8, 0], [0.8, 1, -0.3], [0, -0.3, 0.5]]), 20_000
    draws = sample_inverse_wishart_precision(
        np.random.default_rng(0), np.tile(scale, (size, 1, 1)), 6.5
    )
    distribution = stats.wishart(6.5, np.linalg.inv(scale))
    assert (abs(draws.mean(axis=0) - distribution.mean()) < 4 * stats.sem(draws)).all()
    squares = (draws - distribution.mean()) ** 2
    assert (
        abs(squares.mean(axis=0) - distribution.var()) < 4 * stats.sem(squares)
    ).all()
