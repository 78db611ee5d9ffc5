"""Bayesian logistic regression."""

from typing import Any

import numpy as np

from ..._utils.typing import Array, Seed
from .._inputs import check_new_data, encode_classes
from ._base import GeneralizedLinearModel
from ._design import Design
from ._likelihoods import CategoricalLikelihood
from ._priors import compute_automatic_precision
from ._softmax import SoftmaxClassifier, check_class_weight

_AUTOMATIC_SCALE = 10.0


class BayesianLogisticRegression(SoftmaxClassifier, GeneralizedLinearModel):
    """Logistic regression with a posterior, for two or more classes.

    The parameters are the intercept, then the features' coefficients, of the log
    odds against the first class. With more than two classes there is one such block
    for each later class. A class that only rows of weight zero have is kept.

    Parameters
    ----------
    prior_scale : "auto" or float, default="auto"
        A number is the sd of a zero-mean normal prior on every coefficient, the
        intercept included. "auto" gives sd 10 to the change in log odds over a
        typical change in a feature, and to the log odds at the centre of the data,
        so that the features need no scaling.
    fit_intercept : bool, default=True
        Whether the model has an intercept.
    method : {"laplace", "emcee"}, default="laplace"
        A normal approximation at the mode, or Markov chain Monte Carlo, which is
        slower but captures the skewed posteriors of small or separable data.
    random_state : int, Generator or None, default=None
        Seeds the chain, and `sample_posterior`.
    class_weight : dict, "balanced" or None, default=None
        Multiplies each class's counts, as in scikit-learn. The posterior then
        describes the reweighted rows, as if they had been observed.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted class labels.
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
        The posterior mean of the features' coefficients. With more than two classes,
        the row of the first class is zero.
    intercept_ : ndarray of shape (1,) or (n_classes,)
        The posterior mean of the intercepts, or zeros if `fit_intercept` is False.
    parameter_names_ : ndarray of shape (n_parameters,)
        "intercept", then the features. With more than two classes, each name ends
        in its class, as in "age[high]".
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
    >>> from sksynthbayes.models import BayesianLogisticRegression
    >>> X, y, counts = [[0], [0], [1], [1]], [0, 1, 0, 1], [80, 20, 40, 60]
    >>> model = BayesianLogisticRegression().fit(X, y, sample_weight=counts)
    >>> model.credible_interval().round(1)
    array([[-1.9, -0.9],
           [ 1.2,  2.4]])
    >>> model.predict_proba([[1]]).round(2)
    array([[0.4, 0.6]])
    """

    def __init__(
        self,
        prior_scale: float | str = "auto",
        fit_intercept: bool = True,
        method: str = "laplace",
        random_state: Seed = None,
        *,
        class_weight: Any = None,
    ) -> None:
        super().__init__(prior_scale, fit_intercept, method, random_state)
        self.class_weight = class_weight

    def _weight_rows(self, y: Array, weights: Array) -> Array:
        check_class_weight("class_weight", self.class_weight)
        return self._apply_class_weight(y, weights)

    def _encode_target(self, y: Array) -> tuple[Array, int]:
        self.classes_, codes = encode_classes(y)
        return codes, len(self.classes_) - 1

    def _make_likelihood(self, y: Array, weights: Array) -> CategoricalLikelihood:
        return CategoricalLikelihood(y, weights, len(self.classes_))

    def _make_automatic_prior(self, design: Design, null: Array) -> tuple[Array, Array]:
        precision = compute_automatic_precision(
            design, _AUTOMATIC_SCALE, _AUTOMATIC_SCALE
        )
        if (n_classes := len(self.classes_)) > 2:
            # The prior of each pair of classes is independent of the reference class.
            precision = np.kron(2 * (np.eye(n_classes - 1) - 1 / n_classes), precision)
        return np.zeros_like(null), precision

    def _get_coefficient_means(self) -> Array:
        means = self.posterior_mean_.reshape(len(self.classes_) - 1, -1)
        # As in scikit-learn, a multiclass model has one row for every class.
        return means if len(means) == 1 else np.insert(means, 0, 0.0, axis=0)

    def _make_parameter_names(self, features: list[str]) -> list[str]:
        return self._name_by_class(super()._make_parameter_names(features))

    def _encode_rows(self, X: Any) -> Any:
        return check_new_data(self, X)
