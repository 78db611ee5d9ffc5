"""The log density of the multivariate t proposals."""

from functools import cache
from typing import Any

import numpy as np
from scipy.stats import multivariate_t

from .._utils.typing import Array


@cache
def _make_standard_t(n_dimensions: int, dof: float) -> Any:
    return multivariate_t(shape=np.eye(n_dimensions), df=dof)


def compute_standard_t_logpdf(points: Array, dof: float) -> Array:
    """Return the standard t log density of `points`, (n_points, n_dimensions)."""
    return np.atleast_1d(_make_standard_t(points.shape[1], dof).logpdf(points))
