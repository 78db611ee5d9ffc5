"""The public type of a column, and its values as plain numbers."""

import datetime
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd

from .._utils.typing import Array
from .canonical import SUPPORTED_KINDS, get_kind, has_enums, to_scalar
from .kinds import ValueKind

DAY = 86_400.0
INFERRED = "inferred"
"""The `native` type of a column, such as a list, whose samples choose their dtype."""

_DTYPE_KINDS = {
    "boolean": ValueKind.BOOL,
    "integer": ValueKind.INTEGER,
    "floating": ValueKind.FLOAT,
    "datetime64": ValueKind.DATETIME,
    "date": ValueKind.DATE,
    "timedelta64": ValueKind.DURATION,
    "time": ValueKind.TIME,
    "period": ValueKind.PERIOD,
    "string": ValueKind.TEXT,
    "interval": ValueKind.INTERVAL,
}
# The dtype of such categories follows from the category list, which is private.
_UNTYPED_CATEGORIES: dict[str, ValueKind] = {
    ValueKind.INTEGER: ValueKind.FLOAT,
    ValueKind.FLOAT: ValueKind.FLOAT,
} | {kind: kind for kind in (ValueKind.TEXT, ValueKind.BOOL)}
_FIRST_DAY, _LAST_DAY = -719_162 * DAY, 2_932_896 * DAY  # 0001-01-01 and 9999-12-31.
_EPOCH = np.datetime64(0, "us")


def is_level(value: Any) -> bool:
    """Return whether a release file can hold `value`."""
    return value is None or get_kind(type(value)) in SUPPORTED_KINDS


