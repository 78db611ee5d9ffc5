"""The encoding of a table as shares of knots and indicators of levels."""

from collections.abc import Hashable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype
from scipy import sparse

from ..._utils.typing import Array
from ...domain.column_type import ColumnType
from ...domain.containers import Table
from ...domain.levels import OTHER, factorize_levels
from ...domain.validation.prediction_input import LevelReader, read_numbers
from ._prior import AdditivePrior, build_effect_prior, choose_knots

type Entries = list[tuple[Array, Array]]
"""Pairs of a column index and a value, each with an entry for every row."""


class LevelTerm:
    """An effect for each level. A new level has that of "<other>", or else none."""

    knots = np.empty(0)

    def __init__(self, name: Hashable, values: pd.Series) -> None:
        levels = sorted(
            factorize_levels(values)[1],
            key=lambda level: (level is None, isinstance(level, str), level),
        )
        self.size = len(levels)
        self.values = pd.Index(levels, dtype=object)
        self._reader = LevelReader(name, levels, OTHER)
        self._default = levels.index(OTHER) if OTHER in levels else -1

    def encode(self, values: pd.Series) -> Entries:
        """Return each row's indicator."""
        rows: Any = slice(None)
        if infer_dtype(values, skipna=True) == "string":  # Plain text hashes fast.
            rows, distinct = pd.factorize(values, use_na_sentinel=False)
            values = pd.Series(distinct)
        indices = self._reader.read_indices(values, self._default)[rows]
        return [(indices.clip(0), indices >= 0)]


class NumberTerm:
    """An effect that is linear between knots, and constant beyond the outer ones.

    A missing value has its own effect if `fit` had one, and else none.
    """

    def __init__(
        self,
        name: Hashable,
        values: pd.Series,
        column_type: ColumnType,
        weights: Array,
        n_knots: int,
    ) -> None:
        self._name, self._type = name, column_type
        numbers = self._read_numbers(values)
        is_known = ~np.isnan(numbers)
        distinct, inverse = np.unique(numbers[is_known], return_inverse=True)
        totals = np.bincount(inverse, weights[is_known])
        self.knots = choose_knots(distinct, totals, n_knots)
        self.size = len(self.knots) + (not is_known.all())
        self.values = pd.Index(
            column_type.from_numbers(np.r_[self.knots, np.nan][: self.size])
        )

    def _read_numbers(self, values: pd.Series) -> Array:
        numbers = read_numbers(self._name, values, self._type)
        if np.isinf(numbers).any():
            raise ValueError(
                f"Column {self._name!r} contains infinity. Clip it, or make it missing."
            )
        return numbers

    def encode(self, values: pd.Series) -> Entries:
        """Return each row's shares of the two knots around it."""
        return share_between_knots(self._read_numbers(values), self.knots, self.size)


def share_between_knots(numbers: Array, knots: Array, size: int) -> Entries:
    """Return each number's shares of two knots. NaN has any index after the knots."""
    is_missing = np.isnan(numbers)
    if not len(knots):
        return [(np.zeros(len(numbers), int), is_missing)]
    positions = np.interp(numbers, knots, np.arange(len(knots)))
    positions[is_missing] = size - 1
    lower = positions.astype(int)
    upper_shares = positions - lower
    lower_shares = 1 - upper_shares
    lower_shares[is_missing] = size > len(knots)
    return [(lower, lower_shares), ((lower + 1).clip(max=size - 1), upper_shares)]


def stack_entries(terms: Sequence[Entries], sizes: Sequence[int]) -> Any:
    """Return a CSR array of a column of ones, then `sizes` columns for the `terms`."""
    n_rows, starts = len(terms[0][0][0]), np.cumsum([1, *sizes])
    indices, values = [np.zeros(n_rows, int)], [np.ones(n_rows)]
    for entries, start in zip(terms, starts, strict=False):
        indices += [start + offsets for offsets, _ in entries]
        values += [shares for _, shares in entries]
    matrix = sparse.csr_array(
        (
            np.array(values, float).T.ravel(),
            np.array(indices, np.int32).T.ravel(),
            len(indices) * np.arange(n_rows + 1),
        ),
        (n_rows, starts[-1]),
    )
    matrix.eliminate_zeros()
    return matrix


class AdditiveBasis:
    """The terms of a table's columns.

    Attributes
    ----------
    terms : list of LevelTerm or NumberTerm
        One for each column.
    slices : list of slice
        Each term's columns in the encoding, in which column 0 is the intercept.
    size : int
        The number of columns in the encoding.
    """

    def __init__(
        self,
        table: Table,
        weights: Array,
        categorical: Sequence[Hashable],
        n_knots: int,
    ) -> None:
        self.terms = [
            NumberTerm(name, values, table.types[name], weights, n_knots)
            if table.types[name].is_quantity and name not in categorical
            else LevelTerm(name, values)
            for name, values in table.columns.items()
        ]
        starts = np.cumsum([1, *(term.size for term in self.terms)]).tolist()
        self.slices, self.size = [slice(*p) for p in pairwise(starts)], starts[-1]

    def encode(self, table: Table) -> Any:
        """Return the rows as a CSR array, with a leading column of ones."""
        pairs = zip(self.terms, table.columns.values(), strict=True)
        entries = [term.encode(values) for term, values in pairs]
        return stack_entries(entries, [term.size for term in self.terms])

    def build_prior(self, matrix: Any, weights: Array) -> AdditivePrior:
        """Return the prior, under which effects average zero over the encoded rows."""
        shares = weights @ matrix / weights.sum()
        effects = [
            build_effect_prior(term.knots, shares[own])
            for term, own in zip(self.terms, self.slices, strict=True)
        ]
        return AdditivePrior.from_effects(effects, [term.size for term in self.terms])
