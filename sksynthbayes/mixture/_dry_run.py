"""A dry run of the estimator on placeholder rows, before any budget is spent.

Placeholder values can make a valid estimator fail, such as one that names a level.
So an error aborts the fit only if it does not depend on the values.
"""

import re
import warnings
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer

from .._utils.validation import InvalidParameterError, check_count
from ..domain.containers import Values
from ..domain.names import check_names
from ..domain.validation.placeholders import make_placeholder_column, repeat_values
from ..models import EmceeEstimator
from ._introspection import EstimatorType, draw_parameters, has_posterior
from ._layout import ColumnLayout
from ._pipeline import SplitPipeline

_N_ROWS, _N_STEPS, _N_DRAWS = 120, 10, 101


def _make_placeholder_rows(
    layout: ColumnLayout,
    domain: Mapping[Hashable, Any],
    estimator_type: EstimatorType | None,
) -> tuple[Values, bool]:
    """Return rows of the table's types, and whether all features were declared."""
    rng, rows, is_declared = np.random.default_rng(0), {}, True
    for name, column_type in layout.types.items():
        is_target = name == layout.target
        values, is_domain_known = make_placeholder_column(
            name,
            column_type,
            domain.get(name),
            is_target and estimator_type is not EstimatorType.REGRESSOR,
        )
        rows[name] = repeat_values(values, _N_ROWS, rng)
        is_declared &= (is_domain_known and len(values) <= _N_ROWS) or is_target
    return layout.drop_missing_targets(rows)[0], is_declared


def _check_selected_columns(pipeline: SplitPipeline, layout: ColumnLayout) -> None:
    first = pipeline.transformers[0][1] if pipeline.transformers else None
    for _, _, columns in (
        first.transformers if isinstance(first, ColumnTransformer) else ()
    ):
        column_list = columns if isinstance(columns, list | tuple) else [columns]
        if names := dict.fromkeys(c for c in column_list if isinstance(c, str)):
            check_names("The estimator's ColumnTransformer", names, layout.features)


def _is_parameter_error(error: BaseException, step: Any) -> bool:
    """Return whether `error` reports an invalid parameter of `step`."""
    if isinstance(error, InvalidParameterError):
        return True
    # scikit-learn's private exception class derives from both of these.
    if isinstance(error, TypeError) and isinstance(error, ValueError):
        return True
    # Third-party estimators have no such class, but conventionally name the parameter.
    subject = re.match(r"(\w+)(\(.*?\))? must ", str(error))
    return subject is not None and subject[1] in getattr(step, "__dict__", ())


def _is_text_conversion_error(error: BaseException) -> bool:
    # Python and NumPy raise a plain ValueError, so only the message identifies it.
    return "could not convert string" in f"{error} {error.__context__}"


def _is_value_independent(error: BaseException, step: Any) -> bool:
    """Return whether `error` would also occur on any other values of these types."""
    return (
        isinstance(error, NameError | ImportError)
        or _is_parameter_error(error, step)
        or _is_text_conversion_error(error)
    )


def _translate_conversion_error(error: Exception, features: Any) -> Exception:
    """Return an error that names the text column, if `error` is a conversion error."""
    if _is_text_conversion_error(error):
        names = getattr(features, "columns", None)
        for name, column in pd.DataFrame(np.asarray(features), columns=names).items():
            if any(isinstance(value, str) for value in column):
                return ValueError(
                    f"Column {name!r} holds text, and the estimator needs numbers. "
                    "Pass estimator=make_pipeline(TableEncoder(), ...)."
                )
    return error


def _try_fit(
    estimator: Any, layout: ColumnLayout, rows: Values, is_declared: bool
) -> tuple[Exception | None, bool]:
    """Fit `rows`, and return any error and whether it is value-independent."""
    rng = np.random.default_rng(0)
    pipeline = SplitPipeline(estimator, (), rng)
    X, y, final_step = (
        layout.get_features(rows),
        layout.get_target(rows),
        pipeline.final_step,
    )
    if isinstance(final_step, EmceeEstimator):
        final_step.max_steps = min(
            check_count("max_steps", final_step.max_steps), _N_STEPS
        )
    try:
        pipeline.fit_transformers(X, y)
        features = pipeline.transform(X)
    except Exception as error:
        return error, is_declared or _is_value_independent(error, None)
    try:
        counts = np.ones(len(X), int) if pipeline.accepts_counts else None
        component = pipeline.fit_component(X, y, counts, None, rng)
        if has_posterior(component):
            draws = draw_parameters(component, _N_DRAWS, rng)
            pipeline.get_parameter_names(component, draws.shape[1])
    except Exception as error:
        is_programming_error = isinstance(error, TypeError | AttributeError)
        return _translate_conversion_error(
            error, features
        ), is_programming_error or _is_value_independent(error, final_step)
    return None, False


def _find_missing_value_errors(
    estimator: Any, layout: ColumnLayout, rows: Values
) -> dict[Hashable, Exception]:
    """Return the error for each feature in which `estimator` rejects missing values."""

    def fit_with_missing(names: list[Hashable]) -> Exception | None:
        masked = {name: rows[name].mask(rows[name].index % 10 == 0) for name in names}
        return _try_fit(estimator, layout, rows | masked, False)[0]

    nullable = [name for name in layout.features if layout.types[name].can_be_missing]
    errors: dict[Hashable, Exception] = {}
    for name in nullable if nullable and fit_with_missing(nullable) else ():
        if cause := fit_with_missing([name]):
            errors[name] = ValueError(
                f"Column {name!r} contains NaN or infinity, which the estimator does "
                "not accept. Drop those rows, or start its pipeline with "
                "TableEncoder() or an imputer. No budget was spent."
            )
            errors[name].__cause__ = cause
    return errors


def run_dry_fit(
    estimator: Any, layout: ColumnLayout, domain: Mapping[Hashable, Any]
) -> dict[Hashable, Exception]:
    """Raise any error that `estimator` would raise on every synthetic table.

    Returns the errors to raise for features that hold NaN or infinity. Which features
    do is private, so every feature whose type allows them is tested.
    """
    if estimator is None:
        return {}
    rng = np.random.default_rng(0)
    pipeline = SplitPipeline(estimator, (), rng)
    _check_selected_columns(pipeline, layout)
    try:
        rows, is_declared = _make_placeholder_rows(
            layout, domain, pipeline.estimator_type
        )
    except KeyError, TypeError, ValueError, OverflowError:
        return {}  # An unsupported dtype or invalid domain; `fit` reports it.
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        error, is_value_independent = _try_fit(estimator, layout, rows, is_declared)
        if error is not None and is_value_independent:
            error.add_note(
                "The estimator failed on placeholder rows, and no budget was spent. If "
                "it needs the real levels, declare them in the synthesizer's domain, "
                "or fit the synthesizer first and use fit_synthetic."
            )
            raise error
        return {} if error else _find_missing_value_errors(estimator, layout, rows)
