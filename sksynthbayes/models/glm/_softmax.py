"""The predictions of a classifier whose log odds are linear in its parameters."""

from abc import abstractmethod
from functools import cache, reduce
from typing import Any

import numpy as np
from scipy.special import expit, ndtr, ndtri, softmax
from scipy.stats import kstwobign
from sklearn.base import ClassifierMixin
from sklearn.utils.class_weight import compute_class_weight

from ..._utils.typing import Array
from ..._utils.validation import InvalidParameterError, check_positive
from .._base import PosteriorEstimator
from .._inputs import check_draws
from .._predictive import (
    convert_to_decision,
    get_interval_probabilities,
    map_row_blocks,
    predictive_interval,
    predictive_mean,
)
from ..distributions import NormalPosterior
from ._likelihoods import MAX_EXPONENT
from ._predictor import compute_linear_predictor, compute_predictor_moments


@cache
def _make_logistic_scale_mixture() -> tuple[Array, Array]:
    """Return the variances and weights of normals that mix to a logistic.

    Their sd is twice a Kolmogorov variable.

    References
    ----------
    Andrews and Mallows, "Scale Mixtures of Normal Distributions", 1974.
    """
    nodes = np.geomspace(0.28, 4.2, 18)
    weights = nodes * kstwobign.pdf(nodes)
    return 4 * nodes**2, weights / weights.sum()


def _integrate_probabilities(mean: Array, variance: Array) -> Array:
    """Integrate both class probabilities over normal log odds."""
    variances, weights = _make_logistic_scale_mixture()
    smaller = weights @ ndtr(-np.abs(mean) / np.sqrt(variances[:, None] + variance))
    pair = np.column_stack([smaller, 1 - smaller])
    return np.where(mean[:, None] > 0, pair, pair[:, ::-1])


def check_class_weight(name: str, value: Any) -> None:
    """Raise InvalidParameterError unless `value` is a valid `class_weight`."""
    if isinstance(value, dict):
        for label, weight in value.items():
            check_positive(f"{name}[{label!r}]", weight)
    elif value is not None and not (isinstance(value, str) and value == "balanced"):
        raise InvalidParameterError(
            f"{name} must be None, 'balanced' or a dict of weights, got {value!r}."
        )


class SoftmaxClassifier(ClassifierMixin, PosteriorEstimator):
    """A classifier with a block of coefficients for each class but the first."""

    classes_: Array
    class_weight: Any

    @abstractmethod
    def _encode_rows(self, X: Any) -> Any:
        """Validate new rows, and return the matrix that the coefficients multiply."""

    def _apply_class_weight(self, codes: Array, weights: Array) -> Array:
        """Return the rows' weights, times those of their classes `codes`."""
        if self.class_weight is None:
            return weights
        totals = np.bincount(codes, weights, len(self.classes_))
        # A class without weight has no row to reweight, and must not divide by zero.
        factors = compute_class_weight(
            self.class_weight,
            classes=self.classes_,
            y=self.classes_,
            sample_weight=np.where(totals > 0, totals, totals[totals > 0].mean()),
        )
        return weights * factors[codes]

    def _name_by_class(self, names: list[str]) -> list[str]:
        """Return the parameters' names, given those of one block."""
        if len(self.classes_) == 2:
            return names
        return [f"{name}[{label}]" for label in self.classes_[1:] for name in names]

    def _has_normal_log_odds(self) -> bool:
        posterior = self._get_posterior()
        return isinstance(posterior, NormalPosterior) and len(self.classes_) == 2

    def conditional_proba(self, parameters: Any, X: Any) -> Array:
        """Compute class probabilities under each of some parameter vectors.

        Parameters
        ----------
        parameters : array-like of shape (n_draws, n_parameters)
            Draws from any fit of this model to the same features and classes.
        X : array-like of shape (n_rows, n_features)
            The rows to predict.

        Returns
        -------
        ndarray of shape (n_draws, n_rows, n_classes)
            The probabilities.
        """
        X, parameters = self._encode_rows(X), check_draws(self, parameters)
        n_classes = len(self.classes_)
        blocks = parameters.reshape(len(parameters), n_classes - 1, -1)
        log_odds = compute_linear_predictor(blocks.swapaxes(0, 1), X).mT
        # With classes on the first axis, every operation is on contiguous rows.
        odds = np.empty((n_classes, *log_odds.shape[1:]))
        if log_odds.max(initial=0.0) < MAX_EXPONENT:
            np.exp(log_odds, out=odds[1:])
            np.add(reduce(np.add, odds[1:]), 1, out=odds[0])
            np.reciprocal(odds[0], out=odds[0])
            odds[1:] *= odds[0]
        else:
            odds[0], odds[1:] = 0, log_odds
            odds = softmax(odds, axis=0)
        return odds.T

    def predict_proba(self, X: Any) -> Array:
        """Compute class probabilities, integrated over the posterior.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The rows to predict.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The probabilities, in the order of `classes_`.
        """
        if not self._has_normal_log_odds():
            return predictive_mean(self, self._get_integration_draws(), X)
        moments = np.array(
            compute_predictor_moments(self._posterior, self._encode_rows(X))
        )
        return map_row_blocks(lambda m: _integrate_probabilities(*m.T), moments.T, 256)

    def decision_function(self, X: Any) -> Array:
        """Compute the logarithms that correspond to `predict_proba`.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The rows to predict.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_classes)
            With two classes, the log odds of the second; else the log probabilities.
        """
        return convert_to_decision(self.predict_proba(X))

    def predict(self, X: Any) -> Array:
        """Predict the most probable class.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The rows to predict.

        Returns
        -------
        ndarray of shape (n_rows,)
            The labels.
        """
        class_indices = self.predict_proba(X).argmax(axis=1)
        return self.classes_[class_indices]

    def predict_interval(self, X: Any, level: float = 0.95) -> Array:
        """Find central credible intervals on the class probabilities.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The rows to predict.
        level : float, default=0.95
            The posterior probability inside each interval.

        Returns
        -------
        ndarray of shape (n_rows, n_classes, 2)
            Lower and upper limits.
        """
        if not self._has_normal_log_odds():
            return predictive_interval(self, self._get_integration_draws(), X, level)
        mean, variance = compute_predictor_moments(
            self._posterior, self._encode_rows(X)
        )
        limits = mean[:, None] + np.outer(
            np.sqrt(variance), ndtri(get_interval_probabilities(level))
        )
        return expit(np.stack([-limits[:, ::-1], limits], axis=1))
