"""Learns a number's exact values: its resolution, its point masses, a complete list."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from ..._utils.typing import Array
from ...domain.column_type import ColumnType
from ...domain.density.estimate import MIN_NOISE_SCALE
from ...domain.kinds import ValueKind
from ...domain.numbers import round_to_step
from .budget import ColumnBudget
from .histograms import ValueHistogram, count_values, measure_interval
from .significance import LIKELY, SUSPECTED

_DECIMAL_STEPS = (1.0, 0.1, 0.01, 0.001)
_STEP_SIGNAL = 40.0  # Rows in noise sds: a tenth of them off the step is significant.
_MIN_STEP_UNITS, _MAX_STEP_UNITS = 0.03, 0.4
_MAX_MULTIPLE = 2.0**48  # Beyond it, floats cannot represent the edges between steps.
_MIN_MASS_SHARE = 0.05  # A rarer value inside the bulk is represented by its cell.
_SPIKE_RATIO = 3.0  # A point mass has this many times the rows of the adjacent values.
_MAX_LISTED_VALUES = 24
# A longer run of consecutive values is a distribution with tails, not a list of codes.
_MAX_LISTED_RUN = 6
_REMAINDER_UNITS = (0.3, 1.0, 2.0)  # For the first count, and for ambiguous ones.
# A lattice extends this many ranges of the listed values beyond them. The limit on
# its points keeps its threshold at 4.5 noise sds, where a search of all values has 6.7.
_LATTICE_EXTENSION, _MAX_LATTICE_POINTS = 8, 1000
_LATTICE_DIVISORS = (20, 10, 4, 2, 1)  # As in 100, 50, 25, 10 and 5.
_LATTICE_ERROR_RATE = 0.003  # The probability of accepting any empty point.


def is_multiple(values: Array, step: float, column_type: ColumnType) -> Array:
    """Return which `values` are multiples of `step`, at the precision of their type."""
    rounded = round_to_step(values, step)
    if "32" in column_type.dtype and column_type.kind == ValueKind.FLOAT:
        return rounded.astype(np.float32) == values
    tolerance = 4 * np.finfo(float).eps * np.abs(values)
    return np.abs(rounded - values) <= tolerance


def learn_step(
    values: Array,
    column_type: ColumnType,
    count: float,
    magnitude: float,
    budget: ColumnBudget,
) -> float | None:
    """Return the coarsest likely step of which nearly all `values` are multiples.

    About `count` of them are finite and not 0, and their size is up to `magnitude`.
    """
    candidates = _DECIMAL_STEPS if column_type.kind == ValueKind.FLOAT else None
    steps = [
        step
        for step in candidates or column_type.likely_steps
        if step <= magnitude < _MAX_MULTIPLE * step
    ]
    if not steps:
        return None
    values = values[np.isfinite(values) & (values != 0)]
    classes = np.full(len(values), len(steps))
    for index, step in reversed([*enumerate(steps)]):
        classes[is_multiple(values, step, column_type)] = index
    units = budget.compute_units(count / _STEP_SIGNAL, _MIN_STEP_UNITS, _MAX_STEP_UNITS)
    exact = np.bincount(classes, minlength=len(steps) + 1)
    counts, scale = budget.release_histogram(exact, units)
    scale = max(scale, MIN_NOISE_SCALE)
    for index, step in enumerate(steps):
        is_common = counts[: index + 1].sum() > max(count / 2, LIKELY * scale)
        if is_common and (counts[index + 1 :] <= LIKELY * scale).all():
            return step
    return None


def find_frequent_values(
    values: Array, units: float, budget: ColumnBudget
) -> ValueHistogram:
    """Return the thresholded counts of the finite `values`."""
    keys, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    is_key = counts >= budget.min_count
    exact = dict(zip(keys[is_key].tolist(), counts[is_key].tolist(), strict=True))
    found, scale = budget.release_thresholded_counts(exact, units)
    named, noisy = np.array([*found], float), np.array([*found.values()], float)
    return ValueHistogram(np.empty(0), named, noisy, scale)


def list_lattice(listed: Array, step: float | None) -> Array:
    """Return the other values near sorted `listed` on a grid that they share.

    The result is empty if there is no such grid, or if it has too many points.
    """
    if not step or np.abs(listed).max() > _MAX_MULTIPLE * step:
        return np.empty(0)
    multiples = np.round(listed / step).astype(np.int64)
    extension = _LATTICE_EXTENSION * np.ptp(multiples)
    low = (
        max(multiples[0] - extension, 0) if listed[0] >= 0 else multiples[0] - extension
    )
    high, common = multiples[-1] + extension, max(np.gcd.reduce(multiples), 1)
    # The unseen values may lie on a finer grid than the listed ones.
    spacings = [1, *(common // np.gcd(common, _LATTICE_DIVISORS))]
    spacings = [each for each in spacings if high - low <= _MAX_LATTICE_POINTS * each]
    if not spacings:
        return np.empty(0)
    spacing = min(spacings)
    others = np.setdiff1d(np.arange(low, high + 1, spacing), multiples)
    return round_to_step(others * step, step)


def find_lattice_values(
    values: Array, lattice: Array, units: float, budget: ColumnBudget
) -> tuple[ValueHistogram, float]:
    """Return the significant counts at the `lattice` points, and their threshold.

    The points follow from earlier outputs, so the threshold needs no δ.
    """
    exact = count_values(values, np.empty(0), lattice)
    counts, scale = budget.release_histogram(exact, units)
    threshold = -ndtri(_LATTICE_ERROR_RATE / len(lattice)) * scale
    is_found = counts > threshold
    found = lattice[is_found], counts[is_found].astype(float)
    return ValueHistogram(np.empty(0), *found, scale), float(threshold)


def detect_point_masses(
    counts: dict[float, float], total: float, step: float | None
) -> Array:
    """Return the values that many rows share, except the mode of a smooth density."""

    def count_adjacent(value: float) -> float:
        if not step:
            return 0.0
        adjacent = round_to_step(np.array([value - step, value + step]), step)
        return max(counts.get(each, 0.0) for each in adjacent)

    return np.array(
        [
            value
            for value, count in counts.items()
            if count > _MIN_MASS_SHARE * total
            and count > _SPIKE_RATIO * count_adjacent(value)
        ]
    )


def read_single_values(
    histogram: ValueHistogram, step: float | None, min_signal: float
) -> dict[float, float]:
    """Return the counts above `min_signal` noise sds of bins that hold one value."""
    values, counts = histogram.named, histogram.named_counts
    if step:
        is_single = np.diff(histogram.edges) < 1.5 * step
        centres = round_to_step(histogram.edges[:-1][is_single] + step / 2, step)
        values = np.r_[values, centres]
        counts = np.r_[counts, histogram.bin_counts[is_single]]
    is_found = (counts > min_signal * histogram.scale) & ~np.isnan(values)
    return dict(zip(values[is_found].tolist(), counts[is_found].tolist(), strict=True))


def is_run(listed: Array, step: float | None) -> bool:
    """Return whether most gaps between sorted `listed` values are one `step`."""
    return bool(step and len(listed) > 1 and np.median(np.diff(listed)) < 1.5 * step)


def is_listable(listed: Array, step: float | None) -> bool:
    """Return whether sorted `listed` values are few enough to be the whole domain."""
    limit = _MAX_LISTED_RUN if is_run(listed, step) else _MAX_LISTED_VALUES
    return 0 < len(listed) <= limit


def measure_remainder(
    values: Array, listed: Array, budget: ColumnBudget, sufficient: float
) -> ValueHistogram:
    """Return the noisy count of the finite `values` outside `listed`.

    The count is repeated while it is under `sufficient` noise sds and ambiguous. Unless
    two values are listed, the first is always repeated: one value is rarely a whole
    column, and more may be the bulk of a distribution with a thin tail.
    """
    edges, rounds = np.array([-np.inf, np.inf]), []
    for units in _REMAINDER_UNITS:
        rounds.append(measure_interval(values, edges, listed, units, budget))
        weights = [each.scale**-2 for each in rounds]
        counts = np.average([each.counts for each in rounds], axis=0, weights=weights)
        signal = counts[0] * sum(weights) ** 0.5
        is_final = len(rounds) > 1 or len(listed) == 2
        if signal >= sufficient or (is_final and signal <= SUSPECTED / 2):
            break
    return replace(rounds[0], counts=counts, noise_scale=sum(weights) ** -0.5)
