"""A parsed expression: the columns that it reads, and its evaluation."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.arrays import BooleanArray

from ..._utils.typing import Array
from ..names import check_names
from .functions import FUNCTIONS, Function
from .parsing import Call, Column, ExpressionError, Literal, Node, parse_expression
from .values import Value, broadcast_literal, read_column

type State = dict[Call, dict[str, Any]]
"""What each stateful call learned from the first rows that it was applied to."""

_LEVEL_TESTS = ("<Eq>", "<NotEq>", "<In>")


def _iter_nodes(node: Node) -> Iterator[Node]:
    yield node
    for operand in node.operands if isinstance(node, Call) else ():
        yield from _iter_nodes(operand)


def _list_columns(node: Node) -> list[str]:
    names = (own.name for own in _iter_nodes(node) if isinstance(own, Column))
    return [*dict.fromkeys(names)]


@dataclass(frozen=True, eq=False)
class Expression:
    """A function of a row.

    Attributes
    ----------
    role : str
        The argument that it came from, for error messages.
    text : str
        Its source.
    root : Node
        Its syntax tree.

    Examples
    --------
    >>> import pandas as pd
    >>> from sksynthbayes.domain.expressions import Expression
    >>> adult = Expression.parse("where", "`age in years` >= 18")
    >>> adult.select_rows(pd.DataFrame({"age in years": [12, 40, None]})).tolist()
    [False, True, False]
    """

    role: str
    text: str
    root: Node

    @classmethod
    def parse(
        cls, role: str, text: Any, functions: Mapping[str, Function] = FUNCTIONS
    ) -> Self:
        """Parse `text`, which may call `functions` and must read a column."""
        expression = cls(role, text, parse_expression(role, text, functions))
        if not expression.columns:
            raise ExpressionError(
                f"{role} has the expression {text!r}, which names no column. Write a "
                "column without quotes, or in backticks."
            )
        return expression

    @classmethod
    def from_column(cls, role: str, name: str) -> Self:
        """Return the expression that is the column `name`."""
        return cls(role, name, Column(name))

    @cached_property
    def columns(self) -> list[str]:
        """The columns that it reads, in order of appearance."""
        return _list_columns(self.root)

    @property
    def column(self) -> str | None:
        """The column's name if the expression is just that, or else None."""
        return self.root.name if isinstance(self.root, Column) else None

    @property
    def calls(self) -> list[Call]:
        """Its operations and function calls, outermost first."""
        return [node for node in _iter_nodes(self.root) if isinstance(node, Call)]

    @property
    def discontinuous_columns(self) -> set[str]:
        """The columns in which it has a step, as from a comparison."""
        steps = (call for call in self.calls if not call.function.is_smooth)
        return {name for call in steps for name in _list_columns(call)}

    @property
    def named_levels(self) -> list[tuple[str, Any]]:
        """Each column and literal that it tests for equality."""
        return [
            (column.name, literal.value)
            for call in self.calls
            if call.name in _LEVEL_TESTS
            for column in call.operands
            for literal in call.operands
            if isinstance(column, Column) and isinstance(literal, Literal)
        ]

    def extract(self, node: Node) -> Self:
        """Return the part `node` as an expression, which errors name by this text."""
        return replace(self, root=node)

    def evaluate(
        self, rows: Mapping[str, pd.Series], state: State | None = None
    ) -> Value:
        """Return the value for each of `rows`. Stateful calls fill and read `state`."""
        check_names(self.role, self.columns, [*map(str, rows)])
        n_rows, state = len(rows[self.columns[0]]), {} if state is None else state

        def evaluate_node(node: Node) -> Value:
            if isinstance(node, Column):
                return read_column(rows[node.name])
            if isinstance(node, Literal):
                return broadcast_literal(node.value, n_rows)
            operands, options = [*map(evaluate_node, node.operands)], {**node.options}
            if node.function.is_stateful:
                options["state"] = state.setdefault(node, {})
            try:
                return node.function.apply(*operands, **options)
            except (TypeError, ValueError, OverflowError) as error:
                is_type_error = not isinstance(error, ValueError)
                raise (ExpressionError if is_type_error else ValueError)(
                    f"Cannot evaluate {self.text!r} in {self.role}: "
                    f"{str(error).rstrip('.')}."
                ) from error

        with np.errstate(all="ignore"):  # A warning would depend on the values.
            return evaluate_node(self.root)

    def select_rows(self, rows: Mapping[str, pd.Series]) -> Array:
        """Return the mask of the rows where it is true, and not false or missing."""
        if not isinstance(value := self.evaluate(rows), BooleanArray):
            raise ExpressionError(
                f'{self.role} must be a condition, such as "age >= 65" or '
                f'"member == 1", got {self.text!r}.'
            )
        return value.to_numpy(bool, na_value=False)
