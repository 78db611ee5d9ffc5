"""Contingency tables, in which a row may be shared between adjacent knots."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..._utils.typing import Array
from ._kernels import Layout, look_up_codes, scale_proportionally, transfer_values
from ._layouts import build_layout, merge_tables


@dataclass(frozen=True, eq=False)
class Axis:
    """Maps the codes of one column to the knots of a table.

    A code gives `1 - fractions[code]` to the knot `indices[code]`, and the rest to
    the next knot.
    """

    column: int
    size: int
    indices: Array
    fractions: Array

    @classmethod
    def from_bins(cls, column: int, bins: Array, size: int) -> Self:
        """Return the axis that counts each code at the one knot `bins[code]`."""
        return cls(column, size, bins.astype(np.uint16), np.zeros(len(bins), "f4"))

    @classmethod
    def from_basis(cls, column: int, basis: Array) -> Self:
        """Return the axis of `basis`, which has shape (n_codes, n_knots)."""
        size, first = basis.shape[1], (basis > 0).argmax(axis=1)
        if (basis.max(axis=1) == 1).all():
            return cls.from_bins(column, first, size)
        first = first.clip(max=size - 2)
        fractions = basis[np.arange(len(basis)), first + 1]
        return cls(column, size, first.astype(np.uint16), fractions.astype("f4"))

    @cached_property
    def is_shared(self) -> bool:
        """Whether any code is divided between two knots."""
        return bool(self.fractions.any())

    @cached_property
    def _basis(self) -> Array:
        positions = (self.indices + self.fractions)[:, None]
        return (1 - np.abs(positions - np.arange(self.size))).clip(0)

    def sum_by_knot(self, values: Array) -> Array:
        """Return each knot's share of the codes' `values`."""
        return values @ self._basis

    def find_anchors(self, probabilities: Array) -> Array:
        """Return each knot's most probable code among those with its largest share."""
        is_peak = self._basis == self._basis.max(axis=0)
        return (is_peak * probabilities[:, None]).argmax(axis=0)


class TableFeatures:
    """The cells of several tables, each in C order. A table is a tuple of axes."""

    def __init__(self, tables: Sequence[tuple[Axis, ...]]) -> None:
        self.tables = tables
        self.axes = list(dict.fromkeys(axis for table in tables for axis in table))
        axis_indices = {axis: i for i, axis in enumerate(self.axes)}
        self._description = (
            [tuple(axis_indices[axis] for axis in table) for table in tables],
            np.array([axis.size for axis in self.axes]),
            np.array([axis.is_shared for axis in self.axes]),
        )
        self.layout = axes, _, self.starts, _ = build_layout(*self._description)
        self.size = int(self.starts[-1])
        self.axes_by_column: dict[int, list[tuple[int, Axis]]] = {}
        for a, axis in enumerate(self.axes):
            self.axes_by_column.setdefault(axis.column, []).append((a, axis))
        self._columns = np.array([axis.column for axis in self.axes] + [-1])[axes]

    @cached_property
    def merged(self) -> tuple[Layout, Any]:
        """The result of `merge_tables`, which makes a batch's passes fewer."""
        return merge_tables(*self._description)

    def find_tables(self, columns: Sequence[int]) -> Array:
        """Return the indices of the tables that hold any of `columns`."""
        return np.flatnonzero((self._columns[..., None] == columns).any(axis=(1, 2)))

    def bind(self, codes: Array) -> TableDesign:
        """Return the design of these rows."""
        return TableDesign(self, codes)


class TableDesign:
    """Each row's knots on every axis; see `Design`."""

    def __init__(self, features: TableFeatures, codes: Array) -> None:
        self._features, self._n_rows = features, codes.shape[1]
        shape = len(features.axes), self._n_rows
        self._indices = np.empty(shape, np.uint16)
        self._fractions = np.zeros(shape, np.float32)
        self._all_tables = np.arange(len(features.tables))
        self._assign_knots(range(len(codes)), codes)

    def _assign_knots(self, columns: Sequence[int], codes: Array) -> None:
        for column, own in zip(columns, codes, strict=True):
            for a, axis in self._features.axes_by_column.get(column, ()):
                look_up_codes(axis.indices, own, self._indices[a])
                if axis.is_shared:
                    look_up_codes(axis.fractions, own, self._fractions[a])

    def _transfer_values(
        self, layout: Layout, tables: Array, cells: Array, rows: Array, is_gather: bool
    ) -> None:
        knots = self._indices, self._fractions
        transfer_values(layout, tables, *knots, cells.ravel(), rows.ravel(), is_gather)

    def _gather_coefficients(
        self, layout: Layout, tables: Array, coefficients: Array
    ) -> Array:
        rows = np.zeros((self._n_rows, *coefficients.shape[1:]), coefficients.dtype)
        cells = np.ascontiguousarray(coefficients)
        self._transfer_values(layout, tables, cells, rows, True)
        return rows

    def _sum_weights(self, layout: Layout, weights: Array) -> Array:
        tables, starts = np.arange(len(layout[0])), layout[2]
        cells = np.zeros((starts[-1], *weights.shape[1:]), weights.dtype)
        rows = np.ascontiguousarray(weights)
        self._transfer_values(layout, tables, cells, rows, False)
        return cells

    def evaluate(self, coefficients: Array) -> Array:
        """Return each row's sum of its cells' coefficients."""
        layout = self._features.layout
        if coefficients.ndim == 2:
            layout, sums = self._features.merged
            coefficients = sums.T @ coefficients
        is_used = coefficients.reshape(len(coefficients), -1).any(axis=1)
        is_used = np.logical_or.reduceat(is_used, layout[2][:-1])
        return self._gather_coefficients(layout, np.flatnonzero(is_used), coefficients)

    def accumulate(self, weights: Array) -> Array:
        """Return each cell's total weight."""
        if weights.ndim == 1:
            return self._sum_weights(self._features.layout, weights)
        layout, sums = self._features.merged
        return sums @ self._sum_weights(layout, weights)

    def compute_curvature(self, weights: Array, penalties: Array) -> None:
        """Return nothing, as a cell's curvature is its current count."""

    def tilt_weights(
        self,
        weights: Array,
        multipliers: Array,
        targets: Array,
        penalties: Array,
        curvature: Any,
    ) -> Array:
        """Fit each table in turn, by proportional scaling."""
        design = self._features.layout, self._all_tables, self._indices, self._fractions
        residuals, totals = np.zeros(targets.shape), weights.sum(axis=0, dtype=float)
        cells, factors = (np.zeros(a.size, weights.dtype) for a in (targets, weights))
        scale_proportionally(
            *design,
            *(array.ravel() for array in (weights, multipliers, targets, penalties)),
            np.atleast_1d(totals),
            (residuals.ravel(), cells, factors),
        )
        weights *= totals / weights.sum(axis=0, dtype=float)
        return residuals

    def propose_move(
        self, coefficients: Array, columns: Sequence[int], old: Array, new: Array
    ) -> Array:
        """Return the change in `evaluate`, from the tables that hold these columns."""
        layout, tables = self._features.layout, self._features.find_tables(columns)
        change = self._gather_coefficients(layout, tables, coefficients)
        change *= -1
        self._assign_knots(columns, new)
        self._transfer_values(layout, tables, coefficients, change, True)
        return change

    def accept_move(self, columns: Sequence[int], old: Array, new: Array) -> None:
        """Take the knots of the new codes."""
        self._assign_knots(columns, new)
