"""Divides the budget of domain learning, and runs its three mechanisms."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from math import ceil
from typing import Any

import numpy as np

from ..._utils.messages import format_values
from ..._utils.typing import Array
from ...domain.density.estimate import MIN_NOISE_SCALE
from ...domain.validation.specs import ColumnSpec, LevelSpec, NumberSpec
from ..accounting.accountant import (
    Accountant,
    compute_count_scale,
    compute_threshold_margin,
)

PURPOSE = "domain"
MAX_THRESHOLD_ROUNDS = 3  # For each column; each takes an equal part of delta.
MAX_ENUMERATED_STEPS = 12  # A declared range this short is counted value by value.

# A unit is the rho of one main round. These are the units planned for each column.
_LEVEL_UNITS, _ENUMERATED_UNITS, _NUMBER_UNITS = 1.0, 0.5, 3.0
# Shares of the fit's rho: the usual range of the plan, its limit when rows are few,
# the reserve for repeated rounds, and the limit with the extensions for levels.
_MIN_SHARE, _USUAL_SHARE, _FEW_ROWS_SHARE = 0.08, 0.24, 0.55
_RESERVE_SHARE, _MAX_SHARE = 0.1, 0.65
_MAX_USUAL_UNIT = 0.03  # So that a table with few undeclared columns spends less.
_SINGLE_COLUMN_SHARE = 0.8  # No pair needs the rest.
_TARGET_SHARE = 0.35  # The most that the target's classes can take.
_SUFFICIENT_NOISE = 0.25  # Times sqrt(n_rows): half the sampling error of a median.
_MAX_RELATIVE_NOISE = 1 / 60  # Of n_rows: the threshold is then about a tenth of them.
# The least row count, in thresholds. A number needs several rounds.
_LEVEL_MARGIN, _NUMBER_MARGIN = 1.5, 2.2
# A key is found with probability 0.98 if it is two noise sds above the threshold.
_DETECTION_MARGIN = 2.0
_MIN_DETECTION_UNITS = 0.5
_ROWS_PER_MIN_COUNT = 5000  # Bounds the number of keys that need noise.


def is_enumerated(spec: NumberSpec) -> bool:
    """Return whether the declaration leaves so few values that each is a code."""
    span = spec.high - spec.low
    return spec.is_bounded and span <= MAX_ENUMERATED_STEPS * (spec.step or 0)


def _is_unknown(spec: ColumnSpec) -> bool:
    """Return whether the column cannot be measured until something is learned."""
    if isinstance(spec, NumberSpec):
        return not spec.is_bounded
    return isinstance(spec, LevelSpec)


def _uses_threshold(spec: ColumnSpec) -> bool:
    if isinstance(spec, NumberSpec) and spec.is_bounded:
        return spec.bins is None and not is_enumerated(spec)
    return _is_unknown(spec)


def uses_thresholds(specs: Sequence[ColumnSpec]) -> bool:
    """Return whether learning may need a part of δ."""
    return any(map(_uses_threshold, specs))


def _count_units(spec: ColumnSpec) -> float:
    if isinstance(spec, NumberSpec):
        return _ENUMERATED_UNITS if is_enumerated(spec) else _NUMBER_UNITS
    return _LEVEL_UNITS if isinstance(spec, LevelSpec) else 0.0


def _divide_delta(specs: Sequence[ColumnSpec], delta: float) -> float:
    """Return the δ of one round. One extra part absorbs rounding."""
    return delta / (MAX_THRESHOLD_ROUNDS * sum(map(_uses_threshold, specs)) + 1)


def _compute_min_count(n_rows: float) -> int:
    return 2 + int(n_rows) // _ROWS_PER_MIN_COUNT


def check_feasible(
    specs: Sequence[ColumnSpec],
    n_rows: float,
    rho: float,
    delta: float,
    neighbors: str,
    target: Hashable | None,
) -> None:
    """Raise ValueError if a typical undeclared column would have no learned value."""
    unknown = [spec for spec in specs if _is_unknown(spec)]
    if rho == np.inf or not unknown:
        return
    share = _SINGLE_COLUMN_SHARE if len(specs) == 1 else _FEW_ROWS_SHARE
    unit = share / sum(map(_count_units, unknown))

    def count_required_rows(spec: ColumnSpec) -> int:
        is_level = isinstance(spec, LevelSpec)
        own = max(unit, _TARGET_SHARE) if is_level and spec.name == target else unit
        threshold = compute_threshold_margin(
            compute_count_scale(own * rho, neighbors), _divide_delta(specs, delta)
        )
        margin = _LEVEL_MARGIN if is_level else _NUMBER_MARGIN
        return ceil(margin * (threshold + _compute_min_count(margin * threshold)))

    required = {spec.name: count_required_rows(spec) for spec in unknown}
    if infeasible := [name for name, count in required.items() if n_rows < count]:
        raise ValueError(
            "There are too few samples to learn the domain of column(s) "
            f"{format_values(infeasible, max_count=8)} privately: at this epsilon the "
            f"table needs about {max(required.values())} rows. Declare them in domain, "
            "as lists of levels or Numeric(low, high); or pass domain='observed' if "
            "the data's levels and ranges are public; or raise epsilon. No budget was "
            "spent."
        )


class ColumnBudget:
    """The mechanisms that one column may run, with costs in units.

    Parameters
    ----------
    accountant : Accountant
        Adds the noise.
    unit : float
        The rho of one unit.
    limit : float
        The units available. A round is granted a part of what remains at most, so
        later rounds are noisier but never fail.
    delta : float
        The δ of each thresholded round; 0 if there can be none.
    n_rows : float
        The public or noisy row count of the table.
    max_extension : float, default=0
        The units that `extend` can add to `limit`.
    """

    _MAX_GRANT = 0.6  # Of the remaining units, unless the round is the last.

    def __init__(
        self,
        accountant: Accountant,
        unit: float,
        limit: float,
        delta: float,
        n_rows: float,
        max_extension: float = 0.0,
    ) -> None:
        self.n_rows, self.remaining = n_rows, limit
        self.max_extension, self.spent = max_extension, 0.0
        self.reserved = 0.0  # Units that only the last round may take.
        self.min_count = 1 if unit == np.inf else _compute_min_count(n_rows)
        self.threshold_rounds = MAX_THRESHOLD_ROUNDS if delta else 0
        self._accountant, self._unit, self._delta = accountant, unit, delta

    def convert_share(self, share: float) -> float:
        """Return the units that equal this `share` of the fit's rho."""
        return share * self._accountant.rho / self._unit

    def extend(self, units: float) -> None:
        """Raise the remaining units towards `units`, as far as the fit allows."""
        added = float(np.clip(units - self.remaining, 0, self.max_extension))
        self.remaining += added
        self.max_extension -= added

    def compute_scale(self, units: float) -> float:
        """Return the noise sd of a histogram that requests `units`."""
        units = self._limit_units(units, is_last=False)
        scale = compute_count_scale(units * self._unit, self._accountant.neighbors)
        return max(scale, MIN_NOISE_SCALE)

    def compute_units(self, scale: float, min_units: float, max_units: float) -> float:
        """Return the cost of a histogram of noise sd `scale`, clipped to a range."""
        unit_scale = compute_count_scale(self._unit, self._accountant.neighbors)
        units = (unit_scale / max(scale, MIN_NOISE_SCALE)) ** 2
        return float(np.clip(units, min_units, max_units))

    def compute_threshold(self, scale: float) -> float:
        """Return the noisy count that a key must exceed at noise sd `scale`."""
        if self._unit == np.inf or not self._delta:
            return 0.0
        return self.min_count + compute_threshold_margin(scale, self._delta)

    def compute_detection_units(self, count: float, max_units: float) -> float:
        """Return the cost, up to `max_units`, of finding a key of `count` rows."""
        scale = compute_count_scale(self._unit, self._accountant.neighbors)
        scale = max(scale, MIN_NOISE_SCALE)
        margin = self.compute_threshold(scale) / scale + _DETECTION_MARGIN
        return self.compute_units(count / margin, _MIN_DETECTION_UNITS, max_units)

    def compute_min_detected(self, units: float) -> float:
        """Return the threshold of a round that is granted all of `units`."""
        rho = units * self._unit
        return self.compute_threshold(
            compute_count_scale(rho, self._accountant.neighbors)
        )

    def can_detect(self, count: float, units: float) -> bool:
        """Return whether a round of `units` is likely to find a key of `count` rows."""
        scale = self.compute_scale(units)
        return bool(self.threshold_rounds) and count > self.compute_threshold(scale)

    def _limit_units(self, units: float, is_last: bool) -> float:
        if is_last:
            return min(units, self.remaining)
        reserved = min(self.reserved, self._MAX_GRANT * self.remaining)
        return min(units, self._MAX_GRANT * (self.remaining - reserved))

    def _grant_rho(self, units: float, is_last: bool = False) -> float:
        units = self._limit_units(units, is_last)
        self.remaining -= units
        self.spent += units
        return units * self._unit

    def release_histogram(
        self, counts: Array, units: float, is_last: bool = False
    ) -> tuple[Array, float]:
        """Return noisy `counts` of disjoint sets of rows, and the noise sd."""
        rho = self._grant_rho(units, is_last)
        return self._accountant.release_histogram(PURPOSE, counts, rho)

    def release_count(self, count: int, units: float) -> tuple[float, float]:
        """Return one noisy row count, whose sensitivity is 1, and the noise sd."""
        rho = self._grant_rho(units)
        noisy, scale = self._accountant.release(PURPOSE, np.array([count]), 1.0, rho)
        return float(noisy[0]), max(scale, MIN_NOISE_SCALE)

    def release_thresholded_counts(
        self, counts: Mapping[Any, int], units: float, is_last: bool = False
    ) -> tuple[dict[Any, float], float]:
        """Return the keys above the threshold with noisy counts, and the noise sd."""
        self.threshold_rounds -= 1
        rho = self._grant_rho(units, is_last)
        found = self._accountant.release_thresholded_counts(
            PURPOSE, counts, rho, self._delta, self.min_count
        )
        return found, compute_count_scale(rho, self._accountant.neighbors)


