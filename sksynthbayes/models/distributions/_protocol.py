"""The interface of a posterior distribution."""

from typing import Protocol

import numpy as np

from ..._utils.typing import Array


class Posterior(Protocol):
    """A distribution over parameter vectors."""

    @property
    def mean(self) -> Array:
        """The mean, (n_parameters,)."""

    @property
    def covariance(self) -> Array:
        """The covariance, (n_parameters, n_parameters)."""

    def compute_quantiles(self, probabilities: Array) -> Array:
        """Return marginal quantiles, (n_parameters, n_probabilities)."""

    def sample(self, n_samples: int, rng: np.random.Generator) -> Array:
        """Return random draws, (n_samples, n_parameters)."""
