"""The mixed posterior, represented by draws from each component."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._utils.typing import Array
from ...models import ParameterFunction, PosteriorSummaryMixin, transform_draws
from ._intervals import compute_parameter_interval, pool_draws
from ._variance import compute_monte_carlo_error

_EXTRAPOLATION_FACTOR = 100


@dataclass(frozen=True, eq=False)
class ComponentDraws(PosteriorSummaryMixin):
    """`draws` of shape (m, k, n_parameters): k from each of m components.

    `is_positive` marks the parameters that cannot be negative.
    """

    draws: Array
    parameter_names_: Any
    is_positive: Array

    def apply_function(self, function: ParameterFunction | None) -> ComponentDraws:
        """Return the posterior of `function` of the parameters; None is identity."""
        if function is None:
            return self
        pooled, names = pool_draws(self.draws), self.parameter_names_
        values = transform_draws(function, pooled, names)
        draws = values.to_numpy(dtype=float).reshape(*self.draws.shape[:2], -1)
        # A quantity counts as positive only if it is so far outside the posterior too.
        mean, signs = pooled.mean(axis=0), np.resize([-1, 1], (len(pooled), 1))
        with np.errstate(all="ignore"):
            extrapolated = transform_draws(
                function, mean + _EXTRAPOLATION_FACTOR * signs * (pooled - mean), names
            )
        is_positive = ~(extrapolated < 0).any().to_numpy()
        return ComponentDraws(draws, values.columns, is_positive)

    def _compute_interval(self, level: float) -> Array:
        return compute_parameter_interval(self.draws, self.is_positive, level)

    def _compute_mean_and_sd(self) -> tuple[Array, Array]:
        return self.draws.mean(axis=(0, 1)), self.draws.std(axis=(0, 1))

    def _compute_extra_columns(self) -> dict[str, Array]:
        between = self.draws.mean(axis=1).var(axis=0, ddof=1)
        return {"mc_error": compute_monte_carlo_error(between, len(self.draws))}
