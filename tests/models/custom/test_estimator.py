import warnings

import numpy as np
import pytest
from joblib import Parallel, delayed
from numpy.testing import assert_allclose
from scipy import stats
from scipy.optimize import curve_fit
from scipy.special import expit, log_expit
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.exceptions import ConvergenceWarning

from sksynthbayes.models import (
    BayesianLogisticRegression,
    EmceeEstimator,
    check_posterior_estimator,
)


def assert_marginals_match(model, marginals):
    """Compare three quantiles of each parameter with the exact distribution's."""
    probabilities = np.array([[0.05], [0.5], [0.95]])
    draws = model.sample_posterior(20_000, random_state=0)
    below = marginals.cdf(np.quantile(draws, probabilities[:, 0], axis=0))
    error = np.sqrt(probabilities * (1 - probabilities) / model.diagnostics_.min_ess)
    assert_allclose((below - probabilities) / error, 0, atol=4.5)


class ExactNormalPosterior:
    """The marginals of each column's mean and sd, under a prior of 1 / sd."""

    def __init__(self, X, sds_first):
        self.X, self.order = X, slice(None, None, -1 if sds_first else 1)

    def cdf(self, points):
        X, n = self.X, len(self.X)
        means, sds = np.hsplit(points, 2)[self.order]
        mean_cdfs = stats.t(n - 1, X.mean(axis=0), stats.sem(X)).cdf(means)
        sd_cdfs = stats.chi2(n - 1).sf(n * X.var(axis=0) / sds**2)
        return np.hstack([mean_cdfs, sd_cdfs][self.order])


def compute_normal_log_likelihood(theta, X, y):
    return -np.log(theta[1]) - 0.5 * ((X[:, 0] - theta[0]) / theta[1]) ** 2


def test_24_parameters_of_different_scales_converge_without_initial_values():
    rng = np.random.default_rng(0)
    scales = np.geomspace(1e-6, 1e6, 24)
    X = (rng.normal(size=(100, 24)) + 3 * rng.normal(size=(100, 1))) / scales
    y = X @ (50 * scales * rng.normal(size=24)) + rng.normal(size=100)
    model = EmceeEstimator(
        lambda theta, X, y: -0.5 * (y - X @ theta) ** 2, initial=24, random_state=0
    ).fit(X, y)
    inverse = scales[:, None] * np.linalg.pinv(X * scales)
    assert model.diagnostics_.converged and model.diagnostics_.min_ess >= 1000
    assert_marginals_match(
        model, stats.norm(inverse @ y, np.linalg.norm(inverse, axis=1))
    )


def test_12_means_and_12_sds_match_exact_marginals_at_any_scale():
    rng = np.random.default_rng(0)
    X = rng.normal(1000, 1, (100, 12)) * rng.permutation(np.geomspace(1e-7, 1e7, 12))
    model = EmceeEstimator(
        lambda t, X, y: (-np.log(t[:12]) - 0.5 * ((X - t[12:]) / t[:12]) ** 2).sum(1),
        lambda t: -np.log(t[:12]),
        initial=24,
        random_state=0,
    )
    assert_marginals_match(model.fit(X), ExactNormalPosterior(X, sds_first=True))


def test_nonlinear_model_converges_from_a_zero_gradient_start():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 500, 100)
    y = rng.normal(3e4 * np.exp(-0.01 * x), 100)
    model = EmceeEstimator(
        lambda t, X, y: -0.5 * ((y - t[0] * np.exp(t[1] * X[:, 0])) / 100) ** 2,
        initial=2,
        random_state=0,
    ).fit(x[:, None], y)
    mode, covariance = curve_fit(
        lambda x, a, b: a * np.exp(b * x), x, y, [3e4, -0.01], np.full(100, 100), True
    )
    assert_marginals_match(model, stats.norm(mode, np.sqrt(covariance.diagonal())))


