"""The design matrix of a linear model, in dense or sparse layout."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np
from scipy import sparse

from ..._utils.typing import Array
from ._sparse_kernels import add_gram_triangle, compress_rows, update_extremes

_MAX_SMALL_ENTRIES = 200_000  # Up to this many entries, loading the kernels costs more.
_SPARSE_DENSITY = 0.25
_GRAM_BLOCK = 2048


class GramSource(Protocol):
    """What a likelihood needs of a design `matrix` Z."""

    matrix: Any
    n_columns: int

    def compute_gram(self, weights: Array) -> Array:
        """Return Z' diag(weights) Z."""


class Design(ABC):
    """A column of ones, if there is an intercept, then the shifted features.

    Shifting avoids cancellation in the normal equations when offsets are large.
    Coefficients of `matrix` are called *working* coefficients. They differ from the
    *raw* ones, which users see, in the intercept alone.
    """

    matrix: Any
    shift: Array

    def __init__(self, X: Any, weights: Array, fit_intercept: bool) -> None:
        self.weights = weights
        self.total_weight = float(weights.sum())
        self.n_intercepts = int(fit_intercept)
        self.n_columns = X.shape[1] + self.n_intercepts
        self.shift = np.zeros(self.n_columns)
        self._build_matrix(X)

    def make_raw_transform(self) -> Array:
        """Return the matrix that takes working coefficients to raw ones."""
        transform = np.eye(self.n_columns)
        transform[0] -= self.shift
        return transform

    def make_working_transform(self) -> Array:
        """Return the matrix that takes raw coefficients to working ones."""
        transform = np.eye(self.n_columns)
        transform[0] += self.shift
        return transform

    @abstractmethod
    def _build_matrix(self, X: Any) -> None:
        """Set `matrix` and `shift`."""

    @abstractmethod
    def compute_gram(self, weights: Array, columns: Array | None = None) -> Array:
        """Return Z' diag(weights) Z for non-negative weights, on some columns."""

    @abstractmethod
    def compute_binary_ranges(self) -> Array:
        """Return the range of each column, or NaN if it may have over two values."""

    @abstractmethod
    def iterate_weighted_columns(self, columns: Array) -> Iterator[tuple[Array, Array]]:
        """Yield the values of each of `columns`, with their weights."""


class DenseDesign(Design):
    """A design in column-major order, with every feature centred."""

    def _build_matrix(self, X: Array) -> None:
        first = self.n_intercepts
        self.matrix = np.empty((len(X), self.n_columns), order="F")
        if first:
            self.matrix[:, 0] = 1
            self.shift[1:] = self.weights @ X / self.total_weight
        # gen_batches validates its arguments, which is a measurable cost in small fits.
        for start in range(0, len(X), _GRAM_BLOCK):
            rows = slice(start, start + _GRAM_BLOCK)
            self.matrix[rows, first:] = X[rows] - self.shift[first:]

    def compute_gram(self, weights: Array, columns: Array | None = None) -> Array:
        selection = slice(None) if columns is None else columns
        roots = np.sqrt(weights)[:, None]
        total: Any = 0
        for start in range(0, len(roots), _GRAM_BLOCK):
            rows = slice(start, start + _GRAM_BLOCK)
            block = self.matrix[rows, selection] * roots[rows]
            total += block.T @ block
        return total

    def compute_binary_ranges(self) -> Array:
        low, high = self.matrix.min(axis=0), self.matrix.max(axis=0)
        is_binary = ((self.matrix == low) | (self.matrix == high)).all(axis=0)
        return np.where(is_binary, high - low, np.nan)

    def iterate_weighted_columns(self, columns: Array) -> Iterator[tuple[Array, Array]]:
        for column in columns:
            yield self.matrix[:, column], self.weights


class SparseDesign(Design):
    """A CSR design. Only columns without zeros are centred, to keep it sparse."""

    def _build_matrix(self, X: Any) -> None:
        n_rows = X.shape[0]
        ones = sparse.csr_array(np.ones((n_rows, self.n_intercepts)))
        self.matrix = matrix = sparse.hstack([ones, X], format="csr")
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        count = np.zeros(self.n_columns, np.int64)
        low, high = np.full((2, self.n_columns), [[np.inf], [-np.inf]])
        update_extremes(matrix.data, matrix.indices, count, low, high)
        is_full = count == n_rows
        self._binary_ranges = np.where(low == high, np.abs(high), np.nan)
        self._binary_ranges[(count == 0) | (is_full & (low == high))] = 0
        if self.n_intercepts and is_full[1:].any():
            self.shift[1:] = (is_full * (self.weights @ matrix) / self.total_weight)[1:]
            matrix.data -= self.shift[matrix.indices]

    def compute_gram(self, weights: Array, columns: Array | None = None) -> Array:
        matrix = self.matrix if columns is None else self.matrix[:, columns]
        return compute_sparse_gram(matrix, weights)

    def compute_binary_ranges(self) -> Array:
        return self._binary_ranges.copy()

    def iterate_weighted_columns(self, columns: Array) -> Iterator[tuple[Array, Array]]:
        if len(columns) == 0:
            return
        matrix = self.matrix[:, columns].tocsc()
        for start, stop in zip(matrix.indptr[:-1], matrix.indptr[1:], strict=True):
            values = matrix.data[start:stop]
            weights = self.weights[matrix.indices[start:stop]]
            if len(values) < matrix.shape[0]:
                values = np.append(values, 0.0)
                weights = np.append(
                    weights, max(self.total_weight - weights.sum(), 0.0)
                )
            yield values, weights


def compute_sparse_gram(matrix: Any, weights: Array) -> Array:
    """Return Z' diag(weights) Z, for a CSR array Z with sorted indices."""
    upper = np.zeros((matrix.shape[1],) * 2)
    add_gram_triangle(matrix.data, matrix.indices, matrix.indptr, weights, upper)
    return upper + np.triu(upper, 1).T


def is_small(X: Any) -> bool:
    """Return whether `X` is small enough for the dense layout at any sparsity."""
    return X.shape[0] * X.shape[1] <= _MAX_SMALL_ENTRIES


def make_design(X: Any, weights: Array, fit_intercept: bool) -> Design:
    """Return the design of `X`, a dense or CSR float matrix with positive `weights`."""
    if sparse.issparse(X):
        if is_small(X):
            return DenseDesign(X.toarray(), weights, fit_intercept)
        return SparseDesign(sparse.csr_array(X), weights, fit_intercept)
    if not is_small(X):
        subsample = X[:: max(len(X) // 500, 1)]
        if np.count_nonzero(subsample) < _SPARSE_DENSITY * subsample.size:
            data, indices, indptr = compress_rows(X, X.size // 3)
            if len(indptr):
                indptr = indptr.astype(sparse.get_index_dtype(maxval=len(data)))
                compressed = sparse.csr_array((data, indices, indptr), shape=X.shape)
                return SparseDesign(compressed, weights, fit_intercept)
    return DenseDesign(X, weights, fit_intercept)
