"""Measures a table again, on a domain that is already published."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ..._utils.progress import track_progress
from ..._utils.typing import Array
from ...domain.containers import Table
from ...domain.levels import OTHER, LevelCodec
from ...domain.numbers import NumberCodec
from ...domain.schema import Codec
from ...domain.validation.survey_design import SurveyDesign
from ..accounting.accountant import WEIGHT_UNIT, Accountant
from ..mechanisms.marginals import (
    Measurement,
    MeasurementKind,
    is_countable,
    measure_table,
    round_basis,
)
from ..mechanisms.scores import ScoreMeter
from .contributions import draw_contributions
from .workload import Columns, Workload


def _encode_published(codec: Codec, values: pd.Series) -> Array:
    """Return the codes, with `codec.n_codes` or more for a value that has none."""
    if isinstance(codec, LevelCodec):
        other = OTHER if codec.other is None else codec.other
        levels = tuple(dict.fromkeys([*codec.levels, other, None]))
        return replace(codec, levels=levels, other=other).encode(values)
    codes = codec.encode(values)
    if not np.isnan(codec.centres).any():
        codes[np.isnan(codec.type.to_numbers(values))] = codec.n_codes
    elif np.isnan(codec.centres).all():
        codes[~np.isnan(codec.type.to_numbers(values))] = codec.n_codes
    return codes


class FollowUpPlan:
    """Holds the private codes of `columns`, and spends the budget of `accountant`.

    A row with a value outside the published domain is left out of that column's
    measurements, as it is in a first release.
    """

    def __init__(
        self,
        table: Table,
        codecs: Sequence[Codec],
        columns: Columns,
        n_rows: int,
        accountant: Accountant,
        design: SurveyDesign | None,
        max_weight: float | None,
    ) -> None:
        self._codecs, self._n_rows, self._accountant = codecs, n_rows, accountant
        self._table, self._weights = table, None
        if design is not None and max_weight is not None:
            self._weights = draw_contributions(
                design, max_weight, WEIGHT_UNIT, accountant.noise
            )
        self._codes = {c: self._encode_column(codecs[c]) for c in columns}

    def _encode_column(self, codec: Codec) -> Array:
        try:
            return _encode_published(codec, self._table.columns[codec.name])
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"Column {codec.name!r} does not match its published domain: {error} "
                "Pass the table that previous was made from. No budget was spent."
            ) from error

    @property
    def rho(self) -> float:
        """The budget of all further measurements."""
        return self._accountant.rho

    def _find_known_rows(self, columns: Columns) -> Array:
        return np.all(
            [self._codes[c] < self._codecs[c].n_codes for c in columns], axis=0
        )

    def _select_weights(self, is_known: Array) -> Array | None:
        return None if self._weights is None else self._weights[is_known]

    def measure_marginals(self, workload: Workload, rho: float) -> list[Measurement]:
        """Return the tables of `workload`, at the published knots."""
        sizes = [codec.basis.shape[1] for codec in self._codecs]
        neighbors, measurements = self._accountant.neighbors, []
        shares = workload.allocate_shares(sizes, self._n_rows, rho, neighbors)
        for columns, share in track_progress(shares.items(), "Measuring tables"):
            codecs = [self._codecs[c] for c in columns]
            bases = [codec.basis for codec in codecs]
            rounded = None if is_countable(codecs) else [*map(round_basis, bases)]
            is_known = self._find_known_rows(columns)
            noisy = measure_table(
                "marginals",
                [self._codes[c][is_known] for c in columns],
                rounded or bases,
                share * rho,
                self._accountant,
                self._select_weights(is_known),
            )
            names = tuple(codec.name for codec in codecs)
            measurements.append(
                Measurement(MeasurementKind.MARGINAL, names, *noisy, bases=rounded)
            )
        return measurements

    def select_scores(self, columns: Columns, exact_columns: Columns) -> ScoreMeter:
        """Return the meter of rows that hold the codes of `columns`.

        At the positions `exact_columns`, they hold the numbers themselves.
        """
        is_known = self._find_known_rows(columns)
        rows = np.array([self._codes[c][is_known] for c in columns], float)
        for position in exact_columns:
            codec = self._codecs[columns[position]]
            assert isinstance(codec, NumberCodec)
            codes = self._codes[columns[position]][is_known]
            numbers = codec.type.to_numbers(self._table.columns[codec.name])[is_known]
            rows[position] = np.where(
                codec.widths[codes] > 0,
                numbers.clip(*codec.bounds),
                codec.centres[codes],
            )
        return ScoreMeter(rows, self._accountant, self._select_weights(is_known))
