"""Metropolis–Hastings on many chains at once, with exact or estimated likelihoods.

A likelihood is a product of factors. Positions have shape (n_chains, n_dimensions).
"""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np
from scipy.stats import iqr

from .._utils.progress import track_progress
from .._utils.typing import Array
from .weights import logsumexp, sample_categorical

_TARGET_ACCEPTANCE = 0.3
_PRIOR_PROPOSAL_PROBABILITY = 0.1
# Restart a chain whose log density is this far below the maximum.
_RESTART_THRESHOLD = 30.0


def sample_acceptance(rng: np.random.Generator, log_ratio: Array) -> Array:
    """Return True with probability min(1, ratio), and False where that is NaN."""
    return -rng.standard_exponential(log_ratio.shape) < log_ratio


class Factor(Protocol):
    """One factor of a likelihood, with the state that it keeps for each chain."""

    def initialize_state(self, position: Array) -> None:
        """Set the state for chains at `position`."""

    def compute_log_ratio(self, position: Array, proposal: Array) -> Array:
        """Return this factor's part of the log acceptance ratio."""

    def update_state(self, accepted: Array) -> None:
        """Update the state, given which proposals were accepted."""


class DensityFactor:
    """A log-likelihood, or the log of an unbiased estimate of a likelihood.

    The value at the current position is cached, which makes the second case
    pseudo-marginal MH.

    References
    ----------
    Andrieu and Roberts, "The Pseudo-Marginal Approach for Efficient Monte Carlo
    Computations", 2009.
    """

    def __init__(self, log_density: Callable[[Array], Array]) -> None:
        self._log_density = log_density

    def initialize_state(self, position: Array) -> None:
        """Evaluate the density at `position`."""
        self._current = self._log_density(position)

    def compute_log_ratio(self, position: Array, proposal: Array) -> Array:
        """Return the log of the proposed density over the current one."""
        self._proposed = self._log_density(proposal)
        return self._proposed - self._current

    def update_state(self, accepted: Array) -> None:
        """Cache the density at each chain's new position."""
        self._current = np.where(accepted, self._proposed, self._current)


class AveragedFactor:
    """A factor for Metropolis–Hastings with averaged acceptance ratios (MHAAR).

    Parameters
    ----------
    sample_latents : callable
        ``sample_latents(position, proposal)`` returns candidate latents of shape
        (n_chains, n_blocks, n_candidates, ...), from a distribution that is symmetric
        in its two arguments. Blocks are independent given the position.
    compute_log_weights : callable
        ``compute_log_weights(candidates, position, proposal)`` returns their log
        weights at `position`, each of shape (n_chains, n_blocks, n_candidates). It is
        called again with the two positions swapped.
    rng : Generator
        Selects the next latent among the candidates.

    References
    ----------
    Andrieu, Yıldırım, Doucet and Chopin, "Metropolis-Hastings with Averaged Acceptance
    Ratios", 2020.
    """

    def __init__(
        self,
        sample_latents: Callable[[Array, Array], Array],
        compute_log_weights: Callable[[Array, Array, Array], Array],
        rng: np.random.Generator,
    ) -> None:
        self._sample_latents = sample_latents
        self._compute_log_weights = compute_log_weights
        self._rng = rng

    def initialize_state(self, position: Array) -> None:
        """Draw latents, and move them towards their conditional given `position`."""
        self._latent = self._sample_latents(position, position)[:, :, 0]
        for _ in range(10):
            self.compute_log_ratio(position, position)
            self.update_state(np.zeros(len(position), dtype=bool))

    def compute_log_ratio(self, position: Array, proposal: Array) -> Array:
        """Return the log ratio of summed weights, on one set of candidates."""
        self._candidates = self._sample_latents(position, proposal)
        self._candidates[:, :, 0] = self._latent
        self._current_log_weights = self._compute_log_weights(
            self._candidates, position, proposal
        )
        self._proposed_log_weights = self._compute_log_weights(
            self._candidates, proposal, position
        )
        return (
            logsumexp(self._proposed_log_weights) - logsumexp(self._current_log_weights)
        ).sum(axis=1)

    def update_state(self, accepted: Array) -> None:
        """Resample each latent by its weight at the chain's new position."""
        log_weights = np.where(
            accepted[:, None, None],
            self._proposed_log_weights,
            self._current_log_weights,
        )
        indices = sample_categorical(self._rng, log_weights)
        chains, blocks = np.ogrid[: indices.shape[0], : indices.shape[1]]
        self._latent = self._candidates[chains, blocks, indices]


class Prior(Protocol):
    """A proper prior on unconstrained positions."""

    def compute_log_density(self, position: Array) -> Array:
        """Return the log density of each row."""

    def sample_positions(self, rng: np.random.Generator, size: int) -> Array:
        """Return `size` independent rows."""


