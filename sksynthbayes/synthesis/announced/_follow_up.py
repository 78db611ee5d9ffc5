"""Further measurements on a published domain: in a first release, or after one."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

from ..._utils.messages import format_values
from ..._utils.threads import limit_threads
from ..._utils.validation import InvalidParameterError
from ...analysis import AnalysisSpec
from ...domain.containers import Table
from ...domain.validation.survey_design import SurveyDesign
from ...privacy.accounting.accountant import Accountant, compute_zcdp_rho
from ...privacy.plans.follow_up_plan import FollowUpPlan
from ...privacy.plans.workload import Workload
from .._marginal_posterior import MarginalPopulationPosterior
from .._privacy_config import PrivacyConfig
from .._release import Release
from ._requests import (
    ANALYSIS_SHARE,
    list_marginals,
    measure_announcements,
    parse_requests,
)
from ._rounds import Announcement

_PILOT_TABLE_SHARE = 0.15  # Of a follow-up, for tables that only the analyses need.
_ROUNDING = 1 - 1e-8  # Keeps the sum of the shares within the budget.


def _make_plan(
    posterior: MarginalPopulationPosterior,
    table: Table,
    announcements: Sequence[Announcement],
    workload: Workload,
    accountant: Accountant,
    design: SurveyDesign | None,
    max_weight: float | None,
) -> FollowUpPlan:
    """Encode the columns that `workload` and the analyses use."""
    used = [*workload.marginals, *(own.columns for own in announcements)]
    return FollowUpPlan(
        table,
        posterior.schema.codecs,
        tuple({column for columns in used for column in columns}),
        posterior.evidence.n_rows,
        accountant,
        design,
        max_weight,
    )


def _spend_budget(
    posterior: MarginalPopulationPosterior,
    plan: FollowUpPlan,
    announcements: Sequence[Announcement],
    workload: Workload,
    table_share: float,
) -> MarginalPopulationPosterior:
    """Measure `workload` with `table_share` of the budget, and then the analyses."""
    rho = _ROUNDING * plan.rho
    if table_share:
        tables = plan.measure_marginals(workload, table_share * rho)
        posterior = posterior.add_measurements(tables)
        for announcement in announcements:
            announcement.update_pilot(posterior)
    if announcements:
        scores = measure_announcements(announcements, plan, (1 - table_share) * rho)
        posterior = posterior.add_measurements(scores)
    return posterior


def add_analyses(
    posterior: MarginalPopulationPosterior,
    table: Table,
    requests: Sequence[AnalysisSpec],
    workload: Workload,
    accountant: Accountant,
    design: SurveyDesign | None,
    max_weight: float | None,
) -> tuple[MarginalPopulationPosterior, tuple[str, ...]]:
    """Return a first release's posterior with `requests` measured, and any notes.

    The budget is already charged. So if a request fails on the learned domain, its
    part goes to the others, or else to the tables of `workload`.
    """
    announcements, notes = [], []
    with limit_threads(1):
        for index, spec in enumerate(requests):
            try:
                announcements.append(Announcement(spec, posterior))
            except ValueError as error:
                notes.append(
                    f"analyses[{index}] was not measured, and its budget went to the "
                    f"other measurements. {error}"
                )
        if announcements:
            workload = Workload([], [], [], [])
        else:
            measured = [m for m in workload.marginals if posterior.is_measured(m)]
            singletons = [(c,) for c in range(len(table.columns))]
            workload = Workload(measured or singletons, [], [], [])
        plan = _make_plan(
            posterior, table, announcements, workload, accountant, design, max_weight
        )
        share = float(not announcements)
        posterior = _spend_budget(posterior, plan, announcements, workload, share)
    return posterior, tuple(notes)


def _check_previous(previous: Any, table: Table, config: PrivacyConfig) -> None:
    """Raise ValueError unless `previous` can be a release of `table`."""
    if not isinstance(previous, Release):
        raise InvalidParameterError(
            f"previous must be a Release, got {type(previous).__name__}. Pass a fitted "
            "synthesizer's release_, or open a file with load_release."
        )
    if not isinstance(previous.posterior, MarginalPopulationPosterior):
        raise InvalidParameterError(
            "previous must come from a NoiseAwareSynthesizer with a finite epsilon. "
            "Set previous=None to make a separate release."
        )
    if (neighbors := config.neighbors) != previous.privacy_.neighbors:
        raise InvalidParameterError(
            f"previous has neighbors={previous.privacy_.neighbors!r}, and this fit has "
            f"{neighbors!r}. Use the same, so that the guarantees add."
        )
    for name, flag in ("sample_weight", "is_weighted"), ("groups", "is_grouped"):
        was_given = getattr(previous.privacy_, flag)
        if was_given != getattr(config.design, flag, False):
            raise ValueError(
                f"previous was fitted {'with' if was_given else 'without'} {name}. "
                "Pass the same sample_weight and groups as then."
            )
    remedy = "Pass the table that previous was made from. No budget was spent."
    if differing := table.columns.keys() ^ previous.schema.positions.keys():
        raise ValueError(
            "The table and previous differ in the columns "
            f"{format_values(sorted(differing, key=str))}. {remedy}"
        )
    for codec in previous.schema.codecs:
        old, new = codec.type, table.types[codec.name]
        is_same = (old.is_number, old.is_time) == (new.is_number, new.is_time)
        if not is_same and (old.dtype, new.dtype) != ("object", "object"):
            raise ValueError(
                f"Column {codec.name!r} has the dtype {new.dtype}, and {old.dtype} in "
                f"previous. {remedy}"
            )
    if previous.posterior.public_n_rows not in (None, table.n_rows):
        raise ValueError(
            f"The table has {table.n_rows:,} rows, and previous has "
            f"{previous.n_samples_:,}. {remedy}"
        )


def _plan_tables(
    posterior: MarginalPopulationPosterior,
    target: Hashable | None,
    marginals: Any,
    requests: Sequence[AnalysisSpec],
) -> tuple[Workload, float]:
    """Return a follow-up's tables, and their share of its budget."""
    names = [*posterior.schema.positions]
    workload, share = Workload([], [], [], []), 0.0
    if not requests or not isinstance(marginals, str) or marginals != "auto":
        workload = Workload.parse(marginals, names, target == names[-1])
        workload = replace(
            workload, singletons=[] if workload.listed else workload.singletons
        )
        share = 1 - ANALYSIS_SHARE * bool(requests)
    needed = list_marginals(requests, names)
    workload = workload.add_marginals(
        [m for m in needed if not posterior.is_measured(m)]
    )
    workload.check_size([c.basis.shape[1] for c in posterior.schema.codecs], names)
    return workload, share or _PILOT_TABLE_SHARE * bool(workload.marginals)


