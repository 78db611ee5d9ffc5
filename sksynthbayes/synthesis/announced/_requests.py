"""The `analyses` of a synthesizer: their checks, their marginals and their budget."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from ..._utils.limits import MAX_ANALYSES
from ..._utils.progress import track_progress
from ..._utils.validation import InvalidParameterError
from ...analysis import AnalysisSpec, Description, Regression, check_analysis
from ...domain.column_type import ColumnType
from ...inference.problem import Columns
from ...privacy.mechanisms.marginals import Measurement
from ...privacy.plans.follow_up_plan import FollowUpPlan
from ._rounds import Announcement

ANALYSIS_SHARE = 0.65
"""Of a budget that also pays for marginals. Other intervals widen by under half."""

_MAX_MARGINAL_COLUMNS = 3  # A table of more columns is mostly noise.


def parse_requests(
    analyses: Any,
    types: Mapping[Hashable, ColumnType],
    declarations: Mapping[Hashable, Any],
) -> list[AnalysisSpec]:
    """Validate the parameter `analyses` against a table's columns."""
    if analyses is None:
        return []
    if not isinstance(analyses, list | tuple) or not all(
        isinstance(own, Regression | Description) for own in analyses
    ):
        raise InvalidParameterError(
            "analyses must be a list of Regression and Description objects, got "
            f"{analyses!r}. Open a request file with load_analysis."
        )
    if len(analyses) > MAX_ANALYSES:
        raise InvalidParameterError(
            f"analyses has {len(analyses)} entries, and the limit is {MAX_ANALYSES}. "
            "With more, the default marginals are as precise."
        )
    # A request is rebuilt from its text, so that it cannot hold a function.
    return [
        check_analysis(own._copy_as_request(), types, declarations) for own in analyses
    ]


def list_marginals(
    specs: Sequence[AnalysisSpec], names: Sequence[Hashable]
) -> list[Columns]:
    """Return the largest tables that `specs` depend on, which give their pilots."""
    index_of = {str(name): i for i, name in enumerate(names)}
    terms = {
        term
        for spec in specs
        for term in spec.interactions
        if 1 < len(term) <= _MAX_MARGINAL_COLUMNS
    }
    maximal = [term for term in terms if not any(term < other for other in terms)]
    return sorted(tuple(sorted(index_of[name] for name in term)) for term in maximal)


def measure_announcements(
    announcements: Sequence[Announcement], plan: FollowUpPlan, rho: float
) -> list[Measurement]:
    """Divide `rho` so that the total variance of the whitened scores is least."""
    weights = np.sqrt([own.size for own in announcements])
    tracked = track_progress(announcements, "Measuring analyses")
    return [
        measurement
        for own, share in zip(tracked, weights / weights.sum(), strict=True)
        for measurement in own.measure(plan, share * rho)
    ]
