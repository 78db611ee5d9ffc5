"""A user's log-likelihood and log-prior, validated and bound to data."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._utils.typing import Array
from ..._utils.validation import InvalidParameterError

_N_RANDOM_STARTS = 500


@dataclass(frozen=True)
class UserLogPosterior:
    """The log posterior of weighted rows. NaN is treated as -inf."""

    log_likelihood: Callable[..., Any]
    log_prior: Callable[..., Any] | None
    X: Array
    y: Array | None
    weights: Array

    def _evaluate_point(self, theta: Array) -> float:
        prior = 0.0
        if self.log_prior is not None:
            prior = np.add.reduce(self.log_prior(theta), axis=None)
            if not prior > -np.inf:
                return -np.inf
        rows = np.asarray(self.log_likelihood(theta, self.X, self.y))
        if rows.shape != self.weights.shape:
            raise InvalidParameterError(
                "log_likelihood(theta, X, y) must return one value per row of the X "
                f"that it is given, shape {self.weights.shape}, got shape "
                f"{rows.shape}. Do not sum over the rows."
            )
        return prior + rows @ self.weights

    @np.errstate(all="ignore")
    def __call__(self, points: Array) -> Array:
        """Return the log density of each row of `points`."""
        # Copy, because the user's functions may modify theta in place.
        values = np.array(
            [self._evaluate_point(theta) for theta in points.copy()], float
        )
        values[~np.isfinite(values)] = -np.inf
        return values

    def has_positive_density(self, point: Array) -> bool:
        """Return whether the density at `point` is positive."""
        return bool(self(point[None])[0] > -np.inf)

    def find_start(self, initial: Array, rng: np.random.Generator) -> Array:
        """Return `initial` if its density is positive, or else another such point."""
        size = len(initial)
        shape = (_N_RANDOM_STARTS, size)
        magnitudes = 10 ** rng.normal(0, 2, shape)
        signs = rng.choice([-1, 1, 1, 1], shape)
        constants = np.outer([1, 0.5, 0.1 / size], np.ones(size))
        for point in np.vstack([initial, constants, magnitudes * signs]):
            if self.has_positive_density(point):
                return point
        raise ValueError(
            "log_prior + log_likelihood is not finite at `initial`, nor at any other "
            "point tried. Set `initial` to parameters with a finite log-likelihood "
            "for every row."
        )

    def check_row_independence(self, other: UserLogPosterior, points: Array) -> None:
        """Raise ValueError if `other`, on the unmerged rows, differs at `points`."""
        if not np.allclose(self(points), other(points), rtol=1e-7, atol=1e-3):
            raise ValueError(
                "Each value of log_likelihood must depend on theta and on its own row "
                "alone, but the total changed when the rows were reordered and "
                "counted. Put lags, offsets and centred features into columns of X."
            )
