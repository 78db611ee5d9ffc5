"""A change of log density whose large values grow only logarithmically.

A linearised draw changes the log density of some rare rows by 10 or more. The sums that
it predicts grow linearly with that, and the exponential would give those rows all
weight.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..._utils.typing import Array
from .base import Features


def damp_values(values: Array, centre: Array, scale: Array) -> Array:
    """Return `values` less `centre`, compressed where that exceeds `scale`."""
    return scale * np.arcsinh((values - centre) / scale)


@dataclass(frozen=True, eq=False)
class DampedFeature:
    """One feature: `damp_values` of `features` times `coefficients`.

    It is a part of a log density, and is never measured.
    """

    features: Features
    coefficients: Array
    centre: Array
    scale: Array

    def bind(self, codes: Array) -> DampedDesign:
        """Return the design of these rows."""
        return DampedDesign(self, codes)


class DampedDesign:
    """Each row's value before and after damping; see `DensityDesign`."""

    def __init__(self, feature: DampedFeature, codes: Array) -> None:
        self._feature, self._design = feature, feature.features.bind(codes)
        self._values = self._design.evaluate(feature.coefficients).astype(np.float32)
        self._damped = damp_values(self._values, feature.centre, feature.scale)

    def evaluate(self, coefficients: Array) -> Array:
        """Return the feature times its one coefficient."""
        return coefficients * self._damped

    def propose_move(
        self, coefficients: Array, columns: Sequence[int], old: Array, new: Array
    ) -> Array:
        """Return the change in `evaluate`."""
        feature = self._feature
        changes = self._design.propose_move(feature.coefficients, columns, old, new)
        values = np.add(self._values, changes, dtype=np.float32)
        damped = damp_values(values, feature.centre, feature.scale)
        self._changes = values - self._values, damped - self._damped
        return coefficients * self._changes[1]

    def accept_move(self, columns: Sequence[int], old: Array, new: Array) -> None:
        """Update the values of the rows that changed."""
        self._design.accept_move(columns, old, new)
        is_moved = (old != new).any(axis=0)
        self._values += self._changes[0] * is_moved
        self._damped += self._changes[1] * is_moved
