"""Row-wise expressions over columns, which are interpreted and never executed."""

from .expression import Expression, State
from .functions import FUNCTIONS, Function, read_literal
from .parsing import Call, Column, ExpressionError, Literal, Node, check_text
from .values import Value, convert_to_numbers, is_numeric, read_column

__all__ = [
    "FUNCTIONS",
    "Call",
    "Column",
    "Expression",
    "ExpressionError",
    "Function",
    "Literal",
    "Node",
    "State",
    "Value",
    "check_text",
    "convert_to_numbers",
    "is_numeric",
    "read_column",
    "read_literal",
]
