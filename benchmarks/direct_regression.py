"""Accuracy, coverage and speed of distributed linear regression.

Usage: python benchmarks/direct_regression.py power_plant_energy.csv

The file is the UCI Combined Cycle Power Plant data (Tüfekci and Kaya, 2014), with
no header. Its standardisation below follows the published study, and is not private.
"""

import argparse
import time
import warnings

import numpy as np
from scipy import stats
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LinearRegression

from sksynthbayes.direct import DistributedLinearRegression
from sksynthbayes.direct.regression._chains import NormalXChains, run_chains
from sksynthbayes.direct.regression._fixed import fit_fixed_s
from sksynthbayes.direct.regression._model import NoisySums, RegressionPrior

N_TRAIN = 7655
PUBLISHED = {"x_bound": 4.16664, "y_bound": 1, "fit_intercept": False}
RAW_UNIT_BOUNDS = {
    "x_bound": [(0, 40), (25, 85), (990, 1035), (25, 100)],
    "y_bound": (420, 500),
}


def check_coverage(intervals, truth):
    return (intervals[:, 0] <= truth) & (truth <= intervals[:, 1])


def generate_fits(X, y, n_parties, n_draws, **settings):
    parties = np.minimum(np.arange(N_TRAIN) // (N_TRAIN // n_parties), n_parties - 1)
    settings["party_labels"] = range(n_parties)
    for seed in range(n_draws):
        model = DistributedLinearRegression(
            **{"delta": 1 / N_TRAIN} | settings,
            noise_seed=seed,
            random_state=10**6 + seed,
        )
        yield model.fit(X[:N_TRAIN], y[:N_TRAIN], parties)


def compute_test_mse(model, X, y):
    return np.mean((model.predict(X[N_TRAIN:]) - y[N_TRAIN:]) ** 2)


def report_default_method(name, X, y, n_parties, n_draws, y_scale=1.0, **settings):
    exact = LinearRegression(fit_intercept=settings.get("fit_intercept", True))
    exact.fit(X[:N_TRAIN], y[:N_TRAIN])
    truth = np.r_[exact.intercept_, exact.coef_][not exact.fit_intercept :]
    errors, coefficients, predictions = [], [], []
    for draw, model in enumerate(generate_fits(X, y, n_parties, n_draws, **settings)):
        errors.append(compute_test_mse(model, X, y) / y_scale**2)
        coefficients.append(check_coverage(model.credible_interval(0.9), truth))
        rows = slice(N_TRAIN + draw % 10, None, 10)
        predictions.append(
            check_coverage(model.predict_interval(X[rows], 0.9), y[rows]).mean()
        )
    print(
        f"{name:24} J={n_parties:<3}MSE {np.mean(errors):.5f} ± {stats.sem(errors):.5f}"
        f"  coefficients {np.mean(coefficients):.3f}"
        f" (worst {np.mean(coefficients, axis=0).min():.3f})"
        f"  predictions {np.mean(predictions):.3f}"
    )


def report_published_methods(X, y):
    print("\nMean test MSE of the published methods, for 1, 5 and 10 parties")
    chains = {"n_chains": 2, "n_iterations": 800}
    for method, n_draws, options in [
        ("fast", 200, {}),
        ("fast", 200, {"release": "balanced"}),
        ("fast", 200, {"neighbors": "add-remove"}),
        ("fixed-s", 200, {}),
        ("adassp", 200, {}),
        ("bernstein-sheldon", 12, chains),
        ("normal-x", 8, chains),
    ]:
        cells = []
        for n_parties in (1, 5, 10):
            models = generate_fits(
                X, y, n_parties, n_draws, method=method, **options, **PUBLISHED
            )
            errors = [compute_test_mse(model, X, y) for model in models]
            cells.append(f"{np.mean(errors):.4f} ± {stats.sem(errors):.4f}")
        print(f"{method:18}", *cells, options, sep="  ")


def report_stress_cases(n_draws=200):
    print(
        "\nCoverage of 90% intervals on simulated data: worst coefficient, predictions"
    )
    base = {
        "n": 5000,
        "d": 3,
        "rho": 0.3,
        "bound": 3,
        "sd": 0.3,
        "epsilon": 1.0,
        "dof": 99,
    }
    for name, change in {
        "ordinary": {},
        "200 rows": {"n": 200},
        "epsilon 0.1": {"epsilon": 0.1},
        "epsilon 100": {"epsilon": 100.0},
        "correlation 0.99": {"rho": 0.99},
        "15 features": {"d": 15, "n": 20_000},
        "bounds 10x too wide": {"bound": 30},
        "bounds 3x too tight": {"bound": 1},
        "heavy-tailed features": {"dof": 3},
        "mostly residual": {"sd": 3.0},
    }.items():
        n, d, rho, bound, sd, epsilon, dof = (base | change).values()
        rng = np.random.default_rng(0)
        truth = np.r_[0.5, (-1.0) ** np.arange(d) / d**0.5]
        shape, rows = rho + (1 - rho) * np.eye(d), []
        for _ in range(n_draws):
            X = rng.multivariate_normal(np.zeros(d), shape, n + 50, method="cholesky")
            X /= np.sqrt(rng.chisquare(dof, (n + 50, 1)) / dof)
            y = truth[0] + X @ truth[1:] + rng.normal(0, sd, n + 50)
            model = DistributedLinearRegression(
                epsilon, x_bound=(-bound, bound), y_bound=4 + 3 * sd, noise_seed=rng
            ).fit(X[:n], y[:n], 3)
            predicted = check_coverage(model.predict_interval(X[n:], 0.9), y[n:]).mean()
            rows.append(
                [*check_coverage(model.credible_interval(0.9), truth), predicted]
            )
        coverage = np.mean(rows, axis=0)
        print(f"{name:24}{coverage[:-1].min():.3f}  {coverage[-1]:.3f}")


def report_fixed_s_coverage(n_draws=50):
    """Draw everything from the prior, where an exact posterior covers 0.9."""
    rng, prior, rows = np.random.default_rng(0), RegressionPrior(4, 3, 2), []
    for _ in range(n_draws):
        covariance = stats.invwishart.rvs(3, np.eye(2), random_state=rng)
        theta = rng.normal(0, 2, 2)
        x = rng.multivariate_normal([0, 0], covariance, 100)
        data = np.c_[x, rng.normal(x @ theta, (2 / rng.gamma(3)) ** 0.5)]
        noise = np.triu(rng.normal(0, 5, (2, 3, 3)))
        gram = [part.T @ part for part in np.split(data, [40])]
        gram += noise + np.triu(noise, 1).mT
        sums = NoisySums(
            gram, np.full_like(gram, 5), *np.zeros((2, 2)), np.r_[40.0, 60]
        )
        posteriors = (
            fit_fixed_s(sums, prior),
            run_chains(NormalXChains(sums, prior, 8, rng), 500)[0],
        )
        limits = [
            post.compute_intervals(np.eye(2), 0.9, predictive=False)
            for post in posteriors
        ]
        rows.append([check_coverage(intervals, theta).mean() for intervals in limits])
    fixed, inferred = np.mean(rows, axis=0)
    print(
        f"\n90% coverage under the prior: fixed-s {fixed:.2f}, normal-x {inferred:.2f}"
    )


def report_speed():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500_000, 20))
    y = X[:, 0] + rng.normal(size=len(X))
    model, times = DistributedLinearRegression(x_bound=(-4, 4), y_bound=7), []
    for call in (
        lambda: LinearRegression().fit(X, y),
        lambda: model.fit(X, y, 10),
        lambda: model.predict_interval(X[:50_000]),
    ):
        start = time.process_time()
        call()
        times.append(time.process_time() - start)
    print(
        f"\n500,000 x 20, 10 parties: fit {times[1]:.2f} s, {times[1] / times[0]:.2f} "
        f"times LinearRegression; 50,000 prediction intervals {times[2]:.2f} s"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path")
    table = np.loadtxt(parser.parse_args().path, delimiter=",")
    X, y = stats.zscore(table[:, :4], ddof=1), table[:, 4] - table[:, 4].mean()
    y_scale = abs(y).max()
    y /= y_scale
    warnings.simplefilter("ignore", ConvergenceWarning)  # The chains here are short.

    print("Default method: test MSE, and coverage of 90% intervals")
    for n_parties, n_draws in ((1, 200), (5, 200), (10, 1000)):
        report_default_method(
            "published setting", X, y, n_parties, n_draws, **PUBLISHED
        )
    report_default_method("delta 1e-9", X, y, 10, 200, delta=1e-9, **PUBLISHED)
    report_default_method(
        "own units, intercept",
        table[:, :4],
        table[:, 4],
        10,
        200,
        y_scale,
        **RAW_UNIT_BOUNDS,
    )
    report_published_methods(X, y)
    report_stress_cases()
    report_fixed_s_coverage()
    report_speed()


if __name__ == "__main__":
    main()
