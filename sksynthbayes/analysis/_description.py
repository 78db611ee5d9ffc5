"""`Description`: a table of descriptive statistics, by group."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from itertools import product
from math import prod
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from .._utils.limits import MAX_PARAMETERS
from .._utils.typing import Array
from .._utils.validation import InvalidParameterError
from ..domain.column_type import ColumnType
from ..domain.expressions import Expression, ExpressionError
from ._base import Analysis
from ._dataset import Dataset, Rows
from ._estimate import Estimate, ReplicatePosterior
from ._levels import ColumnLevels, Levels, find_levels, is_categorical
from ._omissions import Omission, find_omissions
from ._spec import AnalysisSpec, BoundAnalysis, list_columns
from ._statistics import Variable, check_describable
from .scores._function import ScoreFunction
from .scores._lookup import CodeGrid, LookupTable

_N_REPLICATES = 1000
_MAX_GROUPS = 100


def _list_entries(role: str, entries: Any) -> list[str]:
    """Return one column name or expression, or a list of them, as a list of texts."""
    listed = [*entries] if pd.api.types.is_list_like(entries) else [entries]
    if isinstance(entries, Mapping) or not all(
        isinstance(entry, str | Integral) for entry in listed
    ):
        raise InvalidParameterError(
            f"{role} must be column names or expressions, got {entries!r}."
        )
    if len(texts := [*map(str, listed)]) > len(set(texts)):
        raise InvalidParameterError(f"{role} must not repeat an entry, got {texts}.")
    return texts


def _parse_entries(role: str, entries: Any, names: Sequence[str]) -> list[Expression]:
    return [
        (Expression.from_column if text in names else Expression.parse)(role, text)
        for text in _list_entries(role, entries)
    ]


class DescriptionSpec(AnalysisSpec):
    """The expressions `variables`, described in each group of `by`."""

    def __init__(
        self, types: Mapping[Hashable, ColumnType], columns: Any, by: Any, where: Any
    ) -> None:
        names = [*map(str, types)]
        self.by = [] if by is None else _parse_entries("by", by, names)
        if columns is None:
            grouping = {expression.text for expression in self.by}
            columns = [
                name
                for name, own in types.items()
                if str(name) not in grouping and not own.is_time
            ]
        self.variables = _parse_entries("columns", columns, names)
        if not self.variables:
            raise InvalidParameterError("columns must name at least one column.")
        super().__init__([*types], [*self.variables, *self.by], where)

    @property
    def resolved_columns(self) -> set[str]:
        """All columns, since a quartile is a step function of the values."""
        return set(self.columns)

    def _list_term_columns(self) -> list[list[Sequence[str]]]:
        return [[own.columns, list_columns(self.by)] for own in self.variables]

    def check_types(self, placeholders: Dataset, levels: ColumnLevels) -> None:
        """Raise the errors that rows of these types and `levels` always cause."""
        super().check_types(placeholders, levels)
        for expression in (*self.variables, *self.by):
            check_describable(expression, expression.evaluate(placeholders.rows))

    def _bind_rows(
        self, dataset: Dataset, levels: ColumnLevels, rng: np.random.Generator
    ) -> BoundDescription:
        def bind_variable(expression: Expression, is_grouping: bool) -> Variable:
            check_describable(expression, value := expression.evaluate(dataset.rows))
            if not is_grouping and not is_categorical(value):
                return Variable(expression, None)
            return Variable(expression, find_levels(expression, dataset.rows, levels))

        variables = [bind_variable(own, False) for own in self.variables]
        by = {own: bind_variable(own, True).levels or Levels(()) for own in self.by}
        return BoundDescription(variables, by, self.where, dataset)


class BoundDescription(BoundAnalysis):
    """The statistics of `variables` in the groups of `by` that `dataset` has."""

    def __init__(
        self,
        variables: Sequence[Variable],
        by: Mapping[Expression, Levels],
        where: Expression | None,
        dataset: Dataset,
    ) -> None:
        self._variables, self._by, self._where = variables, by, where
        labels, groups = self._make_group_labels(), self._encode_groups(dataset.rows)
        # For each variable: the groups where it has values, and those where it may not.
        self._groups: list[tuple[list[int], list[int]]] = []
        entries: list[tuple[str, bool]] = []
        for variable in variables:
            is_missing = np.isnan(variable.evaluate(dataset.rows))
            observed = np.unique(groups[(groups >= 0) & ~is_missing]).tolist()
            present = np.unique(groups[groups >= 0]).tolist() * bool(is_missing.any())
            self._groups.append((observed, present))
            missing = [(f"missing({variable.expression.text})", True)]
            for statistics, own in (
                (variable.list_statistics(), observed),
                (missing, present),
            ):
                entries += _name_statistics(statistics, [labels[i] for i in own])
        if not 0 < len(entries) <= MAX_PARAMETERS:
            raise ValueError(
                f"The description has {len(entries):,} statistics, and must have 1 to "
                f"{MAX_PARAMETERS:,}. Choose columns and by with fewer levels, and "
                "with values that are not missing."
            )
        self.parameter_names = np.array([name for name, _ in entries], dtype=object)
        self.is_positive = np.array([is_positive for _, is_positive in entries])

    def _make_group_labels(self) -> list[str]:
        if (count := prod(len(own.values) for own in self._by.values())) > _MAX_GROUPS:
            raise ExpressionError(
                f"by gives {count:,} groups, and the limit is {_MAX_GROUPS}. Group a "
                'number with an expression, such as "age >= 65" or "age // 10".'
            )
        parts = [[f"{e.text}={v}" for v in own.values] for e, own in self._by.items()]
        return [", ".join(labels) for labels in product(*parts)]

    def _encode_groups(self, rows: Rows) -> Array:
        """Return each row's group, which is negative if it has none."""
        groups = np.zeros(len(next(iter(rows.values()))), int)
        for expression, levels in self._by.items():
            codes = levels.encode(expression.evaluate(rows))
            groups = np.where(codes < 0, -1, groups * len(levels.values) + codes)
        return groups

    def _prepare(
        self, dataset: Dataset, rng: np.random.Generator
    ) -> tuple[Callable[[Array], Array], list[Omission]]:
        """Return the statistics as a function of the weights, and any omissions."""
        groups, omissions = self._encode_groups(dataset.rows), []
        blocks: list[tuple[Callable[..., Array], Array, list[Array]]] = []

        def split_rows(rows: Array, indices: Sequence[int]) -> list[Array]:
            # As its count tends to 0, a group's Bayesian bootstrap is one random row.
            parts = (rows[groups[rows] == index] for index in indices)
            return [part if len(part) else rng.choice(rows, 1) for part in parts]

        for variable, (observed, present) in zip(
            self._variables, self._groups, strict=True
        ):
            expression = variable.expression
            values = variable.evaluate(dataset.rows)
            is_known = ~np.isnan(values)
            omissions += find_omissions(dataset, expression, is_known)
            if observed and not is_known.any():
                raise ValueError(
                    f"{expression.text!r} is missing in every row of a synthetic data "
                    "set. Remove it from columns."
                )
            order = np.argsort(values)
            if observed:
                parts = split_rows(order[: is_known.sum()], observed)
                blocks.append((variable.compute_statistics, values, parts))
            if present:
                blocks.append((_compute_share, ~is_known, split_rows(order, present)))

        def compute_all(weights: Array) -> Array:
            results = []
            for compute, values, parts in blocks:
                table = np.array([compute(values[p], weights[p]) for p in parts])
                results.append(np.vstack([table, table[1:] - table[0]]).T.ravel())
            return np.concatenate(results)

        return compute_all, omissions

    def estimate(self, dataset: Dataset, rng: np.random.Generator) -> Estimate:
        """Describe `dataset`."""
        dataset = dataset.select(self._where)
        compute, omissions = self._prepare(dataset, rng)
        return Estimate.from_point(
            self.parameter_names, compute(dataset.weights), omissions
        )

    def estimate_with_error(
        self, dataset: Dataset, rng: np.random.Generator
    ) -> Estimate:
        """Describe `dataset`, with errors from the Bayesian bootstrap."""
        dataset = dataset.select(self._where)
        if dataset.units is None:
            dataset = dataset.merge_rows([*dataset.rows])
        (compute, omissions), weights = self._prepare(dataset, rng), dataset.weights
        replicates = [
            compute(dataset.draw_bootstrap_weights(rng)) for _ in range(_N_REPLICATES)
        ]
        posterior = ReplicatePosterior(compute(weights), np.array(replicates))
        return Estimate(self.parameter_names, posterior, omissions)

    def tabulate_scores(self, dataset: Dataset, grid: CodeGrid) -> ScoreFunction:
        """Return each group's features, centred on their means in `dataset`."""
        dataset = dataset.select(self._where)
        terms = [
            self._tabulate_variable(variable, *groups, dataset, grid)
            for variable, groups in zip(self._variables, self._groups, strict=True)
        ]
        return ScoreFunction(terms, grid.tabulate_conditions(self._where))

    def _tabulate_variable(
        self,
        variable: Variable,
        observed: Sequence[int],
        present: Sequence[int],
        dataset: Dataset,
        grid: CodeGrid,
    ) -> LookupTable:
        dataset = dataset.take(np.argsort(variable.evaluate(dataset.rows)))
        pilot, weights = variable.evaluate(dataset.rows), dataset.weights
        pilot_groups = self._encode_groups(dataset.rows)

        def evaluate_scores(rows: Rows) -> Array:
            values, groups = variable.evaluate(rows), self._encode_groups(rows)
            parts = []
            for group in observed:
                is_member = (pilot_groups == group) & ~np.isnan(pilot)
                own = pilot[is_member], weights[is_member]
                statistics = variable.compute_statistics(*own)
                means = np.average(
                    variable.compute_features(own[0], statistics), 1, own[1]
                )
                scores = variable.compute_features(values, statistics) - means[:, None]
                parts.append(np.where((groups == group) & ~np.isnan(values), scores, 0))
            for group in present:
                is_member = pilot_groups == group
                share = _compute_share(np.isnan(pilot[is_member]), weights[is_member])
                parts.append((groups == group) * (np.isnan(values) - share))
            return np.vstack(parts)

        columns = list_columns([variable.expression, *self._by])
        size = len(observed) * len(variable.list_statistics()) + len(present)
        return grid.tabulate(columns, evaluate_scores, size)


