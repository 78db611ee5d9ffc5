"""The draws are exact, efficient, centred and checked."""

from itertools import combinations

import numpy as np
import pytest
from scipy.stats import chi2

from sksynthbayes.inference import linear, moves
from sksynthbayes.inference.calibration import Calibrator
from sksynthbayes.inference.features import Axis
from sksynthbayes.inference.pool import Pool
from sksynthbayes.inference.posterior import Posterior
from sksynthbayes.inference.problem import NoisySum, Problem, Rule, Variable
from sksynthbayes.inference.unmeasured import UnmeasuredTerms
from tests.inference.oracle import draw_exact_tables
from tests.inference.problems import (
    build_table_matrix,
    draw_joint_tables,
    list_rows,
    make_levels,
    make_problem,
    measure_tables,
)

SMALL_CELLS = np.array([[400, 150, 0], [250, 30, 60], [10, 20, 80]])
CYCLE = np.array([[[300, 100], [80, 120]], [[50, 150], [40, 160]]])
PAIRS = [*combinations(range(3), 2)]


@pytest.mark.parametrize(
    "counts, marginals, noise_sd, is_sampled",
    [
        (SMALL_CELLS, [(0, 1)], 15, False),
        (SMALL_CELLS, [(0, 1)], 50, False),
        (CYCLE, PAIRS, 30, False),
        (CYCLE, PAIRS, 30, True),
    ],
)
def test_draws_match_the_exact_posterior(
    counts, marginals, noise_sd, is_sampled, monkeypatch
):
    """The Monte Carlo errors are 0.07 sds on a mean, and 5% on an sd.

    A count within two noise sds of zero has a skewed posterior. The normal
    approximation may move it further, and errs on the side of a larger sd.
    """
    monkeypatch.setattr(moves, "_MAX_ENUMERATED_ROWS", 0 if is_sampled else 100)
    rng = np.random.default_rng(0)
    problem = make_problem(counts, measure_tables(counts, marginals, noise_sd, rng))
    exact, ours = draw_exact_tables(problem, rng), draw_joint_tables(problem, 16, rng)
    gaps = (ours.mean(axis=0) - exact.mean(axis=0)) / exact.std(axis=0)
    ratios = ours.std(axis=0) / exact.std(axis=0)
    is_linear = counts.min() > noise_sd
    assert np.abs(gaps).max() < (0.3 if is_linear else 0.65)
    assert 0.75 < ratios.min() <= ratios.max() < (1.25 if is_linear else 1.5)


def compute_best_linear_sd(problem, statistic):
    """Return the sd of the best unbiased linear estimate, with sampling error."""
    rows, is_measured = list_rows(problem), problem.is_measured
    matrix = np.hstack([build_table_matrix(s.features, rows) for s in problem.sums])
    scaled = matrix[:, is_measured] / problem.noise_sds[is_measured]
    centring = np.eye(len(statistic)) - 1 / len(statistic)  # The total is known.
    information = centring @ scaled @ scaled.T @ centring
    return np.sqrt(statistic @ np.linalg.pinv(information, rcond=1e-9) @ statistic)


def test_a_share_is_as_precise_as_its_best_linear_estimate():
    rng = np.random.default_rng(0)
    counts = rng.uniform(300, 900, (3, 4, 2)).round()
    sums = measure_tables(counts, PAIRS, 100, rng)
    precise = measure_tables(counts, [(0,)], 40, rng)
    imprecise = measure_tables(counts, [(0,)], 1000, rng)
    share, sds = counts[0].sum() / counts.sum(), []
    for extra in [], imprecise, precise:
        problem = make_problem(counts, [*sums, *extra])
        sds.append(draw_joint_tables(problem, 16, rng)[:, 0].sum(axis=(1, 2)).std())
        noise = compute_best_linear_sd(problem, list_rows(problem)[0] == 0)
        best = np.sqrt(noise**2 + counts.sum() * share * (1 - share))
        assert 0.8 < sds[-1] / best < 1.3
    assert sds[2] < sds[1] < 1.25 * sds[0]  # Four Monte Carlo errors of the ratio.


