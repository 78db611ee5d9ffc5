"""Predictions for held-out real rows: the mixture against one synthetic data set.

python benchmarks/mixture_prediction.py {classifier,regressor} [--power-plant CSV]

Each repeat takes a fresh split and fresh noise. The calibration error is the mean
gap between predicted and observed shares, in ten equal groups by prediction.
"""

import warnings
from functools import partial

import numpy as np
import pandas as pd
from reporting import parse_arguments
from sklearn.base import clone
from sklearn.calibration import calibration_curve
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from workloads import load_adult10, load_power_plant

from sksynthbayes import (
    BayesianLinearRegression,
    BayesianLogisticRegression,
    MixturePosteriorEstimator,
    NoiseAwareSynthesizer,
    TableEncoder,
)
from sksynthbayes.datasets import load_adult

FEATURES = ["age", "education", "marital-status", "gender", "capital-gain"]
N_TRAIN, N_TEST = 5000, 10_000


def compute_scores(y, probabilities):
    observed, predicted = calibration_curve(
        y, probabilities, n_bins=10, strategy="quantile"
    )
    return {
        "log loss": log_loss(y, probabilities),
        "calibration error": np.abs(observed - predicted).mean(),
    }


def run_classifier_trial(table, domain, epsilon, seed):
    X, X_new, y, y_new = train_test_split(
        table[FEATURES],
        table["income"] == table["income"].max(),
        train_size=N_TRAIN,
        test_size=N_TEST,
        random_state=seed,
    )
    model = make_pipeline(TableEncoder(), BayesianLogisticRegression())
    synthesizer = NoiseAwareSynthesizer(
        epsilon, domain={name: domain[name] for name in FEATURES}, noise_seed=seed
    )
    mixture = MixturePosteriorEstimator(model, synthesizer, random_state=seed).fit(X, y)
    fits = {"mixture": mixture, "real rows, no privacy": clone(model).fit(X, y)}
    for ratio in (1, 10):
        rows = mixture.synthesizer_.sample(ratio * N_TRAIN)
        fits[f"one data set of {ratio}n"] = clone(model).fit(
            rows[FEATURES], rows["income"]
        )
    return {
        name: compute_scores(y_new, fit.predict_proba(X_new)[:, 1])
        for name, fit in fits.items()
    }


def run_regressor_trial(table, target, epsilon, seed):
    X, X_new, y, y_new = train_test_split(
        table.drop(columns=target), table[target], test_size=0.2, random_state=seed
    )
    model = make_pipeline(TableEncoder(), BayesianLinearRegression())
    synthesizer = NoiseAwareSynthesizer(epsilon, noise_seed=seed)
    mixture = MixturePosteriorEstimator(
        model, synthesizer, n_datasets=20, random_state=seed
    )
    model.fit(X, y)
    intervals = {
        "mixture": mixture.fit(X, y).predict_interval(X_new, 0.9),
        "real rows, no privacy": model[1].predict_interval(
            model[0].transform(X_new), 0.9
        ),
    }
    results = {}
    for name, endpoints in intervals.items():
        lower, upper = endpoints.T
        results[name] = {
            "90% coverage": np.mean((lower <= y_new) & (y_new <= upper)),
            "width": np.mean(upper - lower),
        }
    return results


def print_scores(title, trial, n_repeats):
    """Print each method's mean scores, and their paired gaps from the mixture's."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        repeats = [pd.DataFrame(trial(seed)).unstack() for seed in range(n_repeats)]
    table = pd.DataFrame(repeats)
    print(f"{title}, {n_repeats} repeats")
    for (method, score), values in table.items():
        differences = values - table["mixture", score]
        comparison = (
            f"from {values.min():.4f} to {values.max():.4f}"
            if method == "mixture"
            else f"{differences.mean():+.4f} ± {differences.sem():.4f}, "
            f"higher in {(differences > 0).sum()}"
        )
        print(
            f"  {method:22} {score:18} {values.mean():8.4f}  {comparison}", flush=True
        )


if __name__ == "__main__":
    args = parse_arguments(__doc__, 30, ["classifier", "regressor"])
    if "classifier" in args.cases:
        for epsilon in args.epsilons or [0.1]:
            trial = partial(run_classifier_trial, *load_adult10(), epsilon)
            print_scores(f"Income, ε={epsilon:g}", trial, args.repeats)
    if "regressor" in args.cases:
        columns = ["marital-status", "gender", "hours-per-week", "age"]
        tables = {"age": load_adult()[columns]}
        if args.power_plant:
            tables["PE"] = load_power_plant(args.power_plant)
        for target, table in tables.items():
            for epsilon in args.epsilons or [0.3, 1.0]:
                trial = partial(run_regressor_trial, table, target, epsilon)
                print_scores(
                    f"{target}, ε={epsilon:g}", trial, max(args.repeats // 3, 2)
                )
