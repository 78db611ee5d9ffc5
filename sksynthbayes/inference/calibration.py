"""Tilts a pool until its sums reach given targets.

References
----------
Deville and Särndal (1992), "Calibration Estimators in Survey Sampling", JASA 87.
"""

import numpy as np
from scipy.optimize import brentq

from .._utils.typing import Array
from .features import UNCONSTRAINED, Design
from .pool import Pool
from .problem import Problem

# A multiplier of 1 is worth a misfit of this many sds. The problem is then strictly
# convex, and solvable even where a target cannot be reached.
_PENALTY = 0.5
_APPROXIMATE_CYCLES, _MAX_CYCLES = 2, 12
_CONVERGED = 0.05  # The mean squared residual, in variances: 2.5% on an sd.


def compute_penalties(problem: Problem, sampling: Array, capacity: float) -> Array:
    """Return penalties that fit about `capacity` sums at most, the smallest ones least.

    Fitting the error of as many sums as a pool has rows would degenerate its weights.
    A sum of the variance `sampling` is fitted by sampling / (sampling + penalty).
    """
    sds = np.sqrt(problem.noise_sds**2 + sampling)
    penalties = np.where(problem.is_measured, _PENALTY * sds, UNCONSTRAINED)

    def compute_excess(floor: float) -> float:
        return np.sum((sampling / (sampling + penalties.clip(floor))) ** 2) - capacity

    if compute_excess(0) <= 0:
        return penalties
    return penalties.clip(brentq(compute_excess, 0, sampling.sum()))


class Calibrator:
    """Solves for pools that resemble `pool`, and for targets that resemble `sums`."""

    def __init__(
        self,
        problem: Problem,
        design: Design,
        pool: Pool,
        sums: Array,
        capacity: float = np.inf,
    ) -> None:
        sampling = problem.compute_sampling_variances(sums)
        self._is_measured = problem.is_measured
        self._sds = np.sqrt(problem.noise_sds**2 + sampling)
        self._penalties = compute_penalties(problem, sampling, capacity)
        self._curvature = design.compute_curvature(pool.weights, self._penalties)

    def calibrate_pool(
        self, design: Design, pool: Pool, targets: Array, is_approximate: bool = False
    ) -> tuple[Pool, Array]:
        """Return the tilted pool, and the coefficients of the tilt.

        The weights and `targets` may be batches.
        """
        weights, multipliers = pool.weights.copy(), np.zeros(targets.shape)
        for _ in range(_APPROXIMATE_CYCLES if is_approximate else _MAX_CYCLES):
            residuals = design.tilt_weights(
                weights, multipliers, targets, self._penalties, self._curvature
            )
            if (
                np.mean((residuals.T / self._sds).T[self._is_measured] ** 2)
                < _CONVERGED
            ):
                break
        return Pool(pool.codes, weights), multipliers
