"""The wrapped estimator: shared transformers, and a final step fitted m times."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from .._utils.typing import Array
from ..models import BayesianLogisticRegression
from ._encoder import TableEncoder
from ._introspection import (
    EstimatorType,
    accepts_counts,
    flatten_steps,
    get_estimator_type,
    has_posterior,
    has_tags,
    is_additive,
)


def make_default_estimator(categorical: Sequence[Hashable] = ()) -> Pipeline:
    """Return a pipeline of a `TableEncoder` and a Bayesian logistic regression."""
    encoder = TableEncoder(categorical).set_output(transform="default")
    return make_pipeline(encoder, BayesianLogisticRegression())


def _clone_with_seeds(estimator: Any, rng: np.random.Generator, override: bool) -> Any:
    """Return an unfitted copy, with a seed in each `random_state` that is None.

    With `override`, given seeds are replaced too.
    """
    cloned = clone(estimator, safe=False)
    has_params = hasattr(cloned, "set_params")
    params = cloned.get_params() if has_params else getattr(cloned, "__dict__", {})
    seeds = {
        name: int(rng.integers(2**31))
        for name, value in params.items()
        if name.split("__")[-1] == "random_state" and (override or value is None)
    }
    if has_params:
        cloned.set_params(**seeds)
    else:
        params.update(seeds)
    return cloned


class SplitPipeline:
    """An estimator, split into shared transformers and a final step.

    The transformers are fitted once, so a coefficient has the same meaning in every
    component.
    """

    def __init__(
        self, estimator: Any, categorical: Sequence[Hashable], rng: np.random.Generator
    ) -> None:
        if estimator is None:
            estimator = make_default_estimator(categorical)
        *self.transformers, (self._final_name, self.final_step) = flatten_steps(
            _clone_with_seeds(estimator, rng, override=False)
        )
        final_step = self.final_step
        self.estimator_type = get_estimator_type(final_step)
        self.is_additive = is_additive(final_step)
        self.has_posterior = has_posterior(final_step)
        self.needs_residuals = self.estimator_type is EstimatorType.REGRESSOR and not (
            self.has_posterior and hasattr(final_step, "conditional_moments")
        )
        self.accepts_counts = accepts_counts(final_step)
        self._accepts_sparse = (
            has_tags(final_step) and get_tags(final_step).input_tags.sparse
        )

    def fit_transformers(self, X: Any, y: Any) -> None:
        """Fit the transformers, once."""
        if self.transformers:
            self.transformers = (
                Pipeline([*self.transformers, (self._final_name, "passthrough")])
                .fit(X, y)
                .steps[:-1]
            )

    def transform(self, X: Any) -> Any:
        """Apply the fitted transformers to `X`."""
        for _, step in self.transformers:
            X = step.transform(X)
        return X.toarray() if sparse.issparse(X) and not self._accepts_sparse else X

    def fit_component(
        self,
        X: Any,
        y: Any,
        counts: Array | None,
        reference: Any,
        rng: np.random.Generator,
    ) -> Any:
        """Return a copy of the final step fitted to one data set."""
        # With a shared seed, all components would have the same Monte Carlo error.
        component = _clone_with_seeds(self.final_step, rng, override=True)
        accepts_y = y is not None or has_fit_parameter(component, "y")
        data = (self.transform(X), y)[: 1 + accepts_y]
        options = {} if counts is None else {"sample_weight": counts}
        if reference is None:
            component.fit(*data, **options)
        elif hasattr(component, "fit_like"):
            component.fit_like(reference, *data, **options)
        else:
            component.fit_from(reference, *data, **options)
        return component

    def attach_transformers(self, component: Any) -> Any:
        """Return a pipeline of the shared transformers and `component`."""
        return (
            Pipeline([*self.transformers, (self._final_name, component)])
            if self.transformers
            else component
        )

    def get_parameter_names(self, component: Any, n_parameters: int) -> Array:
        """Name the parameters after the transformed features, where they have names."""
        names = getattr(component, "parameter_names_", None)
        is_named = [
            hasattr(step, "get_feature_names_out") for _, step in self.transformers
        ]
        # A step without names can still propagate them in a DataFrame.
        start = max((i + 1 for i, named in enumerate(is_named) if not named), default=0)
        if self.transformers[start:] and hasattr(component, "get_parameter_names"):
            features = Pipeline(self.transformers[start:]).get_feature_names_out()
            names = component.get_parameter_names(features)
        if names is None:
            names = [f"theta{i}" for i in range(n_parameters)]
        if len(names) != n_parameters:
            raise TypeError(
                f"{type(component).__name__} has {len(names)} parameter_names_, but "
                f"sample_posterior returns {n_parameters} parameters."
            )
        return np.array(names, dtype=object)
