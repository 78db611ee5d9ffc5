"""Bayesian Poisson regression."""

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin

from ..._utils.typing import Array, Seed
from .._inputs import check_draws_and_rows, check_new_data, check_numeric_target
from .._predictive import predictive_interval, predictive_mean
from ..distributions import NormalPosterior
from ._base import GeneralizedLinearModel
from ._design import Design
from ._likelihoods import PoissonLikelihood
from ._predictor import compute_linear_predictor, compute_predictor_moments
from ._priors import compute_automatic_precision

_INTERCEPT_SCALE = 10.0
# Wider priors give a level without events an extreme expected count.
_FEATURE_SCALE = 5.0
_MAX_LOG_RATE = 43.0  # NumPy cannot draw counts much beyond exp(43).


def _compute_rates(log_rate: Array) -> Array:
    """Convert log rates to rates, in place."""
    return np.exp(np.minimum(log_rate, _MAX_LOG_RATE, out=log_rate), out=log_rate)


class BayesianPoissonRegression(RegressorMixin, GeneralizedLinearModel):
    """Poisson regression with a log link and a posterior.

    The parameters are the intercept, then the features' coefficients, of the log
    rate. The model takes the variance of a count to equal its mean; for counts that
    vary more, give `EmceeEstimator` a negative binomial likelihood.

    Parameters
    ----------
    prior_scale : "auto" or float, default="auto"
        A number is the sd of a zero-mean normal prior on every coefficient, the
        intercept included. "auto" gives sd 5 to the change in log rate over a typical
        change in a feature, and sd 10, about the log of the mean count, to the log
        rate at the centre of the data, so that nothing needs scaling.
    fit_intercept : bool, default=True
        Whether the model has an intercept.
    method : {"laplace", "emcee"}, default="laplace"
        A normal approximation at the mode, or Markov chain Monte Carlo, which is
        slower but captures the skewed posteriors of groups with few events.
    random_state : int, Generator or None, default=None
        Seeds the chain, `sample_posterior` and `conditional_sample`.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
        The posterior mean of the features' coefficients.
    intercept_ : float
        The posterior mean of the intercept, or 0 if `fit_intercept` is False.
    parameter_names_ : ndarray of shape (n_parameters,)
        "intercept", then the features.
    posterior_mean_ : ndarray of shape (n_parameters,)
        The posterior mean.
    posterior_covariance_ : ndarray of shape (n_parameters, n_parameters)
        The posterior covariance.
    diagnostics_ : Diagnostics
        With `method="emcee"`: `max_rhat`, `min_ess` and `converged`.
    reused_chain_ : bool
        With `method="emcee"`: whether `fit_from` could reweight the reference's chain.
    n_features_in_ : int
        The number of features.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The features' names, if `X` had any.

    Examples
    --------
    >>> from sksynthbayes.models import BayesianPoissonRegression
    >>> model = BayesianPoissonRegression().fit([[0], [1]], [2, 8], [500, 500])
    >>> model.predict([[0], [1]]).round(1)
    array([2., 8.])
    >>> model.predict_interval([[0]], level=0.8)
    array([[0., 4.]])
    """

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = True
        return tags

    def _encode_target(self, y: Array) -> tuple[Array, int]:
        y = check_numeric_target(y)
        if y.min() < 0:
            raise ValueError(
                "y must hold counts, but has negative values. For a real-valued "
                "target, use BayesianLinearRegression."
            )
        return y, 1

    def _make_likelihood(self, y: Array, weights: Array) -> PoissonLikelihood:
        return PoissonLikelihood(y, weights)

    def _make_automatic_prior(self, design: Design, null: Array) -> tuple[Array, Array]:
        # With no intercept, the coefficients also determine the overall rate.
        scale = _FEATURE_SCALE if design.n_intercepts else _INTERCEPT_SCALE
        precision = compute_automatic_precision(design, _INTERCEPT_SCALE, scale)
        if design.n_intercepts:
            # An unobserved level's posterior is its prior, so halve that prior's sd.
            constant_columns = np.flatnonzero(design.compute_binary_ranges() == 0)[1:]
            precision[constant_columns, constant_columns] *= 4
        return null, precision

    def conditional_moments(self, parameters: Any, X: Any) -> tuple[Array, Array]:
        """Compute each row's rate under each of some parameter vectors.

        Parameters
        ----------
        parameters : array-like of shape (n_draws, n_parameters)
            Draws from any fit of this model to the same features.
        X : {array-like, sparse matrix} of shape (n_rows, n_features)
            The rows to predict.

        Returns
        -------
        mean, variance : ndarray of shape (n_draws, n_rows)
            Both are the rate. The variance is a read-only view of the mean.
        """
        rate = _compute_rates(
            compute_linear_predictor(*check_draws_and_rows(self, parameters, X))
        )
        return rate, np.broadcast_to(rate, rate.shape)

    def conditional_sample(
        self, parameters: Any, X: Any, random_state: Seed = None
    ) -> Array:
        """Simulate a new count for each row and parameter vector.

        Parameters
        ----------
        parameters : array-like of shape (n_draws, n_parameters)
            Draws from any fit of this model to the same features.
        X : {array-like, sparse matrix} of shape (n_rows, n_features)
            The rows to predict.
        random_state : int, Generator or None, default=None
            None uses the estimator's `random_state`.

        Returns
        -------
        ndarray of shape (n_draws, n_rows)
            The counts, as floats.
        """
        rate = self.conditional_moments(parameters, X)[0]
        return self._make_rng(random_state).poisson(rate).astype(float)

    def predict(self, X: Any) -> Array:
        """Predict the expected count, integrated over the posterior.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_rows, n_features)
            The rows to predict.

        Returns
        -------
        ndarray of shape (n_rows,)
            The expected counts.
        """
        posterior = self._get_posterior()
        if not isinstance(posterior, NormalPosterior):
            return predictive_mean(self, self._get_integration_draws(), X)
        mean, variance = compute_predictor_moments(posterior, check_new_data(self, X))
        return _compute_rates(mean + variance / 2)

    def predict_interval(self, X: Any, level: float = 0.95) -> Array:
        """Find central intervals on a new count, by simulation with a fixed seed.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_rows, n_features)
            The rows to predict.
        level : float, default=0.95
            The minimum probability inside each closed interval.

        Returns
        -------
        ndarray of shape (n_rows, 2)
            Lower and upper limits.
        """
        return predictive_interval(self, self._get_integration_draws(), X, level)
