"""The posterior over a grid of parametric curves, from noisy counts of their cells."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import softmax

from ..._utils.typing import Array

# The relative error of a curve in one bin. The first that fits the counts is used;
# the larger ones describe heaped values.
_MODEL_ERRORS = (0.1, 0.3, 1.0)
_MAX_MISFIT = 3.0  # In standard deviations of the chi-square statistic.
# A draw ends where this many rows are expected beyond: the median sample maximum.
_ROWS_BEYOND_MAXIMUM = np.log(2)
_MAX_HAZARD = 1000.0  # Exceeds -log of the least positive float.
_MIN_WEIGHT = 1e-7  # Grid points below this fraction of the best one are dropped.


@dataclass(frozen=True, eq=False)
class Bins:
    """Noisy `counts` with sds `scales`, of the cells in each row of `design`.

    `is_remainder` marks the bins that count all rows outside a list of values.
    """

    design: Array
    counts: Array
    scales: Array
    is_remainder: Array

    @property
    def signals(self) -> Array:
        """The counts in noise sds; 0 for a remainder, which locates no rows."""
        return np.where(self.is_remainder, 0.0, self.counts / self.scales)

    def compute_precisions(
        self, expected: Array, error: float = _MODEL_ERRORS[0]
    ) -> Array:
        """Return the counts' precisions about a curve with this relative `error`."""
        return 1 / (self.scales**2 + expected + (error * expected) ** 2)

    def select_cells(self, cells: Array) -> tuple[Bins, Array]:
        """Return the bins that count only `cells`, and their mask."""
        design = self.design[:, cells]
        mask = design.sum(axis=1) == self.design.sum(axis=1)
        columns = design, self.counts, self.scales, self.is_remainder
        return Bins(*(column[mask] for column in columns)), mask

    def add_total(self, count: float, scale: float) -> Bins:
        """Return these bins and one of all cells."""
        design = np.vstack([self.design, np.ones(self.design.shape[1])])
        counts, scales = np.r_[self.counts, count], np.r_[self.scales, scale]
        return Bins(design, counts, scales, np.r_[self.is_remainder, True])


@dataclass(frozen=True, eq=False)
class CurvePrior:
    """Distributions over consecutive cells, each of which may stop at several cells.

    Attributes
    ----------
    shares : ndarray of shape (n_curves, n_cells + 1)
        Each curve's probability in each cell, and beyond the last.
    stops, is_censored : ndarray of shape (n_stops,)
        The count of the entries of `shares` that are retained, and whether the others
        are added to the last of them or dropped.
    log_weights : ndarray of shape (n_curves, n_stops)
        The log prior, up to a constant.
    """

    shares: Array
    stops: Array
    is_censored: Array
    log_weights: Array


@dataclass(frozen=True, eq=False)
class CurvePosterior:
    """Weighted grid points, each a distribution over the cells.

    Attributes
    ----------
    shares : ndarray of shape (n_curves, n_cells + 1)
        As in `CurvePrior`.
    curves, stops, totals, censored_counts, weights : ndarray of shape (n_points,)
        Each point's row of `shares`, the count of its retained entries, their
        multiplier in rows, the rows added to the last, and the posterior probability.
    """

    shares: Array
    curves: Array
    stops: Array
    totals: Array
    censored_counts: Array
    weights: Array

    def compute_mean(self) -> Array:
        """Return the posterior mean of the row count in each cell."""
        size, lasts = self.shares.shape[1], self.stops - 1
        factors = np.bincount(
            self.curves * size + lasts, self.weights * self.totals, self.shares.size
        )
        counts = (sum_outer(factors.reshape(-1, size)) * self.shares).sum(axis=0)
        counts += np.bincount(lasts, self.weights * self.censored_counts, size)
        return _clip_overflow(counts)

    @cached_property
    def _cumulative_weights(self) -> Array:
        return self.weights.cumsum()[:-1]

    def draw_counts(self, rng: np.random.Generator) -> Array:
        """Return one posterior draw of the expected row count in each cell."""
        point = self._cumulative_weights.searchsorted(rng.random(), "right")
        counts = self.totals[point] * self.shares[self.curves[point]]
        counts[self.stops[point] :] = 0
        counts[self.stops[point] - 1] += self.censored_counts[point]
        return _clip_overflow(counts)


