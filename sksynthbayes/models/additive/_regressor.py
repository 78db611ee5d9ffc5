"""The Bayesian additive regressor."""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any, Literal, overload

import numpy as np
from scipy.linalg import block_diag
from sklearn.base import RegressorMixin

from ..._utils.typing import Array, Seed
from ..._utils.validation import check_flag, check_option
from .._inputs import check_draws, check_numeric_target
from .._predictive import map_row_blocks, predictive_interval
from .._residuals import ResidualDistribution
from ..distributions import NormalPosterior
from ..glm._predictor import compute_linear_predictor, compute_predictor_moments
from ._base import PARAMETER_CHECKS, AdditiveModel
from ._mean_model import MeanModel, fit_mean_model
from ._solver import WeightDesign

_MIN_SPREAD = 1e-6  # In sds of y; an exact fit would have no log spread.


class BayesianAdditiveRegressor(RegressorMixin, AdditiveModel):
    """A regression with one smooth effect for each feature, on its mean and its spread.

    It takes a table as it is, with text, dates and missing values. A number's effect
    is linear between knots and constant beyond them. How far each effect is shrunk
    towards a line, and towards zero, is learned from the data.

    The residuals keep their own shape, which may change with the prediction. So
    intervals follow a skewed target, and stay within the range of `y`.

    Parameters
    ----------
    n_knots : int, default=16
        The most knots of a number, which lie at its quantiles.
    link : {"auto", "identity", "log"}, default="auto"
        Whether the effects add to the mean, or to its logarithm. "auto" takes the one
        with the smaller squared error, and "identity" if `y` has a negative value.
    categorical : list, default=()
        Columns of numbers to treat as levels.
    random_state : int, Generator or None, default=None
        Seeds `sample_posterior` and `conditional_sample`.

    Attributes
    ----------
    link_ : {"identity", "log"}
        The link that was fitted.
    feature_importances_ : ndarray of shape (n_features,)
        The sd of each feature's effect on the mean, scaled to sum to 1.
    parameter_names_ : ndarray of shape (n_parameters,)
        "intercept", then the effect at each knot and level, as in "age=40". The same
        follow for the log of the mean absolute residual, as in "age=40[spread]".
    posterior_mean_ : ndarray of shape (n_parameters,)
        The posterior mean.
    posterior_covariance_ : ndarray of shape (n_parameters, n_parameters)
        The posterior covariance.
    n_features_in_ : int
        The number of features.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The features' names, if `X` had any.

    References
    ----------
    Rigby and Stasinopoulos (2005). Generalized additive models for location, scale and
    shape. Journal of the Royal Statistical Society C, 54(3).

    Examples
    --------
    >>> from sksynthbayes import BayesianAdditiveRegressor
    >>> from sksynthbayes.datasets import load_adult
    >>> table = load_adult()[:2000]
    >>> X, y = table[["marital-status", "gender"]], table["age"]
    >>> model = BayesianAdditiveRegressor().fit(X, y)
    >>> bool(model.predict_interval(X).min() >= y.min())
    True
    """

    _parameter_checks = PARAMETER_CHECKS | {
        "link": partial(check_option, options=("auto", "identity", "log"))
    }
    _mean: MeanModel
    _spread: MeanModel
    _residuals: ResidualDistribution

    def __init__(
        self,
        n_knots: int = 16,
        *,
        link: str = "auto",
        categorical: Sequence[Hashable] = (),
        random_state: Seed = None,
    ) -> None:
        self.n_knots = n_knots
        self.link = link
        self.categorical = categorical
        self.random_state = random_state

    def _encode_target(self, y: Array, weights: Array) -> tuple[Array, Array, int]:
        return check_numeric_target(y), weights, 2

    def _list_links(self, y: Array, reference: Any) -> list[str]:
        link = reference.link_ if reference else self.link
        allows_log = y.min() >= 0 and y.max() > 0
        if link == "log" and not allows_log and not reference:
            raise ValueError(
                "link='log' needs a y that is never negative, and not always zero. "
                "Use link='identity'."
            )
        return ["identity", "log"][: 1 + allows_log] if link == "auto" else [link]

    def _fit_design(
        self, design: WeightDesign, y: Array, weights: Array, reference: Any
    ) -> NormalPosterior:
        fits = [
            fit_mean_model(design, y, weights, link, reference and reference._mean)
            for link in self._list_links(y, reference)
        ]
        self._mean, means = min(fits, key=lambda fit: weights @ (y - fit[1]) ** 2)
        self.link_, means = self._mean.link, means.clip(y.min(), y.max())
        distances = np.abs(y - means).clip(_MIN_SPREAD * self._mean.unit)
        self._spread, spreads = fit_mean_model(
            design, distances, weights, "log", reference and reference._spread
        )
        self._residuals = (
            reference._residuals
            if reference
            else ResidualDistribution.from_rows(y, means, spreads, weights)
        )
        variances = self._residuals.compute_variances(means, spreads)
        blocks = [
            self._mean.compute_effects(design, weights * variances),
            self._spread.compute_effects(design),
        ]
        return NormalPosterior(
            np.concatenate([block.mean for block in blocks]),
            block_diag(*(block.factor for block in blocks)),
        )

    def _get_effect_blocks(self) -> Sequence[Hashable]:
        return ["mean"]

    def _make_parameter_names(self, features: list[str]) -> list[str]:
        names = self._name_block(features)
        return names + [f"{name}[spread]" for name in names]

    def _invert_link(self, predictor: Array) -> Array:
        low, high = self._residuals.support
        if self.link_ == "log":
            predictor = np.exp(predictor.clip(max=np.log(max(high, 1e-300))))
        return predictor.clip(low, high)

    def _compute_means_and_spreads(
        self, parameters: Any, X: Any
    ) -> tuple[Array, Array]:
        rows, parameters = self._encode_rows(X), check_draws(self, parameters)
        mean, log_spread = np.split(parameters, 2, axis=1)
        low, high = self._residuals.support
        # No mean absolute residual exceeds the outcome's range.
        limit = np.log(max(high - low, _MIN_SPREAD * self._mean.unit))
        spreads = np.exp(compute_linear_predictor(log_spread, rows).clip(max=limit))
        return self._invert_link(compute_linear_predictor(mean, rows)), spreads

    def conditional_moments(self, parameters: Any, X: Any) -> tuple[Array, Array]:
        """Compute the outcome's moments under each of some parameter vectors.

        Parameters
        ----------
        parameters : array-like of shape (n_draws, n_parameters)
            Draws from this fit, or from one that `fit_like` made of it.
        X : DataFrame or array-like of shape (n_rows, n_features)
            The rows to predict.

        Returns
        -------
        mean, variance : ndarray of shape (n_draws, n_rows)
            The moments of a new observation.
        """
        means, spreads = self._compute_means_and_spreads(parameters, X)
        return means, self._residuals.compute_variances(means, spreads)

    def conditional_quantile(
        self, parameters: Any, X: Any, probabilities: Any
    ) -> Array:
        """Compute one quantile of a new observation for each parameter vector.

        Parameters
        ----------
        parameters : array-like of shape (n_draws, n_parameters)
            Draws from this fit, or from one that `fit_like` made of it.
        X : DataFrame or array-like of shape (n_rows, n_features)
            The rows to predict.
        probabilities : array-like of shape (n_draws,)
            The probability below each draw's quantile.

        Returns
        -------
        ndarray of shape (n_draws, n_rows)
            The quantiles.
        """
        means, spreads = self._compute_means_and_spreads(parameters, X)
        probabilities = np.reshape(probabilities, (-1, 1))
        return self._residuals.compute_quantiles(means, spreads, probabilities)

    def conditional_sample(
        self, parameters: Any, X: Any, random_state: Seed = None
    ) -> Array:
        """Simulate a new observation for each row and parameter vector.

        Parameters
        ----------
        parameters : array-like of shape (n_draws, n_parameters)
            Draws from this fit, or from one that `fit_like` made of it.
        X : DataFrame or array-like of shape (n_rows, n_features)
            The rows to predict.
        random_state : int, Generator or None, default=None
            None uses the estimator's `random_state`.

        Returns
        -------
        ndarray of shape (n_draws, n_rows)
            The observations.
        """
        means, spreads = self._compute_means_and_spreads(parameters, X)
        probabilities = self._make_rng(random_state).random(means.shape)
        return self._residuals.compute_quantiles(means, spreads, probabilities)

    @overload
    def predict(self, X: Any, return_std: Literal[False] = False) -> Array: ...

    @overload
    def predict(self, X: Any, return_std: Literal[True]) -> tuple[Array, Array]: ...

    def predict(self, X: Any, return_std: bool = False) -> Array | tuple[Array, Array]:
        """Predict the expected outcome, integrated over the posterior.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_features)
            The rows to predict.
        return_std : bool, default=False
            Whether to return the predictive standard deviation too.

        Returns
        -------
        mean : ndarray of shape (n_rows,)
            The expected outcomes, within the range of `y`.
        std : ndarray of shape (n_rows,)
            With `return_std`, the sd of a new observation, noise included.
        """
        rows, posterior = self._encode_rows(X), self._posterior
        size, n_weights = rows.shape[1], posterior.factor.shape[1] // 2
        block = NormalPosterior(
            posterior.mean[:size], posterior.factor[:size, :n_weights]
        )
        predictor = compute_linear_predictor(block.mean, rows)
        if self.link_ == "log":
            predictor += compute_predictor_moments(block, rows)[1] / 2
        mean = self._invert_link(predictor)
        if not check_flag("return_std", return_std):
            return mean
        draws = self._get_integration_draws()

        def compute_variances(block: Any) -> Array:
            means, variances = self.conditional_moments(draws, block)
            return means.var(axis=0) + variances.mean(axis=0)

        return mean, np.sqrt(map_row_blocks(compute_variances, X, len(draws)))

    def predict_interval(self, X: Any, level: float = 0.95) -> Array:
        """Find central intervals on a new observation.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_features)
            The rows to predict.
        level : float, default=0.95
            The probability inside each interval.

        Returns
        -------
        ndarray of shape (n_rows, 2)
            Lower and upper limits.
        """
        return predictive_interval(self, self._get_integration_draws(), X, level)
