"""
From a private table to honest intervals
========================================

A provider publishes one noisy release of the Adult census table. An analyst fits a
logistic regression to it. One synthetic table, analysed as if it were real, gives
intervals that often miss the real table's answer. The mixture's seldom do.
"""

import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from sksynthbayes import (
    BayesianLogisticRegression,
    MixturePosteriorEstimator,
    NoiseAwareSynthesizer,
    load_release,
)
from sksynthbayes.datasets import load_adult

features = ["gender", "race", "relationship"]
table = load_adult()[["age", "education", *features, "income"]]

with tempfile.TemporaryDirectory() as directory:
    # The provider spends the privacy budget, once.
    path = Path(directory) / "census.release"
    NoiseAwareSynthesizer(epsilon=1.0).fit(table).save(path)
    # The analyst never sees a real row.
    release = load_release(path)

mixture = MixturePosteriorEstimator().fit_synthetic(release, features, "income")
print(release.privacy_)
print(mixture.summary().round(3))


def fit_as_if_real(rows):
    encoder = mixture.estimators_[0][0]
    X = encoder.transform(rows[features])
    return BayesianLogisticRegression().fit(X, rows["income"]).credible_interval()


# Adult is public, so the real table's answer can be shown.
real = fit_as_if_real(table).mean(axis=1)
y_positions = np.arange(len(real))
_, axes = plt.subplots(figsize=(8, 4.5), layout="constrained")
for offset, colour, label, intervals in [
    (-0.15, "C0", "sksynthbayes", mixture.credible_interval()),
    (0.15, "C1", "One synthetic table", fit_as_if_real(release.sample())),
]:
    differences = intervals.T - real
    n_covered = np.count_nonzero((differences[0] < 0) & (differences[1] > 0))
    label = f"{label}: {n_covered} of {len(real)} hold it"
    axes.hlines(y_positions + offset, *differences, colour, linewidth=3, label=label)
axes.axvline(0, color="black", linewidth=1, label="The real table's answer")
axes.set_yticks(y_positions, mixture.parameter_names_)
axes.set_xlabel("95% interval, less the real table's coefficient (log odds)")
axes.invert_yaxis()
axes.figure.legend(loc="outside upper center", ncols=3, frameon=False)
plt.show()
