"""The analyst's side of a noisy statistic."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from ..._utils.typing import Array, Seed
from ..._utils.validation import (
    ParameterCheck,
    check_count,
    check_fraction,
    check_parameters,
    make_rng,
)
from ...mcmc.diagnostics import compute_diagnostics, warn_unless_converged
from ...mcmc.metropolis import RandomWalk
from ...privacy.accounting.budget import PrivacyBudget
from ...privacy.accounting.guarantee import compose_parallel_guarantees
from ...privacy.mechanisms.statistics import Mechanism
from .._messages import read_messages
from .._weighted_draws import WeightedDrawsEstimator
from ._fisher import rank_statistics
from ._holder import (
    NoisyStatistic,
    Statistic,
    StatisticHolder,
    check_statistics,
    merge_local_releases,
)
from ._likelihoods import LIKELIHOODS, choose_sampler
from ._populations import Population, check_population
from ._prior import IndependentPrior

_N_ADAPTATION_ITERATIONS = 300
_MAX_DOUBLINGS = 3
_N_RANKING_POINTS = 12
_PARAMETER_CHECKS: dict[str, ParameterCheck] = {
    "n_candidates": partial(check_count, minimum=2),
    "n_chains": partial(check_count, minimum=2),
    "n_iterations": partial(check_count, minimum=20),
}


class NoisyStatisticPosterior(WeightedDrawsEstimator):
    """Posterior of a population's parameters, given noisy statistics of a sample.

    `fit_releases` needs only the messages of a :class:`StatisticHolder`. `fit` also
    releases the statistic.

    Parameters
    ----------
    population : Population
        The family of the records.
    prior : frozen scipy.stats distribution, or a list or dict of them
        A proper prior for each of the population's parameters.
    statistic : Statistic, list of Statistic or None, default=None
        What `fit` releases. Given a list, it releases the first on a pilot
        sample, and the one with the lowest expected error on the other records.
    epsilon, delta, mu : float
        The privacy level of `fit`, as in :class:`StatisticHolder`.
    pilot_fraction : float, default=0.1
        The fraction of the records in the pilot sample.
    sampler : {"auto", "mh", "pmmh", "mhaar"}, default="auto"
        "auto" is MHAAR for a noisy median or maximum, and otherwise MH on the
        likelihood itself. PMMH supports means only.
    n_candidates : int, default=10
        The number of latent draws in a step of PMMH or MHAAR.
    n_chains : int, default=16
        The number of chains, which run as one array.
    n_iterations : int, default=1000
        The length of each chain, of which the first quarter is warm-up. Chains that
        have not converged are extended, up to eight times as long.
    budget : PrivacyBudget or None, default=None
        A limit shared with other releases. Each call of `fit` is charged once.
    noise_seed : int, Generator or None, default=None
        For experiments on public data: repeatable noise, and no guarantee.
    random_state : int, Generator, RandomState or None, default=None
        Seeds the chains and the pilot sample. It never seeds the privacy noise.

    Attributes
    ----------
    parameter_names_ : ndarray of shape (n_parameters,)
        The columns of `sample_posterior`.
    releases_ : list of NoisyStatistic
        What was released. After a pilot, the last holds the chosen statistic.
    chains_ : ndarray of shape (n_chains, n_draws, n_parameters)
        The posterior draws.
    diagnostics_ : Diagnostics
        `max_rhat` and `min_ess` over the parameters.
    privacy_ : Guarantee
        The guarantee of all releases together.

    References
    ----------
    Alparslan and Yıldırım, "Statistic Selection and MCMC for Differentially
    Private Bayesian Estimation", 2022, arXiv:2203.13377.

    Examples
    --------
    >>> import numpy as np
    >>> from scipy import stats
    >>> from sksynthbayes.direct import NoisyStatisticPosterior, NormalMean, Statistic
    >>> records = np.random.default_rng(0).normal(3.0, 1.0, 2000)
    >>> model = NoisyStatisticPosterior(
    ...     NormalMean(sd=1.0), stats.norm(0, 10), Statistic(bounds=(-10, 10))
    ... )
    >>> model.fit(records).credible_interval().round()
    array([[3., 3.]])
    """

    def __init__(
        self,
        population: Population,
        prior: Any,
        statistic: Statistic | Sequence[Statistic] | None = None,
        *,
        epsilon: float = 1.0,
        delta: float = 1e-9,
        mu: float | None = None,
        pilot_fraction: float = 0.1,
        sampler: str = "auto",
        n_candidates: int = 10,
        n_chains: int = 16,
        n_iterations: int = 1000,
        budget: PrivacyBudget | None = None,
        noise_seed: Seed = None,
        random_state: Seed = None,
    ) -> None:
        self.population = population
        self.prior = prior
        self.statistic = statistic
        self.epsilon = epsilon
        self.delta = delta
        self.mu = mu
        self.pilot_fraction = pilot_fraction
        self.sampler = sampler
        self.n_candidates = n_candidates
        self.n_chains = n_chains
        self.n_iterations = n_iterations
        self.budget = budget
        self.noise_seed = noise_seed
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Release `statistic` with noise, and infer the parameters from it.

        Parameters
        ----------
        X : array-like of shape (n_records,) or (n_records, 1)
            Private records.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted estimator.
        """
        prior, rng = self._check_parameters()
        candidates = check_statistics("statistic", self.statistic)
        holder = StatisticHolder(
            X,
            self.epsilon,
            delta=self.delta,
            mu=self.mu,
            budget=self.budget,
            noise_seed=self.noise_seed,
            random_state=rng,
        )
        n_pilot = 0
        if len(candidates) > 1:
            fraction = check_fraction("pilot_fraction", self.pilot_fraction)
            n_pilot = round(fraction * holder.n_unused)
            if not 0 < n_pilot < holder.n_unused:
                raise ValueError(
                    "There are too few records for this pilot_fraction. Change it, or "
                    "give a single statistic."
                )
        for candidate in candidates:  # Validate before the pilot spends budget.
            level = (self.epsilon, self.delta, self.mu)
            mechanism = Mechanism(candidate, holder.n_unused - n_pilot, *level)
            mechanism.check_float_range()
            choose_sampler(self.population, mechanism, self.sampler)

        releases, statistic = [], candidates[0]
        if n_pilot:
            releases.append(holder.release(statistic, n_pilot))
            self._run_chains(releases, prior, rng)
            statistic = self.rank(candidates, holder.n_unused)["statistic"].iloc[0]
        releases.append(holder.release(statistic))
        return self._infer_posterior(releases, prior, rng)

    def fit_releases(
        self, releases: NoisyStatistic | str | Iterable[NoisyStatistic | str]
    ) -> Self:
        """Infer the parameters from released statistics. This spends no privacy.

        Parameters
        ----------
        releases : NoisyStatistic, str or an iterable of them
            Messages or their JSON, about disjoint sets of records.

        Returns
        -------
        self
            The fitted estimator.
        """
        prior, rng = self._check_parameters()
        return self._infer_posterior(
            read_messages("releases", releases, NoisyStatistic), prior, rng
        )

    def rank(self, candidates: Sequence[Statistic], n_records: int) -> pd.DataFrame:
        """Rank statistics for a further release, averaging over the posterior.

        Parameters
        ----------
        candidates : list of Statistic
            The statistics to compare, at the privacy level of the last release.
        n_records : int
            The number of records that the further release will use.

        Returns
        -------
        DataFrame
            As from :func:`rank_statistics`, best first.
        """
        draws, last = self._get_weighted_draws()[0], self.releases_[-1]
        # Evenly spaced in the first parameter, which has less variance than a random
        # subset.
        ranks = (np.arange(_N_RANKING_POINTS) + 0.5) / _N_RANKING_POINTS * len(draws)
        return rank_statistics(
            self.population,
            candidates,
            draws[np.argsort(draws[:, 0])[ranks.astype(int)]],
            n_records,
            epsilon=last.epsilon,
            delta=last.delta,
            mu=last.mu,
            n_simulations=500,
            random_state=self.random_state,
        )

    def _check_parameters(self) -> tuple[IndependentPrior, np.random.Generator]:
        check_parameters(self, _PARAMETER_CHECKS)
        prior = IndependentPrior(check_population(self.population), self.prior)
        rng = make_rng(self.random_state)
        # Detect invalid arguments of the family before any release.
        theta = prior.compute_parameters(prior.sample_positions(rng, 2))
        medians = self.population._ppf(np.full((1, 1), 0.5), theta)
        if np.isnan(self.population._cdf(medians, theta)).any():
            raise ValueError(
                "The population's family gives NaN at draws from the prior. Check its "
                "parameters' ranges and its fixed arguments."
            )
        return prior, rng

    def _infer_posterior(
        self,
        releases: list[NoisyStatistic],
        prior: IndependentPrior,
        rng: np.random.Generator,
    ) -> Self:
        self._run_chains(releases, prior, rng)
        warn_unless_converged(
            self.diagnostics_,
            "The chains have not converged, so the intervals may be too narrow",
            "Raise n_iterations or n_candidates and call fit_releases(releases_), "
            "which spends no budget. If the posterior has two distant modes, narrow "
            "the prior.",
            stacklevel=3,
        )
        return self

    def _run_chains(
        self,
        releases: list[NoisyStatistic],
        prior: IndependentPrior,
        rng: np.random.Generator,
    ) -> None:
        merged = merge_local_releases(releases)
        samplers = [
            choose_sampler(self.population, release.mechanism, self.sampler)
            for release in merged
        ]
        # Stored first, so that an interrupted fit keeps the releases that spent budget.
        self.releases_ = list(releases)
        self.privacy_ = compose_parallel_guarantees(
            release.privacy for release in releases
        )
        self.__dict__.pop("chains_", None)
        likelihoods = [
            LIKELIHOODS[release.statistic.aggregate](
                self.population,
                release,
                prior.compute_parameters,
                self.n_candidates,
                rng,
            )
            for release in merged
        ]
        walk = RandomWalk(prior, self.n_chains, rng)
        walk.adapt_proposal(
            lambda position: np.sum(
                [
                    part.compute_approximate_log_likelihood(position)
                    for part in likelihoods
                ],
                0,
            ),
            _N_ADAPTATION_ITERATIONS,
        )
        walk.set_factors(
            [
                part.make_factor(name)
                for part, name in zip(likelihoods, samplers, strict=True)
            ]
        )
        walk.tune_step_size(self.n_iterations // 4)
        trace = walk.sample(self.n_iterations - self.n_iterations // 4)
        for doubling in range(_MAX_DOUBLINGS + 1):
            self.diagnostics_ = compute_diagnostics(trace.T)
            if self.diagnostics_.converged or doubling == _MAX_DOUBLINGS:
                break
            trace = np.concatenate([trace, walk.sample(len(trace))])
        self.chains_ = prior.compute_parameters(trace).swapaxes(0, 1)
        self.parameter_names_ = np.array([*self.population.parameters], dtype=object)

    def _get_weighted_draws(self) -> tuple[Array, Array]:
        check_is_fitted(self, "chains_")
        draws = self.chains_.reshape(-1, self.chains_.shape[-1])
        return draws, np.full(len(draws), 1 / len(draws))
