"""The privacy parameters and the result that all measurement plans share."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

import numpy as np

from ..._utils.typing import Array
from ...domain.containers import Table
from ...domain.schema import Codec
from ...domain.validation.specs import ColumnSpec
from ...domain.validation.survey_design import SurveyDesign
from ..accounting.accountant import WEIGHT_UNIT, Accountant, compute_zcdp_rho
from ..domain_learning import check_feasible, uses_thresholds
from ..mechanisms.marginals import Measurement
from ..noise import Noise
from .contributions import estimate_size

_ROW_COUNT_SHARE = 0.01  # Of rho. Planning needs only the count's magnitude.


@dataclass(frozen=True, eq=False)
class MeasurementResult:
    """The public output of a measurement plan.

    Attributes
    ----------
    codecs : sequence of LevelCodec or NumberCodec
        The domain of each column.
    measurements : sequence of Measurement
        The noisy statistics.
    n_rows : int or None
        The row count, or None if it is private.
    spent : dict
        The rho of each purpose.
    incomplete : sequence of hashable
        The columns with a significant count of rows outside the domain.
    max_weight : float or None
        The weight at which a unit counts as one row, if there are weights or groups.
    """

    codecs: Sequence[Codec]
    measurements: Sequence[Measurement]
    n_rows: int | None
    spent: dict[str, float]
    incomplete: Sequence[Hashable] = ()
    max_weight: float | None = field(default=None, kw_only=True)


class BasePlan:
    """Converts (ε, δ) to rho, and checks that the domain can be learned with it.

    The plan spends `share` of `total_rho`.
    """

    def __init__(
        self,
        table: Table,
        specs: Sequence[ColumnSpec],
        epsilon: float,
        delta: float,
        neighbors: str,
        target: Hashable | None = None,
        share: float = 1.0,
        design: SurveyDesign | None = None,
    ) -> None:
        self._table, self._specs, self._design = table, specs, design
        self._neighbors, self._target = neighbors, target
        self._threshold_delta = delta / 2 if uses_thresholds(specs) else 0.0
        self.total_rho = compute_zcdp_rho(epsilon, delta - self._threshold_delta)
        self._rho = share * self.total_rho
        # Like every input error, this one is private to the provider.
        n_rows = table.n_rows if design is None else estimate_size(design)
        check_feasible(
            specs, n_rows, self._rho, self._threshold_delta, neighbors, target
        )

    def _make_accountant(self, noise: Noise) -> Accountant:
        return Accountant(self._rho, self._threshold_delta, self._neighbors, noise)

    def _count_rows(
        self, accountant: Accountant, weights: Array | None = None
    ) -> float:
        """Return the public row count, or a noisy one. `weights` are contributions."""
        if weights is None and self._neighbors == "replace":
            return float(self._table.n_rows)
        count, unit = (
            (self._table.n_rows, 1) if weights is None else (weights.sum(), WEIGHT_UNIT)
        )
        noisy, scale = accountant.release(
            "number of rows", np.array([count]), unit, _ROW_COUNT_SHARE * self._rho
        )
        return float(max(noisy[0], scale, unit) / unit)
