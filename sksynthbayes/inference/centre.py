"""Finds the posterior's centre, by Gauss-Newton steps on a pool of rows."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri

from .._utils.typing import Array
from ..mcmc.diagnostics import MAX_RHAT
from .calibration import Calibrator, compute_penalties
from .features import BATCH_SIZE, StackedDesign
from .linear import DenseBlock, LeastSquares, Linearization
from .moves import PoolSampler
from .pool import Pool
from .prior import Basis, Scales
from .problem import Problem

# The warm-up ends once the pool has followed this many convex steps in full.
_FULL_WARM_UP_STEPS, _MAX_WARM_UP_STEPS = 3, 60
_WARM_UP_SIGNIFICANCE = 0.01
_MIN_STEPS, _MAX_STEPS = 6, 18
_SMALL_PROBLEM = 100_000  # Rows times parameters, at which all steps take 0.1 s.
_STEPS_PER_LINEARIZATION = 3
# Each step also fits the Monte Carlo error of its pool. So the solver returns a running
# mean, which weights step k by k, over about the last 1 / `_MIN_GAIN` steps at most.
_MIN_GAIN = 0.15
_MIN_SHARE = 0.3  # A step that is cut shorter is still on its way, and not averaged.
_MIN_UPDATE_WEIGHT = 0.3  # Undamped, parameters that share evidence oscillate.
_MAX_TAIL_OFFSET = 2.0  # Applies to a cell in which the pool has no row.
_N_SWEEPS = 2  # Each changes most rows of a weakly related column.
# The share of a sum's sampling variance that is added to its noise in the weights.
# It bounds the condition number as the noise vanishes, and perturbs nothing.
_SAMPLING_SHARE = 0.25
# The pool's Monte Carlo variance adds what calibration leaves, and this share of
# itself. Otherwise, with far more rows than the pool, the parameters would fit it and
# diverge.
_POOL_ERROR_SHARE = 1 / 64


@dataclass(frozen=True, eq=False)
class Centre:
    """The posterior mode, and the normal approximation around it.

    `coefficients` give its log density and `fitted` its sums, as means over the
    solver's last steps. `pool` has those sums, and the last step's log density.
    `tail_offsets` remove its distortion of the far tails.
    `drift` is the mean squared change of the sums in the solver's last round, over
    `variances`, which hold the noise, the sampling error and the pool's error.
    """

    pool: Pool
    design: StackedDesign
    coefficients: Array
    tail_offsets: Array
    fitted: Array
    variances: Array
    drift: float
    scales: Scales
    least_squares: LeastSquares
    calibrator: Calibrator


class CentreSolver:
    """Holds a pool and its coefficients while they move towards the mode."""

    def __init__(
        self, problem: Problem, sampler: PoolSampler, rng: np.random.Generator
    ) -> None:
        self._problem, self._sampler, self._rng = problem, sampler, rng
        self._basis = Basis(problem)
        self._coefficients = problem.base_coefficients
        self._pool = sampler.draw_base_pool(rng)
        self._design = problem.features.bind(self._pool.codes)
        # With the running means of each parameter's cavity likelihood.
        self._parameters, self._precisions, self._gradients = np.zeros(
            (3, self._basis.size)
        )
        self._scales = Scales(self._basis, self._precisions, self._gradients, None)
        self._skews, self._n_steps = np.zeros(problem.features.size), 0
        self._n_averaged = 0
        self._mean_sums, self._mean_coefficients = np.zeros((2, problem.features.size))

    def approximate(self) -> Pool:
        """Return a pool near the mode, from the warm-up alone, which is far faster."""
        self._warm_up(lambda: None)
        targets = self._shrink_residuals()
        self._calibrate_pool(self._build_calibrator(targets), targets)
        return self._pool

    def solve(self, report_step: Callable[[], object]) -> Centre:
        """Alternate steps of the parameters with updates of their scales."""
        problem = self._problem
        self._warm_up(report_step)
        fitted = self._compute_sums()
        is_small = len(self._pool.weights) * self._basis.size <= _SMALL_PROBLEM
        min_steps = _MAX_STEPS if is_small else _MIN_STEPS
        while True:
            linear, block = self._linearize()
            for _ in range(_STEPS_PER_LINEARIZATION):
                is_full = self._move_pool(self._update_parameters(linear, block))
                report_step()
                if not is_full:
                    break
            previous, fitted = fitted, self._mean_sums
            sampling = problem.compute_sampling_variances(fitted)
            variances = problem.noise_sds**2 + self._sampler.inflation * sampling
            drift = np.mean(((fitted - previous) ** 2 / variances)[problem.is_measured])
            is_done = (
                is_full and 1 + drift <= MAX_RHAT**2 and self._n_steps >= min_steps
            )
            if is_done or self._n_steps >= _MAX_STEPS:
                break
        calibrator = self._build_calibrator(fitted)
        return Centre(
            self._pool,
            self._design,
            self._mean_coefficients,
            self._compute_tail_offsets(fitted),
            fitted,
            variances,
            float(drift),
            self._scales,
            LeastSquares(linear, block, self._scales.variances, self._rng),
            calibrator,
        )

    def _compute_sums(self) -> Array:
        return self._design.accumulate(self._pool.weights)

    def _compute_offset(self) -> Array:
        """Return the parameters' coefficients, less the pool's."""
        expanded = self._basis.expand_parameters(self._parameters[:, None])[:, 0]
        return self._problem.base_coefficients + expanded - self._coefficients

    def _take_step(self, change: Array) -> float:
        """Add as much of `change` as the pool can follow, and return that share."""
        log_ratios = self._design.evaluate(change)
        step = self._pool.limit_step(log_ratios)
        self._coefficients = self._coefficients + step * change
        self._pool = self._pool.reweight(step * log_ratios)
        return step

    def _refresh_pool(self) -> None:
        potential = [(self._problem.features, self._coefficients)]
        pool = self._sampler.refresh_pool(self._pool, potential, _N_SWEEPS, self._rng)
        if pool is not self._pool:
            self._pool, self._design = pool, self._problem.features.bind(pool.codes)

    def _build_calibrator(self, sums: Array) -> Calibrator:
        return Calibrator(
            self._problem, self._design, self._pool, sums, self._sampler.capacity
        )

    def _calibrate_pool(
        self, calibrator: Calibrator, targets: Array, is_approximate: bool = False
    ) -> None:
        self._pool, tilt = calibrator.calibrate_pool(
            self._design, self._pool, targets, is_approximate
        )
        self._coefficients = self._coefficients + tilt

    def _warm_up(self, report_step: Callable[[], object]) -> None:
        """Approach the noisy sums by convex steps, which need no linearisation."""
        values, n_full_steps = self._problem.values, 0
        for _ in range(_MAX_WARM_UP_STEPS):
            calibrator = self._build_calibrator(values)
            targets = self._shrink_residuals()
            _, tilt = calibrator.calibrate_pool(self._design, self._pool, targets, True)
            # Half a tilt fits less of the noise, which the prior would have to undo.
            n_full_steps += self._take_step(tilt / 2) == 1
            self._refresh_pool()
            report_step()
            if n_full_steps == _FULL_WARM_UP_STEPS:
                break

    def _shrink_residuals(self) -> Array:
        """Return the values, shrunk to the pool's sums where noise explains the gap.

        The factor is James and Stein's (1961) for each measurement, with a margin.
        """
        problem, fitted = self._problem, self._compute_sums()
        residuals, sizes = problem.values - fitted, np.diff(problem.starts)
        variances = problem.noise_sds**2 + problem.compute_sampling_variances(fitted)
        squares = np.add.reduceat(residuals**2 / variances, problem.starts[:-1])
        chance = chdtri(sizes, _WARM_UP_SIGNIFICANCE)
        return fitted + np.repeat(1 - chance / squares.clip(chance), sizes) * residuals

    def _linearize(self) -> tuple[Linearization, DenseBlock]:
        problem = self._problem
        sampling = problem.compute_sampling_variances(self._compute_sums())
        penalties = compute_penalties(problem, sampling, self._sampler.capacity)
        uncalibrated = (penalties / (sampling + penalties)) ** 2 + _POOL_ERROR_SHARE
        shares = (uncalibrated * (self._sampler.inflation - 1)).clip(_SAMPLING_SHARE)
        noise = problem.noise_sds**2 + shares * sampling
        precisions = problem.is_measured / noise
        linear = Linearization(self._basis, self._design, self._pool, precisions)
        return linear, linear.build_dense_block(self._scales.variances, self._rng)

    def _update_parameters(self, linear: Linearization, block: DenseBlock) -> Array:
        """Move to the linearised model's mode, update the scales, and return its sums.

        Column 0 of the batch finds the mode. The others are draws from the normal
        approximation, whose spread shows how much the data say of each parameter.
        """
        variances, rng = self._scales.variances, self._rng
        signs = rng.choice([-1, 1], (len(variances), BATCH_SIZE))
        draws = np.sqrt(variances)[:, None] * signs
        solver = LeastSquares(linear, block, variances, rng)
        start = solver.choose_start(draws)
        coefficients = self._basis.expand_parameters(start)
        observed = linear.draw_noise(rng)
        fitted, means = self._compute_sums(), draws - start
        coefficients[:, 0] = self._compute_offset()
        observed[:, 0] = self._problem.values - self._skews - fitted
        means[:, 0] = -self._parameters
        shifts = linear.compute_response(linear.design.evaluate(coefficients))
        steps, responses = solver.solve(observed - shifts, means)
        self._parameters += steps[:, 0]

        explained, remaining = (
            np.vecdot(part[:, 1:], part[:, 1:])
            for part in (steps - means, steps + start)
        )
        precisions = explained / remaining / variances
        # The likelihood's gradient balances the prior's only at convergence. Before
        # that, the larger of the two would inflate the scales.
        scores = linear.compute_gradient(observed - shifts - responses)[:, 0]
        limits = np.abs(self._parameters) / variances
        gradients = scores.clip(-limits, limits) + precisions * self._parameters
        self._n_steps += 1
        weight = max(1 / self._n_steps, _MIN_UPDATE_WEIGHT)
        self._precisions += weight * (precisions - self._precisions)
        self._gradients += weight * (gradients - self._gradients)
        self._scales = Scales(
            self._basis, self._precisions, self._gradients, self._scales
        )
        changes = shifts + responses
        skews = self._problem.compute_skews(fitted, (changes[:, 1:] ** 2).mean(axis=1))
        self._skews += weight * (skews - self._skews)
        return fitted + changes[:, 0]

    def _move_pool(self, targets: Array) -> bool:
        """Step towards the parameters, and return whether nearly in full."""
        fitted = self._compute_sums()
        gain = max(2 / (self._n_averaged + 2), _MIN_GAIN)
        share = self._take_step(gain * self._compute_offset())
        if (is_full := share > _MIN_SHARE) and self._n_averaged:
            fitted = self._mean_sums
        self._n_averaged += is_full
        self._mean_sums = targets = fitted + gain * share * (targets - fitted)
        # Undo the step's overshoot first, as moves would spread it.
        calibrator = self._build_calibrator(targets)
        self._calibrate_pool(calibrator, targets, is_approximate=True)
        self._refresh_pool()
        self._calibrate_pool(calibrator, targets)
        self._mean_coefficients += (gain if is_full else 1) * (
            self._coefficients - self._mean_coefficients
        )
        return is_full

    def _compute_tail_offsets(self, sums: Array) -> Array:
        """Return the coefficients that give far tails their one-column estimate.

        Without them, terms that are fitted to the bulk extrapolate into the tails.
        """
        problem, far = self._problem, self._problem.far_tails
        expected = problem.n_rows * np.exp(problem.base_coefficients[far])
        fitted = sums[far].clip(expected * np.exp(-_MAX_TAIL_OFFSET))
        offsets = np.zeros(problem.features.size)
        offsets[far] = np.log(expected / fitted)
        # A count that exceeds the noise is determined by the measurements.
        offsets[far[fitted > problem.n_rows * problem.min_shares.max()]] = 0
        return offsets
