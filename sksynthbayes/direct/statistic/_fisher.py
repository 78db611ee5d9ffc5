"""Fisher information of a noisy release, and the ranking of statistics by it."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import gen_batches

from ..._utils.typing import Array, Seed
from ..._utils.validation import check_count, make_rng
from ...mcmc.weights import logsumexp
from ...privacy.mechanisms.statistics import Mechanism
from ._distributions import (
    NoisyMeanDistribution,
    NoisyRecordDistribution,
    OrderStatisticDistribution,
    check_integer_range,
    compute_noise_logpdf,
    get_range_width,
)
from ._holder import Statistic, check_statistics
from ._populations import Population, check_population

_BATCH_ENTRIES = 500_000  # Simulated values in a batch.


def fisher_information(
    population: Population,
    statistic: Statistic,
    theta: ArrayLike,
    n_records: int,
    *,
    epsilon: float = 1.0,
    delta: float = 1e-9,
    mu: float | None = None,
    n_simulations: int = 2000,
    random_state: Seed = None,
) -> Array:
    """Return the Fisher information on θ in one noisy release.

    No data is involved, so this spends no privacy.

    Parameters
    ----------
    population : Population
        The family of the records.
    statistic : Statistic
        What would be released.
    theta : float or array-like of shape (n_parameters,)
        The population's parameters.
    n_records : int
        The number of records.
    epsilon, delta, mu : float
        The privacy level, as in :class:`StatisticHolder`.
    n_simulations : int, default=2000
        Used for a median or maximum only, whose information is simulated with a
        relative error of about ``2 / sqrt(n_simulations)``.
    random_state : int, Generator, RandomState or None, default=None
        Seeds that simulation.

    Returns
    -------
    ndarray of shape (n_parameters, n_parameters)
        The information. Its inverse approximates the posterior covariance.

    References
    ----------
    Alparslan and Yıldırım, "Statistic Selection and MCMC for Differentially Private
    Bayesian Estimation", 2022, arXiv:2203.13377.

    Examples
    --------
    >>> from sksynthbayes.direct import NormalVariance, Statistic, fisher_information
    >>> statistic = Statistic(bounds=(-10, 10), absolute=True)
    >>> fisher_information(NormalVariance(), statistic, 2.0, n_records=100).round(2)
    array([[3.36]])
    """
    check_statistics("statistic", [statistic])
    check_integer_range(check_population(population), statistic)
    points = _check_theta(population, theta)
    if len(points) > 1:
        raise ValueError("theta must be one value for each parameter, not several.")
    mechanism = Mechanism(statistic, n_records, epsilon, delta, mu)
    n_simulations = check_count("n_simulations", n_simulations, 100)
    rng = make_rng(random_state)

    if mechanism.is_order_statistic:
        return _simulate_order_information(
            population, mechanism, points[0], n_simulations, rng
        )
    stencil, steps = _make_stencil(
        population, points[0], min(1e-4, 0.01 / n_records**0.5)
    )
    if statistic.aggregate == "each":
        limits = population._ppf(np.array([[1e-6, 0.5, 1 - 1e-6]]), points)[0]
        typical = statistic.transform(np.linspace(limits[0], limits[-1], 101))
        bins = NoisyRecordDistribution(
            population, mechanism, typical
        ).compute_probabilities(stencil)
        return n_records * _compute_binned_information(bins, steps)

    distribution = NoisyMeanDistribution(population, mechanism)
    (mean,), (sd,) = distribution.compute_moments(points)
    # Dense where the true mean lies, and sparser in the tails of the noise.
    central_sd = max(sd, 1e-6 * mechanism.scale)
    grid = np.linspace(-1, 1, 801) * np.arcsinh(10 + 30 * mechanism.scale / central_sd)
    densities = np.exp(
        distribution.logpdf(mean + central_sd * np.sinh(grid)[:, None], stencil)
    ).T
    return _compute_binned_information(
        densities * central_sd * np.cosh(grid) * (grid[1] - grid[0]), steps
    )


def rank_statistics(
    population: Population,
    candidates: Sequence[Statistic],
    theta: ArrayLike,
    n_records: int,
    *,
    epsilon: float = 1.0,
    delta: float = 1e-9,
    mu: float | None = None,
    n_simulations: int = 2000,
    random_state: Seed = None,
) -> pd.DataFrame:
    """Rank statistics by the error to expect from each, best first.

    Parameters
    ----------
    population : Population
        The family of the records.
    candidates : list of Statistic
        The statistics to compare.
    theta : float or array-like
        An estimate of the parameters, or several as the rows of an array of shape
        (n_points, n_parameters), such as draws from a prior or a posterior.
    n_records : int
        The number of records.
    epsilon, delta, mu, n_simulations, random_state
        As in :func:`fisher_information`.

    Returns
    -------
    DataFrame
        Indexed by the index in `candidates`. ``standard_error`` is the root of the
        mean, over the rows of `theta`, of the trace of the inverse information; it is
        infinite if a statistic cannot identify θ. ``information`` is its inverse
        square, and ``statistic`` is the candidate.

    References
    ----------
    Alparslan and Yıldırım, "Statistic Selection and MCMC for Differentially Private
    Bayesian Estimation", 2022, arXiv:2203.13377.

    Examples
    --------
    >>> from sksynthbayes.direct import NormalVariance, Statistic, rank_statistics
    >>> candidates = [Statistic((-10, 10), power, absolute=True) for power in (2, 1)]
    >>> ranking = rank_statistics(NormalVariance(), candidates, 2.0, n_records=100)
    >>> print(ranking["statistic"].iloc[0])
    mean of |x| on [-10, 10], laplace
    """
    statistics = check_statistics("candidates", candidates)
    points = _check_theta(check_population(population), theta)
    rng = make_rng(random_state)
    variances = np.zeros((len(statistics), len(points)))
    for row, column in np.ndindex(variances.shape):
        information = fisher_information(
            population,
            statistics[row],
            points[column],
            n_records,
            epsilon=epsilon,
            delta=delta,
            mu=mu,
            n_simulations=n_simulations,
            random_state=rng,
        )
        values = np.linalg.eigvalsh(information)
        identified = values[0] > max(1e-14 * values[-1], 1e-200)
        variances[row, column] = np.sum(1 / values) if identified else np.inf
    risk = variances.mean(axis=1)
    table = {
        "statistic": statistics,
        "information": 1 / risk,
        "standard_error": np.sqrt(risk),
    }
    return pd.DataFrame(table).sort_values("standard_error", kind="stable")


def _check_theta(population: Population, theta: ArrayLike) -> Array:
    """Return `theta` as rows of parameters, each within its range."""
    points, size = np.asarray(theta, dtype=float), len(population.parameters)
    points = (
        points.reshape(-1, 1)
        if size == 1 and points.ndim < 2
        else np.atleast_2d(points)
    )
    low, high = np.array(list(population.parameters.values())).T
    if (
        points.size == 0
        or points.shape[1:] != (size,)
        or not ((low < points) & (points < high)).all()
    ):
        raise ValueError(
            f"theta must give each of {population.parameters} a value strictly within "
            "its range."
        )
    return points


def _make_stencil(
    population: Population, theta: Array, shift: float
) -> tuple[Array, Array]:
    """Return θ, then θ plus and minus a step in each parameter, and those steps.

    A step moves the population's cdf by about `shift`, in any units.
    """
    low, high = np.array(list(population.parameters.values())).T
    max_steps = np.minimum(theta - low, high - theta) / 2
    steps = np.minimum(1e-6 * np.maximum(np.abs(theta), 1e-100), max_steps)
    records = population._ppf(np.array([[0.02, 0.2, 0.5, 0.8, 0.98]]), theta[None])
    records = np.hstack([records, records - population.discrete])
    for _ in range(60):
        cdfs = population._cdf(records, np.vstack([theta, theta + np.diag(steps)]))
        cdf_change = np.abs(cdfs[1:] - cdfs[0]).max(axis=1)
        ratio = np.minimum(
            shift / np.maximum(cdf_change, 1e-6 * shift), max_steps / steps
        )
        steps = steps * ratio
        if np.allclose(ratio, 1, atol=0.2):
            break
    return np.vstack([theta, theta + np.diag(steps), theta - np.diag(steps)]), steps


def _compute_central_differences(values: Array, steps: Array) -> Array:
    """Return central differences of `values`, whose rows follow a stencil."""
    plus, minus = np.split(values[1:], 2)
    return (plus - minus) / (2 * steps[:, None])


def _compute_binned_information(probabilities: Array, steps: Array) -> Array:
    supported = probabilities[:, probabilities[0] > 1e-14]
    slopes = _compute_central_differences(supported, steps)
    return slopes / supported[0] @ slopes.T


def _simulate_order_information(
    population: Population,
    mechanism: Mechanism,
    theta: Array,
    n_simulations: int,
    rng: np.random.Generator,
) -> Array:
    """Simulate the information in a median or a maximum."""
    size, fraction = mechanism.n_records, mechanism.rank / (mechanism.n_records + 1)
    # A fraction of the statistic's sampling error: smaller steps are noisier.
    stencil, steps = _make_stencil(
        population, theta, np.sqrt(fraction * (1 - fraction) / size) / 4
    )

    def simulate_statistics(points: Array) -> Array:
        """Return values and noise scales, from the same base noise at all points."""
        step = max(1, _BATCH_ENTRIES // (size * len(points)))
        counts = [
            batch.stop - batch.start for batch in gen_batches(n_simulations, step)
        ]
        bases = (population._draw_base(rng, (1, count, size)) for count in counts)
        return np.concatenate(
            [
                mechanism.compute_order_statistic(population._make_records(z, points))
                for z in bases
            ],
            axis=-1,
        )

    (values,), (scales,) = simulate_statistics(stencil[:1])
    if mechanism.is_exact:
        edges = np.unique(np.quantile(values, np.linspace(0, 1, 200)))
        edges -= 1e-9 * get_range_width(mechanism.statistic)
        distribution = OrderStatisticDistribution(population, mechanism, edges)
        return _compute_binned_information(
            distribution.compute_probabilities(stencil), steps
        )

    # These releases are simulated, not private, so NumPy's noise is sufficient.
    releases = np.array_split(
        rng.laplace(values, scales), 1 + n_simulations**2 // _BATCH_ENTRIES
    )
    scores = []
    for _ in range(2):  # Squaring one estimate would add its own variance.
        values, scales = simulate_statistics(stencil)[:, :, None]
        log_densities = [
            logsumexp(compute_noise_logpdf("laplace", block[:, None] - values, scales))
            for block in releases
        ]
        scores.append(_compute_central_differences(np.hstack(log_densities), steps))
    product = scores[0] @ scores[1].T / n_simulations
    return (product + product.T) / 2
