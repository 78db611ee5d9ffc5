"""Bayesian linear regression."""

from typing import Any, Literal, overload

import numpy as np
from scipy.special import ndtri
from sklearn.base import RegressorMixin

from ..._utils.typing import Array, Seed
from ..._utils.validation import (
    ParameterCheck,
    check_flag,
    check_parameters,
)
from .._base import PosteriorEstimator
from .._inputs import (
    check_draws_and_rows,
    check_new_data,
    check_numeric_target,
    check_parameter_count,
    check_training_data,
    drop_zero_weight_rows,
)
from .._predictive import get_interval_probabilities
from ..distributions import Posterior
from ._design import make_design
from ._predictor import (
    CoefficientsMixin,
    compute_linear_predictor,
    compute_predictor_moments,
)
from ._priors import check_prior_scale
from ._ridge import fit_linear_model

_PARAMETER_CHECKS: dict[str, ParameterCheck] = {
    "prior_scale": check_prior_scale,
    "fit_intercept": check_flag,
}


class BayesianLinearRegression(RegressorMixin, CoefficientsMixin, PosteriorEstimator):
    """Linear regression with normal noise of unknown variance, in closed form.

    The parameters are the intercept, the features' coefficients, then the noise
    variance.

    Parameters
    ----------
    prior_scale : "auto" or float, default="auto"
        A number makes every coefficient, the intercept included, normal about zero
        with that many noise sds as its sd. "auto" lets a typical change in a feature
        move the outcome by 10 sds of `y`, so that nothing needs scaling, and gives
        very nearly the intervals of least squares.
    fit_intercept : bool, default=True
        Whether the model has an intercept.
    random_state : int, Generator or None, default=None
        Seeds `sample_posterior` and `conditional_sample`.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
        The posterior mean of the features' coefficients.
    intercept_ : float
        The posterior mean of the intercept, or 0 if `fit_intercept` is False.
    parameter_names_ : ndarray of shape (n_parameters,)
        "intercept", the features, then "noise_variance".
    posterior_mean_ : ndarray of shape (n_parameters,)
        The posterior mean.
    posterior_covariance_ : ndarray of shape (n_parameters, n_parameters)
        The posterior covariance. With at most four more rows than coefficients, some
        moments are infinite; intervals are always finite.
    positive_parameters_ : ndarray of bool of shape (n_parameters,)
        Which parameters cannot be negative: the noise variance.
    n_features_in_ : int
        The number of features.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The features' names, if `X` had any.

    References
    ----------
    Gelman, Carlin, Stern, Dunson, Vehtari and Rubin, "Bayesian Data Analysis", third
    edition, 2013.

    Examples
    --------
    >>> from sksynthbayes.models import BayesianLinearRegression
    >>> X, y = [[0], [0], [1], [1]], [9, 11, 12, 14]
    >>> model = BayesianLinearRegression().fit(X, y, sample_weight=[250] * 4)
    >>> model.posterior_mean_.round(1)
    array([10.,  3.,  1.])
    >>> model.predict_interval([[1]]).round(1)
    array([[11., 15.]])
    """

    is_additive = True

    def __init__(
        self,
        prior_scale: float | str = "auto",
        fit_intercept: bool = True,
        random_state: Seed = None,
    ) -> None:
        self.prior_scale = prior_scale
        self.fit_intercept = fit_intercept
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _infer_posterior(
        self, X: Any, y: Any, sample_weight: Any, reference: Any
    ) -> Posterior:
        scale, fit_intercept = check_parameters(self, _PARAMETER_CHECKS).values()
        X, y, weights = check_training_data(self, X, y, sample_weight)
        check_parameter_count(X.shape[1] + fit_intercept + 1)
        X, y, weights = drop_zero_weight_rows(X, check_numeric_target(y), weights)
        if (total := weights.sum()) < 2 and scale is None:
            raise ValueError(
                f"The noise variance needs at least 2 rows, got n_samples = {total:g}."
                " Note that sample_weight holds counts, so it must not be normalised."
            )
        return fit_linear_model(make_design(X, weights, fit_intercept), y, scale)

    def _get_coefficient_means(self) -> Array:
        return self.posterior_mean_[:-1]

    def _make_parameter_names(self, features: list[str]) -> list[str]:
        return ["intercept"] * bool(self.fit_intercept) + [*features, "noise_variance"]

    @property
    def positive_parameters_(self) -> Array:
        """A mask of the parameters that cannot be negative: the noise variance."""
        size = len(self.posterior_mean_)
        return np.arange(size) == size - 1

    def conditional_moments(self, parameters: Any, X: Any) -> tuple[Array, Array]:
        """Compute the outcome's moments under each of some parameter vectors.

        Parameters
        ----------
        parameters : array-like of shape (n_draws, n_parameters)
            Draws from any fit of this model to the same features.
        X : {array-like, sparse matrix} of shape (n_rows, n_features)
            The rows to predict.

        Returns
        -------
        mean, variance : ndarray of shape (n_draws, n_rows)
            The moments of a new observation. The variance is a read-only view.
        """
        parameters, X = check_draws_and_rows(self, parameters, X)
        if (parameters[:, -1] < 0).any():
            raise ValueError(
                "The last column of parameters is the noise variance, so it must not "
                "be negative."
            )
        mean = compute_linear_predictor(parameters[:, :-1], X)
        return mean, np.broadcast_to(parameters[:, -1:], mean.shape)

    def conditional_sample(
        self, parameters: Any, X: Any, random_state: Seed = None
    ) -> Array:
        """Simulate a new observation for each row and parameter vector.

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
            The observations.
        """
        mean, variance = self.conditional_moments(parameters, X)
        noise = self._make_rng(random_state).standard_normal(mean.shape)
        mean += np.sqrt(variance[:, :1]) * noise
        return mean

    def conditional_quantile(
        self, parameters: Any, X: Any, probabilities: Any
    ) -> Array:
        """Compute one quantile of a new observation for each parameter vector.

        Parameters
        ----------
        parameters : array-like of shape (n_draws, n_parameters)
            Draws from any fit of this model to the same features.
        X : {array-like, sparse matrix} of shape (n_rows, n_features)
            The rows to predict.
        probabilities : array-like of shape (n_draws,)
            The probability below each draw's quantile.

        Returns
        -------
        ndarray of shape (n_draws, n_rows)
            The quantiles.
        """
        mean, variance = self.conditional_moments(parameters, X)
        mean += np.sqrt(variance[:, :1]) * ndtri(np.reshape(probabilities, (-1, 1)))
        return mean

    @overload
    def predict(self, X: Any, return_std: Literal[False] = False) -> Array: ...

    @overload
    def predict(self, X: Any, return_std: Literal[True]) -> tuple[Array, Array]: ...

    def predict(self, X: Any, return_std: bool = False) -> Array | tuple[Array, Array]:
        """Predict the expected outcome, integrated over the posterior.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_rows, n_features)
            The rows to predict.
        return_std : bool, default=False
            Whether to return the predictive standard deviation too.

        Returns
        -------
        mean : ndarray of shape (n_rows,)
            The expected outcomes.
        std : ndarray of shape (n_rows,)
            With `return_std`, the sd of a new observation, noise included.
        """
        X = check_new_data(self, X)
        if not check_flag("return_std", return_std):
            return compute_linear_predictor(self._posterior.unit_posterior.mean, X)
        mean, leverage = compute_predictor_moments(self._posterior.unit_posterior, X)
        return mean, np.sqrt(self.posterior_mean_[-1] * (1 + leverage))

    def predict_interval(self, X: Any, level: float = 0.95) -> Array:
        """Find the exact central intervals on a new observation.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_rows, n_features)
            The rows to predict.
        level : float, default=0.95
            The probability inside each interval.

        Returns
        -------
        ndarray of shape (n_rows, 2)
            Lower and upper limits.
        """
        posterior = self._get_posterior()
        probabilities = get_interval_probabilities(level)
        mean, leverage = compute_predictor_moments(
            posterior.unit_posterior, check_new_data(self, X)
        )
        return posterior.compute_student_quantiles(
            mean, np.sqrt(1 + leverage), probabilities
        )
