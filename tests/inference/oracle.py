"""An exact sampler of the engine's model, by tempered sequential Monte Carlo.

It takes the basis and the prior's grids from the engine, and shares none of its
solver. Every random quantity is a function of standard normal variables.
"""

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr, softmax

from sksynthbayes.inference.prior import Basis, Scales, scales
from tests.inference.problems import build_table_matrix, list_rows

N_PARTICLES, N_MOVES = 2000, 60


def invert_cdf(probabilities, normals):
    below = probabilities.cumsum(axis=-1, dtype=np.float32)[..., :-1]
    return (below < ndtr(normals).astype(np.float32)[..., None]).sum(axis=-1)


def draw_exact_tables(problem, rng):
    """Return posterior draws of the joint table, in rows."""
    basis, codes = Basis(problem), list_rows(problem)
    matrix = np.hstack([build_table_matrix(s.features, codes) for s in problem.sums])
    design, base = (
        matrix @ basis.expand_parameters(np.eye(basis.size)),
        problem.base_coefficients,
    )
    zeros, n_terms = np.zeros(basis.size), len(basis.orders)
    hyperprior = Scales(basis, zeros, zeros, None)._joint.sum(axis=1)
    assert not basis.depths.any()  # Levels have no decay.
    # The local factor's distribution, away from the ends of the grid.
    middle, is_measured = len(scales._LOG_SDS) // 2, problem.is_measured

    def compute_counts(normals):
        own, local, shared = np.split(normals, [basis.size, 2 * basis.size], axis=1)
        steps = np.searchsorted(scales._LOCAL[middle].cumsum(), ndtr(local)) - middle
        indices = invert_cdf(hyperprior, shared)[:, basis.terms] + steps
        sds = np.exp(scales._LOG_SDS.take(indices, mode="clip"))
        return problem.n_rows * softmax(own * sds @ design.T + matrix @ base, axis=1)

    def compute_log_likelihood(normals):
        residuals = compute_counts(normals) @ matrix - problem.values
        scores = residuals[:, is_measured] / problem.noise_sds[is_measured]
        return -(scores**2).sum(axis=1) / 2

    normals = rng.standard_normal((N_PARTICLES, 2 * basis.size + n_terms))
    logs, temperature, step = compute_log_likelihood(normals), 0.0, 0.3
    while temperature < 1:

        def compute_excess(increment, logs=logs):
            return 1 / (softmax(increment * logs) ** 2).sum() - 0.7 * N_PARTICLES

        rest = 1 - temperature
        increment = (
            rest if compute_excess(rest) > 0 else brentq(compute_excess, 0, rest)
        )
        temperature = 1 if increment == rest else temperature + increment
        kept = rng.choice(N_PARTICLES, N_PARTICLES, p=softmax(increment * logs))
        normals, logs = normals[kept], logs[kept]
        for _ in range(N_MOVES):
            # Differential evolution (ter Braak, 2006), on some of the variables.
            first, second = (normals[rng.permutation(N_PARTICLES)] for _ in range(2))
            is_moved = rng.random(normals.shape) < 0.2
            proposed = normals + step * is_moved * (first - second)
            proposed_logs = compute_log_likelihood(proposed)
            log_odds = temperature * (proposed_logs - logs)
            log_odds -= (proposed**2 - normals**2).sum(axis=1) / 2
            is_accepted = rng.standard_exponential(N_PARTICLES) > -log_odds
            normals[is_accepted] = proposed[is_accepted]
            logs[is_accepted] = proposed_logs[is_accepted]
            step *= np.exp(is_accepted.mean() - 0.25)
    tables = rng.standard_gamma(compute_counts(normals))
    tables *= problem.n_rows / tables.sum(axis=1, keepdims=True)
    return tables.reshape(-1, *(variable.size for variable in problem.variables))
