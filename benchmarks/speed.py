"""Time and peak memory of the public calls, on tables of many shapes.

Each workload runs in a fresh process, with nothing declared. The baseline is
one scikit-learn logistic fit on the real rows.

OMP_NUM_THREADS=1 python benchmarks/speed.py [workloads]
"""

import argparse
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from scipy import stats
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from timing import Stopwatch, run_in_subprocess
from workloads import draw_bootstrap_sample, simulate_table

import sksynthbayes as ssb
from sksynthbayes import direct, plotting
from sksynthbayes.datasets import load_adult

N_SAMPLED = 100_000
N_DATASETS = 4
MAX_FEATURES = 20


def resample_adult(size_ratio):
    table = load_adult()
    return draw_bootstrap_sample(
        table, np.random.default_rng(0), size_ratio * len(table)
    )


TABLES = {
    "small": partial(simulate_table, 2000, 1, [2, 3]),
    "adult": partial(resample_adult, 1),
    "adult-x10": partial(resample_adult, 10),
    "million-by-40": partial(simulate_table, 1_000_000, 15, [2, 3, 5, 8, 12, 20] * 4),
    "wide": partial(simulate_table, 100_000, 10, [2, 3, 5] * 30),
    "many-levels": partial(simulate_table, 200_000, 1, [300, 150, 50, 4]),
    "continuous": partial(simulate_table, 50_000, 30, []),
}


