"""Time the models against scikit-learn's point estimates, on Adult.

OMP_NUM_THREADS=1 python benchmarks/models_speed.py
"""

import timeit
from functools import partial

import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor
from sklearn.preprocessing import OneHotEncoder
from workloads import ADULT10_FEATURES, load_adult10, make_adult10_encoder

from sksynthbayes.datasets import load_adult
from sksynthbayes.models import (
    BayesianLinearRegression,
    BayesianLogisticRegression,
    BayesianPoissonRegression,
)

N_ROWS = 300_000


def measure_seconds(call, repeats):
    return min(timeit.repeat(call, number=1, repeat=repeats))


def report_timing(name, own, baselines):
    ratios = [f"{label} {t / own:.1f}x" for label, t in baselines.items()]
    print(f"{name:42}{own * 1e3:9.2f} ms   faster than: {', '.join(ratios)}")


def compare_logistic(name, data, similar, repeats):
    baselines = {
        solver: measure_seconds(
            partial(LogisticRegression(solver=solver, max_iter=1000).fit, *data),
            repeats // 2,
        )
        for solver in ("newton-cholesky", "lbfgs")
    }
    model = BayesianLogisticRegression()
    reference = BayesianLogisticRegression().fit(*similar)
    report_timing(
        f"logistic, {name}",
        measure_seconds(partial(model.fit, *data), repeats),
        baselines,
    )
    warm = measure_seconds(partial(model.fit_from, reference, *data), repeats)
    report_timing("  with fit_from", warm, baselines)
    return model


def make_weighted_adult(rng):
    counts = load_adult10()[0].value_counts([*ADULT10_FEATURES, "income"])
    cells = counts.index.to_frame(index=False)
    X, y = make_adult10_encoder().fit_transform(cells), cells["income"].factorize()[0]
    return [(X, y, rng.poisson(10 * rng.gamma(counts))) for _ in range(2)]


def generate_one_hot_adult(rng):
    """Two large data sets, each from its own Bayesian bootstrap of Adult."""
    table = load_adult()
    y = table.pop("income").factorize()[0]
    hours = table["hours-per-week"].to_numpy()
    for column in table.select_dtypes("number"):
        table[column] = pd.cut(table[column], 12, labels=False)
    X = OneHotEncoder().fit_transform(table)
    for _ in range(2):
        rows = rng.choice(len(y), N_ROWS, p=rng.dirichlet(np.ones(len(y))))
        yield X[rows], y[rows], hours[rows] + rng.poisson(5, N_ROWS)


def main():
    rng = np.random.default_rng(0)
    data, similar = make_weighted_adult(rng)
    compare_logistic(f"{len(data[0])} weighted rows", data, similar, 20)

    (X, y, hours), similar = generate_one_hot_adult(rng)
    shape = f"{N_ROWS} x {X.shape[1]}"
    model = compare_logistic(f"{shape} sparse", (X, y), similar[:2], 3)
    dense = X.toarray()
    compare_logistic(f"{shape} dense", (dense, y), similar[:2], 3)
    for name, own, reference in [
        ("linear", BayesianLinearRegression(), LinearRegression()),
        (
            "Poisson",
            BayesianPoissonRegression(),
            PoissonRegressor(alpha=1 / N_ROWS, solver="newton-cholesky"),
        ),
    ]:
        baseline = {
            type(reference).__name__: measure_seconds(
                partial(reference.fit, X, hours), 1
            )
        }
        report_timing(
            f"{name}, {shape} sparse",
            measure_seconds(partial(own.fit, X, hours), 3),
            baseline,
        )

    draws = model.sample_posterior(1000, random_state=0)
    by_draws = (
        measure_seconds(partial(model.conditional_proba, draws, X[:1000]), 5)
        * N_ROWS
        / 1000
    )
    for method in (model.predict_proba, model.predict_interval):
        time = measure_seconds(partial(method, X), 2)
        report_timing(f"{method.__name__}, {shape}", time, {"1000 draws": by_draws})


if __name__ == "__main__":
    main()
