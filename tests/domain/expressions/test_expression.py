"""Expressions agree with Python row by row, and no text runs code."""

import math
import pickle
import sys
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sksynthbayes import Regression
from sksynthbayes._utils.limits import MAX_EXPRESSION_DEPTH, MAX_EXPRESSION_LENGTH
from sksynthbayes.domain.expressions import Expression, ExpressionError

TABLE = pd.DataFrame(
    {
        "x": [-2.5, 0.0, 1.0, 3.0, 7.5],
        "y": [4, -1, 1, 0, 2],
        "text": ["a", "b", "a`b", "c", "a"],
        "gap": [1.0, None, 3.0, None, 5.0],
        "class": ["u", None, "v", "u", "v"],
        "hours per week": [10, 20, 30, 40, 50],
        "µ": [1, 2, 3, 4, 5],
        "day": pd.date_range("2020-11-15", periods=5, freq="MS", tz="Europe/Oslo"),
        "grade": pd.Categorical([*"lmhml"], [*"lmh"], ordered=True),
    }
)
NUMBERS = st.recursive(
    st.sampled_from(["x", "y", "2", "0.5"]),
    lambda inner: st.one_of(
        st.builds("({} {} {})".format, inner, st.sampled_from("+-*"), inner),
        st.builds(
            "{}({})".format, st.sampled_from(["-", "abs", "sin", "floor"]), inner
        ),
        st.builds("maximum({}, {})".format, inner, inner),
    ),
    max_leaves=6,
)
COMPARISONS = st.sampled_from(["<", "<=", "==", "!=", ">", ">="])
CONDITIONS = st.recursive(
    st.one_of(
        st.builds("x {} {}".format, COMPARISONS, NUMBERS),
        st.builds("{} {} y {} 3".format, NUMBERS, COMPARISONS, COMPARISONS),
        st.sampled_from(["text == 'a'", "text not in ['a`b', 'c']", "y in (0, -1)"]),
    ),
    lambda inner: st.one_of(
        st.builds("({} {} {})".format, inner, st.sampled_from(["and", "or"]), inner),
        st.builds("(not {})".format, inner),
    ),
    max_leaves=4,
)
# Python syntax that reaches attributes, calls or imports, nested in valid syntax.
FRAGMENTS = [
    "x",
    "text",
    "'a'",
    "9**9**9",
    "record_call()",
    "record_call(x)",
    "__import__('sys')",
    "eval('1')",
    "np",
    "`x`",
    "`) + record_call(`",
]
TEMPLATES = [
    "{}.__class__",
    "{}.sum()",
    "{}[{}]",
    "({})({})",
    "np.load({})",
    "np.log({}, out={})",
    "log({})",
    "I({})",
    "C({}, {})",
    "C(x, Treatment({}))",
    "Q({})",
    "bs({}, df={})",
    "center(*{}, **{})",
    "(lambda: {})()",
    "[{} for x in {}]",
    "(x := {})",
    'f"{{{}}}"',
    "{} if {} else x",
    "{} + {}",
    "{} * {}",
    "{} in [{}]",
    "{}; {}",
    "{}\n{}",
    "{} # {}",
    "{{{}}}",
]
PYTHON_CODE = st.recursive(
    st.sampled_from(FRAGMENTS),
    lambda inner: st.builds(str.format, st.sampled_from(TEMPLATES), inner, inner),
    max_leaves=4,
)
ARBITRARY_TEXT = st.text("xy12 ()[]{}`'\"\\~+-*/:^%|.,=<_\n\0", max_size=14)
CALLS = []


def record_call(*arguments):
    CALLS.append(arguments)


def evaluate(text):
    return [
        None if pd.isna(v) else v
        for v in Expression.parse("where", text).evaluate(TABLE)
    ]


@settings(max_examples=80)
@given(CONDITIONS)
def test_conditions_agree_with_python(text):
    scope = {"sin": math.sin, "floor": math.floor, "maximum": max}
    rows = TABLE[["x", "y", "text"]].to_dict("records")
    assert evaluate(text) == [eval(text, scope | row) for row in rows]


