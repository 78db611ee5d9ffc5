"""Vector functions of a coded row, whose sums are measured."""

from .base import BATCH_SIZE, UNCONSTRAINED, DensityFeatures, Design, Features
from .damped import DampedFeature, damp_values
from .moments import MomentFeatures
from .scores import ScoreFeatures
from .stacked import StackedDesign, StackedFeatures
from .tables import Axis, TableFeatures

__all__ = [
    "BATCH_SIZE",
    "UNCONSTRAINED",
    "Axis",
    "DampedFeature",
    "DensityFeatures",
    "Design",
    "Features",
    "MomentFeatures",
    "ScoreFeatures",
    "StackedDesign",
    "StackedFeatures",
    "TableFeatures",
    "damp_values",
]
