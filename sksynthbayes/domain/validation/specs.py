"""Checks a table against what was declared, before any budget is spent."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from ..._utils.limits import MAX_COLUMNS, MAX_LEVELS
from ..._utils.typing import Array
from ..canonical import to_scalar
from ..column_type import INFERRED, ColumnType
from ..containers import Table
from ..declarations import Categorical, Numeric
from ..kinds import ValueKind
from ..levels import LevelCodec, factorize_levels, sort_levels
from ..matching import get_match_key
from ..names import check_names
from ..numbers import convert_bounds, round_to_step
from .parsing_errors import (
    reject_empty_rows,
    reject_numbers_as_text,
    reject_unnamed_column,
    reject_unsplit_lines,
)
from .prediction_input import describe_level_types


@dataclass(frozen=True, eq=False)
class LevelSpec:
    """A categorical column whose levels are to be learned.

    `named` are the levels that the impossible combinations mention. `order` is an
    ordered dtype's categories, of which only the order is public.
    """

    name: Hashable
    type: ColumnType
    other: Any
    named: tuple[Any, ...] = ()
    order: Sequence[Any] = ()


@dataclass(frozen=True, eq=False)
class NumberSpec:
    """What is public about a numeric column, as plain numbers.

    Bounds that are not known are infinite. `cuts` are the values at which the
    impossible combinations need an edge, each with the side that it closes.
    """

    name: Hashable
    type: ColumnType
    low: float
    high: float
    bins: int | Array | None
    point_masses: Array
    step: float | None
    missing: bool | None
    cuts: Sequence[tuple[float, int]] = ()

    @property
    def is_bounded(self) -> bool:
        """Whether both bounds are public."""
        return bool(np.isfinite([self.low, self.high]).all())

    def is_admissible(self, numbers: Array) -> Array:
        """Return which `numbers` a sample could hold."""
        minimum, maximum = self.type.limits
        inside = (numbers >= max(self.low, minimum)) & (
            numbers <= min(self.high, maximum)
        )
        return inside & np.isclose(round_to_step(numbers, self.step), numbers, 1e-14, 0)


type ColumnSpec = LevelCodec | LevelSpec | NumberSpec


def parse_domain(
    domain: Any, names: Collection[Hashable]
) -> dict[Hashable, Categorical | Numeric]:
    """Return the declarations in the parameter `domain`, by column name."""
    if domain is None or (isinstance(domain, str) and domain == "observed"):
        return {}
    if isinstance(domain, list | tuple) and len(domain) <= len(names):
        domain = dict(zip(names, domain, strict=False))
    if not isinstance(domain, Mapping):
        raise ValueError(
            "domain must be None, 'observed', or a dict from column names to lists "
            "of levels, Categorical or Numeric."
        )
    if domain:
        check_names("domain", domain, names)
    return {
        name: _parse_declaration(name, declared)
        for name, declared in domain.items()
        if declared is not None
    }


def _parse_declaration(name: Hashable, declared: Any) -> Categorical | Numeric:
    if isinstance(declared, Categorical | Numeric):
        return declared
    try:
        return Categorical(declared)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"domain[{name!r}] must be a list of levels, Categorical or Numeric: "
            f"{error}"
        ) from None


def get_public_type(
    column_type: ColumnType, declared: Categorical | Numeric | None
) -> ColumnType:
    """Return a column's type, with the kind and the order of any declared levels."""
    if not isinstance(declared, Categorical):
        return column_type
    if declared.levels is not None:
        column_type = column_type.apply_level_kind(declared.levels)
    if not declared.ordered:
        return column_type
    # Text has no order of its own, so it becomes a categorical.
    is_category = column_type.is_category or column_type.kind == ValueKind.TEXT
    return replace(column_type, is_category=is_category, is_ordered=True)


