"""Reads an announced analysis's measurement, whose function is lookup tables."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..._utils.limits import MAX_ANNOUNCED_PARAMETERS
from ...analysis import LookupTable, ScoreFunction
from ...domain.schema import Codec
from ...privacy.mechanisms.marginals import Measurement
from ._archive import require


def _read_lookup_table(fields: dict[str, Any], codecs: Sequence[Codec]) -> LookupTable:
    table = LookupTable(**fields)
    sizes = table.values.shape[1:]
    for column, bins, size in zip(table.columns, table.bins, sizes, strict=True):
        require(
            type(column) is int
            and column >= 0
            and bins.shape == (codecs[column].n_codes,)
            and bins.dtype.kind == "i"
            and 0 <= bins.min() <= bins.max() < size,
            "a lookup table does not match its columns' codes",
        )
    require(table.values.dtype == float, "a lookup table does not hold floats")
    return table


def read_scores(
    m: Measurement, fields: dict[str, Any], codecs: Sequence[Codec]
) -> Measurement:
    """Return `m` with the function that `fields` describe, if the shapes agree."""
    for key in ("terms", "conditions", "responses"):
        fields[key] = [_read_lookup_table(own, codecs) for own in fields[key]]
    function = ScoreFunction(**fields)
    n_terms = sum(len(table.values) for table in function.terms)
    require(
        max(n_terms, function.n_classes, function.parameters.size)
        <= MAX_ANNOUNCED_PARAMETERS,
        "an analysis has too many parameters",
    )
    if function.n_classes:
        y = function.responses[0].values
        is_class = np.isin(y, np.arange(function.n_classes)) | np.isnan(y)
        require(is_class.all(), "an outcome is not a class")
    size = function(np.zeros((len(codecs), 1), int)).shape[1]
    assert m.whitening is not None
    dimension = len(m.values) - 1
    require(
        [m.values.shape, m.whitening.centre.shape, m.whitening.matrix.shape]
        == [(dimension + 1, dimension + 1), (size,), (size, dimension)]
        and 0 < dimension <= size
        and m.whitening.radius == 1
        and m.bases is None,
        "the scores have the wrong shape",
    )
    return replace(m, function=function)
