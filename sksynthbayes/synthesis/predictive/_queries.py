"""Queries of the private rows, written in the codes of the published domain."""

from collections.abc import Callable, Sequence

import numpy as np

from ..._utils.typing import Array
from ...domain.levels import LevelCodec
from ...domain.schema import Codec
from ...privacy.accounting.accountant import compute_count_scale
from ...privacy.mechanisms.queries import QueryMeter
from ...privacy.mechanisms.scores import RowFunction

type Query = Callable[[Array, Array], Array]
"""Maps the features' codes and the target's to an array with an entry for each row."""


def match_codes(measured: Codec, published: Codec) -> Array:
    """Return each `measured` code's index in `published`, or -1 if it was dropped."""
    old, new = (
        c.levels if isinstance(c, LevelCodec) else [cell.tobytes() for cell in c.cells]
        for c in (measured, published)
    )
    index_of = {key: index for index, key in enumerate(new)}
    return np.array([index_of.get(key, -1) for key in old])


class RowQueries:
    """Evaluates queries on the rows that have a target.

    `code_maps` converts each column's codes, the target's last. A row whose target
    maps to -1 is left out, and `n_rows` estimates the number of the others. A feature's
    code is -1 if it was not published.
    """

    def __init__(
        self, meter: QueryMeter, code_maps: Sequence[Array], n_rows: float
    ) -> None:
        self._meter, self._code_maps, self.n_rows = meter, code_maps, n_rows

    def compute_signal(self, rho: float) -> float:
        """Return `n_rows` over the noise sd of `release_sum`."""
        return self.n_rows * np.sqrt(2 * rho) / self._meter.sum_sensitivity

    def compute_count_signal(self, rho: float) -> float:
        """Return `n_rows` over the noise sd of `release_histogram`."""
        return self.n_rows / compute_count_scale(rho, self._meter.neighbors)

    def _convert_query(self, query: Query) -> RowFunction:
        def evaluate_query(codes: Array) -> Array:
            converted = np.array([*map(np.take, self._code_maps, codes, strict=True)])
            features, targets = converted[:-1], converted[-1]
            values = query(features, targets.clip(0)).reshape(len(targets), -1)
            values[targets < 0] = 0
            return values

        return evaluate_query

    def release_sum(self, query: Query, size: int, rho: float) -> tuple[Array, float]:
        """Return the noisy sum of vectors in the unit ball, and its noise sd."""
        return self._meter.release_vector_sum(self._convert_query(query), size, rho)

    def release_histogram(
        self, query: Query, n_bins: int, rho: float
    ) -> tuple[Array, float]:
        """Return the noisy counts of bin indices, and their noise sd."""
        function = self._convert_query(lambda *codes: query(*codes) + 1)
        return self._meter.release_counts(function, n_bins, rho)

    def release_moments(
        self, query: Query, size: int, radius: float, rho: float
    ) -> tuple[Array, float]:
        """Return the noisy products of 1 and clipped vectors, and their noise sd."""
        function = self._convert_query(query)
        return self._meter.release_moments(function, size, radius, rho)
