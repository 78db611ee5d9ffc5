"""The interfaces between a source of data sets and the fit of a mixture."""

from collections.abc import Hashable, Sequence
from typing import Any, Protocol

import numpy as np

from ...analysis import AnalysisSpec, ColumnLevels
from ...domain.containers import Values
from .._layout import ColumnLayout, DatasetLoader
from .._pipeline import SplitPipeline


class DatasetPlan(Protocol):
    """The data sets of one analysis."""

    @property
    def n_datasets(self) -> int:
        """The number of data sets."""

    @property
    def max_batch_size(self) -> int:
        """The maximum number of data sets in one parallel task."""

    @property
    def unmeasured_marginals(self) -> Sequence[tuple[Hashable, ...]]:
        """The column sets that the analysis requires and that were not measured."""

    def make_loader(self, index: int) -> DatasetLoader:
        """Return a picklable function that produces data set `index`."""


class DatasetSource(Protocol):
    """Synthetic data, with its features and target selected.

    `pooled_levels` maps each categorical column to its pooled level, or to None.
    `target_range` has the least and greatest published value of a numeric target.
    """

    layout: ColumnLayout
    pooled_levels: dict[Hashable, Any]
    size_ratio: float | None
    target_range: tuple[float, float]

    def draw_representative_rows(self, rng: np.random.Generator) -> Values:
        """Return synthetic rows that include every level, to fit transformers on."""

    def get_column_levels(self) -> ColumnLevels:
        """Return the levels of the categorical columns, in their order."""

    def plan_analysis(self, spec: AnalysisSpec) -> DatasetPlan:
        """Return the data sets for `spec`, whose columns are the features."""

    def plan_datasets(
        self,
        pipeline: SplitPipeline,
        representative_rows: Values,
        rng: np.random.Generator,
    ) -> DatasetPlan:
        """Return the data sets for `pipeline`, whose transformers are fitted."""
