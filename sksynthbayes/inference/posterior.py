"""Posterior draws of the population.

A pool is weighted by a linearised draw, and then calibrated to its sums, which corrects
the nonlinearity.

References
----------
Rubin (1981), "The Bayesian Bootstrap", Annals of Statistics 9.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import chdtri

from .._utils.typing import Array
from ..mcmc.diagnostics import Diagnostics
from .centre import CentreSolver
from .features import BATCH_SIZE, DampedFeature, StackedDesign, damp_values
from .moves import PoolSampler
from .perturbation import draw_perturbations
from .pool import Pool, Potential, compute_effective_size, evaluate_potential
from .prior import StructuralZeros
from .problem import Problem
from .unmeasured import UnmeasuredTerms

_FALSE_POSITIVE_RATE = 1e-6  # For each measurement of each draw.
_MAX_STEPS = 40  # Enough for a log density ratio with an sd of 40.
_MAX_FURTHER_STEPS = 3
_N_SWEEPS = 3  # After these, a batch shares little of the centre's Monte Carlo error.
# A draw's change of log density is damped beyond this many of its sds, or of 1. At half
# of that, rare levels' intervals on Adult were a tenth too narrow.
_DAMPING_SDS = 2
_FIRST_STEPS = 3  # A batch's step costs a draw far less than one of its own.
_MIN_EFFECTIVE_SHARE = 0.05  # Of a sampled pool's rows.
# A centre that misses a measurement by this many sds has failed, and not by chance.
_MAX_MISFIT = 3.0


@dataclass(frozen=True)
class SolverDiagnostics(Diagnostics):
    """How well the posterior's centre was solved. Each draw is checked as it is made.

    Attributes
    ----------
    max_rhat : float
        The factor by which the solver's last change would widen the measurements'
        uncertainty, as R-hat is for a Markov chain.
    min_ess : float
        The effective number of rows that represent the population; infinite if the
        whole domain is enumerated.
    max_misfit : float
        The worst measurement's root mean square residual, in sds of its noise and
        sampling error, over the most that chance explains. It should be under 1.
    """

    max_misfit: float

    @property
    def converged(self) -> bool:
        """Whether no measurement is missed by far more than chance explains."""
        return self.max_misfit <= _MAX_MISFIT


@dataclass(frozen=True, eq=False)
class Population:
    """A distribution over rows: its pool, and the log density that it follows."""

    pool: Pool
    potential: Potential


@dataclass(frozen=True, eq=False)
class Draw:
    """A population on the path from the centre to a linearised draw.

    `pool` has these `sums`. Its log density has `coefficients` of the problem's
    features, and the share `progress` of `change`. At the path's end its sums are
    `targets`.
    """

    pool: Pool
    sums: Array
    coefficients: Array
    change: Potential
    progress: float
    targets: Array
    unmeasured: UnmeasuredTerms


class Posterior:
    """The posterior over populations of one problem."""

    def __init__(
        self,
        problem: Problem,
        rng: np.random.Generator,
        report_step: Callable[[], object] = lambda: None,
        is_precise: bool = False,
    ) -> None:
        self.problem, self.sampler = problem, PoolSampler(problem, is_precise)
        self.centre = centre = CentreSolver(problem, self.sampler, rng).solve(
            report_step
        )
        self._zeros = StructuralZeros(problem, centre.fitted)
        self._misfits = self._compute_misfits(
            centre.design.accumulate(centre.pool.weights)
        )
        self.diagnostics = SolverDiagnostics(
            (1 + centre.drift) ** 0.5,
            np.inf
            if self.sampler.is_exact
            else compute_effective_size(centre.pool.weights),
            float(self._misfits.max()),
        )

    @cached_property
    def mode(self) -> Population:
        """The centre, with each possible structural zero at its posterior mean."""
        centre, zeros = self.centre, self._zeros.compute_mean_coefficients()
        pool, tilt = centre.calibrator.calibrate_pool(
            centre.design,
            centre.pool.reweight(centre.design.evaluate(zeros)),
            centre.fitted * np.exp(zeros),
        )
        coefficients = centre.coefficients + zeros + tilt
        return Population(pool, [(self.problem.features, coefficients)])

    def _compute_misfits(self, sums: Array) -> Array:
        """Return each measurement's residual norm, over its upper quantile."""
        problem = self.problem
        squares = (sums - problem.values) ** 2 / self.centre.variances
        totals, counts = (
            np.add.reduceat(values * problem.is_measured, problem.starts[:-1])
            for values in (squares, 1)
        )
        return np.sqrt(totals / chdtri(counts.clip(1), _FALSE_POSITIVE_RATE))

    def start_draws(
        self, unmeasured: UnmeasuredTerms, rng: np.random.Generator
    ) -> list[Draw]:
        """Return `BATCH_SIZE` draws, after their first step on one fresh pool."""
        features, centre = self.problem.features, self.centre
        batch = draw_perturbations(self.problem, centre, self._zeros, unmeasured, rng)
        potential = [(features, centre.coefficients)]
        pool = self.sampler.refresh_pool(centre.pool, potential, _N_SWEEPS, rng)
        design = features.bind(pool.codes)
        values = design.evaluate(batch.changes)
        shares = (pool.weights / pool.weights.sum()).astype(np.float32)
        means = shares @ values
        scales = _DAMPING_SDS * np.sqrt(shares @ (values - means) ** 2).clip(1)
        damped = damp_values(values, means, scales)

        weights, steps = np.empty_like(values), np.empty(BATCH_SIZE)
        for i, support in enumerate(design.evaluate(batch.supports).T):
            log_ratios = evaluate_potential(batch.interactions[i], pool.codes)
            log_ratios += damped[:, i]
            steps[i] = pool.reweight(support).limit_step(log_ratios, _FIRST_STEPS)
            weights[:, i] = pool.reweight(support + steps[i] * log_ratios).weights
        pool, tilts, sums = self._calibrate_step(
            design, Pool(pool.codes, weights), batch.targets, 1 - steps
        )

        draws = []
        for i, change in enumerate(batch.changes.T.astype(float, order="C")):
            feature = DampedFeature(features, change, means[i], scales[i])
            draws.append(
                Draw(
                    Pool(pool.codes, pool.weights[:, i].astype(float)),
                    sums[:, i],
                    centre.coefficients + batch.supports[:, i] + tilts[:, i],
                    [(feature, np.ones(1)), *batch.interactions[i]],
                    steps[i],
                    batch.targets[:, i],
                    unmeasured,
                )
            )
        return draws

    def _calibrate_step(
        self, design: StackedDesign, pool: Pool, ends: Array, remaining: Array | float
    ) -> tuple[Pool, Array, Array]:
        """Return the pool, its tilt and its sums, with `remaining` left to `ends`."""
        targets = ends + remaining * (self.centre.fitted - ends.T).T
        pool, tilt = self.centre.calibrator.calibrate_pool(
            design, pool, targets, is_approximate=bool(np.all(remaining))
        )
        return pool, tilt, design.accumulate(pool.weights, self.problem.is_measured)

    def finish_draw(self, draw: Draw, rng: np.random.Generator) -> Population:
        """Return the population at the end of a draw's path, with sampling error added.

        A draw that cannot be made to fit the measurements is replaced by another.
        """
        for candidate in self._list_candidates(draw, rng):
            if population := self._follow_path(candidate, rng):
                # The Bayesian bootstrap (Rubin, 1981), from the real rows to theirs.
                weights = rng.standard_gamma(population.pool.weights)
                weights *= self.problem.n_rows / weights.sum()
                pool = Pool(population.pool.codes, weights)
                return Population(pool, population.potential)
        raise RuntimeError(
            f"{1 + BATCH_SIZE} posterior draws in a row did not fit the measurements. "
            "Draw fewer columns, with columns=[...] or features=[...]."
        )

    def _list_candidates(self, draw: Draw, rng: np.random.Generator) -> Iterator[Draw]:
        yield draw
        yield from self.start_draws(draw.unmeasured, rng)

    def _follow_path(self, draw: Draw, rng: np.random.Generator) -> Population | None:
        """Take the remaining steps, each as long as the pool's weights allow."""
        pool, sums, coefficients = draw.pool, draw.sums, draw.coefficients
        features, remaining, n_further = self.problem.features, 1 - draw.progress, 0
        for _ in range(_MAX_STEPS):
            potential = [
                (features, coefficients),
                *((part, (1 - remaining) * own) for part, own in draw.change),
            ]
            if not remaining:
                if self._is_valid(pool, sums):
                    return Population(pool, potential)
                if (n_further := n_further + 1) > _MAX_FURTHER_STEPS:
                    break
            pool = self.sampler.refresh_pool(pool, potential, 1, rng)
            log_ratios = evaluate_potential(draw.change, pool.codes)
            step = remaining * pool.limit_step(remaining * log_ratios)
            remaining -= step
            pool = pool.reweight(step * log_ratios)
            pool, tilt, sums = self._calibrate_step(
                features.bind(pool.codes), pool, draw.targets, remaining
            )
            coefficients = coefficients + tilt
        return None

    def _is_valid(self, pool: Pool, sums: Array) -> bool:
        """Return whether a draw has enough rows, and fits as the centre does."""
        min_share = 0 if self.sampler.is_exact else _MIN_EFFECTIVE_SHARE
        has_rows = compute_effective_size(pool.weights) > min_share * self.sampler.size
        limits = np.hypot(1, self._misfits)  # A draw adds its own error.
        return has_rows and bool((self._compute_misfits(sums) <= limits).all())