def test_centred_hierarchy_emits_convergence_warning():
    model = EmceeEstimator(
        lambda t, X, y: -0.5 * ((y - t[2:][X[:, 0].astype(int)]) / 12) ** 2,
        lambda t: (
            -(t[:2] @ t[:2]) / 50
            - 8 * np.log(t[1])
            - 0.5 * np.sum(((t[2:] - t[0]) / t[1]) ** 2)
        ),
        initial=10,
        max_steps=200,
        random_state=0,
    )
    with pytest.warns(ConvergenceWarning, match="non-centred"):
        model.fit(np.arange(8)[:, None], [28, 8, -3, 7, -1, 1, 18, 12])


@pytest.mark.parametrize(("center", "scale"), [(0, 1), (1e9, 1e5), (0, 1e-7), (1e6, 1)])
def test_finds_a_positive_parameter_at_any_scale(center, scale):
    x = np.random.default_rng(0).normal(center, scale, 20)
    model = EmceeEstimator(
        compute_normal_log_likelihood,
        lambda theta: -np.log(theta[1]),
        2,
        random_state=0,
    ).fit(x[:, None])
    assert_marginals_match(model, ExactNormalPosterior(x[:, None], sds_first=False))


def test_chain_with_a_boundary_mode_is_correct_and_not_reused():
    model = EmceeEstimator(
        lambda theta, X, y: (np.log(np.where(X == 1, theta, 1 - theta))).sum(axis=1),
        lambda theta: np.where((theta > 0) & (theta < 1), 0, -np.inf),
        initial=2,
        random_state=0,
    )
    X = [[0, 0], [0, 1], [1, 1]]
    reference = clone(model).fit(X, sample_weight=[500, 500, 0])
    assert_marginals_match(reference, stats.beta([1, 501], [1001, 501]))
    model.fit_from(reference, X, sample_weight=[500, 470, 30])
    assert not model.reused_chain_
    assert_marginals_match(model, stats.beta([31, 501], [971, 501]))


def make_log_rate_model():
    return EmceeEstimator(
        lambda theta, X, y: (X * theta - np.exp(theta)).sum(axis=1),
        initial=3,
        random_state=0,
    )


def test_reused_chain_follows_the_new_posterior():
    reference = make_log_rate_model().fit([[30, 500, 12]])
    model = make_log_rate_model().fit_from(reference, [[3000, 40, 20]])
    assert model.reused_chain_ and not reference.reused_chain_
    assert 500 <= model.diagnostics_.min_ess <= reference.diagnostics_.min_ess
    assert_marginals_match(model, stats.loggamma([3000, 40, 20]))


def test_dissimilar_posterior_runs_a_new_chain():
    reference = make_log_rate_model().fit([[3000, 3000, 3000]])
    model = make_log_rate_model().fit_from(reference, [[0.3, 0.5, 0.4]])
    assert not model.reused_chain_
    assert_marginals_match(model, stats.loggamma([0.3, 0.5, 0.4]))


def test_unconverged_chain_warns_with_a_remedy():
    model = make_log_rate_model().set_params(max_steps=10)
    with pytest.warns(ConvergenceWarning, match="R-hat is .* Raise max_steps"):
        model.fit([[0.3, 0.5, 0.4]])
    assert not model.diagnostics_.converged


def test_improper_posterior_emits_convergence_warning():
    model = make_log_rate_model().set_params(max_steps=600)
    with pytest.warns(ConvergenceWarning, match="proper prior"):
        model.fit([[0, 5, 5]])


def test_unidentified_parameters_raise_or_warn():
    model = EmceeEstimator(
        lambda theta, X, y: -0.5 * (X[:, 0] - theta.sum()) ** 2,
        initial=2,
        random_state=0,
    )
    with (
        warnings.catch_warnings(action="error"),
        pytest.raises((ValueError, ConvergenceWarning), match="proper prior"),
    ):
        model.fit([[0.3], [1.2]])


