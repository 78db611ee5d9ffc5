"""Small problems on plain arrays, and the dense matrices that they stand for."""

import numpy as np

from sksynthbayes.inference.features import Axis, MomentFeatures
from sksynthbayes.inference.posterior import Posterior
from sksynthbayes.inference.problem import NoisySum, Problem, Variable
from sksynthbayes.inference.unmeasured import UnmeasuredTerms


def make_levels(probabilities):
    size = len(probabilities)
    return Variable(probabilities, np.full(size, np.nan), np.zeros(size, bool))


def measure_tables(counts, marginals, noise_sd, rng):
    """Return noisy marginals of the joint table `counts`."""
    axes = [Axis.from_bins(c, np.arange(k), k) for c, k in enumerate(counts.shape)]
    sums = []
    for columns in marginals:
        exact = counts.sum(axis=tuple({*range(counts.ndim)} - {*columns})).ravel()
        sds = np.full(exact.size, float(noise_sd))
        sums.append(
            NoisySum(tuple(axes[c] for c in columns), rng.normal(exact, sds), sds)
        )
    return sums


def make_problem(counts, sums, rules=()):
    """Return a problem with a uniform base measure, which knows only the total."""
    variables = [make_levels(np.full(k, 1 / k)) for k in counts.shape]
    return Problem(variables, sums, rules, counts.sum())


def list_rows(problem):
    shape = [variable.size for variable in problem.variables]
    return np.indices(shape, np.uint16).reshape(len(shape), -1)


def build_table_matrix(axes, codes):
    """Return each row's shares of a table's cells, by outer products."""
    matrix = np.ones((codes.shape[1], 1))
    for axis in axes:
        positions = (axis.indices + axis.fractions)[codes[axis.column], None]
        shares = (1 - np.abs(positions - np.arange(axis.size))).clip(0)
        matrix = (matrix[:, :, None] * shares[:, None, :]).reshape(len(matrix), -1)
    return matrix


def build_moment_matrix(features: MomentFeatures, codes):
    rows = []
    for row in codes.T:
        pairs = zip(features.columns, features.loadings, strict=True)
        vector = sum(loadings[row[column]] for column, loadings in pairs)
        vector = np.r_[1, vector / max(np.linalg.norm(vector) / features.radius, 1)]
        rows.append(np.outer(vector, vector)[np.triu_indices(len(vector))][1:])
    return np.array(rows)


def draw_joint_tables(problem, n_batches, rng):
    """Return the engine's draws of the joint table, in rows."""
    posterior = Posterior(problem, rng)
    shape = [variable.size for variable in problem.variables]
    tables = []
    for _ in range(n_batches):
        for draw in posterior.start_draws(UnmeasuredTerms(), rng):
            pool = posterior.finish_draw(draw, rng).pool
            cells = np.ravel_multi_index(pool.codes, shape)
            tables.append(np.bincount(cells, pool.weights, np.prod(shape)))
    return np.reshape(tables, (-1, *shape))
