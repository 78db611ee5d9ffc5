"""Parallel fitting of one component to each data set."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import ceil, log2
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._utils.messages import warn_at_caller
from .._utils.parallel import map_in_parallel
from .._utils.progress import make_progress_bar, make_progress_callback
from .._utils.threads import check_n_jobs, limit_threads
from .._utils.typing import Array
from ..domain.containers import Values, take_rows
from ..inference.features import BATCH_SIZE
from ._introspection import draw_parameters, has_posterior
from ._layout import ColumnLayout, DatasetLoader, concatenate_rows
from ._pipeline import SplitPipeline
from .posterior._accuracy import AUTO_DATASET_COUNTS, has_stable_endpoints
from .prediction._residuals import N_SAMPLED_ROWS
from .sources._base import DatasetPlan
from .sources._cache import ComponentCache

_N_DRAWS = 10_000  # The total over all components.
_MIN_DRAWS_PER_COMPONENT = 20
_AUTO_DRAWS_PER_COMPONENT = 50
_BATCHES_PER_WORKER, _MAX_BATCHES_PER_WORKER = 1.5, 12


class ComponentFit(NamedTuple):
    """A fitted component, any posterior draws, and any rows of its data set."""

    component: Any
    draws: Any
    rows: Any


@dataclass(frozen=True, eq=False, kw_only=True)
class BatchFitter(ABC):
    """Fits a component to each of a batch of data sets, in a worker.

    `reference` is a fitted component for warm starts. `cache` stores the fits.
    """

    n_draws: int = _AUTO_DRAWS_PER_COMPONENT
    reference: Any = None
    cache: ComponentCache | None = None

    @abstractmethod
    def _fit_dataset(
        self, loader: DatasetLoader, seed: int, rng: np.random.Generator
    ) -> tuple[Any, Any]:
        """Return the component of one data set, and any rows needed after the fit."""

    def _fit_seeded(
        self, loader: DatasetLoader, seed: int
    ) -> tuple[Any, Any, np.random.Generator]:
        rng = np.random.default_rng(seed)
        return *self._fit_dataset(loader, seed, rng), rng

    def __call__(
        self, batch: Sequence[tuple[DatasetLoader, int]]
    ) -> list[ComponentFit]:
        """Fit each data set, under its own seed."""
        fits = []
        with limit_threads(1):  # Makes the summation order independent of n_jobs.
            for loader, seed in batch:
                fit, draws = partial(self._fit_seeded, loader, seed), None
                component, rows, rng = (
                    self.cache.load(seed, fit) if self.cache else fit()
                )
                if has_posterior(component):
                    draws = draw_parameters(component, self.n_draws, rng)
                fits.append(ComponentFit(component, draws, rows))
        return fits


@dataclass(frozen=True, eq=False)
class ComponentFitter(BatchFitter):
    """Fits `pipeline`'s final step.

    `class_examples` has a row of each class, for data sets that lack one.
    """

    pipeline: SplitPipeline
    layout: ColumnLayout
    class_examples: Values | None

    def _sample_rows(
        self, values: Values, counts: Array | None, seed: int
    ) -> Values | None:
        if not self.pipeline.needs_residuals:
            return None
        shares = None if counts is None else counts / counts.sum()
        size, rng = len(values[self.layout.target]), np.random.default_rng([seed, 1])
        return take_rows(values, rng.choice(size, N_SAMPLED_ROWS, p=shares))

    def _fit_dataset(
        self, loader: DatasetLoader, seed: int, rng: np.random.Generator
    ) -> tuple[Any, Values | None]:
        values, counts = self.layout.drop_missing_targets(
            *loader(self.pipeline.accepts_counts)
        )
        if self.class_examples is not None:
            classes = self.class_examples[self.layout.target]
            present_classes = values[self.layout.target].unique()
            is_absent = ~classes.isin(present_classes).to_numpy()
            if len(present_classes) + is_absent.sum() > len(classes):
                raise ValueError(
                    f"The release holds {self.layout.target!r} as a number in bins, so "
                    "it has no fixed classes. Use a regressor, or ask the provider to "
                    "declare its levels."
                )
            if is_absent.any():
                values = concatenate_rows(
                    [values, take_rows(self.class_examples, is_absent)]
                )
                if counts is not None:
                    counts = np.r_[counts, np.ones(is_absent.sum(), int)]
        X, y = self.layout.get_features(values), self.layout.get_target(values)
        component = self.pipeline.fit_component(X, y, counts, self.reference, rng)
        return component, self._sample_rows(values, counts, seed)


def _stack_draws(fits: Sequence[ComponentFit]) -> Array:
    if len({fit.draws.shape for fit in fits}) > 1:
        raise ValueError(
            "The estimator's number of parameters differs between data sets. Put any "
            "encoding in an earlier step of a Pipeline, which is fitted only once."
        )
    return np.array([fit.draws for fit in fits])


def _warn_unconverged(components: Sequence[Any]) -> None:
    """Warn of unconverged chains, since workers' warnings are not propagated."""
    diagnostics = [getattr(component, "diagnostics_", None) for component in components]
    if n_failed := sum(not getattr(entry, "converged", True) for entry in diagnostics):
        warn_at_caller(
            f"The chains of {n_failed} of the {len(components)} data sets have not "
            "converged, so the intervals are unreliable. Fit the estimator to one "
            "synthetic data set, and inspect its diagnostics_.",
            ConvergenceWarning,
        )


