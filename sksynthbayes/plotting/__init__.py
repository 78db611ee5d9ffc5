"""Plots of a mixture and of its checks, as scikit-learn Displays.

They need matplotlib, which is imported only when one is drawn.
"""

lazy from ._convergence import ConvergenceDisplay
lazy from ._coverage import CoverageDisplay
lazy from ._effect import EffectDisplay
lazy from ._forest import ForestDisplay
lazy from ._marginals import MarginalDisplay
lazy from ._mixture import MixtureDisplay
lazy from ._plan import PlanDisplay

__all__ = [
    "ConvergenceDisplay",
    "CoverageDisplay",
    "EffectDisplay",
    "ForestDisplay",
    "MarginalDisplay",
    "MixtureDisplay",
    "PlanDisplay",
]
