"""The steps from a source of data sets to an `EstimatorState`."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from .._utils.messages import format_values, warn_at_caller
from .._utils.threads import limit_threads
from ..exceptions import UnmeasuredMarginalWarning
from ._components import ComponentFitter, fit_datasets, split_fits
from ._introspection import EstimatorType, get_estimator_type
from ._pipeline import SplitPipeline
from ._state import EstimatorState
from ._targets import find_classes, require_target, warn_about_count_target
from .posterior._draws import ComponentDraws
from .prediction._residuals import fit_residuals
from .prediction._row_reader import RowReader
from .sources._base import DatasetSource
from .sources._cache import ComponentCache

_MAX_LISTED_MARGINALS = 5


def fit_mixture(
    estimator: Any,
    source: DatasetSource,
    rng: np.random.Generator,
    *,
    until_stable: bool,
    n_jobs: int | None,
    verbose: int,
    cache: ComponentCache | None = None,
) -> EstimatorState:
    """Fit `estimator` to each data set of `source`.

    With `until_stable`, stop once the interval endpoints are stable.
    """
    layout, estimator_type = source.layout, get_estimator_type(estimator)
    require_target(layout.target is not None, estimator_type)
    sampling_rng = np.random.default_rng(rng.integers(2**63))
    pipeline = SplitPipeline(estimator, layout.categorical, rng)
    with limit_threads(1):
        rows, _ = layout.drop_missing_targets(source.draw_representative_rows(rng))
        classes, class_examples = find_classes(rows, layout, estimator_type)
        if estimator is None:
            warn_about_count_target(rows, layout)
        pipeline.fit_transformers(layout.get_features(rows), layout.get_target(rows))
        plan = source.plan_datasets(pipeline, rows, rng)
    warn_unmeasured(plan.unmeasured_marginals)

    fitter = ComponentFitter(pipeline, layout, class_examples, cache=cache)
    fits = fit_datasets(fitter, plan, until_stable, rng, n_jobs, verbose)
    components, draws = split_fits(fits)
    posterior = residuals = None
    if pipeline.needs_residuals:
        samples = [fit.rows for fit in fits if fit.rows is not None]
        with limit_threads(1):
            residuals = fit_residuals(
                components, samples, pipeline, layout, source.target_range
            )
    if draws is not None:
        names = pipeline.get_parameter_names(components[0], draws.shape[-1])
        is_positive = getattr(components[0], "positive_parameters_", False)
        posterior = ComponentDraws(
            draws, names, np.broadcast_to(is_positive, len(names))
        )
    return EstimatorState(
        pipeline=pipeline,
        layout=layout,
        components=tuple(components),
        posterior=posterior,
        residuals=residuals,
        target_range=source.target_range,
        classes=classes if estimator_type is EstimatorType.CLASSIFIER else None,
        size_ratio=source.size_ratio,
        unmeasured_marginals=plan.unmeasured_marginals,
        row_reader=RowReader(layout, rows, source.pooled_levels, pipeline.transform),
        rng=sampling_rng,
    )


def warn_unmeasured(marginals: Sequence[tuple[Hashable, ...]]) -> None:
    """Warn that an analysis needs `marginals`, unless there are none."""
    if not marginals:
        return
    listed = format_values(marginals[:_MAX_LISTED_MARGINALS])
    if (n_omitted := len(marginals) - _MAX_LISTED_MARGINALS) > 0:
        listed += f" and {n_omitted} more (see unmeasured_marginals_)"
    warn_at_caller(
        f"The analysis needs the marginal(s) {listed}, which the release did not "
        "measure above the noise level. Intervals that depend on them are wide. Ask "
        "the provider to list them in marginals.",
        UnmeasuredMarginalWarning,
    )
