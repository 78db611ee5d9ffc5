"""Correlated numbers in coordinates where one ball holds nearly all rows."""

from dataclasses import dataclass

import numpy as np

from .._utils.typing import Array


@dataclass(frozen=True, eq=False)
class Whitening:
    """An affine map, followed by clipping each row's norm.

    Attributes
    ----------
    centre : ndarray of shape (n_columns,)
        Subtracted first.
    matrix : ndarray of shape (n_columns, n_dimensions)
        Multiplies the centred rows from the right.
    radius : float
        The largest norm of a result.
    """

    centre: Array
    matrix: Array
    radius: float

    def __call__(self, rows: Array) -> Array:
        """Map `rows` of shape (n_rows, n_columns). NaN counts as the centre."""
        centred = rows - self.centre
        centred[np.isnan(centred)] = 0.0
        whitened = centred @ self.matrix
        norms = np.sqrt(np.einsum("ij,ij->i", whitened, whitened))
        overflowed = ~np.isfinite(norms)
        whitened[overflowed] = norms[overflowed] = 0.0
        whitened *= (self.radius / np.maximum(norms, self.radius))[:, None]
        return whitened
