"""A check of the posterior protocol, for any estimator."""

import pickle
from dataclasses import dataclass
from inspect import signature
from typing import Any

import numpy as np
import pandas as pd
from joblib import hash as compute_hash
from joblib import wrap_non_picklable_objects
from scipy.special import expit
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.utils import get_tags

from .._utils.typing import Array

_N_DRAWS = 2000
# Six standard errors, at an effective sample size of 200.
_TOLERANCE = 6 / np.sqrt(200)


def _assert_true(condition: Any, message: str) -> None:
    if not condition:
        raise AssertionError(message)


def _assert_shape(name: str, value: Any, shape: tuple[int, ...]) -> Array:
    actual = np.shape(value)
    _assert_true(actual == shape, f"{name} must have shape {shape}, got {actual}.")
    return np.asarray(value)


def _assert_same_posterior(first: Array, second: Array, message: str) -> None:
    _assert_true(
        first.shape == second.shape, f"{message} The parameters differ in number."
    )
    (low, median, high), (other_low, other_median, other_high) = (
        np.quantile(draws, [0.16, 0.5, 0.84], axis=0) for draws in (first, second)
    )
    sd, other_sd = (high - low) / 2, (other_high - other_low) / 2
    tolerance = _TOLERANCE * np.maximum(sd, other_sd) + 1e-12 * np.abs(median)
    agrees = (np.abs(median - other_median) <= 1.5 * tolerance) & (
        np.abs(sd - other_sd) <= tolerance
    )
    j = np.argmin(agrees)
    _assert_true(
        agrees.all(),
        f"{message} Parameter {j} is {median[j]:.4g} ± {sd[j]:.2g} against "
        f"{other_median[j]:.4g} ± {other_sd[j]:.2g}.",
    )


def _take_rows(table: Any, rows: Array) -> Any:
    if table is None:
        return None
    if isinstance(table, list | tuple):
        return [table[i] for i in rows]
    return getattr(table, "iloc", table)[rows]


def _make_example_data(estimator: Any) -> tuple[Array, Array | None]:
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(200, 2))
    signal = X @ [1.0, -1.0]
    if is_classifier(estimator):
        return X, rng.binomial(1, expit(signal))
    if is_regressor(estimator) or get_tags(estimator).target_tags.required:
        return X, rng.poisson(np.exp(1 + signal)).astype(float)
    return X, None


def _sample_draws(fitted: Any) -> Array:
    draws = np.asarray(fitted.sample_posterior(_N_DRAWS))
    _assert_true(
        draws.ndim == 2 and len(draws) == _N_DRAWS and draws.size,
        "sample_posterior(n_samples) must return shape (n_samples, n_parameters), "
        f"got {draws.shape} for n_samples={_N_DRAWS}.",
    )
    _assert_true(
        np.isfinite(draws).all(), "sample_posterior must return finite numbers."
    )
    _assert_true(
        np.ptp(draws, axis=0).any(), "sample_posterior returned one point only."
    )
    return draws


@dataclass
class _CheckContext:
    """An estimator, its data, its fit to them, and draws from that fit."""

    estimator: Any
    X: Any
    y: Any
    fitted: Any
    draws: Array

    @property
    def n_rows(self) -> int:
        return np.shape(self.X)[0]

    def fit_rows(self, rows: Array) -> Any:
        return clone(self.estimator).fit(
            _take_rows(self.X, rows), _take_rows(self.y, rows)
        )

    def has_attribute(self, name: str) -> bool:
        return hasattr(self.fitted, name)


def _serialize_estimator(fitted: Any) -> bytes:
    """Pickle as joblib does for its workers, which allows lambdas."""
    return pickle.dumps(wrap_non_picklable_objects(fitted, keep_wrapper=False))


def _check_sampling(context: _CheckContext) -> None:
    sample, size = context.fitted.sample_posterior, context.draws.shape[1]
    _assert_shape("sample_posterior(1)", sample(1), (1, size))
    if "random_state" in signature(sample).parameters:
        first, repeated, other = (sample(20, random_state=seed) for seed in (1, 1, 2))
        _assert_true(
            np.array_equal(first, repeated) and not np.array_equal(first, other),
            "The random_state of sample_posterior must determine its draws.",
        )
    _assert_same_posterior(
        _sample_draws(pickle.loads(_serialize_estimator(context.fitted))),
        context.draws,
        "Pickling must not change the posterior.",
    )


def _check_refit(context: _CheckContext) -> None:
    refitted = context.fit_rows(np.tile(np.arange(context.n_rows), 4)).fit(
        context.X, context.y
    )
    _assert_same_posterior(
        _sample_draws(refitted),
        context.draws,
        "fit must discard the data of an earlier fit.",
    )


