"""What a user can declare about a column."""

from collections.abc import Iterable, Mapping, Set
from dataclasses import KW_ONLY, dataclass
from itertools import islice
from numbers import Integral
from typing import Any

import pandas as pd

from .._utils.limits import MAX_BINS, MAX_LEVELS
from .._utils.validation import check_flag
from .canonical import to_scalar
from .column_type import is_level


def convert_to_list(selection: Any) -> list[Any]:
    """Return one level, or a collection of them, as a list of plain levels."""
    return [
        *map(
            to_scalar,
            selection if pd.api.types.is_list_like(selection) else [selection],
        )
    ]


def _convert_to_tuple(name: str, values: Any, limit: int) -> tuple[Any, ...]:
    if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
        raise ValueError(f"{name} must be a list, got {values!r}.")
    if isinstance(values, Set):
        values = sorted(values, key=repr)
    values = tuple(map(to_scalar, islice(values, limit + 1)))
    if len(values) > limit:
        raise ValueError(
            f"{name} can have at most {limit} entries. Group them, or use "
            "Numeric(low, high) alone for a range of numbers."
        )
    return values


@dataclass(frozen=True)
class Categorical:
    """A column of levels.

    Parameters
    ----------
    levels : list or None, default=None
        The public levels. Include None if values can be missing. Without a list,
        the levels are learned privately, which is how to say that a column of
        numbers holds codes. Text matches a level whatever its white space and
        Unicode form, and whatever its letter case if only one level fits.
    other : object, default=None
        The level that takes all values outside `levels`. Without it they are an
        error. If levels are learned, it takes the rare ones.
    ordered : bool, default=False
        Whether `levels` are in order, as on a rating scale. Adjacent levels then get
        similar effects, and text is sampled as an ordered pandas categorical. A column
        that already is one is always ordered.

    Examples
    --------
    >>> from sksynthbayes import Categorical
    >>> Categorical(["NO", "SE"], other="elsewhere").levels
    ('NO', 'SE', 'elsewhere')
    """

    levels: Any = None
    _: KW_ONLY
    other: Any = None
    ordered: bool = False

    def __post_init__(self) -> None:
        check_flag("ordered", self.ordered)
        if self.ordered and isinstance(self.levels, Set):
            raise ValueError("A set has no order. With ordered=True, list the levels.")
        if self.levels is None:
            return
        levels = _convert_to_tuple("levels", self.levels, MAX_LEVELS)
        if self.other is not None and self.other not in levels:
            levels = _convert_to_tuple("levels", (*levels, self.other), MAX_LEVELS)
        if not levels or not all(map(is_level, levels)):
            raise ValueError(
                "levels must list at least one value, each of them text, a number, "
                "a time, an interval or None."
            )
        if len(set(levels)) < len(levels):
            duplicate = next(v for i, v in enumerate(levels) if v in levels[:i])
            raise ValueError(f"levels lists {duplicate!r} twice; list each level once.")
        object.__setattr__(self, "levels", levels)


@dataclass(frozen=True)
class Numeric:
    """A column of numbers, dates, durations, times of day or periods.

    Parameters
    ----------
    low, high : number, date, duration or None, default=None
        Public bounds, to which values are clipped. One that is left out is
        learned privately.
    bins : int, list or None, default=None
        The number of equal bins, or their edges. A row is counted at the two edges
        around it, in proportion to its nearness, so even few bins keep linear
        trends. By default they follow the data, if the budget allows.
    point_masses : list, default=()
        Values that many rows share, such as 0. They may lie outside the bounds, as
        a code such as -9 does, and are then not clipped. By default they are learned
        along with the bins.
    step : number, duration or None, default=None
        The resolution of sampled values, such as 0.01 or "1D". Integers have 1.
    missing : bool or None, default=None
        Whether values can be missing. By default, missing values are sampled if
        the noisy counts show them.

    Examples
    --------
    >>> from sksynthbayes import Numeric
    >>> income = Numeric(0, 250_000, point_masses=[0])
    >>> hired = Numeric("2000-01-01", "2026-12-31", step="1D")
    """

    low: Any = None
    high: Any = None
    bins: Any = None
    _: KW_ONLY
    point_masses: Any = ()
    step: Any = None
    missing: bool | None = None

    def __post_init__(self) -> None:
        masses = _convert_to_tuple("point_masses", self.point_masses, MAX_BINS)
        object.__setattr__(self, "point_masses", masses)
        if self.bins is None:
            return
        count = self.bins
        if not isinstance(self.bins, Integral):
            edges = _convert_to_tuple("bins", self.bins, MAX_BINS + 1)
            object.__setattr__(self, "bins", edges)
            count = len(self.bins) - 1
        if not 1 <= count <= MAX_BINS:
            raise ValueError(f"bins must give 1 to {MAX_BINS} bins, got {count}.")
