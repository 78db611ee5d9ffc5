"""Checks that rows given beside a release are in its units and its labels.

The rows may be private. Only a boolean is returned, which becomes an error
about the input.
"""

from typing import Any

import numpy as np
import pandas as pd

from .._utils.typing import Array

# Tolerances on the mean, in sds, and on the ratio of sds. A subset of the table, such
# as a fold of sorted rows, stays within the first pair.
_TOLERANCES = (1.0, 3.0)
_STANDARDIZED_TOLERANCES = (0.1, 1.25)
_ROUNDING = 1e-5


def is_rescaled(values: pd.Series, samples: list[pd.Series]) -> bool:
    """Return whether numeric `values` are in other units than synthetic `samples`."""
    numbers, *references = (_drop_nonfinite(column) for column in [values, *samples])
    references = [reference for reference in references if reference.size]
    if not numbers.size or np.ptp(numbers) == 0 or not references:
        return False  # A constant is a placeholder, which only names the column.
    if samples[0].dtype.kind in "iub" and (numbers % 1 != 0).mean() > 0.5:
        return True
    is_standardized = np.allclose(
        [numbers.mean(), numbers.std()], [0, 1], atol=_ROUNDING
    )
    shift, ratio = _STANDARDIZED_TOLERANCES if is_standardized else _TOLERANCES
    pooled = np.concatenate(references)
    if np.ptp(pooled) == 0:
        return False  # The samples are constant, so they give no scale.
    numbers = numbers.clip(pooled.min(), pooled.max())  # As the samples are.
    means, sds = np.array([(r.mean(), r.std()) for r in references]).T
    margin = shift * pooled.std()
    return not (
        means.min() - margin <= numbers.mean() <= means.max() + margin
        and sds.min() / ratio <= numbers.std() <= sds.max() * ratio
    )


def _drop_nonfinite(values: pd.Series) -> Array:
    with np.errstate(over="ignore"):
        numbers = values.to_numpy(dtype=float, na_value=np.nan)
    return numbers[np.abs(numbers) < 1e150]  # Their squares are finite too.


def is_misencoded(
    labels: pd.Series, classes: list[Any], has_pooled_class: bool
) -> bool:
    """Return whether `labels` are codes 0 to k - 1 that do not index `classes`."""
    if labels.dtype.kind not in "iu":
        return False
    codes, published = set(labels.dropna().unique().tolist()), set(classes)
    if len(codes) < 2 or codes != set(range(len(codes))) or codes <= published:
        return False
    if published == set(range(len(published))):
        return False  # Only the last codes are absent, so no column is shifted.
    return has_pooled_class or len(codes) != len(published)
