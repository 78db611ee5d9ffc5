"""The public result of a fit, and the lazy sequence of its data sets."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from .._utils.files import PathLike
from .._utils.limits import MAX_DATASETS
from .._utils.progress import track_progress
from .._utils.typing import Seed
from .._utils.validation import check_count, check_option, check_sample_size, make_rng
from ..domain import Categorical, Numeric
from ..domain.schema import Schema
from ..inference.problem import Columns
from ..mcmc.diagnostics import Diagnostics
from ..privacy.accounting.statement import PrivacyStatement
from ..privacy.mechanisms.marginals import Measurement
from ._point_estimates import mark_point_estimate
from ._sampling import DatasetSeed, PopulationPosterior, Sampler, spawn_dataset_seeds
from .export._directory import write_export
from .export._formats import FORMATS
from .io._release_file import read_release, write_release


@dataclass(frozen=True, eq=False, repr=False)
class Release:
    """What a provider can publish: a source of synthetic data sets.

    Get one from a fitted synthesizer's `release_`, or from `load_release`. Using
    it spends no budget. It cannot be refitted, and clones to itself.

    Attributes
    ----------
    privacy_ : PrivacyStatement
        The guarantee. Print it for a plain statement.
    measurements_ : list of Measurement
        The noisy statistics.
    n_samples_ : int
        The rows of the real table; an estimate under "add-remove".
    target_ : hashable or None
        The column that came from `y`.
    domain_ : dict
        A `Categorical` or `Numeric` for each column.
    diagnostics_ : Diagnostics
        Convergence diagnostics of the posterior; see the synthesizer's `diagnostics_`.
    schema : Schema
        How each column is coded. Internal; `domain_` is its public form.
    posterior : PopulationPosterior
        The posterior over populations. Internal; use `sample_datasets`.

    Examples
    --------
    >>> from sksynthbayes import NoiseAwareSynthesizer
    >>> from sksynthbayes.datasets import load_adult
    >>> table = load_adult()[["gender", "income"]]
    >>> release = NoiseAwareSynthesizer().fit(table).release_
    >>> release.sample(5).shape
    (5, 2)
    """

    schema: Schema
    posterior: PopulationPosterior
    privacy_: PrivacyStatement
    measurements_: Sequence[Measurement]
    n_samples_: int
    target_: Hashable | None

    @property
    def domain_(self) -> dict[Hashable, Categorical | Numeric]:
        """A `Categorical` or `Numeric` for each column."""
        return {codec.name: codec.declaration for codec in self.schema.codecs}

    @property
    def diagnostics_(self) -> Diagnostics:
        """Convergence diagnostics of the posterior."""
        return self.posterior.diagnostics

    def sample(
        self,
        n_samples: int | None = None,
        random_state: Seed = None,
        *,
        point_estimate: bool = False,
        where: str | None = None,
    ) -> Any:
        """Draw one data set, from one posterior draw.

        An analysis of a single data set omits the privacy noise, and unmeasured
        interactions are absent from it. For intervals, use `MixturePosteriorEstimator`.

        Parameters
        ----------
        n_samples : int or None, default=None
            The number of rows; by default that of the real table.
        random_state : int, Generator or None, default=None
            Makes the result repeatable.
        point_estimate : bool, default=False
            Whether to draw the rows from the population's point estimate. They
            are then closer to the real table, but all such data sets share one
            error, which no interval from them can show. `fit_synthetic` rejects them.
        where : str or None, default=None
            A condition that every row satisfies, such as `"age >= 65"`. The subgroup
            may be rare. An empty one raises ValueError.

        Returns
        -------
        DataFrame or ndarray of shape (n_samples, n_columns)
            All columns, in the container and dtypes that `fit` got.
        """
        if not point_estimate and where is None:
            datasets = self.sample_datasets(1, n_samples, random_state=random_state)
            return replace(datasets, interactions=None)[0]
        n_rows = self._check_row_count(n_samples, len(self.schema.codecs))
        rng = make_rng(random_state)
        if where is None:
            values = self.posterior.draw_point_estimate_rows(n_rows, rng)
        else:
            constraint = self.schema.parse_where(where)
            values = self.posterior.draw_subgroup_rows(
                constraint, n_rows, point_estimate, rng
            )
        table = self.schema.build_table(values)
        return mark_point_estimate(table) if point_estimate else table

    def _check_row_count(self, n_samples: int | None, column_count: int) -> int:
        if n_samples is None:
            return self.n_samples_
        return check_sample_size(n_samples, column_count)

    def sample_datasets(
        self,
        n_datasets: int,
        n_samples: int | None = None,
        *,
        columns: Sequence[Hashable] | None = None,
        random_state: Seed = None,
    ) -> SyntheticDatasets:
        """Draw independent data sets, each from its own posterior draw.

        Parameters
        ----------
        n_datasets : int
            The number of data sets.
        n_samples : int or None, default=None
            The rows in each; by default those of the real table.
        columns : list or None, default=None
            The columns that you will analyse; by default all. Relationships among
            them that were not measured vary between data sets, as they are unknown.
        random_state : int, Generator or None, default=None
            Makes the result repeatable.

        Returns
        -------
        SyntheticDatasets
            A lazy sequence of tables.
        """
        n_datasets = check_count("n_datasets", n_datasets, maximum=MAX_DATASETS)
        names = self.schema.positions if columns is None else columns
        indices = self.schema.get_indices("columns", names)
        n_rows = self._check_row_count(n_samples, len(indices))
        dataset_seeds = spawn_dataset_seeds(
            n_datasets, self.posterior.n_draws, make_rng(random_state)
        )
        return SyntheticDatasets(self, n_rows, indices, (), dataset_seeds)

    def save(self, path: PathLike) -> None:
        """Write the release to one pickle-free file, atomically.

        Parameters
        ----------
        path : str or path-like
            The file to create, or a release to replace.
        """
        write_release(path, vars(self))

    def export(
        self,
        path: PathLike,
        format: str = "csv",
        *,
        n_datasets: int = 20,
        n_samples: int | None = None,
        columns: Sequence[Hashable] | None = None,
        random_state: Seed = None,
    ) -> None:
        """Write data sets for analysts who use R, Stata or a spreadsheet.

        The directory also gets a code book, the privacy statement, and R and Stata
        scripts that apply the rule of `combine_estimates`. It appears whole or not
        at all.

        Parameters
        ----------
        path : str or path-like
            The directory to create, or an empty one.
        format : {"csv", "parquet", "dta"}, default="csv"
            The data sets' file format. "parquet" needs the `parquet` extra, and
            comes without the Stata script.
        n_datasets : int, default=20
            The number of data sets, at least 2.
        n_samples : int or None, default=None
            The rows in each; by default those of the real table.
        columns : list or None, default=None
            The columns to export; by default all.
        random_state : int, Generator or None, default=None
            Makes the rows repeatable. They are those of `sample_datasets`.
        """
        check_option("format", format, FORMATS)
        check_count("n_datasets", n_datasets, minimum=2)
        release = replace(self, schema=replace(self.schema, container="pandas"))
        datasets = release.sample_datasets(
            n_datasets, n_samples, columns=columns, random_state=random_state
        )
        codecs = [self.schema.codecs[column] for column in datasets.columns]
        size_ratio = datasets.n_samples / self.n_samples_
        write_export(path, format, datasets, codecs, size_ratio, self.privacy_)

    def __sklearn_clone__(self) -> Self:
        return self

    def __repr__(self) -> str:
        shape = f"{len(self.schema.codecs)} columns and {self.n_samples_:,} rows"
        return f"<Release of {shape}, epsilon={self.privacy_.epsilon:g}>"


@dataclass(frozen=True, eq=False, repr=False)
class SyntheticDatasets(Sequence[Any]):
    """Independent synthetic tables, each generated when it is indexed.

    `sample_datasets` returns this. Indexing it twice gives the same table.

    Attributes
    ----------
    release : Release
        The release that generates the tables.
    n_samples : int
        The rows in each.
    columns : tuple of int
        The indices of their columns in the release.
    interactions : list of tuples or None
        The interactions that an analysis uses. With None, unmeasured ones are
        absent; otherwise they are drawn from their prior.
    dataset_seeds : list of DatasetSeed
        The draw and the seed of each table.
    """

    release: Release
    n_samples: int
    columns: Columns
    interactions: Sequence[Columns] | None
    dataset_seeds: Sequence[DatasetSeed]

    @cached_property
    def _sampler(self) -> Sampler:
        return self.release.posterior.make_sampler(self.columns, self.interactions)

    def __len__(self) -> int:
        return len(self.dataset_seeds)

    def __iter__(self) -> Iterator[Any]:
        indices = track_progress(range(len(self)), "Drawing data sets")
        return map(self.__getitem__, indices)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return replace(self, dataset_seeds=self.dataset_seeds[index])
        dataset_seed = self.dataset_seeds[index]
        values = self._sampler.draw_rows(
            dataset_seed.draw_index, self.n_samples, dataset_seed.make_rng()
        )
        return self.release.schema.build_table(values)

    def __repr__(self) -> str:
        shape = f"{self.n_samples:,} rows and {len(self.columns)} columns"
        return f"<{len(self)} synthetic data sets of {shape}>"


def load_release(path: PathLike) -> Release:
    """Read a saved release. No code in the file is ever run.

    Parameters
    ----------
    path : str or path-like
        A file that `save` wrote.

    Returns
    -------
    Release
        The release.

    Raises
    ------
    ReleaseFileError
        If the file is corrupt, too large or from a newer version.
    """
    return Release(**read_release(path))
