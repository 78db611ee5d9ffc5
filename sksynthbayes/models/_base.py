"""The part of the posterior protocol that all the models share."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.metadata_routing import AutoRequestMixin
from sklearn.utils.validation import check_is_fitted

from .._utils.features import get_feature_names
from .._utils.typing import Array, Seed
from .._utils.validation import check_sample_size, make_rng
from ._predictive import get_interval_probabilities
from ._summary import PosteriorSummaryMixin
from .distributions import Posterior


class PosteriorEstimator(PosteriorSummaryMixin, AutoRequestMixin, BaseEstimator, ABC):
    """An estimator whose fit is a posterior distribution over a parameter vector."""

    sample_weight_is_frequency = True
    random_state: Seed
    _posterior: Any

    @abstractmethod
    def _infer_posterior(
        self, X: Any, y: Any, sample_weight: Any, reference: Any
    ) -> Posterior:
        """Validate the data and return the posterior. `reference` may be None."""

    @abstractmethod
    def _make_parameter_names(self, features: list[str]) -> list[str]:
        """Return the parameters' names, given those of the features."""

    def __sklearn_is_fitted__(self) -> bool:
        return getattr(self, "_posterior", None) is not None

    def _fit(self, X: Any, y: Any, sample_weight: Any, reference: Any) -> Self:
        self._posterior = None  # A failed fit must discard the previous posterior.
        self._posterior = self._infer_posterior(X, y, sample_weight, reference)
        return self

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Infer the posterior.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The features. The regressions also take sparse matrices.
        y : array-like of shape (n_rows,), default=None
            The target, if the model has one.
        sample_weight : array-like of shape (n_rows,), default=None
            How often each row was observed. These are counts, not importances:
            doubling them narrows the posterior.

        Returns
        -------
        self
            The fitted estimator.
        """
        return self._fit(X, y, sample_weight, None)

    def fit_from(
        self, reference: Self, X: Any, y: Any = None, sample_weight: Any = None
    ) -> Self:
        """Infer the same posterior as `fit`, warm-started from a fit to similar data.

        Parameters
        ----------
        reference : estimator
            The same model, fitted. It is neither changed nor kept, and is ignored if it
            is incompatible.
        X : array-like of shape (n_rows, n_features)
            As in `fit`.
        y : array-like of shape (n_rows,), default=None
            As in `fit`.
        sample_weight : array-like of shape (n_rows,), default=None
            As in `fit`.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._check_reference(reference)
        return self._fit(X, y, sample_weight, reference._posterior)

    def _check_reference(self, reference: Any) -> None:
        if not isinstance(reference, type(self)):
            raise TypeError(
                f"reference must be a fitted {type(self).__name__}, "
                f"got {type(reference).__name__}."
            )
        check_is_fitted(reference)

    def _get_posterior(self) -> Any:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return self._posterior

    def _get_integration_draws(self) -> Array:
        return self._get_posterior().get_integration_draws()

    @property
    def posterior_mean_(self) -> Array:
        """The posterior mean, of shape (n_parameters,)."""
        return self._get_posterior().mean.copy()

    @property
    def posterior_covariance_(self) -> Array:
        """The posterior covariance, of shape (n_parameters, n_parameters)."""
        return self._get_posterior().covariance

    @property
    def parameter_names_(self) -> Array:
        """The parameters' names, of shape (n_parameters,)."""
        return self.get_parameter_names()

    def get_parameter_names(self, input_features: Any = None) -> Array:
        """Get the names of the parameters.

        Parameters
        ----------
        input_features : array-like of str of shape (n_features,), default=None
            Names to use in place of those seen in `fit`.

        Returns
        -------
        ndarray of str objects of shape (n_parameters,)
            The names, in the order of the columns of `sample_posterior`.
        """
        self._get_posterior()
        names = self._make_parameter_names(get_feature_names(self, input_features))
        return np.array(names, dtype=object)

    def _make_rng(self, random_state: Seed) -> np.random.Generator:
        return make_rng(self.random_state if random_state is None else random_state)

    def sample_posterior(self, n_samples: int, random_state: Seed = None) -> Array:
        """Draw parameters from the posterior.

        Parameters
        ----------
        n_samples : int
            The number of draws.
        random_state : int, Generator or None, default=None
            None uses the estimator's `random_state`.

        Returns
        -------
        ndarray of shape (n_samples, n_parameters)
            The draws.
        """
        posterior = self._get_posterior()
        n_samples = check_sample_size(n_samples, len(posterior.mean))
        return posterior.sample(n_samples, self._make_rng(random_state))

    def _compute_interval(self, level: float) -> Array:
        return self._get_posterior().compute_quantiles(
            get_interval_probabilities(level)
        )

    def _compute_mean_and_sd(self) -> tuple[Array, Array]:
        return self.posterior_mean_, np.sqrt(self.posterior_covariance_.diagonal())
