"""scikit-learn's own checks, on the models, the mixture and the default synthesizer."""

from functools import partial

import numpy as np
import pytest
from scipy.special import log_softmax, softmax
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks

from sksynthbayes import (
    BayesianAdditiveClassifier,
    BayesianAdditiveRegressor,
    BayesianGaussian,
    BayesianLinearRegression,
    BayesianLogisticRegression,
    BayesianPoissonRegression,
    EmceeEstimator,
    MixturePosteriorEstimator,
    NoiseAwareSynthesizer,
    Numeric,
    TableEncoder,
)
from sksynthbayes.domain.containers import read_table
from sksynthbayes.inference import moves
from sksynthbayes.models.glm import _base as glm_base

MAX_STEPS = 20


class NamedFunction:
    """A function without its address in its repr, so that test ids are stable."""

    def __init__(self, function):
        self.function = function

    def __call__(self, *arguments):
        return self.function(*arguments)

    def __repr__(self):
        return self.function.__name__


def compute_location_log_likelihood(theta, X, y):
    return -0.5 * (X[:, 0] - theta[0]) ** 2


def compute_linear_moments(theta, X):
    return X @ theta, 1.0


def compute_linear_log_likelihood(theta, X, y):
    return -0.5 * (y - X @ theta) ** 2


def compute_log_prior(theta):
    return -theta @ theta / 200


def count_features(X, y):
    return X.shape[1]


def compute_log_odds(theta, X):
    return np.column_stack([np.zeros(len(X)), X @ theta.reshape(X.shape[1], -1)])


def compute_softmax_log_likelihood(theta, X, y):
    return log_softmax(compute_log_odds(theta, X), axis=1)[np.arange(len(y)), y]


def compute_softmax_probabilities(theta, X):
    return softmax(compute_log_odds(theta, X), axis=1)


def count_contrasts(X, y):
    return X.shape[1] * y.max()


def count_location_parameters(X, y):
    return 1


def make_emcee_estimator(log_likelihood, **functions):
    named = {name: NamedFunction(function) for name, function in functions.items()}
    return EmceeEstimator(
        NamedFunction(log_likelihood),
        NamedFunction(compute_log_prior),
        max_steps=MAX_STEPS,
        **named,
    )


def make_mixture(estimator=None, synthesizer=None):
    return MixturePosteriorEstimator(estimator, synthesizer, n_datasets=2)


def run_check(estimator, check):
    is_model = not isinstance(
        estimator, MixturePosteriorEstimator | NoiseAwareSynthesizer
    )
    if not is_model and "sample_weight_equivalence" in check.func.__name__:
        pytest.skip("A survey weight of 2 is one person, and not two repeated rows.")
    check(estimator)


EXACT = NoiseAwareSynthesizer(np.inf)


@parametrize_with_checks(
    [
        BayesianAdditiveClassifier(n_knots=4),
        BayesianAdditiveRegressor(n_knots=4),
        BayesianGaussian(),
        BayesianLinearRegression(),
        BayesianLogisticRegression(),
        BayesianPoissonRegression(),
        TableEncoder(),
        EXACT,
        make_mixture(None, EXACT),
    ]
)
def test_sklearn_checks_pass_without_privacy(estimator, check):
    run_check(estimator, check)


@pytest.mark.slow
@parametrize_with_checks(
    [
        BayesianLogisticRegression(method="emcee"),
        BayesianPoissonRegression(method="emcee"),
        make_emcee_estimator(
            compute_location_log_likelihood, initial=count_location_parameters
        ),
        make_emcee_estimator(
            compute_linear_log_likelihood,
            initial=count_features,
            moments=compute_linear_moments,
        ),
        make_emcee_estimator(
            compute_softmax_log_likelihood,
            initial=count_contrasts,
            class_probabilities=compute_softmax_probabilities,
        ),
    ]
)
@pytest.mark.filterwarnings("ignore:The chain has not converged")
def test_sklearn_checks_pass_for_emcee_estimators(estimator, check, monkeypatch):
    # Some checks fit 60 parameters to 15 rows, where a full chain takes a minute.
    short = partial(glm_base.infer_by_sampling, max_steps=MAX_STEPS)
    monkeypatch.setattr(glm_base, "infer_by_sampling", short)
    check(estimator)


def declare_column(values, is_class, max_level_count):
    """Return a domain for a column of the checks, whose tables are public."""
    values = values.dropna().infer_objects()
    if values.dtype.kind not in "iuf":
        return values.astype(str).unique().tolist()
    if is_class or values.isin(range(max_level_count)).all():
        return values.unique().tolist()
    bound = int(values[np.isfinite(values)].abs().max()) + 1
    return Numeric(-bound, bound)


class DeclaredDomainMixin:
    """Declares a domain for each check's table, and keeps all other defaults.

    The checks have too few rows for a domain to be learned at epsilon = 1. Some compare
    two fits, which needs a noise_seed.
    """

    def _make_release(self, X, y, y_is_class, *arguments):
        columns = read_table(X, y).columns
        target = [*columns][-1] if y_is_class else None
        declared = clone(self)
        declared.domain = {
            name: declare_column(values, name == target, self.max_level_count)
            for name, values in columns.items()
        }
        return super(DeclaredDomainMixin, declared)._make_release(
            X, y, y_is_class, *arguments
        )


class DeclaredSynthesizer(DeclaredDomainMixin, NoiseAwareSynthesizer):
    max_level_count = 10


@pytest.fixture
def small_pool(monkeypatch):
    """Solve on 1,024 rows. The checks make hundreds of fits, to 300 rows at most."""
    monkeypatch.setattr(moves, "_POOL_SIZES", (2**10, 2**10))
    monkeypatch.setattr(moves, "_MAX_ENUMERATED_ROWS", 2**10)


@parametrize_with_checks([DeclaredSynthesizer(noise_seed=0)])
@pytest.mark.filterwarnings("ignore::sksynthbayes.NoiseDominatesWarning")
@pytest.mark.filterwarnings("ignore::sksynthbayes.UnmeasuredMarginalWarning")
def test_sklearn_checks_pass_with_private_defaults(estimator, check, small_pool):
    run_check(estimator, check)


@pytest.mark.slow
@parametrize_with_checks(
    [
        make_mixture(BayesianLinearRegression(), EXACT),
        make_mixture(BayesianGaussian(known_variance=1.0), EXACT),
        make_mixture(None, DeclaredSynthesizer(noise_seed=0)),
        make_mixture(BayesianLinearRegression(), DeclaredSynthesizer(noise_seed=0)),
        make_mixture(None, NoiseAwareSynthesizer(domain="observed", noise_seed=0)),
    ]
)
@pytest.mark.filterwarnings("ignore::sksynthbayes.NoiseDominatesWarning")
@pytest.mark.filterwarnings("ignore::sksynthbayes.UnmeasuredMarginalWarning")
def test_sklearn_checks_pass_for_further_mixtures(estimator, check, small_pool):
    run_check(estimator, check)
