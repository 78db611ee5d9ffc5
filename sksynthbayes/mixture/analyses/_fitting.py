"""The steps from a source of data sets to an `AnalysisState`."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._utils.threads import limit_threads
from ...analysis import (
    AnalysisSpec,
    BoundAnalysis,
    Dataset,
    Estimate,
    OutcomeModel,
    RegressionModel,
    check_estimates,
)
from .._components import BatchFitter, fit_datasets, split_fits
from .._fitting import warn_unmeasured
from .._layout import DatasetLoader, concatenate_rows
from ..posterior._draws import ComponentDraws
from ..sources._base import DatasetPlan, DatasetSource
from ._state import AnalysisState

_N_BINDING_DATASETS = 4  # A rare level can be absent from any one.
_MAX_STORED_VALUES = 2**23  # Over all data sets: 64 MB.


def load_dataset(spec: AnalysisSpec, loader: DatasetLoader) -> Dataset:
    """Return the data set of `loader`, with weights if `spec` accepts them."""
    return Dataset.from_values(*loader(spec.accepts_weights), is_synthetic=True)


def load_first_datasets(spec: AnalysisSpec, plan: DatasetPlan) -> Dataset:
    """Return the first data sets of `plan` as one, to learn levels and state from."""
    count = min(_N_BINDING_DATASETS, plan.n_datasets) if spec.accepts_weights else 1
    parts = [load_dataset(spec, plan.make_loader(index)) for index in range(count)]
    return Dataset.from_values(
        concatenate_rows([dict(part.rows.items()) for part in parts]),
        np.concatenate([part.weights for part in parts]),
        is_synthetic=True,
    )


@dataclass(frozen=True, eq=False)
class AnalysisFitter(BatchFitter):
    """Applies `model`, which was bound from `spec`, to a batch of data sets.

    It also returns the data sets of a regression, up to `max_values` each.
    """

    spec: AnalysisSpec
    model: BoundAnalysis
    max_values: int = 0

    def _fit_dataset(
        self, loader: DatasetLoader, seed: int, rng: np.random.Generator
    ) -> tuple[Estimate, Any]:
        dataset = load_dataset(self.spec, loader)
        size = (len(dataset.rows) + 1) * len(dataset.weights)
        is_stored = isinstance(self.model, RegressionModel) and size <= self.max_values
        stored = (dataset.rows, dataset.weights) if is_stored else None
        return self.model.estimate(dataset, rng), stored


def fit_analysis(
    spec: AnalysisSpec,
    source: DatasetSource,
    rng: np.random.Generator,
    *,
    until_stable: bool,
    n_jobs: int | None,
    verbose: int,
) -> AnalysisState:
    """Bind `spec` to the first data sets of `source`, and apply it to each."""
    sampling_rng = np.random.default_rng(rng.integers(2**63))
    levels = source.get_column_levels()
    with limit_threads(1):
        plan = source.plan_analysis(spec)
        model = spec.bind(load_first_datasets(spec, plan), levels, rng)
    warn_unmeasured(plan.unmeasured_marginals)
    fitter = AnalysisFitter(spec, model, _MAX_STORED_VALUES // plan.n_datasets)
    fits = fit_datasets(fitter, plan, until_stable, rng, n_jobs, verbose)
    components, draws = split_fits(fits)
    check_estimates(components)
    assert draws is not None
    classes = None
    if isinstance(model, RegressionModel):
        classes = getattr(OutcomeModel(model, components), "classes_", None)
    return AnalysisState(
        spec=spec,
        model=model,
        source=source,
        datasets={i: fit.rows for i, fit in enumerate(fits) if fit.rows},
        layout=source.layout,
        components=tuple(components),
        posterior=ComponentDraws(draws, model.parameter_names, model.is_positive),
        classes=classes,
        size_ratio=source.size_ratio,
        unmeasured_marginals=plan.unmeasured_marginals,
        rng=sampling_rng,
    )
