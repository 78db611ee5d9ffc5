"""Rows on which an expression is undefined, such as the logarithm of zero."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .._utils.messages import warn_at_caller
from .._utils.typing import Array
from ..domain.expressions import Expression
from ._dataset import Dataset

# A release's tails may extend past a true bound, such as 0 for a wage. So a small share
# of synthetic rows may be omitted: on average, and in any one data set.
_MAX_MEAN_SHARE, _MAX_SHARE = 0.01, 0.2


@dataclass(frozen=True, eq=False)
class Omission:
    """The `share` of rows, such as `example`, where `text` violates `requirement`."""

    text: str
    requirement: str
    share: float
    example: str
    is_synthetic: bool

    def format_message(self) -> str:
        """Return the cause and the remedy."""
        return (
            f"{self.text!r} is not {self.requirement} in {100 * self.share:.2g}% of "
            f"the {'synthetic ' * self.is_synthetic}rows, such as those with "
            f"{self.example}. Exclude such rows with where=..., or change the "
            "expression"
            + ", as in log1p(x) for values that can be zero" * ("log" in self.text)
            + "."
        )


def find_omissions(
    dataset: Dataset,
    expression: Expression,
    is_defined: Array,
    requirement: str = "finite",
) -> list[Omission]:
    """Return an entry if rows without missing values are not `is_defined`.

    Raises ValueError if they are real rows, or many.
    """
    if is_defined.all():
        return []
    weights = dataset.weights * (
        ~is_defined & ~dataset.find_missing(expression.columns)
    )
    if not weights.any():
        return []
    index, share = weights.argmax(), weights.sum() / dataset.weights.sum()
    example = ", ".join(
        f"{c}={dataset.rows[c].iloc[index]}" for c in expression.columns
    )
    omission = Omission(
        expression.text, requirement, share, example, dataset.is_synthetic
    )
    if share > _MAX_SHARE or not dataset.is_synthetic:
        raise ValueError(omission.format_message())
    return [omission]


def report_omissions(omissions: Sequence[Omission], n_datasets: int) -> None:
    """Warn of each expression's mean omitted share, or raise ValueError if large."""
    for text, omission in {own.text: own for own in omissions}.items():
        share = (
            np.sum([own.share for own in omissions if own.text == text]) / n_datasets
        )
        message = replace(omission, share=share).format_message()
        if share > _MAX_MEAN_SHARE:
            raise ValueError(message)
        warn_at_caller(f"Rows were omitted. {message}", UserWarning)
