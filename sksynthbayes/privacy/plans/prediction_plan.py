"""Learns a table's domain and margins, then answers queries of its coded rows.

The queries may depend on earlier answers. Each is a function that treats every row
alone, and whose result is clipped or binned here before noise is added.
"""

from collections import Counter
from dataclasses import replace

import numpy as np

from ..._utils.typing import Array
from ...domain.levels import LevelCodec
from ...domain.numbers import NumberCodec
from ...domain.schema import Codec
from ...domain.validation.specs import LevelSpec
from ..accounting.accountant import Accountant
from ..domain_learning import LearnedColumn, learn_columns
from ..domain_learning.budget import allocate_budgets
from ..domain_learning.levels import learn_levels
from ..mechanisms.marginals import Measurement, MeasurementKind, measure_table
from ..mechanisms.queries import QueryMeter
from ..noise import Noise
from .base import BasePlan, MeasurementResult
from .marginal_plan import convert_histogram
from .resolution import count_cells

# The features' domain is learned as if the fit had only this share of rho. Prediction
# loses less from coarse tails and pooled levels than from noisier scores.
_FEATURE_DOMAIN_SHARE = 0.5
_MAX_LEVELS = 100  # Of a column whose levels are learned; the rarest are pooled.
_MARGIN_SHARE = 0.08  # Of what domain learning leaves.
_NUMBER_WEIGHT = 0.25  # Of a number with many codes, which has its histograms.
_MAX_COUNTED_CODES = 16


class PredictionPlan(BasePlan):
    """Measures each column alone, and leaves the rest of the budget to queries.

    The target is the last column. Infeasible settings raise at construction.
    """

    def _learn_domain(
        self, accountant: Accountant, n_rows: float, noise: Noise
    ) -> list[LearnedColumn]:
        """Learn the target's classes with the whole budget, and the rest with part."""
        *specs, target = self._specs
        delta, classes = self._threshold_delta, []
        if isinstance(target, LevelSpec):
            delta /= 2
            _, budget = next(
                allocate_budgets(self._specs, accountant, n_rows, delta, target.name)
            )
            values = self._table.columns[target.name]
            classes.append(learn_levels(target, values, budget, _MAX_LEVELS, True))
            codec = classes[0].codec
            assert isinstance(codec, LevelCodec)
            target = codec
        rho = _FEATURE_DOMAIN_SHARE * accountant.rho
        inner = Accountant(
            min(rho, accountant.remaining), delta, self._neighbors, noise
        )
        learned = learn_columns(
            self._table,
            [*specs, target],
            inner,
            n_rows,
            delta,
            target=self._target,
            max_levels=_MAX_LEVELS,
            max_cells=[count_cells(0, n_rows, rho, [], [])] * len(self._specs),
        )
        accountant.spent.update(Counter(accountant.spent) + Counter(inner.spent))
        return learned[: len(learned) - len(classes)] + classes

    def start_queries(self, noise: Noise) -> tuple[MeasurementResult, QueryMeter]:
        """Return the domain with its margins, and the rows in its codes."""
        accountant = self._make_accountant(noise)
        n_rows = self._count_rows(accountant)
        learned = self._learn_domain(accountant, n_rows, noise)
        codecs = [_merge_ranges(column.codec) for column in learned]
        codes: Array = np.array([c.encode(self._table.columns[c.name]) for c in codecs])
        weights = np.where([*map(is_counted_by_code, codecs)], 1, _NUMBER_WEIGHT)
        rhos = _MARGIN_SHARE * accountant.remaining * weights / weights.sum()
        measurements = [
            Measurement(
                MeasurementKind.MARGINAL,
                (codec.name,),
                *measure_table("marginals", [own], [codec.basis], rho, accountant),
            )
            for codec, own, rho in zip(codecs, codes, rhos, strict=True)
        ]
        measurements += [
            convert_histogram(column.codec.name, histogram, is_subsample=False)
            for column in learned
            for histogram in column.histograms
        ]
        result = MeasurementResult(
            codecs,
            measurements,
            self._table.n_rows if self._neighbors == "replace" else None,
            dict(accountant.spent),
            [column.codec.name for column in learned if column.is_incomplete],
        )
        return result, QueryMeter(codes, accountant)


def is_counted_by_code(codec: Codec) -> bool:
    """Return whether a column's margin has a count for each of its codes."""
    return not isinstance(codec, NumberCodec) or len(codec.edges) <= _MAX_COUNTED_CODES


def _merge_ranges(codec: Codec) -> Codec:
    """Return a codec of many ranges with one knot for them all."""
    if not isinstance(codec, NumberCodec) or is_counted_by_code(codec):
        return codec
    knots = np.maximum(np.arange(codec.n_codes) - max(len(codec.edges) - 2, 0), 0)
    return replace(codec, basis=np.eye(knots[-1] + 1)[knots])