def infer_kinds(values: pd.Series | pd.Index) -> set[str]:
    """Return the kind of a dtype, or the kinds among objects that are not missing."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        values = values.dtype.categories
    if values.dtype != object:
        with suppress(NotImplementedError):
            return {_DTYPE_KINDS.get(pd.api.types.infer_dtype(values), "unsupported")}
        return {"unsupported"}
    objects = values.dropna().tolist()
    if has_enums(objects):
        objects = [value for value in map(to_scalar, objects) if value is not None]
    kinds = set(map(get_kind, set(map(type, objects))))
    if kinds == {ValueKind.INTERVAL}:
        ends = {get_kind(type(interval.left)) for interval in objects}
        return kinds | ends if len(ends) > 1 else kinds
    return kinds


def _combine_kinds(kinds: set[str]) -> str:
    return ValueKind.MIXED if len(kinds) > 1 else next(iter(kinds), ValueKind.TEXT)


def build_dtype_error(name: Any, dtype: str) -> ValueError:
    """Return the error for a column whose dtype cannot be read or rebuilt."""
    return ValueError(
        f"Column {name!r} holds {dtype}, which is not supported. Convert it to "
        "floats, integers, text, or times with a named zone such as 'Europe/Oslo'."
    )


@lru_cache(typed=True)
def _find_dtype_name(dtype: Any) -> str | None:
    """Return a name from which pandas rebuilds `dtype`, if there is one."""
    for name in (str(dtype), "string[python]", "utf8[pyarrow]"):
        with suppress(TypeError, NotImplementedError, ImportError):
            if pd.api.types.pandas_dtype(name) == dtype:
                return name
    return str(dtype) if isinstance(dtype, pd.StringDtype) else None


@dataclass(frozen=True)
class ColumnType:
    """How a column is stored, without its categories or the width of its text.

    Attributes
    ----------
    kind : ValueKind
        Numbers without a public dtype, in objects, lists or categories, are `FLOAT`
        even if all of them are whole.
    dtype : str
        The pandas dtype of the values.
    is_category, is_ordered : bool
        Whether it is a categorical, and whether its levels are ordered.
    native : str
        The dtype in a container other than pandas, or "inferred".
    """

    kind: ValueKind
    dtype: str
    is_category: bool = False
    is_ordered: bool = False
    native: str = ""

    @classmethod
    def from_series(cls, name: Any, values: pd.Series) -> Self:
        """Return the type of the column `name`."""
        is_category = isinstance(values.dtype, pd.CategoricalDtype)
        inner = values.cat.categories if is_category else values
        kind, dtype = _combine_kinds(infer_kinds(inner)), _find_dtype_name(inner.dtype)
        if is_category and kind in _UNTYPED_CATEGORIES:
            kind, dtype = _UNTYPED_CATEGORIES[kind], "object"
        if kind not in ValueKind or dtype is None:
            raise build_dtype_error(
                name, f"{kind}s" if dtype == "object" else inner.dtype.name
            )
        if dtype == "object" and kind == ValueKind.PERIOD:
            raise ValueError(
                f"Column {name!r} holds periods as Python objects. Give it one "
                "frequency, as in .astype('period[M]'), in a DataFrame."
            )
        if (
            dtype == "object"
            and kind in (ValueKind.DATETIME, ValueKind.TIME)
            and any(getattr(value, "tzinfo", None) for value in inner)
        ):
            raise ValueError(
                f"Column {name!r} holds times with zones as Python objects. Give it "
                "one zone with pandas.to_datetime(..., utc=True), in a DataFrame."
            )
        return cls(
            ValueKind(kind),
            dtype,
            is_category,
            is_category and bool(values.cat.ordered),
        )

    def apply_level_kind(self, levels: Iterable[Any]) -> Self:
        """Return this type, with the kind of the declared `levels` if it is untyped."""
        kinds = {get_kind(type(level)) for level in levels if level is not None}
        return (
            replace(self, kind=ValueKind(_combine_kinds(kinds)))
            if self.is_untyped
            else self
        )

    @property
    def is_untyped(self) -> bool:
        """Whether the dtype leaves the type of the values open."""
        return self.dtype == "object" and self.native in ("", INFERRED)

    @property
    def may_be_integer(self) -> bool:
        """Whether the values are integers, or numbers of no public type."""
        return self.kind == ValueKind.INTEGER or (
            self.kind == ValueKind.FLOAT and self.is_untyped
        )

    @property
    def pandas_dtype(self) -> Any:
        """The dtype that `dtype` names."""
        return pd.api.types.pandas_dtype(self.dtype)

    @property
    def is_time(self) -> bool:
        """Whether `to_numbers` gives seconds."""
        return self.kind in (
            ValueKind.DATETIME,
            ValueKind.DATE,
            ValueKind.DURATION,
            ValueKind.TIME,
        )

    @property
    def is_number(self) -> bool:
        """Whether `to_numbers` can convert the values."""
        return (
            self.kind in (ValueKind.INTEGER, ValueKind.FLOAT, ValueKind.PERIOD)
            or self.is_time
        )

    @property
    def is_quantity(self) -> bool:
        """Whether the values are numbers, and not the levels of a categorical."""
        return self.is_number and not self.is_category

    @property
    def can_be_missing(self) -> bool:
        """Whether the dtype has a missing value."""
        dtype = self.pandas_dtype
        is_non_nullable = isinstance(dtype, np.dtype) and dtype.kind in "biu"
        return self.is_category or not (is_non_nullable or self.native in ("U", "T"))

    @property
    def step(self) -> float | None:
        """The resolution that the type itself implies."""
        return {ValueKind.INTEGER: 1.0, ValueKind.PERIOD: 1.0, ValueKind.DATE: DAY}.get(
            self.kind
        )

    @property
    def likely_steps(self) -> tuple[float, ...]:
        """Candidate resolutions of the values, coarsest first."""
        steps = {ValueKind.FLOAT: (1.0,), ValueKind.TIME: (60.0, 1.0)}
        return () if self.step else steps.get(self.kind, (DAY, 1.0))

    @property
    def limits(self) -> tuple[float, float]:
        """The range of numbers that the type can hold."""
        if self.kind == ValueKind.TIME:
            return 0.0, DAY - 1
        if self.is_time:
            last = _LAST_DAY + (0 if self.kind == ValueKind.DATE else DAY - 1)
            return (-9e9, 9e9) if "[ns" in self.dtype else (_FIRST_DAY, last)
        dtype = getattr(self.pandas_dtype, "numpy_dtype", self.pandas_dtype)
        if dtype.kind in "iu":
            info = np.iinfo(dtype)
            return max(info.min, -9e18), min(info.max, 9e18)
        largest = min(float(np.finfo(dtype).max), 1e100) if dtype.kind == "f" else 9e18
        return -largest, largest

    @property
    def _zone(self) -> Any:
        dtype = self.pandas_dtype
        return getattr(getattr(dtype, "pyarrow_dtype", dtype), "tz", None)

    def to_numbers(self, values: Any) -> Array:
        """Return floats, with NaN for missing.

        Times are seconds on the local clock, and periods are their ordinals. Dates in
        text must be ISO 8601, as other formats are ambiguous.
        """
        values = values if isinstance(values, pd.Series) else pd.Series(values)
        if isinstance(values.dtype, pd.CategoricalDtype):
            values = values.astype(object)
        if self.kind in (ValueKind.DATETIME, ValueKind.DATE):
            return self._convert_datetimes(values)
        if self.kind == ValueKind.DURATION:
            return _convert_durations(values)
        if self.kind == ValueKind.TIME:
            return np.array([*map(_convert_time_of_day, values)], dtype=float)
        if self.kind == ValueKind.PERIOD:
            return self._convert_periods(values)
        if values.dtype == object:
            values = values.where(values.notna(), np.nan)
        with np.errstate(all="ignore"):  # A warning would depend on the values.
            return values.to_numpy(dtype=float, na_value=np.nan)

    def _convert_datetimes(self, values: pd.Series) -> Array:
        times = pd.DatetimeIndex(pd.to_datetime(values, format="ISO8601"))
        if times.tz is not None:
            if self._zone is None:
                raise ValueError("a value has a time zone, and the column has none.")
            times = times.tz_convert(self._zone).tz_localize(None)
        return (times.as_unit("us").to_numpy() - _EPOCH) / np.timedelta64(1, "s")

    def _convert_periods(self, values: pd.Series) -> Array:
        if values.dtype != self.pandas_dtype:
            values = values.astype(object)
            is_text = values.map(lambda value: isinstance(value, str))
            values[is_text] = [*pd.to_datetime(values[is_text], format="ISO8601")]
        periods = pd.PeriodIndex(values, dtype=self.pandas_dtype)
        return np.where(periods.isna(), np.nan, periods.asi8)

    def convert_declared_values(self, values: Iterable[Any]) -> Array:
        """Return bounds or other declared values, as `to_numbers` would."""
        numbers = []
        for value in values:
            is_plain_number = isinstance(value, Real)
            # pandas would read the year 2020 as nanoseconds.
            is_temporal = self.is_time or self.kind == ValueKind.PERIOD
            if is_temporal and is_plain_number and 0 < abs(value) < np.inf:
                raise ValueError(
                    "write times as text such as '2020-01-31' or '36h', not as numbers."
                )
            numbers.append(value if is_plain_number else self.to_numbers([value])[0])
        return np.array(numbers, dtype=float)

    def from_numbers(self, numbers: Array) -> pd.Series:
        """Invert `to_numbers`."""
        if self.is_time:
            return self._restore_times(numbers).astype(self.pandas_dtype)
        dtype, is_missing = self.pandas_dtype, np.isnan(numbers)
        # NaN is masked after the cast, as nullable dtypes may tell it from NA.
        filled = np.where(is_missing, 0, numbers)
        if self.kind == ValueKind.PERIOD:
            ordinals = np.round(filled).astype(np.int64)
            values = pd.Series(pd.PeriodIndex.from_ordinals(ordinals, freq=dtype.freq))
        else:
            if self.is_untyped and (np.abs(filled) < 2**63).all():
                filled = filled if (filled % 1).any() else filled.astype(np.int64)
            if isinstance(dtype, np.dtype) and dtype.kind in "iuf":
                filled = filled.astype(dtype)  # It is far faster than pandas' cast.
            values = pd.Series(filled, copy=False)
            if self.native != INFERRED and values.dtype != dtype:
                values = values.astype(dtype)
        return values.mask(is_missing) if is_missing.any() else values

    def _restore_times(self, seconds: Array) -> pd.Series:
        if self.kind == ValueKind.TIME:
            seconds = seconds.clip(0, DAY - 1e-6)
        spans = np.round(seconds * 1e6).astype("timedelta64[us]")
        values = pd.Series(spans if self.kind == ValueKind.DURATION else _EPOCH + spans)
        if self._zone is not None:
            return values.dt.tz_localize(
                self._zone, np.zeros(len(values), dtype=bool), "shift_forward"
            )
        if self.kind == ValueKind.TIME:
            return values.dt.time.astype(object).where(values.notna(), None)
        is_date_object = self.kind == ValueKind.DATE and self.dtype == "object"
        return values.dt.date if is_date_object else values


def _convert_durations(values: pd.Series) -> Array:
    if values.dtype.kind != "m":
        texts = pd.Series([value for value in values if isinstance(value, str)])
        if pd.to_numeric(texts, errors="coerce").notna().any():
            raise ValueError("a duration in text needs a unit, as in '36h'.")
    return pd.TimedeltaIndex(values).total_seconds().to_numpy(dtype=float)


def _convert_time_of_day(value: Any) -> float:
    if pd.isna(value):
        return np.nan
    time = datetime.time.fromisoformat(value) if isinstance(value, str) else value
    # The subtraction raises TypeError if the time has a zone.
    origin = datetime.datetime.min
    return (datetime.datetime.combine(origin, time) - origin).total_seconds()
