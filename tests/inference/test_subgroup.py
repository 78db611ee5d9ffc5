from types import SimpleNamespace

import numpy as np
import pytest

from sksynthbayes.inference.features import Axis, TableFeatures
from sksynthbayes.inference.moves import PoolSampler
from sksynthbayes.inference.pool import evaluate_potential
from sksynthbayes.inference.posterior import Population
from sksynthbayes.inference.problem import Problem, Rule
from sksynthbayes.inference.subgroup import restrict_population
from tests.inference.problems import make_levels

SIZE, N_COLUMNS, N_TIED, N_ROWS = 10, 5, 4, 10_000


def test_a_rare_subgroup_of_two_separate_parts_matches_enumeration():
    rng, levels = np.random.default_rng(0), np.arange(SIZE)
    problem = Problem([make_levels(np.ones(SIZE) / SIZE)] * N_COLUMNS, [], [], N_ROWS)
    axes = [Axis.from_bins(column, levels, SIZE) for column in range(N_COLUMNS)]
    features = TableFeatures([(axes[c], axes[-1]) for c in range(N_COLUMNS - 1)])
    potential = [(features, rng.normal(0, 0.5, features.size))]
    sampler = PoolSampler(problem)
    pool = sampler.draw_base_pool(rng)
    pool = pool.reweight(evaluate_potential(potential, pool.codes))
    pool = sampler.refresh_pool(pool, potential, 3, rng)

    shares = np.zeros((SIZE,) * N_TIED)
    shares[(0,) * N_TIED], shares[(1,) * N_TIED] = 1, 0.5
    condition = Rule(dict.fromkeys(range(N_TIED), levels), shares)
    posterior = SimpleNamespace(problem=problem, sampler=sampler)
    subgroup = restrict_population(
        posterior, Population(pool, potential), condition, rng
    )

    codes = np.indices((SIZE,) * N_COLUMNS, np.uint16).reshape(N_COLUMNS, -1)
    density = np.exp(evaluate_potential(potential, codes))
    exact = density * condition.get_shares(codes)
    weights = subgroup.pool.weights
    assert not sampler.is_exact and exact.sum() / density.sum() < 0.002
    assert weights.sum() == pytest.approx(N_ROWS * exact.sum() / density.sum(), rel=0.2)
    for column in 0, -1:
        np.testing.assert_allclose(
            np.bincount(subgroup.pool.codes[column], weights, SIZE) / weights.sum(),
            np.bincount(codes[column], exact, SIZE) / exact.sum(),
            atol=0.06,  # Three sds over seeds.
        )
