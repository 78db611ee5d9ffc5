"""Whether a target suits a classifier or a regressor."""

import pandas as pd

from ..column_type import ColumnType
from ..kinds import ValueKind
from ..levels import factorize_levels

_MAX_NUMERIC_CLASSES = 100


def check_target(
    values: pd.Series, column_type: ColumnType, estimator_type: str | None
) -> None:
    """Reject a target, which has no missing value, that the estimator cannot learn."""
    is_numeric = column_type.kind in (ValueKind.INTEGER, ValueKind.FLOAT)
    if estimator_type == "regressor" and not (
        is_numeric or column_type.kind == ValueKind.BOOL
    ):
        raise ValueError(
            f"y holds {column_type.kind} values, and a regressor needs numbers. For "
            "class labels, use BayesianLogisticRegression."
        )
    if estimator_type == "classifier" and is_numeric:
        labels = factorize_levels(values)[1]
        is_many = len(labels) > _MAX_NUMERIC_CLASSES and not column_type.is_category
        if is_many or any(label % 1 for label in labels):
            raise ValueError(
                "Unknown label type: y is continuous, and this mixture is a "
                "classifier. For a numeric target, pass "
                "estimator=make_pipeline(TableEncoder(), BayesianLinearRegression())."
            )
