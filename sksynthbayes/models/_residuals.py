"""The distribution of a regression's residuals, as it changes with the prediction."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import map_coordinates
from scipy.special import ndtr, ndtri

from .._utils.typing import Array

_MAX_GROUPS, _MIN_GROUP_ROWS = 10, 250
_SCORES = np.linspace(-3.5, 3.5, 71)  # Quantiles are stored at these normal scores.


class PredictionGroups:
    """Equal groups of weighted rows, in the order of their predictions.

    Attributes
    ----------
    masks : list of ndarray of bool
        Each group's rows.
    centres : ndarray of shape (n_groups,)
        Each group's mean prediction, in increasing order.
    """

    def __init__(self, predictions: Array, weights: Array) -> None:
        n_groups = int(np.clip(weights.sum() / _MIN_GROUP_ROWS, 1, _MAX_GROUPS))
        edges = _compute_quantiles(predictions, np.arange(n_groups) / n_groups, weights)
        labels = edges.searchsorted(predictions, side="right")
        self.masks = [labels == label for label in np.unique(labels)]
        self._weights = weights
        self.centres = self.compute_means(predictions)

    def compute_means(self, values: Array) -> Array:
        """Return the weighted mean of `values` in each group."""
        return np.array(
            [np.average(values[own], weights=self._weights[own]) for own in self.masks]
        )


def _compute_quantiles(values: Array, probabilities: Array, weights: Array) -> Array:
    return np.quantile(values, probabilities, weights=weights, method="inverted_cdf")


@dataclass(frozen=True, eq=False)
class ResidualDistribution:
    """Quantiles of standardised residuals, interpolated between groups of predictions.

    Attributes
    ----------
    centres : ndarray of shape (n_groups,)
        The groups' mean predictions.
    quantiles : ndarray of shape (n_groups, n_scores)
        Their residuals' quantiles.
    mean_squares : ndarray of shape (n_groups,)
        Their mean squared errors, over their mean squared scales.
    support : tuple of float
        The least and the greatest outcome.
    is_integer : bool
        Whether all outcomes are whole numbers.
    """

    centres: Array
    quantiles: Array
    mean_squares: Array
    support: tuple[float, float]
    is_integer: bool

    @classmethod
    def from_rows(
        cls, y: Array, predictions: Array, scales: Array, weights: Array
    ) -> ResidualDistribution:
        """Return the distribution of (`y` - `predictions`) / `scales`."""
        groups = PredictionGroups(predictions, weights)
        residuals = (y - predictions) / scales
        quantiles = [
            _compute_quantiles(residuals[own], ndtr(_SCORES), weights[own])
            for own in groups.masks
        ]
        return cls(
            groups.centres,
            np.array(quantiles),
            # A mean of ratios would be dominated by any row whose scale is near 0.
            groups.compute_means((y - predictions) ** 2)
            / groups.compute_means(np.broadcast_to(scales, y.shape) ** 2),
            (y.min(), y.max()),
            not (y % 1).any(),
        )

    def compute_variances(self, predictions: Array, scales: Array) -> Array:
        """Return the outcomes' variances."""
        return scales**2 * np.interp(predictions, self.centres, self.mean_squares)

    def compute_quantiles(
        self, predictions: Array, scales: Array, probabilities: Array
    ) -> Array:
        """Return the outcomes' quantiles. The three arguments are broadcast."""
        n_groups, n_scores = self.quantiles.shape
        rows = np.interp(predictions, self.centres, np.arange(n_groups))
        columns = np.interp(ndtri(probabilities), _SCORES, np.arange(n_scores))
        residuals = map_coordinates(
            self.quantiles, np.broadcast_arrays(rows, columns), order=1, mode="nearest"
        )
        outcomes = (predictions + scales * residuals).clip(*self.support)
        return outcomes.round() if self.is_integer else outcomes
