"""Unmeasured interactions are detected, and their intervals are wide."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, log_expit, log_ndtr, ndtr
from sklearn.naive_bayes import BernoulliNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from sksynthbayes import (
    BayesianLogisticRegression,
    EmceeEstimator,
    TableEncoder,
    UnmeasuredMarginalWarning,
)
from sksynthbayes.mixture.sources._probing import find_interactions
from tests.mixture.tables import make_binary_release, make_binary_table, make_mixture

INTERACTION = 2.0
TABLE = make_binary_table(0, 8000, INTERACTION)
PRODUCTS = PolynomialFeatures(interaction_only=True, include_bias=False)
pytestmark = pytest.mark.filterwarnings("error::sksynthbayes.UnmeasuredMarginalWarning")


@pytest.fixture(scope="module")
def pairwise_release():
    return make_binary_release(TABLE, marginals=combinations(TABLE, 2))


def compute_additive_predictor(theta, X):
    return theta[0] + X @ theta[1:3]


def compute_interaction_predictor(theta, X):
    return compute_additive_predictor(theta, X) + theta[3] * X[:, 0] * X[:, 1]


def make_logistic_model(predictor, size):
    return EmceeEstimator(
        lambda theta, X, y: log_expit((2 * y - 1) * predictor(theta, X)), initial=size
    )


def make_probit_model(predictor, size):
    return EmceeEstimator(
        lambda theta, X, y: log_ndtr((2 * y - 1) * predictor(theta, X)),
        initial=size,
        class_probabilities=lambda theta, X: ndtr(predictor(theta, X)),
    )


class OpaqueEstimator:
    """An estimator without any response function to test for additivity."""

    sample_weight_is_frequency = True

    def fit(self, X, y, sample_weight=None):
        products = PRODUCTS.fit_transform(X)
        self.model = BayesianLogisticRegression().fit(products, y, sample_weight)

    def sample_posterior(self, n_samples, random_state=None):
        return self.model.sample_posterior(n_samples, random_state)


@pytest.mark.parametrize(
    "estimator",
    [
        make_pipeline(PRODUCTS, BayesianLogisticRegression()),
        make_logistic_model(compute_interaction_predictor, 4),
        OpaqueEstimator(),
    ],
    ids=["pipeline", "emcee", "opaque"],
)
def test_unmeasured_interaction_warns_and_has_wide_interval(
    pairwise_release, estimator
):
    with pytest.warns(
        UnmeasuredMarginalWarning, match=r"\('x1', 'x2', 'y'\).*provider"
    ):
        fitted = make_mixture(estimator, n_datasets=25).fit_synthetic(
            pairwise_release, target="y"
        )
    assert fitted.unmeasured_marginals_ == [("x1", "x2", "y")]
    lower, upper = fitted.credible_interval()[3]
    assert lower < -INTERACTION
    assert upper > INTERACTION


def test_measured_interaction_has_narrow_interval():
    model = make_pipeline(PRODUCTS, BayesianLogisticRegression())
    fitted = make_mixture(model, n_datasets=25).fit_synthetic(
        make_binary_release(TABLE)
    )
    real = model.fit(TABLE[["x1", "x2"]], TABLE["y"])[-1].summary().iloc[3]
    lower, upper = fitted.credible_interval()[3]
    assert lower < real["mean"] < upper
    assert upper - lower < 2 * (real["upper"] - real["lower"])


def test_tree_intervals_cover_truth_with_unmeasured_interaction(pairwise_release):
    tree = make_mixture(DecisionTreeClassifier(), n_datasets=20, size_ratio=1)
    with pytest.warns(UnmeasuredMarginalWarning, match="'x1', 'x2', 'y'"):
        tree.fit_synthetic(pairwise_release)
    cells = pd.DataFrame({"x1": [0, 0, 1, 1], "x2": [0, 1, 0, 1]})
    lower, upper = tree.predict_interval(cells)[:, 1].T
    truth = expit(np.array([0, 0, 1, 1 + INTERACTION]))
    assert ((lower < truth) & (truth < upper)).all()


@pytest.mark.parametrize(
    "estimator",
    [
        None,
        make_logistic_model(compute_additive_predictor, 3),
        make_probit_model(compute_additive_predictor, 3),
        LinearSVC(),
        BernoulliNB(),
    ],
    ids=["default", "logistic", "probit", "svm", "bayes"],
)
def test_additive_model_needs_only_pairs(pairwise_release, estimator):
    fitted = make_mixture(estimator, n_datasets=2, size_ratio=1)
    assert (
        fitted.fit_synthetic(pairwise_release, target="y").unmeasured_marginals_ == []
    )


def test_unmeasured_pair_warns_and_interval_covers():
    release = make_binary_release(TABLE, marginals=[("x2", "y"), ("x1", "x2")])
    with pytest.warns(UnmeasuredMarginalWarning, match=r"\('x1', 'y'\)"):
        fitted = make_mixture(n_datasets=25).fit_synthetic(release, ["x1"])
    real = (
        BayesianLogisticRegression().fit(TABLE[["x1"]], TABLE["y"]).posterior_mean_[1]
    )
    lower, upper = fitted.credible_interval()[1]
    assert lower < real < upper


def test_excess_unmeasured_terms_are_drawn_round_robin(survey_release, monkeypatch):
    monkeypatch.setattr(
        "sksynthbayes.mixture.sources._release._MAX_TERMS_WITHOUT_POSTERIOR", 1
    )
    posterior, requested_terms = survey_release.posterior, []
    sampler = posterior.make_sampler
    monkeypatch.setattr(
        posterior,
        "make_sampler",
        lambda c, n: requested_terms.append(n) or sampler(c, n),
    )
    tree = make_pipeline(TableEncoder(), DecisionTreeClassifier())
    with pytest.warns(UnmeasuredMarginalWarning):
        fitted = make_mixture(tree, n_datasets=4, size_ratio=0.1).fit_synthetic(
            survey_release
        )
    assert len(fitted.unmeasured_marginals_) == 4
    measured = [term for term in requested_terms[-5] if posterior.is_measured(term)]
    assert len(measured) == 3  # Each feature with the target.
    assert all(terms[:-1] == measured for terms in requested_terms[-4:])
    assert len({terms[-1] for terms in requested_terms[-4:]}) == 4


@given(
    st.lists(st.sets(st.integers(0, 5), min_size=1, max_size=3), min_size=1, max_size=5)
)
def test_find_interactions_recovers_factors_of_products(products):
    first, second = np.random.default_rng(0).normal(size=(2, 50, 6))

    def compute_outputs(changed):
        rows = np.where(np.isin(range(6), changed), second, first)
        return np.column_stack(
            [rows.sum(1), *(rows[:, [*p]].prod(1) for p in products)]
        )

    dependencies, terms = find_interactions(compute_outputs, 6)
    assert [set(np.flatnonzero(column)) for column in dependencies.T[1:]] == products
    expected = {t for p in products for n in (2, 3) for t in combinations(sorted(p), n)}
    assert set(terms) == expected
