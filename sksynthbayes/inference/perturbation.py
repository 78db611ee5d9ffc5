"""Linearised posterior draws, from perturbed data and a perturbed prior.

Such a draw is exact for a normal model.

References
----------
Papandreou and Yuille (2010), "Gaussian sampling by local perturbations", NeurIPS 23.
"""

from dataclasses import dataclass

import numpy as np

from .._utils.typing import Array
from .centre import Centre
from .features import BATCH_SIZE
from .pool import Potential, evaluate_potential
from .prior import StructuralZeros
from .problem import EXCLUDED, HIDDEN_SIGNAL, Problem
from .unmeasured import UnmeasuredTerms

_MAX_TAIL_EXCESS = 3.0  # A joint fit within this factor agrees with a tail's estimate.


@dataclass(frozen=True, eq=False)
class Perturbations:
    """A batch of changes to the centre's log density, and the sums that they predict.

    `changes` come from the parameters, `supports` from the numbers' tails and the
    structural zeros, and `interactions` from the unmeasured terms.
    """

    changes: Array
    supports: Array
    interactions: list[Potential]
    targets: Array


def draw_perturbations(
    problem: Problem,
    centre: Centre,
    zeros: StructuralZeros,
    unmeasured: UnmeasuredTerms,
    rng: np.random.Generator,
) -> Perturbations:
    """Return `BATCH_SIZE` independent linearised draws."""
    solver, batch = centre.least_squares, range(BATCH_SIZE)
    linear = solver.linearization
    interactions = [unmeasured.draw(problem.variables, rng) for _ in batch]
    emptied = np.column_stack([zeros.draw_coefficients(rng) for _ in batch])
    tails = np.column_stack([_draw_tails(problem, centre, rng) for _ in batch])
    supports = (emptied + tails).astype(np.float32)
    means = np.column_stack([centre.scales.draw_prior_mean(rng) for _ in batch])
    noise = problem.noise_sds[:, None] * rng.standard_normal(supports.shape)
    # A zero's measurement is set to its new count, or the solver would refill it.
    noise = np.where(emptied, centre.fitted[:, None] * np.expm1(emptied), noise)
    # A far tail's draw is already conditioned on its counts, so the measurements
    # follow it too, as far as their noise hides the change.
    far = np.zeros_like(supports)
    far[problem.far_tails] = supports[problem.far_tails]
    followed = linear.compute_response(np.expm1(linear.design.evaluate(far)))
    limits = HIDDEN_SIGNAL * problem.noise_sds[:, None]
    noise += followed.clip(-limits, limits)

    start = solver.choose_start(means)
    log_ratios = linear.design.evaluate(linear.basis.expand_parameters(start))
    # The sums are linear in the supports' ratios, which may be 0.
    log_ratios += np.expm1(linear.design.evaluate(supports))
    for i in batch:
        log_ratios[:, i] += evaluate_potential(interactions[i], linear.pool.codes)
    shifts = linear.compute_response(log_ratios)
    steps, responses = solver.solve(noise - shifts, means - start)
    changes = linear.basis.expand_parameters(start + steps)
    targets = centre.fitted[:, None] + shifts + responses
    return Perturbations(changes, supports, interactions, np.ascontiguousarray(targets))


def _draw_tails(problem: Problem, centre: Centre, rng: np.random.Generator) -> Array:
    """Return the coefficients of one draw of each number's tails.

    They do not remove rows that the joint fit needs beyond a column's own estimate.
    """
    logs = problem.stack_margins([v.draw_tails(rng) for v in problem.variables])
    codes = np.flatnonzero(logs)
    expected = (
        _MAX_TAIL_EXCESS * problem.n_rows * np.exp(problem.base_coefficients[codes])
    )
    ratios = 1 + np.expm1(logs[codes]) * expected / np.maximum(
        centre.fitted[codes], expected
    )
    with np.errstate(divide="ignore"):
        logs[codes] = np.log(ratios).clip(EXCLUDED)
    return logs + centre.tail_offsets
