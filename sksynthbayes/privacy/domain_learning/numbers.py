"""Learns one numeric column, in rounds that stop as soon as it is resolved.

1. Magnitudes, zeros and missing values; then the resolution.
2. Frequent values, which may be point masses or the whole domain.
3. Subdivision of heavy bins, until the centre and the spread are known.
4. A coarse histogram whose bins grow geometrically into the tails.
5. A fine histogram over the estimated support.
6. A further count of a far bin whose evidence is ambiguous.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..._utils.typing import Array
from ...domain.density.estimate import fit_density
from ...domain.numbers import NumberCodec, compute_midpoints
from ...domain.validation.specs import NumberSpec
from .budget import ColumnBudget, is_enumerated
from .grid import Grid
from .histograms import ValueHistogram, count_values, measure_interval
from .layout import SMALL_SPREAD, SupportEstimate, build_codec, map_histograms
from .location import Location, read_isolated_bins, split_heavy_bins
from .result import LearnedColumn
from .search import COARSE_UNITS, ValueSearch
from .significance import CERTAIN, LIKELY, PROBABLE, SUSPECTED

_FINE_UNITS, _LIST_UNITS, _REPEAT_UNITS = 1.2, 0.3, 1.5
_SPREAD_RATIO = 0.3  # Of the range of the middle 80%: 0.77 sds of a normal column.
_MAX_EXTENT = (
    1000.0  # In spreads: a Pareto tail of shape 0.6 has 1 row in 100,000 beyond.
)
_COARSE_SPACING, _MAX_COARSE_BINS = 0.55, 64
_BIN_SIGNAL = 3.0  # The mean count of a fine bin, in noise sds.
_EMPTY = np.empty(0)


def learn_range(
    spec: NumberSpec, values: pd.Series, budget: ColumnBudget
) -> LearnedColumn:
    """Return what `learn_number` does, without the cost of the fine histogram."""
    learner = NumberLearner(spec, values, budget)
    learner.measure_coarse()
    if learner.grid is None:
        codec = build_codec(spec, _EMPTY, learner.search.masses, learner.search.step)
    elif is_enumerated(spec):
        codec = build_codec(
            spec, learner.grid.ends, learner.search.masses, learner.search.step
        )
    else:
        support = SupportEstimate(
            spec, learner.grid, learner.search.histograms, budget.n_rows
        )
        codec = build_codec(
            spec, support.edges, learner.search.masses, learner.search.step
        )
    return _build_result(learner, codec, budget.n_rows)


def _build_result(
    learner: NumberLearner, codec: NumberCodec, n_rows: float
) -> LearnedColumn:
    histograms = map_histograms(learner.search.histograms, codec)
    density = fit_density(codec, histograms, n_rows)
    return LearnedColumn(codec, histograms, density, learner.search.is_incomplete)


def learn_number(
    spec: NumberSpec, values: pd.Series, budget: ColumnBudget, max_cells: int
) -> LearnedColumn:
    """Return the codes of one number, with its noisy histograms and its density."""
    learner = NumberLearner(spec, values, budget)
    learner.measure_coarse()
    return _build_result(learner, learner.measure_fine(max_cells), budget.n_rows)


class NumberLearner:
    """Measures the ranges of one number.

    Attributes
    ----------
    search : ValueSearch
        The step, the point masses and the measurements so far.
    grid : Grid or None
        The coordinate of the other values. None if there are only point masses.
    """

    def __init__(
        self, spec: NumberSpec, values: pd.Series, budget: ColumnBudget
    ) -> None:
        self._spec, self._budget = spec, budget
        self.search = ValueSearch(spec, values, budget)
        self.grid: Grid | None = None
        self._coarse: ValueHistogram | None = None
        self._excludes_zero = False  # Whether the sign is learned, not declared.

    def measure_coarse(self) -> None:
        """Run the rounds that find the point masses and the range of the rest."""
        spec, search, budget = self._spec, self.search, self._budget
        if is_enumerated(spec):
            self._set_grid(spec.low, search.step or 1.0, spec.low, spec.high)
            if spec.low == spec.high:
                search.masses, self.grid = np.union1d(search.masses, spec.low), None
            return
        budget.reserved = COARSE_UNITS
        if not (location := search.locate_remainder()).total:
            return
        if not search.is_open_list:
            location = split_heavy_bins(
                location, search.values, search.masses, search.step, budget
            )
        budget.reserved = 0.0
        self._measure_range(location)
        if search.is_closed:
            self.grid = None

    def measure_fine(self, max_cells: int) -> NumberCodec:
        """Run the last round, and return the codec."""
        spec, budget = self._spec, self._budget
        if self.grid is None:
            return self._measure_list()
        if is_enumerated(spec):
            edges = self.grid.list_unit_edges(*self.grid.ends)
            self._measure_bins(edges, _LIST_UNITS, is_last=True)
            return build_codec(spec, edges, self.search.masses, self.search.step)

        support = SupportEstimate(
            spec, self.grid, self.search.histograms, budget.n_rows
        )
        scale = budget.compute_scale(_FINE_UNITS)
        n_bins = int(support.counts.sum() / (_BIN_SIGNAL * scale))
        edges = support.allocate_bins(n_bins, max_cells)
        # The bins are disjoint, so counting the far coarse bins again costs nothing.
        coarse = self._coarse
        assert coarse
        is_far = (coarse.edges < edges[0]) | (coarse.edges > edges[-1])
        bins = np.union1d(edges[1:-1], coarse.edges[is_far])
        fine = self._measure_bins(bins, _FINE_UNITS)
        if self.search.close_list(fine.scale):
            return self._measure_list()
        self._verify_cluster(coarse, fine, support)
        if self._excludes_zero and self._test_zeros():
            self.search.masses = np.union1d(self.search.masses, 0.0)
        grid = replace(self.grid, masses=self.search.masses)
        support = SupportEstimate(spec, grid, self.search.histograms, budget.n_rows)
        fixed = grid.masses if self.search.is_open_list else spec.point_masses
        return support.build_final_codec(edges, max_cells, np.asarray(fixed))

    def _verify_cluster(
        self, coarse: ValueHistogram, fine: ValueHistogram, support: SupportEstimate
    ) -> None:
        """Count again the bin that most exceeds the estimate, if that is ambiguous."""
        starts = fine.edges.searchsorted(coarse.edges)
        is_shared = (np.diff(starts) == 1) & np.isin(coarse.edges[1:], fine.edges)
        is_shared &= np.isin(coarse.edges[:-1], fine.edges)
        weights = coarse.scale**-2, fine.scale**-2
        repeated = fine.bin_counts.take(starts[:-1], mode="clip")
        pooled = np.average([coarse.bin_counts, repeated], axis=0, weights=weights)
        cumulative = np.r_[0, support.counts.cumsum()]
        expected = np.diff(np.interp(coarse.edges, support.edges, cumulative))
        is_far = is_shared & (expected < pooled / 2)
        signals = np.where(is_far, (pooled - expected) * sum(weights) ** 0.5, 0)
        if PROBABLE < signals.max() < CERTAIN:
            index, search = signals.argmax(), self.search
            edges = coarse.edges[index : index + 2]
            search.histograms.append(
                measure_interval(
                    search.values, edges, fine.named, _REPEAT_UNITS, self._budget
                )
            )

    def _measure_list(self) -> NumberCodec:
        """Return the codec of the point masses alone, each counted at least once."""
        codec = build_codec(self._spec, _EMPTY, self.search.masses, self.search.step)
        sizes = [len(h.counts) for h in map_histograms(self.search.histograms, codec)]
        if codec.n_codes > max(sizes, default=1):
            # The encoder gives every other value the code of the nearest point mass.
            points = codec.centres[~np.isnan(codec.centres)]
            edges = np.r_[-np.inf, compute_midpoints(points), np.inf]
            named = np.array([np.nan])
            exact = count_values(self.search.values, edges, named)
            noisy = self._budget.release_histogram(exact, _LIST_UNITS, is_last=True)
            self.search.histograms.append(ValueHistogram(edges, named, *noisy))
        return codec

    def _measure_bins(
        self, edges: Array, units: float, is_last: bool = False
    ) -> ValueHistogram:
        """Count the rows between `edges`, with open end bins, and at the masses."""
        edges = np.r_[-np.inf, edges[1:-1], np.inf]
        named = np.r_[
            np.union1d(self.search.masses, [0.0] * self._excludes_zero), np.nan
        ]
        exact = count_values(self.search.values, edges, named)
        noisy = self._budget.release_histogram(exact, units, is_last)
        self.search.record_histogram(histogram := ValueHistogram(edges, named, *noisy))
        if self._excludes_zero and self._pool_zeros() <= LIKELY:
            self.search.discard_value(0.0)  # An earlier count was a false positive.
        return histogram

    def _test_zeros(self) -> bool:
        """Return whether zeros occur, counting them again if that is ambiguous."""
        search, zero = self.search, np.zeros(1)
        if 0.0 not in search.masses and SUSPECTED < self._pool_zeros() < CERTAIN:
            exact = int(count_values(search.values, _EMPTY, zero)[0])
            count, scale = self._budget.release_count(exact, _REPEAT_UNITS)
            search.histograms.append(ValueHistogram(_EMPTY, zero, zero + count, scale))
        return self._pool_zeros() > LIKELY

    def _pool_zeros(self) -> float:
        """Return the pooled count of zeros over all rounds, in noise sds."""
        counts, scales = np.transpose(
            [
                (count, histogram.scale)
                for histogram in self.search.histograms
                for count in histogram.named_counts[histogram.named == 0]
                if not np.isnan(count)
            ]
        )
        return float((counts / scales**2).sum() / (scales**-2).sum() ** 0.5)

    def _measure_range(self, location: Location) -> None:
        """Measure the coarse histogram, again if it shows a point mass or a sign."""
        sign = location.sign
        for is_repeat in (False, True):
            if sign and 0.0 in self.search.frequent:
                self.search.masses = np.union1d(self.search.masses, 0.0)
            self._build_grid(location, sign)
            if (grid := self.grid) is None:
                return
            self._coarse = coarse = self._measure_bins(
                self._build_coarse_edges(grid, sign), COARSE_UNITS
            )
            if self.search.close_list(coarse.scale) or is_repeat:
                return
            opposite = [0 if sign > 0 else -1] * self._excludes_zero
            self.search.find_sentinels(
                read_isolated_bins(coarse, opposite, self.search.step), coarse.scale
            )
            sentinels = np.setdiff1d(self.search.masses, grid.masses)
            explained = sum(self.search.frequent[v] for v in sentinels if v * sign < 0)
            margin = LIKELY * coarse.scale * (2**0.5 if explained else 1)
            if opposite and coarse.bin_counts[opposite[0]] > explained + margin:
                sign = 0
            elif not len(sentinels):
                return
            self.search.histograms.remove(coarse)

    def _build_coarse_edges(self, grid: Grid, sign: int) -> Array:
        edges = grid.space_edges(_COARSE_SPACING, _MAX_COARSE_BINS)
        if self.search.step and grid.spread < SMALL_SPREAD * self.search.step:
            radius = grid.spread / _SPREAD_RATIO / 2 + 2 * self.search.step
            singles = grid.list_unit_edges(grid.centre - radius, grid.centre + radius)
            edges = np.union1d(edges, singles)
        if self._excludes_zero:  # One bin beyond zero tests the assumed sign.
            zero = edges[0 if sign > 0 else -1] if self.search.step else 0.0
            inner = edges[1:] if sign > 0 else edges[:-1]
            edges = np.unique(np.r_[inner, zero, -sign * np.inf])
        return edges

    def _build_grid(self, location: Location, sign: int) -> None:
        spec = self._spec
        lower, centre, upper = location.compute_quantiles([0.1, 0.5, 0.9])
        spread = max(_SPREAD_RATIO * (upper - lower), self.search.step or 0.0)
        spread = spread or abs(centre) / _MAX_EXTENT or 1.0
        low = min(centre - _MAX_EXTENT * spread, location.lows[0])
        high = max(centre + _MAX_EXTENT * spread, location.highs[-1])
        if sign > 0:
            low = max(
                low,
                self.search.step
                or min(lower / _MAX_EXTENT, location.lows[0] or np.inf),
            )
        elif sign < 0:
            high = min(high, -(self.search.step or -upper / _MAX_EXTENT))
        near_bound = spec.low if sign > 0 else spec.high
        self._excludes_zero = bool(sign and np.isinf(near_bound))
        self._excludes_zero &= bool(spec.is_admissible(np.zeros(1))[0])
        minimum, maximum = spec.type.limits
        low = spec.low if np.isfinite(spec.low) else max(low, minimum)
        high = spec.high if np.isfinite(spec.high) else min(high, maximum)
        self._set_grid(centre, spread, low, high)

    def _set_grid(self, centre: float, spread: float, low: float, high: float) -> None:
        grid = Grid(centre, spread, low, high, self.search.step, self.search.masses)
        self.grid = grid if grid.ends[0] < grid.ends[1] else None
