"""A constraint as a table over its columns' codes, which the engine can use."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

import numpy as np
import pandas as pd

from ..._utils.typing import Array
from ..levels import LevelCodec
from ..numbers import NumberCodec
from .checks import check_cell_count
from .constraint import Constraint

# A cell's allowed share is estimated from this many points: fewer in a large table.
_MIN_POINTS, _MAX_POINTS = 4, 64
_MAX_EVALUATIONS, _BLOCK_SIZE = 2**25, 2**20


@dataclass(frozen=True, eq=False)
class _ValueClasses:
    """Sets of one column's values that a constraint treats alike, or nearly.

    `indices[class]` are examples among `points`, and `shares[code]` is the distribution
    of a code's values over the classes.
    """

    points: pd.Series
    indices: Array
    shares: Array


def _classify_values(
    constraint: Constraint, codec: LevelCodec | NumberCodec, rng: np.random.Generator
) -> _ValueClasses:
    fine, parents, shares = codec, np.arange(codec.n_codes), np.ones(codec.n_codes)
    if isinstance(codec, NumberCodec):
        fine, parents, shares = codec.split_cells(
            constraint.convert_literals(codec.name)
        )
    codes = np.repeat(np.arange(fine.n_codes), _MAX_POINTS)
    rows = constraint.read_rows({codec.name: fine.decode(codes, rng)})
    parts = constraint.list_parts(codec.name)
    classes, indices = codes, np.arange(len(codes)).reshape(-1, _MAX_POINTS)
    if all(constraint.is_condition(part.root) for part in parts):
        results = [part.evaluate(rows).to_numpy(int, na_value=-1) for part in parts]
        _, first, classes = np.unique(
            results, return_index=True, return_inverse=True, axis=1
        )
        indices = first[:, None]
    elif isinstance(codec, LevelCodec):
        indices = indices[:, :1]
    table = np.zeros((codec.n_codes, len(indices)))
    np.add.at(table, (parents[codes], classes.ravel()), shares[codes] / _MAX_POINTS)
    return _ValueClasses(rows[str(codec.name)], indices, table)


def _estimate_shares(constraint: Constraint, columns: Sequence[_ValueClasses]) -> Array:
    """Return the allowed share of each combination of classes."""
    shape = [len(own.indices) for own in columns]
    check_cell_count(constraint, size := prod(shape))
    n_points = min(
        max(own.indices.shape[1] for own in columns),
        max(_MAX_EVALUATIONS // size, _MIN_POINTS),
    )
    shares, block_size = np.empty(size, np.float32), _BLOCK_SIZE // n_points
    for start in range(0, size, block_size):
        cells = np.arange(start, min(start + block_size, size))

        values = {
            name: own.points.take(
                own.indices[:, np.arange(n_points) % own.indices.shape[1]][
                    classes
                ].ravel()
            )
            for name, own, classes in zip(
                constraint.types, columns, np.unravel_index(cells, shape), strict=True
            )
        }
        is_violated = constraint.find_violations(values).reshape(-1, n_points)
        shares[cells] = 1 - is_violated.mean(axis=1)
    return shares.reshape(shape)


def tabulate_constraint(
    constraint: Constraint, codecs: Sequence[LevelCodec | NumberCodec]
) -> tuple[dict[int, Array], Array]:
    """Return bins of the codes, by index in `codecs`, and a table over those bins.

    The table holds the share of each cell's values that satisfy `constraint`.
    """
    rng = np.random.default_rng(0)  # The points are a numerical device.
    index_of = {codec.name: index for index, codec in enumerate(codecs)}
    indices = [index_of[name] for name in constraint.types]
    columns = [_classify_values(constraint, codecs[index], rng) for index in indices]
    shares, bins = _estimate_shares(constraint, columns), {}
    for index, own in zip(indices, columns, strict=True):
        distinct, bins[index] = np.unique(
            own.shares.round(12), return_inverse=True, axis=0
        )
        # This consumes the first axis, and appends that of the bins.
        shares = np.tensordot(shares, distinct, (0, 1))
    return bins, shares
