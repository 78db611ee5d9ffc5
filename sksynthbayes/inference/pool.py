"""A distribution over rows, held as weighted rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq

from .._utils.typing import Array
from .features import DensityFeatures

type Potential = Sequence[tuple[DensityFeatures, Array]]
"""A log density: the sum over its parts of the features times their coefficients."""

# The Kullback-Leibler divergence of one step. If the log ratios are normal, the
# weights keep an effective share of exp(-2 * 0.6) = 0.3.
_MAX_DIVERGENCE = 0.6


@dataclass(frozen=True, eq=False)
class Pool:
    """Rows as codes of shape (n_columns, n_rows), and weights that sum to n."""

    codes: Array
    weights: Array

    def reweight(self, log_ratios: Array) -> Pool:
        """Return the pool with its weights multiplied by exp(`log_ratios`)."""
        with np.errstate(divide="ignore"):
            logs = np.log(self.weights) + log_ratios
        weights = np.exp(logs - logs.max())
        return Pool(self.codes, weights * (self.weights.sum() / weights.sum()))

    def limit_step(self, log_ratios: Array, n_steps: int = 1) -> float:
        """Return the share of `log_ratios`, up to 1, that the weights can follow.

        It has the divergence of `n_steps` steps at most.
        """
        is_present = self.weights > 0
        logs = np.log(self.weights[is_present]) - np.log(self.weights.sum())
        log_ratios = log_ratios[is_present]

        def compute_excess(step: float) -> float:
            tilted = logs + step * log_ratios
            weights = np.exp(tilted - (largest := tilted.max()))
            total = weights.sum()
            divergence = step * (weights @ log_ratios) / total - np.log(total) - largest
            return divergence - n_steps * _MAX_DIVERGENCE

        if compute_excess(1) <= 0:
            return 1.0
        return brentq(compute_excess, 0, 1, xtol=1e-9, rtol=0.05)


def evaluate_potential(potential: Potential, codes: Array) -> Array:
    """Return the log density of each row, up to a constant."""
    parts = (features.bind(codes).evaluate(own) for features, own in potential)
    return sum(parts, np.zeros(codes.shape[1]))


def compute_effective_size(weights: Array) -> float:
    """Return Kish's effective sample size."""
    return float(weights.sum() ** 2 / (weights @ weights))


def resample_systematically(
    weights: Array, n_rows: int, rng: np.random.Generator
) -> Array:
    """Return sorted row indices, each within one of its expected number of times."""
    cumulative = weights.cumsum()
    below = np.floor(cumulative / cumulative[-1] * n_rows + rng.random()).astype(int)
    return np.repeat(np.arange(len(weights)), np.diff(below.clip(0, n_rows), prepend=0))


def merge_duplicates(codes: Array, weights: Array | None = None) -> Pool:
    """Return the distinct rows in sorted order, each with its total weight."""
    order = np.lexsort(codes[::-1])
    codes = codes.take(order, axis=1)
    is_first = np.r_[True, (codes[:, 1:] != codes[:, :-1]).any(axis=0)]
    totals = np.bincount(
        is_first.cumsum() - 1, None if weights is None else weights[order]
    )
    return Pool(codes[:, is_first], totals.astype(float))
