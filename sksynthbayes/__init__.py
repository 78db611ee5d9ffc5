"""Honest Bayesian uncertainty from differentially private data."""

lazy from ._utils.progress import show_progress
lazy from .analysis import Description, Estimand, Regression, load_analysis
lazy from .domain import Categorical, Numeric
lazy from .evaluation import compare_release, plan_release
lazy from .exceptions import (
    BudgetExceededError,
    NoiseDominatesWarning,
    ReleaseFileError,
    UnmeasuredMarginalWarning,
)
lazy from .mixture import (
    MixturePosteriorEstimator,
    TableEncoder,
    check_calibration,
    check_model,
    combine_estimates,
    score_interval_efficiency,
    total_variation,
)
lazy from .models import (
    BayesianAdditiveClassifier,
    BayesianAdditiveRegressor,
    BayesianGaussian,
    BayesianLinearRegression,
    BayesianLogisticRegression,
    BayesianPoissonRegression,
    EmceeEstimator,
    check_posterior_estimator,
)
lazy from .privacy.accounting.budget import PrivacyBudget
lazy from .synthesis import (
    GaussianSynthesizer,
    NoiseAwareSynthesizer,
    Release,
    load_release,
)

__version__ = "0.1.0"

__all__ = [
    "BayesianAdditiveClassifier",
    "BayesianAdditiveRegressor",
    "BayesianGaussian",
    "BayesianLinearRegression",
    "BayesianLogisticRegression",
    "BayesianPoissonRegression",
    "BudgetExceededError",
    "Categorical",
    "Description",
    "EmceeEstimator",
    "Estimand",
    "GaussianSynthesizer",
    "MixturePosteriorEstimator",
    "NoiseAwareSynthesizer",
    "NoiseDominatesWarning",
    "Numeric",
    "PrivacyBudget",
    "Regression",
    "Release",
    "ReleaseFileError",
    "TableEncoder",
    "UnmeasuredMarginalWarning",
    "check_calibration",
    "check_model",
    "check_posterior_estimator",
    "combine_estimates",
    "compare_release",
    "load_analysis",
    "load_release",
    "plan_release",
    "score_interval_efficiency",
    "show_progress",
    "total_variation",
]
