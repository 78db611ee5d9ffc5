"""Data sets given as a sequence of synthetic tables."""

from collections.abc import Hashable, Iterable, Sequence
from functools import partial
from os import PathLike
from typing import Any, Self

import numpy as np

from ..._utils.validation import check_count
from ...analysis import AnalysisSpec, ColumnLevels, infer_column_levels
from ...domain.canonical import factorize_values
from ...domain.containers import Values, read_table
from ...domain.names import check_names
from ...synthesis import check_not_point_estimate
from .._layout import (
    ColumnLayout,
    DatasetLoader,
    check_features,
    concatenate_rows,
    take_rows,
)

_MAX_NUMERIC_LEVELS = 50  # A number with more distinct values is continuous.


class TableSource:
    """A `DatasetSource` and `DatasetPlan` of given tables.

    A sequence is read twice, and never held in memory as a whole.
    """

    max_batch_size = 1
    unmeasured_marginals = ()  # Tables do not record what was measured.

    target_range = (-np.inf, np.inf)

    def __init__(
        self, tables: Any, features: Any, target: Hashable | None, n_original: Any
    ) -> None:
        is_one_table = len(getattr(tables, "shape", ())) == 2
        is_path = isinstance(tables, str | PathLike)
        if is_one_table or is_path or not isinstance(tables, Iterable):
            raise ValueError(
                "source must be a release, a fitted synthesizer or a list of synthetic "
                "tables. Open a file with load_release. One table is not enough, as "
                "its intervals would be far too narrow."
            )
        if n_original is not None:
            check_count("n_original", n_original)
        self._tables = tables if isinstance(tables, Sequence) else list(tables)
        self.n_datasets = len(self._tables)
        if self.n_datasets < 2:
            raise ValueError(
                f"source must hold at least 2 tables, got {self.n_datasets}."
            )
        first = read_table(self._tables[0])
        features = check_features(first.types, features, target)
        types = {n: first.types[n] for n in [*features, target] if n is not None}
        self.layout = ColumnLayout(first.container, types, features, target, [])
        self.pooled_levels: dict[Hashable, Any] = {}
        self._representative_rows, n_rows = self._scan_tables()
        self.size_ratio = None if n_original is None else n_rows / n_original

    def _read_table(self, index: int) -> Values:
        check_not_point_estimate(table := self._tables[index])
        columns = read_table(table).columns
        names = check_names(
            f"The analysis of table {index}", self.layout.types, columns
        )
        return {name: columns[name].reset_index(drop=True) for name in names}

    def _scan_tables(self) -> tuple[Values, float]:
        """Return the representative rows, and the tables' mean row count."""
        seen_levels: dict[Hashable, set[Any]] = {
            name: set() for name in self.layout.types
        }
        parts, row_counts = [], []
        for index in range(self.n_datasets):
            table = self._read_table(index)
            rows: set[int] = set()
            for name, column in table.items():
                is_number = self.layout.types[name].is_quantity
                if is_number and column.nunique() > _MAX_NUMERIC_LEVELS:
                    column = column.isna()
                indices, levels = factorize_values(column)
                is_new = [value not in seen_levels[name] for value in levels]
                rows.update(np.unique(indices, return_index=True)[1][is_new])
                seen_levels[name].update(levels)
            if index == 0 or rows:
                parts.append(
                    take_rows(table, np.array(sorted(rows))) if index else table
                )
            row_counts.append(len(column))
        return concatenate_rows(parts), float(np.mean(row_counts))

    def draw_representative_rows(self, rng: np.random.Generator) -> Values:
        """Return the first table, and a row for each level that it lacks."""
        return self._representative_rows

    def get_column_levels(self) -> ColumnLevels:
        """Return the levels that occur in any table."""
        return infer_column_levels(self._representative_rows)

    def plan_analysis(self, spec: AnalysisSpec) -> Self:
        """Return `self`, as the tables do not depend on the analysis."""
        return self

    def plan_datasets(
        self, pipeline: Any, representative_rows: Values, rng: np.random.Generator
    ) -> Self:
        """Return `self`, as the tables do not depend on the analysis."""
        return self

    def make_loader(self, index: int) -> DatasetLoader:
        """Return a picklable function that returns table `index`."""
        return partial(_return_table, self._read_table(index))


def _return_table(table: Values, allow_counts: bool) -> tuple[Values, None]:
    return table, None
