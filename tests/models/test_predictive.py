import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats

from sksynthbayes.models import (
    BayesianLinearRegression,
    BayesianLogisticRegression,
    predictive_interval,
    predictive_mean,
)

RNG = np.random.default_rng(0)
X = RNG.normal(size=(700, 2))
Y = X[:, 0] + RNG.normal(size=700)


@pytest.mark.parametrize(
    "container",
    [np.asarray, np.ndarray.tolist, pd.DataFrame, pl.DataFrame, sparse.coo_array],
)
def test_batched_predictions_equal_unbatched_ones_for_any_container(container):
    model = BayesianLogisticRegression().fit(container(X), Y > 0)
    draws = model.sample_posterior(1999, random_state=0)
    proba = model.conditional_proba(draws, container(X))
    assert_allclose(predictive_mean(model, draws, container(X)), proba.mean(axis=0))
    expected = np.quantile(proba, [0.05, 0.95], axis=0, method="weibull")
    actual = predictive_interval(model, draws, container(X), 0.9)
    assert_allclose(actual, np.moveaxis(expected, 0, -1))


def test_regression_intervals_use_the_given_draws():
    model = BayesianLinearRegression().fit(X, Y)
    draws = np.repeat([[-20, 1, 0, 4], [20, 1, 0, 4]], 2000, axis=0)
    assert_allclose(predictive_mean(model, draws, X), X[:, 0], atol=1e-9)
    limits = predictive_interval(model, draws, X, 0.9) - X[:, :1]
    below = (stats.norm(-20, 2).cdf(limits) + stats.norm(20, 2).cdf(limits)) / 2
    assert_allclose(below - [0.05, 0.95], 0, atol=4 * np.sqrt(0.05 * 0.95 / 4000))


def test_memory_does_not_grow_with_rows_times_draws():
    model = BayesianLogisticRegression().fit(X, Y > 0)
    draws, rows = model.sample_posterior(1000, random_state=0), np.tile(X, (30, 1))
    tracemalloc.start()
    predictive_mean(model, draws, rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * len(draws) * len(rows) / 5


def test_draws_of_the_wrong_shape_raise():
    with pytest.raises(ValueError, match=r"parameters must have shape \(n_draws, 4\)"):
        predictive_mean(BayesianLinearRegression().fit(X, Y), np.ones((5, 3)), X)