def make_follow_up(
    previous: Any,
    table: Table,
    target: Hashable | None,
    marginals: Any,
    analyses: Any,
    config: PrivacyConfig,
    solver_options: tuple[int, int],
) -> Release:
    """Return a new release: the measurements of `previous`, and further ones."""
    _check_previous(previous, table, config)
    earlier, schema = previous.posterior, previous.schema
    posterior = MarginalPopulationPosterior(
        schema,
        earlier.measurements,
        earlier.rules,
        earlier.public_n_rows,
        *solver_options,
    )
    types = {codec.name: codec.type for codec in schema.codecs}
    requests = parse_requests(analyses, types, previous.domain_)
    workload, share = _plan_tables(posterior, target, marginals, requests)
    accountant = config.make_accountant(compute_zcdp_rho(config.epsilon, config.delta))
    with limit_threads(1):
        announcements = []
        for index, spec in enumerate(requests):
            try:
                announcements.append(Announcement(spec, posterior))
            except ValueError as error:
                error.add_note(f"This is analyses[{index}]; no budget was spent.")
                raise
        # Encoding can fail, so it precedes the charge.
        plan = _make_plan(
            posterior,
            table,
            announcements,
            workload,
            accountant,
            config.design,
            previous.privacy_.max_weight,
        )
        config.charge_budget()
        posterior = _spend_budget(posterior, plan, announcements, workload, share)
    return replace(
        previous,
        posterior=posterior,
        privacy_=previous.privacy_._compose(
            config.make_statement(accountant.spent, [])
        ),
        measurements_=posterior.measurements,
        n_samples_=posterior.evidence.n_rows,
    )