def _check_frequency_weights(context: _CheckContext) -> None:
    if not getattr(context.estimator, "sample_weight_is_frequency", False):
        return
    _assert_true(
        "sample_weight" in signature(context.estimator.fit).parameters,
        "sample_weight_is_frequency is declared, but fit takes no sample_weight.",
    )
    counts = np.random.default_rng(0).choice([0, 2, 5, 30], context.n_rows)
    # Keep one row of every outcome, so that no class disappears.
    if is_classifier(context.estimator):
        counts[np.unique(context.y, return_index=True)[1]] += 1
    weighted = clone(context.estimator).fit(context.X, context.y, sample_weight=counts)
    _assert_same_posterior(
        _sample_draws(weighted),
        _sample_draws(context.fit_rows(np.repeat(np.arange(context.n_rows), counts))),
        "sample_weight_is_frequency is declared, but weights and repeated rows give "
        "different posteriors.",
    )


def _check_names(context: _CheckContext) -> None:
    shape = context.draws.shape[1:]
    if context.has_attribute("parameter_names_"):
        names = _assert_shape(
            "parameter_names_", context.fitted.parameter_names_, shape
        )
        _assert_true(
            len(set(names)) == len(names), "parameter_names_ must be distinct."
        )
    if context.has_attribute("get_parameter_names"):
        get_names = context.fitted.get_parameter_names
        names = _assert_shape("get_parameter_names()", get_names(), shape)
        _assert_true(
            list(names) == list(getattr(context.fitted, "parameter_names_", names)),
            "get_parameter_names() must equal parameter_names_.",
        )
        features = [f"feature{j}" for j in range(np.shape(context.X)[1])]
        _assert_shape("get_parameter_names(features)", get_names(features), shape)


def _check_summaries(context: _CheckContext) -> None:
    fitted, draws, size = context.fitted, context.draws, context.draws.shape[1]
    sd = draws.std(axis=0)
    tolerance = _TOLERANCE * sd + 1e-12 * np.abs(draws[0])
    if context.has_attribute("posterior_mean_"):
        mean = _assert_shape("posterior_mean_", fitted.posterior_mean_, (size,))
        _assert_true(
            (np.abs(mean - draws.mean(axis=0)) <= tolerance).all(),
            "posterior_mean_ must be the mean of sample_posterior.",
        )
    if context.has_attribute("posterior_covariance_"):
        name = "posterior_covariance_"
        covariance = _assert_shape(name, fitted.posterior_covariance_, (size, size))
        error = np.abs(covariance - np.cov(draws, rowvar=False))
        _assert_true(
            (error <= np.outer(tolerance, 1.5 * sd + tolerance)).all(),
            f"{name} must be the covariance of sample_posterior.",
        )
    if context.has_attribute("credible_interval"):
        limits = fitted.credible_interval(level=0.5)
        low, high = _assert_shape("credible_interval", limits, (size, 2)).T
        tails = np.array([draws < low, draws > high]).mean(axis=1)
        inside = ((draws >= low) & (draws <= high)).mean(axis=0)
        strictly_inside = ((draws > low) & (draws < high)).mean(axis=0)
        tolerance = _TOLERANCE / 2
        _assert_true(
            (tails <= 0.25 + tolerance).all()
            and (inside >= 0.5 - tolerance).all()
            and (strictly_inside <= 0.5 + tolerance).all(),
            "credible_interval(level) must hold that central fraction of the draws.",
        )
    if context.has_attribute("summary"):
        table = fitted.summary(level=0.5)
        _assert_true(
            isinstance(table, pd.DataFrame) and len(table) == size,
            "summary must return a DataFrame with a row for each parameter.",
        )


