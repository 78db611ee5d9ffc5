"""Simulation-based calibration of the emcee paths, and coverage of the defaults.

OMP_NUM_THREADS=1 python benchmarks/models_calibration.py [N_REPEATS]

Parameters are drawn from the prior and data from the model, so the rank of the truth
among posterior draws must be uniform (Talts et al., 2018). The defaults are instead
tested at fixed, ill-conditioned parameters.
"""

import sys

import numpy as np
from scipy import stats
from scipy.special import expit, logit
from sklearn.base import clone, is_classifier

from sksynthbayes.models import (
    BayesianLinearRegression,
    BayesianLogisticRegression,
    BayesianPoissonRegression,
    EmceeEstimator,
)

N_ROWS = 60
OUTCOMES = {
    BayesianLogisticRegression: lambda rng, score: rng.binomial(1, expit(score)),
    BayesianPoissonRegression: lambda rng, score: rng.poisson(np.exp(score)),
    BayesianLinearRegression: lambda rng, score: rng.normal(score),
    EmceeEstimator: lambda rng, score: score + rng.standard_t(3, len(score)),
}


def compute_student_log_likelihood(theta, X, y):
    return -2 * np.log1p((y - theta[0] - X @ theta[1:]) ** 2 / 3)


def format_coverage(covered):
    coverage = np.mean(covered, axis=0)
    return f"95% intervals cover {coverage.mean():.3f}, at worst {coverage.min():.3f}"


def report_rank_calibration(model, size, n_repeats, reuse, rng):
    X = rng.normal(size=(N_ROWS, size - 1)) / np.sqrt(size)
    ranks, fits = [], []
    for repeat in range(n_repeats):
        theta = rng.normal(size=size)
        y = OUTCOMES[type(model)](rng, theta[0] + X @ theta[1:])
        fit = clone(model).set_params(random_state=rng.integers(2**31))
        if reuse and repeat % 25:
            fits.append(fit.fit_from(fits[repeat - repeat % 25], X, y))
        else:
            fits.append(fit.fit(X, y))
        ranks.append((fit.sample_posterior(2000) < theta).mean(axis=0))
    ranks = np.array(ranks)
    extremity = np.abs(2 * ranks - 1)
    tests = stats.kstest(np.hstack([ranks, extremity]), "uniform").pvalue
    print(
        f"{type(model).__name__}, {size} parameters, "
        f"{np.mean([fit.reused_chain_ for fit in fits]):.0%} reused: "
        f"{format_coverage(extremity < 0.95)}; "
        f"uniformity p = {min(tests.min() * len(tests), 1):.2f} (Bonferroni)",
        flush=True,
    )


def report_default_coverage(model, n_repeats, rng):
    """An unscaled feature with a strong effect, and two levels of 10 rows in 500."""
    levels = np.eye(50)[np.arange(500) % 50, :2]
    X = np.column_stack([rng.normal(5e4, 1e4, 500), levels])
    theta = np.array([-11, 2e-4, 3, -4])
    covered = []
    for _ in range(n_repeats):
        y = OUTCOMES[type(model)](rng, theta[0] + X @ theta[1:])
        low, high = model.fit(X, y).credible_interval()[: len(theta)].T
        covered.append((low < theta) & (theta < high))
    print(f"{model}: {format_coverage(covered)}")


def report_rare_event_coverage(model):
    """Exact coverage of one group's effect, over its expected number of events."""
    n_rows, base_rate = 1000, 0.1
    expected, events = np.geomspace(0.05, 20, 400), np.arange(50)
    rates = np.append(base_rate, expected / n_rows)
    scores = logit(rates) if is_classifier(model) else np.log(rates)
    X, y = [[0], [0], [1], [1]], [0, 1, 0, 1]
    others = [1e6 * (1 - base_rate), 1e6 * base_rate]
    low, high = np.transpose(
        [
            model.fit(X, y, [*others, n_rows - k, k]).credible_interval()[1]
            for k in events
        ]
    )
    effects = scores[1:, None] - scores[0]
    probabilities = stats.binom.pmf(events, n_rows, rates[1:, None])
    coverage = (probabilities * ((low < effects) & (effects < high))).sum(axis=1)
    print(
        f"{model}, few events: 95% intervals cover {coverage.mean():.3f}, at worst "
        f"{coverage.min():.3f} where {expected[coverage.argmin()]:.2f} are expected"
    )


def main(n_repeats=200):
    rng = np.random.default_rng(0)
    for default in list(OUTCOMES)[:3]:
        report_default_coverage(default(), 10 * n_repeats, rng)
    for default in list(OUTCOMES)[:2]:
        for method in ("laplace", "emcee"):
            report_rare_event_coverage(default(method=method, random_state=0))
    for model, size in [
        (BayesianLogisticRegression(1.0, method="emcee"), 2),
        (BayesianLogisticRegression(1.0, method="emcee"), 12),
        (BayesianPoissonRegression(1.0, method="emcee"), 6),
        (
            EmceeEstimator(
                compute_student_log_likelihood, lambda theta: -0.5 * theta @ theta, 4
            ),
            4,
        ),
    ]:
        for reuse in (False, True):
            report_rank_calibration(model, size, n_repeats, reuse, rng)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
