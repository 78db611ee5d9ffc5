"""A fitted mixture's analysis, repeated on other data."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from ..._utils.typing import Array
from ...analysis import Dataset
from ...domain.containers import Values
from ...synthesis import Release
from .._components import BatchFitter, ComponentFitter, fit_components
from .._state import EstimatorState, MixtureState, get_state
from .._targets import find_classes
from ..analyses._fitting import AnalysisFitter
from ..analyses._state import AnalysisState
from ..sources._base import DatasetPlan
from ..sources._release import ReleaseSource

_N_DRAWS = 1000


class Reanalysis(ABC):
    """Repeats the fits of a mixture.

    Its fitted transformers or design are kept, so each parameter keeps its meaning.
    """

    _fitter: BatchFitter

    def __init__(self, state: MixtureState) -> None:
        self._layout = state.layout
        self.is_positive = state.require_posterior().is_positive

    def _make_source(
        self,
        release: Release,
        n_datasets: int,
        size_ratio: float,
        rng: np.random.Generator,
    ) -> ReleaseSource:
        layout = self._layout
        return ReleaseSource.from_release(
            release, n_datasets, size_ratio, layout.features, layout.target, rng
        )

    @abstractmethod
    def _plan(self, source: ReleaseSource, rng: np.random.Generator) -> DatasetPlan:
        """Return the data sets of `source`."""

    def _fit_once(self, rows: Values, rng: np.random.Generator) -> Array:
        columns = {name: rows[name] for name in self._layout.types}
        (fit,) = self._fitter([(lambda _: (columns, None), int(rng.integers(2**63)))])
        return fit.draws

    def estimate_parameters(self, rows: Values, rng: np.random.Generator) -> Array:
        """Return the parameters' point estimate from `rows`."""
        return self._fit_once(rows, rng).mean(axis=0)

    def fit_rows(self, rows: Values, rng: np.random.Generator) -> Array:
        """Return posterior draws (k, n_parameters), as if `rows` were real."""
        return self._fit_once(rows, rng)

    def fit_release(
        self,
        release: Release,
        n_datasets: int,
        size_ratio: float,
        rng: np.random.Generator,
    ) -> Array:
        """Return draws (m, k, n_parameters) from m = `n_datasets` data sets."""
        plan = self._plan(self._make_source(release, n_datasets, size_ratio, rng), rng)
        draws = fit_components(self._fitter, plan, False, rng, None, 0)[1]
        assert draws is not None
        return draws


class _EstimatorReanalysis(Reanalysis):
    def __init__(
        self, state: EstimatorState, release: Release, rng: np.random.Generator
    ) -> None:
        super().__init__(state)
        self._pipeline, layout = state.pipeline, state.layout
        self._representative_rows, _ = layout.drop_missing_targets(
            self._make_source(release, 1, 1, rng).draw_representative_rows(rng)
        )
        _, examples = find_classes(
            self._representative_rows, layout, state.pipeline.estimator_type
        )
        # Such a model's parameters depend on the knots and levels of its first fit.
        first = state.components[0]
        reference = first if hasattr(first, "fit_like") else None
        self._fitter = ComponentFitter(
            state.pipeline, layout, examples, n_draws=_N_DRAWS, reference=reference
        )

    def _plan(self, source: ReleaseSource, rng: np.random.Generator) -> DatasetPlan:
        return source.plan_datasets(self._pipeline, self._representative_rows, rng)


class _AnalysisReanalysis(Reanalysis):
    def __init__(self, state: AnalysisState) -> None:
        super().__init__(state)
        self._spec, self._model = state.spec, state.model
        self._fitter = AnalysisFitter(state.spec, state.model, n_draws=_N_DRAWS)

    def _plan(self, source: ReleaseSource, rng: np.random.Generator) -> DatasetPlan:
        return source.plan_analysis(self._spec)

    def fit_rows(self, rows: Values, rng: np.random.Generator) -> Array:
        """Return draws with the sampling error, which a component may omit."""
        columns = {name: rows[name] for name in self._layout.types}
        dataset = Dataset.from_values(columns, is_synthetic=True)
        estimate = self._model.estimate_with_error(dataset, rng)
        return estimate.sample_posterior(_N_DRAWS, rng)


def make_reanalysis(
    mixture: Any, release: Release, rng: np.random.Generator
) -> Reanalysis:
    """Return the `Reanalysis` of a fitted `mixture`, which came from `release`."""
    if isinstance(state := get_state(mixture), AnalysisState):
        return _AnalysisReanalysis(state)
    assert isinstance(state, EstimatorState)
    return _EstimatorReanalysis(state, release, rng)
