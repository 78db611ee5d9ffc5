"""Bayesian generalised linear models."""

lazy from ._linear import BayesianLinearRegression
lazy from ._logistic import BayesianLogisticRegression
lazy from ._poisson import BayesianPoissonRegression

__all__ = [
    "BayesianLinearRegression",
    "BayesianLogisticRegression",
    "BayesianPoissonRegression",
]
