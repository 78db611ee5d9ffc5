"""Sampled pools, against the enumerated domain."""

import numpy as np
import pytest
from scipy.special import softmax

from sksynthbayes.inference import moves
from sksynthbayes.inference.features import Axis, TableFeatures
from sksynthbayes.inference.pool import (
    Pool,
    evaluate_potential,
    resample_systematically,
)
from sksynthbayes.inference.problem import Problem, Rule, Variable
from tests.inference.problems import list_rows, make_levels


@pytest.fixture(autouse=True)
def sample_every_domain(monkeypatch):
    monkeypatch.setattr(moves, "_MAX_ENUMERATED_ROWS", 0)


@pytest.mark.parametrize("is_tied", [False, True])
def test_refreshed_pools_follow_the_potential(is_tied):
    rng = np.random.default_rng(0)
    number = Variable(softmax(-np.arange(20) / 4), np.arange(20.0), np.ones(20, bool))
    variables = [number, make_levels(np.array([0.9, 0.1])), make_levels(np.ones(2) / 2)]
    # These rules leave no path between the two values that changes one column.
    masks = np.eye(2, dtype=bool)
    rules = [{1: masks[0], 2: masks[1]}, {1: masks[1], 2: masks[0]}] * is_tied
    problem = Problem(variables, [], [*map(Rule.from_masks, rules)], 1000)
    axes = [
        Axis.from_bins(c, np.arange(v.size), v.size) for c, v in enumerate(variables)
    ]
    potential = [(TableFeatures([(axes[0], axes[1]), (axes[2],)]), rng.normal(size=42))]
    rows = list_rows(problem)
    expected = np.exp(evaluate_potential(potential, rows))
    expected *= (rows[1] == rows[2]) | (not is_tied)

    sampler = moves.PoolSampler(problem)
    pool, shares = sampler.draw_base_pool(rng), []
    for _ in range(12):
        pool = sampler.refresh_pool(pool, potential, 20, rng)
        cells = np.ravel_multi_index(pool.codes, (20, 2, 2))
        shares.append(np.bincount(cells, pool.weights, 80) / 1000)
    expected /= expected.sum()
    errors = np.sqrt(2 * expected / (10 * sampler.size))  # Weights halve the size.
    assert np.all(np.abs(np.mean(shares[2:], axis=0) - expected) <= 4.5 * errors)


def test_rules_that_exclude_every_row_are_refused():
    rule = Rule.from_masks({0: np.ones(2, bool)})
    problem = Problem([make_levels(np.ones(2) / 2)], [], [rule], 10)
    with pytest.raises(ValueError, match="impossible"):
        moves.PoolSampler(problem).draw_base_pool(np.random.default_rng(0))


def test_systematic_resampling_is_within_one_of_the_expected_count():
    rng = np.random.default_rng(0)
    weights = rng.exponential(size=50) * (rng.random(50) < 0.8)
    counts = np.bincount(resample_systematically(weights, 777, rng), minlength=50)
    assert counts.sum() == 777
    assert np.abs(counts - 777 * weights / weights.sum()).max() < 1


def test_a_step_is_limited_by_a_region_that_it_would_fill():
    pool = Pool(np.zeros((1, 2)), np.array([1000, 1e-6]))
    log_ratios = np.array([0.0, 40.0])
    weights = pool.reweight(pool.limit_step(log_ratios) * log_ratios).weights
    assert 1 < weights[1] < 100
    assert pool.limit_step(log_ratios / 10) == 1
