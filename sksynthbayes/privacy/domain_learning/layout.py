"""Builds a number's codec from its noisy histograms. No private value enters."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..._utils.typing import Array
from ...domain.density.estimate import CodeHistogram, fit_density
from ...domain.density.tails import compress_edges
from ...domain.numbers import NumberCodec, compute_midpoints
from ...domain.validation.specs import NumberSpec
from .grid import Grid
from .histograms import ValueHistogram

MAX_UNIT_CELLS = 130  # An integer with this many values, such as age, has a cell each.
_MIN_CELLS_FOR_UNIT_CELLS = 24  # A lower max_cells comes from a marginal's size limit.
_MIN_CELLS_FOR_TAILS = 12  # With fewer, one end cell holds a whole tail.
_WORKING_CELLS = 130  # Of the grid on which the support is estimated.
_MAX_BOUND_DISTANCE = 5.0  # In lengths of the estimated support.
SMALL_SPREAD = 3  # In steps. The bulk of such a column has under about 10 values.
_END_PARTS = 5  # The parts of a working cell at a sharp end.
# An end is trimmed where fewer rows than this are expected beyond it.
_TRIMMED_ROWS = 0.5
# It is trimmed further, which removes the values just past a sharp end, while the rows
# beyond are under this many noise sds and clipping them changes the variance by under
# this fraction of variance / sqrt(n_rows), its least sampling error.
_TRIMMED_SIGNAL, _TRIMMED_VARIANCE = 1.0, 0.1
# A tail is extrapolated to this multiple of its visible length from the median, which
# holds nearly all wages, doctor visits and survey weights. Rows far beyond would
# make a regression diverge.
_MAX_EXTRAPOLATION, _VISIBLE_SIGNAL, _MAX_HIDDEN_SHARE = 5.0, 4.0, 0.05
# The density of cells that minimises the squared rounding error is the cube root of the
# density of rows (Panter and Dite, 1951). Noisy counts need more rows in each bin.
_CELL_EXPONENT, _BIN_EXPONENT = 1 / 3, 2 / 3


def build_codec(
    spec: NumberSpec, edges: Array, masses: Array, step: float | None
) -> NumberCodec:
    """Return the codec with ranges between `edges`, then `masses`, then missing."""
    if len(edges) < 2 and not len(masses) and spec.missing is False:
        masses = np.zeros(1).clip(spec.low, spec.high)
    points = np.r_[np.unique(masses), [np.nan] * (spec.missing is not False)]
    cells = np.vstack([np.c_[edges[:-1], edges[1:]], np.c_[points, points]])
    return NumberCodec(
        spec.name,
        spec.type,
        cells,
        np.eye(len(cells)),
        step,
        (float(spec.low), float(spec.high)),
        (len(cells) - 1,) if spec.missing is None else (),
    )


def map_histograms(
    histograms: Sequence[ValueHistogram], codec: NumberCodec
) -> list[CodeHistogram]:
    """Return the parts of `histograms` that count unions of `codec`'s codes."""
    mapped = [histogram.map_to_codes(codec) for histogram in histograms]
    return [histogram for histogram in mapped if len(histogram.counts)]


def _count_trimmed_cells(edges: Array, counts: Array, scale: float) -> int:
    """Return how many of the last cells can be clipped at no cost to an analysis."""
    total, beyond = counts.sum(), counts[::-1].cumsum()[::-1]
    is_negligible = beyond < _TRIMMED_SIGNAL * scale
    has_one_sign = edges[0] * edges[-1] > 0
    for ends in [edges, np.log(np.abs(edges))] if has_one_sign else [edges]:
        centres = compute_midpoints(ends)
        squares = (centres - centres @ counts / total) ** 2
        clipped = np.r_[squares[0], squares[:-1]]
        losses = (counts * squares)[::-1].cumsum()[::-1] - beyond * clipped
        is_negligible &= losses < _TRIMMED_VARIANCE * (counts @ squares) / total**0.5
    is_trimmed = (is_negligible | (beyond < min(_TRIMMED_ROWS, scale))) & (
        beyond < total / 4
    )
    return int(np.argmin(is_trimmed[::-1]))


def _count_remote_cells(edges: Array, counts: Array, scale: float) -> int:
    """Return how many of the last cells lie far beyond the visible rows."""
    below, edges = np.r_[0, counts.cumsum()], compress_edges(edges, counts)
    hidden = min(_VISIBLE_SIGNAL * scale, _MAX_HIDDEN_SHARE * below[-1])
    median, visible = np.interp([below[-1] / 2, below[-1] - hidden], below, edges)
    return int((edges[:-1] > median + _MAX_EXTRAPOLATION * (visible - median)).sum())


