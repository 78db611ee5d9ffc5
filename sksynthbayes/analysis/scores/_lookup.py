"""Functions of a few coded columns, as lookup tables."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import prod

import numpy as np
import pandas as pd

from ..._utils.typing import Array
from ...domain.expressions import Expression
from ...domain.schema import Codec
from .._dataset import Rows

_MAX_CELLS = 2**16  # Two numbers at their full resolution.
_MAX_VALUES = 2**20


@dataclass(frozen=True, eq=False)
class LookupTable:
    """Vectors that depend on the codes of `columns`.

    `values` has an axis for the vector, and one for each column, on which a code has
    the index `bins[j][code]`.
    """

    columns: Sequence[int]
    bins: Sequence[Array]
    values: Array

    def evaluate(self, codes: Array) -> Array:
        """Map codes of shape (n_columns, n_rows) to vectors, (size, n_rows)."""
        return self.look_up(codes, codes.shape[1])

    def look_up(self, codes: Array | Mapping[int, Array], n_rows: int) -> Array:
        """Return the vectors, given at least the codes of `columns`."""
        cells = np.zeros(n_rows, np.intp)
        for column, bins, size in zip(
            self.columns, self.bins, self.values.shape[1:], strict=True
        ):
            cells = cells * size + bins.take(codes[column])
        return self.values.reshape(len(self.values), -1).take(cells, axis=1)


@dataclass(frozen=True, eq=False)
class ExactTable:
    """The `function` of `table`, with values in place of the codes of `columns`."""

    table: LookupTable
    function: Callable[[Rows], Array]
    codecs: Sequence[Codec]
    columns: Sequence[int]

    def evaluate(self, rows: Array) -> Array:
        """Map floats of shape (n_columns, n_rows) to vectors, (size, n_rows)."""
        codes = {
            c: rows[c].astype(int) for c in self.table.columns if c not in self.columns
        }
        if len(codes) == len(self.table.columns):
            return self.table.look_up(codes, rows.shape[1])
        # Expressions infer a column's type from its values. A leading row for each code
        # keeps that, and so every result, independent of the other rows.
        n_leading = max(self.codecs[c].n_codes for c in self.table.columns)
        values = {}
        for c in self.table.columns:
            codec = self.codecs[c]
            leading = np.arange(n_leading) % codec.n_codes
            values[str(codec.name)] = (
                codec.decode(np.r_[leading, codes[c]])
                if c in codes
                else pd.Series(np.r_[np.full(n_leading, np.nan), rows[c]])
            )
        result = np.asarray(self.function(values), float)
        return result.reshape(-1, n_leading + rows.shape[1])[:, n_leading:]


class CodeGrid:
    """Tabulates functions of the columns `codecs`, at the centres of their cells."""

    def __init__(self, codecs: Sequence[Codec]) -> None:
        self._codecs = codecs
        self._index_of = {str(codec.name): i for i, codec in enumerate(codecs)}
        self._functions: dict[LookupTable, Callable[[Rows], Array]] = {}

    def tabulate(
        self, names: Sequence[str], function: Callable[[Rows], Array], size: int = 1
    ) -> LookupTable:
        """Tabulate `function`, which maps rows of `names` to (`size`, n_rows) values.

        Where the table would be too large, adjacent codes share an entry.
        """
        columns = [self._index_of[name] for name in names]
        codecs = [self._codecs[column] for column in columns]
        shape = [codec.n_codes for codec in codecs]
        while prod(shape) > max(min(_MAX_CELLS, _MAX_VALUES // size), 1):
            longest = int(np.argmax(shape))
            shape[longest] = 3 * shape[longest] // 4
        cells = np.indices(shape).reshape(len(shape), prod(shape))
        bins, rows = [], {}
        for name, codec, n_bins, own in zip(names, codecs, shape, cells, strict=True):
            bins.append(np.arange(codec.n_codes) * n_bins // codec.n_codes)
            middles = np.bincount(bins[-1]).cumsum() - np.bincount(bins[-1]) // 2 - 1
            rows[name] = codec.decode(middles[own])
        with np.errstate(all="ignore"):
            values = np.asarray(function(rows), float)
        table = LookupTable(columns, bins, values.reshape(-1, *shape))
        self._functions[table] = function
        return table

    def resolve_table(self, table: LookupTable, columns: Sequence[int]) -> ExactTable:
        """Return the function of `table`, on the exact values of `columns`."""
        return ExactTable(table, self._functions[table], self._codecs, columns)

    def tabulate_conditions(self, where: Expression | None) -> list[LookupTable]:
        """Return a table for each operand of the outer `and` of `where`."""
        return [
            self.tabulate(part.columns, part.select_rows)
            for part in ([] if where is None else _split_conjunction(where))
        ]


def _split_conjunction(condition: Expression) -> list[Expression]:
    if not condition.calls or (root := condition.calls[0]).name not in (
        "<And>",
        "<BitAnd>",
    ):
        return [condition]
    parts = [Expression(condition.role, condition.text, own) for own in root.operands]
    if not all(part.columns for part in parts):
        return [condition]
    return [own for part in parts for own in _split_conjunction(part)]
