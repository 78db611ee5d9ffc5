"""The distribution of a released statistic given θ, after clipping and noise."""

import numpy as np
from scipy.special import betainc, expit, ndtr

from ..._utils.typing import Array
from ...privacy.mechanisms.statistics import Mechanism, StatisticSpec
from .._normal_laplace import compute_normal_laplace_logpdf, compute_normal_logpdf
from ._populations import Population

MAX_INTEGERS = 20_000
# Tanh-sinh quadrature on (0, 1), which handles a quantile function's singularities.
_GRID = np.linspace(-3, 3, 41)
_NODES = expit(np.pi * np.sinh(_GRID))
_WEIGHTS = np.cosh(_GRID) * _NODES * (1 - _NODES)
_WEIGHTS /= _WEIGHTS.sum()


def compute_noise_logpdf(noise: str, residual: Array, scale: Array | float) -> Array:
    """Return the log density of Gaussian or Laplace noise."""
    if noise == "gaussian":
        return compute_normal_logpdf(residual, 0.0, scale)
    return -np.abs(residual) / scale - np.log(2 * scale)


def compute_noise_cdf(noise: str, z: Array) -> Array:
    """Return the cdf of Gaussian or Laplace noise of scale 1."""
    if noise == "gaussian":
        return ndtr(z)
    tail = np.exp(-np.abs(z)) / 2
    return np.where(z < 0, tail, 1 - tail)


def get_range_width(statistic: StatisticSpec) -> float:
    """Return the length of the range of a transformed record."""
    low, high = statistic.range
    return high - low


def check_integer_range(population: Population, statistic: StatisticSpec) -> None:
    """Raise ValueError if a discrete population's bounds exceed `MAX_INTEGERS`."""
    if population.discrete and np.ptp(statistic.bounds) > MAX_INTEGERS:
        raise ValueError(
            f"For a discrete population, bounds may span at most {MAX_INTEGERS:,} "
            "integers. Narrow them, or use a continuous family."
        )


class Partition:
    """A partition of the real line, with one transformed value for each cell.

    The cuts hold `cuts` and every record whose transformed value is in `levels`.
    Discrete populations get a cell for each integer instead.
    """

    def __init__(
        self,
        population: Population,
        statistic: StatisticSpec,
        levels: Array | tuple[()] = (),
        cuts: Array | tuple[()] = (),
    ) -> None:
        low, high = statistic.bounds
        if population.discrete:
            records = np.arange(np.floor(low), np.ceil(high) + 1)
            self._cuts = records[:-1]
        else:
            roots = np.abs(levels) ** (1 / statistic.power)
            points = np.concatenate([[low, 0.0, high], roots, -roots, cuts])
            self._cuts = np.unique(np.clip(points, low, high))
            middles = (self._cuts[1:] + self._cuts[:-1]) / 2
            records = np.concatenate([[low], middles, [high]])
        self._population, self.values = population, statistic.transform(records)

    def compute_masses(self, theta: Array) -> Array:
        """Return the probability of each cell, of shape (n_chains, n_cells)."""
        return _difference_cdf(self._population._cdf(self._cuts[None], theta))


def _difference_cdf(cumulative: Array) -> Array:
    """Return the probabilities of the bins between, below and above cdf values."""
    masses = np.ones((len(cumulative), cumulative.shape[1] + 1))
    masses[:, :-1] = cumulative
    masses[:, 1:] -= cumulative
    return np.maximum(masses, 0.0)


