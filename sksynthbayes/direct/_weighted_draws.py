"""The posterior protocol, for estimators whose posterior is a set of draws."""

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags

from .._utils.typing import Array, Seed
from .._utils.validation import check_sample_size, make_rng
from ..models import PosteriorSummaryMixin, get_interval_probabilities


class WeightedDrawsEstimator(PosteriorSummaryMixin, BaseEstimator):
    """An estimator on one column, whose posterior is given by `_get_weighted_draws`."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.one_d_array, tags.input_tags.two_d_array = True, False
        return tags

    def _get_weighted_draws(self) -> tuple[Array, Array]:
        """Return draws of shape (n_draws, n_parameters), and weights that sum to 1."""
        raise NotImplementedError

    def sample_posterior(self, n_samples: int, random_state: Seed = None) -> Array:
        """Draw from the posterior.

        Parameters
        ----------
        n_samples : int
            The number of draws, taken with replacement from those stored.
        random_state : int, Generator, RandomState or None, default=None
            Seeds the draws.

        Returns
        -------
        ndarray of shape (n_samples, n_parameters)
            Columns as in `parameter_names_`.
        """
        draws, weights = self._get_weighted_draws()
        n_samples = check_sample_size(n_samples, len(self.parameter_names_))
        return make_rng(random_state).choice(draws, n_samples, p=weights)

    def _compute_interval(self, level: float) -> Array:
        draws, weights = self._get_weighted_draws()
        return np.quantile(
            draws,
            get_interval_probabilities(level),
            axis=0,
            weights=weights,
            method="inverted_cdf",
        ).T

    def _compute_mean_and_sd(self) -> tuple[Array, Array]:
        draws, weights = self._get_weighted_draws()
        mean = weights @ draws
        return mean, np.sqrt(weights @ (draws - mean) ** 2)
