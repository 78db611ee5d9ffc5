"""Coverage of the 95% intervals on probabilities and on effects, at ε = 1.

python benchmarks/prediction_bands.py [TABLE ...]

The features are real. Each repeat draws new classes from a model that was fitted to
the real ones, so the truth is known. Nothing is declared.
"""

import warnings

import numpy as np
import pandas as pd
from prediction_tables import TASKS
from reporting import parse_arguments

from sksynthbayes import (
    BayesianAdditiveClassifier,
    MixturePosteriorEstimator,
    NoiseAwareSynthesizer,
)

N_DATASETS, N_SCORED_ROWS = 30, 500


def measure_effect_coverage(mixture, truth, X):
    """Return the share of rows whose true effect is in the band, for each feature."""
    shares = {}
    for name, column in X.items():
        bands, expected = (m.summarize_effect(name) for m in (mixture, truth))
        if len(bands) == 1:  # Only one value was published, so there is no effect.
            continue
        if bands.index.dtype.kind in "iuf":
            lower, upper = (
                np.interp(column, bands.index, bands[k]) for k in ("lower", "upper")
            )
            values = np.interp(column, expected.index, expected["mean"])
        else:  # Pooled levels and missing values are left out.
            published = column[column.isin(bands.index)].dropna()
            lower, upper = bands.loc[published, ["lower", "upper"]].to_numpy().T
            values = expected.loc[published, "mean"].to_numpy()
        shares[name] = pd.Series((lower <= values) & (values <= upper)).mean()
    return shares


def run_trial(task, seed):
    X, X_new, y, _ = task.load_split(seed)
    truth, X_new = BayesianAdditiveClassifier().fit(X, y), X_new[:N_SCORED_ROWS]
    y = np.random.default_rng(seed).random(len(X)) < truth.predict_proba(X)[:, 1]
    mixture = MixturePosteriorEstimator(
        BayesianAdditiveClassifier(),
        NoiseAwareSynthesizer(noise_seed=seed),
        n_datasets=N_DATASETS,
        random_state=seed,
    ).fit(X, y)
    lower, upper = mixture.predict_interval(X_new)[:, 1].T
    expected = truth.predict_proba(X_new)[:, 1]
    is_covered = (lower <= expected) & (expected <= upper)
    effects = measure_effect_coverage(mixture, truth, X_new)
    is_central = np.abs(expected - 0.5) < 0.49
    shares = {"all": is_covered.mean(), "central": is_covered[is_central].mean()}
    return shares | effects


if __name__ == "__main__":
    args = parse_arguments(__doc__, 4, ["adult", "lending_club", "insurance", "votes"])
    warnings.simplefilter("ignore", UserWarning)
    for name in args.cases:
        table = pd.DataFrame(run_trial(TASKS[name], s) for s in range(args.repeats))
        rows, central, effects = table.pop("all"), table.pop("central"), table.mean()
        worst = effects.nsmallest(3).round(2).to_dict()
        print(
            f"{name}: probabilities {rows.mean():.2f} ± {rows.sem():.2f}, and"
            f" {central.mean():.2f} between 0.01 and 0.99;"
            f" effects {effects.mean():.2f}, the worst {worst}",
            flush=True,
        )
