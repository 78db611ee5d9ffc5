"""Structural zeros, against quadrature and against the real counts."""

from itertools import product

import numpy as np
from scipy.integrate import quad
from scipy.stats import norm

from sksynthbayes.inference.prior import StructuralZeros
from tests.inference.problems import draw_joint_tables, make_problem, measure_tables


def test_probabilities_match_an_enumeration_of_all_sets_of_zeros():
    rng, noise_sd = np.random.default_rng(0), 20
    counts = np.array([[900.0, 8, 700], [15, 800, 600], [500, 400, 25]])
    problem = make_problem(counts, measure_tables(counts, [(0, 1)], noise_sd, rng))
    fitted = np.r_[counts.sum(1), counts.sum(0), counts.ravel()]
    cells, values = [1, 3, 8], problem.values[-9:]
    shares = counts * counts.sum() / np.outer(counts.sum(1), counts.sum(0))
    weights = 1 / (1 + (shares / 0.1) ** 3)
    sd, expected = np.hypot(noise_sd, 1), counts / shares
    error = sd * np.sqrt((weights**2).sum()) / (weights * expected).sum()
    priors = 1 / (1 + ((shares.flat[cells] + error) / 0.1) ** 3)

    def compute_joint(count, cell):
        mean = 0.1 * expected.flat[cell]
        return norm.pdf(values[cell], count, sd) * np.exp(-count / mean) / mean

    empty = norm.pdf(values[cells], 0, sd)
    filled = np.array([quad(compute_joint, 0, 300, (cell,))[0] for cell in cells])

    def compute_density(rate, is_zero):
        terms = np.where(is_zero, rate * priors * empty, (1 - rate * priors) * filled)
        return terms.prod()

    sets = np.array([*product([0, 1], repeat=3)])
    jeffreys = {"weight": "alg", "wvar": (-0.5, -0.5)}
    weights = np.array([quad(compute_density, 0, 1, (s,), **jeffreys)[0] for s in sets])
    weights /= weights.sum()

    zeros = StructuralZeros(problem, fitted)
    ratios = np.exp(zeros.compute_mean_coefficients()[-9:])
    np.testing.assert_allclose(ratios[cells], weights @ np.exp(-3 * sets), atol=1e-6)
    assert (np.delete(ratios, cells) == 1).all()
    draws = np.array([zeros.draw_coefficients(rng)[-9:][cells] for _ in range(2000)])
    frequencies = np.bincount((draws < 0) @ [4, 2, 1], minlength=8) / len(draws)
    np.testing.assert_allclose(frequencies, weights, atol=0.045)  # Four errors.


def test_many_empty_cells_keep_few_rows():
    """Alone, a cell's posterior mean under a flat prior would be 0.8 noise sds."""
    rng, noise_sd = np.random.default_rng(0), 30
    is_empty = np.arange(6)[:, None] % 2 != np.arange(8) % 2
    counts = rng.uniform(500, 1500, is_empty.shape) * ~is_empty
    problem = make_problem(counts, measure_tables(counts, [(0, 1)], noise_sd, rng))
    tables = draw_joint_tables(problem, 2, rng)
    assert tables[:, is_empty].mean() < 0.3 * noise_sd
    errors = tables.mean(axis=0)[~is_empty] - counts[~is_empty]
    assert np.abs(errors).max() < 4 * noise_sd