class RandomWalk:
    """Gaussian random-walk chains, mixed with independence proposals from the prior.

    The independence proposals cross regions where clipping makes the likelihood flat.
    """

    def __init__(self, prior: Prior, n_chains: int, rng: np.random.Generator) -> None:
        self._prior, self._rng = prior, rng
        self._set_position(prior.sample_positions(rng, n_chains))
        self._proposal_root = np.diag(iqr(prior.sample_positions(rng, 100), axis=0))
        self._log_step = np.zeros(n_chains)

    def _set_position(self, position: Array) -> None:
        self.position = position
        self._log_prior = self._prior.compute_log_density(position)

    def set_factors(self, factors: Sequence[Factor]) -> None:
        """Set the target density to the prior times `factors`."""
        self._factors = factors
        for factor in factors:
            factor.initialize_state(self.position)

    def adapt_proposal(
        self, log_likelihood: Callable[[Array], Array], n_iterations: int
    ) -> None:
        """Adapt the positions and the proposal to an approximate log-likelihood."""
        n_chains, size = self.position.shape
        # Independent starting points let R-hat detect multiple modes.
        draws = self._prior.sample_positions(self._rng, 32 * n_chains).reshape(
            32, n_chains, size
        )
        log_weights = np.nan_to_num(
            [log_likelihood(batch) for batch in draws], nan=-1e300
        )
        start_indices = sample_categorical(self._rng, log_weights, axis=0)
        self._set_position(draws[start_indices, np.arange(n_chains)])
        for _ in range(3):
            self.set_factors([DensityFactor(log_likelihood)])
            trace = self._advance_chains(n_iterations // 3, self._tune_chain_steps)
            log_posteriors = np.nan_to_num(
                self._log_prior + log_likelihood(self.position), nan=-1e300
            )
            needs_restart = log_posteriors < log_posteriors.max() - _RESTART_THRESHOLD
            recent = trace[len(trace) // 2 :, ~needs_restart]
            recent = (recent - recent.mean(axis=0)).reshape(-1, size)
            steps = self._proposal_root * np.exp(
                np.median(self._log_step[~needs_restart])
            )
            covariance = recent.T @ recent / len(recent) + 1e-4 * steps @ steps.T
            self._proposal_root = 2.38 * np.linalg.cholesky(covariance / size)
            self._log_step[:] = 0.0
            best = self.position[log_posteriors.argmax()]
            self._set_position(np.where(needs_restart[:, None], best, self.position))

    def tune_step_size(self, n_iterations: int) -> None:
        """Adjust one step size for all chains, and discard the draws."""
        self._advance_chains(n_iterations, self._tune_shared_step)

    def sample(self, n_iterations: int) -> Array:
        """Return draws of shape (n_iterations, n_chains, n_dimensions)."""
        return self._advance_chains(n_iterations, None)

    def _tune_chain_steps(self, iteration: int, acceptance_error: Array) -> None:
        self._log_step += 2 * acceptance_error / (iteration + 1) ** 0.3

    def _tune_shared_step(self, iteration: int, acceptance_error: Array) -> None:
        # A noisy likelihood may accept rarely at any step, so the step is bounded
        # below.
        change = acceptance_error.mean() / (iteration + 1) ** 0.5
        self._log_step = np.clip(self._log_step + change, np.log(0.2), np.log(5.0))

    def _advance_chains(
        self, n_iterations: int, tune: Callable[[int, Array], None] | None
    ) -> Array:
        rng, n_chains = self._rng, len(self.position)
        trace = np.empty((n_iterations, *self.position.shape))
        prior_masks = rng.random((n_iterations, n_chains)) < _PRIOR_PROPOSAL_PROBABILITY
        prior_draws = self._prior.sample_positions(
            rng, n_iterations * n_chains
        ).reshape(trace.shape)
        steps = rng.standard_normal(trace.shape) @ self._proposal_root.T
        for iteration, is_from_prior in enumerate(
            track_progress(prior_masks, "Sampling chains")
        ):
            walk_proposal = (
                self.position + np.exp(self._log_step)[:, None] * steps[iteration]
            )
            proposal = np.where(
                is_from_prior[:, None], prior_draws[iteration], walk_proposal
            )
            log_prior = self._prior.compute_log_density(proposal)
            # Reject proposals of zero prior density: the likelihood may be undefined.
            is_in_support = np.isfinite(log_prior)
            proposal = np.where(is_in_support[:, None], proposal, self.position)
            log_ratio = np.where(is_from_prior, 0.0, log_prior - self._log_prior)
            for factor in self._factors:
                log_ratio += factor.compute_log_ratio(self.position, proposal)
            accepted = sample_acceptance(rng, log_ratio) & is_in_support
            for factor in self._factors:
                factor.update_state(accepted)
            self.position = np.where(accepted[:, None], proposal, self.position)
            self._log_prior = np.where(accepted, log_prior, self._log_prior)
            trace[iteration] = self.position
            if tune is not None:
                tune(
                    iteration,
                    np.where(is_from_prior, 0.0, accepted - _TARGET_ACCEPTANCE),
                )
        return trace
