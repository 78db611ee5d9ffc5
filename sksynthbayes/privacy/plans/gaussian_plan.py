"""Measures the moments of a numeric table, with at most one column of classes."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..._utils.typing import Array
from ...domain.containers import Table
from ...domain.kinds import ValueKind
from ...domain.levels import OTHER, LevelCodec, factorize_levels
from ...domain.numbers import NumberCodec
from ...domain.schema import Codec
from ...domain.validation.specs import ColumnSpec, NumberSpec
from ..accounting.accountant import Accountant
from ..domain_learning import (
    LearnedColumn,
    learn_columns,
)
from ..mechanisms.class_moments import ClassMoments
from ..mechanisms.marginals import Measurement, MeasurementKind, measure_table
from ..noise import Noise
from .base import BasePlan, MeasurementResult

MAX_NUMBERS = 100
MAX_CLASSES = 100
MAX_ENTRIES = 40_000  # In the covariances of all classes together.
_MAX_INTEGER_CLASSES = 10
_MIN_CLASS_SHARE = 0.02  # Rarer values of an integer target are pooled.
_CLASS_SHARE = 0.1
_N_CELLS = 8  # They only describe the range; no value is ever binned.
_EXCLUDED_SHARE = (
    0.001  # Of the rows, beyond each learned bound. The radius may exceed it.
)


@dataclass(frozen=True, eq=False)
class GaussianMeasurementResult(MeasurementResult):
    """A result whose `margins` describe the tails of each numeric column."""

    margins: Sequence[LearnedColumn] = ()


def split_rows_by_class(
    codecs: Sequence[Codec], columns: Mapping[Hashable, pd.Series]
) -> list[Array]:
    """Return the numbers of each class as an array, clipped to the declared bounds."""
    rows = np.column_stack(
        [
            codec.type.to_numbers(columns[codec.name]).clip(*codec.bounds)
            for codec in codecs
            if isinstance(codec, NumberCodec)
        ]
    ).clip(-1e100, 1e100)
    for codec in codecs:
        if isinstance(codec, LevelCodec):
            codes = codec.encode(columns[codec.name])
            return [rows[codes == code] for code in range(codec.n_codes)]
    return [rows]


class GaussianMeasurementPlan(BasePlan):
    """Measures the moments of `table`. Infeasible settings raise at construction.

    With `last_may_be_classes`, the last column holds classes if its learned domain
    has few values. With `observed`, that is public.
    """

    def __init__(
        self,
        table: Table,
        specs: Sequence[ColumnSpec],
        epsilon: float,
        delta: float,
        neighbors: str,
        last_may_be_classes: bool,
        observed: bool,
    ) -> None:
        *others, last = specs
        self._is_last_undecided = last_may_be_classes and all(
            isinstance(spec, NumberSpec) for spec in specs
        )
        if self._is_last_undecided and observed:
            self._is_last_undecided, levels = (
                False,
                factorize_levels(table.columns[last.name])[1],
            )
            are_integers = all(isinstance(level, int) for level in levels)
            if len(levels) <= _MAX_INTEGER_CLASSES and are_integers:
                specs = [
                    *others,
                    LevelCodec(last.name, last.type, (*sorted(levels),)),
                ]
        _check_columns(table, specs)
        super().__init__(table, specs, epsilon, delta, neighbors)

    def copy_rows(self) -> tuple[list[Codec], list[Array]]:
        """Return the codecs and each class's rows, for an infinite epsilon only."""
        assert self._rho == np.inf
        codecs: list[Codec] = []
        for spec in self._specs:
            if isinstance(spec, NumberSpec):
                codecs.append(_build_range_codec(spec, spec.low, spec.high))
            else:
                assert isinstance(spec, LevelCodec)  # Its levels were observed.
                codecs.append(spec)
        return codecs, split_rows_by_class(codecs, self._table.columns)

    def run(self, noise: Noise) -> GaussianMeasurementResult:
        """Return the domain and the measurements, spending the whole budget."""
        accountant = self._make_accountant(noise)
        n_rows = self._count_rows(accountant)
        codecs, summaries, margins = self._learn_ranges(accountant, n_rows)
        groups = split_rows_by_class(codecs, self._table.columns)
        measurements, counts = [], np.array([n_rows])
        is_public = self._neighbors == "replace"
        labels = [codec for codec in codecs if isinstance(codec, LevelCodec)]
        if labels or not is_public:
            codes = np.repeat(np.arange(len(groups)), [*map(len, groups)])
            share = _CLASS_SHARE * accountant.remaining
            counts, scale = measure_table(
                "class sizes", [codes], [np.eye(len(groups))], share, accountant
            )
            names = tuple(codec.name for codec in labels)
            sizes = counts if labels else counts.reshape(())
            measurements.append(
                Measurement(MeasurementKind.MARGINAL, names, sizes, scale)
            )

        centre, spread, *bounds = np.transpose(summaries)
        numbers = [codec for codec in codecs if isinstance(codec, NumberCodec)]
        is_tight = bool(np.isfinite([codec.bounds for codec in numbers]).all())
        moments = ClassMoments(groups, counts, np.array(bounds), is_tight, accountant)
        whitenings, sums, scale = moments.measure(
            centre, spread, accountant.remaining * (1 - 1e-8)
        )
        names = tuple(codec.name for codec in numbers)
        measurements += [
            Measurement(MeasurementKind.MOMENTS, names, values, scale, whitening)
            for values, whitening in zip(sums, whitenings, strict=True)
        ]
        n_public = self._table.n_rows if is_public else None
        spent = dict(accountant.spent)
        return GaussianMeasurementResult(
            codecs, measurements, n_public, spent, (), margins
        )

    def _learn_ranges(
        self, accountant: Accountant, n_rows: float
    ) -> tuple[list[Codec], list[tuple[float, ...]], list[LearnedColumn]]:
        """Return the codecs, and each number's summary and learned distribution."""
        n_numbers = sum(isinstance(r, NumberSpec) for r in self._specs)
        specs = [
            replace(r, missing=False) if isinstance(r, NumberSpec) else r
            for r in self._specs
        ]
        columns = learn_columns(
            self._table,
            specs,
            accountant,
            n_rows,
            self._threshold_delta,
            target=None,
            max_levels=_compute_max_classes(n_numbers),
            max_cells=None,
        )
        codecs: list[Codec] = []
        summaries, margins = [], []
        for spec, column in zip(specs, columns, strict=True):
            is_undecided = self._is_last_undecided and spec is specs[-1]
            if not isinstance(spec, NumberSpec):
                codecs.append(column.codec)
            elif is_undecided and (classes := _list_classes(column)):
                levels, rest = (*classes, OTHER), (len(classes),)
                codecs.append(LevelCodec(spec.name, spec.type, levels, OTHER, rest))
            else:
                margins.append(column)
                summaries.append(_summarize_column(spec, column))
                codecs.append(_build_range_codec(spec, *summaries[-1][2:]))
        return codecs, summaries, margins


