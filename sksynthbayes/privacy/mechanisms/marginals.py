"""Noisy tables of counts."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from math import prod

import numpy as np
from scipy.sparse import csr_array

from ..._utils.limits import MAX_CELLS
from ..._utils.typing import Array
from ...domain.numbers import BASIS_UNIT, NumberCodec
from ...domain.schema import Codec
from ...domain.whitening import Whitening
from ..accounting.accountant import WEIGHT_UNIT, Accountant

# Each such axis multiplies the integer counts by BASIS_UNIT, within 64 bits.
MAX_SHARED_AXES = 5
_MAX_COUNTED_CELLS = 8 * MAX_CELLS  # 128 MB of counts.
_SHARES = np.arange(BASIS_UNIT + 1) / BASIS_UNIT


class MeasurementKind(StrEnum):
    """The statistic that a `Measurement` holds. Release files store it."""

    MARGINAL = "marginal"
    HISTOGRAM = "histogram"
    MOMENTS = "moments"
    SCORES = "scores"


@dataclass(frozen=True, eq=False)
class Measurement:
    """One released statistic.

    Attributes
    ----------
    kind : {"marginal", "histogram", "moments", "scores"}
        A table over the levels and knots of some columns; a histogram of one
        column, from learning its domain; or the sums of products of 1 and the
        whitened columns, or of 1 and an announced analysis's whitened scores.
    columns : tuple
        The names of the columns, in the order of the axes.
    values : ndarray
        The noisy counts or sums.
    noise_scale : float
        The standard deviation of each value's noise.
    whitening : Whitening or None
        The map that was applied before taking moments.
    bases : list of ndarray or None
        For each column, what each of its codes contributes; see `get_bases`.
    function : callable or None
        Maps codes, (n_columns, n_rows), to scores, (n_rows, n_scores).
    """

    kind: MeasurementKind
    columns: tuple[Hashable, ...]
    values: Array
    noise_scale: float
    whitening: Whitening | None = None
    bases: Sequence[Array] | None = None
    function: Callable[[Array], Array] | None = None

    def get_bases(self, codecs: Sequence[Codec]) -> Sequence[Array]:
        """Return a matrix with a row for each code, for each of the columns' codecs.

        For a table it holds the code's share of each knot. For moments it holds the
        code's numbers before whitening.
        """
        if self.bases is not None:
            return self.bases
        if self.whitening is not None:
            return [c.centres[:, None] for c in codecs if isinstance(c, NumberCodec)]
        return [
            c.basis if self.kind == MeasurementKind.MARGINAL else np.eye(c.n_codes)
            for c in codecs
        ]

    def compute_scores(self, codes: Array) -> Array:
        """Return the whitened, clipped scores of public rows, for the kind "scores"."""
        assert self.function is not None and self.whitening is not None
        return self.whitening(self.function(codes))


def check_bases(bases: Sequence[Array]) -> None:
    """Raise ValueError unless each code adds at most 1 to the table of these bases.

    A code's shares must be multiples of 1 / BASIS_UNIT, on one knot or two adjacent
    ones, with a sum of 1. A code of a table of one column may have none.
    """
    for basis in bases:
        is_used = basis > 0
        first, last = is_used.argmax(axis=1), is_used[:, ::-1].argmax(axis=1)
        is_valid = (basis.sum(axis=1) == 1) & (first + last >= basis.shape[1] - 2)
        if len(bases) == 1:
            is_valid |= ~is_used.any(axis=1)
        if not (is_valid.all() and np.isin(basis, _SHARES).all()):
            raise ValueError("a basis does not divide each code between adjacent knots")
    if sum(map(_is_shared, bases)) > MAX_SHARED_AXES:
        raise ValueError(f"a table has more than {MAX_SHARED_AXES} shared axes")


def is_countable(codecs: Sequence[Codec]) -> bool:
    """Return whether a table of `codecs` can share its numbers between knots."""
    # Shares are counted in a table of all codes, and in 64-bit integers.
    return (
        sum(isinstance(codec, NumberCodec) for codec in codecs) <= MAX_SHARED_AXES
        and prod(codec.n_codes for codec in codecs) <= _MAX_COUNTED_CELLS
    )


def round_basis(basis: Array) -> Array:
    """Return the basis that counts each code at its nearest knot."""
    return np.eye(basis.shape[1])[basis.argmax(axis=1)]


def _is_shared(basis: Array) -> bool:
    """Return whether any code is divided between two knots."""
    return bool((basis % 1).any())


def measure_table(
    purpose: str,
    codes: Sequence[Array],
    bases: Sequence[Array],
    rho: float,
    accountant: Accountant,
    weights: Array | None = None,
) -> tuple[Array, float]:
    """Count rows at the knots of `bases`, and return noisy counts and their sd.

    `weights` are the rows' contributions, in multiples of 1 / WEIGHT_UNIT.
    """
    check_bases(bases)
    codes, bases = [*codes], [*bases]
    for axis, basis in enumerate(bases):
        if len(bases) > 2 and not _is_shared(basis):  # Codes may far outnumber knots.
            codes[axis] = basis.argmax(axis=1)[codes[axis]]
            bases[axis] = np.eye(basis.shape[1])
    shape = [len(basis) for basis in bases]
    cells = codes[0].astype(np.intp)
    for column, size in zip(codes[1:], shape[1:], strict=True):
        cells *= size
        cells += column
    counts = np.bincount(cells, weights, prod(shape)).astype(np.int64).reshape(shape)
    unit = 1 if weights is None else WEIGHT_UNIT
    for axis, basis in enumerate(bases):
        if not np.array_equal(basis, np.eye(len(basis))):
            parts = BASIS_UNIT if _is_shared(basis) else 1
            integer_basis = csr_array(np.rint(basis.T * parts).astype(np.int64))
            counts = counts.swapaxes(0, axis)
            flat = integer_basis @ counts.reshape(len(basis), -1)
            counts = flat.reshape(-1, *counts.shape[1:]).swapaxes(0, axis)
            unit *= parts
    return accountant.release_histogram(purpose, counts, rho, unit)


def estimate_margin(
    codec: Codec, measurements: Sequence[Measurement]
) -> tuple[Array, float]:
    """Return a column's counts by knot, pooled over its tables, and their sd."""
    sums, precisions = [], []
    for table in measurements:
        if table.kind == MeasurementKind.MARGINAL and codec.name in table.columns:
            index = table.columns.index(codec.name)
            if table.bases is None or np.array_equal(table.bases[index], codec.basis):
                rows = np.moveaxis(table.values, index, 0)
                sums.append(rows.reshape(len(rows), -1).sum(axis=1))
                variance = rows.size / len(rows) * max(table.noise_scale, 0.1) ** 2
                precisions.append(1 / variance)
    return np.average(sums, axis=0, weights=precisions), sum(precisions) ** -0.5
