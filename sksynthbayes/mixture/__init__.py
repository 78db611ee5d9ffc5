"""Mixing the posteriors of many synthetic data sets."""

lazy from ._encoder import TableEncoder
lazy from ._estimator import MixturePosteriorEstimator
lazy from ._introspection import draw_parameters as draw_parameters
lazy from ._introspection import get_final_step as get_final_step
lazy from ._state import get_state as get_state
lazy from .diagnostics._calibration import CalibrationCheck, check_calibration
lazy from .diagnostics._model_check import ModelCheck, check_model
lazy from .diagnostics._reanalysis import make_reanalysis as make_reanalysis
lazy from .diagnostics._total_variation import total_variation
lazy from .posterior._combining import combine_estimates
lazy from .posterior._gaussian_approximation import GaussianApproximation
lazy from .posterior._intervals import (
    compute_parameter_interval as compute_parameter_interval,
)
lazy from .prediction._scoring import score_interval_efficiency
lazy from .sources._lookup import require_release as require_release

# Names imported `as` themselves serve the other subpackages, and are not public.
__all__ = [
    "CalibrationCheck",
    "GaussianApproximation",
    "MixturePosteriorEstimator",
    "ModelCheck",
    "TableEncoder",
    "check_calibration",
    "check_model",
    "combine_estimates",
    "score_interval_efficiency",
    "total_variation",
]