def _list_classes(column: LearnedColumn) -> list[int]:
    """Return the values of an integer column that has few, and otherwise none."""
    assert isinstance(column.codec, NumberCodec)
    assert column.density
    codec, probabilities = column.codec, column.density.probabilities
    is_class = (codec.widths <= 1) & (probabilities > _MIN_CLASS_SHARE)
    if not codec.widths.any():
        is_class[:] = not column.is_incomplete
    is_few = is_class.sum() <= _MAX_INTEGER_CLASSES
    is_few &= not (codec.centres[is_class] % 1).any()
    is_complete = probabilities[~is_class].sum() < _MIN_CLASS_SHARE
    return sorted(map(round, codec.centres[is_class])) if is_few and is_complete else []


def _compute_max_classes(n_numbers: int) -> int:
    return min(MAX_CLASSES, MAX_ENTRIES // n_numbers**2)


def _check_columns(table: Table, specs: Sequence[ColumnSpec]) -> None:
    numbers = [r for r in specs if isinstance(r, NumberSpec)]
    labels = [r for r in specs if not isinstance(r, NumberSpec)]
    if len(labels) > 1 or not numbers:
        raise ValueError(
            "GaussianSynthesizer takes numbers, and at most one categorical column "
            f"beside them. Column(s) {[r.name for r in labels]} are categorical. Drop "
            "them, or use NoiseAwareSynthesizer."
        )
    if len(numbers) > MAX_NUMBERS:
        raise ValueError(
            f"The table has {len(numbers)} numeric columns, and GaussianSynthesizer "
            f"takes {MAX_NUMBERS}. Select the columns that analysts need."
        )
    max_classes = _compute_max_classes(len(numbers))
    for label in labels:
        if isinstance(label, LevelCodec) and label.n_codes > max_classes:
            raise ValueError(
                f"Column {label.name!r} has {label.n_codes} classes, and the limit for "
                f"{len(numbers)} numbers is {max_classes}. Group them."
            )
    for spec in numbers:
        if not np.isfinite(spec.type.to_numbers(table.columns[spec.name])).all():
            raise ValueError(
                f"Column {spec.name!r} contains NaN or infinity, which a Gaussian "
                "cannot. Drop or fill those rows, or use NoiseAwareSynthesizer."
            )


def _summarize_column(spec: NumberSpec, column: LearnedColumn) -> tuple[float, ...]:
    """Return a column's approximate mean, sd, lower bound and upper bound."""
    assert isinstance(column.codec, NumberCodec)
    assert column.density
    codec, probabilities = column.codec, column.density.probabilities
    if codec.n_codes == 1 and column.is_incomplete and not spec.is_bounded:
        raise ValueError(
            f"Cannot estimate the bounds of column {spec.name!r} at this epsilon; set "
            f"domain[{spec.name!r}]=Numeric(low, high). The budget was spent."
        )
    order = codec.centres.argsort()
    cumulative = probabilities[order].cumsum()
    first, last = cumulative.searchsorted([_EXCLUDED_SHARE, 1 - _EXCLUDED_SHARE])
    low = spec.low if np.isfinite(spec.low) else codec.cells[order[first], 0]
    high = spec.high if np.isfinite(spec.high) else codec.cells[order[last], 1]
    centres = codec.centres.clip(low, high)
    centre = probabilities @ centres
    spread = (probabilities @ ((centres - centre) ** 2 + codec.widths**2 / 12)) ** 0.5
    if spread == 0:  # A constant column still needs a positive scale.
        spread = spec.step or 1e-3 * abs(centre) or 1e-3
        low, high = low - spread, high + spread
    return centre, spread, low, high


def _build_range_codec(spec: NumberSpec, low: float, high: float) -> NumberCodec:
    """Return the codec of a range. Integers become floats: rounding adds variance."""
    column_type, step = spec.type, spec.type.step
    if column_type.kind == ValueKind.INTEGER:
        native = column_type.native and "Float64"
        column_type = replace(
            column_type, kind=ValueKind.FLOAT, dtype="float64", native=native
        )
        step = None
    edges = np.linspace(low, high, _N_CELLS + 1 if low < high else 2)
    cells = np.c_[edges[:-1], edges[1:]]
    bounds = float(spec.low), float(spec.high)
    basis = np.eye(len(cells))
    return NumberCodec(spec.name, column_type, cells, basis, step, bounds)
