"""Predictions, integrated over all components and their posteriors."""

from collections.abc import Callable, Sequence
from math import ceil
from typing import Any

import numpy as np
from scipy.special import expit, logit

from ..._utils.typing import Array
from ...models import (
    EmceeEstimator,
    map_row_blocks,
    predictive_interval,
    predictive_mean,
)
from ...models.additive import AdditiveModel
from .._introspection import is_additive
from ..posterior._intervals import compute_mixture_interval, pool_draws
from ..posterior._variance import decompose_variance
from ._residuals import MixtureResiduals, predict_by_component

_N_MEAN_DRAWS, _N_INTERVAL_DRAWS = 500, 1000
_MIN_PROBABILITY = 1e-12


class Predictor:
    """Predicts from transformed rows.

    Estimators with `conditional_proba` or `conditional_moments` are evaluated on
    draws from the whole mixture. For others, each component predicts by itself, and a
    regressor's spread comes from `residuals`. Its predictions and intervals are
    clipped to `target_range`.
    """

    def __init__(
        self,
        components: Sequence[Any],
        draws: Array | None,
        classes: Array | None,
        residuals: MixtureResiduals | None,
        target_range: tuple[float, float],
    ) -> None:
        self._components, self._classes = components, classes
        self._residuals, self._range = residuals, target_range
        method = "conditional_moments" if classes is None else "conditional_proba"
        self._draws = draws if hasattr(components[0], method) else None

    def _select_draws(self, n_draws: int) -> Array:
        """Return draws of shape (m, k, n_parameters), about `n_draws` in all."""
        assert self._draws is not None
        return self._draws[:, : max(ceil(n_draws / len(self._draws)), 2)]

    def _predict_by_component(self, X: Any) -> Array:
        """Return every component's own prediction."""
        if self._classes is None:
            return predict_by_component(self._components, X, self._range)
        if hasattr(self._components[0], "predict_proba"):
            return np.array(
                [component.predict_proba(X) for component in self._components]
            )
        indicators = [
            np.equal.outer(c.predict(X), self._classes) for c in self._components
        ]
        return np.array(indicators, dtype=float)

    def _map_blocks(
        self, function: Callable[[Any], Array], X: Any, n_values: int
    ) -> Array:
        n_classes = 1 if self._classes is None else len(self._classes)
        return map_row_blocks(function, X, n_values * n_classes)

    def predict_mean(self, X: Any) -> Array:
        """Return the class probabilities, or the expected outcome."""
        # A regression's draws can be very wide, so prefer a closed form to their mean.
        # An additive model bounds its draws, and they need the rows encoded only once.
        is_sampled = isinstance(self._components[0], EmceeEstimator | AdditiveModel)
        if self._draws is None or (self._classes is None and not is_sampled):
            return self._map_blocks(
                lambda rows: self._predict_by_component(rows).mean(axis=0),
                X,
                len(self._components) // 8 + 1,
            )
        draws = self._select_draws(_N_MEAN_DRAWS)
        mean = predictive_mean(self._components[0], pool_draws(draws), X)
        return mean.clip(*self._range) if self._classes is None else mean

    def _compute_moments(self, X: Any, n_draws: int) -> tuple[Array, Array]:
        """Return the outcome's mean and variance, each of shape (m, k, n_rows, ...)."""
        component = self._components[0]
        if self._residuals is not None:
            means = self._predict_by_component(X)[:, None]
            variances = self._residuals.compute_outcome_variances(means.mean(axis=0))
            return means, np.broadcast_to(variances, means.shape)
        if self._classes is None:
            draws = self._select_draws(n_draws)
            mean, variance = component.conditional_moments(pool_draws(draws), X)
            shape = (*draws.shape[:2], -1)
            return mean.reshape(shape), variance.reshape(shape)
        if self._draws is None:
            mean = self._predict_by_component(X)[:, None]
        else:
            draws = self._select_draws(n_draws)
            mean = component.conditional_proba(pool_draws(draws), X)
            mean = mean.reshape(*draws.shape[:2], *mean.shape[1:])
        return mean, mean * (1 - mean)

    def predict_interval(self, X: Any, level: float) -> Array:
        """Return intervals on the class probabilities, or on a new observation."""
        if (residuals := self._residuals) is not None:
            return self._map_blocks(
                lambda rows: residuals.compute_intervals(
                    self._predict_by_component(rows), level
                ),
                X,
                len(self._components),
            )
        if self._classes is None:
            draws = pool_draws(self._select_draws(_N_INTERVAL_DRAWS))
            intervals = predictive_interval(self._components[0], draws, X, level)
            return intervals.clip(*self._range)

        def compute_block_intervals(rows: Any) -> Array:
            probabilities = self._compute_moments(rows, _N_INTERVAL_DRAWS)[0]
            is_binary = probabilities.shape[-1] == 2
            ends = self._compute_probability_interval(
                probabilities[..., is_binary:], level
            )
            return np.hstack([1 - ends[..., ::-1], ends]) if is_binary else ends

        return self._map_blocks(compute_block_intervals, X, _N_INTERVAL_DRAWS)

    def _compute_probability_interval(self, draws: Array, level: float) -> Array:
        """Return intervals, from the scale on which the draws are nearest to normal."""
        if self._draws is not None or is_additive(self._components[0]):
            clipped = draws.clip(_MIN_PROBABILITY, 1 - _MIN_PROBABILITY)
            return expit(compute_mixture_interval(logit(clipped), level))
        # A tree's probability is a share of rows, and may be 0: infinite in log odds.
        angles = compute_mixture_interval(np.arcsin(np.sqrt(draws.clip(0, 1))), level)
        return np.sin(angles.clip(0, np.pi / 2)) ** 2

    def predict_variances(self, X: Any) -> Array:
        """Return the outcome, within and between variances, along axis 1."""

        def compute_block_variances(rows: Any) -> Array:
            mean, variance = self._compute_moments(rows, _N_INTERVAL_DRAWS)
            within, between = decompose_variance(mean)
            # Attribute the Monte Carlo variance of each component's mean to `within`.
            monte_carlo_variance = np.minimum(
                within / max(mean.shape[1] - 1, 1), between
            )
            return np.stack(
                [
                    variance.mean(axis=(0, 1)),
                    within + monte_carlo_variance,
                    between - monte_carlo_variance,
                ],
                1,
            )

        return self._map_blocks(compute_block_variances, X, _N_INTERVAL_DRAWS)
