"""The estimators on one column, for which scikit-learn runs few of its own checks."""

import pickle

import numpy as np
import pytest
from scipy import stats
from sklearn.base import clone
from sklearn.utils import estimator_checks, get_tags

from sksynthbayes.direct import (
    AdaptiveTruncationSMC,
    NoisyStatisticPosterior,
    NormalMean,
    Statistic,
)

pytestmark = pytest.mark.parametrize(
    "estimator",
    [
        AdaptiveTruncationSMC(n_particles=50),
        NoisyStatisticPosterior(NormalMean(), stats.norm(0, 5), Statistic((-5, 5))),
    ],
    ids=lambda estimator: type(estimator).__name__,
)


def test_parameters_follow_the_conventions(estimator):
    for check in (
        estimator_checks.check_estimator_cloneable,
        estimator_checks.check_estimator_repr,
        estimator_checks.check_no_attributes_set_in_init,
        estimator_checks.check_get_params_invariance,
        estimator_checks.check_set_params,
    ):
        check(type(estimator).__name__, estimator)
    assert not get_tags(estimator).input_tags.two_d_array


def test_pickled_fit_has_the_same_draws_and_no_private_record(estimator):
    records = np.random.default_rng(0).normal(size=(30, 1))
    model = clone(estimator).set_params(noise_seed=0, random_state=0).fit(records)
    content = pickle.dumps(model)
    for order in "<>":  # Arrays are pickled in one byte order, floats in the other.
        assert not any(r.tobytes() in content for r in records.astype(f"{order}f8"))
    np.testing.assert_array_equal(
        pickle.loads(content).sample_posterior(9, random_state=0),
        model.sample_posterior(9, random_state=0),
    )


def test_summary_matches_the_posterior_draws(estimator):
    records = np.random.default_rng(0).normal(size=200)
    model = clone(estimator).set_params(epsilon=5, noise_seed=0, random_state=0)
    table = model.fit(records).summary(0.8)
    draws = model.sample_posterior(40_000, random_state=0)
    assert model.parameter_names_.dtype == object
    assert table.index.tolist() == model.parameter_names_.tolist()
    assert (abs(table["mean"] - draws.mean(axis=0)) < 4 * stats.sem(draws)).all()
    np.testing.assert_allclose(table["sd"], draws.std(axis=0), rtol=0.03)
    np.testing.assert_equal(
        table[["lower", "upper"]].values, model.credible_interval(0.8)
    )
