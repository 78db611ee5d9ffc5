"""The part of a wide table that a draw of a few columns depends on."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import combinations

import numpy as np

from .features import Axis, MomentFeatures, ScoreFeatures
from .problem import Columns, NoisySum, Problem, Rule, Variable

# With at most this many joint measurements, a draw may use all of them.
_MAX_WHOLE_SUMS = 48


def select_scope(
    sums: Sequence[NoisySum], rules: Sequence[Rule], columns: Columns, n_columns: int
) -> Columns:
    """Return the columns whose relations are modelled to draw `columns`."""
    joint = [own for own in sums if len(own.columns) > 1]
    # Other columns only slow down a draw that has all its pairs, and no moments.
    if len(joint) <= _MAX_WHOLE_SUMS and not (
        all(isinstance(own.features, tuple) for own in joint)
        and all(
            any({*pair} <= {*own.columns} for own in joint)
            for pair in combinations(columns, 2)
        )
    ):
        return tuple(range(n_columns))
    scope = set(columns)
    for _ in rules:
        scope = scope.union(*(r.bins for r in rules if not scope.isdisjoint(r.bins)))
    return tuple(sorted(scope))


def restrict_problem(
    variables: Sequence[Variable],
    sums: Sequence[NoisySum],
    rules: Sequence[Rule],
    n_rows: float,
    scope: Columns,
) -> tuple[Problem, Columns]:
    """Return the problem on `scope`, and the table's index of each of its columns.

    Tables are summed over their other columns. Clipped moments cannot be, so their
    other columns join the problem, with their margins alone. Scores are kept only if
    `scope` has all their columns.
    """
    moments = [
        own
        for own in sums
        if isinstance(own.features, MomentFeatures) and {*own.columns} & {*scope}
    ]
    columns = tuple(sorted(set(scope).union(*(own.columns for own in moments))))
    index_of = {column: i for i, column in enumerate(columns)}

    @cache
    def renumber_axis(axis: Axis) -> Axis:
        return replace(axis, column=index_of[axis.column])

    groups: dict[tuple[Axis, ...], list[NoisySum]] = {}
    for own in sums:
        if isinstance(own.features, tuple):
            kept = [c for c in own.columns if c in scope]
            if kept := kept or [c for c in own.columns if c in index_of][:1]:
                axes = tuple(renumber_axis(a) for a in own.features if a.column in kept)
                groups.setdefault(axes, []).append(marginalize_table(own, kept))
    restricted = [_average_tables(axes, parts) for axes, parts in groups.items()]
    scores = [
        own
        for own in sums
        if isinstance(own.features, ScoreFeatures) and {*own.columns} <= {*scope}
    ]
    for own in (*moments, *scores):
        assert not isinstance(own.features, tuple)
        features = replace(own.features, columns=[index_of[c] for c in own.columns])
        restricted.append(replace(own, features=features))
    inner = [
        replace(rule, bins={index_of[c]: bins for c, bins in rule.bins.items()})
        for rule in rules
        if rule.bins.keys() <= index_of.keys()
    ]
    return Problem([variables[c] for c in columns], restricted, inner, n_rows), columns


def marginalize_table(table: NoisySum, columns: Sequence[int]) -> NoisySum:
    """Return `table` summed over all its columns but `columns`."""
    assert isinstance(table.features, tuple)
    shape = [axis.size for axis in table.features]
    summed = tuple(k for k, c in enumerate(table.columns) if c not in columns)
    values, variances = (
        array.reshape(shape).sum(axis=summed).ravel()
        for array in (table.values, table.noise_sds**2)
    )
    axes = tuple(axis for axis in table.features if axis.column in columns)
    return NoisySum(axes, values, np.sqrt(variances))


def _average_tables(axes: tuple[Axis, ...], parts: Sequence[NoisySum]) -> NoisySum:
    """Pool measurements of one table by inverse variance, which loses nothing."""
    values = np.array([part.values for part in parts])
    variances = np.array([part.noise_sds for part in parts]) ** 2
    precisions = 1 / variances.clip(1e-12, 1e100)
    totals = precisions.sum(axis=0)
    sds = np.where(np.isfinite(variances).any(axis=0), totals**-0.5, np.inf)
    return NoisySum(axes, (values * precisions).sum(axis=0) / totals, sds)
