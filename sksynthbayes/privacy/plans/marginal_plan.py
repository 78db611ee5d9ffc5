"""Measures a table's domain, marginals and moments."""

from bisect import bisect
from collections.abc import Hashable, Sequence
from dataclasses import replace
from math import prod

import numpy as np

from ..._utils.limits import MAX_CELLS, MAX_LEARNED_LEVELS
from ..._utils.progress import track_progress
from ..._utils.typing import Array
from ...domain.containers import Table
from ...domain.density.estimate import CodeHistogram
from ...domain.levels import LevelCodec
from ...domain.numbers import NumberCodec
from ...domain.schema import Codec
from ...domain.validation.specs import ColumnSpec, LevelSpec, NumberSpec
from ...domain.validation.survey_design import SurveyDesign
from ..accounting.accountant import WEIGHT_UNIT, Accountant, compute_count_scale
from ..domain_learning import (
    LearnedColumn,
    learn_columns,
)
from ..mechanisms.marginals import (
    Measurement,
    MeasurementKind,
    is_countable,
    measure_table,
    round_basis,
)
from ..noise import Noise
from .base import BasePlan, MeasurementResult
from .contributions import draw_contributions, release_max_weight
from .moment_plan import MomentPlan
from .refinement import Refinement
from .resolution import (
    MAX_KNOTS,
    MIN_KNOT_LIMIT,
    build_declared_basis,
    build_quantile_basis,
    count_cells,
    count_knots,
)
from .workload import Workload

_LEARNED_LEVELS = range(8, MAX_LEARNED_LEVELS + 1)
_MAX_SPARSE_CELLS = 20_000
_PREFERRED_CELLS = 60_000  # OpenDP draws about this many values a second.


