"""Inference for a user-defined likelihood, by emcee."""

lazy from ._estimator import EmceeEstimator

__all__ = ["EmceeEstimator"]
