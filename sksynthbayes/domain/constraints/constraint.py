"""A condition on rows, bound to the types of its columns."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ..._utils.typing import Array
from ..column_type import ColumnType
from ..containers import Values
from ..expressions import Call, Column, Expression, Literal, Node
from ..kinds import ValueKind
from ..names import check_names

# For `column <operator> literal`: the side of the literal on which the result changes.
# It is 0 for a test of equality, where it changes on both.
COMPARISON_SIDES = {
    **{"<Lt>": -1, "<GtE>": -1, "<LtE>": 1, "<Gt>": 1},
    **{"<Eq>": 0, "<NotEq>": 0, "<In>": 0},
}
DISJUNCTIONS = "<Or>", "<BitOr>"

type Types = Mapping[Hashable, ColumnType]


@dataclass(frozen=True, eq=False)
class Constraint:
    """A row violates it if `expression` is true, or, with `is_required`, if it is not.

    `types` are those of the columns that the expression reads.
    """

    expression: Expression
    types: Types
    is_required: bool = False

    def read_rows(self, values: Values) -> dict[str, pd.Series]:
        """Return its columns among `values`, in dtypes that follow from `types`."""
        return {
            str(name): _convert_column(values[name], column_type)
            for name, column_type in self.types.items()
            if name in values
        }

    def find_violations(self, values: Values) -> Array:
        """Return the mask of the rows that violate it."""
        return self.expression.select_rows(self.read_rows(values)) ^ self.is_required

    def build_empty_error(self) -> ValueError:
        """Return the error for a constraint that no row of a release satisfies."""
        return ValueError(
            f"No row that the release and its rules allow satisfies "
            f"{self.expression.role}={self.expression.text!r}, so the subgroup is "
            "empty. Widen the condition; domain_ has the levels and the ranges."
        )

    def list_literals(self, name: Hashable) -> list[tuple[Any, int]]:
        """Return each constant that a column is compared with, and its side."""
        return [
            (value, COMPARISON_SIDES[call.name] * (-1 if index else 1))
            for call in self.expression.calls
            if call.name in COMPARISON_SIDES
            for index, operand in enumerate(call.operands)
            if operand == Column(str(name))
            for value in map(_read_constant, call.operands)
            if value is not None
        ]

    def convert_literals(self, name: Hashable) -> Array:
        """Return the constants of a numeric column, as its plain numbers."""
        values = [value for value, _ in self.list_literals(name)]
        try:
            return self.types[name].convert_declared_values(values)
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"{self.expression.role} has {self.expression.text!r}, whose constants "
                f"do not suit the {self.types[name].kind} column {name!r}: {error}"
            ) from None

    def list_parts(self, name: Hashable) -> list[Expression]:
        """Return the largest parts of the expression that read only this column."""

        def iter_parts(node: Node) -> Iterator[Expression]:
            if (part := self.expression.extract(node)).columns == [str(name)]:
                yield part
            elif isinstance(node, Call):
                for operand in node.operands:
                    yield from iter_parts(operand)

        return [*iter_parts(self.expression.root)]

    def is_condition(self, node: Node) -> bool:
        """Return whether `node`, a part of the expression, gives true or false."""
        if isinstance(node, Column):
            kinds = {str(name): own.kind for name, own in self.types.items()}
            return kinds[node.name] == ValueKind.BOOL
        logical = "<And>", "<BitAnd>", "<Not>", "<Invert>", "isna", *DISJUNCTIONS
        return isinstance(node, Call) and node.name in (*COMPARISON_SIDES, *logical)


def _read_constant(node: Node) -> Any:
    match node:
        case Literal(value):
            return value
        case Call("<USub>", _, [Literal(float(value))]):
            return -value
    return None


def _convert_column(values: pd.Series, column_type: ColumnType) -> pd.Series:
    """Give objects a dtype: otherwise a few missing ones would have no type."""
    is_category = isinstance(values.dtype, pd.CategoricalDtype)
    if values.dtype != object and not is_category:
        return values
    match column_type.kind:
        case ValueKind.INTEGER | ValueKind.FLOAT:  # The pooled level is not a number.
            return pd.to_numeric(values.astype(object), errors="coerce").astype(float)
        case ValueKind.BOOL:
            return values.astype("boolean")
        case ValueKind.DATE | ValueKind.DATETIME:
            return pd.to_datetime(values.astype(object))
        case ValueKind.DURATION:
            return pd.to_timedelta(values.astype(object))
    return values


def _bind_columns(expression: Expression, types: Types) -> Types:
    names = {str(name): name for name in types}
    check_names(expression.role, expression.columns, names)
    return {names[text]: types[names[text]] for text in expression.columns}


def _split_disjunction(expression: Expression) -> list[Expression]:
    root = expression.root
    if isinstance(root, Call) and root.name in DISJUNCTIONS:
        parts = [*map(expression.extract, root.operands)]
        if all(part.columns for part in parts):
            return [own for part in parts for own in _split_disjunction(part)]
    return [expression]


def parse_rule(text: str, types: Types) -> list[Constraint]:
    """Return a constraint for each alternative of a rule in `impossible`."""
    parts = _split_disjunction(Expression.parse("impossible", text))
    return [Constraint(part, _bind_columns(part, types)) for part in parts]


def parse_where(text: str, types: Types) -> Constraint:
    """Return the constraint that `text` is true."""
    expression = Expression.parse("where", text)
    return Constraint(expression, _bind_columns(expression, types), is_required=True)
