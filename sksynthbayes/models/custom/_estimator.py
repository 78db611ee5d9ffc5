"""An estimator for a user's own likelihood."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import ClassifierTags, RegressorTags
from sklearn.utils.metaestimators import available_if

from ..._utils.features import get_feature_names
from ..._utils.typing import Array, Seed
from ..._utils.validation import (
    InvalidParameterError,
    ParameterCheck,
    allow_none,
    check_count,
    check_parameters,
)
from ...mcmc.ensemble import MAX_STEPS
from .._base import PosteriorEstimator
from .._inputs import (
    check_draws_and_rows,
    check_numeric_target,
    check_training_data,
    drop_zero_weight_rows,
    encode_classes,
    merge_duplicate_rows,
)
from .._predictive import predictive_interval, predictive_mean
from .._sampling import (
    SamplerAttributesMixin,
    check_sampled_parameter_count,
    infer_by_sampling,
    warn_unless_chain_converged,
)
from ..distributions import Posterior
from ._log_posterior import UserLogPosterior
from ._mode_search import find_mode

_CONVERGENCE_REMEDY = (
    "Raise max_steps. If that does not help, give every parameter a proper prior "
    "through log_prior, sample positive parameters as logarithms, write hierarchies "
    "in non-centred form, and remove symmetries that create several modes."
)


def _check_callable(name: str, value: Any) -> Any:
    if not callable(value):
        raise InvalidParameterError(f"{name} must be a function, got {value!r}.")
    return value


_PARAMETER_CHECKS: dict[str, ParameterCheck] = {
    "log_likelihood": _check_callable,
    "log_prior": allow_none(_check_callable),
    "class_probabilities": allow_none(_check_callable),
    "moments": allow_none(_check_callable),
    "simulate": allow_none(_check_callable),
    "max_steps": partial(check_count, minimum=10),
}


def _is_classifier(model: Any) -> bool:
    return model.class_probabilities is not None


def _is_regressor(model: Any) -> bool:
    return model.moments is not None


def _is_predictor(model: Any) -> bool:
    return _is_classifier(model) or _is_regressor(model)


def _check_row_values(name: str, values: Any, n_rows: int) -> Array:
    if np.shape(values) not in {(), (1,), (n_rows,)}:
        raise InvalidParameterError(
            f"{name} must give one value per row, shape ({n_rows},), "
            f"got shape {np.shape(values)}."
        )
    return values


class EmceeEstimator(SamplerAttributesMixin, PosteriorEstimator):
    """Any Bayesian model of independent rows, sampled by emcee.

    It finds the mode and the scale of each parameter, then samples until R-hat is at
    most 1.05 and the effective sample size at least 1000. A chain that has not
    converged by `max_steps` raises a `ConvergenceWarning`. The walkers start around
    one mode, and may miss a distant one.

    The functions may be lambdas. They get `theta` of shape (n_parameters,) and `X` as
    an array of floats. Class labels are passed as indices into `classes_`.

    Parameters
    ----------
    log_likelihood : callable
        `log_likelihood(theta, X, y)` returns one value per row, which depends on that
        row alone. `y` is None if `fit` got none. NaN and -inf mean zero likelihood.
    log_prior : callable, default=None
        `log_prior(theta)` returns a number, or terms to be summed. None is flat.
    initial : int, array-like of shape (n_parameters,) or callable, default=None
        The number of parameters, a starting point for the mode search, or
        `initial(X, y)` that returns either. None counts `parameter_names`.
    class_probabilities : callable, default=None
        `class_probabilities(theta, X)` returns shape (n_rows, n_classes), or for two
        classes the second one's probabilities. It makes this a classifier.
    moments : callable, default=None
        `moments(theta, X)` returns the mean and the variance of each row's outcome.
        It makes this a regressor.
    simulate : callable, default=None
        `simulate(theta, X, rng)` returns a new outcome for each row, for a regressor's
        intervals. None means that outcomes are normal.
    parameter_names : list of str or callable, default=None
        The names, or a function from the features' names to them. None gives
        "theta0", "theta1" and so on.
    max_steps : int, default=10000
        The maximum number of steps of each walker.
    random_state : int, Generator or None, default=None
        Seeds the chain, and `sample_posterior`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels, for a classifier or a `y` of strings.
    parameter_names_ : ndarray of shape (n_parameters,)
        The parameters' names.
    posterior_mean_ : ndarray of shape (n_parameters,)
        The mean of the draws.
    posterior_covariance_ : ndarray of shape (n_parameters, n_parameters)
        Their covariance.
    diagnostics_ : Diagnostics
        `max_rhat`, `min_ess` and `converged`.
    reused_chain_ : bool
        Whether `fit_from` could reweight the reference's chain.
    n_features_in_ : int
        The number of features.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The features' names, if `X` had any.

    References
    ----------
    Foreman-Mackey, Hogg, Lang and Goodman, "emcee: The MCMC Hammer", 2013.

    Vehtari, Gelman, Simpson, Carpenter and Bürkner, "Rank-Normalization, Folding, and
    Localization: An Improved R-hat for Assessing Convergence of MCMC", 2021.

    Vehtari, Simpson, Gelman, Yao and Gabry, "Pareto Smoothed Importance Sampling",
    2024.

    Examples
    --------
    The rate of exponential waiting times:

    >>> from sksynthbayes.models import EmceeEstimator
    >>> model = EmceeEstimator(
    ...     lambda theta, X, y: np.log(theta[0]) - theta[0] * X[:, 0],
    ...     parameter_names=["rate"],
    ...     random_state=0,
    ... ).fit([[1.0], [3.0]], sample_weight=[500, 500])
    >>> model.posterior_mean_.round(2), model.diagnostics_.converged
    (array([0.5]), True)
    """

    def __init__(
        self,
        log_likelihood: Callable[..., Any],
        log_prior: Callable[..., Any] | None = None,
        initial: Any = None,
        *,
        class_probabilities: Any = None,
        moments: Any = None,
        simulate: Any = None,
        parameter_names: Any = None,
        max_steps: int = MAX_STEPS,
        random_state: Seed = None,
    ) -> None:
        self.log_likelihood = log_likelihood
        self.log_prior = log_prior
        self.initial = initial
        self.class_probabilities = class_probabilities
        self.moments = moments
        self.simulate = simulate
        self.parameter_names = parameter_names
        self.max_steps = max_steps
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = _is_predictor(self)
        if _is_classifier(self):
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        elif _is_regressor(self):
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        return tags

    def _check_parameters(self) -> int:
        """Validate the parameters, and return `max_steps`."""
        max_steps = check_parameters(self, _PARAMETER_CHECKS)["max_steps"]
        if _is_classifier(self) and _is_regressor(self):
            raise ValueError(
                "Give class_probabilities for a classifier or moments for a "
                "regressor, not both."
            )
        if self.simulate is not None and not _is_regressor(self):
            raise ValueError("simulate is for a regressor, which needs moments too.")
        return max_steps

    def _encode_target(self, y: Any) -> Any:
        if y is None:
            return None
        has_labels = isinstance(y[0], str) and not _is_regressor(self)
        if not (has_labels or _is_classifier(self)):
            return check_numeric_target(y)
        self.classes_, codes = encode_classes(y)
        return codes

    def _resolve_parameter_names(self, features: list[str]) -> list[str] | None:
        names = self.parameter_names
        if isinstance(names, str):
            raise InvalidParameterError(
                f"parameter_names must be a list, such as [{names!r}]."
            )
        names = names(features) if callable(names) else names
        return None if names is None else [str(name) for name in names]

    def _make_parameter_names(self, features: list[str]) -> list[str]:
        numbered = [f"theta{j}" for j in range(self._n_parameters)]
        return self._resolve_parameter_names(features) or numbered

    def _make_initial_point(self, X: Array, y: Any) -> Array:
        names = self._resolve_parameter_names(get_feature_names(self))
        initial = self.initial(X, y) if callable(self.initial) else self.initial
        if initial is None and names is not None:
            initial = len(names)
        if isinstance(initial, int | np.integer):
            initial = np.zeros(check_count("initial", initial))
        point = np.array(initial, dtype=float)
        if point.ndim != 1 or point.size == 0 or not np.isfinite(point).all():
            raise InvalidParameterError(
                "initial must be the number of parameters, or a list with a finite "
                f"starting value for each, got {initial!r}."
            )
        if names is not None and len(names) != len(point):
            raise ValueError(
                f"parameter_names has {len(names)} names, but initial has "
                f"{len(point)} parameters. Give one name for each."
            )
        check_sampled_parameter_count(len(point), "Use a smaller model.")
        return point

    def _infer_posterior(
        self, X: Any, y: Any, sample_weight: Any, reference: Any
    ) -> Posterior:
        max_steps = self._check_parameters()
        rng = self._make_rng(None)
        X, y, weights = check_training_data(self, X, y, sample_weight)
        rows = drop_zero_weight_rows(X, self._encode_target(y), weights)
        initial = self._make_initial_point(*rows[:2])
        self._n_parameters = size = len(initial)
        functions = self.log_likelihood, self.log_prior
        density = UserLogPosterior(*functions, *merge_duplicate_rows(*rows))

        if reference is not None and len(reference.laplace.mean) != size:
            reference = None
        if reference is not None and density.has_positive_density(
            reference.laplace.mean
        ):
            start, factor = reference.laplace.mean, reference.laplace.factor
        else:
            start, factor = density.find_start(initial, rng), None
        laplace = find_mode(
            density, start, factor, self._make_parameter_names(get_feature_names(self))
        )
        test_points = laplace.unstandardize(np.outer([0, 0.5], np.ones(size)))
        density.check_row_independence(UserLogPosterior(*functions, *rows), test_points)
        posterior = infer_by_sampling(
            lambda points: density(laplace.unstandardize(points)),
            laplace,
            reference,
            rng,
            max_steps,
        )
        warn_unless_chain_converged(posterior, _CONVERGENCE_REMEDY)
        return posterior

    @available_if(_is_classifier)
    def conditional_proba(self, parameters: Any, X: Any) -> Array:
        """Evaluate `class_probabilities` at each of some parameter vectors.

        Parameters
        ----------
        parameters : array-like of shape (n_draws, n_parameters)
            Draws from any fit of this model.
        X : array-like of shape (n_rows, n_features)
            The rows to predict.

        Returns
        -------
        ndarray of shape (n_draws, n_rows, n_classes)
            The probabilities.
        """
        parameters, X = check_draws_and_rows(self, parameters, X)
        with np.errstate(over="ignore"):
            proba = np.array([self.class_probabilities(t, X) for t in parameters])
        if proba.ndim == 2:
            proba = np.stack([1 - proba, proba], axis=-1)
        expected = (len(X), len(self.classes_))
        if proba.shape[1:] != expected:
            raise InvalidParameterError(
                f"class_probabilities must return shape {expected}, a column for "
                f"each class, but its result implies shape {proba.shape[1:]}."
            )
        return proba

    @available_if(_is_regressor)
    def conditional_moments(self, parameters: Any, X: Any) -> tuple[Array, Array]:
        """Evaluate `moments` at each of some parameter vectors.

        Parameters
        ----------
        parameters : array-like of shape (n_draws, n_parameters)
            Draws from any fit of this model.
        X : array-like of shape (n_rows, n_features)
            The rows to predict.

        Returns
        -------
        mean, variance : ndarray of shape (n_draws, n_rows)
            The moments of a new observation.
        """
        parameters, X = check_draws_and_rows(self, parameters, X)
        mean, variance = np.empty((2, len(parameters), len(X)))
        for i, theta in enumerate(parameters):
            pair = self.moments(theta, X)
            if not isinstance(pair, tuple) or len(pair) != 2:
                raise InvalidParameterError(
                    "moments must return a tuple (mean, variance)."
                )
            mean[i], variance[i] = (
                _check_row_values("moments", part, len(X)) for part in pair
            )
        return mean, variance

    @available_if(_is_regressor)
    def conditional_sample(
        self, parameters: Any, X: Any, random_state: Seed = None
    ) -> Array:
        """Simulate a new outcome for each row and parameter vector.

        Parameters
        ----------
        parameters : array-like of shape (n_draws, n_parameters)
            Draws from any fit of this model.
        X : array-like of shape (n_rows, n_features)
            The rows to predict.
        random_state : int, Generator or None, default=None
            None uses the estimator's `random_state`.

        Returns
        -------
        ndarray of shape (n_draws, n_rows)
            The outcomes.
        """
        rng = self._make_rng(random_state)
        if self.simulate is None:
            mean, variance = self.conditional_moments(parameters, X)
            return rng.normal(mean, np.sqrt(variance))
        parameters, X = check_draws_and_rows(self, parameters, X)
        outcomes = np.empty((len(parameters), len(X)))
        for i, theta in enumerate(parameters):
            outcomes[i] = _check_row_values(
                "simulate", self.simulate(theta, X, rng), len(X)
            )
        return outcomes

    @available_if(_is_classifier)
    def predict_proba(self, X: Any) -> Array:
        """Average `class_probabilities` over the draws.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The rows to predict.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The probabilities, in the order of `classes_`.
        """
        return predictive_mean(self, self._get_integration_draws(), X)

    @available_if(_is_predictor)
    def predict(self, X: Any) -> Array:
        """Predict the most probable class, or the expected outcome.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The rows to predict.

        Returns
        -------
        ndarray of shape (n_rows,)
            The predictions, integrated over the posterior.
        """
        mean = predictive_mean(self, self._get_integration_draws(), X)
        return self.classes_[mean.argmax(axis=1)] if _is_classifier(self) else mean

    @available_if(_is_predictor)
    def predict_interval(self, X: Any, level: float = 0.95) -> Array:
        """Find central intervals on class probabilities, or on a new observation.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The rows to predict.
        level : float, default=0.95
            The probability inside each interval.

        Returns
        -------
        ndarray of shape (n_rows, n_classes, 2) or (n_rows, 2)
            Lower and upper limits.
        """
        return predictive_interval(self, self._get_integration_draws(), X, level)

    @available_if(_is_predictor)
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return a classifier's accuracy, or a regressor's R².

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The rows to predict.
        y : array-like of shape (n_rows,)
            Their true outcomes.
        sample_weight : array-like of shape (n_rows,), default=None
            Their weights.

        Returns
        -------
        float
            The score.
        """
        metric = accuracy_score if _is_classifier(self) else r2_score
        return float(metric(y, self.predict(X), sample_weight=sample_weight))
