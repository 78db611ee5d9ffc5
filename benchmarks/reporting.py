"""Summaries of coverage and width over repeats."""

import argparse
import warnings

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.stats import binom
from threadpoolctl import threadpool_limits

UNIDENTIFIED_WIDTH = 5.0  # In log odds.


def parse_arguments(description, repeats, cases, epsilons=None):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("cases", nargs="*", default=list(cases), help=", ".join(cases))
    parser.add_argument("--repeats", type=int, default=repeats)
    parser.add_argument("--epsilons", type=float, nargs="+", default=epsilons)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--power-plant", help="CSV of the UCI power plant data")
    parser.add_argument("--details", action="store_true", help="list each coefficient")
    return parser.parse_args()


def record_intervals(analysis, mixture, truth, real_width, is_logistic=True):
    """One row for each coefficient of one repeat."""
    lower, upper = mixture.credible_interval()[: len(truth)].T
    return pd.DataFrame(
        {
            "analysis": analysis,
            "coefficient": mixture.parameter_names_[: len(truth)],
            "covered": (lower <= truth) & (truth <= upper),
            "width": upper - lower,
            "ratio": (upper - lower) / real_width,
            "is_unidentified": is_logistic & (real_width > UNIDENTIFIED_WIDTH),
            "error": ((lower + upper) / 2 - truth) / (upper - lower) * 3.92,
        }
    )


def run_repeats(trial, epsilon, n_repeats, n_jobs):
    """Join the records of `trial(epsilon, seed)` over seeds 0, 1, ..."""

    def run_without_warnings(seed):
        with warnings.catch_warnings(), threadpool_limits(1):
            warnings.simplefilter("ignore", UserWarning)
            return pd.concat(trial(epsilon, seed))

    return pd.concat(
        Parallel(n_jobs)(delayed(run_without_warnings)(s) for s in range(n_repeats))
    )


def summarize_by_coefficient(records):
    table = records.groupby(["analysis", "coefficient"], sort=False).agg(
        n=("covered", "size"),
        coverage=("covered", "mean"),
        width=("width", "mean"),
        ratio=("ratio", "median"),
        bias_in_sd=("error", "mean"),
    )
    covered_counts = np.round(table["n"] * table["coverage"])
    return table.assign(p_under_90=binom.cdf(covered_counts, table["n"], 0.9))


def print_coverage(title, records, details=False):
    """Print each analysis's mean coverage and its worst coefficient.

    Where the real rows do not identify a coefficient, as in a group with no events, its
    truth is set by the analyst's prior. It counts in the mean, and is reported
    separately.
    """
    is_unidentified = records["is_unidentified"]
    table = summarize_by_coefficient(records[~is_unidentified])
    for analysis, rows in records.groupby("analysis", sort=False):
        coefficients = table.loc[analysis]
        worst = coefficients["p_under_90"].idxmin()
        print(
            f"{title:24} {analysis:22} coverage {rows['covered'].mean():.3f}, "
            f"{rows['ratio'].median():5.1f} times the real width; worst {worst} "
            f"{coefficients.loc[worst, 'coverage']:.2f} of "
            f"{coefficients.loc[worst, 'n']} (p = "
            f"{coefficients.loc[worst, 'p_under_90']:.2g})",
            flush=True,
        )
    if is_unidentified.any():
        covered = records["covered"][is_unidentified]
        print(
            f"{title:24} unidentified coefficients: {covered.mean():.2f} of "
            f"{len(covered)}"
        )
    if details:
        print(table.round(3).to_string(), flush=True)