def fit_baseline(X, y):
    encoder = make_column_transformer(
        (StandardScaler(), make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(),
    )
    make_pipeline(encoder, LogisticRegression(solver="newton-cholesky")).fit(X, y)


def time_table(name):
    table = TABLES[name]()
    X, y = table.iloc[:, :-1], table.iloc[:, -1]
    watch = Stopwatch(f"{name}: {len(table):,} rows, {table.shape[1]} columns")
    synthesizer = ssb.NoiseAwareSynthesizer()
    watch("fit", synthesizer.fit, X, y)
    watch(f"sample({N_SAMPLED:,})", synthesizer.sample, N_SAMPLED)
    watch("  again", synthesizer.sample, N_SAMPLED)
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "table.release"
        watch("save", synthesizer.save, path)
        release = watch("load_release", ssb.load_release, path)
    mixture = ssb.MixturePosteriorEstimator(n_datasets=N_DATASETS)
    for features in ([*X.columns[:3]], [*X.columns[:MAX_FEATURES]]):
        label = f"fit_synthetic, m={N_DATASETS}, {len(features)} features"
        watch(label, mixture.fit_synthetic, release, features, y.name)
    watch("summary", mixture.summary)
    watch("sample_posterior(10,000)", mixture.sample_posterior, 10_000)
    for method in ("predict_proba", "predict_interval", "predict_uncertainty"):
        watch(f"{method}(2,000)", getattr(mixture, method), X[:2000])
    watch("baseline", fit_baseline, X, y)
    watch.print_times("baseline")


def time_other_calls(n_rows, n_numbers):
    """The calls that `time_table` leaves out, on a table of numbers."""
    table = simulate_table(n_rows, n_numbers + 1, [])
    X, x, y = table.iloc[:, 1:-1], table["x0"], table["y"]
    watch = Stopwatch(f"other calls: {n_rows:,} rows, {n_numbers} features")
    for model, target in [
        (ssb.BayesianLogisticRegression(), y),
        (ssb.BayesianLinearRegression(), x),
        (ssb.BayesianPoissonRegression(), y.astype(int)),
        (ssb.BayesianGaussian(), None),
        (ssb.GaussianSynthesizer(), y),
        (direct.DistributedLinearRegression(x_bound=150, y_bound=150), x),
    ]:
        watch(f"{type(model).__name__}.fit", model.fit, X, target)
    emcee = ssb.BayesianLogisticRegression(method="emcee")
    watch("emcee, on 2,000 rows", emcee.fit, X[:2000], y[:2000])
    statistic = direct.NoisyStatisticPosterior(
        direct.NormalMean(10), stats.norm(100, 50), direct.Statistic((50, 150))
    )
    watch("NoisyStatisticPosterior.fit", statistic.fit, x)
    watch(
        "AdaptiveTruncationSMC.fit(1,000)", direct.AdaptiveTruncationSMC().fit, x[:1000]
    )

    release = ssb.NoiseAwareSynthesizer().fit(X[["x1"]], y).release_
    mixture = ssb.MixturePosteriorEstimator(n_datasets=30).fit_synthetic(release)
    watch("check_model", ssb.check_model, release)
    watch("check_calibration, 5 repeats", ssb.check_calibration, mixture, n_repeats=5)
    watch("accuracy_report", mixture.accuracy_report)
    normal = watch("gaussian_approximation", mixture.gaussian_approximation)
    watch("total_variation", ssb.total_variation, mixture, normal)
    watch("to_arviz", mixture.to_arviz)
    watch("baseline", fit_baseline, X, y)
    watch.print_times("baseline")


def compute_tail_share(table):
    return (table["x1"] > table["x1"].median() * 2).mean()


def time_provider_calls(n_rows):
    """Each way to make a release of eight columns, and what a provider does with it."""
    table = simulate_table(n_rows, 4, [3, 5, 8])
    analysis = ssb.Regression("np.log(x1) ~ x0 + c0 + y")
    watch = Stopwatch(f"provider: {n_rows:,} rows, {table.shape[1]} columns")
    synthesizer = ssb.NoiseAwareSynthesizer
    release = watch("fit", synthesizer().fit, table).release_
    watch("  with analyses", synthesizer(analyses=[analysis]).fit, table)
    follow_up = synthesizer(analyses=[analysis], previous=release)
    watch("  with previous", follow_up.fit, table)
    design = {"sample_weight": table["x3"], "groups": np.arange(n_rows) // 2}
    watch("  with weights and groups", synthesizer().fit, table, **design)
    watch("diagnostics_, which solves", getattr, release, "diagnostics_")
    watch("sample", release.sample)
    watch("  where", release.sample, 10_000, where="x0 > 125")
    watch("  point_estimate", release.sample, point_estimate=True)
    ruled = synthesizer(impossible=["x0 > 130 and x2 < 70"]).fit(table)
    watch("  first one with a rule", ruled.sample)
    comparison = watch("compare_release", ssb.compare_release, release, table)
    with tempfile.TemporaryDirectory() as directory:
        watch("  save", comparison.save, Path(directory) / "report.html")
        for extension in ("csv", "parquet", "dta"):
            path, label = Path(directory) / extension, f"export, m=2, {extension}"
            watch(label, release.export, path, extension, n_datasets=2)
    options = {"n_samples": n_rows, "n_repeats": 1}
    arguments = synthesizer(), table[:5000], [analysis], [1.0]
    plan = watch("plan_release, one trial", ssb.plan_release, *arguments, **options)
    watch("PlanDisplay", plotting.PlanDisplay.from_plan, plan)
    watch("MarginalDisplay", plotting.MarginalDisplay.from_release, release)
    watch("baseline", fit_baseline, table.iloc[:, :-1], table["y"])
    watch.print_times("baseline")


def time_analyst_calls(n_rows):
    """Each analysis and additive model, on real rows and in a default mixture."""
    table = simulate_table(n_rows, 4, [3, 5, 8])
    watch = Stopwatch(f"analyst: {n_rows:,} rows, {table.shape[1]} columns")
    release = ssb.NoiseAwareSynthesizer().fit(table).release_
    for analysis in [
        ssb.Description(["x0", "x1"], by="c0"),
        ssb.Estimand(compute_tail_share, ["x1"]),
        ssb.Regression("y ~ x0 + np.log(x1) + c0", "binomial"),
    ]:
        name = type(analysis).__name__
        watch(f"{name}.fit", analysis.fit, table)
        mixture = ssb.MixturePosteriorEstimator(analysis)
        watch(f"  {name} in the mixture", mixture.fit_synthetic, release)
    watch("marginal_effects", mixture.marginal_effects)
    watch("ForestDisplay", plotting.ForestDisplay.from_estimator, mixture)
    watch("EffectDisplay", plotting.EffectDisplay.from_estimator, mixture, "x0")
    for model, target in [
        (ssb.BayesianAdditiveRegressor(), "x1"),
        (ssb.BayesianAdditiveClassifier(), "y"),
    ]:
        X, y = table.drop(columns=target), table[target]
        watch(f"{type(model).__name__}.fit", model.fit, X, y)
        mixture = ssb.MixturePosteriorEstimator(model)
        watch(f"  in the mixture, for {target}", mixture.fit, X, y)
        watch(
            f"  predict_interval(2,000) of {target}", mixture.predict_interval, X[:2000]
        )
    watch("predict_proba", mixture.predict_proba, X)
    watch("baseline", fit_baseline, X, y)
    watch.print_times("baseline")


def time_import():
    watch = Stopwatch("import")
    for module in ("sksynthbayes", "sklearn.linear_model, pandas"):
        command = [sys.executable, "-c", f"import {module}"]
        watch(module, subprocess.check_call, command)
    watch.print_times(module)


WORKLOADS = {
    "import": time_import,
    **{name: partial(time_table, name) for name in TABLES},
    "provider-small": partial(time_provider_calls, 5000),
    "provider-large": partial(time_provider_calls, 1_000_000),
    "analyst-small": partial(time_analyst_calls, 5000),
    "analyst-large": partial(time_analyst_calls, 1_000_000),
    "other-small": partial(time_other_calls, 2000, 2),
    "other-large": partial(time_other_calls, 1_000_000, 20),
}


def run_workload(name):
    warnings.simplefilter("ignore", UserWarning)
    WORKLOADS[name]()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS))
    for workload in parser.parse_args().workloads:
        run_in_subprocess(run_workload, workload)
