"""First and second moments of a linear map of the row, clipped to a ball."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import numpy as np

from ..._utils.jit import compile_kernel
from ..._utils.typing import Array
from .products import ProductDesign


@dataclass(frozen=True, eq=False)
class MomentFeatures:
    """The upper triangle of u uᵀ, less its first entry, which is 1.

    Here u is 1 followed by the sum over `columns` of `loadings[j][code]`, and that
    sum is shrunk to a norm of at most `radius`.
    """

    columns: Sequence[int]
    loadings: Sequence[Array]
    radius: float

    @cached_property
    def triangle(self) -> tuple[Array, Array]:
        """The row and the column in u uᵀ of each feature."""
        rows, columns = np.triu_indices(self.loadings[0].shape[1] + 1)
        return rows[1:], columns[1:]

    @cached_property
    def stacked_loadings(self) -> Array:
        """All loadings, after a column of zeros that stands for the constant."""
        return np.pad(np.vstack(self.loadings), [(0, 0), (1, 0)]).astype(np.float32)

    @cached_property
    def starts(self) -> dict[int, int]:
        """Each column's first row in `stacked_loadings`."""
        return dict(
            zip(
                self.columns,
                accumulate(map(len, self.loadings), initial=0),
                strict=False,
            )
        )

    @property
    def size(self) -> int:
        """The number of features."""
        return len(self.triangle[0])

    def bind(self, codes: Array) -> MomentDesign:
        """Return the design of these rows."""
        return MomentDesign(self, codes)


class MomentDesign(ProductDesign):
    """Each row's unclipped vector; see `Design`."""

    def __init__(self, features: MomentFeatures, codes: Array) -> None:
        super().__init__(features.triangle, codes.shape[1])
        self._features = features
        self._codes = codes[[*features.columns]]
        self._states: Array | None = None  # Those of `_shift_rows`, during moves.
        self._proposed: Array | None = None

    @cached_property
    def _unclipped(self) -> Array:
        loadings, starts = self._features.stacked_loadings, self._features.starts
        vectors = np.zeros((self._n_rows, loadings.shape[1]), np.float32)
        for codes, start in zip(self._codes, starts.values(), strict=True):
            vectors += loadings[start:].take(codes, axis=0)
        return vectors

    def _compute_vectors(self) -> Array:
        vectors, radius = self._unclipped, np.float32(self._features.radius)
        norms = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
        clipped = vectors * (radius / np.maximum(norms, radius))[:, None]
        clipped[:, 0] = 1
        return clipped

    def propose_move(
        self, coefficients: Array, columns: Sequence[int], old: Array, new: Array
    ) -> Array:
        """Return the change in `evaluate`, in time linear in the dimension."""
        if not coefficients.any() or self._features.starts.keys().isdisjoint(columns):
            self._proposed = None
            return np.zeros(self._n_rows, np.float32)
        if self._states is None:
            form = self._build_form(coefficients / 2)
            form, vectors = form + form.T, self._unclipped
            self._products = self._features.stacked_loadings @ form
            products = vectors @ form
            norms = [np.einsum("ij,ij->i", vectors, own) for own in (vectors, products)]
            self._states = np.array([*norms, products[:, 0]])
        before, self._proposed = self._evaluate_states(self._states), new.copy()
        self._apply_moves(columns, old, new)
        return self._evaluate_states(self._states) - before

    def accept_move(self, columns: Sequence[int], old: Array, new: Array) -> None:
        """Move back the rows whose proposal was rejected."""
        if self._proposed is not None:
            self._apply_moves(columns, self._proposed, new)

    def _evaluate_states(self, states: Array) -> Array:
        squares, quadratic, linear = states
        radius = np.float32(self._features.radius)
        factors = radius / np.sqrt(np.maximum(squares, radius**2))
        return factors * (factors * quadratic + 2 * linear)

    def _apply_moves(self, columns: Sequence[int], old: Array, new: Array) -> None:
        for column, before, after in zip(columns, old, new, strict=True):
            if (start := self._features.starts.get(column)) is not None:
                own = self._features.stacked_loadings[start:], self._products[start:]
                rows = np.flatnonzero(before != after)
                _shift_rows(self._unclipped, self._states, *own, rows, before, after)


@compile_kernel
def _shift_rows(
    vectors: Array,
    states: Array,
    loadings: Array,
    products: Array,
    rows: Array,
    old: Array,
    new: Array,
) -> None:
    """Move the `vectors` v of `rows` from `old` to `new` codes of one column.

    Their `states` are v·v, v·Av and (Av)₀, where `products` is `loadings` times A.
    """
    for signed in rows:
        i = np.uint64(signed)  # An unsigned index needs no test for wrapping.
        added, removed = new[i], old[i]
        squares = quadratic = np.float32(0)
        for k in range(vectors.shape[1]):
            shifted = vectors[i, k] + loadings[added, k] - loadings[removed, k]
            total, change = shifted + vectors[i, k], shifted - vectors[i, k]
            squares += total * change
            quadratic += total * (products[added, k] - products[removed, k])
            vectors[i, k] = shifted
        states[0, i] += squares
        states[1, i] += quadratic
        states[2, i] += products[added, 0] - products[removed, 0]
