"""The part of a population that satisfies a condition, however rare it is.

References
----------
Del Moral, Doucet and Jasra (2006), "Sequential Monte Carlo samplers", JRSS B 68.
"""

from copy import copy
from dataclasses import replace
from functools import reduce

import numpy as np

from .moves import PoolSampler
from .pool import Pool, evaluate_potential
from .posterior import Population, Posterior
from .problem import Problem, Rule

# Each stage divides the weight of the rows outside the subgroup by this. The last
# finds a subgroup with a share of 4**-16, which is under one row of any table.
_TEMPERING_FACTOR, _MAX_STAGES = 4, 16
_N_SWEEPS, _MAX_JOINT_MOVES = 2, 8


def restrict_population(
    posterior: Posterior,
    population: Population,
    condition: Rule,
    rng: np.random.Generator,
) -> Population | None:
    """Return the subgroup that `condition` allows, or None if it is empty.

    Its weights sum to its expected number of real rows.
    """
    problem = posterior.problem
    if not condition.shares.any():
        return None
    if posterior.sampler.is_exact:
        # The pool's own weights are a bootstrap, which has few rows in a rare subgroup.
        codes = population.pool.codes
        potential = [*population.potential, *(rule.term for rule in problem.rules)]
        uniform = Pool(codes, np.full(codes.shape[1], problem.n_rows / codes.shape[1]))
        pool = uniform.reweight(evaluate_potential(potential, codes))
        pool = Pool(codes, pool.weights * condition.get_shares(codes))
    else:
        pool = _temper_pool(problem, population, condition, rng)
    if pool.weights.sum() < problem.n_rows * _TEMPERING_FACTOR**-_MAX_STAGES:
        return None
    return Population(pool, [*population.potential, condition.term])


def _temper_pool(
    problem: Problem, population: Population, condition: Rule, rng: np.random.Generator
) -> Pool:
    """Lower the weight outside the subgroup in stages, as moves bring rows into it."""
    # Each further column halves the chance that a joint move proposes the subgroup.
    n_moves = min(2 ** (len(condition.bins) - 1), _MAX_JOINT_MOVES)
    sampler = PoolSampler(
        _focus_problem(problem, condition), extra_groups=[(*condition.bins,)] * n_moves
    )
    pool, floor = population.pool, 1.0
    for _ in range(_MAX_STAGES):
        shares = condition.get_shares(pool.codes)
        weights = pool.weights / shares.clip(floor)
        if _TEMPERING_FACTOR * (weights @ shares) >= pool.weights.sum():
            break
        floor /= _TEMPERING_FACTOR
        tempered = replace(condition, shares=condition.shares.clip(floor))
        pool = sampler.refresh_pool(
            Pool(pool.codes, weights * shares.clip(floor)),
            [*population.potential, tempered.term],
            _N_SWEEPS,
            rng,
        )
    shares = condition.get_shares(pool.codes)
    pool = Pool(pool.codes, pool.weights * shares / shares.clip(floor))
    if floor == 1 or not pool.weights.any():
        return pool
    potential = [*population.potential, condition.term]
    return sampler.refresh_pool(pool, potential, _N_SWEEPS, rng)


def _focus_problem(problem: Problem, condition: Rule) -> Problem:
    """Return a problem whose moves propose the subgroup's codes half of the time."""
    variables = [*problem.variables]
    masses = [
        np.bincount(bins, variables[column].probabilities)
        for column, bins in condition.bins.items()
    ]
    joint = condition.shares * reduce(np.multiply.outer, masses)
    for axis, (column, bins) in enumerate(condition.bins.items()):
        margin = np.moveaxis(joint, axis, 0).reshape(len(masses[axis]), -1).sum(axis=1)
        ratios = (1 + margin / joint.sum() / masses[axis]) / 2
        probabilities = variables[column].probabilities * ratios[bins]
        variables[column] = replace(variables[column], probabilities=probabilities)
    focused = copy(problem)
    focused.variables = variables
    # A rule that allows everything still makes its columns move as one.
    neutral = replace(condition, shares=np.ones_like(condition.shares))
    focused.rules = [*problem.rules, neutral]
    return focused
