"""Named analyses, and their intervals from a release."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from .._utils.validation import InvalidParameterError
from ..analysis import Analysis, Regression
from ..mixture import MixturePosteriorEstimator
from ..synthesis import Release

INTERVAL_COLUMNS = ["mean", "sd", "lower", "upper"]


def name_analyses(analyses: Any) -> dict[str, Analysis]:
    """Return unfitted copies of one analysis, or of a list or a dict of them."""
    if not isinstance(analyses, Mapping):
        listed = analyses if isinstance(analyses, list | tuple) else [analyses]
        analyses = {
            f"{number}: {_describe_analysis(analysis)}": analysis
            for number, analysis in enumerate(listed, 1)
        }
    for analysis in analyses.values():
        if not isinstance(analysis, Analysis):
            raise InvalidParameterError(
                "analyses must be a list or a dict of Regression, Description or "
                f"Estimand, got a {type(analysis).__name__}."
            )
    return {str(name): clone(analysis) for name, analysis in analyses.items()}


def _describe_analysis(analysis: Any) -> str:
    is_regression = isinstance(analysis, Regression)
    return analysis.formula if is_regression else type(analysis).__name__


def summarize_release(
    analysis: Analysis,
    release: Release,
    n_datasets: int,
    level: float,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """Return the intervals that an analyst gets from `release`."""
    mixture = MixturePosteriorEstimator(
        analysis, n_datasets=n_datasets, random_state=rng
    )
    return mixture.fit_synthetic(release).summary(level)[INTERVAL_COLUMNS]


@contextmanager
def collect_notes(notes: list[str], prefix: str) -> Iterator[list[ValueError]]:
    """Append the block's warnings and its ValueError to `notes`, after `prefix`.

    It yields a list, which receives that error.
    """
    errors: list[ValueError] = []
    with warnings.catch_warnings(record=True) as records:
        warnings.simplefilter("always", UserWarning)
        try:
            yield errors
        except ValueError as error:
            errors.append(error)
    for message in [*(record.message for record in records), *errors]:
        if (note := f"{prefix}: {message}") not in notes:
            notes.append(note)