def sum_outer(counts: Array) -> Array:
    """Return the sum of each entry and all later ones, along the last axis."""
    return counts[..., ::-1].cumsum(axis=-1)[..., ::-1]


def _clip_overflow(counts: Array) -> Array:
    """Add the last entry to the last cell, as the encoder clips values."""
    counts[-2] += counts[-1]
    return counts[:-1]


def _project_curves(
    shares: Array, lasts: Array, moved: Array, gram: Array, gradient: Array
) -> tuple[Array, Array]:
    """Return x @ `gram` @ x and x @ `gradient`, for each curve and stop.

    Here x is the curve's `shares` up to the entry `lasts`, to which `moved` is added.
    Cumulative sums give all stops at once.
    """
    inner, diagonal = shares @ np.triu(gram), gram.diagonal()
    squares = (shares * (2 * inner - diagonal * shares)).cumsum(axis=1)[:, lasts]
    squares += moved * (2 * inner[:, lasts] + diagonal[lasts] * moved)
    products = (shares * gradient).cumsum(axis=1)[:, lasts] + moved * gradient[lasts]
    return squares, products


def _count_occupied_entries(survival: Array, curves: Array, totals: Array) -> Array:
    """Return how many entries of each point's curve have a row at or beyond them."""
    # The offsets make all curves one increasing sequence, for a single search.
    offsets = _MAX_HAZARD * np.arange(len(survival))
    hazards = -np.log(survival.clip(1e-300)) + offsets[:, None]
    limits = np.log(totals / _ROWS_BEYOND_MAXIMUM).clip(-1, -np.log(1e-300))
    positions = hazards.ravel().searchsorted(limits + offsets[curves])
    return positions - curves * survival.shape[1]


def fit_curves(prior: CurvePrior, bins: Bins, estimate: Array) -> CurvePosterior:
    """Return the posterior, given `bins` and an initial `estimate` of each cell."""
    shares, stops, counts = prior.shares, prior.stops, bins.counts
    design = np.c_[bins.design, bins.design[:, -1]]  # The encoder clips the overflow.
    survival = np.c_[sum_outer(shares), np.zeros(len(shares))]
    moved = survival[:, stops] * prior.is_censored
    retained = np.maximum(shares.cumsum(axis=1)[:, stops - 1] + moved, 1e-150)
    expected = bins.design @ estimate
    for error in _MODEL_ERRORS:
        precisions = bins.compute_precisions(expected, error)
        weighted = design.T * precisions
        squares, products = _project_curves(
            shares, stops - 1, moved, weighted @ design, weighted @ counts
        )
        # The row count enters linearly, so it is integrated out in closed form.
        information = np.maximum(squares / retained**2, 1e-300)
        totals = np.maximum(products / retained / information, 1e-9)
        misfits = precisions @ counts**2 - totals**2 * information
        log_posterior = prior.log_weights - (misfits + np.log(information)) / 2
        best = curve, stop = np.unravel_index(log_posterior.argmax(), misfits.shape)
        if misfits[best] < len(counts) + _MAX_MISFIT * (2 * len(counts)) ** 0.5:
            break
        end = stops[stop]
        sums = design[:, :end] @ shares[curve, :end] + design[:, end - 1] * moved[best]
        expected = np.maximum(expected, totals[best] / retained[best] * sums)

    points = np.nonzero(log_posterior > log_posterior.max() + np.log(_MIN_WEIGHT))
    curves, multipliers = points[0], totals[points] / retained[points]
    n_occupied = _count_occupied_entries(survival, curves, multipliers)
    ends = np.clip(n_occupied, stops.min(), stops[points[1]])
    censored = prior.is_censored[points[1]] * multipliers * survival[curves, ends]
    weights = softmax(log_posterior[points])
    return CurvePosterior(shares, curves, ends, multipliers, censored, weights)
