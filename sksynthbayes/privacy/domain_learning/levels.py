"""Learns the levels of a categorical column, from thresholded counts."""

from typing import Any

import numpy as np
import pandas as pd

from ...domain.density.estimate import CodeHistogram
from ...domain.levels import OTHER, LevelCodec, factorize_levels, sort_levels
from ...domain.validation.specs import LevelSpec
from .budget import ColumnBudget
from .result import LearnedColumn
from .significance import SUSPECTED, UNBIASED_MARGIN

_COUNT_UNITS = (0.3, 1.0)  # For the first count of a level, and for an ambiguous one.
# A search may take this share of rho for each share of rows in the level that it seeks.
# Pooling 1% of the rows is then as costly as intervals that are 8% wider.
_SEARCH_COST_RATIO = 15.0
# Beyond the column's own budget it may take this much, which suffices for a level of
# 7% of 10,000 rows at epsilon=0.3, and adds little for the rare levels of large tables.
_EXTENSION_RATIO = 2.0
_TARGET_CLASSES = 2  # A round for the target is sized to find this many equal classes.


def learn_levels(
    spec: LevelSpec,
    values: pd.Series,
    budget: ColumnBudget,
    max_levels: int,
    is_target: bool = False,
) -> LearnedColumn:
    """Return the levels that many rows share, and tentative codes for the rest."""
    other = OTHER if spec.other is None else spec.other
    counts = _count_levels(values, other)
    found: dict[Any, float] = {}
    rounds: list[tuple[dict[Any, float], float]] = []
    units = 1.0
    if is_target:
        units = max(
            budget.compute_detection_units(budget.n_rows / _TARGET_CLASSES, np.inf),
            units,
        )
    remainder, variance = budget.n_rows, 0.0
    while units:
        unseen = {level: n for level, n in counts.items() if level not in found}
        frequent, scale = budget.release_thresholded_counts(
            unseen, units, is_last=bool(rounds)
        )
        found |= frequent
        rounds.append((frequent, scale))
        if (
            not budget.threshold_rounds
            or len(found) >= max_levels
            or not scale
            or not budget.remaining + budget.max_extension
        ):
            break
        remainder -= sum(frequent.values())
        variance += len(frequent) * scale**2
        largest = max(
            (n for level, n in unseen.items() if level not in found), default=0
        )
        is_required = is_target and len(found) < _TARGET_CLASSES
        bound = np.inf if is_required else remainder + variance**0.5
        cost_ratio = np.inf if is_target else _SEARCH_COST_RATIO
        units = _plan_search(largest, bound, cost_ratio, budget)
        if is_required and not units:
            units = np.inf

    kept = sorted(found, key=lambda level: (-found[level], level))[:max_levels]
    tentative = [other, None] if spec.type.can_be_missing else [other]
    levels = (*sort_levels(kept, spec.order), *tentative)
    codec = LevelCodec(
        spec.name, spec.type, levels, other, tuple(range(len(kept), len(levels)))
    )
    histograms = [_build_histogram(codec, *each, budget) for each in rounds]
    return LearnedColumn(codec, [h for h in histograms if len(h.counts)])


def _plan_search(
    largest: int, bound: float, cost_ratio: float, budget: ColumnBudget
) -> float:
    """Return the units of a round that finds the largest unseen level, or 0 to stop.

    `largest` is its private row count, whose sensitivity is 1, and `bound` a noisy
    upper limit of it. Many rare levels therefore cause no search.
    """

    def limit_units(count: float) -> float:
        units = budget.convert_share(count / budget.n_rows)
        extension = min(_EXTENSION_RATIO * units, budget.max_extension)
        return min(cost_ratio * units, budget.remaining + extension)

    def can_detect(count: float) -> bool:
        return count > 0 and count > budget.compute_min_detected(limit_units(count))

    weighted_sum = precision = 0.0
    for units in _COUNT_UNITS:
        if not can_detect(bound):
            return 0.0
        budget.extend(2 * units)  # A count is granted about half of what remains.
        noisy, scale = budget.release_count(largest, units)
        weighted_sum, precision = weighted_sum + noisy / scale**2, precision + scale**-2
        count, error = weighted_sum / precision, precision**-0.5
        bound = count + error
        if count > SUSPECTED * error and can_detect(count - error):
            # A further count halves the error, and so reduces the cost of the search.
            costs = [
                budget.compute_detection_units(count - e, np.inf)
                for e in (error, error / 2)
            ]
            if costs[0] - costs[1] < _COUNT_UNITS[-1]:
                break
    if count < SUSPECTED * error or not can_detect(count + error / 2):
        return 0.0
    units = budget.compute_detection_units(count - error, limit_units(bound))
    budget.extend(units)
    return units


def _count_levels(values: pd.Series, other: Any) -> dict[Any, int]:
    indices, levels = factorize_levels(values)
    pairs = zip(levels, np.bincount(indices).tolist(), strict=True)
    return {level: n for level, n in pairs if level is not None and level != other}


def _build_histogram(
    codec: LevelCodec, counts: dict[Any, float], scale: float, budget: ColumnBudget
) -> CodeHistogram:
    """Return the counts that are too far above the threshold to be biased by it."""
    min_count = budget.compute_threshold(scale) + UNBIASED_MARGIN * scale
    codes = [
        i for i, level in enumerate(codec.levels) if counts.get(level, 0) > min_count
    ]
    bins = np.full(codec.n_codes, -1)
    bins[codes] = np.arange(len(codes))
    noisy = np.array([counts[codec.levels[code]] for code in codes], dtype=float)
    return CodeHistogram(bins, noisy, scale)
