"""Parsing of a formula into terms, whose factors are expressions.

formulaic would evaluate a factor as Python. So it gets only the operators, with a
placeholder for each factor.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from formulaic import Formula
from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser
from formulaic.parser.algos.sanitize_tokens import sanitize_python_code
from formulaic.parser.algos.tokenize import tokenize
from formulaic.parser.types import ASTNode, Factor, Token

from ..._utils.limits import MAX_FORMULA_TERMS
from ...domain.expressions import (
    Call,
    Expression,
    ExpressionError,
    Function,
    check_text,
)

type Term = tuple[Expression, ...]
"""The factors of a product. The intercept has none."""


@dataclass(frozen=True, eq=False)
class ParsedFormula:
    """`outcome ~ terms`, plus `offsets`, whose coefficients are 1."""

    outcome: Expression
    terms: Sequence[Term]
    offsets: Sequence[Expression]

    @property
    def factors(self) -> list[Expression]:
        """The distinct factors of `terms`."""
        return [*dict.fromkeys(factor for term in self.terms for factor in term)]


def get_outer_call(expression: Expression, name: str) -> Call | None:
    """Return the root of `expression` if it calls the function `name`."""
    root = expression.root
    return root if isinstance(root, Call) and root.name == name else None


def _make_column_factor(name: str) -> Expression:
    factor = Expression.from_column("formula", name)
    # formulaic would take these names for the intercept's.
    return replace(factor, text=f"`{name}`") if name in ("1", "Intercept") else factor


def _parse_factor(token: Token, functions: Mapping[str, Function]) -> Expression:
    if token.kind is Token.Kind.NAME:
        return _make_column_factor(token.token)
    factor = Expression.parse("formula", token.token, functions)
    for call in factor.calls[1:]:
        if call.name in ("C", "offset"):
            raise ValueError(f"{call.name}(...) cannot be inside another expression")
    name = token.token.strip()
    with suppress(SyntaxError):  # It fails on a column that is a Python keyword.
        name = sanitize_python_code(name)  # formulaic's spaces and quotes.
    return Expression("formula", name, factor.root)


def _count_terms(node: Any) -> float:
    """Return a bound on the terms that `node` expands to, or raise ValueError."""
    if not isinstance(node, ASTNode):
        return 1
    left, *others = map(_count_terms, node.args)
    right = sum(others)
    match node.operator.symbol:
        case "*":
            count = left + right + left * right
        case ":":
            count = left * right
        case "**" | "^":
            power = getattr(node.args[1], "token", "")
            count = max(left, 2) ** min(int(power), 64) if power.isdigit() else left
        case _:
            count = left + right
    if count > MAX_FORMULA_TERMS:
        raise ValueError(f"it expands to more than {MAX_FORMULA_TERMS:,} terms")
    return count


def _replace_factors(
    text: str, columns: Sequence[str], functions: Mapping[str, Function]
) -> tuple[str, dict[str, Expression]]:
    """Return `text` with a placeholder for each factor, and the factor of each."""
    placeholders: dict[str, str] = {}
    factors: dict[str, Expression] = {}

    def add_factor(factor: Expression) -> str:
        placeholder = placeholders.setdefault(factor.text, f"f{len(placeholders)}")
        factors.setdefault(placeholder, factor)
        return placeholder

    parts = []
    for token in tokenize(text):
        if token.kind in (Token.Kind.NAME, Token.Kind.PYTHON):
            parts.append(add_factor(_parse_factor(token, functions)))
        elif token.token == "." and factors:
            used = next(iter(factors.values())).columns
            others = [_make_column_factor(c) for c in columns if c not in used]
            parts.append(f"({' + '.join(map(add_factor, others))})")
        elif token.kind is Token.Kind.VALUE and not token.token.isdecimal():
            raise ValueError(f"{token.token} is not a term; write arithmetic in I(...)")
        elif token.token == "in":
            parts.append("%in%")
        elif token.token.strip("0123456789~+-*/:^() "):
            raise ValueError(f"the operator {token.token} is not supported")
        else:
            parts.append(token.token)
    return " ".join(parts), factors


def _parse_terms(
    text: str, columns: Sequence[str], functions: Mapping[str, Function]
) -> ParsedFormula:
    skeleton, factors = _replace_factors(text, columns, functions)
    _count_terms(DefaultFormulaParser().get_ast(skeleton))
    formula: Any = Formula(skeleton)

    def convert_term(term: Any) -> Term:
        if term == "1":
            return ()
        if any(f.eval_method is Factor.EvalMethod.LITERAL for f in term.factors):
            raise ValueError("a term has a constant factor; write arithmetic in I(...)")
        return tuple(factors[factor.expr] for factor in term.factors)

    outcomes = [*map(convert_term, getattr(formula, "lhs", ()))]
    if len(outcomes) != 1 or len(outcomes[0]) != 1:
        raise ValueError("it needs one outcome before a ~, as in 'y ~ x'")
    terms: list[Term] = []
    offsets: list[Expression] = []
    for term in map(convert_term, formula.rhs):
        if not any(get_outer_call(factor, "offset") for factor in term):
            terms.append(term)
        elif len(term) == 1:
            offsets += term
        else:
            raise ValueError("an offset cannot be part of an interaction")
    if not terms:
        raise ValueError("it has no term after the ~")
    return ParsedFormula(outcomes[0][0], terms, offsets)


def parse_formula(
    text: Any, columns: Sequence[str], functions: Mapping[str, Function]
) -> ParsedFormula:
    """Parse `text`, in which a dot stands for `columns` outside the outcome."""
    check_text("formula", text)
    try:
        return _parse_terms(text, columns, functions)
    except ExpressionError:
        raise
    except RecursionError:
        reason = "it is nested too deeply"
    # formulaic raises built-in exceptions for some misplaced operators.
    except (
        FormulaicError,
        ValueError,
        SyntaxError,
        StopIteration,
        LookupError,
        TypeError,
    ) as error:
        reason = str(error).partition("\n")[0].rstrip(".") or "its syntax is invalid"
    raise ExpressionError(f"formula={text!r} is invalid: {reason}.")
