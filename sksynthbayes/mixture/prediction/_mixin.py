"""The prediction methods of `MixturePosteriorEstimator`."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Bunch
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import validate_data

from ..._utils.typing import Array
from ..._utils.validation import InvalidParameterError, check_flag
from ...models import convert_to_decision, map_row_blocks
from .._introspection import (
    EstimatorType,
    get_estimator_type,
    get_final_step,
)
from .._state import get_state
from ._predictor import Predictor

_ENCODED_WIDTH = 64  # An estimate, which affects only the block size.


def _is_supervised(mixture: Any) -> bool:
    return get_estimator_type(mixture.estimator) is not None


def _has_probabilities(mixture: Any) -> bool:
    is_classifier = get_estimator_type(mixture.estimator) is EstimatorType.CLASSIFIER
    return is_classifier and hasattr(get_final_step(mixture.estimator), "predict_proba")


class PredictionMixin:
    """Predicts for new rows, from a `MixtureState`."""

    def _predict_in_blocks(
        self, X: Any, method: Callable[[Predictor, Any], Array]
    ) -> Array:
        """Apply `method` to blocks of rows, as encoded rows can be far larger."""
        state = get_state(self)
        if state.validates_feature_names and len(getattr(X, "shape", ())) == 2:
            validate_data(self, X, skip_check_array=True, reset=False)
        draws = None if state.posterior is None else state.posterior.draws
        predictor = Predictor(
            state.get_predictors(),
            draws,
            state.classes,
            state.residuals,
            state.target_range,
        )

        def predict_block(rows: Any) -> Array:
            return method(predictor, state.encode_rows(rows))

        rows = state.select_features(X)
        return map_row_blocks(predict_block, rows, _ENCODED_WIDTH)

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any) -> Array:
        """Compute class probabilities, integrated over the mixed posterior.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_features)
            The rows to predict. Levels that the release lacks are accepted.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The probabilities, in the order of `classes_`.
        """
        return self._predict_in_blocks(X, Predictor.predict_mean)

    @available_if(_has_probabilities)
    def decision_function(self, X: Any) -> Array:
        """Compute the logarithms that correspond to `predict_proba`.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_features)
            The rows to predict.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_classes)
            With two classes, the log odds of the second; else the log probabilities.
        """
        return convert_to_decision(self.predict_proba(X))

    @available_if(_is_supervised)
    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Predict the most probable class, or the expected outcome.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_features)
            The rows to predict.
        return_std : bool, default=False
            Whether a regressor also returns the predictive standard deviation.

        Returns
        -------
        predictions : ndarray of shape (n_rows,)
            The classes, or the expected outcomes.
        std : ndarray of shape (n_rows,)
            With `return_std`, the sd of a new observation, noise included.
        """
        classes = get_state(self).classes
        if check_flag("return_std", return_std) and classes is not None:
            raise InvalidParameterError(
                "return_std needs a regressor. For a classifier, use predict_interval."
            )
        mean = self._predict_in_blocks(X, Predictor.predict_mean)
        if return_std:
            return mean, np.sqrt(self.predict_uncertainty(X).total)
        return mean if classes is None else classes[mean.argmax(axis=1)]

    @available_if(_is_supervised)
    def predict_interval(self, X: Any, level: float = 0.95) -> Array:
        """Find intervals on each class probability, or on a new observation.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_features)
            The rows to predict.
        level : float, default=0.95
            The probability inside each interval.

        Returns
        -------
        ndarray of shape (n_rows, n_classes, 2) or (n_rows, 2)
            Lower and upper endpoints.
        """
        return self._predict_in_blocks(
            X, lambda predictor, rows: predictor.predict_interval(rows, level)
        )

    @available_if(_is_supervised)
    def predict_uncertainty(self, X: Any) -> Bunch:
        """Split the variance of a new outcome, or of each class indicator.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_features)
            The rows to predict.

        Returns
        -------
        Bunch of ndarrays of shape (n_rows, n_classes) or (n_rows,)
            `outcome` is the noise that no data would remove. `within` is the
            uncertainty left within a data set, which a larger `size_ratio` removes.
            `between` is that between data sets: the real table's sampling error and
            the privacy noise. `total` is their sum.
        """
        variances = self._predict_in_blocks(X, Predictor.predict_variances)
        outcome, within, between = variances.swapaxes(0, 1)
        total = outcome + within + between
        return Bunch(outcome=outcome, within=within, between=between, total=total)

    @available_if(_is_supervised)
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy of a classifier, or the R² of a regressor.

        A score on private rows is outside the privacy guarantee.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_features)
            The rows to predict.
        y : array-like of shape (n_rows,)
            The true outcomes.
        sample_weight : array-like of shape (n_rows,), default=None
            The weight of each row.

        Returns
        -------
        float
            The score.
        """
        metric = r2_score if get_state(self).classes is None else accuracy_score
        return float(metric(y, self.predict(X), sample_weight=sample_weight))
