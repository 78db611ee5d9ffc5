"""The design matrix of a formula.

formulaic decides once which columns the terms have, and names them. A data set then
only evaluates the factors and multiplies them, which is several times faster.
"""

from collections.abc import Mapping, Sequence
from functools import reduce
from math import prod
from typing import Any

import numpy as np
import pandas as pd
from formulaic import ModelSpec, SimpleFormula
from formulaic.parser.types import Factor
from formulaic.parser.types import Term as FormulaicTerm

from ..._utils.limits import MAX_PARAMETERS
from ..._utils.typing import Array
from ...domain.expressions import Expression
from .._dataset import Rows
from .._spec import list_columns
from ..scores._lookup import CodeGrid, LookupTable
from ._factors import BoundFactor
from ._formula import Term

type Product = Sequence[tuple[Expression, bool]]
"""The factors of a block of columns, each with whether its coding is reduced."""
type FactorValues = dict[Expression, tuple[Array, Array]]
"""Each factor's values, and the mask of the rows where it is defined."""


def check_parameter_count(count: int) -> None:
    """Raise ValueError if a regression has too many parameters."""
    if count > MAX_PARAMETERS:
        raise ValueError(
            f"formula gives about {count:,} parameters, and the limit is "
            f"{MAX_PARAMETERS:,}. Remove interactions, or group levels."
        )


def _multiply_columns(left: Array, right: Array) -> Array:
    """Return all products of two sets of columns. Those of `left` vary fastest."""
    return (right[:, None] * left).reshape(-1, left.shape[1])


def _make_spec(
    terms: Sequence[Term], factors: Mapping[Expression, BoundFactor]
) -> ModelSpec:
    """Let formulaic code the terms, on one row. It looks up, and evaluates nothing."""
    formula = SimpleFormula(
        FormulaicTerm(
            [Factor(own.text, eval_method="lookup") for own in term]
            or [Factor("1", eval_method="literal")]
        )
        for term in terms
    )
    context = {own.text: factor.make_placeholder() for own, factor in factors.items()}
    matrix: Any = formula.get_model_matrix(pd.DataFrame(index=[0]), context=context)
    return matrix.model_spec


class Design:
    """The columns `names` of `terms`, followed by the sum of `offsets`.

    With `absorbs_intercept`, they are coded as with an intercept, which is omitted.
    """

    def __init__(
        self,
        terms: Sequence[Term],
        offsets: Sequence[Expression],
        factors: Mapping[Expression, BoundFactor],
        absorbs_intercept: bool,
    ) -> None:
        self.factors, self._offsets = factors, offsets
        check_parameter_count(sum(prod(factors[f].size for f in t) for t in terms))
        if absorbs_intercept:
            terms = [(), *filter(None, terms)]
        by_text = {expression.text: expression for expression in factors}
        structure = (_make_spec(terms, factors).structure or [])[absorbs_intercept:]
        self.names = [name for term in structure for name in term.columns]
        self._products = [
            [(by_text[own.factor.expr], own.reduced) for own in product.factors]
            for term in structure
            for product in term.scoped_terms
        ]

    def evaluate_factors(self, rows: Rows) -> FactorValues:
        """Return the values of all factors on `rows`."""
        return {key: factor.evaluate(rows) for key, factor in self.factors.items()}

    @np.errstate(all="ignore")  # Undefined rows are removed afterwards.
    def assemble(self, values: FactorValues, n_rows: int) -> Array:
        """Return the transposed matrix, of shape (len(names) + 1, n_rows)."""
        blocks = [self._assemble_block(own, values, n_rows) for own in self._products]
        offset = sum((values[own][0] for own in self._offsets), np.zeros((1, n_rows)))
        return np.concatenate([*blocks, offset])

    def _assemble_block(
        self, product: Product, values: FactorValues, n_rows: int
    ) -> Array:
        parts = (self.factors[f].encode(values[f][0], r) for f, r in product)
        return reduce(_multiply_columns, parts) if product else np.ones((1, n_rows))

    def _tabulate_product(self, grid: CodeGrid, product: Product) -> LookupTable:
        factors = {expression: self.factors[expression] for expression, _ in product}

        def evaluate_block(rows: Rows) -> Array:
            values = {key: factor.evaluate(rows) for key, factor in factors.items()}
            is_defined = np.all([mask for _, mask in values.values()], axis=0)
            return np.where(
                is_defined, self._assemble_block(product, values, 1), np.nan
            )

        size = prod(factor.size for factor in factors.values())
        return grid.tabulate(list_columns(factors), evaluate_block, size)

    def tabulate(self, grid: CodeGrid) -> tuple[list[LookupTable], list[LookupTable]]:
        """Return the tables of the columns and of the offsets; NaN where undefined."""
        return (
            [self._tabulate_product(grid, own) for own in self._products],
            [self._tabulate_product(grid, [(own, False)]) for own in self._offsets],
        )
