"""The functions that a formula may call, beside those of every expression."""

import ast
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from formulaic.materializers.types import FactorValues
from formulaic.transforms import TRANSFORMS, contrasts
from formulaic.utils.cast import as_columns

from ..._utils.limits import MAX_BASIS_SIZE
from ..._utils.typing import Array
from ...domain.expressions import (
    FUNCTIONS,
    Function,
    Value,
    convert_to_numbers,
    read_column,
    read_literal,
)

_CONTRASTS = {
    "Treatment": contrasts.TreatmentContrasts,
    "Sum": contrasts.SumContrasts,
    "Helmert": contrasts.HelmertContrasts,
    "Diff": contrasts.DiffContrasts,
    "Poly": contrasts.PolyContrasts,
}
_CONTRASTS |= {f"contr.{name.lower()}": own for name, own in _CONTRASTS.items()}
_SPLINE_OPTIONS = ("lower_bound", "upper_bound")
_CUBIC_OPTIONS = ("df", "knots", *_SPLINE_OPTIONS, "constraints")
# Other data sets exceed the first one's range, and a free cubic spline would span the
# intercept.
_DEFAULT_OPTIONS: dict[str, dict[str, Any]] = {
    "bs": {"extrapolation": "extend"},
    **{name: {"constraints": "center"} for name in ("cr", "cs", "cc")},
}


@dataclass(frozen=True, eq=False)
class Basis:
    """Several columns from one transform: `matrix` has one for each of `fields`."""

    matrix: Array
    fields: list[Any]
    spans_intercept: bool


def _apply_transform(
    name: str, operand: Value, *, state: dict[str, Any], **options: Any
) -> Array | Basis:
    """Apply formulaic's transform `name` to the finite values; others give NaN."""
    numbers = convert_to_numbers(operand)
    is_finite = np.isfinite(numbers)
    if not is_finite.any() and not state:
        raise ValueError("no value is finite")
    # Once the state is learned, any value can stand in for those that are not finite.
    inputs = np.where(is_finite, numbers, 0) if state else numbers[is_finite]
    options = _DEFAULT_OPTIONS.get(name, {}) | options
    result = TRANSFORMS[name](inputs, _state=state, **options)
    columns = as_columns(result)
    fields = [*columns] if isinstance(columns, dict) else None
    values = np.asarray(result if fields is None else [*columns.values()], float).T
    output = np.full((len(numbers), *values.shape[1:]), np.nan)
    output[is_finite] = values[is_finite] if len(values) == len(numbers) else values
    if fields is None:
        return output
    is_spanning = (
        isinstance(result, FactorValues)
        and result.__formulaic_metadata__.spans_intercept
    )
    return Basis(output, fields, is_spanning)


def _read_basis_option(name: str, node: ast.expr) -> Any:
    value = read_literal(name, node)
    size = len(value) if isinstance(value, tuple) else 0
    if name in ("df", "degree"):
        size = value if type(value) is int else -1
    if not 0 <= size <= MAX_BASIS_SIZE:
        raise ValueError(f"{name} must give 0 to {MAX_BASIS_SIZE} columns")
    return value


def _read_coding_option(name: str, node: ast.expr) -> Any:
    """Return the `levels` of `C`, or its `contrasts`, such as Treatment('a')."""
    if name == "levels":
        levels = read_literal(name, node)
        if not isinstance(levels, tuple) or len(set(levels)) < len(levels):
            raise ValueError("levels must be a list of distinct levels")
        return levels
    call = node if isinstance(node, ast.Call) else ast.Call(node)
    contrast_type = _CONTRASTS.get(ast.unparse(call.func))
    arguments = [*call.args, *(keyword.value for keyword in call.keywords)]
    is_treatment = contrast_type is contrasts.TreatmentContrasts
    if contrast_type is None or len(arguments) > is_treatment:
        raise ValueError(
            "contrasts must be Treatment(level), Sum, Helmert, Diff or Poly"
        )
    return contrast_type(*(read_literal("The reference", own) for own in arguments))


def _return_operand(operand: Value, **options: Any) -> Value:
    return operand


def _wrap_transform(name: str, *options: str) -> Function:
    return Function(
        partial(_apply_transform, name),
        options=options,
        is_stateful=True,
        read_option=_read_basis_option,
    )


FORMULA_FUNCTIONS = FUNCTIONS | {
    "I": Function(_return_operand),
    "offset": Function(_return_operand),
    "C": Function(
        _return_operand,
        options=("contrasts", "levels"),
        is_smooth=False,
        read_option=_read_coding_option,
    ),
    "center": _wrap_transform("center"),
    "scale": _wrap_transform("scale", "center", "scale", "ddof"),
    "standardize": _wrap_transform("standardize", "center", "rescale", "ddof"),
    "poly": _wrap_transform("poly", "degree", "raw"),
    "bs": _wrap_transform(
        "bs", "df", "knots", "degree", "include_intercept", *_SPLINE_OPTIONS
    ),
    **{name: _wrap_transform(name, *_CUBIC_OPTIONS) for name in ("cr", "cs", "cc")},
}


def _call_user_function(function: Callable[..., Any], *operands: Value) -> Value:
    arguments = [own if isinstance(own, str) else pd.Series(own) for own in operands]
    result = function(*arguments)
    n_rows = max(len(own) for own in arguments if not isinstance(own, str))
    if np.shape(result) != (n_rows,):
        raise TypeError("a function must return one value for each row")
    return read_column(pd.Series(result))


def wrap_user_functions(
    functions: Mapping[str, Callable[..., Any]],
) -> dict[str, Function]:
    """Return the analyst's `functions`, which take Series, for use in a formula."""
    return {
        name: Function(partial(_call_user_function, function), None, is_smooth=False)
        for name, function in functions.items()
    }
