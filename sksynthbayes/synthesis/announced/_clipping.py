"""The ellipsoid to which scores are clipped. Only public quantities enter."""

import numpy as np

from ..._utils.typing import Array
from ...domain.whitening import Whitening
from ...privacy.mechanisms.scores import LOG_NORM_EDGES

_N_SHAPE_STEPS = 6
_MIN_SINGULAR_VALUE = 1e-7  # Relative. Below it, scores are linearly dependent.
_SIGNIFICANT = 3.5  # Some empty bin exceeds it with probability 0.002.
_MAX_DECAY = 8  # Assumed of a bin whose count the noise hides.


def whiten_scores(scores: Array, weights: Array, clipped_share: float) -> Whitening:
    """Return a map of `scores` to the unit ball, with `clipped_share` outside it.

    The covariance weights each row by its squared norm, up to the radius. A rare level
    then neither fills the radius nor falls below the noise, and outliers are capped.
    """
    importance = weights = weights / weights.sum()
    scales = np.sqrt(weights @ scores**2)
    matrix = np.eye(len(scales))[:, scales > 0] / scales[scales > 0]
    for _ in range(_N_SHAPE_STEPS):
        root = np.linalg.qr(scores @ matrix * np.sqrt(importance)[:, None], mode="r")
        _, singular_values, axes = np.linalg.svd(root, full_matrices=False)
        is_kept = singular_values > _MIN_SINGULAR_VALUE * singular_values[0]
        matrix = matrix @ axes[is_kept].T / singular_values[is_kept]
        norms = np.linalg.norm(scores @ matrix, axis=1)
        radius = np.quantile(
            norms,
            1 - clipped_share,
            weights=weights * (norms > 0),
            method="inverted_cdf",
        )
        matrix, norms = matrix / radius, norms / radius
        importance = weights * (norms.clip(max=1) / norms.clip(1)) ** 2
    return Whitening(np.zeros(len(scales)), matrix, 1.0)


def choose_radius(counts: Array, sd: float, n_clipped: float) -> float:
    """Return the norm at which the noisy upper tail falls to `n_clipped` a bin.

    About that many rows lie beyond it, as tails fall by a factor of 2 to 4 in each bin.
    """
    level = max(n_clipped, 1)
    is_clear = counts[1:-1] > max(level, _SIGNIFICANT * sd)
    if not is_clear.any():
        return 1.0
    last = 1 + np.flatnonzero(is_clear)[-1]
    while last + 2 < len(counts) and counts[last + 1] > level:
        last += 1
    outer = np.clip(counts[last + 1], level / _MAX_DECAY, level)
    fraction = np.log(counts[last] / level) / np.log(counts[last] / outer)
    step = LOG_NORM_EDGES[1] - LOG_NORM_EDGES[0]
    return float(np.exp(LOG_NORM_EDGES[last] + step * (fraction - 0.5)))
