"""From noisy measurements to the engine's plain arrays. All is post-processing."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from .._utils.typing import Array
from ..domain.density.estimate import CodeHistogram, fit_density
from ..domain.levels import LevelCodec
from ..domain.schema import Codec, Schema
from ..inference.features import Axis, MomentFeatures, ScoreFeatures
from ..inference.problem import Columns, NoisySum, Variable
from ..inference.scope import marginalize_table
from ..privacy.mechanisms.marginals import Measurement, MeasurementKind, estimate_margin
from ..privacy.mechanisms.moments import DIAGONAL_NOISE


def compute_noise_sds(measurement: Measurement) -> Array:
    """Return the noise sd of each value of a measurement."""
    sds = np.full(np.shape(measurement.values), measurement.noise_scale, dtype=float)
    if measurement.whitening is not None:
        np.fill_diagonal(sds, DIAGONAL_NOISE * measurement.noise_scale)
        sds[0, 0] = 0.0
    return sds


def convert_scores(m: Measurement, columns: Sequence[int]) -> NoisySum:
    """Return a measurement of scores, whose columns have the indices `columns`."""
    features = ScoreFeatures(columns, m.compute_scores, len(m.values) - 1)
    values = np.pad(m.values, (0, 1))
    sds = np.pad(compute_noise_sds(m), (0, 1), constant_values=np.inf)
    return NoisySum(features, values[features.triangle], sds[features.triangle])


class Evidence:
    """A release's measurements, by column index.

    Without a public `n_rows`, it is estimated from the marginals' totals.
    """

    def __init__(
        self, schema: Schema, measurements: Sequence[Measurement], n_rows: int | None
    ) -> None:
        self._schema, self._measurements = schema, measurements
        marginals = [m for m in measurements if m.kind == MeasurementKind.MARGINAL]
        if n_rows is None:
            weights = [
                1 / m.values.size / max(m.noise_scale, 0.1) ** 2 for m in marginals
            ]
            total = np.average([m.values.sum() for m in marginals], weights=weights)
            n_rows = max(round(total), 1)
        self.n_rows = n_rows
        self._axes: dict[tuple[int, bytes], Axis] = {}
        self._tables: dict[int, list[set[int]]] = {}
        for m in marginals:
            if self._is_informative(m):
                columns = {schema.positions[name] for name in m.columns}
                for column in columns:
                    self._tables.setdefault(column, []).append(columns)

    def _is_informative(self, table: Measurement) -> bool:
        """Return whether a quarter of the rows exceeds the noise of a coarse cell."""
        error = table.noise_scale * max(table.values.size / 16, 1) ** 0.25
        return self.n_rows / 4 > error

    def is_measured(self, term: Columns) -> bool:
        """Return whether a table shows the joint behaviour of these columns."""
        varying = {c for c in term if self._schema.codecs[c].n_codes > 1}
        tables = self._tables.get(min(varying), []) if varying else [varying]
        return any(varying <= columns for columns in tables)

    @cached_property
    def sums(self) -> list[NoisySum]:
        """The measurements; of a table that is mostly noise, only its margins."""
        sums = []
        for m in self._measurements:
            own = self._convert_measurement(m)
            if m.kind == MeasurementKind.MARGINAL and not self._is_informative(m):
                sums += [marginalize_table(own, [column]) for column in own.columns]
            else:
                sums.append(own)
        return sums

    def _convert_measurement(self, m: Measurement) -> NoisySum:
        columns = [self._schema.positions[name] for name in m.columns]
        if m.kind == MeasurementKind.SCORES:
            return convert_scores(m, columns)
        bases = m.get_bases([self._schema.codecs[c] for c in columns])
        values, sds = m.values, compute_noise_sds(m)
        if m.whitening is not None:
            ends = np.cumsum([basis.shape[1] for basis in bases])[:-1]
            centres, rows = (
                np.split(a, ends) for a in (m.whitening.centre, m.whitening.matrix)
            )
            loadings = [
                np.nan_to_num(basis - centre) @ matrix
                for basis, centre, matrix in zip(bases, centres, rows, strict=True)
            ]
            features = MomentFeatures(columns, loadings, m.whitening.radius)
            return NoisySum(features, values[features.triangle], sds[features.triangle])
        if not (is_counted := bases[0].any(axis=1)).all():
            bases = [np.c_[bases[0], ~is_counted]]
            values, sds = np.r_[values, 0], np.r_[sds, np.inf]
        axes = tuple(map(self._get_axis, columns, bases, strict=False))
        return NoisySum(axes, values.ravel().astype(float), sds.ravel())

    def _get_axis(self, column: int, basis: Array) -> Axis:
        """Return one shared object for equal axes."""
        axis = Axis.from_basis(column, basis)
        key = column, axis.indices.tobytes() + axis.fractions.tobytes()
        return self._axes.setdefault(key, axis)

    @cached_property
    def variables(self) -> list[Variable]:
        """Each column, with a base measure from its own counts."""
        by_column: dict[object, list[Measurement]] = {}
        for m in self._measurements:
            for name in m.columns:
                by_column.setdefault(name, []).append(m)
        return [self._build_variable(c, by_column[c.name]) for c in self._schema.codecs]

    def _build_variable(
        self, codec: Codec, measurements: Sequence[Measurement]
    ) -> Variable:
        counts, sd = estimate_margin(codec, measurements)
        if isinstance(codec, LevelCodec):
            counts = estimate_positive_counts(counts, sd)
            is_range = np.zeros(codec.n_codes, bool)
            return Variable(counts / counts.sum(), codec.ranks, is_range)
        histograms = []
        for m in measurements:
            if m.kind == MeasurementKind.HISTOGRAM:
                (basis,) = m.get_bases([codec])
                bins = np.where(basis.any(axis=1), basis.argmax(axis=1), -1)
                histograms.append(CodeHistogram(bins, m.values, m.noise_scale))
        if (codec.basis.max(axis=1) == 1).all():
            histograms.append(CodeHistogram(codec.basis.argmax(axis=1), counts, sd))
        density = fit_density(codec, histograms, self.n_rows)
        return Variable(
            density.probabilities,
            codec.centres,
            codec.widths > 0,
            density.draw_log_ratios,
        )


def estimate_positive_counts(counts: Array, sd: float) -> Array:
    """Return positive counts, which differ from `counts` only within the noise."""
    return (counts + np.sqrt(counts**2 + sd**2)) / 2
