"""An adaptive emcee ensemble sampler that runs until convergence.

Most steps propose from a Student t fitted to the warm-up, which nearly decorrelates
a walker in one step on a near-normal target. Differential-evolution and stretch steps
handle other targets.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular
lazy import emcee

from .._utils.progress import track_progress
from .._utils.typing import Array
from .diagnostics import Diagnostics, compute_diagnostics
from .student import compute_standard_t_logpdf

type LogDensity = Callable[[Array], Array]

TARGET_ESS = 1000
MAX_STEPS = 10_000
_N_DRAWS = 2048
_WARM_UP_STEPS = 32
_FIRST_RUN_STEPS = 192
_MAX_OUTSIDE_FRACTION = 0.005
_MAX_COORDINATE = 1e24


@dataclass(frozen=True)
class Chain:
    """Equally weighted draws from a distribution.

    Attributes
    ----------
    draws : ndarray of shape (n_draws, n_dimensions)
        The draws.
    log_density : ndarray of shape (n_draws,)
        The target's unnormalised log density at each.
    diagnostics : Diagnostics
        The convergence diagnostics of `draws`.
    is_bounded : bool
        Whether the boundary of the target's support is near the draws.
    """

    draws: Array
    log_density: Array
    diagnostics: Diagnostics
    is_bounded: bool


@dataclass(frozen=True)
class _StudentProposal:
    """A multivariate t, with the signature of emcee's Metropolis proposals."""

    center: Array
    root: Array

    @classmethod
    def fit_points(cls, points: Array) -> _StudentProposal:
        covariance = np.atleast_2d(np.cov(points, rowvar=False))
        covariance += np.diag(1e-10 * covariance.diagonal() + 1e-200)
        return cls(points.mean(axis=0), np.linalg.cholesky(covariance))

    @property
    def dof(self) -> float:
        return 5 + len(self.center)  # Keeps acceptance stable in high dimensions.

    def compute_log_density(self, points: Array) -> Array:
        offsets = (points - self.center).T
        whitened = solve_triangular(self.root, offsets, lower=True, check_finite=False)
        log_determinant = np.log(self.root.diagonal()).sum()
        return compute_standard_t_logpdf(whitened.T, self.dof) - log_determinant

    def __call__(self, walkers: Array, random: Any) -> tuple[Array, Array]:
        scale = np.sqrt(self.dof / random.chisquare(self.dof, (len(walkers), 1)))
        steps = scale * random.standard_normal(walkers.shape)
        proposed = self.center + steps @ self.root.T
        return proposed, self.compute_log_density(walkers) - self.compute_log_density(
            proposed
        )

    def refit_if_better(self, draws: Array) -> _StudentProposal:
        """Refit to (n_steps, n_walkers, n_dimensions) if the held-out fit improves."""
        size = draws.shape[-1]
        held_out = draws[:, 1::2].reshape(-1, size)
        candidate = self.fit_points(draws[:, ::2].reshape(-1, size))
        if (
            candidate.compute_log_density(held_out).mean()
            <= self.compute_log_density(held_out).mean()
        ):
            return self
        return self.fit_points(draws.reshape(-1, size))


def _initialize_walkers(
    log_density: LogDensity, shape: tuple[int, int], rng: np.random.Generator
) -> Array:
    """Sample walkers around the origin, shrinking until each has enough density."""
    walkers = np.empty(shape)
    pending = np.arange(len(walkers))
    min_log_density = log_density(np.zeros((1, shape[1])))[0] - 20 - 5 * shape[1]
    for scale in 0.9 ** np.arange(200):
        walkers[pending] = scale * rng.standard_normal((len(pending), shape[1]))
        pending = pending[~(log_density(walkers[pending]) > min_log_density)]
        if len(pending) == 0:
            return walkers
    raise ValueError(
        "The posterior is zero almost everywhere around its mode. Give the "
        "parameters an open range each, for example by sampling the logarithm of "
        "a positive one."
    )