def _split_batches(
    start: int, stop: int, n_workers: int, max_size: int
) -> Iterator[range]:
    """Split a range into batches of decreasing size, to balance the workers' load.

    A batch ends at a multiple of its size, a power of two. So it lies within one batch
    of the engine's draws, which each worker would otherwise solve again.
    """
    min_size = (stop - start) / (_MAX_BATCHES_PER_WORKER * n_workers)
    while start < stop:
        target = max((stop - start) / (_BATCHES_PER_WORKER * n_workers), min_size, 1)
        size = 2 ** int(log2(min(target, max_size, BATCH_SIZE))) if n_workers > 1 else 1
        yield (batch := range(start, min(start - start % size + size, stop)))
        start = batch.stop


def fit_components(*arguments: Any) -> tuple[list[Any], Array | None]:
    """Return `split_fits` of `fit_datasets`, whose arguments it takes."""
    return split_fits(fit_datasets(*arguments))


def split_fits(fits: Sequence[ComponentFit]) -> tuple[list[Any], Array | None]:
    """Return the components, and their draws of shape (m, k, n_parameters) if any."""
    draws = None if fits[0].draws is None else _stack_draws(fits)
    return [fit.component for fit in fits], draws


def fit_datasets(
    fitter: BatchFitter,
    plan: DatasetPlan,
    until_stable: bool,
    rng: np.random.Generator,
    n_jobs: int | None,
    verbose: int,
) -> list[ComponentFit]:
    """Return the fit to each data set of `plan`."""
    n_datasets, n_workers = plan.n_datasets, check_n_jobs(n_jobs)
    seeds = rng.integers(2**63, size=n_datasets).tolist()
    if not until_stable:
        fitter = replace(
            fitter, n_draws=max(ceil(_N_DRAWS / n_datasets), _MIN_DRAWS_PER_COMPONENT)
        )

    def make_tasks(indices: Sequence[int]) -> list[tuple[DatasetLoader, int]]:
        return [(plan.make_loader(i), seeds[i]) for i in indices]

    with make_progress_bar("Fitting data sets", verbose, n_datasets) as bar:
        fits = fitter(make_tasks([0]))
        bar.update()
        if hasattr(fits[0][0], "fit_from") or hasattr(fits[0][0], "fit_like"):
            fitter = replace(fitter, reference=fits[0][0])
        for bar.total in AUTO_DATASET_COUNTS if until_stable else [n_datasets]:
            batches = [
                *_split_batches(len(fits), bar.total, n_workers, plan.max_batch_size)
            ]
            report_progress = make_progress_callback(
                bar, [len(fits), *(b.stop for b in batches)]
            )
            for batch in map_in_parallel(
                fitter, map(make_tasks, batches), n_jobs, report_progress
            ):
                fits += batch
            if not until_stable or has_stable_endpoints(_stack_draws(fits)):
                break
        else:
            warn_at_caller(
                f"Some interval endpoints are still unstable after {len(fits)} data "
                "sets. See accuracy_report(), and set a larger n_datasets if they "
                "matter.",
                ConvergenceWarning,
            )
    _warn_unconverged([fit.component for fit in fits])
    return fits