@pytest.mark.slow
@pytest.mark.parametrize("size", [1, 3, 6])
def test_simulation_based_calibration_ranks_are_uniform(size):
    """Ranks of prior draws are uniform, for both new and reweighted chains."""
    rng = np.random.default_rng(size)
    X = rng.normal(size=(40, size))
    X, y = np.vstack([X, X]), np.repeat([0, 1], 40)
    template = BayesianLogisticRegression(1.0, fit_intercept=False, method="emcee")
    reference, ranks = None, []
    for repeat in range(100):
        theta = rng.normal(size=size)
        successes = rng.binomial(2, expit(X[:40] @ theta))
        data = X, y, np.append(2 - successes, successes)
        model = clone(template).set_params(random_state=repeat)
        if repeat % 20 == 0:
            reference = model.fit(*data)
        else:
            model.fit_from(reference, *data)
        ranks.append((model.sample_posterior(1000) < theta).mean(axis=0))
    ranks = np.array(ranks)
    for statistic in (ranks, np.abs(2 * ranks - 1)):  # Location, then width.
        assert stats.kstest(statistic, "uniform").pvalue.min() > 0.001 / size


def make_lambda_classifier():
    return EmceeEstimator(
        lambda theta, X, y: log_expit((2 * y - 1) * (theta[0] + X @ theta[1:])),
        lambda theta: -0.5 * theta**2,
        class_probabilities=lambda theta, X: expit(theta[0] + X @ theta[1:]),
        parameter_names=lambda features: ["intercept", *features],
        random_state=0,
    )


def test_lambdas_are_serialized_to_worker_processes():
    data = [[0], [0], [1], [1]], ["no", "yes", "no", "yes"], [800, 200, 400, 600]
    model = make_lambda_classifier()
    (remote,) = Parallel(n_jobs=2)([delayed(model.fit)(*data)])
    assert_allclose(remote.posterior_mean_, model.fit(*data).posterior_mean_)
    assert_allclose(remote.predict_proba([[0], [1]])[:, 1], [0.2, 0.6], atol=0.005)
    assert list(remote.predict([[0], [1]])) == ["no", "yes"]
    assert list(remote.get_parameter_names(["a"])) == ["intercept", "a"]


def test_lambdas_follow_the_protocol():
    assert check_posterior_estimator(make_lambda_classifier()) is None


def test_predict_interval_uses_the_simulate_function():
    model = EmceeEstimator(
        lambda theta, X, y: -theta[0] - y * np.exp(-theta[0]),
        initial=1,
        moments=lambda theta, X: (np.exp(theta[0]), np.exp(2 * theta[0])),
        simulate=lambda theta, X, rng: rng.exponential(np.exp(theta[0]), len(X)),
        random_state=0,
    ).fit([[0]], [2.0], sample_weight=[10])
    assert is_regressor(model) and not hasattr(model, "predict_proba")
    below = stats.lomax(10, scale=20).cdf(model.predict_interval([[0]], 0.8)[0])
    assert_allclose(below, [0.1, 0.9], atol=4 * np.sqrt(0.09 / 1000))


def test_estimator_without_a_prediction_function_is_unsupervised():
    model = make_log_rate_model()
    assert not (
        is_classifier(model) or is_regressor(model) or hasattr(model, "predict")
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {
                "log_likelihood": lambda t, X, y: compute_normal_log_likelihood(
                    t, X, y
                ).sum()
            },
            "Do not sum",
        ),
        ({"log_likelihood": lambda t, X, y: X[:, 0] * np.nan}, "Set `initial`"),
        (
            {
                "log_likelihood": lambda t, X, y: compute_normal_log_likelihood(
                    t, X - np.roll(X, 1), y
                )
            },
            "its own row",
        ),
        ({"log_likelihood": None}, "log_likelihood must be a function"),
        ({"initial": 3}, "does not depend on parameter 'theta2'"),
        ({"initial": None}, "initial must be the number of parameters"),
        ({"initial": 201}, "limit for emcee is 200"),
        ({"parameter_names": ["a"]}, "1 names, but initial has 2"),
        ({"simulate": len}, "needs moments"),
        ({"moments": len, "class_probabilities": len}, "not both"),
    ],
)
def test_invalid_model_definition_raises(changes, message):
    model = EmceeEstimator(
        compute_normal_log_likelihood, initial=2, random_state=0
    ).set_params(**changes)
    with pytest.raises(ValueError, match=message):
        model.fit(np.random.default_rng(0).normal(size=(20, 1)))
