"""The structure and capabilities of the estimator that a mixture wraps."""

from enum import StrEnum
from inspect import signature
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.naive_bayes import BernoulliNB, CategoricalNB, MultinomialNB
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from .._utils.typing import Array
from ..analysis import Analysis
from ..models import BayesianLogisticRegression

# Each is additive in its features, and tests show that weights act as repeated rows.
FREQUENCY_WEIGHT_ESTIMATORS = (
    BernoulliNB,
    CategoricalNB,
    LinearRegression,
    LogisticRegression,
    MultinomialNB,
    Ridge,
)


class EstimatorType(StrEnum):
    """The supervised estimator types. The values are scikit-learn's tags."""

    CLASSIFIER = "classifier"
    REGRESSOR = "regressor"


def flatten_steps(estimator: Any) -> list[tuple[str, Any]]:
    """Return the non-passthrough steps, with a final nested pipeline expanded."""
    if not isinstance(estimator, Pipeline) or not estimator.steps:
        return [("estimator", estimator)]
    *transformers, (name, last) = estimator.steps
    transformers = [
        (n, s) for n, s in transformers if s is not None and s != "passthrough"
    ]
    if not isinstance(last, Pipeline):
        return [*transformers, (name, last)]
    return [*transformers, *((f"{name}-{n}", step) for n, step in flatten_steps(last))]


def get_final_step(estimator: Any) -> Any:
    """Return the step that is fitted to each data set."""
    return (
        BayesianLogisticRegression()
        if estimator is None
        else flatten_steps(estimator)[-1][1]
    )


def has_tags(estimator: Any) -> bool:
    """Return whether `estimator` is an instance of a scikit-learn estimator."""
    return hasattr(estimator, "__sklearn_tags__") and not isinstance(estimator, type)


def get_estimator_type(estimator: Any) -> EstimatorType | None:
    """Return the final step's type, from its tags or else from its methods."""
    final_step = get_final_step(estimator)
    if (
        has_tags(final_step)
        and (declared := get_tags(final_step).estimator_type) is not None
    ):
        return EstimatorType(declared) if declared in EstimatorType else None
    if hasattr(final_step, "predict_proba"):
        return EstimatorType.CLASSIFIER
    return EstimatorType.REGRESSOR if hasattr(final_step, "predict") else None


def accepts_counts(final_step: Any) -> bool:
    """Return whether a final step treats `sample_weight` as repeated rows."""
    is_unweighted = getattr(final_step, "class_weight", None) is None
    default = type(final_step) in FREQUENCY_WEIGHT_ESTIMATORS and is_unweighted
    return getattr(final_step, "sample_weight_is_frequency", default)


def check_estimator(estimator: Any) -> None:
    """Raise ValueError if `estimator` cannot be fitted to each data set."""
    final_step = get_final_step(estimator)
    if isinstance(final_step, type) or not hasattr(final_step, "fit"):
        raise ValueError(
            "estimator must be, or end in, an object with a fit method, such as "
            f"BayesianLogisticRegression(), got {final_step!r}."
        )
    for name, step in flatten_steps(estimator)[:-1]:
        if isinstance(step, type) or not hasattr(step, "transform"):
            raise ValueError(
                "All steps of estimator but the last should be transformers, and "
                f"{name!r} is not."
            )
    if isinstance(final_step, Analysis) and final_step is not estimator:
        raise ValueError(
            f"estimator must be the {type(final_step).__name__} itself, and not a "
            "Pipeline that ends in it. Write transforms in its expressions."
        )
    if isinstance(final_step, FrozenEstimator):
        raise ValueError(
            "estimator must not be frozen, as it would ignore the data sets. Freeze "
            "the synthesizer instead."
        )


def is_additive(final_step: Any) -> bool:
    """Return whether `final_step` is known to have no interaction of features."""
    default = type(final_step) in FREQUENCY_WEIGHT_ESTIMATORS
    return getattr(final_step, "is_additive", default)


def has_posterior(final_step: Any) -> bool:
    """Return whether `final_step` can draw parameters from a posterior."""
    return hasattr(final_step, "sample_posterior")


def draw_parameters(component: Any, n_draws: int, rng: np.random.Generator) -> Array:
    """Return (n_draws, n_parameters) draws from one fitted final step."""
    accepts_seed = "random_state" in signature(component.sample_posterior).parameters
    options = {"random_state": int(rng.integers(2**31))} if accepts_seed else {}
    draws = np.asarray(component.sample_posterior(n_draws, **options), dtype=float)
    if draws.ndim not in (1, 2) or len(draws) != n_draws:
        raise TypeError(
            f"{type(component).__name__}.sample_posterior({n_draws}) must return the "
            f"shape ({n_draws}, n_parameters), got {draws.shape}."
        )
    return draws.reshape(n_draws, -1)
