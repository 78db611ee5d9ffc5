"""Choice of statistic, mixing and coverage, for inference from a noisy statistic.

Usage: python benchmarks/direct_statistic.py

Records are N(0, θ), with log θ ~ N(0, 1) and bounds ±10.
"""

import time
import warnings

import numpy as np
from scipy import optimize, special, stats
from sklearn.exceptions import ConvergenceWarning

from sksynthbayes.direct import (
    NoisyStatistic,
    NoisyStatisticPosterior,
    NormalVariance,
    Statistic,
    fisher_information,
)
from sksynthbayes.direct.statistic._distributions import NoisyMeanDistribution
from sksynthbayes.privacy.mechanisms.statistics import Mechanism
from sksynthbayes.privacy.noise import Noise

POPULATION, PRIOR = NormalVariance(), stats.lognorm(1)


def make_absolute_statistic(power=1, **options):
    return Statistic((-10, 10), power, absolute=True, **options)


def compute_information(statistic, **privacy):
    return fisher_information(POPULATION, statistic, 2.0, 100, **privacy).item()


def report_error_and_information(n_draws=4000):
    print("θ = 2, n = 100, Gaussian noise: information, and MSE of the posterior mean")
    logs = np.linspace(-4, 4, 400)
    records = np.random.default_rng(0).normal(0, 2**0.5, (n_draws, 100))
    candidates = [make_absolute_statistic(p, noise="gaussian") for p in (1, 2)]
    noise = Noise(1)
    for mu in (1.0, np.inf):
        for statistic in candidates:
            mechanism = Mechanism(statistic, 100, 1.0, mu=mu)
            released = np.array([mechanism.release(row, noise) for row in records])
            fit = NoisyMeanDistribution(POPULATION, mechanism).logpdf(
                released, np.exp(logs)[:, None]
            )
            errors = (
                special.softmax(fit - logs**2 / 2, axis=1) @ np.exp(logs) - 2
            ) ** 2
            print(
                f"  mu={mu:<4} power {statistic.power:g}  "
                f"{compute_information(statistic, mu=mu):6.2f}  "
                f"{errors.mean():.3f} ± {stats.sem(errors):.3f}"
            )
    crossing = optimize.brentq(
        lambda mu: np.subtract(*(compute_information(s, mu=mu) for s in candidates)),
        1,
        20,
    )
    print(f"  The two cross at mu = {crossing:.2f}")


def report_order_statistics():
    print("ε = 5, δ = 1e-4: information, and mean noise scale")
    records = np.random.default_rng(0).normal(0, 2**0.5, (1000, 100))
    for aggregate in ("median", "max"):
        statistic = make_absolute_statistic(aggregate=aggregate)
        privacy = {"epsilon": 5, "delta": 1e-4}
        scales = Mechanism(statistic, 100, **privacy).compute_order_statistic(records)[
            1
        ]
        information = compute_information(
            statistic, n_simulations=4000, random_state=1, **privacy
        )
        print(f"  {aggregate:8}{information:.3f}  {scales.mean():.3f}")


def measure_mixing(epsilon, **settings):
    """Return the autocorrelation time, and effective draws a second."""
    model = NoisyStatisticPosterior(POPULATION, PRIOR, random_state=0, **settings)
    start = time.process_time()
    model.fit_releases(NoisyStatistic(make_absolute_statistic(), 1.2, 100, epsilon))
    size = model.diagnostics_.min_ess
    return model.chains_.size / size, size / (time.process_time() - start)


def report_mixing():
    print("Autocorrelation times of PMMH and MHAAR")
    for epsilon, size in ((5, 2), (5, 50), (1, 10)):
        times = [
            measure_mixing(epsilon, sampler=name, n_candidates=size, n_chains=64)[0]
            for name in ("pmmh", "mhaar")
        ]
        print(f"  epsilon {epsilon}, {size:2} candidates  {np.round(times, 1)}")
    few, many = (measure_mixing(5, n_chains=count)[1] for count in (2, 16))
    print(
        f"MH: {many:.0f} effective draws a second, {many / few:.1f}x that of 2 chains"
    )


def report_coverage(n_runs=100):
    print(f"Coverage of 90% intervals, θ from the prior, n = 100, ε = 5, {n_runs} runs")
    rng = np.random.default_rng(0)
    for name, statistic in {
        "mean, 1 in 4 clipped": Statistic((-1.2, 1.2), absolute=True),
        "median": make_absolute_statistic(aggregate="median"),
        "each record": make_absolute_statistic(aggregate="each"),
        "pilot": [
            make_absolute_statistic(2),
            make_absolute_statistic(),
            make_absolute_statistic(0.5),
        ],
    }.items():
        covered = []
        for theta in PRIOR.rvs(n_runs, random_state=rng):
            model = NoisyStatisticPosterior(
                POPULATION, PRIOR, statistic, epsilon=5, delta=1e-4, n_iterations=240
            ).set_params(n_candidates=5, noise_seed=rng, random_state=rng)
            model.fit(rng.normal(0, theta**0.5, 100))
            ((low, high),) = model.credible_interval(0.9)
            covered.append(low < theta < high)
        print(f"  {name:22}{np.mean(covered):.2f}")


if __name__ == "__main__":
    warnings.simplefilter("ignore", ConvergenceWarning)  # The chains here are short.
    report_error_and_information()
    report_order_statistics()
    report_mixing()
    report_coverage()
