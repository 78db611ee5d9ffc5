"""The codes of a numeric column: narrow cells, counted at a few knots."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .._utils.limits import MAX_BINS
from .._utils.typing import Array
from .canonical import to_scalar
from .column_type import ColumnType
from .declarations import Numeric, convert_to_list

BASIS_UNIT = 64
"""A cell's share of a knot is a whole multiple of 1 / BASIS_UNIT."""


@dataclass(frozen=True, eq=False)
class NumberCodec:
    """Encodes one numeric column as the indices of its cells.

    Attributes
    ----------
    name : hashable
        The column.
    type : ColumnType
        How it is stored.
    cells : ndarray of shape (n_codes, 2)
        The ends of each code's range. Adjoining ranges come first, in order. A
        point mass has equal ends, and the missing value has NaN.
    basis : ndarray of shape (n_codes, n_knots)
        The share of each code that each knot receives.
    step : float or None
        Values are multiples of this.
    bounds : tuple of float
        Decoded values are clipped to these. Infinite where only the cells set one.
    tentative : tuple of int
        Codes that are published only if the noisy counts show them.
    """

    name: Hashable
    type: ColumnType
    cells: Array
    basis: Array
    step: float | None
    bounds: tuple[float, float]
    tentative: tuple[int, ...] = ()

    @property
    def n_codes(self) -> int:
        """The number of codes."""
        return len(self.cells)

    @cached_property
    def centres(self) -> Array:
        """The middle of each cell."""
        return self.cells.mean(axis=1)

    @cached_property
    def widths(self) -> Array:
        """The width of each cell; 0 for point masses and the missing value."""
        return np.nan_to_num(self.cells[:, 1] - self.cells[:, 0])

    @cached_property
    def edges(self) -> Array:
        """The edges of the adjoining ranges, in order; empty if there are none."""
        ranges = self.cells[self.widths > 0]
        return np.r_[ranges[:, 0], ranges[-1:, 1]]

    @cached_property
    def _ends(self) -> Array:
        """The least and the greatest value of each cell."""
        ends = self._clip_ranges(self.cells, self.widths[:, None])
        if self.step and self.widths.any():
            ends[self.widths > 0] = self._grid.compute_values(self._ranks)
        return ends

    @cached_property
    def _masses(self) -> Array:
        return self.centres[(self.widths == 0) & ~np.isnan(self.centres)]

    @cached_property
    def _grid(self) -> _StepGrid:
        return _StepGrid(self.step or 1.0, self._masses)

    @cached_property
    def _ranks(self) -> Array:
        """The first and the last rank on the grid, for each range."""
        ranks = self._grid.compute_ranks(self.cells[self.widths > 0])
        return ranks.clip(*self._grid.compute_ranks(np.array([self.bounds]))[0])

    @property
    def declaration(self) -> Numeric:
        """The domain in the form that users declare it."""

        def convert_numbers(numbers: Array) -> list[Any]:
            return [
                *map(
                    to_scalar, self.type.from_numbers(round_to_step(numbers, self.step))
                )
            ]

        is_present = ~np.isnan(self.centres)
        if not is_present.any():
            return Numeric(missing=True)
        knots = self.basis.argmax(axis=0)
        edges = self.centres[knots[self.widths[knots] > 0]]
        ends = self._ends[is_present].clip(
            *self.bounds
        )  # Point masses may lie outside.
        low, high = ends.min(), ends.max()
        low_value, high_value = convert_numbers(np.array([low, high]))
        step: Any = self.step
        if step and self.type.is_time:
            step = pd.Timedelta(seconds=step)
        return Numeric(
            low_value,
            high_value,
            bins=[
                *dict.fromkeys(
                    convert_numbers(np.r_[low, edges[1:-1].clip(low, high), high])
                )
            ]
            if 1 < len(edges) <= MAX_BINS + 1 and low < high
            else None,
            point_masses=convert_numbers(self._masses),
            step=step,
            missing=not is_present.all(),
        )

    def can_publish(self, code: int) -> bool:
        """Return whether the dtype can hold this code's value."""
        return True

    def select_codes(self, codes: Array) -> NumberCodec:
        """Return the codec of the `codes` in this mask, with none tentative."""
        basis = self.basis[codes]
        return replace(
            self,
            cells=self.cells[codes],
            basis=basis[:, basis.any(axis=0)],
            tentative=(),
        )

    def split_cells(self, points: Array) -> tuple[NumberCodec, Array, Array]:
        """Return a codec in which no range has values on two sides of a point.

        Also return each new code's original code, and its share of that code's values.
        """
        edges, n_ranges = self.edges, max(len(self.edges) - 1, 0)
        if step := self.step:  # A point that is a value gets its own range.
            multiples = np.round(points / step, 6)
            points = step * np.r_[np.ceil(multiples) - 0.5, np.floor(multiples) + 0.5]
        if n_ranges:
            edges = np.union1d(edges, points.clip(edges[0], edges[-1]))
        ranges = np.c_[edges[:-1], edges[1:]]
        if step:
            sizes = (
                1 + np.diff(self._grid.compute_ranks(ranges.clip(*self.bounds)))[:, 0]
            )
        else:
            sizes = np.diff(ranges.clip(*self.bounds))[:, 0]
        parents = self.edges.searchsorted(edges[:-1], "right") - 1
        totals = np.bincount(parents, sizes.clip(0))[parents]
        is_kept = (sizes > 0) | (totals == 0)
        sizes = np.where(totals > 0, sizes, 1.0)[is_kept]
        cells = np.r_[ranges[is_kept], self.cells[n_ranges:]]
        parents = np.r_[parents[is_kept], np.arange(n_ranges, self.n_codes)]
        sizes = np.r_[sizes, np.ones(self.n_codes - n_ranges)]
        codec = replace(self, cells=cells, basis=self.basis[parents], tentative=())
        return codec, parents, sizes / np.bincount(parents, sizes)[parents]

    def clip_values(self, values: pd.Series) -> Array:
        """Return the values as numbers, within the cells' range."""
        numbers = clip_to_bounds(
            self.type.to_numbers(values), self.bounds, self._masses
        )
        ends = self._ends.ravel()  # All NaN if only the missing value was learned.
        return numbers.clip(np.fmin.reduce(ends), np.fmax.reduce(ends))

    def encode(self, values: pd.Series) -> Array:
        """Return the code of each value, after clipping it to the bounds."""
        numbers = self.clip_values(values)
        n_ranges = int(np.count_nonzero(self.widths))
        if n_ranges:
            codes = np.searchsorted(self.cells[1:n_ranges, 0], numbers, side="right")
            rounded = round_to_step(numbers, self.step)
            for code, mass in enumerate(self._masses, n_ranges):
                codes[rounded == mass] = code
        else:
            codes = np.searchsorted(compute_midpoints(self._masses), numbers)
        codes[np.isnan(numbers)] = self.n_codes - 1
        return codes.astype(np.uint16)

    def match_codes(self, selection: Any) -> Array:
        """Return the mask of the codes that hold some values, or intersect a range."""
        if isinstance(selection, Numeric):
            low, high = convert_bounds(selection, self.type)
            is_range = (self.widths > 0) & (self.step is None)
            touches = (self._ends[:, 1] >= low) & (self._ends[:, 0] <= high)
            overlaps = (self._ends[:, 1] > low) & (self._ends[:, 0] < high)
            return np.where(is_range, overlaps, touches)
        numbers = self.type.convert_declared_values(convert_to_list(selection))
        exact = np.isin(self._ends[:, 0], numbers) & (np.ptp(self._ends, axis=1) == 0)
        return exact | (np.isnan(self.centres) & np.isnan(numbers).any())

    def _clip_ranges(self, numbers: Array, widths: Array) -> Array:
        return np.where(widths > 0, numbers.clip(*self.bounds), numbers)

    def decode(
        self,
        codes: Array,
        rng: np.random.Generator | None = None,
        positions: Array | None = None,
    ) -> pd.Series:
        """Return a random value in each code's cell, or its middle without `rng`.

        `positions`, from 0 to 1, replace the uniform draws within the cells.
        """
        numbers, widths = self.centres.take(codes), self.widths.take(codes)
        if rng is not None:
            positions = rng.random(len(codes)) if positions is None else positions
            numbers += widths * (positions - 0.5)
        numbers = round_to_step(self._clip_ranges(numbers, widths), self.step)
        if self.step and self.widths.any():
            # A point mass has its own code, so a range must not give its value. Nor
            # may rounding exceed a bound.
            low, high = self.bounds
            is_invalid = (
                np.isin(numbers, self._masses) | (numbers < low) | (numbers > high)
            )
            resampled = np.flatnonzero(is_invalid & (widths > 0))
            first, last = self._ranks[codes[resampled]].T
            fractions = 0.5 if rng is None else rng.random(len(resampled))
            ranks = first + np.floor(fractions * (last - first + 1))
            numbers[resampled] = self._grid.compute_values(ranks)
        return self.type.from_numbers(numbers)