def _compute_share(is_counted: Array, weights: Array) -> Array:
    return np.array([weights @ is_counted / weights.sum()])


def _name_statistics(
    statistics: Sequence[tuple[str, bool]], groups: Sequence[str]
) -> list[tuple[str, bool]]:
    """Name each statistic in each group, then each difference from the first group."""
    entries = []
    for name, is_positive in statistics:
        entries += [(f"{name} | {g}" if g else name, is_positive) for g in groups]
        entries += [(f"{name} | {g} - {groups[0]}", False) for g in groups[1:]]
    return entries


class Description(Analysis):
    """Descriptive statistics of columns, optionally by group.

    A number gets `mean(x)`, `sd(x)`, `q25(x)`, `median(x)` and `q75(x)`. Each level
    gets `share(x=level)`, among the values that are not missing. A column with missing
    values also gets `missing(x)`. With `by`, the names are like `mean(x) | g=a`, and
    `mean(x) | g=b - g=a` is a difference from the first group.

    Parameters
    ----------
    columns : list or None, default=None
        Column names or expressions, such as "log(wage)". By default, all columns
        except times and those in `by`.
    by : str, list or None, default=None
        Column names or expressions, such as "age >= 65", that define the groups.
    where : str or None, default=None
        A condition that selects the rows, such as "region == 'south'".

    Attributes
    ----------
    parameter_names_ : ndarray of shape (n_parameters,)
        The statistics' names.

    See Also
    --------
    Estimand : Any other statistic.

    Notes
    -----
    A quartile is the least value that at least that share of the rows do not exceed.
    Fitted alone, a description takes its errors from the Bayesian bootstrap.

    References
    ----------
    Rubin (1981). The Bayesian bootstrap. The Annals of Statistics, 9(1).

    Examples
    --------
    >>> from sksynthbayes import Description
    >>> from sksynthbayes.datasets import load_adult
    >>> summary = Description(["age"], by="gender").fit(load_adult()).summary()
    >>> summary.loc["median(age) | gender=Male - gender=Female", "mean"].item()
    3.0
    """

    def __init__(
        self, columns: Any = None, *, by: Any = None, where: str | None = None
    ) -> None:
        self.columns = columns
        self.by = by
        self.where = where

    def _parse(self, types: Mapping[Hashable, ColumnType]) -> DescriptionSpec:
        return DescriptionSpec(types, self.columns, self.by, self.where)

    def _copy_as_request(self) -> Description:
        # Whether an entry is a column's name or an expression depends on the table.
        columns, by = (
            None if entries is None else _list_entries(role, entries)
            for role, entries in [("columns", self.columns), ("by", self.by)]
        )
        if self.where is not None:
            Expression.parse("where", self.where)
        return Description(columns, by=by, where=self.where)
