"""Test AUC of private classifiers on Adult-13, with nothing declared."""

import numpy as np
from reporting import parse_arguments
from sklearn.compose import make_column_transformer
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import SplineTransformer
from workloads import N_ADULT_TRAIN

from sksynthbayes import (
    BayesianLogisticRegression,
    MixturePosteriorEstimator,
    NoiseAwareSynthesizer,
    TableEncoder,
)
from sksynthbayes.datasets import load_adult

NUMERIC_COLUMNS = ["age", "capital-gain", "capital-loss", "hours-per-week"]
ENCODERS = {
    "numbers as straight lines (the default)": TableEncoder(),
    "numbers in four linear pieces": make_column_transformer(
        (SplineTransformer(degree=1, include_bias=False), NUMERIC_COLUMNS),
        remainder=TableEncoder(),
    ),
}

if __name__ == "__main__":
    args = parse_arguments(__doc__, 3, ["adult"], [1.0])
    X = load_adult()
    y = X.pop("income")
    train = X[:N_ADULT_TRAIN], y[:N_ADULT_TRAIN]

    def compute_test_auc(classifier):
        scores = classifier.fit(*train).predict_proba(X[N_ADULT_TRAIN:])[:, 1]
        return roc_auc_score(y[N_ADULT_TRAIN:], scores)

    for epsilon in args.epsilons:
        releases = [
            NoiseAwareSynthesizer(epsilon).fit(*train).release_
            for _ in range(args.repeats)
        ]
        for name, encoder in ENCODERS.items():
            model = make_pipeline(encoder, BayesianLogisticRegression())
            aucs = [
                compute_test_auc(
                    MixturePosteriorEstimator(model, release, n_jobs=args.jobs)
                )
                for release in releases
            ]
            print(
                f"ε={epsilon:g}, {name}: AUC {np.mean(aucs):.4f}, "
                f"from {np.round(aucs, 4)}; real rows {compute_test_auc(model):.4f}"
            )
