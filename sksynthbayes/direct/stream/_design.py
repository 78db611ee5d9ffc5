"""The choice of the interval to send, in standard deviations from the mean."""

from functools import lru_cache

import numpy as np
from scipy.optimize import minimize

from ..._utils.typing import Array
from .._normal_laplace import compute_answer_logpdf

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(64)
_STEP = 1e-4
_MIN_HALF_WIDTH, _MAX_HALF_WIDTH = 0.06, 6.0
# Beyond this the noise is too narrow for the quadrature, and the optimum is constant.
_MAX_EPSILON = 300.0


def compute_interval_information(low: float, high: float, epsilon: float) -> Array:
    """Return one answer's Fisher information on (mean, sd), at N(0, 1)."""
    half, scale = (high - low) / 2, (high - low) / epsilon
    # The score is constant beyond each end, where the density integrates to b·p(end).
    answers = np.concatenate([[low, high], low + half * (1 + _NODES)])
    weights = np.concatenate([[scale, scale], half * _WEIGHTS])
    mean = _STEP * np.array([[0.0], [1], [-1], [0], [0]])
    sd = 1 + _STEP * np.array([[0.0], [0], [0], [1], [-1]])
    logs = compute_answer_logpdf(
        answers, np.array(low), np.array(high), mean, sd, epsilon
    )
    scores = (logs[1::2] - logs[2::2]) / (2 * _STEP)
    return (scores * weights * np.exp(logs[0])) @ scores.T


@lru_cache
def find_standard_interval(epsilon: float, criterion: str) -> tuple[float, float]:
    """Return the most informative interval on "both" parameters, or the "mean"."""
    epsilon = min(epsilon, _MAX_EPSILON)

    def compute_loss(point: Array) -> float:
        center, half = point
        diagonal = np.diag(
            compute_interval_information(center - half, center + half, epsilon)
        )
        return float(np.log(np.sum(1 / diagonal[: 1 if criterion == "mean" else 2])))

    # There can be two optima: wide and central, or narrow and off-centre.
    centers = (0.0,) if criterion == "mean" else (0.0, 0.8)
    limits = [(0.0, 2 * centers[-1]), (_MIN_HALF_WIDTH, _MAX_HALF_WIDTH)]
    searches = [
        minimize(
            compute_loss,
            [center, 0.1 if center else 1.5],
            bounds=limits,
            options={"eps": 1e-5},
        )
        for center in centers
    ]
    center, half = min(searches, key=lambda search: search.fun).x
    return round(float(center - half), 3), round(float(center + half), 3)