class MeasurementPlan(BasePlan):
    """Measures the marginals of `table`. Infeasible settings raise at construction."""

    def __init__(
        self,
        table: Table,
        specs: Sequence[ColumnSpec],
        workload: Workload,
        epsilon: float,
        delta: float,
        neighbors: str,
        target: Hashable | None = None,
        share: float = 1.0,
        design: SurveyDesign | None = None,
    ) -> None:
        super().__init__(table, specs, epsilon, delta, neighbors, target, share, design)
        self._workload = workload
        workload.check_size(
            [_count_min_knots(spec) for spec in specs], [*table.columns]
        )

    def _learn_domain(
        self, table: Table, accountant: Accountant, n_rows: float
    ) -> list[LearnedColumn]:
        """Return each column's cells, and the measurements that determined them."""
        n_levels = [
            None if isinstance(spec, NumberSpec) else _count_min_knots(spec)
            for spec in self._specs
        ]
        max_cells = [
            count_cells(i, n_rows, self._rho, n_levels, self._workload.marginals)
            for i in range(len(n_levels))
        ]
        return learn_columns(
            table,
            self._specs,
            accountant,
            n_rows,
            self._threshold_delta,
            target=self._target,
            max_levels=self._compute_max_levels(),
            max_cells=max_cells,
        )

    def _compute_max_levels(self) -> int:
        """Return how many learned levels keep the marginals under the cell limit."""

        def count_total_cells(n_levels: int) -> int:
            sizes = [_count_min_knots(spec, n_levels) for spec in self._specs]
            return sum(prod(sizes[c] for c in m) for m in self._workload.marginals)

        return _LEARNED_LEVELS[
            bisect(_LEARNED_LEVELS, MAX_CELLS, 1, key=count_total_cells) - 1
        ]

    def _encode_columns(self, codecs: Sequence[Codec]) -> list[Array]:
        return [codec.encode(self._table.columns[codec.name]) for codec in codecs]

    def copy_codes(self) -> tuple[MeasurementResult, Array]:
        """Return the coded rows themselves, for an infinite epsilon only."""
        assert self._rho == np.inf
        accountant = self._make_accountant(Noise())
        learned = self._learn_domain(self._table, accountant, self._table.n_rows)
        codecs = [column.codec for column in learned]
        codes = np.array(self._encode_columns(codecs))
        return MeasurementResult(codecs, [], self._table.n_rows, {}), codes

    def run(self, noise: Noise) -> MeasurementResult:
        """Return the domain and the measurements, spending its whole share."""
        accountant, sample = self._make_accountant(noise), self._table
        weights = max_weight = None
        if (design := self._design) is not None:
            max_weight = release_max_weight(design, accountant)
            weights = draw_contributions(design, max_weight, WEIGHT_UNIT, noise)
            # Thresholds must count units, so the domain sees one row of each at most.
            is_drawn = draw_contributions(design, max_weight, 1, noise) > 0
            values = {name: own[is_drawn] for name, own in sample.columns.items()}
            sample = replace(sample, columns=values)
        n_rows = self._count_rows(accountant, weights)
        learned = self._learn_domain(sample, accountant, n_rows)
        codes = self._encode_columns([column.codec for column in learned])
        rho = accountant.remaining * (1 - 1e-9)

        # A pair with more cells than rows is nearly all noise, and slow to measure.
        levels = [1 if c.density else c.codec.n_codes for c in learned]
        self._workload = self._workload.drop_large_pairs(
            levels, max(n_rows, _MAX_SPARSE_CELLS)
        )
        moments = MomentPlan(learned, self._workload, n_rows, rho)
        refinement = Refinement(learned, self._specs, self._workload)
        refined_rho = rho * (1 - moments.share) * refinement.share
        table_rho = rho * (1 - moments.share) * (1 - refinement.share)
        codecs = self._assign_knots(learned, n_rows, table_rho)
        bases = [codec.basis for codec in codecs]
        sizes = [basis.shape[1] for basis in bases]
        shares = self._workload.allocate_shares(
            sizes, n_rows, table_rho, self._neighbors
        )
        measurements = []
        for columns, share in track_progress(shares.items(), "Measuring tables"):
            parts = [codes[c] for c in columns], [bases[c] for c in columns]
            noisy = measure_table(
                "marginals", *parts, share * table_rho, accountant, weights
            )
            names = tuple(codecs[c].name for c in columns)
            measurements.append(Measurement(MeasurementKind.MARGINAL, names, *noisy))
        coarse = dict(zip(shares, measurements, strict=True))
        if refinement.share:
            measurements += refinement.measure(
                coarse, codes, n_rows, refined_rho, accountant, weights
            )
        if moments.share:
            remaining = accountant.remaining * (1 - 1e-8)
            measurements += moments.measure(
                codecs, codes, measurements, remaining, accountant, weights
            )
        measurements += [
            convert_histogram(column.codec.name, histogram, design is not None)
            for column in learned
            for histogram in column.histograms
        ]
        is_public = self._neighbors == "replace" or self._rho == np.inf
        return MeasurementResult(
            codecs,
            measurements,
            self._table.n_rows if is_public and design is None else None,
            dict(accountant.spent),
            [column.codec.name for column in learned if column.is_incomplete],
            max_weight=max_weight,
        )

    def _assign_knots(
        self, learned: Sequence[LearnedColumn], n_rows: float, rho: float
    ) -> list[Codec]:
        """Give each number as many knots as its most precise table can resolve."""
        ones = [1] * len(learned)
        shares = self._workload.allocate_shares(ones, n_rows, rho, self._neighbors)
        max_shares = np.zeros(len(learned))
        for marginal, share in shares.items():
            np.maximum.at(max_shares, [*marginal], share)
        signals = [
            n_rows / max(compute_count_scale(share * rho, self._neighbors), 1)
            for share in max_shares
        ]

        def build_codecs(max_knots: int) -> list[Codec]:
            return [
                _assign_column_knots(column, spec, signal, max_knots)
                for column, spec, signal in zip(
                    learned, self._specs, signals, strict=True
                )
            ]

        max_knots = MAX_KNOTS
        while max_knots > MIN_KNOT_LIMIT:
            sizes = [codec.basis.shape[1] for codec in build_codecs(max_knots)]
            if sum(prod(sizes[c] for c in m) for m in shares) <= _PREFERRED_CELLS:
                break
            max_knots = max(3 * max_knots // 4, MIN_KNOT_LIMIT)
        codecs = build_codecs(max_knots)
        for marginal in shares:
            if not is_countable([codecs[i] for i in marginal]):
                for i in marginal:
                    if isinstance(codec := codecs[i], NumberCodec):
                        codecs[i] = replace(codec, basis=round_basis(codec.basis))
        return codecs


def _assign_column_knots(
    column: LearnedColumn, spec: ColumnSpec, signal: float, max_knots: int
) -> Codec:
    codec = column.codec
    if not isinstance(codec, NumberCodec) or not isinstance(spec, NumberSpec):
        return codec
    if spec.bins is not None:
        return replace(codec, basis=build_declared_basis(codec, spec.bins))
    n_knots = count_knots(column, signal, max_knots)
    return replace(codec, basis=build_quantile_basis(column, n_knots, signal))


def convert_histogram(
    name: Hashable, histogram: CodeHistogram, is_subsample: bool
) -> Measurement:
    """Return a histogram from domain learning as a measurement of the column `name`."""
    bins, counts, scale = histogram.bins, histogram.counts, histogram.noise_scale
    if is_subsample:  # Subsampling adds a variance of about the mean count.
        scale = float(np.sqrt(scale**2 + counts.clip(0).sum() / max(len(counts), 1)))
    bases = None
    if not np.array_equal(bins, np.arange(len(counts))):
        bases = [bins[:, None] == np.arange(len(counts))]
    return Measurement(MeasurementKind.HISTOGRAM, (name,), counts, scale, None, bases)


def _count_min_knots(spec: ColumnSpec, n_learned: int = _LEARNED_LEVELS[0]) -> int:
    """Return the knot count that the cell limit reserves for a column."""
    if isinstance(spec, LevelCodec):
        return spec.n_codes
    if isinstance(spec, LevelSpec):
        return n_learned + 2  # With the pooled and the missing level.
    bins = len(spec.bins) if isinstance(spec.bins, np.ndarray) else spec.bins
    max_bins = bins or MIN_KNOT_LIMIT
    if spec.step and spec.is_bounded:
        max_bins = min(max_bins, int((spec.high - spec.low) / spec.step))
    return max_bins + 1 + len(spec.point_masses)
