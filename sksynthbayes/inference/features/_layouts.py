"""How the compiled loops see tables: each by itself, or several merged into one."""

from collections import Counter
from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np
from scipy import sparse

from ..._utils.typing import Array
from ._kernels import Layout

type Table = tuple[int, ...]
"""The indices of a table's axes."""

# Axes of few knots are bundled up to this many combinations. A pair of bundles then
# costs far less to split into its tables than a pass over a pool's rows.
_MAX_BUNDLE_SIZE = 30


def _compute_starts(tables: Sequence[Table], sizes: Array) -> Array:
    return np.cumsum([0, *(sizes[[*own]].prod() for own in tables)], dtype=np.int32)


def build_layout(tables: Sequence[Table], sizes: Array, is_shared: Array) -> Layout:
    """Return the kernels' layout of `tables`, given each axis's size and kind."""
    starts = _compute_starts(tables, sizes)
    axes = np.full((len(tables), max(map(len, tables))), -1, np.int32)
    strides = np.zeros_like(axes)
    for t, table in enumerate(tables):
        order = sorted(range(len(table)), key=lambda k: not is_shared[table[k]])
        for position, k in enumerate(order):
            axes[t, position] = table[k]
            strides[t, position] = prod(sizes[a] for a in table[k + 1 :])
    return axes, strides, starts, np.r_[is_shared, False][axes].sum(axis=1)


def _assign_bundles(tables: Sequence[Table], sizes: Array, is_shared: Array) -> Array:
    """Return a label for each axis. Those that many pairs use are packed first fit."""
    uses = Counter(axis for table in tables if len(table) == 2 for axis in table)
    labels, products = np.arange(len(sizes)), dict[int, int]()
    for axis in sorted(uses, key=lambda axis: -sizes[axis]):
        if uses[axis] > 1 and not is_shared[axis]:
            limit = _MAX_BUNDLE_SIZE // sizes[axis]
            label = next((k for k, size in products.items() if size <= limit), axis)
            labels[axis], products[label] = label, products.get(label, 1) * sizes[axis]
    return labels


def merge_tables(
    tables: Sequence[Table], sizes: Array, is_shared: Array
) -> tuple[Layout, Any]:
    """Return the layout of fewer tables, of which `tables` are margins.

    The sparse matrix sums the merged cells into those of `tables`.
    """
    labels, groups = _assign_bundles(tables, sizes, is_shared), dict[Any, list[int]]()
    for t, table in enumerate(tables):
        is_small = len(table) <= 2 and sizes[[*table]].max() <= _MAX_BUNDLE_SIZE
        key = frozenset(labels[[*table]].tolist()) if is_small else t
        groups.setdefault(key, []).append(t)
    starts = _compute_starts(tables, sizes)
    merged, rows, columns, n_cells = [], [], [], 0
    for members in groups.values():
        merged.append(
            axes := tuple(dict.fromkeys(a for t in members for a in tables[t]))
        )
        knots = np.indices(sizes[[*axes]].tolist()).reshape(len(axes), -1)
        for t in members:
            own = tuple(knots[axes.index(a)] for a in tables[t])
            rows.append(starts[t] + np.ravel_multi_index(own, sizes[[*tables[t]]]))
            columns.append(n_cells + np.arange(knots.shape[1]))
        n_cells += knots.shape[1]
    indices = np.concatenate(rows), np.concatenate(columns)
    sums = sparse.csr_array((np.ones(len(indices[0]), np.float32), indices))
    return build_layout(merged, sizes, is_shared), sums