def test_every_draw_fits_every_measurement(monkeypatch):
    monkeypatch.setattr(moves, "_MAX_ENUMERATED_ROWS", 0)
    rng = np.random.default_rng(0)
    # The second column determines the first, so most cells are empty.
    counts = np.zeros((3, 9, 6))
    counts[np.arange(9) % 3, np.arange(9)] = rng.exponential(400, (9, 6))
    sums = measure_tables(counts, PAIRS, 10, rng)
    tables = draw_joint_tables(make_problem(counts, sums), 3, rng)
    for own, omitted in zip(sums, (3, 2, 1), strict=True):
        fitted = tables.sum(axis=omitted).reshape(len(tables), -1)
        misfits = ((fitted - own.values) ** 2 / (100 + fitted)).sum(axis=1)
        assert misfits.max() < chi2.isf(1e-6, len(own.values))


def test_a_draw_that_cannot_be_fitted_is_refused(monkeypatch):
    rng = np.random.default_rng(0)
    problem = make_problem(CYCLE, measure_tables(CYCLE, PAIRS, 10, rng))
    posterior = Posterior(problem, rng)
    assert posterior.diagnostics.converged

    def collapse(self, design, pool, targets, is_approximate):
        weights = 2 * pool.weights.T * pool.codes[0]
        return Pool(pool.codes, weights.T.copy()), 0 * targets

    monkeypatch.setattr(Calibrator, "calibrate_pool", collapse)
    draw = posterior.start_draws(UnmeasuredTerms(), rng)[0]
    with pytest.raises(RuntimeError, match="did not fit the measurements"):
        posterior.finish_draw(draw, rng)


def test_diagnostics_report_a_rule_that_the_measurements_contradict():
    rng, is_first = np.random.default_rng(0), np.array([True, False])
    sums = measure_tables(10 * CYCLE, PAIRS, 10, rng)
    problem = make_problem(
        10 * CYCLE, sums, [Rule.from_masks({0: is_first, 1: is_first})]
    )
    assert not Posterior(problem, rng).diagnostics.converged


def test_draws_fit_measurements_that_are_far_more_precise_than_the_prior(monkeypatch):
    # Few dense parameters and iterations stand for a problem of thousands.
    monkeypatch.setattr(linear, "_MAX_DENSE_SIZE", 4)
    monkeypatch.setattr(linear, "_MAX_ITERATIONS", 4)
    rng, size, n_rows, noise_sd = np.random.default_rng(0), 6, 10**8, 1e4
    counts = n_rows * rng.dirichlet(np.full(size**2, 5.0)).reshape(size, size)
    axes = tuple(Axis.from_bins(c, np.arange(size), size) for c in range(2))
    variables = [
        Variable(counts.sum(1 - c) / n_rows, np.arange(size, dtype=float), is_range)
        for c, is_range in enumerate(np.ones((2, size), bool))
    ]
    table = NoisySum(axes, rng.normal(counts, noise_sd).ravel(), np.full(36, noise_sd))
    posterior = Posterior(Problem(variables, [table], [], n_rows), rng)
    draws = posterior.start_draws(UnmeasuredTerms(), rng)
    errors = np.array([own.targets - posterior.centre.fitted for own in draws])[:, -36:]
    # The prior is negligible, so the cells vary by the noise. The error is 0.03.
    assert errors.std() / noise_sd == pytest.approx(1, abs=0.15)


def test_a_pool_of_few_rows_for_each_sum_still_fits(monkeypatch):
    monkeypatch.setattr(moves, "_POOL_SIZES", (1000, 1000))
    rng, n_rows, size = np.random.default_rng(0), 200_000, 8
    latent = rng.normal(size=(8, n_rows)) + rng.normal(0, 0.7, n_rows)
    codes = np.clip(latent + size / 2, 0, size - 1).astype(int)
    axes = [Axis.from_bins(c, np.arange(size), size) for c in range(8)]
    sums = []
    for a, b in combinations(range(8), 2):
        exact = np.bincount(codes[a] * size + codes[b], minlength=size**2)
        sds = np.full(size**2, 20.0)
        sums.append(NoisySum((axes[a], axes[b]), rng.normal(exact, sds), sds))
    variables = [make_levels(np.bincount(own) / n_rows) for own in codes]
    posterior = Posterior(Problem(variables, sums, (), n_rows), rng)
    assert posterior.diagnostics.converged
    draw = posterior.start_draws(UnmeasuredTerms(), rng)[0]
    pool = posterior.finish_draw(draw, rng).pool
    errors = np.cov(pool.codes, aweights=pool.weights) - np.cov(codes)
    # An uncalibrated pool of these 2,000 rows has a standard error of 0.04 in each.
    assert np.sqrt(np.mean(errors**2)) < 0.08
