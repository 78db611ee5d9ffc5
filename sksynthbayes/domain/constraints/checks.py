"""Checks of a constraint that need no row."""

from collections.abc import Hashable, Iterable, Mapping
from math import prod

from ..._utils.limits import MAX_RULE_CELLS
from ..._utils.messages import format_values
from ..expressions import Call, ExpressionError, Node
from ..levels import LevelCodec
from .constraint import COMPARISON_SIDES, DISJUNCTIONS, Constraint

_MAX_NUMBER_CELLS = 400  # A private release has 256 ranges at most, and its cuts.
_TRUTH_VALUE_COUNT = 3  # True, false and missing.


def check_named_levels(constraint: Constraint, codecs: Iterable[LevelCodec]) -> None:
    """Raise ExpressionError if a column of text is compared with none of its levels."""
    for codec in codecs:
        for value, _ in constraint.list_literals(codec.name):
            is_text = isinstance(value, str) and not codec.type.is_time
            if is_text and value not in codec.levels:
                raise ExpressionError(
                    f"{constraint.expression.role} names {value!r}, which is not a "
                    f"level of {codec.name!r}. Use one of "
                    f"{format_values(codec.levels, max_count=12)}."
                )


def check_cell_count(constraint: Constraint, cell_count: int) -> None:
    """Raise ExpressionError if the table of `constraint` has too many cells."""
    if cell_count > MAX_RULE_CELLS:
        raise ExpressionError(
            f"{constraint.expression.role} has {constraint.expression.text!r}, which "
            f"relates {cell_count:,} combinations of values; the limit is "
            f"{MAX_RULE_CELLS:,}. Relate at most three numeric columns."
        )


def check_rule(constraint: Constraint, level_counts: Mapping[Hashable, int]) -> None:
    """Raise ExpressionError unless a release can hold the rule `constraint`.

    `level_counts` bounds the levels of each column that is not numeric.
    """
    sizes = []
    for name in constraint.types:
        sizes.append(level_counts.get(name, _MAX_NUMBER_CELLS))
        parts = constraint.list_parts(name)
        if all(constraint.is_condition(part.root) for part in parts):
            sizes[-1] = min(sizes[-1], _TRUTH_VALUE_COUNT ** len(parts))
    check_cell_count(constraint, prod(sizes))
    numbers = {str(name) for name in constraint.types if name not in level_counts}
    _reject_equations(constraint, constraint.expression.root, {True}, numbers)


def _reject_equations(
    constraint: Constraint, node: Node, excluded: set[bool], numbers: set[str]
) -> None:
    """Reject an equation between columns that must hold, if one is among `numbers`.

    Values within cells would almost never satisfy it. `excluded` are the truth values
    of `node` that can make a row impossible.
    """
    if not isinstance(node, Call):
        return
    columns = constraint.expression.extract(node).columns
    if (
        COMPARISON_SIDES.get(node.name) == 0
        and (node.name == "<NotEq>") in excluded
        and not any(map(constraint.is_condition, node.operands))
        and len(columns) > 1
        and (numeric := sorted(numbers.intersection(columns)))
    ):
        raise ExpressionError(
            f"impossible has {constraint.expression.text!r}, which makes a column an "
            "exact function of others. Drop that column and compute it from the "
            f"samples, or declare {format_values(numeric)} as levels, as in "
            "Categorical(range(20), ordered=True)."
        )
    if node.name in ("<Not>", "<Invert>"):
        excluded = {not value for value in excluded}
    elif node.name not in ("<And>", "<BitAnd>", *DISJUNCTIONS):
        excluded = {False, True}
    for operand in node.operands:
        _reject_equations(constraint, operand, excluded, numbers)
