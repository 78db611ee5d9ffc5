"""DP-EBM, the private explainable boosting machine of interpret.

`job.bounds` has each column's public bounds, or None for levels. The target is last.
"""

import numpy as np
from interpret.privacy import (
    DPExplainableBoostingClassifier,
    DPExplainableBoostingRegressor,
)
from protocol import run_job


def convert_features(job, features):
    """Return an array of objects, in which levels are text."""
    converted = features.astype(object)
    for j, bounds in enumerate(job.bounds[:-1]):
        if bounds is None:
            converted[:, j] = features[:, j].astype(str)
    return converted


def fit(job, table):
    *bounds, target_bounds = job.bounds
    options = {
        "feature_types": ["continuous" if b else "nominal" for b in bounds],
        "privacy_bounds": {j: tuple(b) for j, b in enumerate(bounds) if b},
        "epsilon": job.epsilon,
        "delta": job.delta,
        "n_jobs": 1,
        "random_state": job.repeat,
    }
    if target_bounds is None:
        model = DPExplainableBoostingClassifier(**options)
    else:
        low, high = target_bounds
        model = DPExplainableBoostingRegressor(
            privacy_target_min=low, privacy_target_max=high, **options
        )
    return model.fit(convert_features(job, table[:, :-1]), table[:, -1])


def score(job, model, features):
    features = convert_features(job, features)
    if job.bounds[-1] is None:
        return model.predict_proba(features)[:, 1]
    return np.clip(model.predict(features), *job.bounds[-1])


if __name__ == "__main__":
    run_job(fit, score=score)
