"""Measures the strongest relations of numbers again, at a finer resolution.

A strong relation may hold a step, such as a question that is asked from the age of
15, which a few knots blur. The choice follows from the first tables' noisy counts.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from ..._utils.typing import Array
from ...domain.numbers import NumberCodec
from ...domain.validation.specs import ColumnSpec, NumberSpec
from ..accounting.accountant import Accountant, compute_count_scale
from ..domain_learning import LearnedColumn
from ..mechanisms.marginals import Measurement, MeasurementKind, measure_table
from .resolution import build_declared_basis, build_quantile_basis, get_masses
from .workload import Columns, Workload

_SHARE = 0.25  # Of the tables' budget.
_MIN_RANGES = 16  # The first tables resolve fewer ranges well enough.
_ROWS_PER_KNOT = 6  # In noise sds, so that a step shows at each knot.
_MIN_RELATIVE_STRENGTH = 0.5  # Of a chosen pair, beside the strongest.
_MAX_CELLS = 4000  # Of one table.


class Refinement:
    """Finds the pairs that can be refined, and their `share` of the budget."""

    def __init__(
        self,
        learned: Sequence[LearnedColumn],
        specs: Sequence[ColumnSpec],
        workload: Workload,
    ) -> None:
        self._learned = learned
        self._bins = {
            i: spec.bins
            for i, spec in enumerate(specs)
            if isinstance(spec, NumberSpec) and spec.bins is not None
        }
        self._fine = {
            i
            for i, spec in enumerate(specs)
            if isinstance(spec, NumberSpec)
            and spec.bins is None
            and len(get_masses(learned[i])) >= _MIN_RANGES
        }
        pairs = workload.with_target or workload.pairs
        self._pairs = [pair for pair in pairs if self._fine.intersection(pair)]
        self.share = _SHARE * bool(self._pairs)

    def measure(
        self,
        coarse: Mapping[Columns, Measurement],
        codes: Sequence[Array],
        n_rows: float,
        rho: float,
        accountant: Accountant,
        weights: Array | None,
    ) -> list[Measurement]:
        """Spend `rho` on the strongest pairs, at most one for every two columns."""
        strengths = {pair: _estimate_dependence(coarse[pair]) for pair in self._pairs}
        ranked = sorted(strengths, key=lambda pair: -strengths[pair])
        threshold = _MIN_RELATIVE_STRENGTH * strengths[ranked[0]]
        chosen = [p for p in ranked[: len(codes) // 2] if strengths[p] >= threshold]
        rho /= len(chosen)
        signal = n_rows / max(compute_count_scale(rho, accountant.neighbors), 1)
        measurements = []
        for pair in chosen:
            bases = self._build_bases(pair, coarse[pair], signal)
            parts = [codes[column] for column in pair]
            noisy = measure_table("marginals", parts, bases, rho, accountant, weights)
            names = coarse[pair].columns
            measurements.append(
                Measurement(MeasurementKind.MARGINAL, names, *noisy, None, bases)
            )
        return measurements

    def _build_bases(
        self, pair: Columns, coarse: Measurement, signal: float
    ) -> list[Array]:
        sizes = dict(zip(pair, coarse.values.shape, strict=True))
        fine = self._fine.intersection(pair)
        fixed = np.prod([sizes[column] for column in pair if column not in fine])
        bases = []
        for column in pair:
            learned = self._learned[column]
            basis = np.eye(learned.codec.n_codes)
            if isinstance(learned.codec, NumberCodec) and column in self._bins:
                basis = build_declared_basis(learned.codec, self._bins[column])
            if column in fine:
                masses = get_masses(learned)
                capacity = min(
                    signal * masses.sum() / _ROWS_PER_KNOT, _MAX_CELLS / fixed
                )
                n_knots = max(int(capacity ** (1 / len(fine))), sizes[column])
                if n_knots < len(masses):
                    basis = build_quantile_basis(learned, n_knots, signal)
            bases.append(basis)
        return bases


def _estimate_dependence(table: Measurement) -> float:
    """Return the rows that independence misplaces, less what the noise explains."""
    counts = table.values.clip(0) + 1e-9
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    squares = (table.values - expected) ** 2 - (2 * table.noise_scale) ** 2
    return float(np.sqrt(squares.clip(0)).sum())
