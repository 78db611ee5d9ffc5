"""Compiled passes over large sparse tables, where SciPy is several times slower."""

import numpy as np

from ..._utils.jit import compile_kernel
from ..._utils.typing import Array


@compile_kernel
def compress_rows(X: Array, capacity: int) -> tuple[Array, Array, Array]:
    """Return the CSR arrays of dense `X`, or empty arrays beyond `capacity` entries."""
    n_rows, n_columns = X.shape
    data = np.empty(capacity + n_columns)
    indices = np.empty(capacity + n_columns, np.int32)
    indptr = np.zeros(n_rows + 1, np.int64)
    size = 0
    for i in range(n_rows):
        for j in range(n_columns):
            # Always writing is faster than a branch that cannot be predicted.
            data[np.uint64(size)] = X[i, j]
            indices[np.uint64(size)] = j
            size += X[i, j] != 0
        if size > capacity:
            return data[:0], indices[:0], indptr[:0]
        indptr[i + 1] = size
    return data[:size], indices[:size], indptr


@compile_kernel
def add_gram_triangle(
    data: Array, indices: Array, indptr: Array, weights: Array, out: Array
) -> None:
    """Add the upper triangle of X' diag(weights) X to `out`, for canonical CSR."""
    for i in range(len(weights)):
        # Unsigned indices skip Numba's check for negative indices.
        stop = np.uint64(indptr[i + 1])
        for a in range(np.uint64(indptr[i]), stop):
            row, value = np.uint64(indices[a]), weights[i] * data[a]
            for b in range(a, stop):
                out[row, np.uint64(indices[b])] += value * data[b]


@compile_kernel
def update_extremes(
    data: Array, indices: Array, count: Array, low: Array, high: Array
) -> None:
    """Update each column's count, minimum and maximum of its stored entries."""
    for a in range(len(data)):
        j = np.uint64(indices[a])
        count[j] += 1
        low[j] = min(low[j], data[a])
        high[j] = max(high[j], data[a])
