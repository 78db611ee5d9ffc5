import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression

from sksynthbayes.models import (
    BayesianLinearRegression,
    BayesianLogisticRegression,
    check_posterior_estimator,
)


class MinimalEstimator(BaseEstimator):
    """The mean of a column with unit variance."""

    def __init__(self, random_state=None):
        self.random_state = random_state

    def fit(self, X, y=None):
        self.mean_, self.count_ = np.asarray(X)[:, 0].mean(), len(X)
        return self

    def sample_posterior(self, n_samples):
        rng = np.random.default_rng(self.random_state)
        return rng.normal(self.mean_, self.count_**-0.5, (n_samples, 1))


class OneDimensionalDraws(MinimalEstimator):
    def sample_posterior(self, n_samples):
        return super().sample_posterior(n_samples).ravel()


class IgnoresSeed(MinimalEstimator):
    def sample_posterior(self, n_samples, random_state=None):
        return super().sample_posterior(n_samples)


class AccumulatesFits(MinimalEstimator):
    def fit(self, X, y=None):
        previous_count = getattr(self, "count_", 0)
        super().fit(X).count_ += previous_count
        return self


class NormalisesWeights(MinimalEstimator):
    sample_weight_is_frequency = True

    def fit(self, X, y=None, sample_weight=None):
        super().fit(X).mean_ = np.average(X[:, 0], weights=sample_weight)
        return self


class WrongNames(MinimalEstimator):
    parameter_names_ = ("a", "b")


class WrongCovariance(MinimalEstimator):
    posterior_covariance_ = np.eye(1)


class IgnoresLevel(BayesianLinearRegression):
    def credible_interval(self, level=0.95):
        return super().credible_interval()


class CopiesReference(MinimalEstimator):
    def fit_from(self, reference, X, y):
        self.mean_, self.count_ = reference.mean_, 10 * reference.count_
        return self


class ChangesReference(MinimalEstimator):
    def fit_from(self, reference, X, y):
        reference.count_ += 1
        return self.fit(X)


class KeepsReference(MinimalEstimator):
    def fit_from(self, reference, X, y):
        self.reference_ = reference
        return self.fit(X)


class SwapsClasses(BayesianLogisticRegression):
    def predict_proba(self, X):
        return super().predict_proba(X)[:, ::-1]


class OmitsNoise(BayesianLinearRegression):
    def conditional_sample(self, parameters, X, random_state=None):
        return self.conditional_moments(parameters, X)[0]


def test_minimal_estimator_passes():
    assert check_posterior_estimator(MinimalEstimator()) is None


def test_custom_multiclass_dataframe_is_accepted():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        rng.normal(size=(90, 2)), columns=["a", "b"], index=range(90, 0, -1)
    )
    y = pd.Series(rng.choice(["x", "y", "z"], 90), index=X.index)
    assert check_posterior_estimator(BayesianLogisticRegression(), X, y) is None


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (LogisticRegression, "must have a sample_posterior"),
        (OneDimensionalDraws, "must return shape"),
        (IgnoresSeed, "random_state"),
        (AccumulatesFits, "must discard"),
        (NormalisesWeights, "weights and repeated rows"),
        (WrongNames, "parameter_names_"),
        (WrongCovariance, "posterior_covariance_"),
        (IgnoresLevel, "credible_interval"),
        (CopiesReference, "same posterior as fit"),
        (ChangesReference, "must not change"),
        (KeepsReference, "must not keep"),
        (SwapsClasses, "predict_proba"),
        (OmitsNoise, "conditional_sample"),
    ],
)
def test_each_protocol_violation_is_reported(estimator, message):
    with pytest.raises(AssertionError, match=message):
        check_posterior_estimator(estimator())
