"""Computes a number's edges. Only public settings and noisy outputs enter."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..._utils.typing import Array

_TABLE_SIZE = 2000  # Points of the table that inverts the coordinate.
_LOG_WEIGHT = 0.4  # Gives each factor of 3.5 towards zero half a unit.


@dataclass(frozen=True, eq=False)
class Grid:
    """A coordinate that is linear in the bulk and logarithmic in the tails.

    Attributes
    ----------
    centre, spread : float
        The coordinate is asinh((x - centre) / spread), plus a multiple of log |x| if
        the support excludes zero.
    low, high : float
        The least and the greatest value that a range may hold.
    step : float or None
        Values are multiples of this.
    masses : ndarray
        The values that have their own codes.
    """

    centre: float
    spread: float
    low: float
    high: float
    step: float | None
    masses: Array

    @cached_property
    def ends(self) -> Array:
        """The first and the last edge."""
        if not self.step:
            return np.array([self.low, self.high])
        first = np.ceil(self.low / self.step - 1e-9)
        last = np.floor(self.high / self.step + 1e-9)
        return self._skip_masses(np.array([first, last + 1]))

    @cached_property
    def _table(self) -> tuple[Array, Array]:
        first, last = np.arcsinh((self.ends - self.centre) / self.spread)
        points = self.centre + self.spread * np.sinh(
            np.linspace(first, last, _TABLE_SIZE)
        )
        sign = np.sign(self.ends[0]) * (np.prod(np.sign(self.ends)) > 0)
        if sign:
            points = np.r_[
                points, np.geomspace(self.ends[0], self.ends[1], _TABLE_SIZE)
            ]
        points = np.unique(np.r_[self.ends, points.clip(*self.ends)])
        coordinates = np.arcsinh((points - self.centre) / self.spread)
        if sign:
            coordinates += sign * _LOG_WEIGHT * np.log(np.abs(points))
        return points, coordinates

    def transform(self, values: Array) -> Array:
        """Return the coordinate of each value."""
        return np.interp(values, *self._table)

    def invert(self, coordinates: Array) -> Array:
        """Return the value at each coordinate."""
        return np.interp(coordinates, *self._table[::-1])

    def snap_edges(self, edges: Array) -> Array:
        """Return distinct edges within the ends, with a value in every cell."""
        if self.step:
            edges = self._skip_masses(np.floor(edges / self.step + 0.75))
        return np.unique(edges.clip(*self.ends))

    def _skip_masses(self, multiples: Array) -> Array:
        """Return the edge below the first value from each multiple that is no mass."""
        assert self.step
        for mass in np.sort(np.round(self.masses / self.step)):
            multiples = multiples + (multiples == mass)
        return (multiples - 0.5) * self.step

    def list_unit_edges(self, low: float, high: float) -> Array:
        """Return the edges of one cell for each value between `low` and `high`."""
        assert self.step
        n_steps = round((high - low) / self.step)
        return self.snap_edges(low + self.step * np.arange(n_steps + 1))

    def space_edges(self, spacing: float, max_cells: int) -> Array:
        """Return edges from end to end, about `spacing` apart in the coordinate."""
        first, last = self.transform(self.ends)
        n_cells = int(np.clip(np.ceil((last - first) / spacing), 1, max_cells))
        inner = self.invert(np.linspace(first, last, n_cells + 1)[1:-1])
        return self.snap_edges(np.r_[self.ends, inner])

    def subdivide_cells(self, edges: Array, n_parts: int) -> Array:
        """Return `edges`, with each cell cut into `n_parts` in the coordinate."""
        coordinates = self.transform(edges)
        inner = np.linspace(coordinates[:-1], coordinates[1:], n_parts + 1)[1:-1]
        return self.snap_edges(np.r_[edges, self.invert(inner.ravel())])

    def allocate_edges(
        self, required: Array, edges: Array, weights: Array, n_cells: int
    ) -> Array:
        """Return at most `n_cells` cells of about equal weight.

        `weights` belong to the cells between `edges`. The result includes the
        `required` edges if they are few enough, and is a subset of them otherwise.
        """
        cumulative = np.r_[0, weights.cumsum()]
        positions = np.interp(required, edges, cumulative)
        if len(required) > n_cells + 1:
            targets = np.linspace(positions[0], positions[-1], n_cells + 1)[1:-1]
            nearest = np.abs(positions - targets[:, None]).argmin(axis=1)
            return np.unique(np.r_[required[[0, -1]], required[nearest]])

        # Highest averages apportionment, in which no cell is narrower than a step.
        lengths, parts = np.diff(positions), np.ones(len(required) - 1, dtype=int)
        capacities = np.round(np.diff(required) / self.step) if self.step else np.inf
        for _ in range(n_cells - len(parts)):
            priorities = np.where(parts < capacities, lengths / parts, 0)
            if not priorities.any():
                break
            parts[priorities.argmax()] += 1
        inner = []
        for index in np.flatnonzero(parts > 1):
            n_edges = parts[index] + 1
            if self.step and parts[index] == np.take(capacities, index):
                points = np.linspace(required[index], required[index + 1], n_edges)
            else:
                targets = np.linspace(positions[index], positions[index + 1], n_edges)
                points = np.interp(targets, cumulative, edges)
            inner.append(points[1:-1])
        return self.snap_edges(np.concatenate([required, *inner]))
