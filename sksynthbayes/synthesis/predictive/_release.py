"""The release of `NoiseAwareSynthesizer(marginals="target")`."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

from ..._utils.threads import limit_threads
from ..._utils.validation import InvalidParameterError
from ...domain.containers import Table
from ...domain.levels import LevelCodec
from ...domain.schema import Codec, Schema
from ...domain.validation.specs import ColumnSpec
from ...domain.validation.survey_design import SurveyDesign
from ...privacy.plans.prediction_plan import PredictionPlan
from .._finalization import finalize_domain
from .._marginal_posterior import MarginalPopulationPosterior
from .._notes import make_marginal_notes
from .._privacy_config import PrivacyConfig
from .._release import Release
from ._fitting import measure_posterior

TARGET_WORKLOAD = "target"
_UNSUPPORTED_PARAMETERS = ("impossible", "analyses", "previous")
# The time of a round grows with the cube of the effects: minutes at the limit.
_MAX_EFFECTS, _EFFECTS_PER_COLUMN = 4000, 16


def find_unsupported_parameters(synthesizer: Any) -> list[str]:
    """Return the parameters of `synthesizer` that a release for prediction lacks."""
    return [n for n in _UNSUPPORTED_PARAMETERS if getattr(synthesizer, n) is not None]


def is_for_prediction(
    synthesizer: Any, target: Hashable | None, design: SurveyDesign | None
) -> bool:
    """Return whether `marginals` is "target", and reject what that cannot do."""
    marginals = synthesizer.marginals
    if not isinstance(marginals, str) or marginals != TARGET_WORKLOAD:
        return False
    if target is None:
        raise InvalidParameterError(
            "marginals='target' needs y. Call fit(X, y), or use marginals='auto'."
        )
    if design is not None:
        raise InvalidParameterError(
            "marginals='target' does not support sample_weight or groups. Use "
            "marginals='auto'."
        )
    if names := find_unsupported_parameters(synthesizer):
        raise InvalidParameterError(
            f"marginals='target' does not support {' or '.join(names)}. Set it to "
            "None, or use marginals='auto'."
        )
    return True


def _check_size(specs: Sequence[ColumnSpec | Codec], consequence: str) -> None:
    *sizes, n_classes = [
        spec.n_codes if isinstance(spec, LevelCodec) else None for spec in specs
    ]
    n_effects = sum(size or _EFFECTS_PER_COLUMN for size in sizes)
    if (n_effects := n_effects * max((n_classes or 2) - 1, 1)) > _MAX_EFFECTS:
        raise ValueError(
            f"marginals='target' would infer about {n_effects:,} effects, and the "
            f"limit is {_MAX_EFFECTS:,}. Use fewer features, levels or classes. "
            f"{consequence}"
        )


def make_predictive_release(
    table: Table, specs: Sequence[ColumnSpec], config: PrivacyConfig
) -> Release:
    """Spend the budget on predicting the last column from the others."""
    target = specs[-1].name
    _check_size(specs, "No budget was spent.")
    plan = PredictionPlan(
        table, specs, config.epsilon, config.delta, config.neighbors, target
    )
    config.charge_budget()
    measured, meter = plan.start_queries(config.noise)
    result = finalize_domain(measured)
    _check_size(result.codecs, "The budget was spent on learning them.")
    schema = Schema(table.container, result.codecs)
    # It is never solved: it pools the margins, and finds the notes on the domain.
    margins = MarginalPopulationPosterior(
        schema, result.measurements, [], result.n_rows
    )
    with limit_threads(1):
        posterior = measure_posterior(meter, measured.codecs, margins)
    notes = make_marginal_notes(specs, margins, [(len(specs) - 1,)], result.incomplete)
    privacy = replace(config.make_statement(meter.spent, specs), notes=notes)
    n_rows = margins.evidence.n_rows
    return Release(schema, posterior, privacy, result.measurements, n_rows, target)
