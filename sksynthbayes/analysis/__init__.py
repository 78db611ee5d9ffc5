"""Analyses as values: regressions by formula, descriptions and any statistic."""

lazy from ._base import Analysis as Analysis
lazy from ._base import parse_analysis as parse_analysis
lazy from ._dataset import Dataset as Dataset
lazy from ._description import Description
lazy from ._dry_run import check_analysis as check_analysis
lazy from ._estimand import Estimand
lazy from ._estimate import Estimate as Estimate
lazy from ._estimate import check_estimates as check_estimates
lazy from ._levels import ColumnLevels as ColumnLevels
lazy from ._levels import Levels as Levels
lazy from ._levels import get_published_levels as get_published_levels
lazy from ._levels import infer_column_levels as infer_column_levels
lazy from ._request import load_analysis
lazy from ._spec import AnalysisSpec as AnalysisSpec
lazy from ._spec import BoundAnalysis as BoundAnalysis
lazy from .regression._effects import Effects as Effects
lazy from .regression._effects import make_marginal_effects as make_marginal_effects
lazy from .regression._effects import make_prediction_grid as make_prediction_grid
lazy from .regression._estimator import Regression
lazy from .regression._model import RegressionModel as RegressionModel
lazy from .regression._prediction import OutcomeModel as OutcomeModel
lazy from .scores._function import ScoreFunction as ScoreFunction
lazy from .scores._lookup import CodeGrid as CodeGrid
lazy from .scores._lookup import LookupTable as LookupTable

# Names imported `as` themselves serve the other subpackages, and are not public.
__all__ = ["Description", "Estimand", "Regression", "load_analysis"]
