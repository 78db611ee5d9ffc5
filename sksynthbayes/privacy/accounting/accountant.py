"""Spends one fit's budget, in zero-concentrated differential privacy (zCDP).

OpenDP computes the ρ of all noise, and converts the total to (ε, δ). Later shares may
depend on earlier noisy outputs, since the total is limited in advance.

References
----------
Bun and Steinke, "Concentrated Differential Privacy: Simplifications, Extensions, and
Lower Bounds", 2016.

Whitehouse, Ramdas, Rogers and Wu, "Fully Adaptive Composition in Differential
Privacy", 2023.
"""

from collections import defaultdict
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtri
lazy from opendp import combinators

from ..._utils.typing import Array
from ..noise import Noise, enable_contrib, make_gaussian_measurement

CHANGED_CELL_COUNTS = {"replace": 2, "add-remove": 1}
WEIGHT_UNIT = 32
"""A weighted row counts a whole multiple of 1 / WEIGHT_UNIT times."""
_MARGIN = 1 + 1e-9  # Makes rounding errors add noise, never remove it.


@lru_cache
def compute_zcdp_rho(epsilon: float, delta: float) -> float:
    """Return the largest ρ that gives (ε, δ)-differential privacy."""
    if epsilon == np.inf:
        return np.inf
    epsilon = min(epsilon, 1e6)  # The noise is negligible, and OpenDP would overflow.
    with enable_contrib():
        converted = combinators.make_zCDP_to_approxDP(make_gaussian_measurement(1.0))

    def compute_delta_excess(sensitivity: float) -> float:
        return converted.map(sensitivity).delta(epsilon) - delta

    lower = epsilon / (np.sqrt(-2 * np.log(delta)) + np.sqrt(2 * epsilon))
    upper = 2 * lower
    while compute_delta_excess(upper) < 0:
        upper *= 2
    return (
        brentq(compute_delta_excess, lower / 2, upper, xtol=1e-300, rtol=1e-11)
        / _MARGIN
    ) ** 2 / 2


def compute_count_scale(rho: float, neighbors: str) -> float:
    """Return the noise sd of a histogram that costs `rho`."""
    return float(np.sqrt(CHANGED_CELL_COUNTS[neighbors] / (2 * rho)))


def compute_threshold_margin(scale: float, delta: float) -> float:
    """Return a margin that noise of sd `scale` exceeds with probability under δ / 2.

    The discrete Gaussian's tail past an integer is lighter than the normal's.

    References
    ----------
    Canonne, Kamath and Steinke, "The Discrete Gaussian for Differential Privacy", 2020.
    """
    return float(np.ceil(1 - scale * ndtri(delta / 2)))


class Accountant:
    """Adds noise to statistics, within limits on ρ and δ.

    Parameters
    ----------
    rho : float
        The limit on ρ. Infinity means no noise.
    delta : float
        The limit on the probability that a threshold reveals a key.
    neighbors : {"replace", "add-remove"}
        What one person can change.
    noise : Noise
        The source of noise.
    """

    def __init__(self, rho: float, delta: float, neighbors: str, noise: Noise) -> None:
        self.rho, self.neighbors = rho, neighbors
        self.spent: dict[str, float] = defaultdict(float)
        self._remaining_delta = delta
        self.noise = noise

    @property
    def remaining(self) -> float:
        """The unspent ρ."""
        return self.rho - sum(self.spent.values())

    def release(
        self, purpose: str, values: Array, sensitivity: float, rho: float
    ) -> tuple[Array, float]:
        """Return noisy integer `values` of this L2 sensitivity, and the noise sd."""
        if self.rho == np.inf:
            return values, 0.0
        scale = _MARGIN * sensitivity / np.sqrt(2 * rho)
        cost = make_gaussian_measurement(scale).map(float(sensitivity))
        if cost > self.remaining:
            raise RuntimeError(
                f"{purpose} requires rho={cost}; remaining rho={self.remaining}."
            )
        self.spent[purpose] += cost
        return self.noise.add_discrete_gaussian(values, scale), float(scale)

    def release_histogram(
        self, purpose: str, counts: Array, rho: float, unit: int = 1
    ) -> tuple[Array, float]:
        """Return noisy counts, and the noise sd.

        Each row has added `unit` to `counts`, in non-negative whole parts.
        """
        sensitivity = unit * CHANGED_CELL_COUNTS[self.neighbors] ** 0.5
        noisy, scale = self.release(purpose, counts, sensitivity, rho)
        return noisy / unit, scale / unit

    def release_thresholded_counts(
        self,
        purpose: str,
        counts: Mapping[Any, int],
        rho: float,
        delta: float,
        min_count: int,
    ) -> dict[Any, float]:
        """Return the keys whose noisy count exceeds a threshold, with those counts.

        Keys with fewer than `min_count` rows get no noise and never appear. That
        saves time, and the threshold is higher by as much. One row moves at most two
        keys across `min_count`, and either appears with probability under `delta` / 2.
        The keys are sorted, as their order in the table is private.

        References
        ----------
        Korolova, Kenthapadi, Mishra and Ntoulas, "Releasing Search Queries and Clicks
        Privately", 2009.
        """
        if self.rho == np.inf:
            return dict(counts)
        if delta > self._remaining_delta:
            raise RuntimeError(
                f"{purpose} requires delta={delta}; remaining "
                f"delta={self._remaining_delta}."
            )
        self._remaining_delta -= delta
        keys = sorted(key for key, count in counts.items() if count >= min_count)
        noisy, scale = self.release_histogram(
            purpose, np.array([counts[k] for k in keys], int), rho
        )
        threshold = min_count + compute_threshold_margin(scale, delta)
        return {k: c for k, c in zip(keys, noisy, strict=True) if c > threshold}
