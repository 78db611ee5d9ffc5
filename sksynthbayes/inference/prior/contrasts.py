"""The directions in which the log density can vary along one axis of a table."""

from collections import deque

import numpy as np
from scipy.special import ndtr

from ..._utils.typing import Array
from ..features import Axis
from ..problem import Variable

# A unit coefficient moves the log odds by 1 between two of many levels. These
# amplitudes give the other first-order contrasts about the same effect.
_BINARY_AMPLITUDE = 2**0.5
_LINEAR_AMPLITUDE = 0.5**0.5
# The moments absorb a pair's slope, so its scale does not learn from that. At this
# amplitude a parabola as strong as wages against experience is 2 prior sds.
_CURVATURE_AMPLITUDE = 2**0.5
# Of the mean knot's. Wavelets that are orthogonal under smaller masses grow without
# bound at those knots.
_MIN_RELATIVE_MASS = 0.1
# From this depth on, an interaction's wavelets are steps. Only tables of ten knots or
# more differ, and hats would spread a step, such as an age limit, over several knots.
_STEP_DEPTH = 3
_END_ROWS = 1  # Scores are constant on this many rows at each end.
# Under a normal copula, the log density holds each score's square times half the
# inverse of its residual variance. So a main effect's polynomial must be nearly free.
_MAIN_POLYNOMIAL_AMPLITUDE = 4.0
# The resolutions that a term's scale covers before it decays: a main effect must
# cancel what interactions add to its margin at the knots, and an interaction's
# curvature is often as large as its slope.
_FREE_MAIN_DEPTH, _FREE_DEPTH = 3, 1
_WAVELET_AMPLITUDE = 2.5  # A smooth function's wavelets at depth 1 are this large.


def build_contrasts(
    axis: Axis, variable: Variable, n_rows: float, min_share: float | None
) -> tuple[Array, Array]:
    """Return functions of the knots as columns, the constant first, and their depths.

    Unordered knots and point masses have an indicator each. Ordered knots have their
    normal score, its square, and then ever narrower wavelets. For a main effect,
    `min_share` is the least share of the rows that a wavelet may resolve.
    """
    masses = axis.sum_by_knot(variable.probabilities)
    scores = variable.compute_scores(_END_ROWS / n_rows)[
        axis.find_anchors(variable.probabilities)
    ]
    is_range = axis.sum_by_knot(variable.is_range) > 0
    is_ordered, identity = np.isfinite(scores) & (masses > 0), np.eye(axis.size)
    if axis.size <= 2:
        functions = _BINARY_AMPLITUDE * identity[:, 1:]
        depths = np.zeros(axis.size - 1, int)
    else:
        floored = masses[is_ordered].clip(_MIN_RELATIVE_MASS / is_ordered.sum().clip(1))
        wavelets, depths = _build_wavelets(scores[is_ordered], floored, min_share)
        if min_share is None:
            amplitudes = [_LINEAR_AMPLITUDE, _CURVATURE_AMPLITUDE, _WAVELET_AMPLITUDE]
            wavelets *= np.take(amplitudes, depths, mode="clip")
        else:
            wavelets *= np.where(depths > 1, 1, _MAIN_POLYNOMIAL_AMPLITUDE)
        depths = (
            depths - (_FREE_DEPTH if min_share is None else _FREE_MAIN_DEPTH)
        ).clip(0)
        is_discrete = ~is_ordered | (~is_range & is_range.any())
        functions = np.c_[identity[:, is_ordered] @ wavelets, identity[:, is_discrete]]
        depths = np.r_[depths, np.zeros(is_discrete.sum(), int)]
    return np.c_[np.ones(axis.size), functions - masses @ functions], np.r_[0, depths]


def _build_wavelets(
    scores: Array, masses: Array, min_share: float | None
) -> tuple[Array, Array]:
    """Return two polynomials and hierarchical hats, orthogonalised coarse to fine.

    This is Franklin's system (Math. Annalen 100, 1928) under the measure `masses`,
    with a parabola in place of the widest hat, and boxes in place of an interaction's
    narrow ones.
    """
    nodes, inverse = np.unique(scores.round(9), return_inverse=True)
    if len(nodes) < 2:
        return np.empty((len(scores), 0)), np.empty(0, int)
    below, ranks = np.bincount(inverse, masses).cumsum(), ndtr(nodes / 2**0.5)
    functions, depths = [np.ones(len(scores)), scores], [0]
    intervals = deque([(0, len(nodes) - 1, 1)])
    while intervals:
        low, high, depth = intervals.popleft()
        share = below[high - 1] - below[low]
        if high - low > 1 and (depth == 1 or share > (min_share or 0)):
            centre = (ranks[low] + ranks[high]) / 2
            middle = low + 1 + int(np.abs(ranks[low + 1 : high] - centre).argmin())
            hat = np.interp(scores, nodes[[low, middle, high]], [0, 1, 0])
            if depth >= _STEP_DEPTH and min_share is None:
                hat = ((inverse >= middle) & (inverse < high)).astype(float)
            functions.append(hat if depth > 1 else scores**2 / 2)
            depths.append(depth)
            intervals += [(low, middle, depth + 1), (middle, high, depth + 1)]
    roots = np.sqrt(masses)[:, None]
    orthonormal, triangle = np.linalg.qr(roots * np.transpose(functions))
    return (orthonormal * triangle.diagonal() / roots)[:, 1:], np.array(depths)
