"""Cost, accuracy and coverage of online estimation with adaptive truncation.

Usage: python benchmarks/direct_stream.py [study ...]

The studies are scaling, filters, stability, adaptation and coverage.
"""

import sys
import time

import numpy as np
from scipy import special, stats

from sksynthbayes.direct import AdaptiveTruncationSMC, Answer
from sksynthbayes.direct._normal_laplace import compute_answer_logpdf

MEAN, SD = 50.0, 10**0.5
PUBLISHED_PRIOR = {"mean_prior": (0, 100), "variance_prior": (1, 1)}


def time_call(function, *arguments, **settings):
    start = time.process_time()
    return function(*arguments, **settings), time.process_time() - start


def run_stream(n_people, seed, mean=MEAN, sd=SD, **settings):
    data, noise, chains = np.random.SeedSequence(seed).spawn(3)
    collector = AdaptiveTruncationSMC(**settings, noise_seed=noise, random_state=chains)
    return collector.fit(np.random.default_rng(data).normal(mean, sd, n_people))


def replay_history(history, **settings):
    collector = AdaptiveTruncationSMC(**settings)
    for value, low, high in history:
        collector.update(Answer(low, high, collector.epsilon, value))
    return collector


def estimate_posterior_mean(collector):
    return collector.sample_posterior(50_000, random_state=0).mean(axis=0)


def report_scaling():
    run_stream(10, 0)  # Chooses the standard interval, once.
    short, long = (
        np.array([time_call(run_stream, size, seed)[1] for seed in range(3)])
        for size in (1000, 10_000)
    )
    print(
        f"1,000 answers {short.round(2)} s, 10,000 answers {long.round(1)} s: "
        f"ratio {long.sum() / short.sum():.1f}"
    )


def compute_grid_moments(history):
    """Return the posterior means and sds under the published prior, at ε = 1."""
    mean, log_sd = np.meshgrid(np.linspace(47, 53, 60), np.linspace(0, 2.3, 60))
    points = np.c_[mean.ravel(), np.exp(log_sd.ravel())]
    logs = compute_answer_logpdf(*history.T[..., None], *points.T, 1.0).sum(axis=0)
    logs += stats.norm.logpdf(points[:, 0], 0, 100) - 2 * log_sd.ravel()
    weights = special.softmax(logs - points[:, 1] ** -2)
    center = weights @ points
    return center, np.sqrt(weights @ (points - center) ** 2)


def report_filters(n_streams=2):
    print(
        "On recorded streams of 1,000: seconds, and error in posterior sds (mean, sd)"
    )
    totals = {"marginal": 0.0, "latent": 0.0}
    for seed in range(n_streams):
        history = run_stream(1000, seed, **PUBLISHED_PRIOR).history_
        center, posterior_sd = compute_grid_moments(history)
        for filter_name in totals:
            collector, seconds = time_call(
                replay_history,
                history,
                filter=filter_name,
                random_state=seed,
                **PUBLISHED_PRIOR,
            )
            totals[filter_name] += seconds
            errors = abs(estimate_posterior_mean(collector) - center) / posterior_sd
            print(f"  stream {seed}  {filter_name:9}{seconds:6.2f}  {errors.round(3)}")
    print(
        f"  The marginal filter is {totals['latent'] / totals['marginal']:.0f}x faster"
    )


def report_stability(n_runs=12):
    print(f"One stream of 100 at ε = 2: sd of the estimates over {n_runs} runs")
    recorded = run_stream(100, 0, epsilon=2, **PUBLISHED_PRIOR)
    history, draws = recorded.history_, recorded.sample_posterior(50_000, 0)
    print(f"  The posterior's own sds are {draws.std(axis=0).round(2)}")
    for filter_name in ("marginal", "latent"):
        settings = PUBLISHED_PRIOR | {"epsilon": 2, "filter": filter_name}
        estimates = [
            estimate_posterior_mean(
                replay_history(history, random_state=seed, **settings)
            )
            for seed in range(n_runs)
        ]
        print(f"  {filter_name:9}{np.std(estimates, axis=0, ddof=1).round(3)}")


def report_adaptation(n_runs=12):
    print(f"RMSE of (mean, sd) after 1,000 answers, over {n_runs} runs")
    for epsilon in (1, 5):
        for name, settings in {
            "fixed, mean ± 10 sd": {"interval": (MEAN - 10 * SD, MEAN + 10 * SD)},
            "criterion='mean'": {"criterion": "mean"},
            "criterion='both'": {},
        }.items():
            settings |= PUBLISHED_PRIOR | {"epsilon": epsilon, "n_particles": 250}
            estimates = [
                estimate_posterior_mean(run_stream(1000, seed, **settings))
                for seed in range(n_runs)
            ]
            errors = np.sqrt(np.mean(np.subtract(estimates, [MEAN, SD]) ** 2, axis=0))
            print(f"  epsilon {epsilon}  {name:22}{errors.round(2)}")


def report_coverage(n_runs=70):
    print("Default settings, 500 answers: coverage and median width in sds, at 90%")
    cases = [(MEAN, SD), (50_000, 10_000), (0.3, 0.01)]
    for case, truth in enumerate(map(np.array, cases)):
        seeds = range(case * n_runs, (case + 1) * n_runs)
        limits = np.array(
            [run_stream(500, s, *truth).credible_interval(0.9) for s in seeds]
        )
        covered = ((limits[..., 0] < truth) & (truth < limits[..., 1])).mean(axis=0)
        widths = np.median(np.diff(limits)[..., 0], axis=0) / truth[1]
        print(
            f"  N({truth[0]:g}, {truth[1]:.3g}²)  {covered.round(2)}  {widths.round(2)}"
        )


if __name__ == "__main__":
    studies = {
        study.__name__.removeprefix("report_"): study
        for study in (
            report_scaling,
            report_filters,
            report_stability,
            report_adaptation,
            report_coverage,
        )
    }
    for name in sys.argv[1:] or studies:
        studies[name]()
