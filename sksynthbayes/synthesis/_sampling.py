"""The interfaces and seeds through which a release draws data sets."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from .._utils.typing import Array
from ..domain.constraints import Constraint
from ..domain.containers import Values, take_rows
from ..domain.schema import Schema
from ..inference.features import BATCH_SIZE
from ..inference.problem import Columns
from ..mcmc.diagnostics import Diagnostics

_MIN_FILTERED_ROWS, _MAX_FILTERED_VALUES = 2**10, 2**26


class Sampler(Protocol):
    """Draws some columns. It is pickled for workers, so its state is minimal."""

    def draw_rows(
        self, draw_index: int, n_rows: int, rng: np.random.Generator
    ) -> Values:
        """Return new rows from one posterior draw.

        Parameters
        ----------
        draw_index : int
            The index of a posterior draw.
        n_rows : int
            The rows in the data set.
        rng : Generator
            The source of randomness.

        Returns
        -------
        dict of Series
            The rows, by column name.
        """

    def draw_counts(
        self, draw_index: int, n_rows: int, rng: np.random.Generator
    ) -> tuple[Values, Array]:
        """Return a data set as distinct rows, and how often each occurs.

        Parameters
        ----------
        draw_index : int
            The index of a posterior draw.
        n_rows : int
            The rows in the data set.
        rng : Generator
            The source of randomness.

        Returns
        -------
        rows : dict of Series
            The rows, by column name.
        counts : ndarray
            Their counts, which sum to `n_rows`.
        """


class PopulationPosterior(Protocol):
    """A posterior over populations."""

    @property
    def n_draws(self) -> int | None:
        """The number of stored posterior draws; None if they are made on demand."""

    @property
    def diagnostics(self) -> Diagnostics:
        """Convergence diagnostics of the posterior."""

    def is_measured(self, term: Columns) -> bool:
        """Return whether the joint distribution of the sorted `term` was measured."""

    def make_sampler(
        self, columns: Columns, interactions: Sequence[Columns] | None
    ) -> Sampler:
        """Return a sampler of `columns`.

        `interactions` lists the column sets that an analysis uses. Unless it is None,
        unmeasured interactions are drawn from their prior and not left at zero.
        """

    def draw_point_estimate_rows(self, n_rows: int, rng: np.random.Generator) -> Values:
        """Return new rows, with all columns, from the point estimate."""

    def draw_subgroup_rows(
        self,
        where: Constraint,
        n_rows: int,
        is_point_estimate: bool,
        rng: np.random.Generator,
    ) -> Values:
        """Return new rows that satisfy `where`, from one draw or the point estimate.

        Raise ValueError if the subgroup is empty.
        """


@dataclass(frozen=True)
class DatasetSeed:
    """The posterior draw and the random seed that determine one data set.

    Attributes
    ----------
    draw_index : int
        The index of its posterior draw.
    seed_sequence : SeedSequence
        Seeds the sampling of rows.
    """

    draw_index: int
    seed_sequence: np.random.SeedSequence

    def make_rng(self) -> np.random.Generator:
        """Return a generator at the start of this data set's stream.

        Returns
        -------
        Generator
            A new one on each call.
        """
        return np.random.default_rng(self.seed_sequence)


def spawn_dataset_seeds(
    n_datasets: int, n_draws: int | None, rng: np.random.Generator
) -> list[DatasetSeed]:
    """Assign each data set a seed and a draw, cycling through stored draws.

    Requesting more data sets with the same seed leaves the first ones unchanged.

    Parameters
    ----------
    n_datasets : int
        The number of data sets.
    n_draws : int or None
        The number of stored posterior draws, or None if any index gives a new one.
    rng : Generator
        The source of randomness.

    Returns
    -------
    list of DatasetSeed
        One for each data set.
    """
    seeds = np.random.SeedSequence(rng.integers(2**63, size=2).tolist()).spawn(
        n_datasets
    )
    if n_draws is None:  # Consecutive draws are solved together.
        first_index = BATCH_SIZE * int(rng.integers(2**56))
        return [DatasetSeed(first_index + i, seed) for i, seed in enumerate(seeds)]
    order = rng.permutation(n_draws)
    return [DatasetSeed(int(order[i % n_draws]), seed) for i, seed in enumerate(seeds)]


def draw_filtered_rows(
    posterior: PopulationPosterior,
    schema: Schema,
    where: Constraint,
    n_rows: int,
    is_point_estimate: bool,
    rng: np.random.Generator,
) -> Values:
    """Filter ever larger samples, until one has `n_rows` that satisfy `where`."""
    sampler = posterior.make_sampler(tuple(range(len(schema.codecs))), None)
    (seed,) = spawn_dataset_seeds(1, posterior.n_draws, rng)
    size = max(n_rows, _MIN_FILTERED_ROWS)
    limit = max(_MAX_FILTERED_VALUES // len(schema.codecs), size)
    while True:
        if is_point_estimate:
            values = posterior.draw_point_estimate_rows(size, rng)
        else:
            values = sampler.draw_rows(seed.draw_index, size, rng)
        indices = np.flatnonzero(~where.find_violations(values))[:n_rows]
        if len(indices) == n_rows:
            return take_rows(values, indices)
        if size == limit:
            raise ValueError(
                f"Only {len(indices):,} of {size:,} rows satisfy "
                f"where={where.expression.text!r}, so the subgroup is empty or too "
                "rare for this kind of release. Widen it, or lower n_samples."
            )
        size = min(2 * size * n_rows // max(len(indices), 1), limit)
