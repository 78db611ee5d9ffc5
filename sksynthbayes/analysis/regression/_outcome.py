"""The outcome of a regression, as the numbers or classes that its family needs."""

from dataclasses import dataclass

from ..._utils.messages import format_values, warn_at_caller
from ..._utils.typing import Array
from ...domain.expressions import Expression, Value, is_numeric
from .._dataset import Dataset, Rows
from .._levels import ColumnLevels, Levels
from ._factors import (
    BoundFactor,
    CategoricalFactor,
    NumericFactor,
    bind_factor,
    bind_levels,
    has_levels,
    require_numbers,
)
from ._families import Binomial, Family, Multinomial, Ordinal

_MAX_CLASSES = 50


@dataclass(frozen=True, eq=False)
class Outcome:
    """The left side of a formula. `classes` is None for counts and other numbers."""

    factor: BoundFactor
    family: Family
    classes: Levels | None

    def evaluate(self, rows: Rows) -> tuple[Array, Array]:
        """Return `y`, and the mask of the rows where the family accepts it."""
        values, is_defined = self.factor.evaluate(rows)
        y, (low, high) = values.ravel(), self.family.bounds
        return y, is_defined & (low <= y) & (y <= high)


def check_outcome_type(
    expression: Expression, value: Value, family: type[Family]
) -> None:
    """Raise ExpressionError if `family` needs numbers, and `value` holds none."""
    is_event = family is Binomial and has_levels(expression, value)
    if not family.has_classes and not is_event:
        require_numbers(expression, value)


def bind_outcome(
    expression: Expression,
    family: type[Family],
    dataset: Dataset,
    sample: Rows,
    levels: ColumnLevels,
) -> Outcome:
    """Fix the classes of `expression` on `dataset`, or its state on `sample`."""
    check_outcome_type(expression, value := expression.evaluate(sample), family)
    if not family.has_classes and not (
        family is Binomial and has_levels(expression, value)
    ):
        factor = bind_factor(expression, dataset.rows, sample, levels)
        if isinstance(factor, CategoricalFactor):  # Categories that are numbers.
            factor = NumericFactor(expression, {})
        events = (False, True) if value.dtype == "boolean" else (0, 1)
        return Outcome(factor, family(), Levels(events) if family is Binomial else None)
    factor = bind_levels(expression, dataset.rows, levels)
    classes = found = factor.levels
    if family is not Multinomial and found.pooled is not None:
        classes = Levels(found.values[:-1])
        warn_at_caller(
            f"Rows whose outcome is the pooled level {found.pooled!r} are omitted.",
            UserWarning,
        )
    _check_class_count(expression, family, classes, found)
    # A release sorts the categories, unless the provider declared them.
    is_ordered = getattr(value.dtype, "ordered", False) and not dataset.is_synthetic
    is_declared = is_ordered or expression.column is None
    if family is Ordinal and not is_declared and not is_numeric(value):
        _warn_if_alphabetical(expression, classes)
    factor = CategoricalFactor(expression, classes, factor.contrasts)
    return Outcome(factor, family(len(classes.values)), classes)


def _check_class_count(
    expression: Expression, family: type[Family], classes: Levels, found: Levels
) -> None:
    limit, listed = _MAX_CLASSES, format_values(found.values, max_count=8)
    remedy = "Group them, or use family='gaussian' for a number."
    if family is Binomial:
        limit, remedy = 2, "Name the event, as in I(y == 'a'), or use 'multinomial'."
    if len(classes.values) < 2:
        remedy = "A rare level was pooled: ask the provider to declare it in domain."
    if not 2 <= len(classes.values) <= limit:
        raise ValueError(
            f"The outcome {expression.text!r} has the levels {listed}, and this family "
            f"needs at least 2 and at most {limit}. {remedy}"
        )


def _warn_if_alphabetical(expression: Expression, classes: Levels) -> None:
    if len(classes.values) > 2 and [*classes.values] == sorted(classes.values):
        warn_at_caller(
            "The ordinal outcome is in alphabetical order: "
            f"{format_values(classes.values)}. State the order, as in "
            f"C({expression.text}, levels=[...]).",
            UserWarning,
        )
