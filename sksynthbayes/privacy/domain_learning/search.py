"""Finds a number's exact values, and the magnitudes of its other rows."""

from dataclasses import astuple, replace

import numpy as np
import pandas as pd

from ..._utils.typing import Array
from ...domain.kinds import ValueKind
from ...domain.numbers import clip_to_bounds, round_to_step
from ...domain.validation.specs import NumberSpec
from .budget import ColumnBudget
from .histograms import ValueHistogram
from .layout import MAX_UNIT_CELLS
from .location import Location, crop_magnitudes, measure_magnitudes, read_magnitudes
from .significance import LIKELY, PROBABLE, SIGNIFICANT, SUSPECTED, UNBIASED_MARGIN
from .values import (
    detect_point_masses,
    find_frequent_values,
    find_lattice_values,
    is_listable,
    is_multiple,
    is_run,
    learn_step,
    list_lattice,
    measure_remainder,
    read_single_values,
)

COARSE_UNITS = 1.0
_FREQUENT_UNITS = 0.5
_REPEAT_COST_FACTOR = 4.0  # A repeated round halves the noise.
_MAX_MAGNITUDE = 1e100
_SMALL_INTEGER = 16  # Below it, the coarse histogram resolves single values.
_SMALL_COUNT = 4.0  # The end of the magnitude bin that starts at 1.
_FLAGS = (0.0, 1.0)  # Public candidates, so that a rare flag needs no high threshold.
_SEARCH_UNITS = 2.5  # The most that a search for a rarer value, such as 999, takes.
_MIN_LOCATED_SHARE = 0.5  # If the magnitudes show fewer rows, they are measured again.
_WEAK_SIGNAL = 25.0  # Rows in noise sds, below which no coarse bin is significant.
# A value that is missing from a scattered list may lie far from the others, so a weaker
# remainder keeps the list open: 1 false positive in 15.
_SCATTERED_SIGNAL = 1.5


