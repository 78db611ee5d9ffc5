"""The exact posterior on Toy, from appendix C of the paper, for many releases at once.

The true counts s and the generator's cell probabilities are sampled jointly, given
the noisy counts. Each s is a whole data set, so no large size ratio is needed.
"""

from functools import reduce

import numpy as np
from scipy.special import expit, gammaln, softmax
from workloads import PAPER_PRIOR_SCALE

GENERATOR_PRIOR_SCALE = 10.0
# Turns the 8 log probabilities into the 7 reference-coded parameters.
REFERENCE_CODING = reduce(np.kron, [[[1, 0], [-1, 1]]] * 3)[1:]
DESIGN = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])  # x1 and x2, in the cells' order.
N_CHAINS, N_KEPT = 20, 50
PROPOSAL_COUNT = 0.1


def draw_acceptance(log_ratio, rng):
    return log_ratio > -rng.standard_exponential(log_ratio.shape)


def update_probabilities(log_p, counts, rng):
    """Propose from a Dirichlet, which leaves only the prior to accept or reject."""

    def compute_log_weight(log_p):
        prior = ((log_p @ REFERENCE_CODING.T) ** 2).sum(axis=-1)
        return -prior / (2 * GENERATOR_PRIOR_SCALE**2) - PROPOSAL_COUNT * log_p.sum(-1)

    gammas = rng.standard_gamma(counts + PROPOSAL_COUNT).clip(1e-300)
    proposed = np.log(gammas / gammas.sum(axis=-1, keepdims=True))
    is_accepted = draw_acceptance(
        compute_log_weight(proposed) - compute_log_weight(log_p), rng
    )
    return np.where(is_accepted[..., None], proposed, log_p)


def update_counts(counts, log_p, noisy, sd, rng):
    """Move a few rows within each of four disjoint pairs of cells."""

    def compute_log_density(counts):
        misfit = (counts - noisy) ** 2 / (2 * sd**2)
        value = counts * log_p - gammaln(counts.clip(0) + 1) - misfit
        return np.where(counts < 0, -np.inf, value)

    one, other = rng.permutation(8).reshape(2, 4)
    max_step = rng.choice([2, 8, 24])
    step = rng.integers(-max_step, max_step + 1, counts[..., one].shape)
    change = np.zeros_like(counts)
    change[..., one], change[..., other] = step, -step
    log_ratio = compute_log_density(counts + change) - compute_log_density(counts)
    step *= draw_acceptance(log_ratio[..., one] + log_ratio[..., other], rng)
    counts[..., one] += step
    counts[..., other] -= step


def sample_counts(noisy, sd, n_rows, n_steps, rng):
    """Return draws (release, draw, 8) of the true counts, from `noisy` (release, 8)."""
    noisy = np.repeat(noisy[:, None], N_CHAINS, axis=1)
    log_p = np.log(softmax(np.log(rng.normal(noisy, sd).clip(1)), axis=-1))
    counts, kept = rng.multinomial(n_rows, np.exp(log_p)), []
    for _ in range(2 * N_KEPT):
        for _ in range(n_steps // (2 * N_KEPT)):
            log_p = update_probabilities(log_p, counts, rng)
            update_counts(counts, log_p, noisy, sd, rng)
            update_counts(counts, log_p, noisy, sd, rng)
        kept.append(counts.copy())
    return np.concatenate(kept[N_KEPT:], axis=1)


def fit_laplace(counts):
    """Return the mode and covariance of the paper's regression on each table."""
    pairs = counts.reshape(*counts.shape[:-1], 4, 2)
    trials, ones = pairs.sum(axis=-1), pairs[..., 1]
    mode, ridge = np.zeros((*counts.shape[:-1], 2)), PAPER_PRIOR_SCALE**-2
    for _ in range(15):
        p = expit(mode @ DESIGN.T)
        hessian = (DESIGN.T * (trials * p * (1 - p))[..., None, :]) @ DESIGN
        covariance = np.linalg.inv(hessian + ridge * np.eye(2))
        gradient = (ones - trials * p) @ DESIGN - ridge * mode
        mode += np.einsum("...ij,...j->...i", covariance, gradient)
    return mode, covariance


def sample_exact_posterior(noisy, sd, n_rows, n_steps, n_draws, rng):
    """Return draws (release, about n_draws, 2) of the coefficients."""
    mode, covariance = fit_laplace(sample_counts(noisy, sd, n_rows, n_steps, rng))
    innovations = rng.standard_normal((*mode.shape, max(n_draws // mode.shape[1], 1)))
    draws = mode[..., None] + np.linalg.cholesky(covariance) @ innovations
    return rng.permutation(draws.swapaxes(-1, -2).reshape(len(noisy), -1, 2), axis=1)