class _StepGrid:
    """Ranks the multiples of `step` that are not point masses."""

    def __init__(self, step: float, masses: Array) -> None:
        self._step, self._skipped = step, np.unique(np.round(masses / step))

    def compute_ranks(self, ranges: Array) -> Array:
        """Return the first and the last rank within each row of `ranges`."""
        first = np.ceil(ranges[:, 0] / self._step - 1e-6)
        last = np.floor(ranges[:, 1] / self._step + 1e-6)
        return np.column_stack(
            [
                first - np.searchsorted(self._skipped, first),
                last - np.searchsorted(self._skipped, last, "right"),
            ]
        )

    def compute_values(self, ranks: Array) -> Array:
        """Return the multiple that has each rank."""
        starts = self._skipped - np.arange(len(self._skipped))
        multiples = ranks + np.searchsorted(starts, ranks, "right")
        return round_to_step(multiples * self._step, self._step)


def clip_to_bounds(
    numbers: Array, bounds: tuple[float, float], point_masses: Array
) -> Array:
    """Clip `numbers` to `bounds`, except those that equal one of `point_masses`."""
    return np.where(np.isin(numbers, point_masses), numbers, numbers.clip(*bounds))


def round_to_step(numbers: Array, step: float | None) -> Array:
    """Return the nearest multiples of `step`, if there is one."""
    if step is None:
        return numbers
    multiples = np.round(numbers / step) + 0.0
    # Dividing gives the float nearest to a decimal; multiplying does not.
    return multiples / (1 / step) if step < 1 else multiples * step


def compute_midpoints(points: Array) -> Array:
    """Return the middle of each gap between sorted `points`."""
    return points[:-1] + np.diff(points) / 2


def convert_bounds(declared: Numeric, column_type: ColumnType) -> tuple[float, float]:
    """Return the declared bounds as numbers, infinite where there is none."""
    low, high = column_type.convert_declared_values([declared.low, declared.high])
    return -np.inf if np.isnan(low) else low, np.inf if np.isnan(high) else high
