import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError

from sksynthbayes.models import (
    BayesianGaussian,
    BayesianLinearRegression,
    BayesianLogisticRegression,
    BayesianPoissonRegression,
    check_posterior_estimator,
)

MODELS = [
    BayesianGaussian(),
    BayesianLinearRegression(),
    BayesianLogisticRegression(),
    BayesianPoissonRegression(),
]


@pytest.mark.parametrize(
    "estimator",
    [
        *MODELS,
        BayesianGaussian(known_mean=0.5),
        BayesianGaussian(known_variance=0.1),
        BayesianLinearRegression(1.0, fit_intercept=False),
        BayesianLogisticRegression(method="emcee"),
        BayesianPoissonRegression(method="emcee"),
    ],
    ids=repr,
)
def test_models_follow_the_posterior_protocol(estimator):
    assert check_posterior_estimator(estimator) is None


X = pd.DataFrame({"age": [1.0, 2, 3, 4], "pay": [3.0, 1, 4, 1]})
Y = [0, 1, 0, 1]


@pytest.mark.parametrize(
    ("estimator", "arguments", "message"),
    [
        *(
            (model, (X.replace(3.0, np.nan).assign(age=Y), Y), "Column 'pay'")
            for model in MODELS
        ),
        *(
            (model, (X.assign(pay=list("abcd")), Y), "Column 'pay'.*OneHotEncoder")
            for model in MODELS
        ),
        (MODELS[2], (sparse.csr_array(X.replace(2.0, np.inf)), Y), "Column 'x0'"),
        (MODELS[2], (X, Y, [1, -1, 1, 1]), "non-negative"),
        (MODELS[2], (X, [1] * 4), "only one class"),
        (MODELS[2], (X, [0.5, 1.5, 2, 3]), "continuous.*BayesianLinearRegression"),
        (MODELS[2], (sparse.eye_array(4, 20_000), Y), "limit is 10000"),
        (MODELS[1], (X, list("abab")), "y must be numeric"),
        (MODELS[1], (X, Y, [0.25] * 4), "must not be normalised"),
        (MODELS[3], (X, [0, -1, 0, 1]), "must hold counts"),
        (MODELS[0], (X.assign(pay=0.1),), "Column 'pay' is constant"),
        (BayesianLogisticRegression("wide"), (X, Y), "prior_scale must be 'auto' or"),
        (BayesianLogisticRegression(0), (X, Y), "prior_scale must be a positive"),
        (BayesianLogisticRegression(method="nuts"), (X, Y), "method must be one of"),
        (BayesianLinearRegression(fit_intercept="no"), (X, Y), "fit_intercept must"),
        (BayesianGaussian(0, 1), (X,), "nothing to infer"),
        (BayesianGaussian(known_mean=[1, 2, 3]), (X,), "known_mean must"),
        (BayesianGaussian(known_variance=[[1, 2], [2, 1]]), (X,), "positive definite"),
    ],
)
def test_invalid_input_raises_and_leaves_the_estimator_unfitted(
    estimator, arguments, message
):
    with pytest.raises(ValueError, match=message):
        estimator.fit(*arguments)
    with pytest.raises(NotFittedError):
        estimator.sample_posterior(1)


def test_sample_posterior_defaults_to_the_estimator_random_state():
    seeded, unseeded = (
        BayesianGaussian(random_state=seed).fit(X) for seed in (3, None)
    )
    assert np.array_equal(seeded.sample_posterior(2), unseeded.sample_posterior(2, 3))
    assert not np.array_equal(seeded.sample_posterior(2), seeded.sample_posterior(2, 4))
    assert not np.array_equal(
        unseeded.sample_posterior(2), unseeded.sample_posterior(2)
    )


def test_feature_name_error_takes_precedence_over_a_text_column():
    model = BayesianLinearRegression().fit(X, Y)
    with pytest.raises(ValueError, match="feature names should match"):
        model.predict(X.assign(name=list("abcd")))
    with pytest.raises(ValueError, match="inconsistent numbers of samples"):
        model.fit(X.astype(str), Y[:3])
