"""First and second moments of any vector function of the row."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..._utils.typing import Array
from .products import ProductDesign

# The cost of all products grows with the fourth power of the dimension.
_MAX_PRODUCT_DIMENSION = 16


@dataclass(frozen=True, eq=False)
class ScoreFeatures:
    """A vector u, its squares and, if it is short, its other products.

    `function` maps the codes of `columns` to u, of shape (n_rows, `dimension`), in the
    unit ball. One more entry follows u, which is large only near the ball's surface.
    It is never measured. Its products let the prior vary the direction of the clipped
    rows, which decides what the clipping removed.
    """

    columns: Sequence[int]
    function: Callable[[Array], Array]
    dimension: int

    @cached_property
    def triangle(self) -> tuple[Array, Array]:
        """The row and the column of each feature, in the products of 1 and u."""
        i, j = (index[1:] for index in np.triu_indices(self.dimension + 2))
        is_short = self.dimension <= _MAX_PRODUCT_DIMENSION
        is_used = (i == 0) | (i == j) | (j > self.dimension) | is_short
        return i[is_used], j[is_used]

    @property
    def size(self) -> int:
        """The number of features."""
        return len(self.triangle[0])

    def bind(self, codes: Array) -> ScoreDesign:
        """Return the design of these rows."""
        return ScoreDesign(self, codes)


class ScoreDesign(ProductDesign):
    """Each row's codes, from which its vector is computed; see `Design`."""

    def __init__(self, features: ScoreFeatures, codes: Array) -> None:
        super().__init__(features.triangle, codes.shape[1])
        self._features, self._codes = features, codes[[*features.columns]]
        self._values: Array | None = None  # Those of `evaluate`, during moves.

    def _apply_function(self, codes: Array) -> Array:
        vectors = np.ones((codes.shape[1], self._features.dimension + 2), np.float32)
        vectors[:, 1:-1] = scores = self._features.function(codes)
        vectors[:, -1] = np.einsum("ij,ij->i", scores, scores) ** 2
        return vectors

    def _compute_vectors(self) -> Array:
        return self._apply_function(self._codes)

    def _replace_codes(self, columns: Sequence[int], new: Array) -> tuple[Array, Array]:
        """Return the indices of the rows that `new` changes, and their codes then."""
        codes = self._codes.copy()
        for column, own in zip(columns, new, strict=True):
            if column in self._features.columns:
                codes[self._features.columns.index(column)] = own
        changed = np.flatnonzero((codes != self._codes).any(axis=0))
        return changed, codes.take(changed, axis=1)

    def propose_move(
        self, coefficients: Array, columns: Sequence[int], old: Array, new: Array
    ) -> Array:
        """Return the change in `evaluate`, computed for the rows that change."""
        if self._values is None:
            self._values = self.evaluate(coefficients)
        changed, codes = self._replace_codes(columns, new)
        self._changes = np.zeros(self._n_rows)
        if len(changed) and coefficients.any():
            values = self._evaluate_form(self._apply_function(codes), coefficients)
            self._changes[changed] = values - self._values[changed]
        return self._changes

    def accept_move(self, columns: Sequence[int], old: Array, new: Array) -> None:
        """Take the new codes, and their values from the proposal."""
        assert self._values is not None
        changed, self._codes[:, changed] = self._replace_codes(columns, new)
        self._values[changed] += self._changes[changed]
