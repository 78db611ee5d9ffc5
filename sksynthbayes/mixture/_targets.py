"""The classes of a target, from synthetic rows."""

import numpy as np

from .._utils.messages import warn_at_caller
from .._utils.typing import Array
from ..domain.containers import Values, take_rows
from ..domain.kinds import ValueKind
from ..domain.validation.targets import check_target
from ._introspection import EstimatorType
from ._layout import ColumnLayout

# A target is probably a count if it has many classes, or if its classes start at 0 and
# the last is rare.
_MIN_COUNT_CLASSES, _MIN_TAILED_COUNT_CLASSES, _MAX_TAIL_RATIO = 11, 4, 1 / 3


def require_target(has_target: bool, estimator_type: EstimatorType | None) -> None:
    """Raise ValueError if a classifier or a regressor has no target."""
    if estimator_type is not None and not has_target:
        raise ValueError(
            f"A {estimator_type} requires y to be passed, but the target y is None. In "
            "fit_synthetic, name it with target=."
        )


def warn_about_count_target(representative_rows: Values, layout: ColumnLayout) -> None:
    """Warn if the default classifier would treat a count as unordered classes."""
    column_type, y = layout.types[layout.target], layout.get_target(representative_rows)
    if y is None or column_type.is_category or y.dtype.kind not in "iuf":
        return
    classes, class_sizes = np.unique(y, return_counts=True)
    has_tail = classes[0] == 0 and class_sizes[-1] < _MAX_TAIL_RATIO * class_sizes.max()
    if classes[0] >= 0 and len(classes) >= (
        _MIN_TAILED_COUNT_CLASSES if has_tail else _MIN_COUNT_CLASSES
    ):
        warn_at_caller(
            f"The target {layout.target!r} looks like a count, and the default "
            f"estimator treats its {len(classes)} values as unordered classes. For a "
            "count, pass estimator=make_pipeline(TableEncoder(), "
            "BayesianPoissonRegression()). For classes, use the category dtype, or "
            "pass a classifier as estimator.",
            UserWarning,
        )


def find_classes(
    representative_rows: Values,
    layout: ColumnLayout,
    estimator_type: EstimatorType | None,
) -> tuple[Array, Values] | tuple[None, None]:
    """Return the target's classes and a row of each, if it holds labels."""
    y = layout.get_target(representative_rows)
    if y is None:
        return None, None
    check_target(
        representative_rows[layout.target], layout.types[layout.target], estimator_type
    )
    if (
        estimator_type is not EstimatorType.CLASSIFIER
        and layout.types[layout.target].kind != ValueKind.TEXT
    ):
        return None, None
    classes, first_indices = np.unique(y, return_index=True)
    if len(classes) < 2:
        raise ValueError(
            "The target has only one class that can be published, and two are needed. "
            "If the classes are public, list them in the synthesizer's domain."
        )
    return classes, take_rows(representative_rows, first_indices)
