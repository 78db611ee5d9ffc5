"""Tables and decoded values of constraints, against every value of a small domain."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sksynthbayes.domain.column_type import ColumnType
from sksynthbayes.domain.constraints import tabulate_constraint
from sksynthbayes.domain.kinds import ValueKind
from sksynthbayes.domain.numbers import NumberCodec
from sksynthbayes.domain.schema import Schema

OPERATORS = st.sampled_from(["<", "<=", ">", ">=", "==", "!="])
CONSTANTS = st.integers(-12, 42).map(lambda n: n / 2)


def make_codec(name, edges, masses=()):
    edges = np.array(edges) - 0.5
    cells = np.r_[np.c_[edges[:-1], edges[1:]], np.c_[masses, masses]]
    column_type = ColumnType(ValueKind.INTEGER, "int64")
    return NumberCodec(name, column_type, cells, np.eye(len(cells)), 1.0, (-5, 19))


CODECS = [make_codec("a", [-5, 0, 1, 9, 20], [4]), make_codec("b", [-5, 3, 12, 20])]
ROWS = pd.DataFrame(np.mgrid[-5:20, -5:20].reshape(2, -1).T, columns=["a", "b"])
CODES = np.array([codec.encode(ROWS[codec.name]) for codec in CODECS])


def compute_errors(text):
    """Return each row's tabulated share, minus the exact share of its cell."""
    bins, shares = tabulate_constraint(
        Schema("pandas", CODECS).parse_where(text), CODECS
    )
    exact = ROWS.eval(text).groupby([*CODES]).transform("mean")
    return shares[tuple(own[CODES[c]] for c, own in bins.items())] - exact


@settings(max_examples=25, derandomize=True, deadline=None)
@given(OPERATORS, CONSTANTS, st.sampled_from(["and", "or"]), CONSTANTS, OPERATORS)
def test_comparisons_with_constants_are_tabulated_exactly(first, x, joiner, y, second):
    errors = compute_errors(f"a {first} {x} {joiner} {y} {second} b")
    np.testing.assert_allclose(errors, 0, atol=1e-9)


def test_comparisons_of_columns_are_tabulated_within_monte_carlo_error():
    assert compute_errors("a + 2 > b").abs().max() < 4 * 0.5 / 64**0.5


@pytest.mark.parametrize("text", ["a > b", "a in [10, 11, 19] and b != 5"])
def test_decoded_values_are_uniform_on_the_valid_part_of_a_cell(text):
    schema, codes = Schema("pandas", CODECS), np.repeat([[3], [1]], 6000, axis=1)
    where = schema.parse_where(text)
    values = schema.decode([0, 1], codes, np.random.default_rng(0), where)
    counts = pd.DataFrame(values).value_counts()
    valid = ROWS[(CODES.T == [3, 1]).all(axis=1)].query(text)
    assert sorted(counts.index) == [*valid.itertuples(index=False)]
    # Choosing among a few weighted candidates is slightly biased, and chance adds less.
    np.testing.assert_allclose(counts, 6000 / len(valid), rtol=0.5)


def test_rows_that_no_value_can_repair_are_replaced():
    schema = Schema("pandas", CODECS, ["a > b + 8", "a < 17 and b > 2"])
    codes = np.array([[3, 3, 1], [0, 1, 0]])  # The first cell has no valid value.
    rows = pd.DataFrame(schema.decode([0, 1], codes, None))
    assert len(rows.query("a <= b + 8 and (a >= 17 or b <= 2)")) == 3
