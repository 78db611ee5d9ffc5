"""Each release's factor of the likelihood, for MH, PMMH or MHAAR."""

from collections.abc import Callable
from typing import ClassVar

import numpy as np

from ..._utils.typing import Array
from ..._utils.validation import check_option
from ...mcmc.metropolis import AveragedFactor, DensityFactor, Factor
from ...mcmc.weights import logsumexp
from ...privacy.mechanisms.statistics import Mechanism
from .._normal_laplace import compute_normal_logpdf
from ._distributions import (
    NoisyMeanDistribution,
    NoisyRecordDistribution,
    OrderStatisticDistribution,
    check_integer_range,
    compute_noise_cdf,
    compute_noise_logpdf,
    get_range_width,
)
from ._holder import NoisyStatistic
from ._populations import Population

MAX_IMPUTED_RECORDS = 100_000
_TINY = 1e-300


def choose_sampler(population: Population, mechanism: Mechanism, sampler: str) -> str:
    """Return the sampler for a release, or raise if `sampler` is unsupported."""
    aggregate = mechanism.statistic.aggregate
    check_integer_range(population, mechanism.statistic)
    options: tuple[str, ...]
    if mechanism.is_exact:
        context, options = "Without noise", ("mh",)
    else:
        context = f"With aggregate={aggregate!r}"
        options = LIKELIHOODS[aggregate].samplers
    if check_option(f"{context}, sampler", sampler, ["auto", *options]) == "auto":
        return options[0]
    imputes_records = sampler == "mhaar" and aggregate == "each"
    if imputes_records and mechanism.n_records > MAX_IMPUTED_RECORDS:
        raise ValueError(
            f"MHAAR imputes at most {MAX_IMPUTED_RECORDS:,} records. Use sampler='mh'."
        )
    return sampler


class ReleaseLikelihood:
    """The likelihood of one release, as a function of the chains' positions.

    `compute_approximate_log_likelihood` is a cheap, deterministic log-likelihood that
    initialises the chains. It is exact wherever a closed form exists, and then it is
    what "mh" uses. `samplers` lists those that a noisy release supports, with the
    default first.
    """

    samplers: ClassVar[tuple[str, ...]]

    def __init__(
        self,
        population: Population,
        release: NoisyStatistic,
        parameters: Callable[[Array], Array],
        n_candidates: int,
        rng: np.random.Generator,
    ) -> None:
        self._population, self._mechanism = population, release.mechanism
        self._statistic, self._values = release.statistic, np.array(release.values)
        self._parameters, self._n_candidates, self._rng = parameters, n_candidates, rng
        self._initialize_state()

    def _initialize_state(self) -> None:
        raise NotImplementedError

    def compute_approximate_log_likelihood(self, position: Array) -> Array:
        """Return a deterministic log-likelihood of each position."""
        raise NotImplementedError

    def _sample_latents(self, position: Array, proposal: Array) -> Array:
        raise NotImplementedError

    def _compute_log_weights(
        self, latents: Array, position: Array, proposal: Array
    ) -> Array:
        raise NotImplementedError

    def make_factor(self, sampler: str) -> Factor:
        """Return the factor that `sampler` uses."""
        if sampler == "mhaar":
            return AveragedFactor(
                self._sample_latents, self._compute_log_weights, self._rng
            )
        return DensityFactor(self.compute_approximate_log_likelihood)


class _MeanLikelihood(ReleaseLikelihood):
    """The latent is the true mean."""

    samplers = ("mh", "pmmh", "mhaar")

    def _initialize_state(self) -> None:
        self._distribution = NoisyMeanDistribution(self._population, self._mechanism)
        self._scale = self._mechanism.scale

    def compute_approximate_log_likelihood(self, position: Array) -> Array:
        return self._distribution.logpdf(self._values[0], self._parameters(position))

    def _compute_noise_logpdf(self, latents: Array) -> Array:
        return compute_noise_logpdf(
            self._statistic.noise, self._values[0] - latents, self._scale
        )

    def _estimate_log_likelihood(self, position: Array) -> Array:
        mean, sd = self._distribution.compute_moments(self._parameters(position))
        latents = self._rng.normal(mean, sd, (self._n_candidates, len(position))).T
        return logsumexp(self._compute_noise_logpdf(latents))

    def _sample_latents(self, position: Array, proposal: Array) -> Array:
        # Candidates come from one normal that covers the distributions at both
        # positions.
        theta = self._parameters(np.vstack([position, proposal]))
        means, sds = np.reshape(
            self._distribution.compute_moments(theta), (2, 2, -1, 1, 1)
        )
        center = means.mean(axis=0)
        proposal_sd = np.sqrt((sds**2 + (means - center) ** 2).mean(axis=0))
        self._proposal_state = position, means, sds, center, proposal_sd
        return self._rng.normal(
            center, proposal_sd, (len(position), 1, self._n_candidates)
        )

    def _compute_log_weights(
        self, latents: Array, position: Array, proposal: Array
    ) -> Array:
        first, means, sds, center, proposal_sd = self._proposal_state
        side = int(position is not first)
        return (
            self._compute_noise_logpdf(latents)
            + compute_normal_logpdf(latents, means[side], sds[side])
            - compute_normal_logpdf(latents, center, proposal_sd)
        )

    def make_factor(self, sampler: str) -> Factor:
        if sampler == "pmmh":
            return DensityFactor(self._estimate_log_likelihood)
        return super().make_factor(sampler)


