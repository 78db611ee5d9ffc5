"""Outcome intervals for a regressor that does not model its outcome's spread.

Rows of each data set are predicted by the components of all the other data sets, as in
cross-conformal prediction (Vovk, 2015). Those components never saw the rows, so the
residuals hold the outcome's noise, the model's error and the privacy noise.

References
----------
Vovk (2015), "Cross-conformal predictors", Annals of Mathematics and Artificial
Intelligence 74.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._utils.typing import Array
from ...domain.containers import Values, take_rows
from ...models import PredictionGroups, ResidualDistribution, get_interval_probabilities
from .._layout import ColumnLayout, concatenate_rows
from .._pipeline import SplitPipeline

N_SAMPLED_ROWS = 1000
"""The rows that are kept of each data set."""

_MAX_ROWS = 5000  # In all; every component predicts each of them.
_MIN_VARIANCE = 1e-12  # Of the outcome's variance, so that an exact fit has a scale.


def predict_by_component(
    components: Sequence[Any], X: Any, target_range: tuple[float, float]
) -> Array:
    """Return the regressors' predictions, (n_components, n_rows), within the range."""
    predictions = [np.ravel(component.predict(X)) for component in components]
    return np.clip(predictions, *target_range)


@dataclass(frozen=True, eq=False)
class MixtureResiduals:
    """The residuals' `distribution`, and the outcome's variance at its centres.

    Residuals are standardised by that variance plus each row's own variance between
    the components, so an interval is wider where the components disagree.
    """

    distribution: ResidualDistribution
    outcome_variances: Array

    def compute_outcome_variances(self, means: Array) -> Array:
        """Return the variance that remains at the predictions `means`."""
        return np.interp(means, self.distribution.centres, self.outcome_variances)

    def compute_intervals(self, predictions: Array, level: float) -> Array:
        """Return (n_rows, 2) intervals, from the components' `predictions`."""
        means = predictions.mean(axis=0)
        scales = np.sqrt(
            self.compute_outcome_variances(means) + predictions.var(axis=0)
        )
        return self.distribution.compute_quantiles(
            means[:, None], scales[:, None], get_interval_probabilities(level)
        )


def fit_residuals(
    components: Sequence[Any],
    samples: Sequence[Values],
    pipeline: SplitPipeline,
    layout: ColumnLayout,
    target_range: tuple[float, float],
) -> MixtureResiduals:
    """Return the residuals' model, from a sample of each component's data set."""
    m = len(components)
    size = int(np.clip(_MAX_ROWS // m, 1, N_SAMPLED_ROWS))
    rows = concatenate_rows([take_rows(own, np.arange(size)) for own in samples])
    y = np.asarray(layout.get_target(rows), float)
    X = pipeline.transform(layout.get_features(rows))
    predictions = predict_by_component(components, X, target_range)
    is_unseen = np.arange(m)[:, None] != np.arange(m).repeat(size)
    means = predictions.mean(axis=0, where=is_unseen)
    between, weights = predictions.var(axis=0, where=is_unseen), np.ones(len(y))
    groups = PredictionGroups(means, weights)
    squares = groups.compute_means((y - means) ** 2)
    variances = (squares - groups.compute_means(between)).clip(
        _MIN_VARIANCE * (y.var() or 1)
    )
    scales = np.sqrt(np.interp(means, groups.centres, variances) + between)
    distribution = ResidualDistribution.from_rows(y, means, scales, weights)
    return MixtureResiduals(distribution, variances)
