"""Small populations with known coefficients."""

import numpy as np
import pandas as pd
from scipy.special import expit

from sksynthbayes import (
    BayesianLogisticRegression,
    MixturePosteriorEstimator,
    NoiseAwareSynthesizer,
)

BINARY_DOMAIN = {"x1": [0, 1], "x2": [0, 1], "y": [0, 1]}


class UnweightedLogisticRegression(BayesianLogisticRegression):
    sample_weight_is_frequency = False


def make_binary_table(seed, n_rows=2000, interaction=0.0):
    """Return Bernoulli(0.5) x1 and x2, and y with log odds x1 + interaction x1 x2."""
    rng = np.random.default_rng(seed)
    x1, x2 = rng.integers(2, size=(2, n_rows))
    y = rng.random(n_rows) < expit(x1 + interaction * x1 * x2)
    return pd.DataFrame({"x1": x1, "x2": x2, "y": y.astype(int)})


def make_binary_release(table, epsilon=1.0, marginals=(("x1", "x2", "y"),), seed=0):
    synthesizer = NoiseAwareSynthesizer(
        epsilon,
        delta=len(table) ** -2,
        domain=BINARY_DOMAIN,
        marginals=list(marginals),
        noise_seed=seed,
        random_state=seed,
    )
    return synthesizer.fit(table[["x1", "x2"]], table["y"]).release_


def make_survey_data(n_rows=4000, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "age": rng.integers(20, 60, n_rows),
            "job": rng.choice(["clerk", "nurse", "pilot"], n_rows, p=[0.2, 0.6, 0.2]),
            "smokes": rng.random(n_rows) < 0.3,
        }
    )
    log_odds = 0.05 * (X["age"] - 40) + 1.5 * (X["job"] == "pilot") - X["smokes"]
    y = np.where(rng.random(n_rows) < expit(log_odds), "yes", "no")
    return X, pd.Series(y, name="owns")


def make_mixture(estimator=None, synthesizer=None, **settings):
    """Return a seeded mixture, with n_datasets=8 by default."""
    settings = {"n_datasets": 8, "random_state": 0} | settings
    return MixturePosteriorEstimator(estimator, synthesizer, **settings)
