"""Weighted surveys and panels: do intervals hold the weighted or clustered answer?

Each table is the population, and statsmodels gives its answer. A repeat resamples its
units, makes a release with fresh noise, and fits a `Regression` to it. Only the levels
of text are declared. Width is the ratio to statsmodels' weighted or cluster-robust
interval. "trimmed" is the share of the total weight beyond the release's limit.
"""

import argparse
import warnings
from dataclasses import dataclass

import formulaic
import numpy as np
import pandas as pd
import statsmodels.api as sm
from studies import FAMILIES, Study

from sksynthbayes import MixturePosteriorEstimator, NoiseAwareSynthesizer, Regression


@dataclass(frozen=True)
class Survey:
    """A study whose table has a column of `weights`, or of `groups`."""

    study: Study
    weights: str | None = None
    groups: str | None = None


SURVEYS = {
    "wives": Survey(
        Study(
            "Ecdat/HI",
            "whrswk hhi experience kidslt6 husby wght",
            "whrswk ~ hhi + experience + kidslt6 + husby",
        ),
        weights="wght",
    ),
    "election": Survey(
        Study(
            "carData/CES11",
            "abortion gender urban importance weight",
            "I(abortion == 'Yes') ~ gender + urban + I(importance == 'very')",
            "binomial",
        ),
        weights="weight",
    ),
    "crashes": Survey(
        Study(
            "DAAG/nassCDS",
            "airbag seatbelt frontal sex ageOFocc weight",
            "I(seatbelt == 'belted') ~ airbag + frontal + sex + ageOFocc",
            "binomial",
        ),
        weights="weight",
    ),
    "health": Survey(
        Study(
            "COUNT/rwm5yr",
            "outwork age female married kids id",
            "outwork ~ age + female + married + kids",
            "binomial",
        ),
        groups="id",
    ),
    "women": Survey(
        Study(
            "sampleSelection/nlswork",
            "ln_wage grade ttl_exp south idcode",
            "ln_wage ~ grade + ttl_exp + south",
        ),
        groups="idcode",
    ),
    "rand": Survey(
        Study(
            "sampleSelection/RandHIE",
            "mdvis xage female idp disea zper",
            "mdvis ~ xage + female + idp + disea",
            "poisson",
        ),
        groups="zper",
    ),
}


def fit_reference(survey, table):
    """Return statsmodels' weighted estimates, and their cluster-robust errors."""
    study = survey.study
    y, X = formulaic.model_matrix(study.formula, table, context={})
    rows = table.loc[X.index]
    weights = rows[survey.weights] if survey.weights else np.ones(len(rows))
    clusters = rows[survey.groups] if survey.groups else rows.index
    model = sm.GLM(
        y.iloc[:, 0].astype(float),
        pd.DataFrame(X).astype(float),
        FAMILIES[study.family](),
        var_weights=weights.clip(1e-9),
    )
    fit = model.fit(cov_type="cluster", cov_kwds={"groups": pd.factorize(clusters)[0]})
    return fit.params, fit.bse


def resample_units(survey, table):
    """Return a bootstrap sample of the rows, or of the groups under new labels."""
    if not survey.groups:
        return table.sample(frac=1, replace=True, ignore_index=True)
    labels = table[[survey.groups]].drop_duplicates().sample(frac=1, replace=True)
    rows = labels.assign(copy=range(len(labels))).merge(table)
    return rows.assign(**{survey.groups: rows["copy"]}).drop(columns="copy")


def run_repeat(survey, table, truth, error, epsilon, n_datasets):
    """Return a row for each coefficient."""
    rows, study = resample_units(survey, table), survey.study
    text = table.select_dtypes(exclude="number")
    levels = {name: sorted(values.unique()) for name, values in text.items()}
    mixture = MixturePosteriorEstimator(
        Regression(study.formula, study.family),
        NoiseAwareSynthesizer(epsilon, domain=levels),
        n_datasets=n_datasets,
    ).fit(rows, sample_weight=survey.weights, groups=survey.groups)
    summary = mixture.summary().reindex(truth.index)
    totals = rows[survey.weights or survey.groups]
    totals = totals if survey.weights else totals.value_counts()
    kept = totals.clip(upper=mixture.synthesizer_.privacy_.max_weight)
    columns = {
        "coverage": truth.between(summary["lower"], summary["upper"]),
        "width": (summary["upper"] - summary["lower"]) / (3.92 * error),
        "trimmed": 1 - kept.sum() / totals.sum(),
    }
    return pd.DataFrame(columns)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", choices=SURVEYS)
    parser.add_argument("--epsilon", type=float, default=1.0)
    parser.add_argument("--repeats", type=int, default=10)
    parser.add_argument("--datasets", type=int, default=100)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in options.names or SURVEYS:
        survey = SURVEYS[name]
        table = survey.study.load_table()
        truth, error = fit_reference(survey, table)
        rows = pd.concat(
            run_repeat(survey, table, truth, error, options.epsilon, options.datasets)
            for _ in range(options.repeats)
        )
        by_coefficient = rows.groupby(level=0)["coverage"].mean()
        print(
            f"{name:8} coverage {rows['coverage'].mean():.2f}",
            f"width {rows['width'].median():.2f}",
            f"trimmed {rows['trimmed'].median():.3f}",
            f"worst {by_coefficient.idxmin()} {by_coefficient.min():.2f}",
            sep="  ",
            flush=True,
        )


if __name__ == "__main__":
    main()
