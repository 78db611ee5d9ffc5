"""Values inside the cells of a release's numbers, for data sets of counts.

A data set of counts has each number at its cell's centre. That is unbiased for a smooth
function, but a quantile or a threshold would be off by up to half a cell.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..._utils.typing import Array
from ...domain.containers import Values, take_rows
from ...domain.numbers import NumberCodec
from ...domain.schema import Schema
from ...inference.pool import resample_systematically
from ...synthesis import Sampler

# With fewer parts than real rows, a threshold's variance grows by their ratio times the
# share of the rows in its cell, which is about 1%.
_MAX_PARTS = 2**15
_N_SUBCELLS = 4
_MIN_ROUGHNESS = 1e-6


def has_wide_cells(codec: NumberCodec) -> bool:
    """Return whether some cell of `codec` holds several values."""
    return bool((codec.widths > 1.001 * (codec.step or 0)).any())


def draw_subcell_shares(
    counts: Array, widths: Array, rng: np.random.Generator
) -> Array:
    """Return how the rows of each cell divide among its equal subcells.

    No measurement shows that. Values that are heaped at round numbers make the density
    rough at every scale, so the shares follow a gamma process as rough as the `counts`.
    """
    densities = counts[widths > 0] / widths[widths > 0]
    means = np.convolve(densities, np.ones(3) / 3)[2:-2]
    weights = counts[widths > 0][1:-1]
    errors = densities[1:-1] / means.clip(np.finfo(float).tiny) - 1
    # A residual from a mean of three has two thirds of a cell's relative variance.
    roughness = 1.5 * weights @ errors**2 / max(weights.sum(), 1) + _MIN_ROUGHNESS
    return rng.dirichlet(np.full(_N_SUBCELLS, 1 / roughness / _N_SUBCELLS), len(counts))


@dataclass(frozen=True, eq=False)
class ResolvingSampler:
    """A `Sampler` that draws the numbers of `codecs` within their cells.

    Each count is split into parts of at most one real row, each with its own value.
    That adds the sampling error within the cells, which the draws of cells lack.
    """

    sampler: Sampler
    schema: Schema
    codecs: Sequence[NumberCodec]
    n_real_rows: int

    def _resolve(
        self, rows: Values, counts: Array, indices: Array, rng: np.random.Generator
    ) -> Values:
        values = take_rows(rows, indices)
        for codec in self.codecs:
            codes = codec.encode(rows[codec.name])
            totals, codes = np.bincount(codes, counts, codec.n_codes), codes[indices]
            ends = draw_subcell_shares(totals, codec.widths, rng).cumsum(axis=1)
            subcells = (ends[codes, :-1] < rng.random((len(codes), 1))).sum(axis=1)
            positions = (subcells + rng.random(len(codes))) / _N_SUBCELLS
            values[codec.name] = codec.decode(codes, rng, positions)
        return self.schema.enforce_rules(values, rng)

    def draw_counts(
        self, draw_index: int, n_rows: int, rng: np.random.Generator
    ) -> tuple[Values, Array]:
        """Return rows and their weights, which sum to `n_rows` and may be fractions."""
        rows, counts = self.sampler.draw_counts(draw_index, n_rows, rng)
        if not self.codecs:
            return rows, counts
        n_parts = min(self.n_real_rows, n_rows, _MAX_PARTS)
        repeats = np.ceil(counts * (n_parts / n_rows)).astype(int)
        indices = np.repeat(np.arange(len(counts)), repeats)
        return self._resolve(rows, counts, indices, rng), (counts / repeats)[indices]

    def draw_rows(
        self, draw_index: int, n_rows: int, rng: np.random.Generator
    ) -> Values:
        """Return at most the real row count, in the proportions of `n_rows` rows."""
        rows, counts = self.sampler.draw_counts(draw_index, n_rows, rng)
        indices = resample_systematically(counts, min(self.n_real_rows, n_rows), rng)
        return self._resolve(rows, counts, rng.permutation(indices), rng)
