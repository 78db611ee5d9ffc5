"""Operations on posterior draws, of shape (n_draws, n_parameters)."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
lazy from arviz_base import from_dict

from .._utils.typing import Array

type ParameterFunction = Callable[[pd.DataFrame], Any]
_DIMENSIONS = ("chain", "draw")


def transform_draws(
    function: ParameterFunction, draws: Array, names: Any
) -> pd.DataFrame:
    """Return `function` of a table of `draws`, with a column for each quantity."""
    values = pd.DataFrame(function(pd.DataFrame(draws, columns=names, copy=True)))
    if len(values) != len(draws):
        raise ValueError("function must return one value, or one row, for each draw.")
    return values.astype(float)


def _make_variable_names(parameter_names: Array) -> list[str]:
    """Return distinct names that are valid for DataTree variables."""
    # DataTree reads a slash as a path separator.
    requested = [str(name).replace("/", "∕") for name in parameter_names]
    used = dict.fromkeys(_DIMENSIONS)
    for original in requested:
        name = original
        while name in used or (name != original and name in requested):
            name += "_"
        used[name] = None
    return [*used][len(_DIMENSIONS) :]


def export_to_arviz(
    draws: Array, names: Any, sample_stats: Mapping[str, Array] | None = None
) -> Any:
    """Return a DataTree of one chain. Each of `sample_stats` has a value per draw."""
    variables = zip(_make_variable_names(names), np.transpose(draws), strict=True)
    groups = {"posterior": dict(variables), "sample_stats": sample_stats}
    return from_dict(
        {
            group: {name: values[None] for name, values in arrays.items()}
            for group, arrays in groups.items()
            if arrays
        }
    )
