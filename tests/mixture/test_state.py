"""A fit replaces the whole fitted state, and warns at the caller's line."""

import pytest
from sklearn.exceptions import NotFittedError

from sksynthbayes import BayesianGaussian, UnmeasuredMarginalWarning
from tests.mixture.tables import make_binary_release, make_binary_table, make_mixture


def test_refit_removes_attributes_of_the_previous_estimator(binary_release):
    mixture = make_mixture(n_datasets=2).fit_synthetic(binary_release)
    mixture.set_params(estimator=BayesianGaussian())
    mixture.fit_synthetic(binary_release, ["x1"])
    assert not hasattr(mixture, "classes_")
    assert mixture.parameter_names_.tolist() == ["mean", "variance"]


def test_failed_refit_leaves_the_mixture_unfitted(binary_release):
    mixture = make_mixture(n_datasets=2).fit_synthetic(binary_release)
    with pytest.raises(ValueError, match="absent"):
        mixture.fit_synthetic(binary_release, ["absent"])
    with pytest.raises(NotFittedError):
        mixture.summary()


def test_warning_is_attributed_to_the_caller():
    release = make_binary_release(make_binary_table(0), marginals=[("x2", "y")])
    with pytest.warns(UnmeasuredMarginalWarning) as caught:
        make_mixture(n_datasets=2).fit_synthetic(release, ["x1"])
    assert [warning.filename for warning in caught] == [__file__]
