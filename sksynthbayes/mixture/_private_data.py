"""Fitting the synthesizer to private X and y, after checks that spend no budget."""

from typing import Any

from sklearn.base import clone

from ..analysis import Analysis, check_analysis
from ..domain.validation.private_table import PrivateTable
from ..domain.validation.survey_design import SurveyDesign
from ..models.additive import AdditiveModel
from ..synthesis import (
    TARGET_WORKLOAD,
    BaseSynthesizer,
    NoiseAwareSynthesizer,
    find_unsupported_parameters,
)
from ._dry_run import run_dry_fit
from ._introspection import (
    EstimatorType,
    get_estimator_type,
    get_final_step,
)
from ._layout import ColumnLayout
from ._targets import require_target


def _should_measure_target(synthesizer: Any, estimator: Any) -> bool:
    """Return whether to spend the budget on prediction, if the user left that open.

    Other estimators keep all pairs, as their intervals cover too little without them.
    """
    return (
        isinstance(synthesizer, NoiseAwareSynthesizer)
        and isinstance(synthesizer.marginals, str)
        and synthesizer.marginals == "auto"
        and not find_unsupported_parameters(synthesizer)
        and isinstance(get_final_step(estimator), AdditiveModel)
    )


def fit_synthesizer(
    synthesizer: Any,
    estimator: Any,
    X: Any,
    y: Any,
    design: SurveyDesign | None,
    seed: int,
    verbose: int,
) -> BaseSynthesizer:
    """Fit a clone of `synthesizer`, unless the dry run of `estimator` fails."""
    if not isinstance(synthesizer, BaseSynthesizer | None):
        raise ValueError(
            "synthesizer must be a synthesizer, a frozen one, a Release or None, got "
            f"{synthesizer!r}. Open a file with load_release."
        )
    unfitted = NoiseAwareSynthesizer() if synthesizer is None else clone(synthesizer)
    if unfitted.random_state is None:
        unfitted.set_params(random_state=seed)
    if verbose and unfitted.get_params().get("verbose") == 0:
        unfitted.set_params(verbose=verbose)

    if isinstance(estimator, Analysis):
        table = PrivateTable(X, y, getattr(unfitted, "domain", None))
        check_analysis(estimator, table.types, table.declarations)
        return unfitted._fit(X, y, design=design)

    estimator_type = get_estimator_type(estimator)
    require_target(y is not None, estimator_type)
    table = PrivateTable(X, y, getattr(unfitted, "domain", None))
    if estimator_type is not None:
        table.check_target(estimator_type)
    features = [name for name in table.types if name != table.target]
    layout = ColumnLayout(table.container, table.types, features, table.target, [])
    table.require_finite(run_dry_fit(estimator, layout, table.declarations))
    if design is None and _should_measure_target(unfitted, estimator):
        unfitted.set_params(marginals=TARGET_WORKLOAD)
    return unfitted._fit(X, y, estimator_type is EstimatorType.CLASSIFIER, design)
