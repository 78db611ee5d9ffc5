"""Measures the means and cross-products of numbers and of columns of few levels.

Clipping the whole row costs far less noise than bounding each column, so these
moments carry linear relations better than the tables do.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import chdtri

from ..._utils.typing import Array
from ...domain.levels import LevelCodec
from ...domain.numbers import NumberCodec
from ...domain.schema import Codec
from ...domain.whitening import Whitening
from ..accounting.accountant import Accountant
from ..domain_learning import LearnedColumn
from ..mechanisms.marginals import Measurement, MeasurementKind, estimate_margin
from ..mechanisms.moments import BLOCK_ROWS, release_moment_sums, sum_whitened_products
from .resolution import get_masses
from .workload import Workload

_MAX_SHARE = 0.6  # Of the budget, if the moments join all pairs.
_MIN_SHARE = 0.1  # If they join two numbers, which may be collinear.
_MAX_NUMBERS = 30
# Levels add a dimension each, and the noise grows with the dimension. Past these
# sizes a table is as precise.
_MAX_LEVELS, _MAX_DIMENSION = 5, 16
_MAX_ERROR = 0.25  # Of a correlation, beyond which the moments are not measured.
_ROUND_SHARES = 0.2, 0.25, 1.0  # Of what is left of the moments' budget.
_MIN_EIGENVALUE = 0.3  # Of a correlation matrix that needs no further whitening.
_CLIPPED_ROWS = 2  # In noise sds of a sum; clipping fewer only adds noise.
_CLIPPED_SHARES = 0.001, 0.15
_MIN_LOG_RANGES, _MAX_LOG_CORRELATION = 24, 0.95  # A lognormal's at a log sd of 0.45.
_MIN_VARIANCE = 1e-4  # Of a standardised direction; cells are no finer.
_N_SIMULATED_ROWS = 20_000
_MIN_SIGNAL = 4.5  # In noise sds, for a tentative level to have a dimension.


class MomentPlan:
    """Chooses the columns of the moments, and their `share` of the budget `rho`."""

    def __init__(
        self,
        learned: Sequence[LearnedColumn],
        workload: Workload,
        n_rows: float,
        rho: float,
    ) -> None:
        self._learned, self._n_rows = learned, n_rows
        sizes = [_count_dimensions(column) for column in learned]
        numbers = [i for i, c in enumerate(learned) if c.density and sizes[i]]
        self._columns = numbers[-_MAX_NUMBERS:]
        dimension = sum(sizes[i] for i in self._columns)
        for i in sorted(range(len(learned)), key=lambda i: (sizes[i], -i)):
            fits = 0 < sizes[i] < _MAX_LEVELS and dimension + sizes[i] <= _MAX_DIMENSION
            if fits and not learned[i].density:
                self._columns.append(i)
                dimension += sizes[i]
        self._columns.sort()

        self.share = 0.0
        pairs = [*workload.pairs, *workload.with_target]
        if pairs and len(self._columns) > 1:
            shares = workload.allocate_shares(
                [1] * len(learned), n_rows, rho, "replace"
            )
            joined = set(self._columns)
            share = _MAX_SHARE * sum(
                shares[pair] for pair in pairs if {*pair} <= joined
            )
            share = max(share, _MIN_SHARE * (len(numbers) > 1))
            noise = (chdtri(dimension, 0.05) + 1) / np.sqrt(2 * share * rho + 1e-300)
            self.share = share if noise < _MAX_ERROR * n_rows else 0.0

    def measure(
        self,
        codecs: Sequence[Codec],
        codes: Sequence[Array],
        marginals: Sequence[Measurement],
        rho: float,
        accountant: Accountant,
        row_weights: Array | None,
    ) -> list[Measurement]:
        """Return the moments, from rounds that whiten the rows ever better."""
        described = [
            self._build_column_features(i, codecs[i], marginals) for i in self._columns
        ]
        bases, probabilities, weights = zip(*described, strict=True)
        rng = np.random.default_rng(0)  # It simulates public rows, and adds no noise.
        simulated = np.column_stack(
            [
                basis[rng.choice(len(basis), _N_SIMULATED_ROWS, p=p)]
                for basis, p in zip(bases, probabilities, strict=True)
            ]
        )
        if not simulated.shape[1]:
            return []
        weight = np.concatenate(weights)
        is_number = np.concatenate([~np.isin(b, [0, 1]).all(axis=0) for b in bases])
        centre = np.ma.masked_invalid(simulated).mean(axis=0).filled(0)
        centred = np.nan_to_num(simulated - centre)
        spread = np.where(centred.std(axis=0) > 0, centred.std(axis=0), 1.0)
        matrix = (
            _invert_root(_compute_covariance(centred / spread))
            / spread[:, None]
            * weight
        )
        radius = self._choose_radius(np.linalg.norm(centred @ matrix, axis=1), rho)
        whitening = Whitening(centre, matrix, radius)

        names = tuple(codecs[i].name for i in self._columns)
        parts = [
            (basis, codes[i]) for basis, i in zip(bases, self._columns, strict=True)
        ]
        measurements: list[Measurement] = []
        remaining_rho = rho
        for share in _ROUND_SHARES:
            blocks = (
                np.column_stack(
                    [basis[own[i : i + BLOCK_ROWS]] for basis, own in parts]
                )
                for i in range(0, len(codes[0]), BLOCK_ROWS)
            )
            exact = sum_whitened_products(blocks, whitening, row_weights)
            sums, scale = release_moment_sums(
                exact,
                radius,
                share * remaining_rho,
                accountant,
                row_weights is not None,
            )
            sums[0, 0], remaining_rho = self._n_rows, remaining_rho * (1 - share)
            latest = Measurement(
                MeasurementKind.MOMENTS, names, sums, scale, whitening, bases
            )
            if measurements and measurements[-1].whitening is whitening:
                latest = _pool_measurements(measurements.pop(), latest)
            measurements.append(latest)
            whitening = _improve_whitening(latest, whitening, is_number)
        return measurements

    def _build_column_features(
        self, index: int, codec: Codec, marginals: Sequence[Measurement]
    ) -> tuple[Array, Array, Array]:
        """Return a column's numbers and probability by code, and the numbers' weights.

        An indicator's weight is the geometric mean of 1 and its relative sd. A rare
        level then neither fills the radius nor falls below the noise.
        """
        counts, sd = estimate_margin(codec, marginals)
        if isinstance(codec, LevelCodec):
            probabilities = counts.clip(sd / 10) / counts.clip(sd / 10).sum()
            is_tentative = np.isin(np.arange(codec.n_codes), codec.tentative)
            is_indicated = counts > np.where(is_tentative, _MIN_SIGNAL, 1) * sd
            is_indicated[counts.argmax()] = False
            numbers = np.empty((codec.n_codes, 0))
        else:
            density = self._learned[index].density
            assert density is not None
            probabilities, numbers = (
                density.probabilities,
                _list_scales(self._learned[index]),
            )
            is_indicated = np.isnan(codec.centres) & (counts[-1] > _MIN_SIGNAL * sd)
        shares = probabilities[is_indicated]
        weights = np.r_[
            np.full(numbers.shape[1], numbers.shape[1] ** -0.25 if numbers.size else 1),
            (4 * shares * (1 - shares)) ** 0.25,
        ]
        basis = np.c_[numbers, np.eye(codec.n_codes)[:, is_indicated]]
        return basis, probabilities, weights

    def _choose_radius(self, norms: Array, rho: float) -> float:
        """Return the quantile of simulated `norms` that balances clipping and noise."""
        noise = (np.quantile(norms, 0.95) ** 2 + 1) / np.sqrt(2 * rho)
        share = np.clip(_CLIPPED_ROWS * noise / self._n_rows, *_CLIPPED_SHARES)
        return max(float(np.quantile(norms, 1 - share)), 1.0)


def _count_dimensions(column: LearnedColumn) -> int:
    codec = column.codec
    n_values = codec.n_codes - len(codec.tentative)
    if isinstance(codec, LevelCodec):
        return max(n_values - 1, 0)
    return _list_scales(column).shape[1] if n_values > 1 else 0


def _list_scales(column: LearnedColumn) -> Array:
    """Return a number's value at each code, and its logarithm if it is skewed.

    Analyses of a skewed, positive number mostly use its logarithm.
    """
    assert isinstance(column.codec, NumberCodec) and column.density is not None
    values, masses = column.codec.centres, get_masses(column)
    is_known = np.isfinite(values)
    if len(masses) >= _MIN_LOG_RANGES and (values[is_known] > 0).all():
        both = np.c_[values, np.log(values)]
        weights = column.density.probabilities[is_known]
        covariance = np.cov(both[is_known].T, aweights=weights, ddof=0)
        if (
            covariance[0, 1]
            < _MAX_LOG_CORRELATION * covariance.diagonal().prod() ** 0.5
        ):
            return both
    return values[:, None]


def _compute_covariance(rows: Array) -> Array:
    return rows.T @ rows / len(rows)


def _invert_root(covariance: Array) -> Array:
    """Return the symmetric inverse root, which keeps each coordinate's meaning."""
    variances, axes = np.linalg.eigh(covariance)
    return axes / np.sqrt(variances.clip(_MIN_VARIANCE)) @ axes.T


