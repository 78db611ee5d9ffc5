"""The default mixture on Adult: its time, memory and AUC, and a point estimate's TV.

OMP_NUM_THREADS=1 python benchmarks/adult_default.py
"""

import resource
import time
import warnings
from itertools import combinations

import numpy as np
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from workloads import N_ADULT_TRAIN, load_adult10

from sksynthbayes import MixturePosteriorEstimator, NoiseAwareSynthesizer
from sksynthbayes.datasets import load_adult

N_BASELINE_FITS = 10


def compute_pair_distance(real, synthetic):
    """Return the total variation distance, averaged over all pairs of columns."""
    distances = []
    for pair in map(list, combinations(real, 2)):
        first, second = (
            t.value_counts(pair, normalize=True) for t in (real, synthetic)
        )
        distances.append(first.sub(second, fill_value=0).abs().sum() / 2)
    return np.mean(distances)


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    X = load_adult()
    y = X.pop("income")
    start = time.process_time()
    MixturePosteriorEstimator().fit(X, y)
    seconds = time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    design = make_column_transformer(
        (StandardScaler(), make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(),
    ).fit_transform(X)
    start = time.process_time()
    for _ in range(N_BASELINE_FITS):
        LogisticRegression().fit(design, y)
    baseline = (time.process_time() - start) * 100 / N_BASELINE_FITS
    print(f"{seconds:.1f} s, {peak:.0f} MB; 100 logistic fits take {baseline:.1f} s")

    mixture = MixturePosteriorEstimator().fit(X[:N_ADULT_TRAIN], y[:N_ADULT_TRAIN])
    scores = mixture.predict_proba(X[N_ADULT_TRAIN:])[:, 1]
    print(f"AUC {roc_auc_score(y[N_ADULT_TRAIN:], scores):.4f}")

    table, domain = load_adult10()
    train = table.sample(frac=0.8, random_state=0)
    synthesizer = NoiseAwareSynthesizer(domain=domain, neighbors="add-remove")
    distances = [
        compute_pair_distance(
            train, synthesizer.fit(train).sample(len(train), point_estimate=True)
        )
        for _ in range(4)
    ]
    print(f"Pair TV {np.mean(distances):.4f}, from {np.round(distances, 4)}")
