"""Time, memory, accuracy and coverage beside other private libraries.

Each peer is installed from PyPI in an environment of its own, and its outcomes are
kept, so a second run measures only sksynthbayes again. Times are CPU seconds on one
core. Runs on Linux and macOS.
"""

import argparse
import warnings
from functools import partial

import numpy as np
import pandas as pd
from census import load_census
from peer_measures import (
    AdultSplit,
    CodedTable,
    format_mean_and_error,
    summarize_coverage,
)
from peer_runners.launcher import Launcher
from peer_runners.protocol import encode_levels
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from workloads import (
    CONGENIAL_TEN,
    PAPER_PRIOR_SCALE,
    TOY_COEFFICIENTS,
    TOY_DOMAIN,
    make_toy_table,
)

from sksynthbayes import (
    BayesianLogisticRegression,
    MixturePosteriorEstimator,
    load_release,
)

OURS = "sksynthbayes"
PAPER_TEN = [*CONGENIAL_TEN[:-1], ("race", "gender")]
# Each peer's package, method and number of fits. One fit of AIM takes minutes.
SYNTHESIZERS = {
    "smartnoise-mst": ("smartnoise", "mst", 3),
    "dpmm-mst": ("dpmm", "mst", 1),
    "opendp-aim": ("opendp", "aim", 1),
    "smartnoise-aim": ("smartnoise", "aim", 1),
}
PENALTIES = [0.01, 0.1, 1.0, 10.0, 100.0]


def make_settings(**overrides):
    """Return a job's settings, with those that every runner reads."""
    return {"epsilon": 1.0, "delta": 1e-9, "bounds": {}, "marginals": []} | overrides


def format_rounded(number):
    return f"{float(f'{number:.3g}'):,.10g}"


def summarize_costs(outcome):
    """Return the mean time of a fit, and the peak memory."""
    mark = " (extrapolated)" if outcome["extrapolated"] else ""
    return {
        "fits": str(len(outcome["fit_seconds"])),
        "fit s": format_rounded(outcome["fit_seconds"].mean()) + mark,
        "peak MB": f"{outcome['peak_megabytes']:.0f}",
    }


def print_table(title, rows):
    table = pd.DataFrame.from_dict(rows, orient="index", dtype=object).fillna("")
    print(f"\n{title}\n{table.to_string()}", flush=True)


def run_synthesizer(launcher, data, package, repeats, **overrides):
    """Return the job's directory, its outcome, and its row of the table."""
    size = len(data.train)
    job = make_settings(levels=data.levels, n_datasets=1, n_rows=size, **overrides)
    directory, outcome = launcher.run_job(
        package, job, train=np.stack([data.train] * repeats)
    )
    rate = {"rows/s": format_rounded(size / outcome["output_seconds"].mean())}
    return (
        directory,
        outcome,
        summarize_costs(outcome)
        | rate
        | data.summarize_accuracy(outcome["outputs"][:, 0]),
    )


def compare_speed(ours, theirs, name):
    fitting, sampling = (
        format_rounded(theirs[key].mean() / ours[key].mean())
        for key in ("fit_seconds", "output_seconds")
    )
    mark = " (extrapolated)" if theirs["extrapolated"] else ""
    print(f"Speed against {name}: fit {fitting}x{mark}, sampling {sampling}x")


def compare_synthesizers(launcher, data, names, repeats=4):
    """Return the rows of ours and of the peers `names`, and print the speed ratios."""
    directory, ours, row = run_synthesizer(
        launcher, data, OURS, repeats, neighbors="add-remove"
    )
    releases = [load_release(directory / f"{k}.release") for k in range(repeats)]
    points = (each.sample(len(data.train), point_estimate=True) for each in releases)
    rows = {OURS: row | data.measure_coverage(releases[0])}
    rows["  point estimate"] = data.summarize_accuracy(
        [encode_levels(data.job, t) for t in points]
    )
    for name in names:
        package, method, n_fits = SYNTHESIZERS[name]
        _, theirs, row = run_synthesizer(launcher, data, package, n_fits, method=method)
        rows[name] = row | data.measure_coverage(theirs["outputs"][0, 0])
        compare_speed(ours, theirs, name)
    return rows


def run_adult_study(launcher, names):
    """Synthesizers that choose their own marginals, and a private classifier."""
    data = AdultSplit()
    rows = compare_synthesizers(launcher, data, names)
    train, test = np.stack([data.train] * 20), np.stack([data.test] * 20)
    rows |= run_diffprivlib(launcher, make_settings(levels=data.levels), train, test)
    rows["real rows"] = data.summarize_accuracy([data.train]) | data.measure_coverage(
        data.train
    )
    print_table("Adult-10, 80% split, add-remove, ε = 1, δ = 1e-9", rows)


