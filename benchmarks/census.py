"""How close is a synthetic census table, and how many rows break a skip pattern?

The table is the national excerpt of the 2019 American Community Survey in NIST's
SDNist (NIST and the US Census Bureau). The score is 1000 - 500 times the mean L1
distance of all pairs' shares, with wide numbers in 20 quantile bins, after NIST's
k-marginal score. The code book is declared. With --rules, so are the skip patterns, and
each release is made with and without them.
"""

import argparse
import time
import warnings
from itertools import combinations

import numpy as np
import pandas as pd

from sksynthbayes import NoiseAwareSynthesizer, Numeric

TEN_COLUMNS = [
    *("AGEP", "SEX", "MSP", "RAC1P", "HOUSING_TYPE"),
    *("OWN_RENT", "EDU", "PINCP_DECILE", "DVET", "DEYE"),
]
BOUNDS = {
    "AGEP": (0, 99),
    "NOC": (0, 19),
    "NPF": (2, 20),
    "DENSITY": (16, 52_865),
    "PINCP": (-9000, 1_341_000),
    "POVPIP": (0, 501),
}
BINNED_COLUMNS = "AGEP", "DENSITY", "PINCP", "POVPIP"
SKIP_PATTERNS = [
    "(AGEP < 15) != (MSP == 'N')",
    "(AGEP < 15) != (PINCP_DECILE == 'N')",
    "AGEP < 15 and DVET != 'N'",
    "(AGEP < 3) != (EDU == 'N')",
    "(HOUSING_TYPE == '1') == (OWN_RENT == '0')",
]
SUBGROUPS = [
    "RAC1P == '7'",
    "AGEP >= 90 and DEYE == '1' and SEX == '1'",
    "MSP == '3' and AGEP < 45",
]


def load_census(path, n_columns):
    table = pd.read_csv(path, dtype=str).drop(columns=["INDP", "PWGTP", "WGTP"])
    for name in BOUNDS:
        table[name] = pd.to_numeric(table[name].replace("N", None))
    return table[TEN_COLUMNS] if n_columns == 10 else table


def build_domain(table):
    return {
        name: Numeric(*BOUNDS[name], missing=bool(values.hasnans))
        if name in BOUNDS
        else sorted(values.unique())
        for name, values in table.items()
    }


def compute_score(real, synthetic):
    codes = {}
    for name, values in pd.concat([real, synthetic]).items():
        if name in BINNED_COLUMNS:
            edges = np.unique(real[name].quantile(np.arange(1, 20) / 20))
            values = np.where(values.isna(), -1, edges.searchsorted(values))
        codes[name] = pd.factorize(values, use_na_sentinel=False)[0]
    sizes = len(real), len(synthetic)
    weights = np.repeat([1 / sizes[0], -1 / sizes[1]], sizes)
    distances = [
        np.abs(np.bincount(first * (second.max() + 1) + second, weights)).sum()
        for first, second in combinations(codes.values(), 2)
    ]
    return 1000 - 500 * np.mean(distances)


def compute_violation_rate(rows):
    """Return the share of rows that break a skip pattern of the questionnaire."""
    return np.any([rows.eval(rule) for rule in SKIP_PATTERNS], axis=0).mean()


def evaluate_release(real, domain, epsilon, rules):
    start = time.process_time()
    synthesizer = NoiseAwareSynthesizer(
        epsilon, domain=domain, impossible=rules, neighbors="add-remove"
    )
    point = synthesizer.fit(real).sample(len(real), point_estimate=True)
    metrics = {"seconds": time.process_time() - start}
    for name, rows in ("point", point), ("draw", synthesizer.sample(len(real))):
        metrics[f"{name} score"] = compute_score(real, rows)
        metrics[f"{name} violations %"] = 100 * compute_violation_rate(rows)
    return metrics


def report_scores(table, domain, n_repeats):
    resample = table.sample(frac=1, replace=True)
    print(f"A resample of the real rows scores {compute_score(table, resample):.1f}.")
    for epsilon, share in (1, 1), (10, 1), (10, 1 / 3):
        results = pd.DataFrame(
            evaluate_release(table.sample(frac=share), domain, epsilon, None)
            for _ in range(n_repeats)
        )
        means = (f"{name} {value:.2f}" for name, value in results.mean().items())
        print(f"ε = {epsilon}, {share:.0%} of the rows:", ", ".join(means), flush=True)


def compare_rules(table, domain, epsilon, n_repeats):
    for label, rules in ("without", None), ("with", SKIP_PATTERNS):
        results = pd.DataFrame(
            evaluate_release(table, domain, epsilon, rules) for _ in range(n_repeats)
        )
        means = (f"{k} {v.mean():.2f} ± {v.sem():.2f}" for k, v in results.items())
        print(f"ε = {epsilon}, {label} rules:", ", ".join(means), flush=True)


def time_subgroups(table, domain, n_repeats):
    """Print the median CPU time of 10,000 rows of each subgroup, after the solve."""
    synthesizer = NoiseAwareSynthesizer(domain=domain, impossible=SKIP_PATTERNS)
    synthesizer.fit(table).sample(10)
    for where in None, *SUBGROUPS:
        seconds = []
        for _ in range(n_repeats):
            start = time.process_time()
            rows = synthesizer.sample(10_000, where=where)
            seconds.append(time.process_time() - start)
            assert not compute_violation_rate(rows)
            assert where is None or rows.eval(where).all()
        share = 1 if where is None else table.eval(where).mean()
        print(f"{where}: {share:.2%} of the real rows, {np.median(seconds):.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", help="CSV of the excerpt")
    parser.add_argument("--columns", type=int, choices=[10, 21], default=10)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--rules", type=float, metavar="EPSILON")
    parser.add_argument("--subgroups", action="store_true", help="time sample(where)")
    options = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    table = load_census(options.path, options.columns)
    domain = build_domain(table)
    if options.rules:
        compare_rules(table, domain, options.rules, options.repeats)
    elif options.subgroups:
        time_subgroups(table, domain, options.repeats)
    else:
        report_scores(table, domain, options.repeats)
