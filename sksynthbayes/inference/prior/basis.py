"""The parameters of the log density, and their map to the features' coefficients."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, reduce
from math import prod

import numpy as np

from ..._utils.typing import Array
from ..features import Axis, MomentFeatures, ScoreFeatures
from ..problem import NoisySum, Problem
from .contrasts import build_contrasts


@dataclass(frozen=True, eq=False)
class _Block:
    """The tensor product of `factors`, of which the entries `kept` are parameters."""

    factors: Sequence[Array]
    kept: Array
    parameters: slice
    coefficients: slice


class Basis:
    """A linear map from parameters, which are independent under the prior.

    Each set of columns within a measured table is a *term*. Its parameters multiply
    products of one contrast of each column, in the table that resolves it best.

    Attributes
    ----------
    terms, depths : ndarray of shape (n_parameters,)
        Each parameter's term, and the total depth of its contrasts.
    orders : ndarray of shape (n_terms,)
        The number of columns that each term joins; 0 for the moments.
    is_spanned : ndarray of shape (n_features,)
        Marks the coefficients that the parameters move.
    """

    def __init__(self, problem: Problem) -> None:
        self._problem, self._blocks = problem, list[_Block]()
        self._term_indices: dict[object, int] = {}
        self._orders: list[int] = []
        self.size, self.is_spanned = 0, np.zeros(problem.features.size, bool)
        n_columns = len(problem.variables)

        @cache
        def get_contrasts(axis: Axis, is_main: bool) -> tuple[Array, Array]:
            share = problem.min_shares[axis.column] if is_main else None
            variable = problem.variables[axis.column]
            return build_contrasts(axis, variable, problem.n_rows, share)

        def get_sort_key(index: int) -> tuple[int, ...]:
            own = problem.sums[index]
            if not isinstance(own.features, tuple):
                return n_columns + 1, -index
            return len(own.columns), index >= n_columns, -len(own.values)

        terms, depths = [], []
        for index in sorted(range(len(problem.sums)), key=get_sort_key):
            own = problem.sums[index]
            if not isinstance(own.features, tuple):
                factors, term, depth = self._describe_moments(own.features)
            else:
                parts = [get_contrasts(a, index < n_columns) for a in own.features]
                factors, term = [f for f, _ in parts], self._assign_terms(own, parts)
                depth = reduce(np.add.outer, [d for _, d in parts]).ravel()
            if len(kept := np.flatnonzero(term >= 0)):
                parameters = slice(self.size, self.size + len(kept))
                coefficients = slice(*problem.starts[index : index + 2])
                factors = [factor.astype(np.float32) for factor in factors]
                self._blocks.append(_Block(factors, kept, parameters, coefficients))
                self.size += len(kept)
                self.is_spanned[coefficients] = True
            terms.append(term[kept])
            depths.append(depth[kept])
        self.terms, self.depths = np.concatenate(terms), np.concatenate(depths)
        self.orders = np.array(self._orders, int)

    def _register_term(self, key: object, order: int) -> int:
        """Return the index of a new term, or -1 if it has parameters already."""
        if key in self._term_indices or not key:
            return -1
        self._term_indices[key] = len(self._orders)
        self._orders.append(order)
        return self._term_indices[key]

    def _assign_terms(
        self, table: NoisySum, parts: Sequence[tuple[Array, Array]]
    ) -> Array:
        """Return the term of each product of contrasts, or -1 to leave it out."""
        bits = [(np.arange(len(d)) > 0) << k for k, (_, d) in enumerate(parts)]
        masks = reduce(np.add.outer, bits).ravel()
        terms = np.full(2 ** len(parts), -1)
        for mask in np.flatnonzero(np.bincount(masks)).tolist():
            columns = [c for k, c in enumerate(table.columns) if mask >> k & 1]
            terms[mask] = self._register_term(frozenset(columns), len(columns))
        return terms[masks]

    def _describe_moments(
        self, features: MomentFeatures | ScoreFeatures
    ) -> tuple[list[Array], Array, Array]:
        """Return the factor, the terms and the depths of whitened moments or scores."""
        # Scores depend on several columns at once, and so count as an interaction.
        is_score = isinstance(features, ScoreFeatures)
        term = self._register_term(*((features, 2) if is_score else ("moments", 0)))
        terms = np.full(features.size, term)
        return [np.eye(features.size)], terms, np.zeros(features.size, int)

    def expand_parameters(self, parameters: Array) -> Array:
        """Map parameters, with a batch on the last axis, to coefficients."""
        batch = parameters.shape[1]
        result = np.zeros((self._problem.features.size, batch), np.float32)
        for block in self._blocks:
            if (own := parameters[block.parameters]).any():
                full = np.zeros((prod(f.shape[1] for f in block.factors), batch), "f4")
                full[block.kept] = own
                result[block.coefficients] = _apply_kronecker_product(
                    block.factors, full
                )
        return result

    def reduce_sums(self, sums: Array) -> Array:
        """Apply the transpose of `expand`."""
        result = np.empty((self.size, sums.shape[1]), np.float32)
        for block in self._blocks:
            full = _apply_kronecker_product(
                [f.T for f in block.factors], sums[block.coefficients]
            )
            result[block.parameters] = full[block.kept]
        return result


def _apply_kronecker_product(factors: Sequence[Array], values: Array) -> Array:
    """Return the Kronecker product of `factors`, times `values`."""
    batch, leading = values.shape[1], 1
    for factor in factors:
        values = factor @ values.reshape(leading, factor.shape[1], -1)
        leading *= len(factor)
    return values.reshape(leading, batch)