@given(NUMBERS)
def test_arithmetic_agrees_with_python(text):
    scope, text = {"sin": math.sin, "floor": math.floor, "maximum": max}, f"x + {text}"
    expected = [eval(text, scope | row) for row in TABLE[["x", "y"]].to_dict("records")]
    assert evaluate(text) == pytest.approx(expected)


def list_executed_sources(function):
    """Return the file names of the dynamically compiled code that `function` runs."""
    sources = []

    def record_frame(frame, event, argument):
        code = frame.f_code
        if code.co_name == "<module>" and not code.co_filename.endswith(".py"):
            sources.append(code.co_filename)

    previous = sys.gettrace()
    sys.settrace(record_frame)
    try:
        with suppress(ValueError):
            function()
    finally:
        sys.settrace(previous)
    return sources


def test_executed_code_is_detected():
    assert list_executed_sources(lambda: eval("1")) == ["<string>"]


@pytest.fixture(scope="module")
def fit_formula():
    def fit(formula):
        # As for a file, the formula does not come from the caller's scope.
        Regression("y ~ x").set_params(formula=formula).fit(TABLE)

    fit("y ~ center(x)")  # Completes lazy imports.
    return fit


@settings(max_examples=250)
@given(text=PYTHON_CODE | ARBITRARY_TEXT)
def test_no_text_runs_code_or_raises_another_error(fit_formula, text):
    for function in (
        lambda: evaluate(text),
        lambda: fit_formula(f"y ~ {text}"),
        lambda: fit_formula(f"I({text}) ~ x"),
    ):
        assert list_executed_sources(function) == []
    assert CALLS == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("gap > 2", [False, None, True, None, True]),
        ("gap > 2 or x == 0", [False, True, True, None, True]),
        ("not (gap > 2 and x > 0)", [True, True, False, None, False]),
        ("class != 'u'", [False, None, True, False, True]),
        ("isna(gap) & ~isna(class)", [False, False, False, True, False]),
        ("gap ** 0", [1, None, 1, None, 1]),
        ("where(isna(gap), 0, gap)", [1, 0, 3, 0, 5]),
        ("where(gap > 2, 'high', 'low')", ["low", None, "high", None, "high"]),
        ("`hours per week` // 20 + µ", [1, 3, 4, 6, 7]),
        ("day >= '2021-02-01'", [False, False, True, True, True]),
        ("year(day) + month(day)", [2032, 2022, 2023, 2024, 2025]),
        ("grade >= 'm'", [False, True, True, True, False]),
        ("(x > 0) + (y > 0)", [1, 0, 2, 1, 2]),
        ("np.round(x / 3, 1)", [-0.8, 0, 0.3, 1, 2.5]),
    ],
)
def test_types_and_missing_values(text, expected):
    assert evaluate(text) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x.real", "backticks"),
        ("hours per week > 3", "backticks"),
        ("x = 3", "invalid expression"),
        ("lg(x)", "closest is log"),
        ("log(x, 2)", "takes 1 operand"),
        ("x is None", "isna"),
        ("x in y", "requires a list"),
        ("'x' == 'y'", "names no column"),
        ("text * 3", "requires numbers"),
        ("text == 1", "numbers with text"),
        ("text < 'b'", "no order"),
        ("x and y", "requires a condition"),
        ("x" + " " * MAX_EXPRESSION_LENGTH, "limit is 4,000"),
        ("-" * (MAX_EXPRESSION_DEPTH + 1) + "x", "nested"),
        ("-" * 3000 + "x", "nested"),
        ("0 < (" * 30 + "x" + ") < 1" * 30, "nested"),
        (None, "non-empty string"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_invalid_expressions_are_explained(text, message):
    with pytest.raises(ExpressionError, match=message):
        evaluate(text)


def test_expression_reports_its_structure_after_pickling():
    text = "log(x) > 1 and text in ['a', 'b'] and not isna(gap)"
    expression = pickle.loads(pickle.dumps(Expression.parse("where", text)))
    assert expression.columns == ["x", "text", "gap"]
    assert expression.discontinuous_columns == {"x", "text"}
    assert expression.named_levels == [("text", "a"), ("text", "b")]
    assert np.flatnonzero(expression.select_rows(TABLE)).tolist() == [4]
