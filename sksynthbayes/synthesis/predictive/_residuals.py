"""The posterior of a number's residuals, from a noisy table of them by prediction.

Their distribution is a sinh-arcsinh one, whose four *shape* parameters change smoothly
with the prediction: the location, the log scale, the skew and the log tail weight.
Outcomes beyond the target's range are censored at its ends.

References
----------
Jones and Pewsey (2009), "Sinh-arcsinh distributions", Biometrika 96.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag
from scipy.optimize import least_squares
from scipy.special import ndtr, ndtri
from scipy.stats import gmean

from ..._utils.typing import Array
from ...models import NormalPosterior
from ._queries import Query, RowQueries
from ._scores import NumberScore

_N_GROUPS, _POINTS_PER_GROUP = 5, 40
_EDGES = np.array([-2.6, -1.7, -1.1, -0.5, 0, 0.5, 1.1, 1.7, 2.6])  # In typical sds.
# Prior sds for each shape parameter: of its mean, its slope and its curvature.
_PRIOR_SDS = np.array(
    [[0.5, 0.15, 0.1], [0.4, 0.2, 0.1], [0.3, 0.1, 0.05], [0.3, 0.05, 0.03]]
)
N_SHAPES = len(_PRIOR_SDS)
_GROUP_SIZE_SD = 0.15  # Of a group's log size, which the copula predicts.
_MIN_OUTCOME_SHARE = 0.25  # Of the measured variance, beside the predictor's error.


def compute_residuals(shapes: Array, normal_scores: Array, scale: float) -> Array:
    """Return the quantiles at `normal_scores`, with their spread times `scale`."""
    location, log_scale, skew, log_tail = shapes
    angles = np.exp(log_tail) * np.arcsinh(normal_scores) + skew
    return location + scale * np.exp(log_scale) * (np.sinh(angles) - np.sinh(skew))


def _compute_cdf(shapes: Array, residuals: Array) -> Array:
    location, log_scale, skew, log_tail = shapes
    angles = np.arcsinh((residuals - location) / np.exp(log_scale) + np.sinh(skew))
    return ndtr(np.sinh((angles - skew) / np.exp(log_tail)))


def _interpolate_shapes(shapes: Array, knots: Array, predictions: Array) -> Array:
    rows = shapes.reshape(N_SHAPES, -1)
    return np.array([np.interp(predictions, knots, row) for row in rows])


@dataclass(frozen=True, eq=False)
class ResidualPosterior:
    """The `shapes` at each of the predictions `knots`, one parameter after another."""

    knots: Array
    shapes: NormalPosterior

    @property
    def typical_sd(self) -> float:
        """The geometric mean of the scales."""
        return float(np.exp(self.shapes.mean.reshape(N_SHAPES, -1)[1].mean()))

    def draw_shapes(self, predictions: Array, rng: np.random.Generator | None) -> Array:
        """Return one draw's shapes at `predictions`; without `rng`, the mean's."""
        shapes = self.shapes.mean if rng is None else self.shapes.sample(1, rng)
        return _interpolate_shapes(shapes, self.knots, predictions)


def measure_residuals(
    queries: RowQueries,
    score: NumberScore,
    predict: Query,
    pool_predictions: Array,
    predictor_variance: float,
    rho: float,
) -> ResidualPosterior:
    """Spend `rho` on the residuals of `predict`.

    They include the error of the prediction, whose `predictor_variance` each data set
    draws anew, so that is taken out.
    """
    n_points, sd = _N_GROUPS * _POINTS_PER_GROUP, np.sqrt(score.dispersion)
    ranks = (np.arange(n_points) + 0.5) / n_points
    points = np.quantile(pool_predictions, ranks)
    cuts = np.quantile(pool_predictions, np.arange(1, _N_GROUPS) / _N_GROUPS)
    # Where predictions tie, so do the cuts, and some groups are empty.
    membership = cuts.searchsorted(points) == np.arange(_N_GROUPS)[:, None]
    knots = points.reshape(_N_GROUPS, -1).mean(axis=1)
    edges = sd * _EDGES

    def find_cells(features: Array, targets: Array) -> Array:
        predictions = predict(features, targets)
        bins = edges.searchsorted(score.values[targets] - predictions)
        return cuts.searchsorted(predictions) * (len(edges) + 1) + bins

    counts, noise_sd = queries.release_histogram(
        find_cells, _N_GROUPS * (len(edges) + 1), rho
    )
    errors = np.sqrt(noise_sd**2 + counts.clip(1))
    outcomes = points + edges[:, None]
    is_above_max = outcomes >= score.values[-1]
    is_inside = (outcomes >= score.values[0]) & ~is_above_max
    loadings = _build_loadings(sd)
    prior_mean = np.repeat([0, np.log(sd), 0, 0], _N_GROUPS)

    def compute_misfits(weights: Array) -> Array:
        shape_weights, size_weights = np.split(weights, [len(loadings)])
        shapes = prior_mean + loadings @ shape_weights
        cdf = _compute_cdf(_interpolate_shapes(shapes, knots, points), edges[:, None])
        cdf = np.where(is_inside, cdf, is_above_max)
        shares = membership @ np.diff(cdf, axis=0, prepend=0, append=1).T / n_points
        sizes = queries.n_rows * np.exp(_GROUP_SIZE_SD * size_weights)
        return np.r_[((sizes[:, None] * shares).ravel() - counts) / errors, weights]

    fit = least_squares(compute_misfits, np.zeros(len(loadings) + _N_GROUPS))
    factor = np.linalg.cholesky(np.linalg.inv(fit.jac.T @ fit.jac))
    mean = prior_mean + loadings @ fit.x[: len(loadings)]
    residuals = compute_residuals(mean.reshape(N_SHAPES, -1), ndtri(ranks)[:, None], 1)
    share = 1 - predictor_variance / gmean(residuals.var(axis=0))
    mean[_N_GROUPS : 2 * _N_GROUPS] += np.log(max(share, _MIN_OUTCOME_SHARE)) / 2
    shapes = NormalPosterior(mean, loadings @ factor[: len(loadings)])
    return ResidualPosterior(knots, shapes)


def _build_loadings(sd: float) -> Array:
    """Return the map from standard normal weights to the shapes at the knots."""
    positions = np.arange(_N_GROUPS) - (_N_GROUPS - 1) / 2
    bends = np.abs(positions[:, None] - positions[1:-1])
    functions = np.column_stack([np.ones(_N_GROUPS), positions, bends - bends.mean(0)])
    sds = np.repeat(_PRIOR_SDS, [1, 1, _N_GROUPS - 2], axis=1) * [[sd], [1], [1], [1]]
    return block_diag(*(functions * own for own in sds))
