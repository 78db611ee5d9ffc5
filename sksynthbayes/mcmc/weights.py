"""Reductions of log weights, categorical sampling and resampling."""

import numpy as np
from scipy.special import softmax

from .._utils.typing import Array


def logsumexp(log_values: Array) -> Array:
    """Return log Σ exp over the last axis, without SciPy's overhead per call."""
    maximum = log_values.max(axis=-1)
    return maximum + np.log(
        np.exp(np.maximum(log_values - maximum[..., None], -700.0)).sum(axis=-1)
    )


def compute_effective_size(log_weights: Array) -> float:
    """Return the effective sample size of particles with `log_weights`."""
    weights = softmax(log_weights)
    return float(1 / (weights @ weights))


def sample_categorical(
    rng: np.random.Generator, log_weights: Array, axis: int = -1
) -> Array:
    """Return one random index along `axis`, by the Gumbel-max method."""
    return np.argmax(log_weights + rng.gumbel(size=log_weights.shape), axis=axis)


def resample_systematically(
    rng: np.random.Generator, weights: Array, size: int
) -> Array:
    """Return `size` sorted indices, by systematic resampling of `weights`."""
    cumulative = np.cumsum(weights)
    points = (rng.random() + np.arange(size)) / size * cumulative[-1]
    return np.searchsorted(cumulative[:-1], points, side="right")


def resample_particles(
    rng: np.random.Generator, log_weights: Array, size: int | None = None
) -> Array:
    """Return the sorted indices of `size` particles, by systematic resampling."""
    size = len(log_weights) if size is None else size
    return resample_systematically(rng, softmax(log_weights), size)