def allocate_budgets(
    specs: Sequence[ColumnSpec],
    accountant: Accountant,
    n_rows: float,
    delta: float,
    target: Hashable | None = None,
) -> Iterator[tuple[int, ColumnBudget]]:
    """Yield each column's index and budget, the target first and other levels last.

    Unspent budget goes to the reserve of the later columns, so each budget must be
    used before the next is requested.
    """
    units = [*map(_count_units, specs)]
    unit, reserve = _plan_shares(specs, accountant, n_rows)
    pending = sum(units)
    available = unit * pending + reserve
    unplanned = max(_MAX_SHARE - available, 0.0)
    round_delta = _divide_delta(specs, delta)
    ranks = [(r.name != target, isinstance(r, LevelSpec)) for r in specs]
    for index in sorted(range(len(units)), key=ranks.__getitem__):
        spec = specs[index]
        if pending:
            unit = min(unit, available / pending)
        # A number may use half of the reserve. Levels use it only for a measured gain.
        is_shared = pending > units[index] and not all(ranks[index])
        surplus = (available - unit * pending) / (2 if is_shared else 1)
        limit = unit * units[index] + surplus
        own_delta = round_delta if _uses_threshold(spec) else 0.0
        is_target = spec.name == target and isinstance(spec, LevelSpec)
        own_limit = max(limit, _TARGET_SHARE) if is_target else limit
        budget = ColumnBudget(
            accountant,
            unit * accountant.rho,
            own_limit / unit,
            own_delta,
            n_rows,
            0.0 if is_target else unplanned / unit,
        )
        yield index, budget
        # Spending beyond `limit` is taken from outside the plan, while that lasts.
        spent = budget.spent * unit
        excess = min(spent, own_limit - limit) if is_target else spent - limit
        excess = float(np.clip(excess, 0.0, unplanned))
        available += excess - spent
        unplanned -= excess
        pending -= units[index]


def _plan_shares(
    specs: Sequence[ColumnSpec], accountant: Accountant, n_rows: float
) -> tuple[float, float]:
    """Return the shares of rho for one unit and for the reserve."""
    total = max(sum(map(_count_units, specs)), _ENUMERATED_UNITS)
    if len(specs) == 1:
        return _SINGLE_COLUMN_SHARE / total, _RESERVE_SHARE
    full_scale = compute_count_scale(accountant.rho, accountant.neighbors)
    sufficient = full_scale**2 / (_SUFFICIENT_NOISE**2 * n_rows)
    unit = np.clip(sufficient, _MIN_SHARE / total, _USUAL_SHARE / total)
    unit = min(unit, _MAX_USUAL_UNIT)
    if any(map(_is_unknown, specs)):
        necessary = (full_scale / (_MAX_RELATIVE_NOISE * n_rows)) ** 2
        unit = max(unit, min(necessary, _FEW_ROWS_SHARE / total))
    return float(unit), _RESERVE_SHARE