class ValueSearch:
    """The values found so far in one column. Only `values` is private.

    Attributes
    ----------
    values : ndarray
        The sorted private values, rounded to `step`.
    masses : ndarray
        The values that have their own codes.
    step : float or None
        The declared or learned resolution.
    frequent : dict
        The noisy count of each value that is known to occur.
    histograms : list of ValueHistogram
        The measurements that are kept.
    is_closed : bool
        Whether `masses` are the whole domain.
    is_open_list : bool
        Whether `masses` hold most rows, beside a significant remainder.
    is_incomplete : bool
        Whether a significant count of rows could not be located.
    """

    def __init__(
        self, spec: NumberSpec, values: pd.Series, budget: ColumnBudget
    ) -> None:
        self._spec, self._budget = spec, budget
        self.masses, self.step = np.unique(spec.point_masses), spec.step
        self.frequent: dict[float, float] = {}
        self.histograms: list[ValueHistogram] = []
        self.is_closed = self.is_open_list = self.is_incomplete = False
        self._rejected_size: int | None = None  # Of the last incomplete list.
        self._n_present = budget.n_rows

        bounds = spec.low, spec.high
        numbers = clip_to_bounds(spec.type.to_numbers(values), bounds, self.masses)
        # Infinities sort beyond every bin, so no round locates them.
        clipped = numbers.clip(-_MAX_MAGNITUDE, _MAX_MAGNITUDE)
        numbers = np.where(np.isinf(numbers), np.inf, clipped)
        self.values = np.sort(round_to_step(numbers, self.step) + 0.0)

    def locate_remainder(self) -> Location:
        """Find the step and the point masses, and return the magnitudes of the rest.

        The result is empty if no other rows are located.
        """
        budget, spec = self._budget, self._spec
        location = self._measure_magnitudes(budget.n_rows, 1.0)
        is_step_pending = not location.total
        self._learn_step(location)
        # The coarse histogram counts small integers singly, without a threshold.
        is_small = location.total and location.sign > 0
        is_small = is_small and location.highs[-1] <= _SMALL_INTEGER * (self.step or 0)
        scale = budget.compute_scale(_FREQUENT_UNITS)
        if not is_small:
            if location.total:
                self._measure_frequent(_FREQUENT_UNITS)
            if self.close_list(scale) or self._extend_list(scale):
                return Location.empty()
            self.find_sentinels(location.select_isolated(), self.histograms[0].scale)
        spikes = detect_point_masses(self.frequent, self._n_present, self.step)
        self.masses = np.union1d(self.masses, spikes)

        # The magnitudes include the rows at point masses that were not named.
        is_list = not is_small and self._is_mostly_listed()
        if is_list:
            self.masses = self._list_values()
        found = np.setdiff1d(self.masses, [*_FLAGS, *spec.point_masses])
        margin = SIGNIFICANT * np.hypot(scale, self.histograms[0].scale)
        rest = location.subtract_rows({v: self.frequent[v] + margin for v in found})
        at_masses = sum(self.frequent.get(value, 0) for value in {*self.masses, 0.0})
        expected = max(self._n_present - at_masses, 0.0)
        if rest.total <= _MIN_LOCATED_SHARE * expected:
            if is_list and expected < _WEAK_SIGNAL * budget.compute_scale(COARSE_UNITS):
                return self._open_list(location)
            repeated = self._measure_magnitudes(expected, _REPEAT_COST_FACTOR)
            rest = repeated if repeated.total else rest
            if is_step_pending:
                self._learn_step(rest)
        if not is_small and self.close_list(scale):
            return Location.empty()
        return rest if rest.total else self._assume_location(location)

    def _assume_location(self, magnitudes: Location) -> Location:
        """Return where the rows that no magnitude shows are taken to be, if known."""
        spec, listed = self._spec, self._list_values()
        if np.count_nonzero(listed) > 1 and magnitudes.total:
            return self._open_list(magnitudes)
        is_count = self._spec.type.kind == ValueKind.INTEGER or self.step == 1
        has_remainder = self._rejected_size is not None
        if 1.0 in self.frequent or (is_count and has_remainder and not listed.any()):
            # The rows beside 0 and 1 are insignificant: assume a count variable.
            rows = self.frequent.get(1.0, 1.0)
            location = Location(*np.array([[1.0], [_SMALL_COUNT], [rows]]))
            self._learn_step(location)
            if self.step == 1 and 1.0 not in spec.point_masses:
                self.masses = np.setdiff1d(self.masses, 1.0)
            self.is_incomplete = 1.0 not in self.frequent
            return location
        if spec.is_bounded:
            return Location(*np.array([[spec.low], [spec.high], [1.0]]))
        if is_listable(listed, self.step):
            self.masses = listed
        is_absent = self._n_present < self._budget.n_rows / 2
        self.is_incomplete = has_remainder or not (len(listed) or is_absent)
        return Location.empty()

    def _open_list(self, magnitudes: Location) -> Location:
        """Make every listed value a point mass, and return the remainder's range."""
        self.masses, self.is_open_list = self._list_values(), True
        return magnitudes

    def _measure_magnitudes(self, count: float, cost_factor: float) -> Location:
        spec, budget = self._spec, self._budget
        flags = [value for value in _FLAGS if spec.is_admissible(np.array(value))]
        named = np.r_[np.union1d(self.masses, flags), np.nan]
        histogram = measure_magnitudes(self.values, named, count, budget, cost_factor)
        self.frequent |= read_single_values(histogram, None, LIKELY)
        self._read_missing(histogram)
        location = read_magnitudes(histogram, spec, budget.n_rows)
        counts = histogram.counts.astype(float)
        if 1.0 in self.frequent:
            # Beside other values, 1 is an ordinary member of its bin. The sum of the
            # two counts has more noise, so it is not kept.
            index = histogram.edges.searchsorted(1.0)
            if location.total and 1.0 not in self.masses:
                counts[index] += self.frequent[1.0]
                counts[len(histogram.bin_counts) + named.searchsorted(1.0)] = 0
                merged = replace(histogram, counts=counts.copy())
                counts[-len(named) :] = histogram.named_counts
                location = read_magnitudes(merged, spec, budget.n_rows)
            counts[index] = np.nan
        # These wide bins are kept only if the later bins will have a low signal.
        is_weak = location.total < _WEAK_SIGNAL * budget.compute_scale(COARSE_UNITS)
        kept = location.select(np.full(len(location.counts), is_weak))
        self.histograms.append(crop_magnitudes(replace(histogram, counts=counts), kept))
        return location

    def _read_missing(self, histogram: ValueHistogram) -> None:
        n_missing = histogram.counts[-1]
        is_significant = n_missing > LIKELY * histogram.scale
        self._n_present = self._budget.n_rows - n_missing * is_significant

    def _learn_step(self, location: Location) -> None:
        if self.step or not location.total:
            return
        spec = self._spec
        magnitude = float(np.abs(location.compute_quantiles([0.0, 1.0])).max())
        step = learn_step(
            self.values, spec.type, location.total, magnitude, self._budget
        )
        if not step or spec.high - spec.low < step:
            return
        if is_multiple(self.masses, step, spec.type).all():
            self.step, self.masses = step, np.unique(round_to_step(self.masses, step))
            self.values = round_to_step(self.values, step)

    def _measure_frequent(self, units: float) -> None:
        budget = self._budget
        if budget.threshold_rounds:
            found = find_frequent_values(self.values, units, budget)
            self._record_values(found, budget.compute_threshold(found.scale))

    def _record_values(self, found: ValueHistogram, threshold: float) -> None:
        """Record the `found` values, and keep the counts far above `threshold`."""
        self.frequent |= zip(found.named.tolist(), found.counts.tolist(), strict=True)
        kept = np.argsort(-found.counts, kind="stable")[:MAX_UNIT_CELLS]
        kept = kept[found.counts[kept] > threshold + UNBIASED_MARGIN * found.scale]
        self.histograms.append(
            replace(found, named=found.named[kept], counts=found.counts[kept])
        )

    def record_histogram(self, histogram: ValueHistogram) -> None:
        """Keep `histogram`, and note its single values and its missing rows."""
        self.histograms.append(histogram)
        self.frequent |= read_single_values(histogram, self.step, SIGNIFICANT)
        self._read_missing(histogram)

    def discard_value(self, value: float) -> None:
        """Remove `value` from the known values, unless it is a declared point mass."""
        if value not in self._spec.point_masses:
            self.frequent.pop(value, None)
            self.masses = self.masses[self.masses != value]

    def find_sentinels(self, isolated: Location, scale: float) -> None:
        """Make a point mass of each value that fills one of the `isolated` bins."""
        bins = [*zip(*astuple(isolated), strict=True)]

        def list_sentinels() -> list[float]:
            return [
                value
                for value, count in self.frequent.items()
                for low, high, total in bins
                if low <= value <= high and count > total / 2
            ]

        if len(list_sentinels()) < len(isolated.counts):
            budget = self._budget
            count = isolated.counts.max()
            units = budget.compute_detection_units(
                count - SUSPECTED * scale, _SEARCH_UNITS
            )
            if budget.can_detect(count, units):
                self._measure_frequent(units)
        self.masses = np.union1d(self.masses, list_sentinels())

    def _list_values(self) -> Array:
        return np.union1d([*self.frequent], self.masses)

    def _count_unlisted(self) -> float:
        return self._n_present - sum(self.frequent.values())

    def _is_mostly_listed(self) -> bool:
        """Return whether a few scattered values hold most rows."""
        listed = self._list_values()
        return bool(
            np.count_nonzero(listed) > 1
            and self._count_unlisted() < self._n_present / 2
            and is_listable(listed, self.step)
            and not is_run(listed, self.step)
        )

    def close_list(self, scale: float) -> bool:
        """Make the values found so far the whole domain, if no other rows are seen."""
        listed = self._list_values()
        if len(listed) == self._rejected_size or not is_listable(listed, self.step):
            return False
        if self._count_unlisted() <= SIGNIFICANT * scale * (len(listed) + 1) ** 0.5:
            is_scattered = len(listed) > 2 and not is_run(listed, self.step)
            limit = _SCATTERED_SIGNAL if is_scattered else PROBABLE
            remainder = measure_remainder(
                self.values, listed, self._budget, limit + SIGNIFICANT - PROBABLE
            )
            if remainder.counts[0] <= limit * remainder.scale:
                self.masses, self.is_closed = listed, True
                return True
            self.histograms.append(remainder)
        self._rejected_size = len(listed)
        return False

    def _extend_list(self, scale: float) -> bool:
        """Search for rarer values if a few hold most rows, and test the list again."""
        if not self._is_mostly_listed():
            return False
        budget, remainder = self._budget, self._count_unlisted()
        units = budget.compute_detection_units(remainder / 2, _SEARCH_UNITS)
        lattice = list_lattice(self._list_values(), self.step)
        if len(lattice := lattice[self._spec.is_admissible(lattice)]):
            self._record_values(
                *find_lattice_values(self.values, lattice, units, budget)
            )
        elif budget.can_detect(remainder + scale, units):
            self._measure_frequent(units)
        return self.close_list(scale)
