"""A regression's specification, and its fit to each data set."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import solve_triangular

from ..._utils.messages import format_values
from ..._utils.typing import Array
from ...domain.expressions import ExpressionError
from ...models.distributions import NormalPosterior
from .._dataset import Dataset, Rows
from .._estimate import Estimate
from .._levels import ColumnLevels
from .._omissions import Omission, find_omissions
from .._spec import AnalysisSpec, BoundAnalysis, Interaction, list_columns
from ..scores._function import ScoreFunction
from ..scores._lookup import CodeGrid
from ._design import Design, check_parameter_count
from ._factors import (
    NumericFactor,
    bind_factor,
    check_coding,
    get_coded_operand,
    has_levels,
    require_numbers,
)
from ._families import Family, Gaussian, Multinomial, Observations
from ._formula import parse_formula
from ._outcome import bind_outcome, check_outcome_type
from ._solver import maximize_likelihood
from ._transforms import FORMULA_FUNCTIONS, Basis, wrap_user_functions

_N_SAMPLE_ROWS = 20_000  # Of weighted rows, to learn a transform's state from.
_MIN_INDEPENDENT_SHARE = 1e-9  # Of a column's norm, outside the earlier columns' span.


class RegressionSpec(AnalysisSpec):
    """A parsed `formula` and its `family`."""

    def __init__(
        self,
        names: Sequence[Hashable],
        formula: Any,
        family: type[Family],
        where: Any,
        functions: Mapping[str, Callable[..., Any]],
    ) -> None:
        available = wrap_user_functions(functions) | FORMULA_FUNCTIONS
        self.formula = parsed = parse_formula(formula, [*map(str, names)], available)
        self.family = family
        if parsed.offsets and family is Multinomial:
            raise ExpressionError("family='multinomial' takes no offset; remove it.")
        self.predictors = [*parsed.factors, *parsed.offsets]
        super().__init__(names, [parsed.outcome, *self.predictors], where)

    @property
    def resolved_columns(self) -> set[str]:
        """The columns with a step, and those of an outcome that has classes."""
        classes = self.formula.outcome.columns if self.family.has_classes else ()
        return {*super().resolved_columns, *classes}

    def _list_term_columns(self) -> list[list[Sequence[str]]]:
        formula = self.formula
        terms = [(), *formula.terms, *((offset,) for offset in formula.offsets)]
        return [[formula.outcome.columns, list_columns(term)] for term in terms]

    @property
    def adjustments(self) -> list[Interaction]:
        """The pairs of predictors, whose relations separate their coefficients."""
        return [*map(frozenset, combinations(list_columns(self.predictors), 2))]

    def check_types(self, placeholders: Dataset, levels: ColumnLevels) -> None:
        """Raise the errors that rows of these types and `levels` always cause."""
        super().check_types(placeholders, levels)
        for expression in (self.formula.outcome, *self.predictors):
            column = get_coded_operand(expression).column
            check_coding(expression, None if column is None else levels.get(column))
            try:
                value = expression.evaluate(placeholders.rows)
            except ExpressionError:
                raise
            except ValueError, LookupError:
                continue  # It depends on the values, as with knots outside their range.
            is_factor = expression not in self.formula.offsets
            if expression is self.formula.outcome:
                check_outcome_type(expression, value, self.family)
            elif not is_factor or not (
                isinstance(value, Basis) or has_levels(expression, value)
            ):
                require_numbers(expression, value)

    def _bind_rows(
        self, dataset: Dataset, levels: ColumnLevels, rng: np.random.Generator
    ) -> RegressionModel:
        return RegressionModel(self, dataset, levels, rng)


class RegressionModel(BoundAnalysis):
    """A regression whose design is fixed by `dataset`, which satisfies `where`.

    Attributes
    ----------
    spec : RegressionSpec
        The formula.
    design : Design
        Its right side.
    outcome : Outcome
        Its left side, and the family.
    """

    def __init__(
        self,
        spec: RegressionSpec,
        dataset: Dataset,
        levels: ColumnLevels,
        rng: np.random.Generator,
    ) -> None:
        self.spec, formula = spec, spec.formula
        dataset = self._drop_missing(dataset)
        is_weighted = (dataset.weights != 1).any()
        sample = (
            dataset.resample(_N_SAMPLE_ROWS, rng) if is_weighted else dataset
        ).rows
        self.outcome = bind_outcome(
            formula.outcome, spec.family, dataset, sample, levels
        )
        factors = {
            own: bind_factor(own, dataset.rows, sample, levels)
            for own in spec.predictors
        }
        for offset in formula.offsets:
            require_numbers(offset, offset.evaluate(sample))
            factors[offset] = NumericFactor(
                offset, getattr(factors[offset], "state", {})
            )
        family, classes = self.outcome.family, self.outcome.classes
        self.design = Design(
            formula.terms, formula.offsets, factors, family.absorbs_intercept
        )
        names = family.name_parameters(
            self.design.names, getattr(classes, "values", ())
        )
        check_parameter_count(len(names))
        self.parameter_names = np.array(names, dtype=object)
        self.is_positive = np.zeros(len(names), bool)
        dataset, matrix, y, _ = self.prepare_rows(dataset)
        self._basis = self._compute_orthonormal_basis(matrix[:-1], dataset.weights)
        self._parameter_basis = family.expand_basis(self._basis)
        data = self._make_observations(matrix, y, dataset.weights)
        self._start = maximize_likelihood(family, data, None).theta

    def _drop_missing(self, dataset: Dataset) -> Dataset:
        """Return the rows in which no missing value makes an expression missing."""
        is_complete = np.ones(len(dataset.weights), bool)
        for expression in (self.spec.formula.outcome, *self.spec.predictors):
            if (is_missing := dataset.find_missing(expression.columns)).any():
                if not is_missing.all() or not expression.calls:
                    value = expression.evaluate(dataset.rows)
                    is_missing &= pd.isna(
                        value.matrix[:, 0] if isinstance(value, Basis) else value
                    )
                is_complete &= ~is_missing
                if not is_complete.any():
                    raise ValueError(
                        f"No row is left once those that lack {expression.text!r} are "
                        "dropped. Remove it from formula, or change where."
                    )
        return dataset.take(is_complete)

    def prepare_rows(
        self, dataset: Dataset
    ) -> tuple[Dataset, Array, Array, list[Omission]]:
        """Return the usable rows, their design matrix and `y`, and any omissions."""
        dataset = dataset.select(self.spec.where)
        values = self.design.evaluate_factors(dataset.rows)
        y, is_usable = self.outcome.evaluate(dataset.rows)
        omissions = []
        if isinstance(outcome := self.outcome.factor, NumericFactor):
            requirement = self.outcome.family.requirement
            omissions += find_omissions(
                dataset, outcome.expression, is_usable, requirement
            )
        for expression, (_, is_defined) in values.items():
            if isinstance(self.design.factors[expression], NumericFactor):
                omissions += find_omissions(dataset, expression, is_defined)
            is_usable = is_usable & is_defined
        if not is_usable.any():
            raise ValueError(
                "No row of a data set has all the values that formula needs. Remove "
                "columns that are mostly missing, or widen where."
            )
        matrix = self.design.assemble(values, len(y))
        if not is_usable.all():
            matrix, y = matrix.compress(is_usable, axis=1), y[is_usable]
        return dataset.take(is_usable), matrix, y, omissions

    def _compute_orthonormal_basis(self, X: Array, weights: Array) -> Array:
        """Return the upper triangular B for which `B.T @ X` is orthonormal."""
        names = self.design.names
        if self.outcome.family.absorbs_intercept:
            X, names = np.vstack([np.ones(len(weights)), X]), ["Intercept", *names]
        scaled = X * np.sqrt(weights / weights.sum())
        root = np.zeros((len(X), len(X)))
        root[: len(weights)] = np.linalg.qr(scaled.T, mode="r")
        norms = np.linalg.norm(scaled, axis=1)
        is_redundant = ~(np.abs(root.diagonal()) > _MIN_INDEPENDENT_SHARE * norms)
        if is_redundant.any():
            raise ValueError(
                f"The column {names[is_redundant.argmax()]!r} of formula is constant, "
                "or collinear with earlier ones, in the analysed rows. Remove its "
                "term, or change where."
            )
        return solve_triangular(root, np.eye(len(X)))

    def _make_observations(
        self, matrix: Array, y: Array, weights: Array
    ) -> Observations:
        family, X, offset = self.outcome.family, matrix[:-1], matrix[-1]
        if family.absorbs_intercept:
            X = self._basis[1:, 1:].T @ X + self._basis[0, 1:, None]
            # Thresholds stay in order only if every class has a row.
            absent = np.flatnonzero(np.bincount(y, minlength=family.n_classes) == 0)
            X = np.pad(X, [(0, 0), (0, len(absent))])
            offset = np.r_[offset, np.full(len(absent), offset.mean())]
            y, weights = np.r_[y, absent], np.r_[weights, np.ones(len(absent))]
        else:
            X = self._basis.T @ X
        return Observations(X, offset, y, weights / weights.sum())

    def estimate(self, dataset: Dataset, rng: np.random.Generator) -> Estimate:
        """Fit `dataset` by maximum likelihood, with robust errors."""
        dataset, matrix, y, omissions = self.prepare_rows(dataset)
        family, basis = self.outcome.family, self._parameter_basis
        data = self._make_observations(matrix, y, dataset.weights)
        solution = maximize_likelihood(family, data, self._start, dataset.units)
        factor = basis @ solution.factor
        if dataset.units is None:
            factor /= np.sqrt(dataset.weights.sum())
        return Estimate(
            self.parameter_names,
            NormalPosterior(basis @ solution.theta, factor),
            omissions,
            self._describe_failure(solution.null_direction),
            family.measure_dispersion(solution.theta, data),
        )

    def tabulate_scores(self, dataset: Dataset, grid: CodeGrid) -> ScoreFunction:
        """Return the likelihood's gradient at the estimate from `dataset`."""
        outcome, family = self.outcome, self.outcome.family

        def evaluate_outcome(rows: Rows) -> Array:
            y, is_usable = outcome.evaluate(rows)
            return np.where(is_usable, y, np.nan)

        terms, offsets = self.design.tabulate(grid)
        y = grid.tabulate(self.spec.formula.outcome.columns, evaluate_outcome)
        return ScoreFunction(
            terms,
            grid.tabulate_conditions(self.spec.where),
            type(family).__name__.lower(),
            family.n_classes,
            [y, *offsets],
            self.estimate(dataset, np.random.default_rng(0)).posterior_mean_,
        )

    def _describe_failure(self, null_direction: Array | None) -> str | None:
        if null_direction is None:
            return None
        basis = self._parameter_basis
        loadings = np.abs(basis @ null_direction) / np.linalg.norm(basis, axis=1)
        names = format_values(self.parameter_names[loadings > loadings.max() / 2], 4)
        cause = (
            "too few rows determine it"
            if isinstance(self.outcome.family, Gaussian)
            else "it predicts the outcome without error (perfect separation), or too "
            "few rows determine it"
        )
        return (
            f"The coefficient of {names} has no finite estimate: {cause}. Remove the "
            "term, group its rare levels, or exclude them with where=..."
        )
