"""The distribution of the target's code, given the additive predictor."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from ..._utils.typing import Array
from ...domain.numbers import compute_midpoints
from ._residuals import ResidualPosterior, compute_residuals
from ._scores import ClassScore

_N_STRATA = 4  # Outcomes for each row of features, in a data set of counts.


@dataclass(frozen=True, eq=False)
class PredictorDraw:
    """The rows' predictor, (n_rows, n_outputs), at the posterior mean and in one draw.

    `noise_scale` is under 1 where `drawn` has interactions that explain some noise.
    """

    centre: Array
    drawn: Array
    noise_scale: float = 1.0


@dataclass(frozen=True, eq=False)
class ClassOutcome:
    """A softmax over the target's `codes`."""

    codes: Array

    @property
    def noise_sd(self) -> float:
        """The sd of the latent logistic noise."""
        return np.pi / np.sqrt(3)

    def _compute_probabilities(self, predictor: PredictorDraw) -> Array:
        score = ClassScore(len(self.codes))
        return score.compute_probabilities(predictor.drawn / predictor.noise_scale)

    def draw_codes(
        self, predictor: PredictorDraw, ranks: Array, rng: np.random.Generator | None
    ) -> Array:
        """Return the codes at the quantiles `ranks`, one for each row."""
        cumulative = self._compute_probabilities(predictor).cumsum(axis=1)
        return self.codes[(cumulative[:, :-1] < ranks[:, None]).sum(axis=1)]

    def draw_weighted_codes(
        self, predictor: PredictorDraw, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """Return every class and its probability, both (n_rows, n_classes)."""
        shares = self._compute_probabilities(predictor)
        return np.broadcast_to(self.codes, shares.shape), shares


@dataclass(frozen=True, eq=False)
class NumberOutcome:
    """The predictor plus a residual, rounded to the nearest of the sorted `values`.

    `values` are those of the target's `codes`, transformed and standardised.
    """

    codes: Array
    values: Array
    residuals: ResidualPosterior

    @property
    def noise_sd(self) -> float:
        """The typical sd of the residuals."""
        return self.residuals.typical_sd

    def draw_codes(
        self, predictor: PredictorDraw, ranks: Array, rng: np.random.Generator | None
    ) -> Array:
        """Return the codes at the quantiles `ranks`, of shape (..., n_rows).

        Without `rng`, the residuals' distribution is its point estimate.
        """
        shapes = self.residuals.draw_shapes(predictor.centre[:, 0], rng)
        residuals = compute_residuals(shapes, ndtri(ranks), predictor.noise_scale)
        outcomes = predictor.drawn[:, 0] + residuals
        return self.codes[compute_midpoints(self.values).searchsorted(outcomes)]

    def draw_weighted_codes(
        self, predictor: PredictorDraw, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """Return stratified codes and their probabilities, both (n_rows, n_strata)."""
        offsets = rng.random((_N_STRATA // 2, len(predictor.drawn)))
        offsets = np.vstack([offsets, 1 - offsets[::-1]])  # Antithetic pairs.
        ranks = (np.arange(_N_STRATA)[:, None] + offsets) / _N_STRATA
        codes = self.draw_codes(predictor, ranks, rng).T
        return codes, np.full(codes.shape, 1 / _N_STRATA)
