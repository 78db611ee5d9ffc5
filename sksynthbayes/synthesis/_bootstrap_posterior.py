"""The posterior of a release without privacy, which holds the coded rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._utils.typing import Array
from ..domain.constraints import Constraint, tabulate_constraint
from ..domain.containers import Values
from ..domain.schema import Schema
from ..inference.pool import Pool, merge_duplicates
from ..inference.problem import Columns, Rule
from ..mcmc.diagnostics import Diagnostics
from ._sampling import Sampler


def draw_pool_counts(
    schema: Schema, columns: Columns, pool: Pool, n_rows: int, rng: np.random.Generator
) -> tuple[Values, Array]:
    """Return a sample of `pool` as distinct rows, and how often each occurs.

    Numbers are decoded to their cells' centres: one random offset for all of a cell's
    rows would add noise that real data does not have.
    """
    counts = rng.multinomial(n_rows, pool.weights / pool.weights.sum())
    row_indices = np.flatnonzero(counts)
    sample = merge_duplicates(pool.codes.take(row_indices, axis=1), counts[row_indices])
    return schema.decode(columns, sample.codes, None), sample.weights.astype(int)


@dataclass(frozen=True, eq=False)
class BootstrapSampler:
    """Draws populations by the Bayesian bootstrap; see `Sampler`.

    References
    ----------
    Rubin (1981). The Bayesian bootstrap. The Annals of Statistics, 9(1).
    """

    schema: Schema
    columns: Columns
    pool: Pool

    def draw_rows(
        self, draw_index: int, n_rows: int, rng: np.random.Generator
    ) -> Values:
        """Return new rows from one posterior draw."""
        weights = rng.standard_gamma(self.pool.weights)
        counts = rng.multinomial(n_rows, weights / weights.sum())  # As in draw_counts.
        row_indices = rng.permutation(np.repeat(np.arange(len(counts)), counts))
        return self.schema.decode(self.columns, self.pool.codes[:, row_indices], rng)

    def draw_counts(
        self, draw_index: int, n_rows: int, rng: np.random.Generator
    ) -> tuple[Values, Array]:
        """Return a data set as distinct rows, and how often each occurs."""
        pool = Pool(self.pool.codes, rng.standard_gamma(self.pool.weights))
        return draw_pool_counts(self.schema, self.columns, pool, n_rows, rng)


class BootstrapPopulationPosterior:
    """The whole joint table, for data that needs no privacy."""

    n_draws = 1
    diagnostics = Diagnostics(1.0, np.inf)

    def __init__(
        self, schema: Schema, codes: Array, counts: Array | None = None
    ) -> None:
        pool = merge_duplicates(codes, counts)
        self.schema, self.codes, self.counts = schema, pool.codes, pool.weights

    def is_measured(self, term: Columns) -> bool:
        """Return True, as everything was measured."""
        return True

    def make_sampler(
        self, columns: Columns, interactions: Sequence[Columns] | None
    ) -> Sampler:
        """Return a sampler of `columns`; see `PopulationPosterior`."""
        pool = merge_duplicates(self.codes[list(columns)], self.counts)
        return BootstrapSampler(self.schema, columns, pool)

    def draw_point_estimate_rows(self, n_rows: int, rng: np.random.Generator) -> Values:
        """Return rows that are drawn from the table with replacement."""
        row_indices = rng.choice(
            len(self.counts), n_rows, p=self.counts / self.counts.sum()
        )
        return self.schema.decode(
            tuple(range(len(self.codes))), self.codes[:, row_indices], rng
        )

    def draw_subgroup_rows(
        self,
        where: Constraint,
        n_rows: int,
        is_point_estimate: bool,
        rng: np.random.Generator,
    ) -> Values:
        """Return rows that satisfy `where`; see `PopulationPosterior`."""
        condition = Rule(*tabulate_constraint(where, self.schema.codecs))
        weights = self.counts if is_point_estimate else rng.standard_gamma(self.counts)
        weights = weights * condition.get_shares(self.codes)
        if not weights.any():
            raise where.build_empty_error()
        codes = self.codes[
            :, rng.choice(len(weights), n_rows, p=weights / weights.sum())
        ]
        return self.schema.decode(range(len(codes)), codes, rng, where)
