"""Finite-difference detection of the columns that a function uses and combines."""

from collections.abc import Callable, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ..._utils.typing import Array

_MAX_ORDER = 3
_MAX_TESTED_PAIRS = 200  # Above this, all candidate pairs count as interacting.

type Term = tuple[int, ...]


def convert_to_floats(features: Any) -> Array:
    """Return any transformer's output as finite floats that differ where it does."""
    array = np.asarray(features.toarray() if sparse.issparse(features) else features)
    array = array.reshape(len(array), -1)
    if array.dtype.kind in "biuf":
        return np.nan_to_num(array.astype(float), posinf=1e100, neginf=-1e100)
    frame = pd.DataFrame(array).infer_objects()
    return np.column_stack(
        [
            np.nan_to_num(column.to_numpy(float))
            if column.dtype.kind in "biuf"
            else pd.util.hash_array(column.to_numpy(str).astype(object)) % 2**20
            for _, column in frame.items()
        ]
    ).astype(float)


def find_interactions(
    compute_outputs: Callable[[Sequence[int]], Array], n_columns: int
) -> tuple[Array, list[Term]]:
    """Return a mask of each column's dependent outputs, and the interacting sets.

    `compute_outputs(changed)` has a row for each of some fixed rows, in which the
    columns `changed` hold other values. Two columns interact if some output is not
    additive in them. Outputs that are NaN are ignored.
    """
    columns = range(n_columns)
    base = compute_outputs([])
    finite_base = np.nan_to_num(base)
    tolerance = 1e-5 * np.ptp(finite_base, axis=0) + 1e-12 * np.abs(finite_base).max(
        axis=0
    )

    def exceeds_tolerance(change: Array) -> Array:
        return (np.abs(change) > tolerance).any(axis=0)

    changes = [sparse.csr_array(compute_outputs([c]) - base) for c in columns]
    dependencies = np.array([exceeds_tolerance(change.toarray()) for change in changes])
    # One pass over the columns excludes those without any interaction.
    is_joint = dependencies & (dependencies.sum(axis=0) > 1)
    all_changed = compute_outputs(columns)
    for c in np.flatnonzero(is_joint.any(axis=1)):
        others_changed = compute_outputs([other for other in columns if other != c])
        is_joint[c] &= exceeds_tolerance(all_changed - others_changed - changes[c])

    overlaps = is_joint.astype(float) @ is_joint.T
    pairs = [pair for pair in combinations(columns, 2) if overlaps[pair]]
    columns_by_output: dict[int, set[int]] = {}
    terms: set[Term] = set()
    for a, b in pairs:
        shared = is_joint[a] & is_joint[b]
        if len(pairs) <= _MAX_TESTED_PAIRS:
            shared = exceeds_tolerance(
                compute_outputs([a, b]) - base - changes[a] - changes[b]
            )
        for output in np.flatnonzero(shared).tolist():
            terms.add((a, b))
            columns_by_output.setdefault(output, set()).update((a, b))
    for group in columns_by_output.values():
        term = tuple(sorted(group))
        if len(term) <= _MAX_ORDER and terms.issuperset(combinations(term, 2)):
            for size in range(3, len(term) + 1):
                terms.update(combinations(term, size))
    return dependencies, sorted(terms)
