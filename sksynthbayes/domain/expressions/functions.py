"""The operators and functions of the language. A missing operand propagates."""

import ast
import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_string_dtype

from .values import (
    Value,
    convert_to_numbers,
    is_numeric,
    make_condition,
    require_condition,
)


def read_literal(name: str, node: ast.expr) -> Any:
    """Return the option `name`, which is a literal or a flat list of them."""
    try:
        value = ast.literal_eval(node)
    except ValueError, TypeError, OverflowError:
        value = ...
    items = value if (is_list := isinstance(value, list | tuple)) else [value]
    if not all(isinstance(item, str | int | float | None) for item in items):
        raise ValueError(f"{name} must be a number, quoted text or a list of them")
    return tuple(items) if is_list else value


@dataclass(frozen=True)
class Function:
    """An operation on the values of all rows.

    Attributes
    ----------
    apply : callable
        Takes the operands, and the options by keyword.
    n_operands : int or None
        The number of arguments that are expressions; None for any number.
    options : tuple of str
        The names of further arguments, which are constants, in positional order.
    is_smooth : bool
        Whether the result is continuous in the operands.
    is_stateful : bool
        Whether `apply` takes `state`, a dict that it fills at its first call.
    read_option : callable
        Returns an option's value, given its name and syntax.
    """

    apply: Callable[..., Value]
    n_operands: int | None = 1
    options: tuple[str, ...] = ()
    is_smooth: bool = True
    is_stateful: bool = False
    read_option: Callable[[str, ast.expr], Any] = read_literal


def _apply_numeric(function: Callable[..., Any], *operands: Value) -> Value:
    return function(*map(convert_to_numbers, operands))


def _apply_logical(function: Callable[..., Any], *operands: Value) -> Value:
    return reduce(function, map(require_condition, operands))


def _align_operand(operand: Value, other: Value, is_ordering: bool) -> Value:
    """Return `operand`, which is text or times, in a type comparable with `other`."""
    if isinstance(operand, str):
        parse = {"M": pd.Timestamp, "m": pd.Timedelta}.get(other.dtype.kind, str)
        if isinstance(parsed := parse(operand), pd.Timestamp) and parsed.tz is None:
            return parsed.tz_localize(other.dt.tz)
        return parsed
    is_category = isinstance(operand.dtype, pd.CategoricalDtype)
    if not is_ordering:
        is_pair = is_category and not isinstance(other, str)
        return operand.astype(object) if is_pair else operand
    if not operand.cat.ordered if is_category else is_string_dtype(operand.dtype):
        raise TypeError(
            "text has no order; use == or in, or declare the column as "
            "Categorical(levels, ordered=True)"
        )
    return operand


def _compare(function: Callable[..., Any], left: Value, right: Value) -> Value:
    if is_numeric(left) and is_numeric(right):
        left, right = convert_to_numbers(left), convert_to_numbers(right)
        return make_condition(function(left, right), np.isnan(left) | np.isnan(right))
    if is_numeric(left) or is_numeric(right):
        raise TypeError("it compares numbers with text or times")
    if isinstance(left, str) and isinstance(right, str):
        raise TypeError("it compares two literals; write a column without quotes")
    is_ordering = function not in (operator.eq, operator.ne)
    result = function(
        _align_operand(left, right, is_ordering),
        _align_operand(right, left, is_ordering),
    )
    return make_condition(
        result.to_numpy(bool, na_value=False), pd.isna(left) | pd.isna(right)
    )


def _test_membership(value: Value, *candidates: Value) -> Value:
    return reduce(operator.or_, (_compare(operator.eq, value, c) for c in candidates))


def _test_missing(value: Value) -> Value:
    if isinstance(value, str):
        raise TypeError("it tests a literal; write a column without quotes")
    return make_condition(pd.isna(value), np.zeros(len(value)))


def _select(condition: Value, if_true: Value, if_false: Value) -> Value:
    is_true = require_condition(condition).to_numpy(bool, na_value=False)
    if is_numeric(if_true) or is_numeric(if_false):
        numbers = np.where(is_true, *map(convert_to_numbers, (if_true, if_false)))
        return np.where(condition.isna(), np.nan, numbers)
    branches = (np.asarray(branch, dtype=object) for branch in (if_true, if_false))
    return pd.Series(np.where(is_true, *branches)).mask(condition.isna())


def _get_date_part(part: str, value: Value) -> Value:
    if not isinstance(value, pd.Series) or value.dtype.kind != "M":
        raise TypeError("it requires dates")
    return getattr(value.dt, part).to_numpy(float, na_value=np.nan)


def _round(value: Value, decimals: int = 0) -> Value:
    return np.round(convert_to_numbers(value), decimals)


def _raise_to_power(base: Value, exponent: Value) -> Value:
    # NumPy defines NaN ** 0 and 1 ** NaN as 1.
    return np.where(np.isnan(base) | np.isnan(exponent), np.nan, base**exponent)


def _negate(value: Value) -> Value:
    return ~require_condition(value)


def _wrap_numeric(name: str, n_operands: int, is_smooth: bool = True) -> Function:
    apply = partial(_apply_numeric, getattr(np, name))
    return Function(apply, n_operands, is_smooth=is_smooth)


NUMPY_FUNCTIONS = {
    **{name: _wrap_numeric(name, 1) for name in ("log", "log1p", "log2", "log10")},
    **{name: _wrap_numeric(name, 1) for name in ("exp", "expm1", "sqrt", "square")},
    **{name: _wrap_numeric(name, 1) for name in ("abs", "cos", "sin", "tanh")},
    **{name: _wrap_numeric(name, 1, False) for name in ("ceil", "floor", "sign")},
    **{name: _wrap_numeric(name, 2) for name in ("maximum", "minimum")},
    "power": Function(partial(_apply_numeric, _raise_to_power), 2),
    "clip": _wrap_numeric("clip", 3),
    "round": Function(_round, options=("decimals",), is_smooth=False),
    "where": Function(_select, 3, is_smooth=False),
}
FUNCTIONS = {
    **NUMPY_FUNCTIONS,
    **{f"np.{name}": function for name, function in NUMPY_FUNCTIONS.items()},
    "isna": Function(_test_missing),
    "year": Function(partial(_get_date_part, "year"), is_smooth=False),
    "month": Function(partial(_get_date_part, "month"), is_smooth=False),
}
"""The functions that every expression may call, by name."""

_COMPARISONS = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_AND = Function(partial(_apply_logical, operator.and_), None)
_OR = Function(partial(_apply_logical, operator.or_), None)
OPERATORS: dict[type[ast.AST], Function] = {
    ast.Add: _wrap_numeric("add", 2),
    ast.Sub: _wrap_numeric("subtract", 2),
    ast.Mult: _wrap_numeric("multiply", 2),
    ast.Div: _wrap_numeric("divide", 2),
    ast.Pow: NUMPY_FUNCTIONS["power"],
    ast.FloorDiv: _wrap_numeric("floor_divide", 2, False),
    ast.Mod: _wrap_numeric("mod", 2, False),
    ast.UAdd: _wrap_numeric("positive", 1),
    ast.USub: _wrap_numeric("negative", 1),
    ast.And: _AND,
    ast.BitAnd: _AND,
    ast.Or: _OR,
    ast.BitOr: _OR,
    ast.Not: Function(_negate),
    ast.Invert: Function(_negate),
    ast.In: Function(_test_membership, None, is_smooth=False),
    **{
        syntax: Function(partial(_compare, function), 2, is_smooth=False)
        for syntax, function in _COMPARISONS.items()
    },
}