class SupportEstimate:
    """The expected rows on a working grid, trimmed to where the posterior has any."""

    def __init__(
        self,
        spec: NumberSpec,
        grid: Grid,
        histograms: Sequence[ValueHistogram],
        n_rows: float,
    ) -> None:
        self._spec, self._grid = spec, grid
        measured = np.concatenate([grid.ends, *(h.edges for h in histograms)])
        measured = grid.snap_edges(measured.clip(*grid.ends))
        n_parts = max(_WORKING_CELLS // (len(measured) - 1), 2)
        edges = grid.subdivide_cells(measured, n_parts)
        counts, start, stop = self._estimate_counts(edges, histograms, n_rows)
        # A sharp end can be located within a cell, from the count that the cell holds.
        sharp = [
            grid.subdivide_cells(edges[max(end - 1, 0) : end + 2], _END_PARTS)
            for end, last in [(start, start), (stop, stop - 1)]
            if counts[last] > _TRIMMED_SIGNAL * min(h.scale for h in histograms)
        ]
        if len(refined := np.unique(np.concatenate([edges, *sharp]))) > len(edges):
            edges = refined
            counts, start, stop = self._estimate_counts(edges, histograms, n_rows)
        support = edges[[start, stop]]
        # A declared bound stays in the domain, unless it is far from every row.
        max_distance = _MAX_BOUND_DISTANCE * np.ptp(support)
        is_near = np.abs(grid.ends - support) <= max_distance
        start = 0 if grid.low == spec.low and is_near[0] else start
        stop = len(counts) if grid.high == spec.high and is_near[1] else stop
        self.edges, self.counts = edges[start : stop + 1], counts[start:stop]
        self._required = np.unique(measured.clip(*self.edges[[0, -1]]))

    def _estimate_counts(
        self, edges: Array, histograms: Sequence[ValueHistogram], n_rows: float
    ) -> tuple[Array, int, int]:
        """Return the rows between `edges`, and the slice of cells left by trimming."""
        codec = build_codec(self._spec, edges, self._grid.masses, self._grid.step)
        density = fit_density(codec, map_histograms(histograms, codec), n_rows)
        counts = n_rows * density.probabilities[: len(edges) - 1]
        scale = min(histogram.scale for histogram in histograms)
        start, end = (
            max(_count_trimmed_cells(*side, scale), _count_remote_cells(*side, scale))
            for side in [(-edges[::-1], counts[::-1]), (edges, counts)]
        )
        return counts, start, len(counts) - end

    def _allocate_edges(self, n_cells: int, exponent: float) -> Array:
        widths = np.diff(self._grid.transform(self.edges))
        weights = self.counts**exponent * widths ** (1 - exponent)
        return self._grid.allocate_edges(self._required, self.edges, weights, n_cells)

    def _limit_cells(self, max_cells: int) -> int:
        """Raise `max_cells` if that gives each value in the bulk its own cell."""
        step = self._grid.step
        if not step or max_cells < _MIN_CELLS_FOR_UNIT_CELLS:
            return max_cells
        shares = np.r_[0, self.counts.cumsum()] / self.counts.sum()
        bulk = np.ptp(np.interp([0.01, 0.99], shares, self.edges))
        is_short = bulk <= MAX_UNIT_CELLS * step
        return max(max_cells, MAX_UNIT_CELLS) if is_short else max_cells

    def _centre_end_cells(self, edges: Array) -> Array:
        """Shorten the end cells, so that their centres are the means of their rows."""
        centres, edges = compute_midpoints(self.edges), edges.copy()
        for end, inner, is_member in [
            (0, edges[1], self.edges[:-1] < edges[1]),
            (-1, edges[-2], self.edges[1:] > edges[-2]),
        ]:
            mean = np.average(centres[is_member], weights=self.counts[is_member])
            width = max(2 * abs(mean - inner), self._grid.step or 0)
            if width < abs(edges[end] - inner):
                edges[end] = inner + np.sign(edges[end] - inner) * width
        return self._grid.snap_edges(edges)

    def allocate_bins(self, n_bins: int, max_cells: int) -> Array:
        """Return the edges of a histogram of about `n_bins` bins."""
        if self._grid.step and self._grid.spread < SMALL_SPREAD * self._grid.step:
            n_bins += len(self._required) - 1  # So that single values are resolved.
        n_bins = max(n_bins, len(self._required) - 1)
        n_bins = min(n_bins, self._limit_cells(max_cells))
        return self._allocate_edges(n_bins, _BIN_EXPONENT)

    def build_final_codec(
        self, bins: Array, max_cells: int, fixed: Array
    ) -> NumberCodec:
        """Return a codec whose cells subdivide the last histogram's `bins`.

        The point masses `fixed` never become cells.
        """
        grid, spec, step = self._grid, self._spec, self._grid.step
        n_cells = self._limit_cells(max_cells)
        if len(self._required) > n_cells + 1:
            # The end cells cannot be subdivided, so they must not grow.
            ends = self._required[[0, -1]].clip(bins[0], bins[-1])
            self._required = np.unique(np.r_[ends, bins[1:-1].clip(*ends)])
        edges = self._allocate_edges(n_cells, _CELL_EXPONENT)
        if n_cells < _MIN_CELLS_FOR_TAILS and len(edges) > 2:
            edges = self._centre_end_cells(edges)
        if step and np.ptp(edges) < (n_cells + 0.5) * step:
            edges = grid.list_unit_edges(edges[0], edges[-1])

        cuts = [cut for cut, _ in spec.cuts]
        if step:
            cuts = [
                side * (np.floor(side * cut / step + 1e-9) + 0.5) * step
                for cut, side in spec.cuts
            ]
            # Among cells of one value, a learned point mass is one more such cell.
            masses = np.setdiff1d(grid.masses, fixed)
            masses = masses[(masses > edges[0]) & (masses < edges[-1])]
            masses = masses[np.diff(edges)[edges.searchsorted(masses) - 1] < 2.5 * step]
            cuts += [*(masses - step / 2)]
            grid = replace(grid, masses=np.setdiff1d(grid.masses, masses))
        edges = grid.snap_edges(np.r_[edges, np.clip(cuts, edges[0], edges[-1])])
        return build_codec(spec, edges, grid.masses, step)