def load_coded_census(path):
    """Return ten columns of the census excerpt, with ages in steps of five years."""
    table = load_census(path, 10)
    table["AGEP"] = (table["AGEP"] // 5 * 5).astype(str)
    return CodedTable(table, {name: sorted({*own}) for name, own in table.items()})


def run_census_study(launcher, names, path):
    """The same synthesizers, on a table with skip patterns."""
    rows = compare_synthesizers(launcher, load_coded_census(path), names)
    print_table("Census excerpt, add-remove, ε = 1, δ = 1e-9", rows)


def run_paper_study(launcher):
    """NAPSU-MQ on the ten marginals of its paper, from a short timed chain."""
    data, rows = AdultSplit(), {}
    job = {"marginals": PAPER_TEN, "delta": len(data.train) ** -2}
    _, ours, rows[OURS] = run_synthesizer(
        launcher, data, OURS, 3, neighbors="replace", **job
    )
    _, theirs, rows["twinify"] = run_synthesizer(
        launcher, data, "twinify", 1, cut_short=True, **job
    )
    print_table("Adult-10, 80% split, the paper's marginals, replace-one, ε = 1", rows)
    compare_speed(ours, theirs, "twinify")


def run_toy_study(launcher, repeats=10, epsilon=0.5):
    """The whole of NAPSU-MQ, on fresh Toy tables."""
    tables = [
        make_toy_table(np.random.default_rng([seed, 1])) for seed in range(repeats)
    ]
    size = len(tables[0])
    job = make_settings(
        epsilon=epsilon,
        delta=size**-2,
        levels=TOY_DOMAIN,
        marginals=[list(TOY_DOMAIN)],
        n_datasets=100,
        n_rows=10 * size,
    )
    model = BayesianLogisticRegression(PAPER_PRIOR_SCALE, fit_intercept=False)
    real = [model.fit(t[["x1", "x2"]], t["y"]).credible_interval() for t in tables]
    rows, outcomes = {}, []
    for package, overrides in [
        (OURS, {"neighbors": "replace"}),
        ("twinify", {"cut_short": False}),
    ]:
        _, outcome = launcher.run_job(package, job | overrides, train=np.stack(tables))
        intervals = [
            MixturePosteriorEstimator(model, random_state=0)
            .fit_synthetic(
                [pd.DataFrame(codes, columns=list(TOY_DOMAIN)) for codes in datasets],
                target="y",
            )
            .credible_interval()
            for datasets in outcome["outputs"]
        ]
        seconds = format_rounded(outcome["output_seconds"].mean())
        rows[package] = summarize_costs(outcome) | {"100 data sets s": seconds}
        outcomes.append(outcome)
        rows[package] |= summarize_coverage(
            intervals, [TOY_COEFFICIENTS] * repeats, real
        )
    print_table(f"Toy, replace-one, ε = {epsilon}", rows)
    compare_speed(*outcomes, "twinify")


def run_classifier(launcher, package, job, train, test):
    _, outcome = launcher.run_job(package, job, train=train, test=test)
    scores = list(map(roc_auc_score, test[:, :, -1], outcome["outputs"], strict=True))
    return summarize_costs(outcome) | {"AUC": format_mean_and_error(scores)}


def run_diffprivlib(launcher, job, train, test):
    """Return its rows at the default C and at the best, whose choice is not charged."""
    rows = {
        C: run_classifier(launcher, "diffprivlib", job | {"C": C}, train, test)
        for C in PENALTIES
    }
    best = max(rows, key=lambda C: float(rows[C]["AUC"].split()[0]))
    return {"diffprivlib": rows[1.0], f"diffprivlib, best C = {best:g}": rows[best]}


def run_cancer_study(launcher, n_splits=4):
    """Private classifiers on a small, wide table, whose ranges count as public."""
    table = load_breast_cancer(as_frame=True).frame
    bounds = {
        name: [table[name].min(), table[name].max()] for name in table.columns[:-1]
    }
    splits = [
        train_test_split(table, test_size=0.2, random_state=seed, stratify=table.target)
        for seed in range(n_splits)
    ]
    train, test = map(np.stack, zip(*splits, strict=True))
    for epsilon in (1.0, 3.0):
        job = make_settings(epsilon=epsilon, bounds=bounds, neighbors="replace")
        rows = {OURS: run_classifier(launcher, OURS, job, train, test)}
        rows |= run_diffprivlib(launcher, job, train.repeat(25, 0), test.repeat(25, 0))
        print_table(f"Breast cancer, {n_splits} splits, ε = {epsilon:g}", rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=["adult", "census", "cancer", "toy", "paper"])
    parser.add_argument("--census", help="CSV of the excerpt; see census.py")
    parser.add_argument(
        "--synthesizers", nargs="+", choices=SYNTHESIZERS, default=[*SYNTHESIZERS]
    )
    Launcher.add_arguments(parser, "a Python 3.11, which twinify and dpmm need")
    args = parser.parse_args()
    if args.study == "census" and not args.census:
        parser.error("the census study needs --census")
    warnings.simplefilter("ignore", UserWarning)
    studies = {
        "adult": partial(run_adult_study, names=args.synthesizers),
        "census": partial(run_census_study, names=args.synthesizers, path=args.census),
        "cancer": run_cancer_study,
        "toy": run_toy_study,
        "paper": run_paper_study,
    }
    studies[args.study](Launcher(args.results, args.environments, args.python))
