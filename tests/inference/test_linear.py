"""The linearised solver, against dense normal equations."""

import numpy as np
import pytest

from sksynthbayes.inference import linear
from sksynthbayes.inference.features import BATCH_SIZE
from sksynthbayes.inference.pool import Pool
from sksynthbayes.inference.prior import Basis
from tests.inference.problems import (
    build_table_matrix,
    list_rows,
    make_problem,
    measure_tables,
)


@pytest.mark.parametrize("dense_size", [10, 1000])
def test_solutions_match_the_normal_equations(dense_size, monkeypatch):
    monkeypatch.setattr(linear, "_MAX_DENSE_SIZE", dense_size)
    monkeypatch.setattr(linear, "_TOLERANCE", 1e-9)
    monkeypatch.setattr(linear, "_MAX_ITERATIONS", 500)
    rng = np.random.default_rng(0)
    counts = rng.exponential(30, (3, 4, 5))
    problem = make_problem(counts, measure_tables(counts, [(0, 1), (1, 2)], 10, rng))
    basis, codes, weights = Basis(problem), list_rows(problem), counts.ravel()
    matrix = np.hstack([build_table_matrix(s.features, codes) for s in problem.sums])
    covariance = weights.sum() * np.cov(matrix.T, aweights=weights, ddof=0)
    jacobian = covariance @ basis.expand_parameters(np.eye(basis.size))
    precisions, variances = problem.is_measured / 100, rng.uniform(0.1, 1, basis.size)
    residuals = rng.normal(0, 10, (len(precisions), BATCH_SIZE))
    means = rng.standard_normal((basis.size, BATCH_SIZE))
    expected = np.linalg.solve(
        jacobian.T * precisions @ jacobian + np.diag(1 / variances),
        jacobian.T * precisions @ residuals + means / variances[:, None],
    )

    design, pool = problem.features.bind(codes), Pool(codes, weights)
    model = linear.Linearization(basis, design, pool, precisions)
    block = model.build_dense_block(variances, rng)
    solver = linear.LeastSquares(model, block, variances, rng)
    solution, response = solver.solve(residuals, means)
    np.testing.assert_allclose(solution, expected, atol=2e-3)
    np.testing.assert_allclose(response, jacobian @ expected, atol=0.05)
