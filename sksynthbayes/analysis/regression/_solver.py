"""Maximum likelihood by Newton's method, with a sandwich covariance.

References
----------
White (1982). Maximum likelihood estimation of misspecified models. Econometrica, 50(1).
"""

from contextlib import suppress
from dataclasses import dataclass
from operator import itemgetter

import numpy as np

from ..._utils.typing import Array
from ._families import Family, Observations

# The columns are orthonormal and the weights sum to 1, so these need no units.
_RIDGE = 1e-9  # Keeps the estimate finite under separation.
_MIN_INFORMATION = 1e-4  # Below it, the ridge may move the estimate.
_LOSS_TOLERANCE, _STEP_TOLERANCE = 1e-13, 1e-6
_MAX_ITERATIONS, _MAX_HALVINGS = 200, 60
# Under separation, each step without the ridge divides the information by e. This many
# leave it above the rounding error.
_MAX_UNPENALIZED_ITERATIONS = 8


@dataclass(frozen=True, eq=False)
class Solution:
    """The estimate `theta`, whose covariance from one row is `factor @ factor.T`.

    `null_direction` is a direction that the rows do not identify, or None.
    """

    theta: Array
    factor: Array
    null_direction: Array | None


@dataclass(frozen=True, eq=False)
class _Iterate:
    """Parameters, with each row's gradient and the objective's Hessian near them."""

    theta: Array
    gradients: Array
    hessian: Array
    is_converged: bool


def _run_newton(
    family: Family, data: Observations, starts: list[Array], ridge: float
) -> _Iterate:
    """Minimise the loss plus a `ridge` around `starts[0]`, from the best start."""
    origin = starts[0]

    def compute_objective(theta: Array) -> float:
        value = family.compute_loss(theta, data) + ridge / 2 * np.sum(
            (theta - origin) ** 2
        )
        return value if np.isfinite(value) else np.inf

    value, theta = min(((compute_objective(s), s) for s in starts), key=itemgetter(0))
    if value == np.inf:
        raise ValueError("The likelihood overflows. Rescale the outcome or the offset.")
    for _ in range(_MAX_ITERATIONS if ridge else _MAX_UNPENALIZED_ITERATIONS):
        gradients, hessian = family.compute_derivatives(theta, data)
        hessian += ridge * np.eye(len(theta))
        gradient = gradients @ data.weights + ridge * (theta - origin)
        step, slack = (
            -np.linalg.solve(hessian, gradient),
            _LOSS_TOLERANCE * (1 + abs(value)),
        )
        is_small = np.linalg.norm(step) <= _STEP_TOLERANCE * np.linalg.norm(theta)
        # Under separation the loss converges, but without a ridge the steps do not.
        if is_small or (ridge and -step @ gradient < slack):
            return _Iterate(theta + step, gradients, hessian, True)
        for _ in range(_MAX_HALVINGS):
            if (trial := compute_objective(theta + step)) <= value + slack:
                theta, value = theta + step, trial
                break
            step /= 2
        else:
            break
    return _Iterate(theta, gradients, hessian, False)


@np.errstate(all="ignore")  # The line search rejects overflows.
def maximize_likelihood(
    family: Family, data: Observations, start: Array | None, units: Array | None = None
) -> Solution:
    """Fit `family` to `data`, from `start` if that is better than the default.

    With the rows' `units`, the covariance is that of the whole sample, by cluster.
    """
    starts = [family.make_start(data), *([] if start is None else [start])]
    result = _run_newton(family, data, starts, _RIDGE)
    information, directions = np.linalg.eigh(result.hessian)
    is_identified = result.is_converged and information[0] > _MIN_INFORMATION
    # A far outlier makes the information small too, but leaves a finite maximum.
    if not is_identified and information[0] - _RIDGE > _LOSS_TOLERANCE:
        with suppress(np.linalg.LinAlgError):
            if (exact := _run_newton(family, data, [result.theta], 0)).is_converged:
                result, is_identified = exact, True
    weighted = result.gradients * data.weights
    if units is None:
        spread = weighted @ result.gradients.T
    else:
        totals = np.array([np.bincount(units, own[: len(units)]) for own in weighted])
        spread = totals @ totals.T
    variances, axes = np.linalg.eigh(spread)
    return Solution(
        result.theta,
        np.linalg.solve(result.hessian, axes * np.sqrt(variances.clip(0))),
        None if is_identified else directions[:, 0],
    )