def read_column_specs(
    table: Table, domain: Any, observed: bool, classes: Hashable | None = None
) -> list[ColumnSpec]:
    """Return what is known of each column.

    With `observed`, undeclared levels and bounds are read from the data. The
    column `classes` is categorical whatever its dtype.
    """
    if len(table.columns) > MAX_COLUMNS:
        raise ValueError(
            f"The table has {len(table.columns)} columns, and the limit is "
            f"{MAX_COLUMNS}. Select the columns that analysts need."
        )
    reject_unsplit_lines(table)
    declarations = parse_domain(domain, table.types)
    for name in table.columns:
        if name not in declarations:
            reject_unnamed_column(name)
    reject_empty_rows(table, declarations)

    specs: list[ColumnSpec] = []
    for name, values in table.columns.items():
        column_type, declared = table.types[name], declarations.get(name)
        if name == classes:
            declared = _check_class_declaration(name, declared)
        elif declared is None:
            if column_type.kind == ValueKind.TEXT:
                reject_numbers_as_text(name, values)
            declared = Numeric() if column_type.is_quantity else Categorical()
        if isinstance(declared, Categorical):
            specs.append(
                _build_level_spec(name, values, column_type, declared, observed)
            )
        else:
            specs.append(
                _build_number_spec(name, values, column_type, declared, observed)
            )
    return specs


def _check_class_declaration(
    name: Hashable, declared: Categorical | Numeric | None
) -> Categorical:
    if isinstance(declared, Numeric):
        raise ValueError(
            f"Column {name!r} holds the classes, so domain must list its levels, not "
            "give a Numeric range."
        )
    return declared or Categorical()


def _read_levels(name: Hashable, values: pd.Series) -> list[Any]:
    with suppress(TypeError, ValueError, OverflowError):  # They may quote the value.
        return factorize_levels(values)[1]
    raise _build_range_error(name)


def _build_range_error(name: Hashable) -> ValueError:
    return ValueError(
        f"Column {name!r} has a value too large for a float or a timestamp. Clip it, "
        "or make it missing."
    )


def _check_declared_levels(
    name: Hashable, declared: Categorical, found: list[Any]
) -> None:
    if len(set(map(get_match_key, declared.levels))) < len(declared.levels):
        raise ValueError(
            f"domain[{name!r}] lists a level twice, in forms that differ only in white "
            "space, Unicode form or type. List each level once."
        )
    if declared.other is None:
        return
    # Otherwise a mismatch of types would pool every row.
    listed = describe_level_types(v for v in declared.levels if v != declared.other)
    present = describe_level_types(found)
    comparable = listed | ({"number", "bool"} if listed & {"number", "bool"} else set())
    if listed and present and not present & comparable:
        raise ValueError(
            f"Column {name!r} holds no {' or '.join(sorted(listed))} values, which its "
            "declared levels are. Convert the column, or change the type of the levels."
        )


def _read_order(
    name: Hashable, values: pd.Series, column_type: ColumnType, declared: Categorical
) -> list[Any]:
    """Return the categories of an ordered dtype. Without any, levels sort by value."""
    if column_type.is_ordered:
        # pandas may have sorted the private spellings, which must not set the order.
        if values.cat.categories.is_monotonic_increasing:
            return []
        return _read_levels(name, pd.Series(values.cat.categories, dtype=values.dtype))
    if (
        declared.ordered
        and declared.levels is None
        and column_type.kind == ValueKind.TEXT
    ):
        raise ValueError(
            f"domain[{name!r}] has ordered=True, but text has no order of its own. "
            "List the levels, as in Categorical(['poor', 'good'], ordered=True)."
        )
    return []


def _build_level_spec(
    name: Hashable,
    values: pd.Series,
    column_type: ColumnType,
    declared: Categorical,
    observed: bool,
) -> LevelCodec | LevelSpec:
    levels = declared.levels
    if column_type.kind == ValueKind.MIXED and (
        levels is None or not all(map(pd.api.types.is_hashable, values))
    ):
        raise TypeError(
            f"Column {name!r} mixes kinds of value: each argument must be a string, or "
            "each a number. Convert it with .astype(str) or pandas.to_numeric."
        )
    found = _read_levels(name, values)
    order = _read_order(name, values, column_type, declared)
    column_type = get_public_type(column_type, declared)
    if levels is not None:
        _check_declared_levels(name, declared, found)
    elif observed:
        levels = found
        if len(levels) > MAX_LEVELS:
            raise ValueError(
                f"Column {name!r} has more than {MAX_LEVELS} levels. Drop it if it is "
                "an identifier or free text, or group them with "
                "Categorical(levels, other=...)."
            )
        levels = sort_levels(levels, order)
        if declared.other is not None:
            levels = Categorical(levels, other=declared.other).levels
    if levels is None and column_type.kind == ValueKind.BOOL:
        tentative = (2,) * column_type.can_be_missing
        levels = (False, True, None)[: 2 + len(tentative)]
        return LevelCodec(name, column_type, levels, None, tentative)
    other = to_scalar(declared.other)
    if levels is None:
        if other is not None:
            _check_storable(LevelCodec(name, column_type, (other,)))
        # An Enum must have some order, which may be that of the private rows.
        if column_type.native == "Enum" and not declared.ordered:
            return LevelSpec(name, replace(column_type, is_ordered=False), other)
        return LevelSpec(name, column_type, other, order=order)

    codec = LevelCodec(name, column_type, tuple(levels), other)
    codec.encode(values)
    _check_storable(codec)
    return codec


