"""Parsing and alignment by name of the estimates and variances of several fits."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..._utils.typing import Array

_INCOMPLETE_REMEDY = (
    "Every data set must estimate every quantity: fix the levels in the model, or "
    "pool the rare ones."
)


class _NamedVector(NamedTuple):
    """One value for each quantity; `names` is None if they are positional."""

    values: Array
    names: pd.Index | None


def read_estimates(
    estimates: Any, variances: Any
) -> tuple[Array, Array, pd.Index | None]:
    """Return two arrays of shape (m, n_quantities), and the quantities' names."""
    estimates, variances = (
        _split_by_dataset("estimates", estimates),
        _split_by_dataset("variances", variances),
    )
    if len(estimates) != len(variances):
        raise ValueError(
            "estimates and variances must both have the shape (m, ...), got "
            f"{len(estimates)} and {len(variances)} data sets."
        )
    if len({_convert_to_array("estimates", item).size for item in estimates}) > 1:
        raise ValueError(
            "estimates must hold the same number of values for every data set, but "
            f"some are missing. {_INCOMPLETE_REMEDY}"
        )
    fits = [*map(_pair_with_variance, estimates, variances, strict=True)]
    names = fits[0].names
    pairs = np.array([_align_by_name(fit, names, "two data sets") for fit in fits])
    return pairs[..., 0], pairs[..., 1], names


def _split_by_dataset(name: str, values: Any) -> list[Any]:
    """Return one item for each data set."""
    if isinstance(values, pd.DataFrame):
        values = [row for _, row in values.iterrows()]
    is_scalar = not isinstance(values, Iterable) or getattr(values, "ndim", 1) == 0
    items = [] if is_scalar else list(values)
    if len(items) < 2:
        raise ValueError(f"{name} must have a row for each of at least 2 data sets.")
    return items


def _convert_to_array(name: str, item: Any) -> Array:
    try:
        array = np.asarray(item, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold numbers for each data set.") from error
    if not np.isfinite(array).all():
        raise ValueError(f"{name} has missing or infinite values. {_INCOMPLETE_REMEDY}")
    return array


def _get_names(item: Any) -> pd.Index | None:
    """Return the names of an item's entries, in column-major order."""
    if isinstance(item, pd.DataFrame):
        levels = [item.columns.to_flat_index(), item.index.to_flat_index()]
        return pd.MultiIndex.from_product(levels, names=["equation", "parameter"])
    if isinstance(item, pd.Series) and not item.index.equals(pd.RangeIndex(len(item))):
        return item.index
    return None


def _pair_with_variance(estimate: Any, variance: Any) -> _NamedVector:
    """Return one fit's estimates and variances, as two columns."""
    estimate_array = _convert_to_array("estimates", estimate)
    variance_array = _convert_to_array("variances", variance)
    if estimate_array.size == variance_array.size == 1:
        diagonal = _NamedVector(variance_array.ravel(), None)
    elif estimate_array.ndim <= 2 and variance_array.shape == estimate_array.shape:
        diagonal = _NamedVector(variance_array.ravel(order="F"), _get_names(variance))
    elif estimate_array.ndim <= 2 and variance_array.shape == (
        estimate_array.size,
        estimate_array.size,
    ):
        diagonal = _read_diagonal(variance, estimate)
    else:
        raise ValueError(
            "Each data set's variances must have the shape of its estimates, or be "
            f"their covariance matrix, got {estimate_array.shape} and "
            f"{variance_array.shape}."
        )
    if (diagonal.values < 0).any():
        raise ValueError("variances must not be negative.")
    names = _get_names(estimate)
    aligned = _align_by_name(diagonal, names, "estimates and variances")
    return _NamedVector(
        np.column_stack([estimate_array.ravel(order="F"), aligned]), names
    )


def _read_diagonal(covariance: Any, estimate: Any) -> _NamedVector:
    """Return the variances in a covariance matrix, named as those of `estimate`."""
    matrix = np.asarray(covariance, dtype=float)
    if not isinstance(covariance, pd.DataFrame):
        return _NamedVector(matrix.diagonal(), None)
    names, columns = (_get_names(axis.to_series()) for axis in covariance.axes)
    matrix = _align_by_name(
        _NamedVector(matrix.T, columns), names, "a covariance's two axes"
    )
    if isinstance(estimate, pd.DataFrame) and isinstance(names, pd.MultiIndex):
        # statsmodels numbers the equations in params, and names them in cov_params.
        codes, equations = pd.factorize(names.get_level_values(0))
        if len(equations) == estimate.shape[1] and {*equations} != {*estimate.columns}:
            terms = names.get_level_values(1)
            names = pd.MultiIndex.from_arrays([estimate.columns[codes], terms])
    return _NamedVector(matrix.diagonal(), names)


def _align_by_name(vector: _NamedVector, names: pd.Index | None, subject: str) -> Array:
    """Return the values in the order of `names`, if both sides have names."""
    if names is None or vector.names is None or vector.names.equals(names):
        return vector.values
    if not names.is_unique or {*names} != {*vector.names}:
        raise ValueError(
            f"The names of {subject} cannot be aligned, as some are missing or "
            f"repeated: got {[*names]} and {[*vector.names]}. {_INCOMPLETE_REMEDY}"
        )
    return vector.values[vector.names.get_indexer(names)]
