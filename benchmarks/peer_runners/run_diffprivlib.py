"""Logistic regression by objective perturbation, from diffprivlib."""

import numpy as np
from diffprivlib.models import LogisticRegression
from protocol import run_job


def make_design_matrix(job, features):
    """Return rows of norm at most 1, from the public domain alone."""
    if job.bounds:
        low, high = np.array(list(job.bounds.values())).T
        rows = 2 * (features - low) / (high - low) - 1
    else:
        sizes = [len(levels) for levels in job.levels.values()][:-1]
        rows = np.hstack([np.eye(k)[c] for k, c in zip(sizes, features.T, strict=True)])
    return rows / np.sqrt(features.shape[1])


def fit(job, table):
    model = LogisticRegression(
        epsilon=job.epsilon, data_norm=1.0, C=job.C, random_state=job.repeat
    )
    return model.fit(make_design_matrix(job, table[:, :-1]), table[:, -1])


def score(job, model, features):
    return model.decision_function(make_design_matrix(job, features))


if __name__ == "__main__":
    run_job(fit, score=score)
