"""Several feature maps as one."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from ..._utils.typing import Array
from .base import Design, Features


class StackedFeatures:
    """The concatenation of `parts`; `slices` locates each in the vector."""

    def __init__(self, parts: Sequence[Features]) -> None:
        self.parts = parts
        starts = np.cumsum([0, *(part.size for part in parts)]).tolist()
        self.slices = [slice(*ends) for ends in pairwise(starts)]
        self.size = starts[-1]

    def bind(self, codes: Array) -> StackedDesign:
        """Return the design of these rows."""
        designs = (part.bind(codes) for part in self.parts)
        return StackedDesign(list(zip(designs, self.slices, strict=True)))


class StackedDesign:
    """Forwards each operation of `Design` to the parts."""

    def __init__(self, parts: Sequence[tuple[Design, slice]]) -> None:
        self._parts = parts

    def evaluate(self, coefficients: Array) -> Any:
        """Return the sum of the parts' values."""
        return sum(part.evaluate(coefficients[s]) for part, s in self._parts)

    def accumulate(self, weights: Array, is_needed: Array | None = None) -> Array:
        """Return the parts' sums, or zeros for a part with no entry of `is_needed`."""
        sums = np.zeros((self._parts[-1][1].stop, *weights.shape[1:]), weights.dtype)
        for part, s in self._parts:
            if is_needed is None or is_needed[s].any():
                sums[s] = part.accumulate(weights)
        return sums

    def compute_curvature(self, weights: Array, penalties: Array) -> list[Any]:
        """Return each part's curvature."""
        return [p.compute_curvature(weights, penalties[s]) for p, s in self._parts]

    def tilt_weights(
        self,
        weights: Array,
        multipliers: Array,
        targets: Array,
        penalties: Array,
        curvature: Any,
    ) -> Array:
        """Tilt towards each part in turn."""
        return np.concatenate(
            [
                part.tilt_weights(
                    weights, multipliers[s], targets[s], penalties[s], own
                )
                for (part, s), own in zip(self._parts, curvature, strict=True)
            ]
        )

    def propose_move(
        self, coefficients: Array, columns: Sequence[int], old: Array, new: Array
    ) -> Any:
        """Return the sum of the parts' changes."""
        return sum(
            p.propose_move(coefficients[s], columns, old, new) for p, s in self._parts
        )

    def accept_move(self, columns: Sequence[int], old: Array, new: Array) -> None:
        """Pass the new codes to each part."""
        for part, _ in self._parts:
            part.accept_move(columns, old, new)
