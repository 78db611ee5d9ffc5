"""Does `plan_release` predict the widths that a release then gives?

A study's table is split at random. The plan gets a third of the rows as its reference
table, and the row count of the other two thirds. Those are then released with fresh
noise, a few times. The ratio is a coefficient's planned width over its median width.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from studies import STUDIES

from sksynthbayes import (
    MixturePosteriorEstimator,
    NoiseAwareSynthesizer,
    Regression,
    plan_release,
)

FACTOR, N_DATASETS = 1.5, 32


def compute_ratios(study, epsilon, n_repeats, rng):
    table = study.load_table().sample(frac=1, random_state=rng)
    reference, private = table[: len(table) // 3], table[len(table) // 3 :]
    regression = Regression(study.formula, study.family)
    synthesizer = NoiseAwareSynthesizer(epsilon)
    plan = plan_release(
        synthesizer,
        reference,
        [regression],
        [epsilon],
        n_samples=len(private),
        random_state=rng,
    )
    mixture = MixturePosteriorEstimator(regression, synthesizer, n_datasets=N_DATASETS)
    summaries = pd.concat(mixture.fit(private).summary() for _ in range(n_repeats))
    widths = (summaries["upper"] - summaries["lower"]).groupby(level=0).median()
    planned = plan.table["width"].droplevel(["epsilon", "analysis"])
    return (planned / widths).dropna()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", choices=STUDIES)
    parser.add_argument("--epsilon", type=float, default=1.0)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    rng, ratios = np.random.default_rng(0), {}
    for name in options.names or STUDIES:
        try:
            own = ratios[name] = compute_ratios(
                STUDIES[name], options.epsilon, options.repeats, rng
            )
        except ValueError as error:
            print(f"{name:11}{error}")
            continue
        summary = f"median {own.median():.2f}, from {own.min():.2f} to {own.max():.2f}"
        print(f"{name:11}{summary}", flush=True)
    coefficients = pd.concat(ratios)
    medians = coefficients.groupby(level=0).median()
    for label, values in ("studies", medians), ("coefficients", coefficients):
        count = values.between(1 / FACTOR, FACTOR).sum()
        print(
            f"{count} of {len(values)} {label} are within a factor of {FACTOR}; the "
            f"median ratio is {values.median():.2f}."
        )
