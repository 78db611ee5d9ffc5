"""Likelihoods of generalised linear models, as functions of the linear predictor.

A predictor has shape (..., n_outputs, n_rows). Constants are omitted.
"""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from ..._utils.typing import Array
from ._design import GramSource

MAX_EXPONENT = 690.0  # Sums of exponentials up to this one do not overflow.


class Likelihood(ABC):
    """The likelihood of weighted outcomes."""

    n_outputs = 1

    def __init__(self, y: Array, weights: Array) -> None:
        self.weights = weights
        self.weighted_outcomes = (weights * y).reshape(self.n_outputs, -1)

    def compute_log_likelihood(self, predictor: Array) -> tuple[Array, Array]:
        """Return the log-likelihood, and the expected outcome of each row."""
        cumulant, mean = self._compute_cumulant(predictor)
        flat = predictor.reshape(*predictor.shape[:-2], -1)
        return flat @ self.weighted_outcomes.ravel() - cumulant @ self.weights, mean

    @abstractmethod
    def _compute_cumulant(self, predictor: Array) -> tuple[Array, Array]:
        """Return each row's log normaliser (..., n_rows), and its gradient."""

    @abstractmethod
    def compute_information(self, design: GramSource, mean: Array) -> Array:
        """Return minus the Hessian in the coefficients, given expected outcomes."""

    @abstractmethod
    def compute_null_predictor(self) -> Array:
        """Return the constant predictor that approximately fits best, (n_outputs,)."""


class CategoricalLikelihood(Likelihood):
    """Softmax, with the predictor of the first class fixed at zero."""

    def __init__(self, codes: Array, weights: Array, n_classes: int) -> None:
        self.n_outputs = n_classes - 1
        super().__init__(codes == np.arange(1, n_classes)[:, None], weights)

    def _compute_cumulant(self, predictor: Array) -> tuple[Array, Array]:
        max_predictor: Any = 0.0
        if predictor.max(initial=0.0) > MAX_EXPONENT:
            max_predictor = predictor.max(axis=-2, initial=0.0, keepdims=True)
            predictor = predictor - max_predictor
        odds = np.exp(predictor)
        total = odds.sum(axis=-2, keepdims=True)
        total += np.exp(-max_predictor)
        odds /= total
        np.log(total, out=total)
        total += max_predictor
        return total[..., 0, :], odds

    def compute_information(self, design: GramSource, mean: Array) -> Array:
        size, weighted = design.n_columns, self.weights * mean
        blocks = np.empty((self.n_outputs, size, self.n_outputs, size))
        for k in range(self.n_outputs):
            blocks[k, :, k] = design.compute_gram(weighted[k] * (1 - mean[k]))
            for j in range(k):
                blocks[k, :, j] = blocks[j, :, k] = -design.compute_gram(
                    weighted[k] * mean[j]
                )
        return blocks.reshape(self.n_outputs * size, -1)

    def compute_null_predictor(self) -> Array:
        counts = self.weighted_outcomes.sum(axis=1)
        first = max(self.weights.sum() - counts.sum(), 0.0)
        return np.log((counts + 0.5) / (first + 0.5))


class PoissonLikelihood(Likelihood):
    """Poisson counts with a log link."""

    def _compute_cumulant(self, predictor: Array) -> tuple[Array, Array]:
        rate = np.exp(predictor)
        return rate[..., 0, :], rate

    def compute_information(self, design: GramSource, mean: Array) -> Array:
        return design.compute_gram(self.weights * mean[0])

    def compute_null_predictor(self) -> Array:
        return np.log((self.weighted_outcomes.sum(axis=1) + 0.5) / self.weights.sum())


class NormalLikelihood(Likelihood):
    """Normal outcomes, each with the variance 1 / weight."""

    def _compute_cumulant(self, predictor: Array) -> tuple[Array, Array]:
        return predictor[..., 0, :] ** 2 / 2, predictor

    def compute_information(self, design: GramSource, mean: Array) -> Array:
        return design.compute_gram(self.weights)

    def compute_null_predictor(self) -> Array:
        return self.weighted_outcomes.sum(axis=1) / self.weights.sum()
