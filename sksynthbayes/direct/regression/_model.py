"""The model that all regression methods share: the prior, and θ given S and v."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..._utils.typing import Array
from ._party import PartySummary


@dataclass(frozen=True)
class RegressionPrior:
    """θ ~ N(0, coefficient_variance·I) and v ~ IG(shape, scale), where |y| ≤ 1."""

    coefficient_variance: float = 38.0
    shape: float = 20.0
    scale: float = 0.5

    @property
    def typical_variance(self) -> float:
        """The prior mean of v, or its mode if it has none."""
        return self.scale / (self.shape + (-1 if self.shape > 1 else 1))

    def compute_log_density(self, variance: Array) -> Array:
        """Return the log density of log v at `variance`, up to a constant."""
        return -self.shape * np.log(variance) - self.scale / variance


@dataclass(frozen=True)
class NoisySums:
    """The parties' messages as arrays, with the party on the first axis.

    `n_rows` is infinite where it is private. `*_sd` is the sd of the noise.
    """

    gram: Array
    gram_sd: Array
    extra: Array
    extra_sd: Array
    n_rows: Array

    @classmethod
    def from_summaries(cls, summaries: Sequence[PartySummary]) -> Self:
        """Stack the arrays of `summaries`."""
        plans = [summary.noise_plan for summary in summaries]
        return cls(
            np.array([summary.gram for summary in summaries]),
            np.array([plan.gram for plan in plans]),
            np.array([summary.extra for summary in summaries]),
            np.array([plan.extra for plan in plans]),
            np.array([summary.n_rows or np.inf for summary in summaries], dtype=float),
        )

    @property
    def xx(self) -> Array:
        """Each party's noisy S = XᵀX."""
        return self.gram[:, :-1, :-1]

    @property
    def xy(self) -> Array:
        """Each party's noisy z = Xᵀy."""
        return self.gram[:, :-1, -1]

    @property
    def xy_sd(self) -> Array:
        """The sd of the noise on each party's z."""
        return self.gram_sd[:, 0, -1]

    def decompose_pooled_xx(self) -> tuple[Array, Array]:
        """Return the spectrum of ΣS, with no eigenvalue below its noise sd."""
        return decompose_symmetric(
            self.xx.sum(axis=0), np.hypot.reduce(self.gram_sd[:, 0, 0])
        )


def decompose_symmetric(
    matrices: Array, min_eigenvalue: float = 0.0
) -> tuple[Array, Array]:
    """Return eigenvalues, clipped to `min_eigenvalue` and above 0, and eigenvectors."""
    values, vectors = np.linalg.eigh(matrices)
    rounding = 1e-13 * (1 + np.abs(values).max(axis=-1, keepdims=True))
    return np.maximum(values, np.maximum(min_eigenvalue, rounding)), vectors


def compose_symmetric(values: Array, vectors: Array) -> Array:
    """Return the symmetric matrices with this spectrum."""
    return (vectors * values[..., None, :]) @ vectors.mT


@dataclass(frozen=True)
class LinearEquations:
    """Independent equations ``response = design @ θ + error``.

    An error has variance ``v * sampling + privacy``. The last axis runs over the
    equations (the one before it, in `design`); any leading axis is a batch.
    """

    design: Array
    response: Array
    sampling: Array
    privacy: Array

    @classmethod
    def from_parties(cls, values: Array, vectors: Array, sums: NoisySums) -> Self:
        """Rotate each ẑ ~ N(Sθ, vS + s²I) into the eigenvectors of its S."""
        flat = (*values.shape[:-2], -1)
        size = values.shape[-1]
        return cls(
            (values[..., None] * vectors.mT).reshape(*flat, size),
            np.matvec(vectors.mT, sums.xy).reshape(flat),
            values.reshape(flat),
            np.repeat(sums.xy_sd**2, size),
        )

    def _compute_error_variance(self, variance: Array) -> Array:
        return variance[..., None] * self.sampling + self.privacy

    def compute_log_likelihoods(self, theta: Array, variance: Array) -> Array:
        """Return the log-likelihood of each equation, up to a constant."""
        error_variance = self._compute_error_variance(variance)
        residuals = self.response - np.matvec(self.design, theta)
        return -0.5 * (np.log(error_variance) + residuals**2 / error_variance)

    def compute_posterior(
        self, variance: Array, prior_variance: float
    ) -> tuple[Array, Array]:
        """Return the mean of θ given v, and a square root of its covariance."""
        sd = np.sqrt(self._compute_error_variance(variance))
        # The SVD stays accurate where the normal equations are singular.
        left, singular, right = np.linalg.svd(
            self.design / sd[..., None], full_matrices=False
        )
        precision = singular**2 + 1 / prior_variance
        rotated = np.matvec(left.mT, self.response / sd) * singular / precision
        return np.matvec(right.mT, rotated), right.mT / np.sqrt(precision)[..., None, :]