def _run_sampler(
    log_density: LogDensity,
    walkers: Array,
    proposal: _StudentProposal,
    n_steps: int,
    rng: np.random.Generator,
) -> tuple[Array, Array, bool]:
    """Return thinned draws by step and walker, their densities, and `is_bounded`."""
    outside_fractions = []

    def evaluate_walkers(points: Array) -> list[float]:
        values = np.full(len(points), -np.inf)
        is_in_range = np.abs(points).max(axis=1) < _MAX_COORDINATE
        values[is_in_range] = log_density(points[is_in_range])
        outside_fractions.append(np.mean(values == -np.inf))
        return values.tolist()

    moves = [
        (emcee.moves.MHMove(proposal), 0.6),
        (emcee.moves.DEMove(), 0.25),
        (emcee.moves.StretchMove(), 0.15),
    ]
    sampler = emcee.EnsembleSampler(
        *walkers.shape, evaluate_walkers, moves=moves, vectorize=True
    )
    seed = np.random.RandomState(rng.integers(2**32)).get_state()
    n_saved = min(max(_N_DRAWS // len(walkers), 32), n_steps)
    states = sampler.sample(
        emcee.State(walkers, random_state=seed),
        iterations=n_saved,
        thin_by=n_steps // n_saved,
        skip_initial_state_check=True,
    )
    deque(track_progress(states, "Sampling walkers"), maxlen=0)
    is_bounded = bool(np.mean(outside_fractions) > _MAX_OUTSIDE_FRACTION)
    return sampler.get_chain(), sampler.get_log_prob(), is_bounded


def sample_ensemble(
    log_density: LogDensity,
    n_dimensions: int,
    rng: np.random.Generator,
    max_steps: int = MAX_STEPS,
) -> Chain:
    """Sample until R-hat is at most 1.05 and the effective size at least 1000.

    Each run is twice as long as the last, which becomes its warm-up. The proposal
    changes only between runs, so the draws come from a time-homogeneous Markov chain.

    Parameters
    ----------
    log_density : callable
        Maps points (n_points, n_dimensions) to their log densities, never NaN.
        Coordinates in which the target is roughly standard normal are the fastest.
    n_dimensions : int
        The number of coordinates.
    rng : Generator
        The source of randomness.
    max_steps : int, default=10000
        The maximum number of steps of each walker after the first warm-up.

    Returns
    -------
    Chain
        About 2000 draws of the last run, converged or not.

    References
    ----------
    Goodman and Weare, "Ensemble Samplers with Affine Invariance", 2010.

    Foreman-Mackey, Hogg, Lang and Goodman, "emcee: The MCMC Hammer", 2013.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> chain = sample_ensemble(lambda x: -0.5 * (x**2).sum(axis=1), 2, rng)
    >>> chain.draws.shape, chain.diagnostics.converged
    ((2048, 2), True)
    """
    shape = (max(32, 2 * n_dimensions + 2), n_dimensions)
    proposal = _StudentProposal(np.zeros(n_dimensions), np.eye(n_dimensions))
    walkers = _initialize_walkers(log_density, shape, rng)
    draws = _run_sampler(log_density, walkers, proposal, _WARM_UP_STEPS, rng)[0]
    n_steps, remaining = min(_FIRST_RUN_STEPS, max_steps), max_steps
    while True:
        proposal = proposal.refit_if_better(draws[len(draws) // 2 :])
        draws, values, is_bounded = _run_sampler(
            log_density, draws[-1], proposal, n_steps, rng
        )
        # Walkers on an improper target diverge until they reach _MAX_COORDINATE.
        has_diverged = np.abs(draws).max() > np.sqrt(_MAX_COORDINATE)
        diagnostics = (
            Diagnostics(np.inf, 0.0) if has_diverged else compute_diagnostics(draws.T)
        )
        remaining -= n_steps
        is_done = diagnostics.converged and diagnostics.min_ess >= TARGET_ESS
        if is_done or has_diverged or remaining <= n_steps:
            flat = draws.reshape(-1, n_dimensions)
            return Chain(flat, values.ravel(), diagnostics, is_bounded)
        n_steps = 2 * n_steps if remaining >= 6 * n_steps else remaining