def _check_storable(codec: LevelCodec) -> None:
    try:
        stored = codec.decode(np.arange(codec.n_codes))
        is_storable = [*map(get_match_key, stored)] == [
            *map(get_match_key, codec.levels)
        ]
    except TypeError, ValueError, OverflowError:
        is_storable = False
    if not is_storable:
        raise ValueError(
            f"Column {codec.name!r} has the dtype {codec.type.dtype}, which cannot "
            "hold all of its declared levels. Change the dtype or the levels."
        )


def _build_number_spec(
    name: Hashable,
    values: pd.Series,
    column_type: ColumnType,
    declared: Numeric,
    observed: bool,
) -> NumberSpec:
    if not column_type.is_number:
        raise ValueError(
            f"Column {name!r} is declared Numeric but holds {column_type.kind} values. "
            "Convert it with pandas.to_numeric or pandas.to_datetime."
        )
    if column_type.is_category and column_type.may_be_integer:
        column_type = replace(column_type, native=INFERRED)  # Samples are not objects.
    try:
        spec = _convert_numeric_declaration(
            name, replace(column_type, is_category=False), declared
        )
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"domain[{name!r}] does not suit a column of {column_type.kind} values: "
            f"{error}"
        ) from None
    numbers = None
    with suppress(TypeError, ValueError, OverflowError):  # They may quote the value.
        numbers = column_type.to_numbers(values)
    if numbers is None:
        raise _build_range_error(name)
    has_missing = bool(np.isnan(numbers).any())
    if has_missing and declared.missing is False:
        raise ValueError(f"Column {name!r} has missing values. Declare missing=True.")
    if observed:
        finite = numbers[np.isfinite(numbers)].clip(spec.low, spec.high)
        finite = finite if len(finite) else np.zeros(1).clip(spec.low, spec.high)
        spec = replace(
            spec,
            low=spec.low if np.isfinite(spec.low) else finite.min(),
            high=spec.high if np.isfinite(spec.high) else finite.max(),
            missing=has_missing if declared.missing is None else declared.missing,
        )
    return spec if spec.type.can_be_missing else replace(spec, missing=False)


def _convert_numeric_declaration(
    name: Hashable, column_type: ColumnType, declared: Numeric
) -> NumberSpec:
    low, high = convert_bounds(declared, column_type)
    bins = declared.bins
    if bins is not None and not isinstance(bins, Integral):
        bins = column_type.convert_declared_values(bins)
        if not (np.isfinite(bins).all() and (np.diff(bins) > 0).all()):
            raise ValueError("the edges of bins must be finite and increasing.")
        low, high = np.where(np.isfinite([low, high]), [low, high], bins[[0, -1]])
    masses = column_type.convert_declared_values(declared.point_masses)
    step = declared.step
    if step is not None and column_type.is_time:
        step = ColumnType(ValueKind.DURATION, "object").convert_declared_values([step])[
            0
        ]
    if not (low <= high and low < np.inf and high > -np.inf):
        raise ValueError("low must not exceed high.")
    if step is not None and not (
        0 < step < np.inf and step % (column_type.step or step) == 0
    ):
        raise ValueError("step must be positive, and whole for integers and dates.")
    step = step or column_type.step
    if step and np.ceil(low / step - 1e-9) > np.floor(high / step + 1e-9):
        raise ValueError("no multiple of step lies between low and high.")
    if declared.missing not in (None, True, False):
        raise ValueError("missing must be True, False or None.")
    minimum, maximum = column_type.limits
    low, high = (
        b if np.isinf(b) else min(max(b, minimum), maximum) for b in (low, high)
    )
    spec = NumberSpec(
        name, column_type, low, high, bins, masses, step, declared.missing
    )
    if not replace(spec, low=-np.inf, high=np.inf).is_admissible(masses).all():
        raise ValueError(
            "point_masses must be multiples of step, within the range of the dtype "
            f"{column_type.dtype}."
        )
    return replace(spec, point_masses=round_to_step(masses, step))
