"""The prior of one feature's effect: independent normal weights of some functions."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from ..._utils.typing import Array

_MAX_KNOT_SHARE = 1 / 12  # Of the rows that one value counts for, in placing knots.
_N_SMOOTH_COSINES = 4
# A line ends here. Otherwise a far value's prior effect would grow without bound.
_MAX_SLOPE_SDS = 5.0


class GroupKind(IntEnum):
    """Groups of one kind have a shared prior on their scales."""

    INTERCEPT = 0
    MAIN = 1
    SMOOTH = 2
    ROUGH = 3


@dataclass(frozen=True, eq=False)
class WeightGroup:
    """Functions whose weights share one scale: the columns of `loadings`."""

    kind: GroupKind
    loadings: Array


def choose_knots(values: Array, weights: Array, n_knots: int) -> Array:
    """Return up to `n_knots` of the sorted, distinct `values`, with both ends.

    They are quantiles, closer together in the tails. A value that most rows share
    counts for less, so that the other values get knots too.
    """
    if len(values) <= n_knots:
        return values
    probabilities = (1 - np.cos(np.linspace(0, np.pi, n_knots))) / 2
    capped = weights.clip(max=_MAX_KNOT_SHARE * weights.sum())
    return np.unique(
        np.quantile(values, probabilities, weights=capped, method="inverted_cdf")
    )


def build_effect_prior(knots: Array, shares: Array) -> list[WeightGroup]:
    """Return the prior of the effects at `knots`, and then at any further levels.

    `shares` has the share of the rows at each of those. Every function has mean zero
    under it. A number has a slope, and cosines of its knots' index. The sds of the
    first few fall with the squared frequency, as a cubic spline's do. The others have
    their own scale and fall with the frequency, as a step's do.
    """
    n_knots, size = len(knots), len(shares)
    groups = []
    if size > max(n_knots, 1):
        groups.append((GroupKind.MAIN, np.eye(size)[:, n_knots:]))
    if n_knots > 1:
        weights = shares[:n_knots] / shares[:n_knots].sum()
        positions = (knots - knots[0]) / np.ptp(knots)
        positions -= weights @ positions
        slope = positions / np.sqrt(weights @ positions**2)
        slope = slope.clip(-_MAX_SLOPE_SDS, _MAX_SLOPE_SDS)
        groups.append((GroupKind.MAIN, slope[:, None]))
    if n_knots > 2:
        frequencies = np.arange(1, n_knots)
        cosines = np.cos(np.outer(np.linspace(0, np.pi, n_knots), frequencies))
        cosines -= weights @ cosines
        low, high = np.split(frequencies, [_N_SMOOTH_COSINES])
        groups.append((GroupKind.SMOOTH, cosines[:, low - 1] * 4 / low.clip(2) ** 2))
        if len(high):
            groups.append((GroupKind.ROUGH, cosines[:, high - 1] * high[0] / high))
    padded = ((k, np.pad(f, [(0, size - len(f)), (0, 0)])) for k, f in groups)
    return [WeightGroup(kind, f - shares @ f) for kind, f in padded]


@dataclass(frozen=True, eq=False)
class AdditivePrior:
    """The prior of an intercept and several effects.

    Attributes
    ----------
    loadings : ndarray of shape (n_effect_values, n_weights)
        Maps the weights to the intercept and the effects.
    groups : ndarray of shape (n_weights,)
        Each weight's group.
    kinds : ndarray of shape (n_groups,)
        Each group's `GroupKind`.
    """

    loadings: Array
    groups: Array
    kinds: Array

    @cached_property
    def sparse_loadings(self) -> Any:
        """`loadings` as a CSR array."""
        return sparse.csr_array(self.loadings)

    @classmethod
    def from_effects(
        cls, effects: Sequence[Sequence[WeightGroup]], sizes: Sequence[int]
    ) -> AdditivePrior:
        """Stack the intercept and `effects`, which have `sizes` values."""
        starts = np.cumsum([1, *sizes])
        blocks, kinds = [np.eye(starts[-1], 1)], [GroupKind.INTERCEPT]
        for effect, start, stop in zip(effects, starts, starts[1:], strict=False):
            padding = [(start, starts[-1] - stop), (0, 0)]
            blocks += [np.pad(group.loadings, padding) for group in effect]
            kinds += [group.kind for group in effect]
        groups = np.repeat(np.arange(len(blocks)), [b.shape[1] for b in blocks])
        return cls(np.hstack(blocks), groups, np.array(kinds))
