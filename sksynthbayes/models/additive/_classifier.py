"""The Bayesian additive classifier."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from ..._utils.typing import Array, Seed
from .._inputs import encode_classes
from ..distributions import NormalPosterior
from ..glm._likelihoods import CategoricalLikelihood
from ..glm._softmax import SoftmaxClassifier, check_class_weight
from ._base import PARAMETER_CHECKS, AdditiveModel
from ._solver import PredictorFit, WeightDesign, fit_predictor


class BayesianAdditiveClassifier(AdditiveModel, SoftmaxClassifier):
    """A classifier whose log odds are a sum of one smooth effect for each feature.

    It takes a table as it is, with text, dates and missing values. A number's effect
    is linear between knots and constant beyond them. How far each effect is shrunk
    towards a line, and towards zero, is learned from the data.

    Parameters
    ----------
    n_knots : int, default=16
        The most knots of a number, which lie at its quantiles.
    categorical : list, default=()
        Columns of numbers to treat as levels.
    class_weight : dict, "balanced" or None, default=None
        Multiplies each class's counts, as in scikit-learn. The posterior then
        describes the reweighted rows, as if they had been observed.
    random_state : int, Generator or None, default=None
        Seeds `sample_posterior`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted class labels.
    feature_importances_ : ndarray of shape (n_features,)
        The sd of each feature's effect over the rows, scaled to sum to 1.
    parameter_names_ : ndarray of shape (n_parameters,)
        "intercept", then the effect at each knot and level, as in "age=40", on the
        log odds against the first class. With more than two classes, each name ends
        in its class.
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
    Hastie and Tibshirani (1986). Generalized additive models. Statistical Science, 1.

    Examples
    --------
    >>> from sksynthbayes import BayesianAdditiveClassifier
    >>> from sksynthbayes.datasets import load_adult
    >>> table = load_adult()[:2000]
    >>> X, y = table[["age", "gender"]], table["income"]
    >>> model = BayesianAdditiveClassifier().fit(X, y)
    >>> (model.summarize_effect("gender")["lower"] > 0).to_dict()
    {'Female': False, 'Male': True}
    """

    _parameter_checks = PARAMETER_CHECKS | {"class_weight": check_class_weight}
    _predictor: PredictorFit

    def __init__(
        self,
        n_knots: int = 16,
        *,
        categorical: Sequence[Hashable] = (),
        class_weight: Any = None,
        random_state: Seed = None,
    ) -> None:
        self.n_knots = n_knots
        self.categorical = categorical
        self.class_weight = class_weight
        self.random_state = random_state

    def _encode_target(self, y: Array, weights: Array) -> tuple[Array, Array, int]:
        self.classes_, codes = encode_classes(y)
        return codes, self._apply_class_weight(codes, weights), len(self.classes_) - 1

    def _fit_design(
        self, design: WeightDesign, y: Array, weights: Array, reference: Any
    ) -> NormalPosterior:
        if reference and not np.array_equal(reference.classes_, self.classes_):
            raise ValueError(
                f"y has the classes {self.classes_.tolist()}, but reference has "
                f"{reference.classes_.tolist()}. Add a row of weight 0 for each that "
                "is absent."
            )
        likelihood = CategoricalLikelihood(y, weights, len(self.classes_))
        self._predictor = fit_predictor(
            design, lambda _: likelihood, reference and reference._predictor
        )
        return design.compute_effects(self._predictor.posterior)

    def _get_effect_blocks(self) -> Sequence[Hashable]:
        return [*self.classes_[1:]]

    def _make_parameter_names(self, features: list[str]) -> list[str]:
        return self._name_by_class(self._name_block(features))
