"""Coverage and width of 95% intervals from GaussianSynthesizer releases."""

from functools import partial

import numpy as np
import pandas as pd
from reporting import parse_arguments, print_coverage, record_intervals, run_repeats
from workloads import draw_bootstrap_sample, load_power_plant

from sksynthbayes import (
    BayesianGaussian,
    BayesianLinearRegression,
    BayesianLogisticRegression,
    GaussianSynthesizer,
    MixturePosteriorEstimator,
    Numeric,
)

N_DATASETS, SIZE_RATIO = 40, 5
CORRELATION = 0.7 ** np.abs(np.subtract.outer(range(20), range(20)))
SLOPES = np.resize([1, -0.5, 0, 0.25], 20)


def run_analysis(name, table, model, truth, epsilon, seed, domain=None, target="y"):
    X, y = (table.drop(columns=target), table[target]) if target else (table, None)
    synthesizer = GaussianSynthesizer(epsilon, domain=domain, noise_seed=seed)
    mixture = MixturePosteriorEstimator(
        model, synthesizer, n_datasets=N_DATASETS, size_ratio=SIZE_RATIO
    )
    mixture.set_params(random_state=seed).fit(X, y)
    real_width = np.ptp(model.fit(X, y).credible_interval(), axis=1)[: len(truth)]
    yield record_intervals(name, mixture, truth, real_width, is_logistic=False)


def draw_features(rng, n_rows, n_columns):
    """Normal columns, each correlated 0.7 with the next."""
    correlation = CORRELATION[:n_columns, :n_columns]
    X = rng.multivariate_normal(np.zeros(n_columns), correlation, n_rows)
    return pd.DataFrame(X).add_prefix("x")


def run_linear_trial(n_rows, bound, epsilon, seed):
    """Intercept, 20 slopes and the residual variance; `bound` is None if undeclared."""
    rng = np.random.default_rng([seed, 1])
    table = draw_features(rng, n_rows, 20)
    domain = bound and dict.fromkeys(table, Numeric(-bound, bound))
    domain = domain and domain | {"y": Numeric(-4 * bound, 4 * bound)}
    table["y"] = rng.normal(2 + table.to_numpy() @ SLOPES)
    model, truth = BayesianLinearRegression(), np.r_[2, SLOPES, 1]
    return run_analysis(f"n={n_rows}", table, model, truth, epsilon, seed, domain)


def run_class_trial(epsilon, seed):
    """Two shifted Gaussians, for which a logistic regression is exact."""
    rng, shift = np.random.default_rng([seed, 1]), np.array([1, 0.5, 0, -0.5])
    y = rng.random(10_000) < 0.3
    table = (draw_features(rng, len(y), 4) + np.outer(y, shift)).assign(y=y)
    slopes = np.linalg.solve(CORRELATION[:4, :4], shift)
    truth = np.r_[np.log(3 / 7) - slopes @ shift / 2, slopes]
    return run_analysis(
        "logistic", table, BayesianLogisticRegression(), truth, epsilon, seed
    )


def run_lognormal_trial(epsilon, seed):
    """The mean and the variance of a column that is far from Gaussian."""
    table = pd.DataFrame({"x": np.random.default_rng([seed, 1]).lognormal(size=5000)})
    truth = np.array([np.exp(0.5), np.e * (np.e - 1)])
    return run_analysis(
        "moments", table, BayesianGaussian(), truth, epsilon, seed, None, None
    )


def run_power_plant_trial(population, epsilon, seed):
    model = BayesianLinearRegression()
    truth = model.fit(population.drop(columns="y"), population["y"]).posterior_mean_
    table = draw_bootstrap_sample(population, np.random.default_rng([seed, 1]))
    return run_analysis("linear", table, model, truth, epsilon, seed)


if __name__ == "__main__":
    trials = {
        "wide": partial(run_linear_trial, 10_000, None),
        "wide-small": partial(run_linear_trial, 3000, 5),
        "classes": run_class_trial,
        "lognormal": run_lognormal_trial,
    }
    args = parse_arguments(__doc__, 100, [*trials, "power"], [1.0])
    if args.power_plant:
        plant = load_power_plant(args.power_plant).rename(columns={"PE": "y"})
        trials["power"] = partial(run_power_plant_trial, plant)
    for case in args.cases:
        if case not in trials:
            print(f"{case}: skipped; the case 'power' needs --power-plant")
            continue
        for epsilon in args.epsilons:
            records = run_repeats(trials[case], epsilon, args.repeats, args.jobs)
            print_coverage(f"{case} ε={epsilon:g}", records, args.details)
