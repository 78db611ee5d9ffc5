"""The stages of an analysis: parsed against column names, then bound to rows."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Sequence
from itertools import chain, product

import numpy as np

from .._utils.typing import Array
from ..domain.expressions import Expression
from ..domain.names import check_names
from ._dataset import Dataset
from ._estimate import Estimate
from ._levels import ColumnLevels, check_named_levels
from .scores._function import ScoreFunction
from .scores._lookup import CodeGrid

type Interaction = frozenset[str]


def combine_columns(*groups: Sequence[str]) -> list[Interaction]:
    """Return the column sets that relate `groups`: from each, one column or all."""
    choices = [[*([name] for name in group), group] for group in groups]
    return [*dict.fromkeys(frozenset(chain(*parts)) for parts in product(*choices))]


def list_columns(expressions: Iterable[Expression | None]) -> list[str]:
    """Return the distinct columns that `expressions` read."""
    names = (name for own in expressions if own is not None for name in own.columns)
    return [*dict.fromkeys(names)]


class BoundAnalysis(ABC):
    """An analysis whose parameters are fixed, and so mean the same in each data set.

    Attributes
    ----------
    parameter_names : ndarray of shape (n_parameters,)
        Their names.
    is_positive : ndarray of shape (n_parameters,)
        Whether each cannot be negative.
    """

    parameter_names: Array
    is_positive: Array

    @abstractmethod
    def estimate(self, dataset: Dataset, rng: np.random.Generator) -> Estimate:
        """Analyse one data set. The sampling error is omitted if it is costly."""

    def estimate_with_error(
        self, dataset: Dataset, rng: np.random.Generator
    ) -> Estimate:
        """Analyse a real table, with its sampling error."""
        return self.estimate(dataset, rng)

    def tabulate_scores(self, dataset: Dataset, grid: CodeGrid) -> ScoreFunction:
        """Return the estimating function, at the estimate from `dataset`."""
        raise NotImplementedError


class AnalysisSpec(ABC):
    """An analysis that is validated against a table's column names. It holds no rows.

    Attributes
    ----------
    expressions : list of Expression
        All of its expressions.
    where : Expression or None
        The condition that selects its rows.
    columns : list of str
        The columns that it reads.
    accepts_weights : bool
        Whether it can analyse weighted rows.
    """

    accepts_weights = True

    def __init__(
        self,
        names: Sequence[Hashable],
        expressions: Sequence[Expression],
        where: str | None = None,
    ) -> None:
        self.where = None if where is None else Expression.parse("where", where)
        self.expressions = [*expressions, *filter(None, [self.where])]
        available = [*map(str, names)]
        for expression in self.expressions:
            check_names(expression.role, expression.columns, available)
        self.columns = list_columns(self.expressions)

    @property
    def resolved_columns(self) -> set[str]:
        """The columns whose values matter within a release's cells, as at a step."""
        return {c for own in self.expressions for c in own.discontinuous_columns}

    @abstractmethod
    def _list_term_columns(self) -> list[list[Sequence[str]]]:
        """Return, for each term, the groups of columns that it relates."""

    @property
    def interactions(self) -> list[Interaction]:
        """The column sets whose joint distribution determines the parameters."""
        conditions = [[], list_columns([self.where])]
        terms = product(self._list_term_columns(), conditions)
        sets = (own for term, where in terms for own in combine_columns(*term, where))
        return [*dict.fromkeys(filter(None, sets))]

    @property
    def adjustments(self) -> list[Interaction]:
        """Further pairs that matter, for which the engine's default prior serves."""
        return []

    def check_types(self, placeholders: Dataset, levels: ColumnLevels) -> None:
        """Raise the errors that rows of these types and `levels` always cause."""
        check_named_levels(self.expressions, levels)
        if self.where is not None:
            self.where.select_rows(placeholders.rows)

    def bind(
        self, dataset: Dataset, levels: ColumnLevels, rng: np.random.Generator
    ) -> BoundAnalysis:
        """Fix the parameters on `dataset`, whose columns have `levels`."""
        AnalysisSpec.check_types(self, dataset, levels)
        return self._bind_rows(dataset.select(self.where), levels, rng)

    @abstractmethod
    def _bind_rows(
        self, dataset: Dataset, levels: ColumnLevels, rng: np.random.Generator
    ) -> BoundAnalysis:
        """Fix the parameters on the rows that satisfy `where`."""