def _pool_measurements(first: Measurement, second: Measurement) -> Measurement:
    """Pool two measurements of the same sums, by inverse variance."""
    first_variance, second_variance = first.noise_scale**2, second.noise_scale**2
    weight = first_variance / (first_variance + second_variance)
    values = first.values + weight * (second.values - first.values)
    return replace(first, values=values, noise_scale=(weight * second_variance) ** 0.5)


def _improve_whitening(
    m: Measurement, whitening: Whitening, is_number: Array
) -> Whitening:
    """Return a map under which the numbers are white given the indicators.

    If they are not collinear, it is `whitening` itself.
    """
    n_rows, size = m.values[0, 0], len(is_number)
    means = m.values[0, 1:] / n_rows
    variances, axes = np.linalg.eigh(m.values[1:, 1:] / n_rows - np.outer(means, means))
    # Directions that the noise hides are stretched no further than it can show.
    error = max(m.noise_scale / n_rows * size**0.5, _MIN_VARIANCE)
    covariance = axes * (variances.clip(0) + error) @ axes.T
    precision = np.linalg.inv(covariance)[:, is_number]
    residual = np.linalg.inv(precision[is_number])
    least = np.linalg.eigvalsh(residual).min(initial=np.inf)
    if least + error > _MIN_EIGENVALUE * covariance.diagonal()[is_number].max(
        initial=0
    ):
        return whitening
    matrix = np.eye(size)
    matrix[:, is_number] = precision @ residual @ _invert_root(residual)
    return replace(whitening, matrix=whitening.matrix @ matrix)
