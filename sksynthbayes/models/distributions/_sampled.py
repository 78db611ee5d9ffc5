"""A posterior that is represented by the draws of a Markov chain."""

from dataclasses import dataclass

import numpy as np

from ..._utils.typing import Array
from ...mcmc.ensemble import Chain
from ._normal import NormalPosterior


@dataclass(frozen=True)
class SampledPosterior:
    """A chain, in the coordinates that make `laplace` standard normal.

    In those coordinates the posteriors of similar data sets nearly coincide, so that
    the chain of one is an importance proposal for another.
    """

    laplace: NormalPosterior
    chain: Chain
    is_reused: bool

    def get_integration_draws(self) -> Array:
        return self.laplace.unstandardize(self.chain.draws)

    @property
    def mean(self) -> Array:
        return self.laplace.unstandardize(self.chain.draws.mean(axis=0))

    @property
    def covariance(self) -> Array:
        return np.atleast_2d(np.cov(self.laplace.factor @ self.chain.draws.T))

    def compute_quantiles(self, probabilities: Array) -> Array:
        draws = self.get_integration_draws()
        return np.quantile(draws, probabilities, axis=0, method="weibull").T

    def sample(self, n_samples: int, rng: np.random.Generator) -> Array:
        # No draw is repeated before all have been used.
        indices = np.resize(rng.permutation(len(self.chain.draws)), n_samples)
        return self.laplace.unstandardize(self.chain.draws[indices])
