"""Particle filters for a stream of clipped, noisy answers.

A particle is a row (mean, log sd), and a record is a row (answer, low, high).
Filters are immutable: an update returns the next one, so a failure changes nothing.

References
----------
Yıldırım, "Differentially Private Online Bayesian Estimation With Adaptive Truncation",
2023, arXiv:2301.08202.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.utils import gen_batches

from ..._utils.typing import Array
from ...mcmc.metropolis import sample_acceptance
from ...mcmc.student import compute_standard_t_logpdf
from ...mcmc.weights import compute_effective_size, resample_particles
from .._normal_laplace import compute_answer_logpdf
from ._prior import StreamPrior

type Record = tuple[float, float, float]

# Densities computed at a time, to stay in the processor's cache.
_BATCH_ENTRIES = 8_000
_MAX_LOG_SD = 80.0
_STUDENT_DOF = 10
_MAX_SHORT_HISTORY = 64  # Up to this many answers, moves are cheap.


@dataclass(frozen=True)
class StreamModel:
    """The prior and the likelihood of a stream."""

    prior: StreamPrior
    epsilon: float

    def compute_log_likelihood(self, particles: Array, records: Array) -> Array:
        """Return each particle's log-likelihood of all `records`."""
        mean, sd = particles[:, 0].copy(), np.exp(particles[:, 1])
        total, step = np.zeros(len(particles)), max(1, _BATCH_ENTRIES // len(particles))
        for start in range(0, len(records), step):
            answer, low, high = records[start : start + step].T[..., None]
            logs = compute_answer_logpdf(answer, low, high, mean, sd, self.epsilon)
            total += logs.sum(axis=0)
        return total


@dataclass(frozen=True)
class MarginalFilter:
    """Particles with the true values integrated out.

    `memory` holds each particle's log-likelihood so far. An answer costs O(N).
    A move reads the whole stream, but the intervals between moves grow geometrically.
    """

    particles: Array
    log_weights: Array
    memory: Array

    @staticmethod
    def get_memory_shape(n_answers: int, n_particles: int) -> tuple[int, ...]:
        """Return the shape of `memory`."""
        return (n_particles,)

    def update(
        self,
        model: StreamModel,
        history: Sequence[Record],
        record: Record,
        rng: np.random.Generator,
    ) -> MarginalFilter:
        """Return the filter after one more record."""
        particles, log_weights, past = self.particles, self.log_weights, self.memory
        size, newest = len(particles), np.array([record])
        latest = model.compute_log_likelihood(particles, newest)
        # Early moves are cheap, and correct a misfit that uniform weights would not
        # reveal.
        is_move_scheduled = (
            8 <= len(history) <= _MAX_SHORT_HISTORY and len(history).bit_count() == 1
        )
        remaining = 1.0
        while remaining > 0:
            # Temper the likelihood if the effective sample size would fall too far.
            increment = remaining
            while (
                ess := compute_effective_size(log_weights + increment * latest)
            ) < size / 4:
                if increment < 0.02:
                    break
                increment /= 2
            log_weights = log_weights + increment * latest
            remaining = remaining - increment
            if ess < size / 2 or remaining > 0 or is_move_scheduled:
                indices = resample_particles(rng, log_weights)
                previous = _sort_records(history)
                particle_set = _ParticleSet(
                    particles[indices], past[indices], latest[indices]
                )
                particle_set.rejuvenate_particles(
                    model, previous, newest, 1 - remaining, rng
                )
                particles = particle_set.particles
                past = particle_set.past
                latest = particle_set.latest
                log_weights = np.zeros(size)
        return MarginalFilter(particles, log_weights - log_weights.max(), past + latest)


def _sort_records(history: Sequence[Record]) -> Array:
    """Sort the records, so that those beyond the same limit are adjacent."""
    records = np.array(history).reshape(-1, 3)
    answer, low, high = records.T
    return records[np.argsort((answer - low) / (high - low))]


@dataclass
class _ParticleSet:
    """Equally weighted particles, and their log-likelihoods of old and new records."""

    particles: Array
    past: Array
    latest: Array

    def rejuvenate_particles(
        self,
        model: StreamModel,
        history: Array,
        newest: Array,
        exponent: float,
        rng: np.random.Generator,
    ) -> None:
        """Run MH, with `newest` raised to `exponent`, until most particles move."""
        has_moved = np.zeros(len(self.particles), dtype=bool)
        log_prior = model.prior.compute_log_density(self.particles)
        # A move's cost grows with the stream, while the posterior's shape gets simpler.
        moves = [_propose_student_t, _propose_random_walk]
        if len(history) <= _MAX_SHORT_HISTORY:
            moves = [_propose_random_walk, _propose_random_walk, *moves]
        for propose in moves:
            proposal, log_ratio, counts_as_move = propose(rng, self.particles)
            is_in_range = np.abs(proposal[:, 1]) < _MAX_LOG_SD
            proposal = np.where(is_in_range[:, None], proposal, self.particles)
            prior = model.prior.compute_log_density(proposal)
            past = model.compute_log_likelihood(proposal, history)
            latest = model.compute_log_likelihood(proposal, newest)
            log_ratio += prior - log_prior + past - self.past
            moved = (
                sample_acceptance(rng, log_ratio + exponent * (latest - self.latest))
                & is_in_range
            )
            self.particles[moved], log_prior[moved] = proposal[moved], prior[moved]
            self.past[moved], self.latest[moved] = past[moved], latest[moved]
            has_moved |= moved & counts_as_move
            if has_moved.mean() >= 0.5 and len(history) > _MAX_SHORT_HISTORY:
                break


def _propose_student_t(
    rng: np.random.Generator, particles: Array
) -> tuple[Array, Array, Array]:
    """Propose independent draws from a Student t fitted to the particles.

    Once the posterior is nearly normal, this move replaces almost all of them.
    Returns the proposals, their log Hastings ratios, and a mask of those that count as
    moves.
    """
    # The mean's uncertainty is proportional to the sd, so use non-centred coordinates.
    (mean, log_sd), size = particles.T, len(particles)
    origin = np.median(mean[log_sd <= np.median(log_sd)])
    points = np.column_stack([(mean - origin) * np.exp(-log_sd), log_sd])

    # A few particles may be orders of magnitude away, so the fit is winsorised.
    winsorized = np.clip(points, *np.quantile(points, [0.02, 0.98], axis=0))
    center, scale = winsorized.mean(axis=0), winsorized.std(axis=0) + 1e-12
    winsorized = (winsorized - center) / scale
    root = np.linalg.cholesky(winsorized.T @ winsorized / size + 1e-6 * np.eye(2))
    previous = np.linalg.solve(root, ((points - center) / scale).T).T
    new = rng.standard_normal((size, 2))
    new /= np.sqrt(rng.chisquare(_STUDENT_DOF, (size, 1)) / _STUDENT_DOF)
    old_log, new_log = (
        compute_standard_t_logpdf(z, _STUDENT_DOF) for z in (previous, new)
    )
    proposal = center + new @ root.T * scale
    new_sd = np.exp(np.minimum(proposal[:, 1], _MAX_LOG_SD))
    proposal[:, 0] = origin + proposal[:, 0] * new_sd
    log_ratio = old_log - new_log + proposal[:, 1] - log_sd
    return proposal, log_ratio, np.ones(size, dtype=bool)


def _propose_random_walk(
    rng: np.random.Generator, particles: Array
) -> tuple[Array, Array, Array]:
    """Propose symmetric steps, for posteriors of any shape.

    Most are differences of two particles. The rest move one coordinate by any of
    many orders of magnitude, to reach regions without particles.
    """
    size = len(particles)
    first, second = particles[rng.integers(size, size=(2, size))]
    differences = (first - second) * rng.uniform(0.2, 1.2, (size, 1))
    step_scales = 10 ** rng.uniform([-2, -2], [4, 1], (size, 2))
    step_scales[:, 0] *= np.exp(np.median(particles[:, 1]))
    coordinate_steps = (
        step_scales
        * rng.standard_normal((size, 2))
        * np.eye(2)[rng.integers(2, size=size)]
    )
    is_differential = (rng.random(size) < 0.6) & differences.any(axis=1)
    steps = np.where(is_differential[:, None], differences, coordinate_steps)
    return particles + steps, np.zeros(size), is_differential


@dataclass(frozen=True)
class LatentFilter:
    """Particles that each impute every true value, in the columns of `memory`.

    The t-th answer costs O(Nt).
    """

    particles: Array
    log_weights: Array
    memory: Array

    @staticmethod
    def get_memory_shape(n_answers: int, n_particles: int) -> tuple[int, ...]:
        """Return the shape of `memory`."""
        return (n_answers, n_particles)

    def update(
        self,
        model: StreamModel,
        history: Sequence[Record],
        record: Record,
        rng: np.random.Generator,
    ) -> LatentFilter:
        """Return the filter after one more record."""
        records = np.array([*history, record])

        def compute_log_likelihoods(values: Array, rows: Array) -> Array:
            answer, low, high = rows.T[..., None]
            residuals = np.abs(answer - np.clip(values, low, high))
            return residuals * (model.epsilon / (low - high))

        newest = rng.normal(self.particles[:, 0], np.exp(self.particles[:, 1]))
        indices = resample_particles(
            rng, compute_log_likelihoods(newest, records[-1:])[0]
        )
        values = np.vstack([self.memory, newest]).take(indices, axis=1)
        mean, sd = self.particles[indices, 0], np.exp(self.particles[indices, 1])

        step = max(1, _BATCH_ENTRIES // len(mean))
        for batch in gen_batches(len(records), step):
            block, rows = values[batch], records[batch]
            z, fit = (block - mean) / sd, compute_log_likelihoods(block, rows)
            proposed = z + 3 * rng.standard_normal(z.shape)
            proposed_fit = compute_log_likelihoods(mean + sd * proposed, rows)
            moved = sample_acceptance(
                rng, proposed_fit - fit + (z * z - proposed * proposed) / 2
            )
            z, fit = np.where(moved, proposed, z), np.where(moved, proposed_fit, fit)
            drawn = rng.standard_normal(z.shape)
            moved = sample_acceptance(
                rng, compute_log_likelihoods(mean + sd * drawn, rows) - fit
            )
            block[:] = mean + sd * np.where(moved, drawn, z)
        particles = model.prior.run_gibbs_step(rng, self.particles[indices], values)
        return LatentFilter(particles, self.log_weights, values)


type Filter = MarginalFilter | LatentFilter
FILTERS: dict[str, type[Filter]] = {"marginal": MarginalFilter, "latent": LatentFilter}