class NoisyMeanDistribution:
    """A noisy mean, where the true mean is normal by the central limit theorem."""

    def __init__(self, population: Population, mechanism: Mechanism) -> None:
        self._population, self._statistic = population, mechanism.statistic
        self._n_records, self._scale = mechanism.n_records, mechanism.scale
        self._min_sd = 1e-12 * get_range_width(self._statistic)
        low, high = self._statistic.bounds
        self._cuts = np.unique([low, np.clip(0.0, low, high), high])[None]
        self._cells = (
            Partition(population, self._statistic) if population.discrete else None
        )

    def _make_quadrature(self, theta: Array) -> tuple[Array, Array]:
        """Return values of a transformed record, and their probabilities."""
        if self._cells is not None:
            return self._cells.values, self._cells.compute_masses(theta)
        cumulative = self._population._cdf(self._cuts, theta)
        masses, flat = _difference_cdf(cumulative), (len(theta), -1)
        # Integrate over probability, between the kinks at the bounds and at zero.
        inner = masses[:, 1:-1, None]
        records = self._population._ppf(
            np.minimum(cumulative[:, :-1, None] + inner * _NODES, 1.0), theta
        )
        limits = np.broadcast_to(self._statistic.bounds, (len(theta), 2))
        return (
            self._statistic.transform(np.hstack([records.reshape(flat), limits])),
            np.hstack([(inner * _WEIGHTS).reshape(flat), masses[:, [0, -1]]]),
        )

    def compute_moments(self, theta: Array) -> tuple[Array, Array]:
        """Return the mean and the sd of the statistic before noise."""
        values, weights = self._make_quadrature(theta)
        mean = (weights * values).sum(axis=1)
        variance = (weights * (values - mean[:, None]) ** 2).sum(axis=1)
        return mean, np.sqrt(variance / self._n_records) + self._min_sd

    def logpdf(self, y: Array | float, theta: Array) -> Array:
        """Return the log density of the release, with chains on the last axis."""
        mean, sd = self.compute_moments(theta)
        if self._statistic.noise == "laplace" and self._scale > 0:
            return compute_normal_laplace_logpdf(y, mean, sd, self._scale)
        return compute_normal_logpdf(y, mean, np.hypot(sd, self._scale))


class NoisyRecordDistribution:
    """The bin in which one noisy record falls.

    Bins are narrow relative to the noise and the population, so little information is
    lost, and a likelihood costs the same for any number of records. They are finest
    between the minimum and the maximum of `typical`.
    """

    def __init__(
        self, population: Population, mechanism: Mechanism, typical: Array
    ) -> None:
        statistic, span = mechanism.statistic, get_range_width(mechanism.statistic)
        low, high = statistic.range
        scale = max(mechanism.scale, 1e-12 * span)
        if statistic.noise == "randomized-response":
            self.edges = np.array([(low + high) / 2])
        else:
            first, last = np.clip([typical.min(), typical.max()], low, high)
            margin = 0.0503 * (last - first)  # No edge coincides with a value.
            inner = np.concatenate(
                [
                    statistic.transform(np.linspace(*statistic.bounds, 129)),
                    np.linspace(first - margin, last + margin, 128),
                ]
            )
            # The clipped records at each end get a bin of their own.
            parts = [np.clip(inner, low + 1e-9 * span, high - 1e-9 * span)]
            if statistic.noise == "gaussian":  # Laplace tails add no information.
                tail = mechanism.scale * np.linspace(0.1, 4, 40)
                parts += [low - tail, high + tail]
            # Offset from round numbers, which a discrete record could equal.
            self.edges = np.unique(np.concatenate(parts)) + 1e-10 * span

        # Cells must be finer than the precision that the whole sample can reach.
        count = (
            4 * max(statistic.power, 1) * np.sqrt(mechanism.n_records) * span / scale
        )
        cuts = np.linspace(*statistic.bounds, int(np.clip(count, 256, 2048)))
        self._cells = Partition(population, statistic, self.edges, cuts)
        z = (self.edges - self._cells.values[:, None]) / scale
        below = _difference_cdf(compute_noise_cdf(statistic.noise, z))
        above = _difference_cdf(compute_noise_cdf(statistic.noise, -z[:, ::-1]))[
            :, ::-1
        ]
        # Compute each bin from its nearer tail, where the cdf keeps its precision.
        self._kernel = np.where(np.c_[np.full(len(z), -1.0), z] > 0, above, below)

    def select_bins(self, bins: Array) -> None:
        """Restrict the output to `bins`, so that empty bins are not computed."""
        self._kernel = self._kernel[:, bins]

    def compute_probabilities(self, theta: Array) -> Array:
        """Return the probability of each bin, of shape (n_chains, n_bins)."""
        return self._cells.compute_masses(theta) @ self._kernel


class OrderStatisticDistribution:
    """The bin, among sorted `edges`, of a median or maximum with no noise."""

    def __init__(
        self, population: Population, mechanism: Mechanism, edges: Array
    ) -> None:
        self._cells = Partition(population, mechanism.statistic, edges)
        self._is_below = (self._cells.values[:, None] <= edges).astype(float)
        self._shape = mechanism.rank, mechanism.n_records - mechanism.rank + 1

    def compute_probabilities(self, theta: Array) -> Array:
        """Return the probability of each bin, of shape (n_chains, n_edges + 1)."""
        below = np.minimum(self._cells.compute_masses(theta) @ self._is_below, 1.0)
        return _difference_cdf(betainc(*self._shape, below))
