"""Bayesian estimators, independent of privacy and synthesis."""

lazy from ._checks import check_posterior_estimator
lazy from ._draws import ParameterFunction as ParameterFunction
lazy from ._draws import export_to_arviz as export_to_arviz
lazy from ._draws import transform_draws as transform_draws
lazy from ._predictive import convert_to_decision as convert_to_decision
lazy from ._predictive import (
    get_interval_probabilities,
    map_row_blocks,
    predictive_interval,
    predictive_mean,
)
lazy from ._residuals import PredictionGroups as PredictionGroups
lazy from ._residuals import ResidualDistribution as ResidualDistribution
lazy from ._summary import PosteriorSummaryMixin as PosteriorSummaryMixin
lazy from .additive import BayesianAdditiveClassifier, BayesianAdditiveRegressor
lazy from .custom import EmceeEstimator
lazy from .distributions import (
    GaussianBelief,
    draw_gaussians,
    gaussian_statistics,
    update_gaussian,
)
lazy from .distributions import NormalPosterior as NormalPosterior
lazy from .gaussian import BayesianGaussian
lazy from .gaussian import make_gaussian_prior as make_gaussian_prior
lazy from .glm import (
    BayesianLinearRegression,
    BayesianLogisticRegression,
    BayesianPoissonRegression,
)

# Names imported `as` themselves serve the other subpackages, and are not public.
__all__ = [
    "BayesianAdditiveClassifier",
    "BayesianAdditiveRegressor",
    "BayesianGaussian",
    "BayesianLinearRegression",
    "BayesianLogisticRegression",
    "BayesianPoissonRegression",
    "EmceeEstimator",
    "GaussianBelief",
    "check_posterior_estimator",
    "draw_gaussians",
    "gaussian_statistics",
    "get_interval_probabilities",
    "map_row_blocks",
    "predictive_interval",
    "predictive_mean",
    "update_gaussian",
]
