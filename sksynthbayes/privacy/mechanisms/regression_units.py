"""The public change of units that puts regression rows on a common scale."""

from dataclasses import dataclass

import numpy as np

from ..._utils.typing import Array

# Features span ±2, so that a typical one is as large as the intercept's column of 1s.
FEATURE_SPAN = 2.0
_MAX_MAGNITUDE = 1e100  # Its square is finite, so a row's norm is never NaN.


@dataclass(frozen=True)
class Units:
    """Centres and scales, made from public bounds alone.

    In these units |y| ≤ 1, and a row within the bounds has norm at most
    `row_bound`, counting the leading 1 of an intercept.
    """

    x_center: tuple[float, ...]
    x_scale: tuple[float, ...]
    y_center: float
    y_scale: float
    fit_intercept: bool

    def __post_init__(self) -> None:
        scales = np.array([*self.x_scale, self.y_scale], dtype=float)
        centers = np.array([*self.x_center, self.y_center], dtype=float)
        if not (
            len(scales) == len(centers) > 1
            and np.isfinite([scales, centers]).all()
            and (scales > 0).all()
        ):
            raise ValueError("x_bound and y_bound must give finite, positive scales.")

    @property
    def n_coefficients(self) -> int:
        """The number of features, plus one for an intercept."""
        return len(self.x_scale) + self.fit_intercept

    @property
    def row_bound(self) -> float:
        """The largest norm of a row that respects the bounds."""
        return float(np.sqrt(FEATURE_SPAN**2 * len(self.x_scale) + self.fit_intercept))

    def make_design_matrix(self, X: Array) -> Array:
        """Return the rows of `X` in these units, after the intercept's column."""
        rows = np.ones((len(X), self.n_coefficients))
        rows[:, int(self.fit_intercept) :] = _rescale_values(
            X, self.x_center, self.x_scale
        )
        return rows

    def rescale_target(self, y: Array) -> Array:
        """Return `y` in these units, not yet clipped."""
        return _rescale_values(y, self.y_center, self.y_scale)

    def make_coefficient_map(self) -> tuple[Array, Array]:
        """Return A and b such that Aθ + b is θ in the units of the data."""
        slopes = self.y_scale / np.array(self.x_scale)
        offset = np.zeros(self.n_coefficients)
        if not self.fit_intercept:
            return np.diag(slopes), offset
        matrix = np.diag([self.y_scale, *slopes])
        matrix[0, 1:] = -slopes * self.x_center
        offset[0] = self.y_center
        return matrix, offset


def _rescale_values(
    values: Array, center: tuple[float, ...] | float, scale: tuple[float, ...] | float
) -> Array:
    with np.errstate(over="ignore"):
        return np.clip(
            (values - np.asarray(center)) / scale, -_MAX_MAGNITUDE, _MAX_MAGNITUDE
        )
