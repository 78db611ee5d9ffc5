"""The factors of a formula, with the levels or the state that they learned once."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from formulaic.materializers.types import FactorValues
from formulaic.transforms import C
from formulaic.transforms.contrasts import Contrasts, TreatmentContrasts
from formulaic.utils.sentinels import UNSET

from ..._utils.limits import MAX_LEVELS
from ..._utils.typing import Array
from ...domain.expressions import (
    Expression,
    ExpressionError,
    State,
    Value,
    convert_to_numbers,
    is_numeric,
)
from .._dataset import Rows
from .._levels import ColumnLevels, Levels, find_levels
from ._formula import get_outer_call
from ._transforms import FORMULA_FUNCTIONS, Basis


@dataclass(frozen=True, eq=False)
class NumericFactor:
    """A number, or the columns `fields` of a `Basis`."""

    expression: Expression
    state: State
    fields: Sequence[Any] = ()
    spans_intercept: bool = False

    @property
    def size(self) -> int:
        """The number of columns."""
        return len(self.fields) or 1

    def evaluate(self, rows: Rows) -> tuple[Array, Array]:
        """Return values of shape (size, n_rows), and the mask of the finite rows."""
        value = self.expression.evaluate(rows, self.state)
        if isinstance(value, Basis):
            values = value.matrix.T
        else:
            values = require_numbers(self.expression, value)[None]
        return values, np.isfinite(values).all(axis=0)

    def encode(self, values: Array, is_reduced: bool) -> Array:
        """Return the columns, without the first if the model spans it already."""
        return values[1:] if is_reduced and self.spans_intercept else values

    def make_placeholder(self) -> Any:
        """Return one row from which formulaic can name the columns."""
        if not self.fields:
            return np.zeros(1)
        return FactorValues(
            {field: np.zeros(1) for field in self.fields},
            kind="numerical",
            spans_intercept=self.spans_intercept,
            drop_field=self.fields[0],
        )


@dataclass(frozen=True, eq=False)
class CategoricalFactor:
    """One of `levels`, coded by `contrasts`."""

    expression: Expression
    levels: Levels
    contrasts: Contrasts

    @property
    def size(self) -> int:
        """The number of columns, at most."""
        return len(self.levels.values)

    @cached_property
    def _codings(self) -> list[Array]:
        """The full and the reduced coding matrix, each with a column for each level."""
        levels = [*self.levels.values]
        matrices = (self.contrasts.get_coding_matrix(levels, r) for r in (False, True))
        return [np.asarray(matrix, float).T for matrix in matrices]

    def evaluate(self, rows: Rows) -> tuple[Array, Array]:
        """Return each row's level index, and the mask of the rows that have one."""
        codes = self.levels.encode(self.expression.evaluate(rows))
        return codes, codes >= 0

    def encode(self, values: Array, is_reduced: bool) -> Array:
        """Return the columns of the level indices `values`."""
        return self._codings[is_reduced].take(values, axis=1)

    def make_placeholder(self) -> Any:
        """Return one row from which formulaic can name the columns."""
        levels = [*self.levels.values]
        return C(pd.Series(levels[:1], dtype=object), self.contrasts, levels=levels)


type BoundFactor = NumericFactor | CategoricalFactor


def require_numbers(expression: Expression, value: Value) -> Array:
    """Return `value` as floats, or raise ExpressionError."""
    if not is_numeric(value):
        raise ExpressionError(
            f"{expression.text!r} in formula must be one number for each row. Turn "
            "text into a condition, as in I(smoker == 'yes'), and a date into "
            "year(date)."
        )
    return convert_to_numbers(value)


def has_levels(expression: Expression, value: Value) -> bool:
    """Return whether a formula treats `value` as levels, and not as numbers."""
    is_text = isinstance(value, pd.Series) and value.dtype.kind not in "Mm"
    return is_text or get_outer_call(expression, "C") is not None


def get_coded_operand(expression: Expression) -> Expression:
    """Return x for `C(x, ...)`, and any other `expression` as it is."""
    call = get_outer_call(expression, "C")
    root = expression.root if call is None else call.operands[0]
    return Expression(expression.role, expression.text, root)


def _get_coding(expression: Expression) -> tuple[Contrasts, tuple[Any, ...] | None]:
    """Return the contrasts, and the levels if `C` lists them."""
    options = getattr(get_outer_call(expression, "C"), "options", {})
    return options.get("contrasts", TreatmentContrasts()), options.get("levels")


def check_coding(expression: Expression, levels: Levels | None) -> None:
    """Raise ExpressionError if `C` names a level outside `levels`."""
    if levels is None:
        return
    contrasts, listed = _get_coding(expression)
    for level in (*(listed or ()), getattr(contrasts, "base", UNSET)):
        if level is not UNSET:
            levels.check_level("formula", expression.text, level)


def bind_levels(
    expression: Expression, rows: Rows, levels: ColumnLevels
) -> CategoricalFactor:
    """Return the factor of the levels that `expression` takes on `rows`."""
    if any(call.function.is_stateful for call in expression.calls):
        raise ExpressionError(
            f"{expression.text!r} in formula makes levels from a transform that learns "
            "from the rows. Write its constants in the formula."
        )
    found = find_levels(get_coded_operand(expression), rows, levels)
    contrasts, listed = _get_coding(expression)
    check_coding(expression, found)
    if listed is not None:
        if omitted := [v for v in found.values if v not in (*listed, found.pooled)]:
            raise ValueError(
                f"{expression.text!r} omits the level {omitted[0]!r}. List it, or "
                "exclude its rows with where=..."
            )
        found = Levels.from_values(
            dict.fromkeys([*listed, *found.values]), found.pooled
        )
        check_coding(expression, found)
    if not 2 <= len(found.values) <= MAX_LEVELS:
        raise ValueError(
            f"{expression.text!r} has {len(found.values):,} level(s) in the analysed "
            f"rows, and needs 2 to {MAX_LEVELS}. Remove it, or change where."
        )
    return CategoricalFactor(expression, found, contrasts)


def _check_row_wise(factor: BoundFactor, rows: Rows) -> None:
    """Raise ExpressionError if an analyst's function depends on other rows."""
    calls = [call.name for call in factor.expression.calls]
    if all(name.startswith("<") or name in FORMULA_FUNCTIONS for name in calls):
        return
    values = factor.evaluate(rows)[0]
    half = {name: column.iloc[1::2] for name, column in rows.items()}
    if not np.allclose(factor.evaluate(half)[0], values[..., 1::2], equal_nan=True):
        raise ExpressionError(
            f"{factor.expression.text!r} in formula depends on other rows, so its "
            "coefficient would differ in meaning between data sets. Use center, scale "
            "or constants."
        )


def bind_factor(
    expression: Expression, rows: Rows, sample: Rows, levels: ColumnLevels
) -> BoundFactor:
    """Learn the levels from `rows`, and other state from the unweighted `sample`."""
    state: State = {}
    factor: BoundFactor
    if has_levels(expression, value := expression.evaluate(sample, state)):
        factor = bind_levels(expression, rows, levels)
    elif isinstance(value, Basis):
        factor = NumericFactor(expression, state, value.fields, value.spans_intercept)
    else:
        require_numbers(expression, value)
        factor = NumericFactor(expression, state)
    _check_row_wise(factor, sample)
    return factor
