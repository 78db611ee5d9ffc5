"""Translation of text to a tree of columns, literals and listed functions."""

import ast
import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from ..._utils.limits import MAX_EXPRESSION_DEPTH, MAX_EXPRESSION_LENGTH
from ..._utils.messages import find_closest_match
from ..._utils.validation import InvalidParameterError
from .functions import OPERATORS, Function

# Quoted text comes first, so that a backtick inside it is skipped.
_TOKEN = re.compile(
    r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|`(?P<quoted>[^`]*)`"""
    r"|(?<![\w.])(?P<name>[^\W\d]\w*)"
)
_KEYWORDS = {"and", "or", "not", "in", "is", "True", "False", "None"}


class ExpressionError(InvalidParameterError):
    """An expression is invalid, whatever values its columns hold."""


@dataclass(frozen=True)
class Column:
    """A reference to the column `name`."""

    name: str


@dataclass(frozen=True)
class Literal:
    """Text, a number or a boolean."""

    value: str | float | bool


@dataclass(frozen=True, eq=False)
class Call:
    """`function` applied to `operands`. `name` is its name, or its operator's."""

    name: str
    function: Function
    operands: Sequence[Node]
    options: Mapping[str, Any] = field(default_factory=dict)


type Node = Column | Literal | Call


def check_text(role: str, text: Any) -> str:
    """Return `text` if it is a non-empty string within the length limit."""
    if not isinstance(text, str) or not text.strip():
        raise ExpressionError(f"{role} must be a non-empty string, got {text!r}.")
    if len(text) > MAX_EXPRESSION_LENGTH:
        raise ExpressionError(
            f"{role} has {len(text):,} characters, and the limit is "
            f"{MAX_EXPRESSION_LENGTH:,}. Shorten it."
        )
    return text


def parse_expression(role: str, text: Any, functions: Mapping[str, Function]) -> Node:
    """Return the tree of `text`, the argument `role`, which may call `functions`."""
    check_text(role, text)
    try:
        return _Parser(functions).parse(text)
    except SyntaxError as error:
        reason = f"{error.msg}. Write a name with spaces or symbols in backticks"
    except RecursionError, MemoryError:
        reason = f"it is nested more than {MAX_EXPRESSION_DEPTH} deep"
    except (ValueError, OverflowError) as error:
        reason = str(error)
    raise ExpressionError(f"{role} has the invalid expression {text!r}: {reason}.")


class _Parser:
    """Accepts only the syntax that it lists. Raises ValueError for the rest."""

    def __init__(self, functions: Mapping[str, Function]) -> None:
        self._functions = functions

    def parse(self, text: str) -> Node:
        names: dict[str, str] = {}

        # Python would reject a column named `class`, and normalise one named `µ`.
        def replace_name(match: re.Match[str]) -> str:
            if match.lastgroup is None or match["name"] in _KEYWORDS:
                return match[0]
            names[alias := f"_{len(names)}"] = match[match.lastgroup]
            return f" {alias} "

        with warnings.catch_warnings(action="ignore"):
            source = " ".join(_TOKEN.sub(replace_name, text).splitlines()).strip()
            tree = ast.parse(source, mode="eval")
        for node in ast.walk(tree):
            if isinstance(node, ast.Name):
                node.id = names.get(node.id, node.id)
            elif isinstance(node, ast.keyword) and node.arg is not None:
                node.arg = names.get(node.arg, node.arg)
        return self._convert(tree.body, 0)

    def _convert(self, node: ast.expr, depth: int) -> Node:
        if depth > MAX_EXPRESSION_DEPTH:
            raise RecursionError

        def apply_operator(operator: ast.AST, *operands: ast.expr) -> Call:
            return _make_operation(
                type(operator), [self._convert(own, depth + 1) for own in operands]
            )

        match node:
            case ast.Name(id=name):
                return Column(name)
            case ast.Constant(value=str() | bool() as value):
                return Literal(value)
            case ast.Constant(value=int() | float() as number):
                return Literal(float(number))
            case ast.UnaryOp(op=operator, operand=operand):
                return apply_operator(operator, operand)
            case ast.BinOp(left, operator, right) if type(operator) in OPERATORS:
                return apply_operator(operator, left, right)
            case ast.BoolOp(op=operator, values=operands):
                return apply_operator(operator, *operands)
            case ast.Compare(left, operators, rights):
                # A chain repeats its middle operands, so nested ones would double.
                depth += MAX_EXPRESSION_DEPTH // 3 if len(rights) > 1 else 1
                sides = pairwise([left, *rights])
                parts = [
                    self._convert_comparison(operator, *pair, depth)
                    for operator, pair in zip(operators, sides, strict=True)
                ]
                return parts[0] if len(parts) == 1 else _make_operation(ast.And, parts)
            case ast.Call():
                return self._convert_call(node, depth + 1)
            case ast.Constant(value=None):
                raise ValueError("test for missing values with isna(column)")
            case ast.Attribute():
                raise ValueError("write a column name that has a dot in backticks")
        raise ValueError(f"{type(node).__name__} syntax is not supported")

    def _convert_comparison(
        self, operator: ast.cmpop, left: ast.expr, right: ast.expr, depth: int
    ) -> Call:
        if isinstance(operator, ast.Is | ast.IsNot):
            raise ValueError("compare with ==, and test with isna(column)")
        if not isinstance(operator, ast.In | ast.NotIn):
            operands = [self._convert(side, depth) for side in (left, right)]
            return _make_operation(type(operator), operands)
        if not isinstance(right, ast.List | ast.Tuple | ast.Set) or not right.elts:
            raise ValueError("in requires a list, such as ['south', 'west']")
        operands = [self._convert(own, depth) for own in (left, *right.elts)]
        test = _make_operation(ast.In, operands)
        is_negated = isinstance(operator, ast.NotIn)
        return _make_operation(ast.Not, [test]) if is_negated else test

    def _convert_call(self, node: ast.Call, depth: int) -> Node:
        match node:
            case ast.Call(ast.Name("Q"), [ast.Constant(value=str(column))], []):
                return Column(column)
            case ast.Call(func=ast.Name(id=name)):
                pass
            case ast.Call(func=ast.Attribute(ast.Name(id=module), attribute)):
                name = f"{module}.{attribute}"
            case _:
                raise ValueError("only a function's name can be called")
        if (function := self._functions.get(name)) is None:
            closest = find_closest_match(name, {key: key for key in self._functions})
            raise ValueError(
                f"{name} is not a known function; the closest is {closest}"
            )
        count = len(node.args) if function.n_operands is None else function.n_operands
        options = dict(zip(function.options, node.args[count:], strict=False))
        options |= {str(keyword.arg): keyword.value for keyword in node.keywords}
        if (
            not node.args
            or count + len(options) != len(node.args) + len(node.keywords)
            or len(node.args) < count
            or not options.keys() <= set(function.options)
        ):
            listed = ", ".join(function.options) or "none"
            raise ValueError(
                f"{name} takes {count or 1} operand(s), and these options: {listed}"
            )
        return Call(
            name,
            function,
            [self._convert(operand, depth) for operand in node.args[:count]],
            {key: function.read_option(key, value) for key, value in options.items()},
        )


def _make_operation(operator: type[ast.AST], operands: Sequence[Node]) -> Call:
    return Call(f"<{operator.__name__}>", OPERATORS[operator], operands)
