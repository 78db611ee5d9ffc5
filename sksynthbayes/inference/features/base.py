"""The interface through which the engine sees every kind of measurement."""

from collections.abc import Sequence
from typing import Any, Protocol

from ..._utils.typing import Array

BATCH_SIZE = 16
"""The length of a batch axis: 16 float32 values fill one cache line."""

UNCONSTRAINED = 1e30
"""The penalty in `Design.tilt_weights` of a sum that has no target."""


class DensityDesign(Protocol):
    """The feature matrix Ψ of some rows, of shape (n_rows, size).

    A vector argument is float64. A batch of them is float32, with `BATCH_SIZE`
    entries on the last axis.
    """

    def evaluate(self, coefficients: Array) -> Array:
        """Return Ψ @ coefficients."""

    def propose_move(
        self, coefficients: Array, columns: Sequence[int], old: Array, new: Array
    ) -> Array:
        """Return the change in Ψ @ coefficients if `columns` take `new` codes.

        `old` and `new` have a row for each of `columns`. A design that is being
        moved takes the same coefficients each time, and no call but these two.
        """

    def accept_move(self, columns: Sequence[int], old: Array, new: Array) -> None:
        """End a proposal, after which `columns` have these `new` codes."""


class Design(DensityDesign, Protocol):
    """A feature matrix whose sums can be computed and fitted."""

    def accumulate(self, weights: Array) -> Array:
        """Return Ψᵀ @ weights."""

    def compute_curvature(self, weights: Array, penalties: Array) -> Any:
        """Return `curvature` for `tilt_weights`, valid near these weights."""

    def tilt_weights(
        self,
        weights: Array,
        multipliers: Array,
        targets: Array,
        penalties: Array,
        curvature: Any,
    ) -> Array:
        """Take one step towards Ψᵀ weights + penalties * multipliers = targets.

        It adds a step to `multipliers` and multiplies `weights` by exp(Ψ step), both
        in place, and keeps the total weight. It returns the residuals that the step
        started from. With a batch of weights, `multipliers` and `targets` are
        C-contiguous batches too, in float64.
        """


class DensityFeatures(Protocol):
    """Functions of a coded row, of which a log density is a linear combination."""

    def bind(self, codes: Array) -> DensityDesign:
        """Return the design of rows, given as codes of shape (n_columns, n_rows)."""


class Features(Protocol):
    """A function from a coded row to a vector of `size` numbers."""

    @property
    def size(self) -> int:
        """The length of the vector."""

    def bind(self, codes: Array) -> Design:
        """Return the design of rows, given as codes of shape (n_columns, n_rows)."""
