"""A row's residual within the unit ball, for a class and for a number.

A predictor has shape (n_rows, n_outputs). Each residual is divided by the largest that
the row could have, so every row uses the whole of the mechanism's radius.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy.linalg import helmert
from scipy.special import ndtri, softmax

from ..._utils.typing import Array
from ._queries import Query, RowQueries

_UNCLIPPED_SHARE = 0.8  # Of a number's residuals. Clipping fewer only adds noise.
_RADIUS_FACTORS = 2.0 ** np.array([-2.5, -1.25, -0.5, 0, 0.75])
_MIN_RADIUS = 0.01  # In sds of the outcome; its cells are no finer.


class Score(Protocol):
    """The residual of one round, which was taken at the predictor `pilot`."""

    @property
    def dispersion(self) -> float:
        """Divides `compute_curvature` to give a row's Fisher information."""

    @property
    def curvature_error(self) -> float:
        """The relative error of the pool's curvature, between a pilot and the weights.

        A round that was measured far from the weights says less by this much of the
        distance.
        """

    @property
    def step_share(self) -> float:
        """The share of a Newton step by which the next pilot moves."""

    def compute_residuals(self, pilot: Array, targets: Array) -> Array:
        """Return the residuals of the codes `targets`."""

    def compute_scales(self, pilot: Array) -> Array:
        """Return the factor on each row's expected residual."""

    def compute_means(self, predictor: Array) -> Array:
        """Return the expected outcomes, whose differences are expected residuals."""

    def compute_curvature(self, predictor: Array) -> Array:
        """Return the Jacobian of `compute_means`: (n_rows, n_outputs, n_outputs)."""


@dataclass(frozen=True, eq=False)
class ClassScore:
    """The softmax of Helmert contrasts, under which all classes have the same prior."""

    n_classes: int
    dispersion = 1.0
    curvature_error = 0.6  # It is 0.4 to 0.7 on real tables, with the nonlinearity.
    step_share = 1.0  # Steps fall short, as the curvature declines along them.

    @cached_property
    def contrasts(self) -> Array:
        """Maps a predictor to log probabilities. For two classes it is the log odds."""
        return helmert(self.n_classes) / np.sqrt(2)

    def compute_probabilities(self, predictor: Array) -> Array:
        """Return the class probabilities."""
        return softmax(predictor @ self.contrasts, axis=1)

    def compute_residuals(self, pilot: Array, targets: Array) -> Array:
        """Return the residuals of the classes `targets`."""
        residuals = self.contrasts.T[targets] - self.compute_means(pilot)
        return residuals * self.compute_scales(pilot)[:, None]

    def compute_scales(self, pilot: Array) -> Array:
        """Return the inverse norm of the least likely class's residual."""
        shares = self.compute_probabilities(pilot)
        return ((1 + (shares**2).sum(axis=1)) / 2 - shares.min(axis=1)) ** -0.5

    def compute_means(self, predictor: Array) -> Array:
        """Return the expected contrasts."""
        return self.compute_probabilities(predictor) @ self.contrasts.T

    def compute_curvature(self, predictor: Array) -> Array:
        """Return the contrasts' covariance."""
        shares, means = (
            self.compute_probabilities(predictor),
            self.compute_means(predictor),
        )
        squares = np.einsum("ik,jk->kij", self.contrasts, self.contrasts)
        return np.tensordot(shares, squares, 1) - means[:, None] * means[..., None]


@dataclass(frozen=True, eq=False)
class NumberScore:
    """Huber's score of `values`, the standardised outcome of each code.

    Its slope in the predictor is the `unclipped_share` of residuals within `radius`.
    """

    values: Array
    radius: float = 1.0
    unclipped_share: float = _UNCLIPPED_SHARE
    curvature_error = 0.45
    # Real rows can have 3 times the pool's curvature, where longer steps oscillate.
    step_share = 2 / 3

    @property
    def dispersion(self) -> float:
        """The variance of normal residuals of which as many are unclipped."""
        return float(self.radius / ndtri((1 + self.unclipped_share) / 2)) ** 2

    def compute_residuals(self, pilot: Array, targets: Array) -> Array:
        """Return the clipped residuals of the codes `targets`."""
        return ((self.values[targets, None] - pilot) / self.radius).clip(-1, 1)

    def compute_scales(self, pilot: Array) -> Array:
        """Return the score's mean slope."""
        return np.full(len(pilot), self.unclipped_share / self.radius)

    def compute_means(self, predictor: Array) -> Array:
        """Return the predictor itself."""
        return predictor

    def compute_curvature(self, predictor: Array) -> Array:
        """Return ones."""
        return np.ones((len(predictor), 1, 1))

    def measure_radius(
        self, queries: RowQueries, predict: Query, rho: float
    ) -> NumberScore:
        """Return the score whose radius suits the residuals of `predict`."""
        edges = self.radius * _RADIUS_FACTORS

        def find_bins(features: Array, targets: Array) -> Array:
            residuals = self.values[targets] - predict(features, targets)[:, 0]
            return edges.searchsorted(np.abs(residuals))

        counts, _ = queries.release_histogram(find_bins, len(edges) + 1, rho)
        counts += (queries.n_rows - counts.sum()) / len(counts)
        shares = np.sort(counts.cumsum()[:-1] / queries.n_rows)
        radius = max(np.interp(_UNCLIPPED_SHARE, shares, edges), _MIN_RADIUS)
        share = np.interp(radius, edges, shares).clip(0.5, 0.99)
        return replace(self, radius=float(radius), unclipped_share=float(share))
