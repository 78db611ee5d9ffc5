"""Bins that a column's real and synthetic values share."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from .._utils.typing import Array
from ..domain.canonical import factorize_values
from ..domain.kinds import ValueKind
from ..domain.levels import LevelCodec
from ..domain.matching import LevelIndex
from ..domain.numbers import NumberCodec
from ..domain.schema import Codec

_MAX_NUMBER_BINS = 10
_MAX_LEVEL_BINS = 20
_MISSING, _REMAINDER = "(missing)", "(other levels)"


@dataclass(frozen=True, eq=False)
class Bins:
    """The `labels` of bins, and a function that gives each value's bin."""

    labels: list[str]
    assign: Callable[[pd.Series], Array]


def build_bins(codec: Codec, real: pd.Series) -> Bins:
    """Return the bins of a column, which follow its `real` values."""
    if isinstance(codec, LevelCodec):
        return _build_level_bins(codec, real)
    try:
        numbers = codec.type.to_numbers(real)
    except TypeError, ValueError:
        raise ValueError(
            f"Column {codec.name!r} holds {codec.type.kind} values in the release, and "
            "others in table. Pass the table that the synthesizer was fitted to."
        ) from None
    return _build_number_bins(codec, numbers)


def _build_level_bins(codec: LevelCodec, real: pd.Series) -> Bins:
    """Keep the most common levels. The last bin also takes unpublished ones."""
    levels = [*(level for level in codec.levels if level is not None), None]
    index = LevelIndex(levels)
    pooled = len(levels) if codec.other is None else index.get_index(codec.other)

    def find_levels(values: pd.Series) -> Array:
        row_indices, found = factorize_values(values)
        indices = np.array([*map(index.get_index, found)], int)
        return np.where(indices < 0, pooled, indices)[row_indices]

    counts = np.bincount(find_levels(real), minlength=len(levels) + 1)[:-1]
    kept = np.sort(np.argsort(-counts, stable=True)[:_MAX_LEVEL_BINS])
    bins = np.full(len(levels) + 1, len(kept))
    bins[kept] = np.arange(len(kept))
    labels = [_MISSING if levels[i] is None else str(levels[i]) for i in kept]
    return Bins([*labels, _REMAINDER], lambda values: bins[find_levels(values)])


def _build_number_bins(codec: NumberCodec, real: Array) -> Bins:
    """Cut at the real quantiles. A value that fills a bin by itself gets its own."""
    present = real[np.isfinite(real)]
    if not len(present):
        return Bins(["(present)", _MISSING], lambda v: v.isna().to_numpy(int))
    values, counts = np.unique(present, return_counts=True)
    is_frequent = counts >= len(present) / _MAX_NUMBER_BINS
    is_frequent |= len(values) <= _MAX_NUMBER_BINS
    # Each bin starts at one of `values`. The bins that remain share the other rows.
    below = np.r_[0, (counts * ~is_frequent).cumsum()]
    quantiles = below[:-1] * (_MAX_NUMBER_BINS - is_frequent.sum()) // max(below[-1], 1)
    is_first = is_frequent | np.r_[True, is_frequent[:-1] | (np.diff(quantiles) > 0)]
    starts = np.flatnonzero(is_first)

    # A frequent value's bin ends with it, so that a blurred point mass shows.
    previous = starts[1:] - 1
    edges = np.where(
        is_frequent[previous],
        np.nextafter(values[previous], np.inf),
        values[starts[1:]],
    )

    def format_value(index: int) -> str:
        number = values[index : index + 1]
        if codec.type.is_time or codec.type.kind == ValueKind.PERIOD:
            return _format_time(codec.type.from_numbers(number).iloc[0])
        return np.format_float_positional(number[0], 6, fractional=False, trim="-")

    labels = [
        " to ".join(map(format_value, sorted({first, stop - 1})))
        for first, stop in pairwise([*starts, len(values)])
    ]

    def assign_bins(column: pd.Series) -> Array:
        numbers = codec.type.to_numbers(column)
        bins = edges.searchsorted(numbers, "right")
        return np.where(np.isnan(numbers), len(starts), bins)

    return Bins([*labels, _MISSING], assign_bins)


def _format_time(value: Any) -> str:
    return str(value).removesuffix(" 00:00:00")
