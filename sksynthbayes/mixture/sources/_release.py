"""Data sets drawn from a release."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import Any, Self

import numpy as np

from ..._utils.typing import Array
from ...analysis import AnalysisSpec, ColumnLevels, get_published_levels
from ...domain.containers import Values
from ...domain.levels import LevelCodec
from ...domain.numbers import NumberCodec
from ...inference.problem import Columns
from ...synthesis import (
    DatasetSeed,
    GaussianPopulationPosterior,
    PopulationPosterior,
    PredictivePopulationPosterior,
    Release,
    Sampler,
    SyntheticDatasets,
    serialize_posterior,
    spawn_dataset_seeds,
)
from .._layout import (
    ColumnLayout,
    DatasetLoader,
    check_features,
    concatenate_rows,
    take_rows,
)
from .._pipeline import SplitPipeline
from ._interactions import InteractionDetector
from ._resolution import ResolvingSampler, has_wide_cells

_N_UNIFORM_ROWS = 1000
_REPRESENTATIVE_ROW_RANGE = (2000, 10_000)
_MAX_TERMS_WITHOUT_POSTERIOR = 8


def _get_published_range(release: Release, name: Hashable) -> tuple[float, float]:
    """Return the range of a column of numbers in cells; for any other, all numbers."""
    position = release.schema.positions.get(name)
    codec = None if position is None else release.schema.codecs[position]
    if (
        not isinstance(codec, NumberCodec)
        or codec.type.is_time
        or isinstance(release.posterior, GaussianPopulationPosterior)
        or np.isnan(codec.cells).all()
    ):
        return -np.inf, np.inf
    ends = np.where(
        codec.widths[:, None] > 0, codec.cells.clip(*codec.bounds), codec.cells
    )
    return float(np.nanmin(ends)), float(np.nanmax(ends))


class ReleaseSource:
    """Draws only the columns that the analysis uses; see `DatasetSource`."""

    def __init__(
        self,
        release: Release,
        dataset_seeds: Sequence[DatasetSeed],
        n_rows: int,
        features: Any,
        target: Hashable | None,
    ) -> None:
        posterior = release.posterior
        self._is_predictive = isinstance(posterior, PredictivePopulationPosterior)
        if (
            isinstance(posterior, PredictivePopulationPosterior)
            and target != release.target_
        ):
            raise ValueError(posterior.describe_limit())
        self._release, self._n_rows = release, n_rows
        self._dataset_seeds = dataset_seeds
        self.size_ratio: float | None = n_rows / release.n_samples_
        codecs = {codec.name: codec for codec in release.schema.codecs}
        types = {name: codec.type for name, codec in codecs.items()}
        features = check_features(types, features, target)
        self._codecs = [codecs[n] for n in [*features, target] if n is not None]
        self.pooled_levels = {
            c.name: c.other for c in self._codecs if isinstance(c, LevelCodec)
        }
        self.target_range = _get_published_range(release, target)
        self.layout = ColumnLayout(
            release.schema.container,
            {codec.name: codec.type for codec in self._codecs},
            features,
            target,
            [name for name in features if name in self.pooled_levels],
        )

    @classmethod
    def from_release(
        cls,
        release: Release,
        n_datasets: int,
        size_ratio: float,
        features: Any,
        target: Hashable | None,
        rng: np.random.Generator,
    ) -> Self:
        """Return a source of new data sets, each from its own posterior draw."""
        dataset_seeds = spawn_dataset_seeds(n_datasets, release.posterior.n_draws, rng)
        n_rows = max(round(size_ratio * release.n_samples_), 1)
        return cls(release, dataset_seeds, n_rows, features, target)

    @classmethod
    def from_datasets(
        cls, datasets: SyntheticDatasets, features: Any, target: Hashable | None
    ) -> Self:
        """Return the source with the draws, size and columns of `datasets`."""
        if len(datasets) < 2:
            raise ValueError("source must hold at least 2 tables.")
        release = datasets.release
        codecs = [release.schema.codecs[c] for c in datasets.columns]
        features = check_features({c.name: c.type for c in codecs}, features, target)
        return cls(
            release, datasets.dataset_seeds, datasets.n_samples, features, target
        )

    def describe_datasets(self) -> tuple[Any, ...]:
        """Return plain values that determine the data sets, whatever their number."""
        release, first = self._release, self._dataset_seeds[0]
        return (
            serialize_posterior(release.posterior),
            [measurement.values for measurement in release.measurements_],
            repr(release.domain_),
            (self.layout.container, self.layout.features, self.layout.target),
            (self._n_rows, first.draw_index, first.seed_sequence.entropy),
        )

    def _get_column_indices(
        self, features: Iterable[int], with_target: bool = False
    ) -> Columns:
        """Return the release's column indices of `features`."""
        names = [self.layout.features[i] for i in features]
        if with_target and self.layout.target is not None:
            names.append(self.layout.target)
        return tuple(sorted(self._release.schema.positions[name] for name in names))

    def draw_representative_rows(self, rng: np.random.Generator) -> Values:
        """Return one synthetic data set, and a further row for each absent code."""
        columns = self._get_column_indices(
            range(len(self.layout.features)), with_target=True
        )
        sampler = self._release.posterior.make_sampler(columns, None)
        n_rows = int(np.clip(self._release.n_samples_, *_REPRESENTATIVE_ROW_RANGE))
        rows = sampler.draw_rows(self._dataset_seeds[0].draw_index, n_rows, rng)
        parts = [rows]
        for codec in self._codecs:
            all_values = codec.decode(np.arange(codec.n_codes))
            is_absent = ~np.isin(
                codec.encode(all_values), codec.encode(rows[codec.name])
            )
            if is_absent.any():
                base_rows = take_rows(rows, rng.integers(n_rows, size=is_absent.sum()))
                parts.append(base_rows | take_rows({codec.name: all_values}, is_absent))
        return concatenate_rows(parts)

    def _draw_uniform_rows(self, rng: np.random.Generator) -> Values:
        """Return rows of independent columns, each uniform over its codes."""
        return {
            c.name: c.decode(
                rng.permutation(max(_N_UNIFORM_ROWS, c.n_codes))[:_N_UNIFORM_ROWS]
                % c.n_codes
            )
            for c in self._codecs
        }

    def plan_datasets(
        self,
        pipeline: SplitPipeline,
        representative_rows: Values,
        rng: np.random.Generator,
    ) -> ReleasePlan:
        """Find the marginals that `pipeline` requires, and plan data sets for them.

        The data sets draw the unmeasured marginals from their prior.
        """
        posterior, features = self._release.posterior, self.layout.features
        detector = InteractionDetector(
            pipeline,
            self.layout,
            self._draw_uniform_rows(rng),
            self._draw_uniform_rows(rng),
        )
        used = detector.used_features
        columns = self._get_column_indices(used, with_target=True)
        terms = [*([i] for i in used), *detector.transformer_terms]
        if not posterior.is_measured(columns):
            terms += detector.find_model_terms(representative_rows, rng)
        required = dict.fromkeys(
            [
                *(self._get_column_indices(term, with_target=True) for term in terms),
                *map(self._get_column_indices, detector.transformer_terms),
            ]
        )
        # A release for prediction has adjusted each effect for the other features.
        adjusted = () if self._is_predictive else combinations(used, 2)
        pairs = map(self._get_column_indices, adjusted)
        unused = {
            name: representative_rows[name]
            for i, name in enumerate(features)
            if i not in used
        }
        constants = take_rows(unused, np.zeros(1, int))
        return self._make_plan(
            columns, [*required], pairs, constants, pipeline.has_posterior
        )

    def get_column_levels(self) -> ColumnLevels:
        """Return the published levels."""
        return get_published_levels(self._codecs)

    def plan_analysis(self, spec: AnalysisSpec) -> ReleasePlan:
        """Plan data sets that draw the unmeasured interactions of `spec`."""
        release = self._release
        index_of = {str(name): i for i, name in enumerate(self.layout.features)}

        def locate(names: Iterable[str]) -> Columns:
            return self._get_column_indices(index_of[name] for name in names)

        required, pairs = map(locate, spec.interactions), map(locate, spec.adjustments)
        plan = self._make_plan(locate(spec.columns), [*required], pairs, {}, True)
        # A marginal measures its subsets too.
        sets = {term: set(term) for term in plan.unmeasured_marginals}
        maximal = [
            t for t, own in sets.items() if not any(own < s for s in sets.values())
        ]
        plan = replace(plan, unmeasured_marginals=maximal)
        if isinstance(
            release.posterior, GaussianPopulationPosterior
        ):  # It has no cells.
            return plan
        codecs = [
            codec
            for codec in self._codecs
            if str(codec.name) in spec.resolved_columns
            and isinstance(codec, NumberCodec)
            and has_wide_cells(codec)
        ]
        sampler = ResolvingSampler(
            plan.sampler, release.schema, codecs, release.n_samples_
        )
        return replace(plan, sampler=sampler)

    def _make_plan(
        self,
        columns: Columns,
        required: Sequence[Columns],
        pairs: Iterable[Columns],
        constant_columns: Values,
        has_posterior: bool,
    ) -> ReleasePlan:
        """Plan for the terms `required`, and also report unmeasured `pairs`."""
        posterior, codecs = self._release.posterior, self._release.schema.codecs
        return ReleasePlan(
            posterior=posterior,
            sampler=posterior.make_sampler(columns, required),
            dataset_seeds=self._dataset_seeds,
            n_rows=self._n_rows,
            columns=columns,
            measured_terms=[t for t in required if posterior.is_measured(t)],
            unmeasured_terms=[t for t in required if not posterior.is_measured(t)],
            unmeasured_marginals=[
                tuple(codecs[c].name for c in term)
                for term in dict.fromkeys([*required, *pairs])
                if not posterior.is_measured(term)
            ],
            constant_columns=constant_columns,
            has_posterior=has_posterior,
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class ReleasePlan:
    """Data sets of `columns`, drawn from `posterior`; see `DatasetPlan`.

    `constant_columns` has one value for each feature that the analysis ignores.
    `has_posterior` is whether the analysis has one.
    """

    posterior: PopulationPosterior
    sampler: Sampler
    dataset_seeds: Sequence[DatasetSeed]
    n_rows: int
    columns: Columns
    measured_terms: Sequence[Columns]
    unmeasured_terms: Sequence[Columns]
    unmeasured_marginals: Sequence[tuple[Hashable, ...]]
    constant_columns: Values
    has_posterior: bool

    @property
    def n_datasets(self) -> int:
        """The number of data sets."""
        return len(self.dataset_seeds)

    @property
    def max_batch_size(self) -> int:
        """The number of data sets, since a loader holds no rows."""
        return self.n_datasets

    def make_loader(self, index: int) -> DatasetLoader:
        """Return a picklable function that draws data set `index`."""
        sampler, limit = self.sampler, _MAX_TERMS_WITHOUT_POSTERIOR
        if not self.has_posterior and len(self.unmeasured_terms) > limit:
            # No parameter corresponds to one term, so each data set draws only `limit`
            # of the terms, in round-robin order, which is faster.
            order = np.random.default_rng(0).permutation(len(self.unmeasured_terms))
            subset = order.take(limit * index + np.arange(limit), mode="wrap")
            terms = [*self.measured_terms, *(self.unmeasured_terms[i] for i in subset)]
            sampler = self.posterior.make_sampler(self.columns, terms)
        seed = self.dataset_seeds[index]
        return partial(_draw_dataset, sampler, seed, self.n_rows, self.constant_columns)


def _draw_dataset(
    sampler: Sampler,
    seed: DatasetSeed,
    n_rows: int,
    constant_columns: Values,
    allow_counts: bool,
) -> tuple[Values, Array | None]:
    counts = None
    if allow_counts:
        values, counts = sampler.draw_counts(seed.draw_index, n_rows, seed.make_rng())
        n_rows = len(counts)
    else:
        values = sampler.draw_rows(seed.draw_index, n_rows, seed.make_rng())
    return values | take_rows(constant_columns, np.zeros(n_rows, int)), counts
