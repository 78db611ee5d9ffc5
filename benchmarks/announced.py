"""What announcing costs other analyses, how several share a budget, and its time.

"unannounced" announces another regression of the table, and compares the study's
intervals with those from a default release of the same rows. "three" announces three
regressions, and checks all of them. "interaction" announces a three-way term.
"time" compares `fit` with and without an announcement. All are at epsilon=1.
"""

import argparse
import time
import warnings

import numpy as np
import pandas as pd
from studies import DEVELOPMENT

from sksynthbayes import MixturePosteriorEstimator, NoiseAwareSynthesizer, Regression

OTHER_FORMULAS = {
    "wages": [
        "education ~ experience + smsa + region",
        "I(parttime == 'yes') ~ education + experience + smsa",
    ],
    "smoking": [
        "I(ban == 'yes') ~ age + gender + hispanic",
        "age ~ gender + afam + smoker",
    ],
    "savings": ["np.log(inc) ~ age + marr + fsize", "marr ~ age + male + e401k"],
    "visits": ["outwork ~ age + female + kids", "educ ~ age + female + married"],
    "crashes": [
        "ageOFocc ~ sex + airbag + frontal",
        "I(seatbelt == 'belted') ~ sex + ageOFocc + airbag",
    ],
    "vocabulary": ["educ ~ year + age + gender", "age ~ year + gender + nativeBorn"],
    "mothers": [
        "I(morekids == 'yes') ~ age + afam + hispanic",
        "age ~ afam + hispanic + gender1",
    ],
    "food": ["size ~ age + town + sex", "age ~ town + sex + wfood"],
}
INTERACTION = "np.log(wage) ~ education * parttime * smsa"


def check_intervals(analysis, table, release, n_datasets):
    """Return the coverage and the relative width of each coefficient."""
    truth = analysis.fit(table).summary()
    mixture = MixturePosteriorEstimator(analysis, n_datasets=n_datasets)
    summary = mixture.fit_synthetic(release).summary().reindex(truth.index)
    columns = {
        "coverage": truth["mean"].between(summary["lower"], summary["upper"]),
        "width": (summary["upper"] - summary["lower"]) / (3.92 * truth["sd"]),
    }
    return pd.DataFrame(columns, dtype=float)


def run_repeat(part, name, table, n_datasets):
    """Return a row for each coefficient that `part` checks."""
    own = Regression(DEVELOPMENT[name].formula, DEVELOPMENT[name].family)
    others = [Regression(formula) for formula in OTHER_FORMULAS[name]]
    announced, checked = {
        "unannounced": (others[:1], [own]),
        "three": ([own, *others], [own, *others]),
        "interaction": 2 * ([Regression(INTERACTION)],),
    }[part]
    rows = table.sample(frac=1, replace=True, ignore_index=True)
    release = NoiseAwareSynthesizer(analyses=announced).fit(rows).release_
    result = pd.concat(check_intervals(a, table, release, n_datasets) for a in checked)
    if part != "three":
        default = NoiseAwareSynthesizer().fit(rows).release_
        widths = check_intervals(checked[0], table, default, n_datasets)["width"]
        result["over default"] = result["width"] / widths
    return result


def run_part(part, n_repeats, n_datasets):
    """Print a line for each study, and their geometric mean."""
    summaries = {}
    for name in ["wages"] if part == "interaction" else DEVELOPMENT:
        table = DEVELOPMENT[name].load_table()
        rows = pd.concat(
            run_repeat(part, name, table, n_datasets) for _ in range(n_repeats)
        )
        summaries[name] = rows.median().to_dict() | {"coverage": rows.coverage.mean()}
        print(name, pd.Series(summaries[name]).round(2).to_dict(), flush=True)
    summary = pd.DataFrame(summaries).T
    overall = np.exp(np.log(summary).mean())
    overall["coverage"] = summary["coverage"].mean()
    print(part, overall.round(3).to_dict())


def time_fit(table, analyses):
    """Return the least CPU time of three fits."""
    times = []
    for _ in range(3):
        start = time.process_time()
        NoiseAwareSynthesizer(analyses=analyses).fit(table)
        times.append(time.process_time() - start)
    return min(times)


def run_timing():
    """Print the ratio of the times, by study and size."""
    for name in "wages", "smoking", "visits":
        study = DEVELOPMENT[name]
        for n_rows in 10_000, 1_000_000:
            table = study.load_table().sample(n_rows, replace=True)
            default = time_fit(table, None)
            announced = time_fit(table, [Regression(study.formula, study.family)])
            print(f"{name:8}{n_rows:10,} rows: {announced / default:.1f}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["unannounced", "three", "interaction", "time"])
    parser.add_argument("--repeats", type=int, default=10)
    parser.add_argument("--datasets", type=int, default=100)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    if options.part == "time":
        run_timing()
    else:
        run_part(options.part, options.repeats, options.datasets)
