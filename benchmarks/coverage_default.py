"""Coverage and width of 95% intervals, from releases with nothing declared.

A real table is the population. Each repeat draws a bootstrap sample and fresh
noise. The truth is the same regression on the population's unclipped values, with
the levels pooled as in that release.
"""

from functools import partial

import numpy as np
import pandas as pd
from reporting import parse_arguments, print_coverage, record_intervals, run_repeats
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from statsmodels.datasets import randhie
from workloads import N_ADULT_TRAIN, draw_bootstrap_sample, load_power_plant

from sksynthbayes import (
    BayesianLinearRegression,
    BayesianLogisticRegression,
    Categorical,
    MixturePosteriorEstimator,
    NoiseAwareSynthesizer,
    TableEncoder,
)
from sksynthbayes.datasets import load_adult

LOGISTIC = make_pipeline(TableEncoder(), BayesianLogisticRegression())
LINEAR = make_pipeline(TableEncoder(), BayesianLinearRegression())
N_DATASETS = 20


def encode_marriage_interaction(rows):
    married = (rows["marital-status"] == "Married-civ-spouse").to_numpy(float)
    male = (rows["gender"] == "Male").to_numpy(float)
    return pd.DataFrame({"married": married, "male": male, "both": married * male})


def run_analysis(name, release, population, estimator, features, target, seed):
    mixture = MixturePosteriorEstimator(
        estimator, n_datasets=N_DATASETS, random_state=seed
    )
    mixture.fit_synthetic(release, features, target)
    for column in features:
        domain = release.domain_[column]
        if isinstance(domain, Categorical) and domain.other is None:
            values = population[column]
            published = values.isin(domain.levels) | (
                values.isna() & (None in domain.levels)
            )
            population = population[published]
    fitted = mixture.estimators_[0]
    real = clone(fitted[-1]).fit(
        fitted[:-1].transform(population[features]), population[target]
    )
    width = (
        np.ptp(real.credible_interval(), 1)
        * (len(population) / release.n_samples_) ** 0.5
    )
    truth = real.posterior_mean_
    return record_intervals(name, mixture, truth, width, estimator is not LINEAR)


def make_release(population, epsilon, seed, n_rows=None, domain=None):
    sample = draw_bootstrap_sample(population, np.random.default_rng([seed, 1]), n_rows)
    synthesizer = NoiseAwareSynthesizer(
        epsilon, domain=domain, noise_seed=seed, random_state=seed
    )
    return synthesizer.fit(sample).release_


def run_adult_trial(epsilon, seed):
    population = load_adult()[:N_ADULT_TRAIN]
    analyse_features = partial(
        run_analysis,
        release=make_release(population, epsilon, seed),
        population=population,
        estimator=LOGISTIC,
        target="income",
        seed=seed,
    )
    columns, rng = list(population.columns[:-1]), np.random.default_rng([seed, 2])
    for size in (3, 4, 5):
        yield analyse_features(
            "3 to 5 columns", features=rng.choice(columns, size, replace=False).tolist()
        )
    yield analyse_features("all columns", features=columns)
    yield analyse_features(
        "relationship", features=["relationship", "marital-status", "gender"]
    )
    interacting = make_pipeline(
        FunctionTransformer(encode_marriage_interaction), BayesianLogisticRegression()
    )
    yield analyse_features(
        "married x gender", estimator=interacting, features=["marital-status", "gender"]
    )


def run_linear_trial(population, target, epsilon, seed):
    features = [column for column in population if column != target]
    release = make_release(population, epsilon, seed)
    yield run_analysis("linear", release, population, LINEAR, features, target, seed)


def run_small_trial(epsilon, seed):
    """One of five equal groups has odds of the outcome 20 times the others'."""
    rng = np.random.default_rng(0)
    group = rng.choice(list("abcde"), 200_000)
    population = pd.DataFrame({"group": group, "flag": rng.random(len(group)) < 0.5})
    population["y"] = rng.logistic(size=len(group)) < np.where(group == "e", 2, -1)
    # A thousand rows are too few to learn five levels at the smaller budgets.
    release = make_release(population, epsilon, seed, 1000, {"group": list("abcde")})
    indicators = FunctionTransformer(
        lambda rows: pd.get_dummies(rows, dtype=float).reindex(
            columns=["flag", *(f"group_{g}" for g in "bcde")], fill_value=0
        )
    )
    estimator = make_pipeline(indicators, BayesianLogisticRegression())
    yield run_analysis(
        "one strong level",
        release,
        population,
        estimator,
        ["group", "flag"],
        "y",
        seed,
    )


def run_residual_trial(epsilon, seed):
    """A rare flag moves y by one residual sd, beside a number that explains 96%."""
    rng = np.random.default_rng(0)
    x, error = rng.standard_normal((2, 500_000))
    flag = rng.random(len(x)) < 0.05
    population = pd.DataFrame({"flag": flag, "x": x, "y": 5 * x + flag + error})
    population["group"] = rng.choice(list("abcdef"), len(x))
    release = make_release(population, epsilon, seed, 20_000)
    yield run_analysis(
        "small residual", release, population, LINEAR, ["flag", "x"], "y", seed
    )


def run_tail_trial(epsilon, seed):
    """A linear fit to a logarithm, whose slope depends on the rarest rows."""
    rng = np.random.default_rng(0)
    logs = rng.normal(3, 1, 500_000)
    population = pd.DataFrame({"x": np.exp(logs), "y": rng.normal(logs, 0.2)})
    release = make_release(population, epsilon, seed, 20_000)
    yield run_analysis("long tail", release, population, LINEAR, ["x"], "y", seed)


def load_health_table():
    """The RAND Health Insurance Experiment (public domain), from statsmodels."""
    table = randhie.load_pandas().data
    table["log_visits"] = np.log1p(table.pop("mdvis"))
    return table


if __name__ == "__main__":
    args = parse_arguments(
        __doc__,
        30,
        ["adult", "health", "small", "residual", "tail", "power"],
        [0.3, 1.0, 10.0],
    )
    trials = {
        "adult": run_adult_trial,
        "small": run_small_trial,
        "residual": run_residual_trial,
        "tail": run_tail_trial,
        "health": partial(run_linear_trial, load_health_table(), "log_visits"),
    }
    if args.power_plant:
        trials["power"] = partial(
            run_linear_trial, load_power_plant(args.power_plant), "PE"
        )
    for case in filter(trials.__contains__, args.cases):
        for epsilon in args.epsilons:
            records = run_repeats(trials[case], epsilon, args.repeats, args.jobs)
            print_coverage(f"{case} ε={epsilon:g}", records, args.details)