def _check_fit_from(context: _CheckContext) -> None:
    if not context.has_attribute("fit_from"):
        return
    rows = np.arange(context.n_rows)
    reference = context.fit_rows(np.concatenate([rows, rows, rows[: len(rows) // 2]]))

    def hash_reference_state() -> Any:
        return compute_hash(
            {k: v for k, v in vars(reference).items() if not callable(v)}
        )

    before, warm_started = hash_reference_state(), clone(context.estimator)
    result = warm_started.fit_from(reference, context.X, context.y)
    _assert_true(result is warm_started, "fit_from must return self.")
    _assert_true(
        hash_reference_state() == before, "fit_from must not change its reference."
    )
    _assert_true(
        all(value is not reference for value in vars(warm_started).values()),
        "fit_from must not keep its reference.",
    )
    _assert_same_posterior(
        _sample_draws(warm_started),
        context.draws,
        "fit_from must give the same posterior as fit.",
    )


def _assert_posterior_average(name: str, prediction: Any, conditional: Array) -> None:
    prediction = _assert_shape(name, prediction, conditional.shape[1:])
    mean = conditional.mean(axis=0)
    tolerance = _TOLERANCE * conditional.std(axis=0) + 1e-9 * np.abs(mean) + 1e-4
    _assert_true(
        (np.abs(prediction - mean) <= tolerance).all(),
        f"{name} must be the average of the conditional predictions over the draws.",
    )


def _check_predictions(context: _CheckContext) -> None:
    fitted, draws = context.fitted, context.draws
    n_rows = min(context.n_rows, 10)
    X, shape = _take_rows(context.X, np.arange(n_rows)), (len(draws), n_rows)
    classes = (len(fitted.classes_),) if is_classifier(fitted) else ()
    if context.has_attribute("conditional_proba"):
        proba = fitted.conditional_proba(draws, X)
        proba = _assert_shape("conditional_proba", proba, shape + classes)
        _assert_true(
            (proba >= 0).all() and np.allclose(proba.sum(axis=2), 1),
            "conditional_proba must return probabilities that sum to 1.",
        )
        if context.has_attribute("predict_proba"):
            _assert_posterior_average("predict_proba", fitted.predict_proba(X), proba)
    if context.has_attribute("conditional_moments"):
        moments = fitted.conditional_moments(draws, X)
        mean, variance = _assert_shape("conditional_moments", moments, (2, *shape))
        _assert_true(
            (variance >= 0).all(), "conditional_moments gave a negative variance."
        )
        if context.has_attribute("predict"):
            _assert_posterior_average("predict", fitted.predict(X), mean)
        if context.has_attribute("conditional_sample"):
            outcomes = fitted.conditional_sample(draws, X, random_state=0)
            errors = _assert_shape("conditional_sample", outcomes, shape) - mean
            _assert_true(
                abs(errors.mean()) <= _TOLERANCE * np.sqrt(variance.mean())
                and abs(errors.var() - variance.mean()) <= _TOLERANCE * variance.mean(),
                "conditional_sample must have the moments of conditional_moments.",
            )
        if context.has_attribute("conditional_quantile"):
            low, high = (
                fitted.conditional_quantile(draws, X, np.full(len(draws), probability))
                for probability in (0.1, 0.9)
            )
            # Chebyshev's bound.
            max_deviation = np.sqrt(10 * variance) + 1e-9 * np.abs(mean)
            _assert_shape("conditional_quantile", low, shape)
            _assert_true(
                (
                    np.diff(
                        [mean - max_deviation, low, high, mean + max_deviation], axis=0
                    )
                    >= 0
                ).all(),
                "conditional_quantile must increase with the probability, around the "
                "mean.",
            )
    if context.has_attribute("predict_interval"):
        limits = fitted.predict_interval(X, level=0.9)
        limits = _assert_shape("predict_interval", limits, (n_rows, *classes, 2))
        _assert_true(
            (np.diff(limits) >= 0).all(), "predict_interval must be (low, high)."
        )


def check_posterior_estimator(estimator: Any, X: Any = None, y: Any = None) -> None:
    """Check that an estimator follows the posterior protocol.

    `fit` and `sample_posterior` are required. Each optional part is checked if it is
    present, for its shape and for agreement with the draws. The tolerances suit a
    sampler with an effective size of 200, so errors below about half a posterior sd
    pass. Whether the posterior is correct for the model is not checked.

    Parameters
    ----------
    estimator : estimator
        It is cloned, and each clone's `random_state`, if it has one, is set to 0.
    X : array-like of shape (n_rows, n_features), default=None
        Data that suit the model. None gives 200 rows of two features in [0, 1], with
        labels 0 and 1 for a classifier, counts for a regressor, and otherwise no `y`.
    y : array-like of shape (n_rows,), default=None
        The target, if the model has one.

    Raises
    ------
    AssertionError
        Naming the first part of the protocol that is violated.

    Examples
    --------
    >>> from sksynthbayes.models import BayesianGaussian, check_posterior_estimator
    >>> check_posterior_estimator(BayesianGaussian())
    """
    for name in ("get_params", "fit"):
        _assert_true(
            hasattr(estimator, name), f"The estimator must have a {name} method."
        )
    if X is None:
        if y is not None:
            raise ValueError("y was given without X. Give both, or neither.")
        X, y = _make_example_data(estimator)
    estimator = clone(estimator)
    if "random_state" in estimator.get_params():
        estimator.set_params(random_state=0)
    fitted = clone(estimator)
    _assert_true(fitted.fit(X, y) is fitted, "fit must return self.")
    _assert_true(
        hasattr(fitted, "sample_posterior"),
        "The estimator must have a sample_posterior method.",
    )
    context = _CheckContext(estimator, X, y, fitted, _sample_draws(fitted))
    for check in (
        _check_sampling,
        _check_refit,
        _check_frequency_weights,
        _check_names,
        _check_summaries,
        _check_fit_from,
        _check_predictions,
    ):
        check(context)
