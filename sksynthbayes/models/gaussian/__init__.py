"""Conjugate inference on the mean and covariance of Gaussian rows."""

lazy from ._estimator import BayesianGaussian
lazy from ._prior import make_gaussian_prior

__all__ = ["BayesianGaussian", "make_gaussian_prior"]
