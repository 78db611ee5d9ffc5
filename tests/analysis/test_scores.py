"""Tabulated score functions, against the analyses' own estimating equations."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from sksynthbayes import Description, Regression
from sksynthbayes.analysis import (
    CodeGrid,
    Dataset,
    get_published_levels,
    parse_analysis,
)
from sksynthbayes.domain.column_type import ColumnType
from sksynthbayes.domain.expressions import Expression
from sksynthbayes.domain.levels import LevelCodec

N_ROWS = 600


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    x, z = rng.integers(1, 9, (2, N_ROWS)).astype(float)
    group = rng.choice(["a", "b", "c"], N_ROWS)
    count = rng.poisson(np.exp(x / 6))
    rank = np.digitize(x / 4 + rng.logistic(size=N_ROWS), [0, 2])
    x[:30] = np.nan
    return pd.DataFrame({"x": x, "z": z, "group": group, "count": count, "rank": rank})


def compute_scores(analysis, table):
    """Return the score of each row, at the estimate from the same rows."""
    codecs = []
    for name, column in table.items():
        levels = (*sorted(column.dropna().unique()), *[None] * int(column.hasnans))
        codecs.append(LevelCodec(name, ColumnType.from_series(name, column), levels))
    spec = parse_analysis(analysis, {codec.name: codec.type for codec in codecs})
    dataset = Dataset.from_values(dict(table.items()), is_synthetic=True)
    model = spec.bind(dataset, get_published_levels(codecs), np.random.default_rng(0))
    codes = np.array([codec.encode(table[codec.name]) for codec in codecs])
    return model.tabulate_scores(dataset, CodeGrid(codecs))(codes)


def test_poisson_scores_match_statsmodels_and_vanish_outside_the_rows(table):
    analysis = Regression(
        "count ~ np.log(x) * group + offset(z / 9)",
        "poisson",
        where="z > 2 and (group != 'c' or x > z)",
    )
    is_used = table.eval("z > 2 and (group != 'c' or x > z)") & table["x"].notna()
    rows = table[is_used]
    dummies = (rows[["group"]].to_numpy() == ["b", "c"]).astype(float)
    logs = np.log(rows[["x"]].to_numpy())
    X = np.c_[np.ones(len(rows)), logs, dummies, logs * dummies]
    model = sm.GLM(rows["count"], X, sm.families.Poisson(), offset=rows["z"] / 9)
    scores = compute_scores(analysis, table)
    expected = -model.score_obs(model.fit().params)
    np.testing.assert_allclose(scores[is_used], expected, atol=1e-4)
    assert not scores[~is_used].any()


@pytest.mark.parametrize(
    "analysis",
    [
        Regression("count ~ bs(x, df=4) + center(z):group"),
        Regression("I(count > 1) ~ x + I(x / z)", "binomial"),
        Regression("group ~ x + z", "multinomial"),
        Regression("rank ~ x + group", "ordinal"),
    ],
    ids=repr,
)
def test_scores_sum_to_zero_and_span_the_parameters(analysis, table):
    scores = compute_scores(analysis, table)
    np.testing.assert_allclose(scores.sum(axis=0), 0, atol=1e-3)
    assert np.linalg.matrix_rank(scores) == len(analysis.fit(table).parameter_names_)


def test_description_scores_are_centred_features_of_each_group(table):
    scores = compute_scores(Description(["x", "group"], by="z > 4"), table)
    np.testing.assert_allclose(scores.sum(axis=0), 0, atol=1e-9)
    x = table["x"].where(table["z"] <= 4)
    np.testing.assert_allclose(scores[:, 0], (x - x.mean()).fillna(0), atol=1e-12)
    assert scores.shape[1] == 2 * (5 + 1 + 3)


def test_large_table_shares_entries_between_adjacent_codes():
    values = pd.Series(np.arange(300.0))
    own_type = ColumnType.from_series("a", values)
    grid = CodeGrid([LevelCodec(name, own_type, tuple(values)) for name in "abc"])
    table = grid.tabulate([*"abc"], lambda rows: rows["a"] + rows["b"] - rows["c"])
    codes = np.random.default_rng(0).integers(300, size=(3, 5000))
    errors = table.evaluate(codes)[0] - (codes[0] + codes[1] - codes[2])
    assert table.values.size <= 2**16
    assert np.abs(errors).max() <= 3 * 300 / min(table.values.shape[1:]) / 2 + 1


def test_exact_values_give_each_row_a_result_that_no_other_row_changes():
    labels = pd.Series([1, 2, None], dtype=object)
    numbers = pd.Series([1.0, 2.0])
    grid = CodeGrid(
        [
            LevelCodec("k", ColumnType.from_series("k", labels), (1, 2, None)),
            LevelCodec("x", ColumnType.from_series("x", numbers), (1.0, 2.0)),
        ]
    )
    expression = Expression.parse("formula", "isna(2 * k) * x")
    table = grid.resolve_table(grid.tabulate(["k", "x"], expression.evaluate), [1])
    rows = np.array([[2, 2, 0], [1.5, 7.25, 3]])
    assert table.evaluate(rows).tolist() == [[1.5, 7.25, 0]]
    assert table.evaluate(rows[:, :2]).tolist() == [[1.5, 7.25]]
