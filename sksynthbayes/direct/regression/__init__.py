"""Linear regression from several parties' noisy sufficient statistics."""

lazy from ._estimator import DistributedLinearRegression
lazy from ._party import PartySummary, RegressionParty

__all__ = ["DistributedLinearRegression", "PartySummary", "RegressionParty"]
