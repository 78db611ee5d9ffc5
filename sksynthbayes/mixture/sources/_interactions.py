"""Detection of the features and interactions that an analysis depends on."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from itertools import combinations
from typing import Any

import numpy as np
from scipy.special import ndtri
from scipy.stats import gmean

from ..._utils.typing import Array
from ...domain.containers import Values
from ...models import EmceeEstimator
from .._introspection import EstimatorType, draw_parameters, has_posterior
from .._layout import ColumnLayout
from .._pipeline import SplitPipeline
from ._probing import Term, convert_to_floats, find_interactions

_MIN_FINITE_SHARE = 0.3  # Of a response function's outputs, for it to be tested.
_MIN_PROBABILITY = (
    1e-7  # Probabilities nearer to 0 or 1 have too few significant digits.
)


def _iter_response_functions(
    fitted: Any,
    estimator_type: EstimatorType | None,
    y: Array | None,
    rng: np.random.Generator,
) -> Iterator[Callable[[Any], Array]]:
    """Yield functions of the features, of which one is additive if the model is."""
    is_bayesian = has_posterior(fitted)
    # Unlike the posterior mean, a draw has no coefficient at exactly zero.
    theta = draw_parameters(fitted, 1, rng) if is_bayesian else np.empty((1, 0))

    def compute_log_likelihood_ratio(X: Any) -> Array:
        """Return the log likelihood ratio of two outcomes: a GLM's linear predictor."""
        X = np.asarray(X, dtype=float)
        if y is None:
            return fitted.log_likelihood(theta[0], X, None)
        outcomes = (0, 1) if hasattr(fitted, "classes_") else (y.min(), y.max())
        low, high = (
            fitted.log_likelihood(theta[0], X, np.full(len(X), v)) for v in outcomes
        )
        return np.subtract(high, low)

    def compute_probabilities(X: Any) -> Array:
        if is_bayesian and hasattr(fitted, "conditional_proba"):
            values = fitted.conditional_proba(theta, X)[0]
        else:
            values = fitted.predict_proba(X)
        return np.where(
            (values > _MIN_PROBABILITY) & (values < 1 - _MIN_PROBABILITY),
            values,
            np.nan,
        )

    def compute_mean(X: Any) -> Array:
        if is_bayesian and hasattr(fitted, "conditional_moments"):
            return fitted.conditional_moments(theta, X)[0][0]
        return fitted.predict(X)

    if isinstance(fitted, EmceeEstimator):
        yield compute_log_likelihood_ratio
    if estimator_type is EstimatorType.CLASSIFIER and hasattr(fitted, "predict_proba"):
        yield lambda X: np.diff(np.log(compute_probabilities(X)))
        yield lambda X: ndtri(compute_probabilities(X))
    if estimator_type is EstimatorType.CLASSIFIER and hasattr(
        fitted, "decision_function"
    ):
        yield fitted.decision_function
    if estimator_type is EstimatorType.REGRESSOR:
        yield compute_mean
        yield lambda X: np.log(compute_mean(X))


def _sort_by_importance(
    terms: Sequence[Term], compute_outputs: Callable[[Sequence[int]], Array]
) -> list[Term]:
    """Order `terms` by the product of how far each of their features moves the output.

    The release has no evidence on an unmeasured interaction, but strong ones are mostly
    between features with strong effects.
    """
    base = compute_outputs([])
    changes = {
        feature: np.nanmean(np.abs(compute_outputs([feature]) - base))
        for feature in set().union(*terms)
    }
    return sorted(terms, key=lambda term: -gmean([changes[f] for f in term]))


class InteractionDetector:
    """Evaluates a pipeline on two independent sets of rows that cover the domain.

    Attributes
    ----------
    used_features : list of int
        The indices of the features that reach the final step.
    transformer_terms : list of tuples
        The sets of them that the transformers combine.
    """

    def __init__(
        self,
        pipeline: SplitPipeline,
        layout: ColumnLayout,
        base_rows: Values,
        replacement_rows: Values,
    ) -> None:
        self._wrapped, self._layout = pipeline, layout
        self._base_rows, self._replacement_rows = base_rows, replacement_rows
        dependencies, self.transformer_terms = find_interactions(
            lambda changed: convert_to_floats(self._transform_rows(changed)),
            len(layout.features),
        )
        self.used_features = np.flatnonzero(dependencies.any(axis=1)).tolist() or [0]

    def _transform_rows(self, changed: Sequence[int]) -> Any:
        names = (self._layout.features[i] for i in changed)
        rows = self._base_rows | {name: self._replacement_rows[name] for name in names}
        return self._wrapped.transform(self._layout.get_features(rows))

    def find_model_terms(
        self, representative_rows: Values, rng: np.random.Generator
    ) -> list[Term]:
        """Return the sets of features that the final step combines by itself.

        A trial fit is tested for additivity under each common link function, and the
        shortest list of terms is returned, the most important first. Without any
        response function, all pairs are returned, and also all triples if there is no
        target.
        """
        pipeline, layout = self._wrapped, self._layout
        if pipeline.is_additive or len(self.used_features) < 2:
            return []
        y, transform_rows = (
            layout.get_target(representative_rows),
            lru_cache(64)(self._transform_rows),
        )

        def compute_outputs(
            response: Callable[[Any], Array], changed: Sequence[int]
        ) -> Array:
            values = np.array(response(transform_rows(tuple(changed))), dtype=float)
            values[~np.isfinite(values)] = np.nan
            return values.reshape(len(values), -1)

        candidates = []
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            fitted = pipeline.fit_component(
                layout.get_features(representative_rows), y, None, None, rng
            )
            for response in _iter_response_functions(
                fitted, pipeline.estimator_type, y, rng
            ):
                if (
                    np.isfinite(compute_outputs(response, [])).mean()
                    > _MIN_FINITE_SHARE
                ):
                    _, terms = find_interactions(
                        partial(compute_outputs, response), len(layout.features)
                    )
                    if set(terms) <= set(self.transformer_terms):
                        return terms
                    candidates.append(
                        _sort_by_importance(terms, partial(compute_outputs, response))
                    )
        orders = (2, 3) if y is None else (2,)
        all_terms = [
            term for n in orders for term in combinations(self.used_features, n)
        ]
        return min(candidates, key=len, default=all_terms)
