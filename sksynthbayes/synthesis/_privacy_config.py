"""The privacy parameters of all synthesizers, and the resulting statement."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .._utils.messages import format_values
from .._utils.validation import (
    ParameterCheck,
    check_fraction,
    check_option,
    check_parameters,
    check_positive,
)
from ..domain.levels import LevelCodec
from ..domain.validation.specs import ColumnSpec, LevelSpec, NumberSpec
from ..domain.validation.survey_design import SurveyDesign
from ..privacy.accounting.accountant import CHANGED_CELL_COUNTS, Accountant
from ..privacy.accounting.budget import charge_budget, check_budget
from ..privacy.accounting.statement import PrivacyStatement
from ..privacy.noise import Noise

_PARAMETER_CHECKS: dict[str, ParameterCheck] = {
    "epsilon": partial(check_positive, allow_inf=True),
    "delta": check_fraction,
    "neighbors": partial(check_option, options=CHANGED_CELL_COUNTS),
    "budget": lambda _, value: check_budget(value),
}


class PrivacyConfig:
    """A synthesizer's privacy parameters, validated.

    `observed` is whether levels and ranges may be read from the data. `design` holds
    the private weights and groups, so the object must not outlive a fit.
    """

    def __init__(self, synthesizer: Any, design: SurveyDesign | None = None) -> None:
        parameters = check_parameters(synthesizer, _PARAMETER_CHECKS)
        self.epsilon: float = parameters["epsilon"]
        self.delta: float = parameters["delta"]
        self.neighbors: str = parameters["neighbors"]
        self._budget = parameters["budget"]
        self.design = design
        self.noise = Noise(synthesizer.noise_seed)
        self.observed = self.epsilon == np.inf or (
            isinstance(synthesizer.domain, str) and synthesizer.domain == "observed"
        )

    def charge_budget(self) -> None:
        """Charge this fit to the shared budget, if there is one."""
        charge_budget(
            self._budget, self.noise, self.epsilon, self.delta, self.neighbors
        )

    def make_accountant(self, rho: float) -> Accountant:
        """Return an accountant of `rho`, for measurements on a published domain."""
        return Accountant(rho, 0.0, self.neighbors, self.noise)

    def make_statement(
        self,
        spent: Mapping[str, float],
        specs: Sequence[ColumnSpec],
        has_rules: bool = False,
        max_weight: float | None = None,
    ) -> PrivacyStatement:
        """Return the guarantee of a fit that spent ρ = `spent[purpose]`."""
        is_grouped = self.design is not None and self.design.is_grouped
        statement = PrivacyStatement(
            np.inf,
            0.0,
            self.neighbors,
            is_grouped=is_grouped,
            is_weighted=self.design is not None and self.design.is_weighted,
            max_weight=max_weight,
        )
        if self.epsilon == np.inf:
            return statement
        if self.noise.is_secret:
            statement = replace(statement, epsilon=self.epsilon, delta=self.delta)
        rho, units = sum(spent.values()), "groups" if is_grouped else "rows"
        public_count = units if self.neighbors == "replace" else None
        return replace(
            statement,
            rho=rho,
            shares={purpose: part / rho for purpose, part in spent.items()},
            public=_list_public_facts(specs, public_count, self.observed, has_rules),
        )


def _is_declared(spec: ColumnSpec) -> bool:
    if isinstance(spec, NumberSpec):
        return bool(np.isfinite([spec.low, spec.high]).any())
    return isinstance(spec, LevelCodec)


def _list_public_facts(
    specs: Sequence[ColumnSpec],
    public_count: str | None,
    observed: bool,
    has_rules: bool,
) -> tuple[str, ...]:
    """Return a description of each input that the fit treated as public."""
    facts = ["the names, order and types of the columns"]
    if public_count:
        facts.append(f"the number of {public_count}")
    if observed:
        facts.append(
            "the levels, minimum and maximum of every column, and whether it has "
            "missing values, as found in the data"
        )
    elif declared := [spec.name for spec in specs if _is_declared(spec)]:
        facts.append(f"the levels or bounds of {format_values(declared)}")
    if ordered := [s.name for s in specs if isinstance(s, LevelSpec) and s.order]:
        facts.append(f"the order of the categories of {format_values(ordered)}")
    if has_rules:
        facts.append("the impossible combinations")
    return tuple(facts)
