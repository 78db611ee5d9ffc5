"""Real and synthetic shares of columns and of pairs, and their distances."""

from collections.abc import Hashable, Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from .._utils.progress import track_progress
from .._utils.typing import Array
from ..domain.containers import Values
from ..domain.schema import Codec
from ._binning import build_bins


def _compute_distance(shares: Array, real: Array) -> float:
    """Return the mean total variation distance of the tables `shares` from `real`."""
    return float(np.abs(shares - real).sum() / 2 / len(shares))


def _compute_association(shares: Array) -> float:
    """Return Cramér's V of a two-way table of shares."""
    shares = shares[shares.any(axis=1)][:, shares.any(axis=0)]
    expected = np.outer(shares.sum(axis=1), shares.sum(axis=0))
    phi_squared = ((shares - expected) ** 2 / expected).sum()
    return float(np.sqrt(phi_squared / max(min(shares.shape) - 1, 1)))


class BinnedTables:
    """Real rows and synthetic data sets, as the indices of shared bins.

    `weights` are the real rows', and `replicate_weights` those of bootstrap
    resamples, whose distance from the real table shows the sampling error.
    """

    def __init__(
        self,
        codecs: Sequence[Codec],
        real: Values,
        weights: Array,
        replicate_weights: Array,
        datasets: Sequence[pd.DataFrame],
    ) -> None:
        self._bins = {c.name: build_bins(c, real[c.name]) for c in codecs}
        self._weights, self._replicate_weights = weights, replicate_weights
        self._real = self._assign_bins(real)
        self._datasets = [*map(self._assign_bins, datasets)]

    def _assign_bins(self, rows: Values | pd.DataFrame) -> dict[Hashable, Array]:
        return {k: v.assign(rows[k]).astype(np.uint8) for k, v in self._bins.items()}

    def _compute_shares(self, *names: Hashable) -> tuple[Array, Array, Array]:
        """Return the real table's shares, its resamples', and the data sets'."""
        shape = [len(self._bins[name].labels) for name in names]

        def count_rows(rows: dict[Hashable, Array], weights: Array | None) -> Array:
            cells = np.ravel_multi_index([rows[name] for name in names], shape)
            counts = np.bincount(cells, weights, int(np.prod(shape)))
            return counts.reshape(shape) / counts.sum()

        return (
            count_rows(self._real, self._weights),
            np.array([count_rows(self._real, w) for w in self._replicate_weights]),
            np.array([count_rows(rows, None) for rows in self._datasets]),
        )

    def tabulate_cells(self, *names: Hashable) -> pd.DataFrame:
        """Return each cell's real share, and the synthetic mean, least and greatest."""
        real, _, synthetic = self._compute_shares(*names)
        table = pd.DataFrame(
            {
                "real": real.ravel(),
                "synthetic": synthetic.mean(axis=0).ravel(),
                "minimum": synthetic.min(axis=0).ravel(),
                "maximum": synthetic.max(axis=0).ravel(),
            },
            pd.MultiIndex.from_product([self._bins[name].labels for name in names]),
        )
        # A bin is left out if it is empty in every table.
        is_used = table.any(axis=1)
        masks = [is_used.groupby(level=k).transform("any") for k in range(len(names))]
        return table[np.all(masks, axis=0)]

    def tabulate_margins(self) -> pd.DataFrame:
        """Return each column's distances, the greatest first."""
        rows = {}
        for name in self._bins:
            real, replicate, synthetic = self._compute_shares(name)
            rows[name] = [
                _compute_distance(own, real) for own in (synthetic, replicate)
            ]
        table = pd.DataFrame.from_dict(
            rows, "index", columns=["distance", "sampling_distance"]
        )
        return table.rename_axis("column").sort_values("distance", ascending=False)

    def tabulate_pairs(self) -> pd.DataFrame:
        """Return each pair's distances and associations, the most distant first."""
        rows = []
        for pair in track_progress([*combinations(self._bins, 2)], "Comparing pairs"):
            real, replicate, synthetic = self._compute_shares(*pair)
            rows.append(
                [
                    *pair,
                    *(_compute_distance(own, real) for own in (synthetic, replicate)),
                    _compute_association(real),
                    np.mean([*map(_compute_association, synthetic)]),
                ]
            )
        columns = ["first", "second", "distance", "sampling_distance"]
        table = pd.DataFrame(
            rows, columns=[*columns, "real_association", "synthetic_association"]
        )
        return table.set_index(columns[:2]).sort_values("distance", ascending=False)
