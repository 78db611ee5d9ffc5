"""Compiled loops between rows and the cells of many tables.

`layout` is (axes, strides, starts, n_shared). Row t of `axes` and `strides` lists
table t's axes, its `n_shared[t]` shared ones first, padded with -1, and `starts[t]` is
its first cell. On axis a, row i gives 1 - fractions[a, i] to the knot indices[a, i],
and the rest to the next knot. Values of cells and rows are flat: one float64 for each,
or a batch of float32.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ..._utils.jit import compile_kernel
from ..._utils.typing import Array
from .base import BATCH_SIZE, UNCONSTRAINED

type Layout = tuple[Array, Array, Array, Array]

_BLOCK_ROWS = 2048  # A batch over this many rows stays in the L2 cache.
# The factors by which one step may scale a cell. The upper limit prevents overshoot
# where a cell holds few rows, and the lower applies to negative targets.
_MIN_RATIO, _MAX_RATIO = 0.05, 4.0


def _type_transfer_value(
    context: Any, cells: Any, cell: Any, rows: Any, row: Any, share: Any, is_gather: Any
) -> Any:
    """Compute rows[row] += share * cells[cell] if `is_gather`, else the reverse.

    A batch takes one vector operation.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        width = BATCH_SIZE if rows.dtype == types.float32 else 1
        vector = ir.VectorType(context.get_value_type(rows.dtype), width)
        at_cell, at_row = (
            builder.bitcast(
                builder.gep(
                    context.make_array(array)(context, builder, arguments[k]).data,
                    [builder.mul(arguments[k + 1], arguments[k + 1].type(width))],
                ),
                vector.as_pointer(),
            )
            for k, array in ((0, cells), (2, rows))
        )
        factors = ir.Constant(vector, ir.Undefined)
        for lane in range(width):
            factors = builder.insert_element(
                factors, arguments[4], ir.IntType(32)(lane)
            )
        with builder.if_else(arguments[5]) as branches:
            for branch, to, origin in zip(
                branches, (at_row, at_cell), (at_cell, at_row), strict=True
            ):
                with branch:
                    product = builder.fmul(builder.load(origin, align=4), factors)
                    total = builder.fadd(builder.load(to, align=4), product)
                    builder.store(total, to, align=4)

    signature = cells, types.intp, rows, types.intp, rows.dtype, types.boolean
    return types.void(*signature), generate


_transfer_value: Any = intrinsic(_type_transfer_value)


@compile_kernel
def transfer_values(
    layout: Layout,
    tables: Array,
    indices: Array,
    fractions: Array,
    cell_values: Array,
    row_values: Array,
    is_gather: bool,
) -> None:
    """Add the cells of `tables` to their rows if `is_gather`, else the reverse.

    The first two shared axes of a table are handled within one loop over the rows.
    Any further ones repeat that loop for each of their corners.
    """
    axes, strides, starts, n_shared = layout
    cells, shares = np.empty(_BLOCK_ROWS, np.int32), np.empty(_BLOCK_ROWS, np.float32)
    one = np.float32(1)
    for first in range(0, indices.shape[1], _BLOCK_ROWS):
        count = indices.shape[1] - first
        count = count if count < _BLOCK_ROWS else _BLOCK_ROWS
        for t in tables:
            start = starts[t]
            for i in range(count):
                cells[i] = start
            for k in range(axes.shape[1]):
                if axes[t, k] >= 0:
                    knots, stride = indices[axes[t, k], first:], strides[t, k]
                    for i in range(count):
                        cells[i] += np.int32(knots[i]) * stride
            if n_shared[t] == 0:
                for i in range(count):
                    _transfer_value(
                        cell_values, cells[i], row_values, first + i, one, is_gather
                    )
                continue
            upper, step = fractions[axes[t, 0], first:], strides[t, 0]
            if n_shared[t] == 1:
                for i in range(count):
                    cell, row, share = cells[i], first + i, upper[i]
                    _transfer_value(
                        cell_values, cell, row_values, row, one - share, is_gather
                    )
                    _transfer_value(
                        cell_values, cell + step, row_values, row, share, is_gather
                    )
                continue
            second, second_step = fractions[axes[t, 1], first:], strides[t, 1]
            for corner in range(1 << (n_shared[t] - 2)):
                offset = 0
                for i in range(count):
                    shares[i] = one
                for k in range(2, n_shared[t]):
                    further, bit = fractions[axes[t, k], first:], corner >> (k - 2) & 1
                    offset += bit * strides[t, k]
                    for i in range(count):
                        shares[i] *= further[i] if bit else one - further[i]
                for i in range(count):
                    row = first + i
                    for bit in range(2):
                        cell = cells[i] + offset + bit * second_step
                        part = shares[i] * (second[i] if bit else one - second[i])
                        share = part * upper[i]
                        _transfer_value(
                            cell_values, cell, row_values, row, part - share, is_gather
                        )
                        _transfer_value(
                            cell_values, cell + step, row_values, row, share, is_gather
                        )


@compile_kernel
def scale_proportionally(
    layout: Layout,
    tables: Array,
    indices: Array,
    fractions: Array,
    weights: Array,
    multipliers: Array,
    targets: Array,
    penalties: Array,
    totals: Array,
    buffers: tuple[Array, Array, Array],
) -> None:
    """Run one cycle of penalised proportional fitting; see `Design.tilt_weights`.

    `buffers` are zeros, for the residuals, the cells and the rows. Each weighting of
    the batch ends with a sum near its entry of `totals`.
    """
    residuals, cells, factors = buffers
    # Array expressions are avoided, as each would add to the compilation time.
    starts, width = layout[2], len(totals)
    for t in range(len(starts) - 1):
        if penalties[starts[t]] == penalties[starts[t + 1] - 1] == UNCONSTRAINED:
            continue
        table = tables[t : t + 1]
        # Literal flags would each compile another copy of `transfer_values`.
        transfer_values(layout, table, indices, fractions, cells, weights, t < 0)
        for lane in range(width):
            current_total = 0.0
            for c in range(starts[t], starts[t + 1]):
                current_total += cells[c * width + lane]
            normalizer = totals[lane] / current_total
            for c in range(starts[t], starts[t + 1]):
                k = c * width + lane
                count = cells[k] * normalizer
                residuals[k] = targets[k] - count - penalties[c] * multipliers[k]
                ratio = 1 + residuals[k] / (count + penalties[c])
                ratio = _MIN_RATIO if ratio < _MIN_RATIO else ratio
                ratio = _MAX_RATIO if ratio > _MAX_RATIO else ratio
                multipliers[k] += math.log(ratio)
                cells[k] = ratio * normalizer
        transfer_values(layout, table, indices, fractions, cells, factors, t >= 0)
        for i in range(len(weights)):
            weights[i] *= factors[i]
            factors[i] = 0


@compile_kernel
def look_up_codes(table: Array, codes: Array, result: Array) -> None:
    """Set result = table[codes], without NumPy's conversion of the indices."""
    for i in range(len(codes)):
        result[i] = table[codes[i]]