class _OrderLikelihood(ReleaseLikelihood):
    """The latent is the base noise of a whole data set."""

    samplers = ("mhaar",)

    def _initialize_state(self) -> None:
        self._resolution = 1e-7 * get_range_width(self._statistic)
        shape = (1, 6, self._mechanism.n_records)
        self._fixed_base = self._population._draw_base(self._rng, shape)

    def _simulate_residuals(self, base: Array, position: Array) -> tuple[Array, Array]:
        records = self._population._make_records(base, self._parameters(position))
        values, scales = self._mechanism.compute_order_statistic(records)
        return self._values[0] - values, scales

    def compute_approximate_log_likelihood(self, position: Array) -> Array:
        residuals, scales = self._simulate_residuals(self._fixed_base, position)
        scale = scales.mean(axis=1) + residuals.std(axis=1) + self._resolution
        return compute_noise_logpdf("laplace", residuals.mean(axis=1), scale)

    def _sample_latents(self, position: Array, proposal: Array) -> Array:
        shape = (len(position), 1, self._n_candidates, self._mechanism.n_records)
        return self._population._draw_base(self._rng, shape)

    def _compute_log_weights(
        self, latents: Array, position: Array, proposal: Array
    ) -> Array:
        return compute_noise_logpdf(
            "laplace", *self._simulate_residuals(latents, position)
        )

    def make_factor(self, sampler: str) -> Factor:
        if sampler == "mhaar":
            return super().make_factor(sampler)
        edges = self._values[0] + np.array([-1.0, 1.0]) * self._resolution
        distribution = OrderStatisticDistribution(
            self._population, self._mechanism, edges
        )
        return DensityFactor(
            lambda position: np.log(
                distribution.compute_probabilities(self._parameters(position))[:, 1]
                + _TINY
            )
        )


class _LocalLikelihood(ReleaseLikelihood):
    """The latents are the base noise of each record."""

    samplers = ("mh", "mhaar")

    def _initialize_state(self) -> None:
        self._distribution = NoisyRecordDistribution(
            self._population, self._mechanism, self._values
        )
        self._is_binary = self._statistic.noise == "randomized-response"
        bins = self._distribution.edges.searchsorted(self._values)
        occupied, self._counts = np.unique(
            self._values.astype(int) if self._is_binary else bins, return_counts=True
        )
        self._distribution.select_bins(occupied)
        self._scale = self._mechanism.scale

    def compute_approximate_log_likelihood(self, position: Array) -> Array:
        probabilities = self._distribution.compute_probabilities(
            self._parameters(position)
        )
        return np.log(probabilities + _TINY) @ self._counts

    def _sample_latents(self, position: Array, proposal: Array) -> Array:
        shape = (len(position), len(self._values), self._n_candidates)
        return self._population._draw_base(self._rng, shape)

    def _compute_log_weights(
        self, latents: Array, position: Array, proposal: Array
    ) -> Array:
        records = self._population._make_records(latents, self._parameters(position))
        values, observed = self._statistic.transform(records), self._values[:, None]
        if not self._is_binary:
            return compute_noise_logpdf(
                self._statistic.noise, observed - values, self._scale
            )
        margins = (
            (2 * observed - 1) * (values - self._distribution.edges[0]) / self._scale
        )
        return np.log(compute_noise_cdf("laplace", margins) + _TINY)


LIKELIHOODS: dict[str, type[ReleaseLikelihood]] = {
    "mean": _MeanLikelihood,
    "median": _OrderLikelihood,
    "max": _OrderLikelihood,
    "each": _LocalLikelihood,
}
