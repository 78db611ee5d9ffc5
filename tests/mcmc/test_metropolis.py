import numpy as np
import pytest
from scipy import stats

from sksynthbayes.mcmc.metropolis import AveragedFactor, DensityFactor, RandomWalk
from sksynthbayes.mcmc.weights import logsumexp

# θ ~ N(0, 9·I), a latent is N(Aθ, I), and y is the latent plus N(0, I).
A = np.array([[1.0, 0.9, 0], [0, 1, 0], [0, 0, 30]])
Y = np.array([1.0, -2, 6])


class NormalPrior:
    def compute_log_density(self, position):
        return -(position**2).sum(axis=1) / 18

    def sample_positions(self, rng, size):
        return rng.normal(0, 3, (size, 3))


def compute_exact_log_likelihood(position):
    return -((Y - position @ A.T) ** 2).sum(axis=1) / 4


def make_factor(sampler, rng):
    def sample_latents(position, proposal):
        return rng.standard_normal((len(position), 3, 3))

    def compute_log_weights(latents, position, proposal):
        return -(((Y - position @ A.T)[..., None] - latents) ** 2) / 2

    def estimate_log_likelihood(position):
        return logsumexp(
            compute_log_weights(sample_latents(position, None), position, None)
        ).sum(axis=1)

    if sampler == "mhaar":
        return AveragedFactor(sample_latents, compute_log_weights, rng)
    return DensityFactor(
        compute_exact_log_likelihood if sampler == "mh" else estimate_log_likelihood
    )


@pytest.mark.parametrize("sampler", ["mh", "pmmh", "mhaar"])
def test_matches_a_conjugate_posterior_with_unequal_scales(sampler):
    rng = np.random.default_rng(0)
    walk = RandomWalk(NormalPrior(), 200, rng)
    walk.adapt_proposal(compute_exact_log_likelihood, 300)
    walk.set_factors([make_factor(sampler, rng)])
    walk.tune_step_size(200)
    covariance = np.linalg.inv(A.T @ A / 2 + np.eye(3) / 9)
    residuals = walk.sample(400) - covariance @ A.T @ Y / 2
    z = np.linalg.solve(np.linalg.cholesky(covariance), residuals[..., None])[..., 0]
    for by_chain in (z.mean(axis=0), (z**2 - 1).mean(axis=0)):
        assert (abs(by_chain.mean(axis=0)) < 4 * stats.sem(by_chain)).all()
