"""Additive models: a smooth effect for each feature, with learned shrinkage.

Only the two estimators are public. The other names serve the mixture, and
`synthesis.predictive`, which infers the same model from noisy scores.
"""

from ._base import AdditiveModel
from ._classifier import BayesianAdditiveClassifier
from ._prior import AdditivePrior, build_effect_prior, choose_knots
from ._regressor import BayesianAdditiveRegressor
from ._shrinkage import (
    compute_shrinkage_errors,
    learn_variances,
    make_initial_variances,
    solve_normal_model,
)
from ._solver import WeightDesign
from ._terms import share_between_knots, stack_entries

__all__ = [
    "AdditiveModel",
    "AdditivePrior",
    "BayesianAdditiveClassifier",
    "BayesianAdditiveRegressor",
    "WeightDesign",
    "build_effect_prior",
    "choose_knots",
    "compute_shrinkage_errors",
    "learn_variances",
    "make_initial_variances",
    "share_between_knots",
    "solve_normal_model",
    "stack_entries",
]
